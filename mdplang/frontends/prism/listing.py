"""Finds the long lists of commands, rewards and alternatives in a generated model, and keeps them from the parser."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.fragments import Cutter, Fragment, Pieces, Unusual
from mdplang.frontends.prism.guards import Guards
from mdplang.frontends.prism.keywords import RESERVED
from mdplang.frontends.prism.scope import Scope
from mdplang.ir.expressions import Expr
from mdplang.support.diagnostics import ModelError, Source, Span

LONG = 2_000  # a block is listed from this size: about one for each fragment,
STATEMENT_SIZE = 12  # and this for each statement. Shorter ones get code of their own, which explores faster

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_COMMENTS = re.compile(_COMMENT, re.DOTALL)
_STATEMENT = re.compile(rf'(?:\s+|{_COMMENT})*+((?:[^;"/]+|{_COMMENT}|"[^"\n]*"|["/])*+);?', re.DOTALL)
_BLOCK_WORD = re.compile(rf'{_COMMENT}|"[^"\n]*"|\b((?:end)?(?:module|rewards))\b', re.DOTALL)
_LABEL = re.compile(r"\[\s*([A-Za-z_][A-Za-z0-9_]*|)\s*\]")
_DEFINITION = re.compile(rf'{_COMMENT}|\blabel\s*"[^"\n]*"\s*=([^;"/]++);|"[^"\n]*"', re.DOTALL)

Statement = syntax.Command | syntax.Reward


class Listed:
    """Stands for a `Command` or a `Reward`, and is parsed if more than its label and its pieces is asked for."""

    def __init__(self, action: syntax.ActionLabel | None, pieces: Pieces, parse: Callable[[], Statement]) -> None:
        self.action, self.pieces, self._parse = action, pieces, parse

    @cached_property
    def _parsed(self) -> Statement:
        statement = self._parse()
        return statement._replace(action=self.action) if self.action else statement

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parsed, name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parsed)


class _Alternatives:
    """A label such as `s=3 | s=17 | ...`. Its terms are like the guards of a table."""

    def __init__(self, rows: Sequence[Sequence[Fragment]], parse: Callable[[], syntax.Node]) -> None:
        self._rows, self._parse = rows, parse

    def __call__(self, scope: Scope) -> Expr | syntax.Node:
        """Its value; or if it has a mistake or may have a fault, its syntax, which knows their places."""
        rows, self._rows = self._rows, ()  # a label that is defined in terms of itself comes here again
        with suppress(ModelError):
            if rows and not (guards := Guards(rows, scope)).fallible:
                self._rows = rows
                return guards.some_hold()
        return self._parse()


class _Block(NamedTuple):
    word: str  # `module` or `rewards`
    statements: list[tuple[int, int]]  # where each starts and ends


class Listing:
    """That of one file. `parse` reads the statement between two positions, inside a `module` or `rewards`,
    or the value of a `label`.

    `on_command` gets each command's number and place, and may refuse the file before the rest is looked at.
    """

    def __init__(
        self,
        source: Source,
        cutter: Cutter,
        parse: Callable[[str, int, int], Any],
        on_command: Callable[[int, Span], None],
    ) -> None:
        self.source, self._cutter = source, cutter
        self._places: list[tuple[int, int]] = []
        self._listed: list[Listed] = []
        text, line, counted, last = source.text, 1, 0, len(source.text.rstrip())
        for word, statements in _long_blocks(source, on_command):
            cut = cutter.command if word == "module" else cutter.reward
            for start, end in statements:
                action, begin = None, start
                if label := _LABEL.match(text, start):
                    line, counted, begin = line + text.count("\n", counted, start), start, label.end()
                    action = syntax.ActionLabel(label[1], Span(source, start, begin), line)
                body = text[begin : end - 1]
                if '"' in body or end == last or (action.name in RESERVED if action else word == "module"):
                    continue
                try:
                    pieces = cut(_COMMENTS.sub(" ", body) if "/" in body else body)
                except Unusual:
                    continue
                self._places.append((start, end))
                self._listed.append(Listed(action, pieces, partial(parse, word, start, end)))
        self._labels = {node.span.start: node for node in self._long_labels(parse)}

    def _long_labels(self, parse: Callable[[str, int, int], Any]) -> Iterator[syntax.Node]:
        text = self.source.text
        for match in _DEFINITION.finditer(text) if STATEMENT_SIZE * text.count("|") >= LONG else ():
            if match[1] and STATEMENT_SIZE * match[1].count("|") >= LONG:
                with suppress(Unusual):
                    meaning = _Alternatives(self._cutter.disjuncts(match[1]), partial(parse, "label", *match.span(1)))
                    yield syntax.Node("listed", "", Span(self.source, *match.span(1)), detail=meaning)

    def rest(self) -> str:
        """The text for the parser, with blanks for the listed statements, and a 0 for each listed label."""
        text, parts, done = self.source.text, [], 0
        for start, end in sorted([*self._places, *((start, node.span.end) for start, node in self._labels.items())]):
            lines = "0" * (start in self._labels) + "\n" * text.count("\n", start, end)
            parts += [text[done:start], lines.ljust(end - start)]
            done = end
        return "".join([*parts, text[done:]])

    def restored(self, declarations: Sequence[syntax.Declaration]) -> list[syntax.Declaration]:
        """The declarations of `rest`. In a block that has listed statements, all are."""
        restored = list(declarations)
        for position in reversed(range(len(restored))):
            match restored[position]:
                case syntax.Module() as module:
                    restored[position] = module._replace(commands=self._merged(module.commands, module.name.span))
                case syntax.Rewards() as rewards:
                    restored[position] = rewards._replace(items=self._merged(rewards.items, rewards.span))
                case syntax.Formula(name, value) if value.span.start in self._labels:
                    restored[position] = syntax.Formula(name, self._labels[value.span.start])
        return restored

    def _merged(self, parsed: Iterable[Statement], block: Span) -> tuple[Any, ...]:
        """A block's statements in their order. It takes the listed ones that come after its start."""
        cut = bisect_left(self._places, (block.start, 0))
        found = {start: each for (start, _), each in zip(self._places[cut:], self._listed[cut:], strict=True)}
        del self._places[cut:], self._listed[cut:]
        if not found:
            return tuple(parsed)
        for each in parsed:
            listed = Listed(each.action, self._cutter.parsed(each), each._replace)
            found[(each.action or each.guard).span.start] = listed
        return tuple(found[start] for start in sorted(found))


def _long_blocks(source: Source, on_command: Callable[[int, Span], None]) -> Iterator[_Block]:
    """Cuts the text after each `;`. What shares its part with a block's first or last word is left to the parser."""
    text, blocks, commands = source.text, [_Block("", [])], 0
    if _size(text, 0, len(text)) < LONG:
        return
    for match in _STATEMENT.finditer(text):
        body, start = match[1], match.start(1)
        if ("module" in body or "rewards" in body) and (words := list(filter(None, _BLOCK_WORD.findall(body)))):
            blocks.append(_Block(words[-1], []))
            continue
        is_command = blocks[-1].word == "module" and body.startswith("[")
        if is_command:
            on_command(commands := commands + 1, Span(source, start, start + 1))
        if (is_command or blocks[-1].word == "rewards") and match.end() > match.end(1):
            blocks[-1].statements.append((start, match.end()))
    for block in blocks:
        if block.statements and _size(text, block.statements[0][0], block.statements[-1][1]) >= LONG:
            yield block


def _size(text: str, start: int, end: int) -> int:
    return text.count("&", start, end) + text.count(":", start, end) + STATEMENT_SIZE * text.count(";", start, end)
