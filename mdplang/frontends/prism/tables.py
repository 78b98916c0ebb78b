"""Listed commands or rewards as data: each is a row of a table, and the code loops over rows.

So the code grows with the forms of their fragments, and not with their number. `guards` finds the rows that may be
enabled. A table only knows that a row has a fault. To say which, that one statement is translated in the usual way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import Variable
from mdplang.frontends.prism.fragments import Fragment, Pieces
from mdplang.frontends.prism.guards import Guards, Runs
from mdplang.frontends.prism.listing import Listed
from mdplang.frontends.prism.menus import Menu, column, numbered
from mdplang.frontends.prism.scope import Scope
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, Expr, apply, rank, select, table
from mdplang.ir.interpreter import evaluate
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Check, Scalar, now, python_value
from mdplang.support.diagnostics import Error, ModelError, Span

FEW = 60  # statements with fewer fragments in all are quicker to translate one by one
DENSE = 2_000_000  # updates times variables. Past this, a variable has a full column
SPARSE = 16  # only if one update in so many assigns it


def is_long(statements: Sequence[Any]) -> bool:
    """Whether these statements of one block are worth a table."""
    return sum(each.pieces.size for each in statements[:FEW] if isinstance(each, Listed)) >= FEW


def novel(statements: Sequence[Listed]) -> Iterator[int]:
    """The rows that use a form in a way that no earlier row does. The first mistake, if any, is in one of them."""
    seen: set[Any] = set()
    for row, statement in enumerate(statements):
        conjuncts, amounts, updates = statement.pieces
        uses: list[Any] = [*(each.form for each in conjuncts), *((0, each.form) for each in amounts)]
        uses += [(name, value.form) for update in updates for name, value in update]
        if not seen.issuperset(uses):
            seen.update(uses)
            yield row


@dataclass(frozen=True)
class _RowCheck(Check):
    """Its one value is a row. `alone` gives the checks of that row's statement."""

    alone: Callable[[int], Sequence[Check]] = field(default=lambda _: (), compare=False)

    def error(self, inputs: Mapping[Expr, Any], notes: Sequence[str] = ()) -> Error:
        checks = self.alone(python_value(self.values[0], inputs))
        return Check.error(next((check for check in checks if evaluate(check.fails, inputs)), self), inputs, notes)


class _Target(NamedTuple):
    variable: Variable
    menu: Menu  # of its new values
    number_in: Callable[[Expr], Expr]  # given an update, which of those it takes


