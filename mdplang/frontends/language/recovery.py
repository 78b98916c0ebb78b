"""Finds the errors of names and types after the first, by translating the model again without what was wrong.

What depends on a wrong line is left out with it, so one mistake gives one message.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from mdplang.frontends.language.limits import LONGEST_RESUMED, MOST_RETRIES
from mdplang.frontends.language.parser import parse_model
from mdplang.frontends.language.resuming import without_errors
from mdplang.frontends.language.syntax import VALUES, Node
from mdplang.support.diagnostics import Error, ModelError, Source, Span

NAMED = (*VALUES, "action", "policy")
ESSENTIAL = ("start", "horizon", "hidden", "observe", "race", "duration")  # without one, other lines become wrong


def further_errors(tree: Node, first: Error, translate: Callable[[Node], object]) -> list[Error]:
    found, latest = list(first.others), first.errors
    for _ in range(MOST_RETRIES):
        pruning = _Pruning(tree, [error.span for error in latest if error.span])
        if (smaller := pruning.model()) is None:
            break
        tree = smaller
        try:
            translate(tree)
            break
        except ModelError as error:
            latest = error.errors
            found += [each for each in latest if each.span and _is_local(each.span, tree)]
        except Error:
            break
    return found


def unknown_names(source: Source, syntax: Error, check: Callable[[Node], object]) -> Iterator[Error]:
    """Those of a text with `syntax` errors. A name in a wrong line may be declared there, so it counts as known."""
    if len(source.text) > LONGEST_RESUMED:
        return
    rest = without_errors(source, syntax.errors)
    try:
        check(parse_model(rest))
    except Error as error:
        pairs = zip(source.text.split("\n"), rest.text.split("\n"), strict=True)
        known = {word for line, kept in pairs if line != kept for word in re.findall(r"\w+", line)}
        for each in error.errors:
            is_unknown = each.message.startswith("unknown name")
            if is_unknown and (span := each.span) and span.source == rest and span.text.rstrip("'") not in known:
                yield ModelError(each.message, Span(source, span.start, span.end), each.hint)


def _is_local(span: Span, tree: Node) -> bool:
    """Whether an error is about a part of a line. One about a whole line may come from what was left out."""
    for line in filter(lambda line: _holds(line, span), tree.args[1:]):
        statements = [each for node in line.walk() if node.kind == "block" for each in node.args]
        wholes = [line, *statements, *line.args[: line.kind in NAMED]]
        return all(span != whole.span for whole in wholes)
    return False


def _holds(node: Node, span: Span) -> bool:
    return span.source == node.span.source and node.span.start <= span.start < node.span.end


class _Pruning:
    """Leaves out the statements and declarations at some places, and all that use a name which those gave."""

    def __init__(self, tree: Node, spans: Sequence[Span]) -> None:
        self.tree, self.spans = tree, spans
        self.declared = {line.args[0].value for line in tree.args[1:] if line.kind in VALUES}
        self.lost: set[str] = set()
        self.removed: list[Node] = []

    def model(self) -> Node | None:
        """None if nothing was left out, or if the rest cannot be trusted."""
        lines = self.tree.args[1:]
        if any(line.kind == "require" and line.args[0].span in self.spans for line in lines):
            return None  # it guards the rest against a wrong parameter
        kept, count = list(lines), -1
        while count < len(self.removed):
            count = len(self.removed)
            kept = [pruned for line in kept if (pruned := self._pruned(line, is_declaration=True))]
            self.spans = ()  # their lines are gone
        if not self.removed or any(node.kind in ESSENTIAL for each in self.removed for node in each.walk()):
            return None
        return replace(self.tree, args=(self.tree.args[0], *kept))

    def _pruned(self, line: Node, is_declaration: bool = False) -> Node | None:
        if self._is_wrong(line, whole=line.kind == "start"):
            self.removed.append(line)
            self._lose_names(line, is_declaration)
            return None
        return self._with_blocks_pruned(line)

    def _with_blocks_pruned(self, node: Node) -> Node:
        if node.kind == "block":
            return replace(node, args=tuple(filter(None, map(self._pruned, node.args))))
        return replace(node, args=tuple(part and self._with_blocks_pruned(part) for part in node.args))

    def _is_wrong(self, line: Node, whole: bool) -> bool:
        """Whether the line itself is, apart from the statements in its blocks, unless it counts as a `whole`."""
        inner = [] if whole else [each for node in line.walk() if node.kind == "block" for each in node.args]
        if any(_holds(line, span) and not any(_holds(each, span) for each in inner) for span in self.spans):
            return True
        uses = (node.span for node in line.walk() if node.kind in ("name", "primed", "aim") and node.value in self.lost)
        return any(not any(_holds(each, use) for each in inner) for use in uses)

    def _lose_names(self, line: Node, is_declaration: bool) -> None:
        if is_declaration and line.kind in NAMED:
            self.lost.update(name.value for name in (line.args if line.kind == "enum" else line.args[:1]))
        given = {node.args[0].value for node in line.walk() if node.kind in ("local", "assignment", "track")}
        self.lost |= given - self.declared
