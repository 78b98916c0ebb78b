"""Commands or rewards of one shape, translated once: each number is looked up in a column, at the statement's row.

What the guards compare with a column, as in `s=1234`, makes a key. A state finds the rows of its key by bisection, and
tests no others.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mdplang.frontends.prism.ranges import Ranges, conjuncts, implied
from mdplang.frontends.prism.repeats import FEW, Repeat
from mdplang.frontends.prism.scope import Scope
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import (
    FALSE,
    TRUE,
    ZERO,
    Expr,
    clamp,
    constant,
    lookup,
    rank,
    reduce,
    substitute,
    symbol,
    table,
)
from mdplang.ir.interpreter import evaluate_columns
from mdplang.ir.operations import BOOL, INT
from mdplang.ir.program import Check, Scalar, python_value
from mdplang.support.diagnostics import Error

MOST_KEYS = 2**62

Condition = Callable[[Sequence[Repeat], Expr], Expr]
"""Given some statements and a row among them: what must hold besides that row's guard."""


@dataclass(frozen=True)
class _RowCheck(Check):
    """Its span is in the first statement of a shape. Its last value is the row, whose statement the error shows."""

    statements: Sequence[Repeat] = field(default=(), compare=False)

    def error(self, inputs: Mapping[Expr, Any], notes: Sequence[str] = ()) -> Error:
        statement = self.statements[python_value(self.values[-1], inputs)]
        return Check.error(replace(self, span=self.span and statement.place_of(self.span)), inputs, notes)


class Rows:
    """Some statements of one shape, as one module or one reward structure reads them."""

    def __init__(
        self, statements: Sequence[Repeat], positions: Sequence[int], scope: Scope, condition: Condition
    ) -> None:
        self.statements, self._scope = statements, scope
        self.positions = table(positions)  # among the statements that these were taken from
        shape = statements[0].shape
        self.first = shape.first
        columns = zip(*(each.numbers for each in statements), strict=True)
        self._columns = [
            (literal, table(map(int if literal.text.isdigit() else float, column)))
            for literal, column in zip(shape.literals, columns, strict=True)
        ]
        self._row, faults = symbol("row#", 0, len(statements) - 1), Builder()
        self._guard = self.scope(self._row).value(self.first.guard, faults, BOOL) & condition(statements, self._row)
        self.guard_may_fail = bool(faults.checks)
        self._keys: dict[Expr, np.ndarray] = {}
        self.is_keyed = True  # whether rows with one key have one guard
        self._index()

    def _index(self) -> None:
        key, keys, stride = ZERO, np.zeros(len(self.statements), np.int64), 1
        for term, holds in conjuncts(self._guard):
            if self._row not in term.symbols:
                continue
            subject, column = (holds and self._equation(term)) or (None, keys)
            low, width = int(column.min()), int(column.max()) - int(column.min()) + 1
            if subject is None or subject in self._keys or stride * width > MOST_KEYS:
                self.is_keyed = False
                continue
            self._keys[subject] = column
            key, keys, stride = key + (subject - low) * stride, keys + (column - low) * stride, stride * width
        order = np.argsort(keys, kind="stable")
        ascending, self._order = table(keys[order].tolist()), table(order.tolist())
        self._start = rank(ascending, key - 1)
        self.count = clamp(rank(ascending, key) - self._start, 0, int(np.unique(keys, return_counts=True)[1].max()))
        """How many rows have the state's key. The guard of any other is false."""

    def _equation(self, term: Expr) -> tuple[Expr, np.ndarray] | None:
        """If the term equates an integer of the state with one of the row: the first, and the second in each row."""
        if term.op == "eq" and term.args[0].type is INT:
            for subject, other in (term.args, term.args[::-1]):
                if self._row not in subject.symbols and other.symbols == {self._row}:
                    return subject, evaluate_columns(other, {self._row: np.arange(len(self.statements))})
        return None

    def row(self, candidate: Expr) -> Expr:
        """One of the `count` rows that have the state's key."""
        return lookup(self._order, self._start + candidate)

    def scope(self, row: Expr) -> Scope:
        """In it, the expressions of `first` mean those of this row."""
        return self._scope.with_literals((literal, lookup(column, row)) for literal, column in self._columns)

    def guard(self, row: Expr) -> Expr:
        return substitute([self._guard], {self._row: row})[0]

    def enabled(self) -> Expr:
        """Whether the guard of some row holds."""
        if self.is_keyed or self.count.high <= 1:
            return self.guard(self.row(ZERO))
        candidate = symbol("candidate#", 0, self.count.high - 1)
        return reduce("or", candidate, self.count, FALSE, self.guard(self.row(candidate)))

    def ranges(self, thorough: bool) -> list[Ranges]:
        """What each row's guard implies. Unless `thorough`, of the row's own numbers only the key is used."""
        if thorough and not self.is_keyed:
            return [implied(self.guard(constant(row))) for row in range(len(self.statements))]
        shared = {subject: ends for subject, ends in implied(self._guard).items() if self._row not in subject.symbols}
        found = [shared.copy() for _ in self.statements]
        for subject, column in self._keys.items():
            for ranges, value in zip(found, column.tolist(), strict=True):
                ranges[subject] = value, value
        return found

    @contextmanager
    def placing_faults(self, builder: Builder, row: Expr) -> Iterator[None]:
        """The faults that the block records are shown at the row's own statement."""
        before = len(builder.checks)
        yield
        builder.checks[before:] = [
            _RowCheck(**vars(replace(check, values=(*check.values, Scalar(row)))), statements=self.statements)
            for check in builder.checks[before:]
        ]


def tabulated(
    statements: Sequence[Any],
    scope: Scope,
    kind: Callable[[Repeat], Any] = lambda _: None,
    condition: Condition = lambda *_: TRUE,
) -> tuple[list[int], list[Rows]]:
    """The positions of the statements that stand alone, and tables of the others. A table's are of one `kind`."""
    alone, alike, tables = [], defaultdict(list), []
    for position, each in enumerate(statements):
        if isinstance(each, Repeat):
            alike[each.shape, kind(each)].append(position)
        else:
            alone.append(position)
    for positions in alike.values():
        rows = len(positions) >= FEW and Rows([statements[at] for at in positions], positions, scope, condition)
        if rows and not rows.guard_may_fail:  # such a guard must be tested in every state
            tables.append(rows)
        else:
            alone += positions
    return sorted(alone), tables
