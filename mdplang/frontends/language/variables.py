"""State variables: their domains, their codes in the IR, and their next values while a block runs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from mdplang.arrays import Variable, show_value
from mdplang.arrays.states import BOOLEANS
from mdplang.frontends.language.conversion import spelt, to_python
from mdplang.frontends.language.operators import refuse_typo
from mdplang.frontends.language.rounding import Grid
from mdplang.frontends.language.values import Items, Range, Value, Word, either, kind_of, number, truth
from mdplang.ir.expressions import FALSE, Expr, apply, clamp, convert, lookup, rank, select, table
from mdplang.ir.operations import INT, REAL
from mdplang.support.diagnostics import ModelError, Span

OFF_THE_LIST = 1e-9  # how far a value may be from a point of a list domain, as a share of the list's span
DRAWN = ("a distribution", "a table")


class Domain:
    def __init__(self, name: str, value: Value) -> None:
        self.name = name
        self.values: tuple | None = None
        if isinstance(value, Range):
            self.low, self.high = to_python(value.low), to_python(value.high)
        else:
            self.values = _points(value)
            self.low, self.high = 0, len(self.values) - 1
        self.is_bool = self.values is BOOLEANS
        if self.low > self.high:
            raise ModelError(f"the domain of `{name}` is empty: {self}", hint="a variable needs at least one value")

    def __str__(self) -> str:
        if self.values is None:
            return f"{self.low}..{self.high}"
        return "bool" if self.is_bool else spelt(self.values)

    @property
    def as_range(self) -> str | None:
        """A hint, if the domain lists two integers that may have been meant as the ends of a range."""
        match self.values:
            case (int(low), int(high)) if high - low > 1:
                return f"{self} lists just two values; for all from {low} to {high}, write `{low}..{high}`"
        return None

    def point_shown_as(self, x: Value) -> Value:
        return self.grid.point_shown_as(x) if self.grid and type(x) in (int, float) else x

    @cached_property
    def grid(self) -> Grid | None:
        return Grid(self.name, self._items.items) if self._items.kinds == {float} else None

    @cached_property
    def _items(self) -> Items:
        return Items(self.values or ())

    def decode(self, code: Expr) -> Value:
        if self.values is None or self.is_bool:
            return apply("eq", code, 1) if self.is_bool else code
        return Word(code, self.values, self.name) if self._items.kinds == {str} else self._items.at(code)

    def encode(self, value: Value) -> tuple[Expr, Expr]:
        """A code within the domain, and whether the value is outside it."""
        if self.is_bool:
            return convert(truth(value), INT), FALSE
        if (self._items.kinds == {str}) != isinstance(value, Word) or not isinstance(value, Word | Expr):
            hint = "to draw a value, write `~` in place of `=`" if kind_of(value) in DRAWN else "give it one of those"
            raise ModelError(f"`{self.name}` is in {self}, but this is {kind_of(value)}", hint=hint)
        if isinstance(value, Word):
            positions = self._items.positions or {}
            code = value.index if value.names == self.values else value.mapped(lambda name: positions.get(name, -1))
        elif self.values is not None:
            return self._encode_point(number(value))
        elif (code := number(value)).type is REAL:
            hint = "divide with `//`, or use `floor`, `ceil` or `round`"
            raise ModelError(f"`{self.name}` holds integers, but this is a real", hint=hint)
        return clamp(code, self.low, self.high), apply("lt", code, self.low) | apply("lt", self.high, code)

    def _encode_point(self, x: Expr) -> tuple[Expr, Expr]:
        points = self._items
        if x.op == "lookup" and x.data is points.numbers:
            return x.args[0], FALSE
        order = sorted(range(len(points.items)), key=points.items.__getitem__)
        ascending = [points.items[position] for position in order]
        exact = x.type is INT and points.kinds == {int}
        edges = ascending[1:] if exact else [a / 2 + b / 2 for a, b in pairwise(ascending)]
        code = lookup(table(order), rank(table(edges), x)) if edges else convert(0)
        if exact:
            return code, ~apply("eq", points.at(code), x)
        slack = OFF_THE_LIST * (ascending[-1] - ascending[0] or abs(ascending[0]))
        return code, ~apply("le", apply("abs", convert(x, REAL) - points.at(code)), slack)


def _points(value: Value) -> tuple:
    if isinstance(value, Items) and value.length == 1 and isinstance(value.items[0], Range):
        raise ModelError("this is a list that holds a range, not a domain", hint="leave out the [ ]")
    points = to_python(value) if kind_of(value) == "a list" else None
    kinds = set(map(type, points or ()))
    if points is None or not (kinds <= {int, float} or kinds in ({str}, {bool})):
        hint = "a domain is `bool`, a range such as `0..9`, or a constant list of numbers or of strings"
        raise ModelError(f"this is {'a mixed or nested list' if points else kind_of(value)}, not a domain", hint=hint)
    if len(set(points)) < len(points):
        twice = next(point for point, count in Counter(points).items() if count > 1)
        raise ModelError(f"this domain has {show_value(twice)} twice", hint="list each value once")
    if float in kinds and not all(map(math.isfinite, points)):
        raise ModelError("a domain's numbers must be finite")
    return BOOLEANS if kinds == {bool} and len(points) == 2 else tuple(map(float, points) if float in kinds else points)


@dataclass(frozen=True)
class StateVariable:
    name: str
    domain: Domain
    size: int | None  # None for a scalar

    @cached_property
    def parts(self) -> list[Variable]:
        domain = self.domain
        elements = [None] if self.size is None else range(self.size)
        return [Variable(self.name, domain.low, domain.high, domain.values, element) for element in elements]

    def holding(self, code_of: Callable[[Variable], Expr]) -> Held:
        """The variable with the code that `code_of` gives to each of its scalars."""
        return Held(self, tuple(Slot(self.domain.decode(code), code) for code in map(code_of, self.parts)))

    def slot(self, value: Value, assignment: Assignment) -> Slot:
        """What a scalar holds after it is assigned this value."""
        if value is None:  # an item that is not there, which is a fault of its own
            value = self.domain.decode(convert(self.domain.low))
        code, outside = self.domain.encode(value)
        if assignment.is_written_out:
            refuse_typo(self.domain.decode(code), value)
        if outside is FALSE:
            value = self.domain.decode(code)
        elif isinstance(value, Word):
            value = replace(value, variable=None)  # it is no longer the variable that it was copied from
        elif isinstance(value, Expr) and self.domain.values is not None:
            value = select(outside, value, self.domain.decode(code))  # a point of the list, with no rounding
        return Slot(value, code, frozenset([assignment]), {} if outside is FALSE else {assignment.span: outside})


@dataclass(frozen=True, eq=False)
class Assignment:
    span: Span
    is_written_out: bool = False  # the value is a name or a string, so a wrong one is a typo


class Slot(NamedTuple):
    """What one scalar holds: a variable, or an element of an array."""

    value: Value
    code: Expr
    sources: frozenset[Assignment] = frozenset()  # those that may have given it its value
    faults: Mapping[Span, Expr] = {}  # when each statement leaves it outside its domain


@dataclass(frozen=True, eq=False)
class Held:
    """What a state variable holds at one point of a block."""

    variable: StateVariable
    slots: tuple[Slot, ...]

    @cached_property
    def value(self) -> Value:
        return self.slots[0].value if self.variable.size is None else Items(slot.value for slot in self.slots)

    @cached_property
    def sources(self) -> frozenset[Assignment]:
        return frozenset().union(*(slot.sources for slot in self.slots))

    def with_slots(self, slots: Sequence[Slot]) -> Held:
        return replace(self, slots=tuple(slots))


View = Mapping[str, Held]
"""What each state variable, and `time`, means. A view is never changed, so that it can be kept."""


def either_slot(condition: Expr, yes: Slot, no: Slot) -> Slot:
    """`yes if condition else no`.

    The result has the sources of both sides, even if the condition is constant. With other parameters the other side
    might be taken, so its assignments must not be reported as always overwritten.
    """
    if yes is no:
        return yes
    faults = {
        span: select(condition, yes.faults.get(span, FALSE), no.faults.get(span, FALSE))
        for span in {**no.faults, **yes.faults}
    }
    value, code = either(condition, yes.value, no.value), select(condition, yes.code, no.code)
    return Slot(value, code, yes.sources | no.sources, faults)


def either_view(condition: Expr, yes: View, no: View) -> View:
    return {
        name: held
        if held is no[name]
        else held.with_slots([either_slot(condition, *pair) for pair in zip(held.slots, no[name].slots, strict=True)])
        for name, held in yes.items()
    }
