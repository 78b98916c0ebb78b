"""Where a variable's or a parameter's values lie along an axis."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from numbers import Real

import numpy as np

from mdplang.analysis.answer import Rows
from mdplang.output.text.selection import Selection

MOST_GAPS = 4  # places for each integer that occurs; sparser ones are spaced by their values, without gaps


class Scale:
    """Each value has a *place*. Ascending numbers lie at their own positions, and anything else at 0, 1, 2..."""

    def __init__(self, title: str, numbers: np.ndarray, word: Callable[[int], str]) -> None:
        self.title, self.word = title, word
        self.is_numeric = bool(np.all(np.abs(numbers) < 2.0**52) and np.all(np.diff(numbers) > 0))
        self.centres = numbers if self.is_numeric else np.arange(len(numbers), dtype=float)
        self.is_whole = bool(np.all(self.centres % 1 == 0))

    def __len__(self) -> int:
        return len(self.centres)

    def edges(self, width: int = 1) -> np.ndarray:
        """Of cells that hold `width` places each."""
        middles = (self.centres[1:] + self.centres[:-1]) / 2
        ends = 2 * self.centres[[0, -1]] - middles[[0, -1]] if len(middles) else self.centres + [-0.5, 0.5]
        return np.concatenate([ends[:1], middles[width - 1 :: width], ends[1:]])


class Axis(Scale):
    """The scale of a state variable. `codes` has the code at each place, and `places` the place of each row."""

    def __init__(self, selection: Selection, position: int, rows: Rows) -> None:
        variable, self.position = selection.variables[position], position
        self.codes, self.places = selection.levels(position, rows)
        if variable.values is None:
            self._leave_gaps()
            numbers = self.codes.astype(float)
        else:
            numbers = as_numbers(variable.values[code] for code in self.codes.tolist())
            if np.isfinite(numbers).all():
                order = np.argsort(numbers)
                self.codes, self.places, numbers = self.codes[order], np.argsort(order)[self.places], numbers[order]
        super().__init__(variable.title, numbers, lambda place: selection.word(position, int(self.codes[place])))

    def _leave_gaps(self) -> None:
        """Integers that do not occur get places too, so that a wall shows as one."""
        first, last = int(self.codes[0]), int(self.codes[-1])
        step = max(int(np.gcd.reduce(np.diff(self.codes))), 1)
        if len(self.codes) < (last - first) // step + 1 <= MOST_GAPS * len(self.codes):
            self.places = ((self.codes - first) // step)[self.places]
            self.codes = np.arange(first, last + 1, step)


def as_numbers(values: Iterable[object]) -> np.ndarray:
    """NaN for what is no number."""
    return np.array([v if isinstance(v, Real) and not isinstance(v, bool) else np.nan for v in values], float)