class Table:
    """Statements as one module or one reward structure reads them. Amounts and updates are numbered through all rows.

    `alone` translates the statement of a row by itself: it raises that row's mistakes, and returns its checks.
    """

    def __init__(
        self,
        statements: Sequence[Listed],
        scope: Scope,
        alone: Callable[[int], Sequence[Check]],
        conditions: Sequence[Fragment] = (),
    ) -> None:
        """`conditions` has one more conjunct for each row, if any."""
        self.statements, self._scope, self._alone = statements, scope, alone
        self._targets: list[_Target] = []
        self._pieces: list[Pieces] = [each.pieces for each in statements]
        conjuncts = [each.conjuncts for each in self._pieces]
        if conditions:
            conjuncts = [[*own, condition] for own, condition in zip(conjuncts, conditions, strict=True)]
        self.outcomes = Runs("outcome", [len(each.amounts) for each in self._pieces])
        amounts, numbers = numbered(chain.from_iterable(each.amounts for each in self._pieces))
        self._size, self._amount_number = len(numbers), column(numbers)
        with self._placing_mistakes():
            self.guards, self._amounts = Guards(conjuncts, scope), Menu(amounts, scope, REAL)

    @contextmanager
    def _placing_mistakes(self) -> Iterator[None]:
        try:
            yield
        except ModelError:
            for row in novel(self.statements):
                self._alone(row)
            raise

    def check(self, builder: Builder, fails: Expr, row: Expr) -> None:
        first = self.statements[0]
        span: Span = (first.action or first.guard).span
        message = "one of the statements from here on has a fault that depends on rounding"
        builder.include([_RowCheck(fails, span, message, (Scalar(row),), alone=self._alone)])

    def check_amounts(self, builder: Builder, fits: Callable[[Expr], Expr]) -> None:
        """Checks those of every enabled row."""
        if self.misfits(fits, self.guards.any_row) is not FALSE:
            last = self.guards.over("max", -1, lambda row: select(self.misfits(fits, row), row, -1))
            self.check(builder, apply("le", 0, last), last)

    def misfits(self, fits: Callable[[Expr], Expr], row: Expr) -> Expr:
        """Whether one of the row's amounts has a fault, or does not fit."""

        def is_faulty(outcome: Expr) -> Expr:
            return self._amounts.fails(self._amount_number(outcome)) | ~fits(self.amount(outcome))

        return self.outcomes.over("or", False, row, is_faulty)

    def amount(self, outcome: Expr) -> Expr:
        return self._amounts.value(self._amount_number(outcome))

    def total(self, row: Expr) -> Expr:
        return self.outcomes.over("add", 0.0, row, self.amount)

    def assign(self, variable: Callable[[str], Variable]) -> None:
        """Translates the commands' assignments. `variable` gives the one that an assignment names."""
        with self._placing_mistakes():
            self._targets = [self._target(*each) for each in self._assignments(variable)]

    def draw(self, row: Expr, step: Builder, name: str) -> dict[str, Expr]:
        """Draws one of a command's updates, in proportion to their amounts, and returns the new codes by name."""
        first, count, total = self.outcomes.first(row), self.outcomes.count(row), self.total(row)
        labels = [each.action for each in self.statements if each.action]
        index = step.draw(count, lambda index: self.amount(first + index) / total, labels[0].span)
        with step.assuming(apply("lt", 1, count)):
            step.name_draw(name, (Scalar(column(np.array([each.line for each in labels]))(row)), Scalar(index + 1)))
        changes, fails = {}, FALSE
        for variable, menu, number_in in self._targets:
            code = changes[variable.name] = menu.value(number := number_in(first + index))
            fails |= menu.fails(number) | apply("lt", code, variable.low) | apply("lt", variable.high, code)
        self.check(step, fails, row)
        return changes

    def _assignments(
        self, variable: Callable[[str], Variable]
    ) -> Iterator[tuple[Variable, np.ndarray, list[Fragment]]]:
        """For each variable: the updates that assign it, and their values."""
        updates = [update for each in self._pieces for update in each.updates]
        assignments, numbers = numbered(chain.from_iterable(updates))
        names = [name for name, _ in assignments]
        targets = {name: variable(name).name for name in dict.fromkeys(names)}
        variables, assigned = numbered([targets[name] for name in names])
        owners = np.repeat(np.arange(len(updates)), list(map(len, updates)))
        values = np.fromiter((value for _, value in assignments), object, len(assignments))
        order = np.argsort(assigned[numbers], kind="stable")
        for name, own in zip(variables, np.split(order, np.bincount(assigned[numbers]).cumsum()), strict=False):
            for twice in owners[own[1:]][np.diff(owners[own]) == 0]:
                self._alone(self.outcomes.row_of(twice))
            yield self._scope.variables[name], owners[own], values[numbers[own]].tolist()

    def _target(self, variable: Variable, updates: np.ndarray, values: list[Fragment]) -> _Target:
        distinct, numbers = numbered(values)
        menu, size = Menu(distinct, self._scope, BOOL if variable.values else INT, INT), self._size
        kept = menu.add(now(variable)) if len(updates) < size else 0

        if size * len(self._scope.variables) <= DENSE or size <= SPARSE * len(updates):
            full = np.full(size, kept)
            full[updates] = numbers
            return _Target(variable, menu, column(full))

        def by_bisection(update: Expr) -> Expr:
            last = rank(table(updates.tolist()), update) - 1
            return select(apply("eq", column(updates)(last), update), column(numbers)(last), kept)

        return _Target(variable, menu, by_bisection)
