"""Actions and values over two variables, as grids that fit the page; and values over one variable, as a strip."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, pairwise

import numpy as np

from mdplang.arrays import ENDED, show_value
from mdplang.output.text.blocks import WIDTH, Table
from mdplang.output.text.numbers import column
from mdplang.output.text.selection import NO_ACTION, Selection
from mdplang.output.text.text import width_of

MOST_ACTION_ROWS = 32
MOST_SPACED_ROWS = 21
MOST_RULES_IN_A_ROW = 7
MOST_VALUE_ROWS = 12
MOST_COLUMNS = WIDTH // 2
MOST_CELLS_MERGED = 4_000_000
ABSENT = -1  # in place of a row or a label: there is no such state

Spell = Callable[[np.ndarray], list[str]]
"""Gives the cells for some of a grid's rows."""
Lines = list[list[np.ndarray]]
"""Down and across, the places that each line stands for. It shows the last of them."""


class Grid:
    """Rows of the solution, by the one or two variables that vary. `x` runs across, and `y` up or down."""

    def __init__(self, selection: Selection) -> None:
        self.selection, answer, axes = selection, selection.answer, selection.varying
        if [selection.variables[position].title for position in axes] == ["x", "y"]:
            axes = axes[::-1]
        self.axes, self.rows = axes, selection.deciding
        self.codes, self.places = map(list, zip(*(selection.levels(axis, self.rows) for axis in axes), strict=True))
        if len(axes) == 2 and self.rows is not selection.rows:  # also those among them where the run has ended
            inside = np.ones(len(selection.rows.states), bool)
            for position, code in selection.fixed.items():
                inside &= answer.codes(selection.rows, position) == code
            for axis, codes in zip(axes, self.codes, strict=True):
                taken = answer.codes(selection.rows, axis)
                inside &= (codes[0] <= taken) & (taken <= codes[-1])
            self.rows = selection.rows.take(inside)
            self.codes, self.places = map(list, zip(*(selection.levels(axis, self.rows) for axis in axes), strict=True))
        if len(axes) == 1:
            self.codes.insert(0, np.zeros(1, np.int64))
            self.places.insert(0, np.zeros(len(self.rows.states), np.int8))

    def actions(self) -> Table:
        """Exact if it fits, with equal neighbours merged. Otherwise rules for some rows, or evenly spaced cells."""
        title, spellings = self._spellings()
        for lines in self._exact_layouts():
            for spell, note, gap in spellings:
                if width_of(table := self._table(lines, spell, title, note, gap)) <= WIDTH:
                    return table
        return self._rules_by_row() or self._thinned(spellings[0][0], title, "", MOST_SPACED_ROWS)

    def values(self, values: np.ndarray, error: float, title: str, name: str, note: str = "") -> Table:
        """`values` has a number for each of `rows`."""
        return self._thinned(lambda rows: column(values[rows], error), title, note, MOST_VALUE_ROWS, name)

    def _spellings(self) -> tuple[str, list[tuple[Spell, str, int]]]:
        """A title, and ever shorter ways to write actions, each with its note and the gap between its columns."""
        labels, selection = self.rows.labels, self.selection
        used = np.flatnonzero(np.bincount(labels)).tolist()
        named = [label for label in used if label != ENDED]
        known = {label: selection.answer.label(label) for label in named}
        words, title = {label: selection.action(label) for label in used}, f"Policy{selection.where}"
        if len({known[label].name for label in named}) == 1 and all(known[label].arguments for label in named):
            shortened = selection.spelling.arguments
            title = f"Policy: {known[named[0]].name}(...){selection.where}"
            words |= {label: ",".join(map(show_value, shortened(known[label].arguments))) for label in named}

        def spelt(words: dict[int, str]) -> Spell:
            return lambda rows: [words[label] for label in labels[rows].tolist()]

        spellings = [(spelt(words), "", 2), (spelt(words), "", 1)]
        initials = {label: word[:1] for label, word in words.items()}
        if len(set(initials.values())) == len(initials) and all(words[label].isidentifier() for label in named):
            key = ", ".join(f"{initials[label]} = {words[label]}" for label in named)
            spellings.append((spelt(initials), f"{key}.", 1))
        return title, spellings

    def _exact_layouts(self) -> list[Lines]:
        """The whole grid and the merged one, best first, if they may fit. Times are always merged."""
        shape = [len(codes) for codes in self.codes]
        if math.prod(shape) > MOST_CELLS_MERGED:
            return []
        labels = np.full(shape, ABSENT, np.int32)
        labels[tuple(self.places)] = self.rows.labels
        down, across = labels[1:] != labels[:-1], (labels[:, 1:] != labels[:, :-1]).T
        whole = [np.arange(size + 1) for size in shape]
        if is_timed := self.selection.is_time(self.axes[-1]):
            across &= labels.T[:-1] != ABSENT  # a state that could not be reached before changes nothing
        merged = [np.flatnonzero(np.r_[True, changes.any(axis=1), True]) for changes in (down, across)]
        layouts = [[whole[0], merged[1]] if is_timed else whole, merged]
        if shape[0] > MOST_VALUE_ROWS and 2 * len(merged[0]) <= shape[0]:
            layouts.reverse()
        return [
            [[np.arange(*pair) for pair in pairwise(edges)] for edges in layout]
            for layout in layouts
            if len(layout[0]) <= MOST_ACTION_ROWS + 1 and len(layout[1]) <= MOST_COLUMNS + 1
        ]

    def _rules_by_row(self) -> Table | None:
        """Some rows in full, if the action changes only a few times along each: a policy of thresholds."""
        selection, (down, across) = self.selection, self.axes
        places, body = self._spaced(0, MOST_SPACED_ROWS), []
        for place in places:
            rows = np.flatnonzero(self.places[0] == place)
            rows = rows[self.rows.labels[rows] != ENDED]
            rows = rows[np.argsort(self.places[1][rows])]
            labels, codes = self.rows.labels[rows], self.codes[1][self.places[1][rows]]
            edges = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1], True]) if len(rows) else np.zeros(1, int)
            if len(edges) > MOST_RULES_IN_A_ROW + 1:
                return None
            rules = [f"{selection.span(across, codes[a:b])}: {selection.action(labels[a])}" for a, b in pairwise(edges)]
            body.append(
                [selection.word(down, self.codes[0][place]), *rules, *[""] * (MOST_RULES_IN_A_ROW - len(rules))]
            )
        header = [selection.variables[axis].title for axis in self.axes] + [""] * (MOST_RULES_IN_A_ROW - 1)
        note, align = self._showing([len(places), len(self.codes[1])]), ">" + "<" * MOST_RULES_IN_A_ROW
        table = Table(header, body, f"Policy{selection.where}", note, align, gap=3, is_cut=bool(note))
        return table if width_of(table) <= WIDTH else None

    def _thinned(self, spell: Spell, title: str, note: str, most_rows: int, name: str = "") -> Table:
        down, most = self._spaced(0, most_rows), MOST_COLUMNS
        while True:
            across = self._spaced(1, most)
            showing = self._showing([len(down), len(across)])
            table = self._table(
                [list(down[:, None]), list(across[:, None])], spell, title, f"{showing} {note}".strip(), 2, name
            )
            if width_of(table) <= WIDTH or len(across) <= 2:
                return replace(table, is_cut=bool(showing))
            most = len(across) - 1

    def _spaced(self, side: int, most: int) -> np.ndarray:
        """At most `most` evenly spaced places down (side 0) or across: the first, and round numbers if it can."""
        codes = self.codes[side]
        if len(codes) <= most:
            return np.arange(len(codes))
        low, high = int(codes[0]), int(codes[-1])
        if self.selection.variables[self.axes[-side]].values or high - low > 2 * len(codes):
            return np.arange(0, len(codes), next(step for step in _round_numbers() if len(codes) <= step * most))
        step = next(step for step in _round_numbers() if high // step - low // step < most)
        return np.unique(np.searchsorted(codes, [low, *range((low // step + 1) * step, high + 1, step)]))

    def _showing(self, counts: list[int]) -> str:
        parts = [
            f"{count:,} of the {len(codes):,} values of {self.selection.variables[axis].title}"
            for count, codes, axis in zip(counts, self.codes, (self.axes[0], self.axes[-1]), strict=True)
            if count < len(codes)
        ]
        return f"Showing {' and '.join(parts)}." if parts else ""

    def _table(self, lines: Lines, spell: Spell, title: str, note: str, gap: int, name: str = "") -> Table:
        line_of = []
        for codes, places, parts in zip(self.codes, self.places, lines, strict=True):
            numbers = np.full(len(codes), ABSENT, np.int8)
            numbers[[part[-1] for part in parts]] = np.arange(len(parts))
            line_of.append(numbers[places])
        rows = np.flatnonzero((line_of[0] >= 0) & (line_of[1] >= 0))
        cells = np.full([len(parts) for parts in lines], "", object)
        cells[line_of[0][rows], line_of[1][rows]] = spell(rows)
        titles = [self.selection.variables[axis].title for axis in self.axes]
        header = [" \\ ".join(titles), *(self.selection.span(self.axes[-1], self.codes[1][part]) for part in lines[1])]
        names = [self.selection.span(self.axes[0], self.codes[0][part]) for part in lines[0]] if titles[1:] else [name]
        body = [[name, *row] for name, row in zip(names, cells.tolist(), strict=True)]
        note += f" `{NO_ACTION}` marks a state with no action." if NO_ACTION in cells else ""
        return Table(header, body[::-1] if self._runs_upward else body, title, note.strip(), gap=gap)

    @cached_property
    def _runs_upward(self) -> bool:
        titles = [self.selection.variables[axis].title for axis in self.axes]
        return titles == ["y", "x"] and self.selection.rises_upward(self.axes[0])


def _round_numbers() -> Iterator[int]:
    yield from (1, 2, 3, 4, 5)
    yield from (factor * 10**power for power in count() for factor in (10, 20, 25, 50))
