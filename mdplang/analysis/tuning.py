"""Searches for the least of a function of a few integers and reals, which may have steps, plateaus and holes.

A small box of integers is tried in full. Otherwise differential evolution finds a good region, and local steps finish.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

SMALL_BOX = 500  # points
POPULATION = 10  # for each parameter
GLOBAL_SHARE = 0.6  # of the evaluations that are left, at most, goes to differential evolution
WIDENINGS = 3  # of ranges that the user did not give

Place = tuple[float, ...]


class Range(NamedTuple):
    """Its ends are ints if the parameter is a whole number."""

    low: float
    high: float
    is_given: bool = True

    @classmethod
    def around(cls, value: float) -> Range:
        reach = max(abs(value), 10) if isinstance(value, int) else 2 * abs(value) or 1.0
        return cls(value - reach, value + reach, is_given=False)

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    def nearest(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        return int(round(value)) if self.is_whole else float(value)

    def widened(self, best: float) -> Range:
        """If the best value is at the edge of a range that was only a guess."""
        width = self.high - self.low
        if not self.is_given and best - self.low <= width / 20:
            return self._replace(low=self.low - width)
        if not self.is_given and self.high - best <= width / 20:
            return self._replace(high=self.high + width)
        return self


class _Spent(Exception):
    """There are no evaluations left."""


class Tuner:
    """`cost` gives bounds on what is to be least, or None where there is no value."""

    def __init__(
        self, cost: Callable[[Place], tuple[float, float] | None], ranges: Sequence[Range], most_evaluations: int
    ) -> None:
        self._cost, self.ranges, self._most = cost, list(ranges), most_evaluations
        self.tried: dict[Place, tuple[float, float] | None] = {}
        self.is_exhaustive = self.is_spent = False

    def run(self, start: Place) -> Place | None:
        """The best place that it finds. None if no place has a value."""
        self._start = self._nearest(start)
        try:
            self._at(self._start)
            for widenings_left in reversed(range(WIDENINGS + 1)):
                self._search()
                best = self.best or self._start
                wider = [each.widened(value) for each, value in zip(self.ranges, best, strict=True)]
                if wider == self.ranges or not widenings_left:
                    break
                self.ranges = wider
        except _Spent:
            self.is_exhaustive, self.is_spent = False, True
        return self.best

    @property
    def best(self) -> Place | None:
        """Of those that the bounds cannot tell from the least, the nearest to the start."""
        valued = {place: bounds for place, bounds in self.tried.items() if bounds}
        least = min((upper for _, upper in valued.values()), default=math.inf)
        tied = (place for place, (lower, _) in valued.items() if lower <= least)
        return min(tied, key=lambda place: math.dist(place, self._start), default=None)

    def _search(self) -> None:
        left = self._most - len(self.tried)
        size = math.prod(each.high - each.low + 1 if each.is_whole else math.inf for each in self.ranges)
        self.is_exhaustive = size <= min(SMALL_BOX, left + 1)
        if self.is_exhaustive:
            for place in itertools.product(*(range(int(each.low), int(each.high) + 1) for each in self.ranges)):
                self._at(place)
            return
        self._evolve(int(GLOBAL_SHARE * left))
        before = None
        while self.best not in (None, before):
            before = self.best
            self._step_integers()
            self._polish_reals()

    def _evolve(self, evaluations: int) -> None:
        from scipy.optimize import differential_evolution

        enough = len(self.tried) + evaluations
        with np.errstate(all="ignore"):
            differential_evolution(
                self._at,
                [each[:2] for each in self.ranges],
                integrality=[each.is_whole for each in self.ranges],
                popsize=POPULATION,
                tol=1e-5,
                maxiter=200,
                polish=False,
                seed=0,
                callback=lambda intermediate_result: len(self.tried) >= enough,
            )

    def _step_integers(self) -> None:
        before = None
        while (best := self.best) and best != before:
            before = best
            for place in self._neighbours(best):
                self._at(place)

    def _neighbours(self, place: Place) -> Iterator[Place]:
        """One or two of the integers move by one. Two, as the best `s` may depend on `S`."""
        whole = [position for position, each in enumerate(self.ranges) if each.is_whole]
        for pair in itertools.combinations_with_replacement(whole, 2):
            for steps in itertools.product((-1, 1), repeat=2):
                moves = dict(zip(pair, steps, strict=True))
                yield tuple(value + moves.get(position, 0) for position, value in enumerate(place))

    def _polish_reals(self) -> None:
        from scipy.optimize import minimize

        reals = [position for position, each in enumerate(self.ranges) if not each.is_whole]
        if not reals or not (best := self.best):
            return
        place = np.array(best, float)
        steps = np.array([(self.ranges[n].high - self.ranges[n].low) / 100 for n in reals])

        def moved(offsets: np.ndarray) -> float:
            trial = place.copy()
            trial[reals] += offsets * steps
            return self._at(trial.tolist())

        simplex = np.vstack([np.zeros(len(reals)), np.eye(len(reals))])
        settings = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": math.inf}
        with np.errstate(all="ignore"):
            minimize(moved, simplex[0], method="Nelder-Mead", options=settings)

    def _nearest(self, values: Sequence[float]) -> Place:
        return tuple(each.nearest(value) for each, value in zip(self.ranges, values, strict=True))

    def _at(self, values: Sequence[float]) -> float:
        if (place := self._nearest(values)) not in self.tried:
            if len(self.tried) >= self._most:
                raise _Spent
            self.tried[place] = self._cost(place)
        bounds = self.tried[place]
        return bounds[1] if bounds else math.inf
