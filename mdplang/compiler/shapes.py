"""A program's shape: all that the expander's assembly depends on. It leaves out reals and the items of tables.

Whatever `expansion` or `walk` reads of a program to write code must be listed here.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from mdplang.compiler.composition import Composed, choice_expressions, conditions
from mdplang.compiler.factoring import Factoring, Segment
from mdplang.compiler.labels import LabelKeys
from mdplang.compiler.walk import guarded_early, too_many
from mdplang.ir.expressions import Expr, Table
from mdplang.ir.operations import REAL
from mdplang.ir.program import Action, Guard


class Shape(NamedTuple):
    key: Hashable
    numbers: list[Expr | Table]  # the reals and tables, in an order that is the same wherever the key is


def shape_of(model: Composed, factoring: Factoring, labels: LabelKeys) -> Shape:
    listing = _Listing()
    outline = (
        (model.channels, model.timed, model.time is None, tuple(model.fields), labels.words),
        listing.places(model.state),
        listing.places(conditions(model.program.checks)),
        tuple((listing.guard(ending.guard), ending.goal) for ending in model.endings),
        tuple(map(listing.action, (model.start, *model.program.actions))),
        tuple((number, listing.places(codes), tuple(fields)) for number, (codes, fields) in labels.codes.items()),
        tuple(map(listing.segment, (factoring.start, *factoring.actions, *factoring.endings))),
        tuple((listing.places(site.inputs), listing.segment(site.segment)) for site in factoring.sites),
    )
    return Shape((outline, tuple(listing.entries)), listing.numbers)


class _Listing:
    """Gives each expression a place, after those of its arguments. So it also tells which ones are the same."""

    def __init__(self) -> None:
        self.entries: list[tuple] = []
        self.numbers: list[Expr | Table] = []
        self._places: dict[Expr, int] = {}
        self._tables: dict[Table, int] = {}

    def guard(self, guard: Guard) -> tuple:
        return self.places([guard.holds, *conditions(guard.checks)])

    def action(self, action: Action) -> tuple:
        loops = guarded_early(action).parameters
        return (
            action.fallback,
            self.guard(action.guard),
            tuple((self.places([each.index, each.count]), self.guard(each.guard)) for each in action.parameters),
            self.places([too_many(loops[position:]) for position in range(len(loops))]),
            self.places(choice_expressions(action)),
        )

    def segment(self, segment: Segment) -> tuple:
        return (
            self.places([draw.index for draw in segment.draws]),
            self.places(segment.expressions()),
            len(segment.faults),
            tuple([channel for channel, _ in segment.terms]),
            segment.site and segment.site.number,
        )

    def places(self, roots: Iterable[Expr]) -> tuple[int, ...]:
        roots, places = list(roots), self._places
        waiting = roots[::-1]
        while waiting:
            if (expr := waiting[-1]) in places:
                waiting.pop()
            elif missing := [arg for arg in expr.args if arg not in places]:
                waiting += missing
            else:
                places[waiting.pop()] = len(self.entries)
                self.entries.append((expr.op, expr.type.value, self._facts(expr), *[places[a] for a in expr.args]))
        return tuple([places[root] for root in roots])

    def _facts(self, expr: Expr) -> tuple:
        """An integer's range, which is a constant's value. Of a real's range, only the signs count."""
        facts: tuple = (expr.low, expr.high)
        if expr.type is REAL:
            facts = expr.low > 0, expr.low < 0, expr.high > 0
            if expr.is_constant:
                self.numbers.append(expr)
        if isinstance(table := expr.data, Table):
            if table not in self._tables:
                self._tables[table] = len(self.numbers)
                self.numbers.append(table)
            return *facts, self._tables[table], table.type.value, len(table.values)
        return (*facts, expr.data) if expr.op == "reduce" else facts
