"""A small model with its probabilities and rewards in fractions, and the equations that give its values."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import StateSpace
from mdplang.checking.enclosures import Inexact
from mdplang.ir.expressions import Expr
from mdplang.ir.properties import WrittenCommand, WrittenModel

MOST_WORK = 2_000_000  # operations on fractions, of which a long one counts as several
BITS_IN_AN_OPERATION = 256

Row = dict[int, Fraction]
"""The coefficients of some unknowns, or the probabilities of some states."""


class Choice(NamedTuple):
    outcomes: Row
    label: str | None  # a deadlock's self-loop has none


class Work:
    """Gives up once too much has been done."""

    def __init__(self) -> None:
        self.left = MOST_WORK

    def spend(self, operations: int, typical: Any = 0) -> None:
        bits = typical.denominator.bit_length() if isinstance(typical, Fraction) else 0
        self.left -= operations * (1 + bits // BITS_IN_AN_OPERATION)
        if self.left < 0:
            raise Inexact

    def mean(self, outcomes: Row, values: Any) -> Any:
        total = sum(probability * values[state] for state, probability in outcomes.items())
        self.spend(len(outcomes), total)
        return total


def choices_of(
    model: WrittenModel, space: StateSpace, column: Callable[[Expr], list[Any]], work: Work
) -> list[list[Choice]]:
    """For each state, even of a chain. `column` gives an expression's value in each."""
    codes = [space.codes(position).tolist() for position in range(len(space.variables))]
    states = list(zip(*codes, strict=True)) or [()]
    numbers = {state: number for number, state in enumerate(states)}

    def outcomes(state: int, commands: Sequence[WrittenCommand]) -> Row:
        row: Row = defaultdict(Fraction)
        for updates in product(*(command.updates for command in commands)):
            work.spend(len(updates))
            chances = [column(update.probability)[state] for update in updates]
            if not all(isinstance(chance, Fraction) and chance >= 0 for chance in chances):
                raise Inexact
            if all(chances):
                changes = {place: column(code)[state] for update in updates for place, code in update.codes.items()}
                target = tuple(changes.get(place, code) for place, code in enumerate(states[state]))
                if target not in numbers:
                    raise Inexact
                row[numbers[target]] += math.prod(chances)
        total = sum(row.values())  # as in doubles, a sum that just misses 1 is scaled
        return {target: chance / total for target, chance in row.items()}

    def choices(state: int) -> Iterator[Choice]:
        for label, parties in model.actions:
            enabled = [[command for command in party if column(command.guard)[state]] for party in parties]
            for commands in product(*enabled):
                yield Choice(outcomes(state, commands), label)

    return [list(choices(state)) or [Choice({state: Fraction(1)}, None)] for state in range(len(states))]


def solved(equations: Iterable[tuple[Row, Fraction]], work: Work) -> Row:
    """A solution of linear equations, each its coefficients and its right side. Unknowns that are left free are 0."""
    pivots: dict[int, tuple[Row, Fraction]] = {}  # each unknown in terms of smaller ones
    for coefficients, right in equations:
        row = {unknown: factor for unknown, factor in coefficients.items() if factor}
        while row and (last := max(row)) in pivots:
            factor, (other, amount) = row.pop(last), pivots[last]
            work.spend(len(other) + 1, factor)
            right -= factor * amount
            for unknown, weight in other.items():
                row[unknown] = row.get(unknown, 0) - factor * weight
                if not row[unknown]:
                    del row[unknown]
        if row:
            factor = row.pop(last)
            pivots[last] = {unknown: weight / factor for unknown, weight in row.items()}, right / factor
        elif right:
            raise Inexact
    values: Row = defaultdict(Fraction)
    for unknown in sorted(pivots):
        values[unknown] = pivots[unknown][1] - work.mean(pivots[unknown][0], values)
    return values


def as_array(values: Iterable[Any]) -> np.ndarray:
    return np.array(list(values), object)
