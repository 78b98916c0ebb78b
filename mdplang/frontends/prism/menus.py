"""Fragments as one expression, in which a number chooses among them. Each form is translated once or a few times."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from mdplang.frontends.prism.fragments import Form, Fragment
from mdplang.frontends.prism.scope import Scope
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, ZERO, Expr, any_of, clamp, convert, lookup, pick, substitute, symbol, table
from mdplang.ir.interpreter import DTYPES, evaluate_columns
from mdplang.ir.operations import Type

FEW_VARIANTS = 16  # so few fragments of a form are translated one by one, and computed once for each state

Item = TypeVar("Item", bound=Hashable)


def numbered(items: Iterable[Item]) -> tuple[list[Item], np.ndarray]:
    """The distinct items, and the position of each item among them."""
    numbers: dict[Item, int] = defaultdict(count().__next__)
    positions = np.fromiter(map(numbers.__getitem__, items), np.int64)
    return list(numbers), positions


def column(values: np.ndarray) -> Callable[[Expr], Expr]:
    """Looks up one of the values."""
    return partial(lookup, table((values[:1] if (values == values[0]).all() else values).tolist()))


class Family(NamedTuple):
    """Some fragments of one form. The expressions read `variant`, which is a position among the `members`."""

    members: list[int]
    variant: Expr
    value: Expr
    fails: Expr

    def each(self, expr: Expr) -> np.ndarray:
        """For each member, the value of an expression that does not read the state."""
        return expr.data if expr.is_constant else evaluate_columns(expr, {self.variant: np.arange(len(self.members))})

    def is_constant(self, expr: Expr) -> bool:
        return expr.symbols <= {self.variant}


class Menu:
    """Distinct fragments, whose values must be of the type `kind`. They are widened to `wide`."""

    def __init__(self, fragments: Sequence[Fragment], scope: Scope, kind: Type, wide: Type | None = None) -> None:
        self.size, self._type = len(fragments), wide or kind
        self.families: list[Family] = []
        by_form: dict[Form, list[int]] = defaultdict(list)
        for position, fragment in enumerate(fragments):
            by_form[fragment.form].append(position)
        for form, alike in by_form.items():
            for members in [alike] if len(alike) > FEW_VARIANTS and form.literals else [[each] for each in alike]:
                variant, faults = symbol("variant#", 0, len(members) - 1) if len(members) > 1 else ZERO, Builder()
                numbers = zip(*(fragments[member].numbers for member in members), strict=True)
                literals = [
                    (literal, lookup(table(map(int if literal.text.isdigit() else float, texts)), variant))
                    for literal, texts in zip(form.literals, numbers, strict=True)
                ]
                value = (scope.with_literals(literals) if literals else scope).value(form.node, faults, kind)
                fails = any_of(check.fails for check in faults.checks)
                self.families.append(Family(members, variant, convert(value, self._type), fails))

    def add(self, value: Expr) -> int:
        """Adds a last item, and returns its number."""
        self.families.append(Family([self.size], ZERO, value, FALSE))
        self.size += 1
        return self.size - 1

    def value(self, number: Expr) -> Expr:
        return self._chosen(number, [family.value for family in self.families])

    def fails(self, number: Expr) -> Expr:
        """Whether computing the value has a fault."""
        faults = [family.fails for family in self.families]
        return self._chosen(number, faults) if any(fault is not FALSE for fault in faults) else FALSE

    def _chosen(self, number: Expr, exprs: Sequence[Expr]) -> Expr:
        """Constants share a table. What reads only the state shares a `pick`, whose items any loop can reuse."""
        way, place = np.zeros((2, self.size), np.int64)  # for each fragment: which of the `ways`, and where in it
        constants: np.ndarray = np.zeros(self.size, DTYPES[exprs[0].type])
        shared: dict[Expr, int] = {}
        varying: list[tuple[Family, Expr]] = []
        for family, expr in zip(self.families, exprs, strict=True):
            if family.is_constant(expr):
                constants[family.members] = family.each(expr)
            elif family.variant not in expr.symbols:
                way[family.members], place[family.members] = 1, shared.setdefault(expr, len(shared))
            else:
                way[family.members], place[family.members] = 2 + len(varying), np.arange(len(family.members))
                varying.append((family, expr))
        constants[way > 0] = constants[np.argmin(way)]  # so that they do not widen the range
        within = column(place)(number)
        ways = [column(constants)(number)] if 0 in way else []
        ways += [pick(within, list(shared))] if shared else []
        for family, expr in varying:
            ways += substitute([expr], {family.variant: clamp(within, 0, family.variant.high)})
        return pick(column(np.unique(way, return_inverse=True)[1])(number), ways)
