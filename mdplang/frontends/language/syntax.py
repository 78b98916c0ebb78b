"""The syntax tree. grammar/mdp.lark gives each kind of node and the order of its parts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mdplang.support.diagnostics import Span

OBJECTIVES = ("total", "average", "probability")
VALUES = ("param", "definition", "enum", "state", "hidden")  # the declarations whose names expressions can read


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A leaf has a `value`: a name, an operator, or for the kind "literal" any constant in Python's form."""

    kind: str
    span: Span
    args: tuple[Any, ...] = ()  # nodes, and None for a part that is left out
    value: Any = None

    def walk(self) -> Iterator[Node]:
        """The node and all that are under it, in the order of the text."""
        yield self
        for part in filter(None, self.args):
            yield from part.walk()


def names_of(declaration: Node) -> tuple[Node, ...]:
    """The names that it declares for use in expressions."""
    if declaration.kind not in VALUES:
        return ()
    return declaration.args if declaration.kind == "enum" else declaration.args[:1]
