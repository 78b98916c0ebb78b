"""Where each name of a model is declared, and where it can be seen. The text may be half typed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mdplang.frontends.language.parser import parse_model
from mdplang.frontends.language.syntax import Node, names_of
from mdplang.support.diagnostics import Error, Source

MOST_REPAIRS = 20


class Binding(NamedTuple):
    """`node` declares `name`. A local name has a `region`: the characters in which it can be seen."""

    name: Node
    node: Node
    region: range | None = None


def tree_of(source: Source) -> Node | None:
    """The syntax of the lines that can be parsed. Each keeps its line and its columns."""
    lines = source.text.split("\n")
    for _ in range(MOST_REPAIRS):
        try:
            return parse_model(Source(source.name, "\n".join(lines)))
        except Error as error:
            if error.span is None:
                break
            _repair(lines, error.span.line - 1)
    return None


def _repair(lines: list[str], at: int) -> None:
    """Puts a harmless statement in place of a faulty one. Where that will not do, it blanks the whole declaration."""
    margin = _margin(lines[at])
    following = next((line for line in lines[at + 1 :] if line.strip()[:1] not in ("", "#")), "")
    harmless = margin + ("if true:" if len(_margin(following)) > len(margin) else "stop")
    if margin and lines[at].rstrip() != harmless:
        lines[at] = harmless.ljust(len(lines[at]))
        return
    starts = [number for number, each in enumerate(lines) if each[:1].strip() not in ("", "#", ")", "]", "}")]
    first = max((number for number in starts if number <= at), default=0)
    end = min((number for number in starts if number > at), default=len(lines))
    lines[first:end] = (" " * len(each) for each in lines[first:end])


def _margin(line: str) -> str:
    return line.removesuffix(line.lstrip())


def bindings(tree: Node) -> Iterator[Binding]:
    declarations = tree.args[1:]
    ends = [*(node.span.start for node in declarations[1:]), len(tree.span.source.text) + 1]
    for node, end in zip(declarations, ends, strict=False):
        named = node.args[:1] if node.kind in ("action", "policy") else names_of(node)
        yield from (Binding(name, node) for name in named)
        yield from _inner(node, end)


def _inner(node: Node, end: int) -> Iterator[Binding]:
    """The names declared within a node. A local among them can be seen up to `end`."""
    first, rest = node.args[0] if node.args else None, range(node.span.start, end)
    match node.kind:
        case "track" if first:
            yield Binding(first, node)
        case "arguments":
            yield from (Binding(name, name, rest) for name in node.args)
        case "parameter" | "local" | "observe" if first:
            yield Binding(first, node, rest)
        case "assignment" if first and first.kind == "name" and node.args[2].value == "~":
            yield Binding(first, node, rest)
        case "loop" | "arms" if first:
            yield Binding(first, node, range(node.span.start, end := node.span.end + 1))
        case "comprehension" | "table_comprehension":
            yield from (
                Binding(each.args[0], each, range(node.span.start, node.span.end + 1)) for each in node.args[1:]
            )
        case "block":
            end = min(end, node.span.end + 1)
    for part in filter(None, node.args):
        yield from _inner(part, end)
