"""The guards of a table's rows, with an index that finds the few rows that may be enabled in a state.

Most conjuncts equate a *subject* with a constant, as `s=1234` and `!full` do. Rows are filed on *shelves*. Each shelf
has some subjects, whose values make a key. A state looks at each shelf, and tests only the rows under its own key.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from mdplang.frontends.prism.fragments import Fragment
from mdplang.frontends.prism.menus import Family, Menu, column, numbered
from mdplang.frontends.prism.ranges import Ranges, implied
from mdplang.frontends.prism.scope import Scope
from mdplang.ir.expressions import (
    FALSE,
    ZERO,
    Expr,
    apply,
    clamp,
    constant,
    convert,
    pick,
    rank,
    reduce,
    select,
    substitute,
    symbol,
    table,
)
from mdplang.ir.operations import BOOL, INT

MOST_KEYS = 2**62  # on all shelves together
MOST_SHELVES = 32  # for rows that have all their subjects in common; the others are filed by one subject each
SLOTS_FOR_A_ROW = 8  # with no more keys than this, each has a slot, and otherwise they are found by bisection


def loop(op: str, initial: Any, name: str, count: Expr, term: Callable[[Expr], Expr]) -> Expr:
    """`reduce`, over a counter of this name."""
    if count.high <= 1:
        return select(apply("lt", 0, count), term(ZERO), initial)
    counter = symbol(f"{name}#", 0, count.high - 1)
    return reduce(op, counter, count, initial, term(counter))


class Runs:
    """Items that are numbered through all rows. Each row has at least one."""

    def __init__(self, name: str, counts: Sequence[int]) -> None:
        self._name, self.counts = f"each {name}", np.array(counts)
        self.firsts = self.counts.cumsum() - self.counts
        self.count = column(self.counts)
        is_regular = self.counts.min() == self.counts.max()
        self.first: Callable[[Expr], Expr] = (lambda row: row * counts[0]) if is_regular else column(self.firsts)

    def row_of(self, item: int) -> int:
        return int(self.firsts.searchsorted(item, "right")) - 1

    def over(self, op: str, initial: Any, row: Expr, term: Callable[[Expr], Expr]) -> Expr:
        return loop(op, initial, self._name, self.count(row), lambda place: term(self.first(row) + place))


class Guards:
    def __init__(self, rows: Sequence[Sequence[Fragment]], scope: Scope) -> None:
        self._runs = Runs("conjunct", list(map(len, rows)))
        fragments, self._numbers = numbered(chain.from_iterable(rows))
        self._menu = Menu(fragments, scope, BOOL)
        self.any_row = symbol("row#", 0, len(rows) - 1)
        number = column(self._numbers)
        self._holds = self._runs.over("and", True, self.any_row, lambda at: self._menu.value(number(at)))

        subjects: dict[Expr, int] = {}
        subject, value, may_fail = np.full(len(fragments), -1), np.zeros(len(fragments), int), np.zeros(len(fragments))
        for family in self._menu.families:
            may_fail[family.members] = family.fails is not FALSE
            if equation := _equation(family):
                subject[family.members] = subjects.setdefault(equation[0], len(subjects))
                value[family.members] = equation[1]
        self.fallible: list[int] = np.flatnonzero(np.add.reduceat(may_fail[self._numbers], self._runs.firsts)).tolist()
        """The rows whose guards may have a fault. That counts in every state, so the index must not hide it."""
        self._index(list(subjects), subject[self._numbers], value[self._numbers])

    def _filed(self, subject: np.ndarray) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """Each shelf's rows, and for each of its subjects the conjuncts that give their values."""
        firsts, listed, alike = self._runs.firsts, subject.tolist(), defaultdict(list)
        for row, (first, last) in enumerate(pairwise([*firsts.tolist(), len(listed)])):
            alike[tuple(listed[first:last])].append(row)
        is_left = np.ones(len(firsts), bool)
        for subjects, rows in alike.items():
            if len(rows) > 1 and len(rows) * MOST_SHELVES >= len(firsts):
                is_left[rows] = False
                yield np.array(rows), [firsts[rows] + place for place, each in enumerate(subjects) if each >= 0]
        # The equation that the fewest other rows have is likely to be the one that holds least often.
        uses = np.where(subject < 0, len(listed) + 1, np.bincount(self._numbers)[self._numbers])
        rarest = np.minimum.reduceat(uses * len(listed) + np.arange(len(listed)), firsts) % len(listed)
        alone = defaultdict(list)
        for row in np.flatnonzero(is_left).tolist():
            alone[listed[rarest[row]]].append(row)
        for each, rows in alone.items():
            yield np.array(rows), [rarest[rows]] if each >= 0 else []

    def _index(self, subjects: Sequence[Expr], subject: np.ndarray, value: np.ndarray) -> None:
        shelves = list(self._filed(subject))
        keys, size = np.zeros(len(self._runs.counts), np.int64), 0
        self._keys: list[Expr] = []  # the state's, on each shelf. No two shelves share a key
        for rows, equations in shelves:
            key, stride, keys[rows] = constant(size), 1, size
            for conjuncts in equations:
                read, values = subjects[subject[conjuncts[0]]], value[conjuncts]
                ends = int(values.min()) - 1, int(values.max()) + 1  # which stand for all the values beyond
                low, high = (min(max(end, read.low), read.high) for end in ends)
                if stride * (high - low + 1) * len(shelves) < MOST_KEYS:
                    key += (clamp(read, low, high) - low) * stride
                    keys[rows] += (values.clip(low, high) - low) * stride
                    stride *= high - low + 1
            self._keys.append(key)
            size += stride
        order = np.argsort(keys, kind="stable")
        self._row, self._start = column(order), _lower_keys(keys[order], size)
        self._most = int(np.unique(keys, return_counts=True)[1].max())
        self.shelves = constant(len(shelves))

    def count(self, shelf: Expr) -> Expr:
        """How many rows on the shelf have the state's key. The guard of any other is false."""
        key = pick(shelf, self._keys)
        return clamp(self._start(key + 1) - self._start(key), 0, self._most)

    def row(self, shelf: Expr, candidate: Expr) -> Expr:
        """One of those."""
        return self._row(self._start(pick(shelf, self._keys)) + candidate)

    def holds(self, row: Expr) -> Expr:
        return substitute([self._holds], {self.any_row: row})[0]

    def term(self, initial: Any, shelf: Expr, candidate: Expr, term: Callable[[Expr], Expr]) -> Expr:
        """The term of a candidate's row if that is enabled, and otherwise `initial`."""
        row = self.row(shelf, candidate)
        return select(self.holds(row), term(row), initial)

    def over_shelf(self, op: str, initial: Any, shelf: Expr, term: Callable[[Expr], Expr]) -> Expr:
        return loop(op, initial, "each candidate", self.count(shelf), lambda at: self.term(initial, shelf, at, term))

    def over(self, op: str, initial: Any, term: Callable[[Expr], Expr]) -> Expr:
        """Combines the terms of the enabled rows. `initial` must be neutral."""
        return loop(op, initial, "each shelf", self.shelves, lambda shelf: self.over_shelf(op, initial, shelf, term))

    def some_hold(self) -> Expr:
        return self.over("or", False, lambda _: constant(True))

    @property
    def has_one_candidate(self) -> bool:
        return len(self._keys) == self._most == 1

    def ranges(self) -> list[Ranges]:
        """What each row's guard implies."""
        own: list[Ranges] = [{}] * self._menu.size
        for family in self._menu.families:
            equation = len(family.members) > 1 and family.variant in family.value.symbols and _equation(family)
            for at, member in enumerate(family.members):
                if equation:
                    own[member] = {equation[0]: (value := int(equation[1][at]), value)}
                else:
                    own[member] = implied(substitute([family.value], {family.variant: constant(at)})[0])
        found, numbers = [], self._numbers.tolist()
        for first, last in pairwise([*self._runs.firsts.tolist(), len(numbers)]):
            found.append(ranges := own[numbers[first]].copy())
            for number in numbers[first + 1 : last]:
                for subject, (low, high) in own[number].items():
                    known = ranges.get(subject)
                    ranges[subject] = (max(low, known[0]), min(high, known[1])) if known else (low, high)
        return found


def _lower_keys(ascending: np.ndarray, size: int) -> Callable[[Expr], Expr]:
    """Tells how many rows have a key below a given one, which is at most `size`."""
    if size <= SLOTS_FOR_A_ROW * len(ascending):
        return column(ascending.searchsorted(np.arange(size + 1)))
    keys = table(ascending.tolist())
    return lambda key: rank(keys, key - 1)


def _equation(family: Family) -> tuple[Expr, Any] | None:
    """An integer of the state, and for each member the value that it has wherever the conjunct holds."""
    term = family.value
    if term.op == "eq" and term.args[0].type is INT:
        for subject, other in (term.args, term.args[::-1]):
            if family.variant not in subject.symbols and family.is_constant(other):
                return subject, family.each(other)
    if family.variant in term.symbols or term.is_constant:
        return None
    return (convert(term.args[0], INT), 0) if term.op == "not" else (convert(term, INT), 1)
