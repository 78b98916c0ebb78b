"""What the parser makes of a PRISM model and of a property."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from mdplang.support.diagnostics import Span


def only(kind: Any, items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(item for item in items if isinstance(item, kind))


class Node(NamedTuple):
    """An expression. It can be thousands of levels deep, so never hash, compare or print one.

    `kind` is "literal", "name" (a label's has its quotes), "call", "unary", "binary" or "conditional", and `text` is
    the literal, the name, the function or the operator. A property may also have the `OPERATORS`, and a long label may
    be "listed".
    """

    kind: str
    text: str
    span: Span
    args: tuple[Node, ...] = ()
    detail: Any = None  # the `Query` of a "query", the `Path` of a "path", or what translates a "listed" in a scope


OPERATORS = ("query", "path", "quantifier", "filter", "multi")


def below(node: Node) -> Iterator[Node]:
    """An expression's parts from left to right, itself first. An operator of properties is not looked into."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if node.kind not in OPERATORS:
            waiting += reversed(node.args)


class ModelType(NamedTuple):
    is_chain: bool
    has_rates: bool
    span: Span


class Constant(NamedTuple):
    name: Node
    type: str | None  # "int", "double" or "bool"
    value: Node | None


class Formula(NamedTuple):
    """A formula, or a label: a formula whose name has quotes."""

    name: Node
    value: Node


class StateVariable(NamedTuple):
    name: Node
    type: str  # "int" or "bool"
    range: tuple[Node, Node] | None
    initial: Node | None


class Assignment(NamedTuple):
    name: Node
    value: Node
    span: Span


class Update(NamedTuple):
    probability: Node | None
    assignments: tuple[Assignment, ...]


class ActionLabel(NamedTuple):
    name: str  # empty for `[]`
    span: Span
    line: int


class Command(NamedTuple):
    action: ActionLabel
    guard: Node
    updates: tuple[Update, ...]

    @property
    def span(self) -> Span:
        """From the first probability to the last, or else the label."""
        first, last = self.updates[0].probability, self.updates[-1].probability
        return Span(first.span.source, first.span.start, last.span.end) if first and last else self.action.span

    def expressions(self) -> Iterator[Node]:
        yield self.guard
        for probability, assignments in self.updates:
            yield from [probability] if probability else []
            yield from (assignment.value for assignment in assignments)


class Module(NamedTuple):
    name: Node
    variables: tuple[StateVariable, ...]
    commands: tuple[Command, ...]  # here and in `Rewards`, all may be `Listed` instead


class RenamedModule(NamedTuple):
    name: Node
    base: Node
    renamings: tuple[tuple[Node, Node], ...]


class Reward(NamedTuple):
    action: ActionLabel | None  # None for a state reward
    guard: Node
    value: Node


class Rewards(NamedTuple):
    name: str | None
    items: tuple[Reward, ...]
    span: Span


class Init(NamedTuple):
    condition: Node


class Combinator(NamedTuple):
    """A module's name, or `||`, `|||`, `|[`, `/` or `<-` with the labels that follow it."""

    word: Node
    labels: tuple[Node, ...] = ()


class Composition(NamedTuple):
    steps: list[Combinator]  # each operator comes after its operands
    span: Span


Definition = Constant | Formula
Declaration = ModelType | Definition | StateVariable | Module | RenamedModule | Rewards | Init | Composition


class Steps(NamedTuple):
    """`<=k` and its kin, or with the relation "in" an interval. With a reward `structure` it bounds that instead."""

    relation: str
    limits: tuple[Node, ...]
    structure: Node | None = None


class Path(NamedTuple):
    """`operator` is F, G, X, U, W or R; or for rewards C, Cdiscount, I or S."""

    operator: str
    span: Span
    steps: Steps | None = None
    target: Node | None = None
    meanwhile: Node | None = None  # the left side of U, W and R
    discount: Node | None = None


class Query(NamedTuple):
    operator: str  # P, R, T or S
    span: Span
    direction: str | None  # "min" or "max"
    threshold: tuple[str, Node] | None
    path: Node  # what stands in the brackets
    structure: Node | None = None
