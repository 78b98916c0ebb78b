"""Finds the commands and rewards that differ only in their numbers and labels, as a generated model's do.

The parser reads the first of each shape. Of the others only the label and the numbers are kept, which `tables` needs.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.keywords import RESERVED
from mdplang.support.diagnostics import Source, Span

MANY = 64  # a shape with fewer statements is left to the parser,
FEW, LONG_FILE = 4, 1_000  # or with fewer than this, in a file of so many statements

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_STATEMENT = re.compile(rf'(?:\s+|{_COMMENT})*((?:[^;"/]+|{_COMMENT}|"[^"\n]*"|["/])*);?', re.DOTALL)
_BLOCK_WORD = re.compile(rf'{_COMMENT}|"[^"\n]*"|\b((?:end)?(?:module|rewards))\b', re.DOTALL)
_LABEL = re.compile(r"\[\s*([A-Za-z_][A-Za-z0-9_]*|)\s*\]")
_NUMBER = re.compile(r"(?<![\w.])((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)")
_LONGEST_INTEGER = 18  # digits that are sure to fit in 64 bits

Statement = syntax.Command | syntax.Reward


class Shape:
    """What some statements share. `parse` reads any one of them."""

    def __init__(self, first: Span, parse: Callable[[], Statement]) -> None:
        self.span, self._parse = first, parse

    @cached_property
    def first(self) -> Any:
        return self._parse()

    @cached_property
    def literals(self) -> list[syntax.Node]:
        """The first statement's numbers, from left to right."""
        nodes = (node for root in self.first.expressions() for node in syntax.below(root))
        return [node for node in nodes if node.kind == "literal" and node.text not in ("true", "false")]


class _Found(NamedTuple):
    start: int
    end: int
    action: syntax.ActionLabel | None
    numbers: list[str]


class Repeat:
    """Stands for a `Command` or a `Reward`, and is parsed if more than its label is asked for."""

    def __init__(self, shape: Shape, found: _Found, parse: Callable[[int, int], Statement]) -> None:
        self.shape, self._parse = shape, parse
        self.start, self.end, self.action, self.numbers = found

    @cached_property
    def _parsed(self) -> Statement:
        statement = self._parse(self.start, self.end)
        return statement._replace(action=self.action) if self.action else statement

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parsed, name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parsed)

    def place_of(self, span: Span) -> Span:
        """The part of this statement that corresponds to a part of its shape's first. Any other span is kept."""
        first = self.shape.span
        if span.source is not first.source or not first.start <= span.start < first.end:
            return span
        theirs = list(_NUMBER.finditer(span.source.text, first.start, first.end))

        def moved(position: int) -> int:  # counted from the end, as labels differ in length
            later = [pair for pair in zip(theirs, self.numbers, strict=True) if pair[0].start() >= position]
            return position + self.end - first.end - sum(len(own) - len(other[0]) for other, own in later)

        return Span(span.source, moved(span.start), moved(span.end))


class Repeats:
    """Those of one file. `parse` reads the statement between two positions, inside a `module` or `rewards`.

    `on_command` gets each command's number and place, and may refuse the file before the rest is looked at.
    """

    def __init__(
        self, source: Source, parse: Callable[[str, int, int], Statement], on_command: Callable[[int, Span], None]
    ) -> None:
        self.source = source
        self._all: list[Repeat] = []
        shapes = _by_shape(source, on_command)
        fewest = FEW if sum(map(len, shapes.values())) >= LONG_FILE else MANY
        for (block, *_), found in shapes.items():
            if len(found) >= fewest:
                self._add(found, partial(parse, block))
        self._all.sort(key=lambda each: each.start)
        self._left_out = [each for each in self._all if each.start != each.shape.span.start]

    def _add(self, found: Sequence[_Found], parse: Callable[[int, int], Statement]) -> None:
        first = found[0]
        shape = Shape(Span(self.source, first.start, first.end), lambda: parse(first.start, first.end))
        self._all += [Repeat(shape, each, parse) for each in found]

    def rest(self) -> str:
        """The text for the parser, with blanks for each statement whose shape has come before."""
        text, parts, done = self.source.text, [], 0
        for each in self._left_out:
            lines = text.count("\n", each.start, each.end)
            parts += [text[done : each.start], ("\n" * lines).ljust(each.end - each.start)]
            done = each.end
        return "".join([*parts, text[done:]])

    def restored(self, declarations: Sequence[syntax.Declaration]) -> list[syntax.Declaration]:
        """The declarations of `rest`, with the repeats in their places."""
        restored, waiting = list(declarations), list(self._all)
        for position in reversed(range(len(restored))):
            match restored[position]:
                case syntax.Module() as module:
                    commands = _merged(module.commands, waiting, module.name.span)
                    restored[position] = module._replace(commands=commands)
                case syntax.Rewards() as rewards:
                    restored[position] = rewards._replace(items=_merged(rewards.items, waiting, rewards.span))
        return restored


def _merged(parsed: Iterable[Statement], waiting: list[Repeat], block: Span) -> tuple[Any, ...]:
    """A block's statements in their order. It takes from `waiting` the repeats that come after its start."""
    cut = bisect_left(waiting, block.start, key=lambda each: each.start)
    found: dict[int, Any] = {(each.action or each.guard).span.start: each for each in parsed}
    found |= {each.start: each for each in waiting[cut:]}
    del waiting[cut:]
    return tuple(found[start] for start in sorted(found))


def _by_shape(source: Source, on_command: Callable[[int, Span], None]) -> dict[tuple[Any, ...], list[_Found]]:
    """Cuts the text after each `;`. A statement with anything unusual in it, such as a comment, is passed over."""
    text, shapes = source.text, defaultdict(list)
    block, line, counted, commands = "", 1, 0, 0
    for match in _STATEMENT.finditer(text):
        body, start = match[1], match.start(1)
        if ("module" in body or "rewards" in body) and (words := list(filter(None, _BLOCK_WORD.findall(body)))):
            block = words[-1]
            continue
        if block == "module" and body.startswith("["):
            on_command(commands := commands + 1, Span(source, start, start + 1))
        if block not in ("module", "rewards") or '"' in body or "//" in body or "/*" in body:
            continue
        action = None
        if label := _LABEL.match(body):
            line, counted = line + text.count("\n", counted, start), start
            action = syntax.ActionLabel(label[1], Span(source, start, start + label.end()), line)
            body = body[label.end() :]
        if match.end() == match.end(1) or (action.name in RESERVED if action else block == "module"):
            continue
        parts = _NUMBER.split(body)
        numbers = parts[1::2]
        if len(max(numbers, key=len, default="")) > _LONGEST_INTEGER and any(map(_may_overflow, numbers)):
            continue
        shape = (block, action is None, *parts[::2], *map(str.isdigit, numbers))
        shapes[shape].append(_Found(start, match.end(), action, numbers))
    return shapes


def _may_overflow(number: str) -> bool:
    return number.isdigit() and len(number) > _LONGEST_INTEGER
