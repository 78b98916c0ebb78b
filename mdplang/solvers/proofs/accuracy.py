"""Bounds on values, and when they are tight enough.

A tolerance t asks for upper - lower <= t * |value| at the start, and <= t * the largest |value| at every state.
An epsilon asks instead that every value be within epsilon of both its bounds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Criterion, Objective, Start, Threshold
from mdplang.solvers.proofs.rounding import EPSILON, SMALLEST, UNDERFLOW, largest_finite
from mdplang.solvers.result import Settings

NEGLIGIBLE = 1e-9  # of the numbers that cancel: bounds this tight will do for a value that is about 0
AT_ROUNDING = "the bounds stopped shrinking: floating-point numbers cannot certify the accuracy that was asked for"
BLOCK = 1 << 16  # long arrays are read in blocks, which need no large temporary


class Bounds(NamedTuple):
    """For each state, signed so that more is better. The policy earns at least `lower`."""

    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    policy: np.ndarray  # uint32 row

    def overlaid(self, known: np.ndarray) -> Bounds:
        """With the exact values of `known`, where they are not NaN."""
        exact = ~np.isnan(known)
        for side in self[:3]:
            np.copyto(side, known, where=exact)
        return self


def blocks(length: int) -> list[slice]:
    return [slice(first, first + BLOCK) for first in range(0, length, BLOCK)]


def widest(lower: np.ndarray, upper: np.ndarray) -> float:
    return max(float(np.fmax.reduce(upper[block] - lower[block], initial=0)) for block in blocks(len(lower)))


@dataclass(frozen=True)
class Target:
    """The accuracy that was asked for, in signed values."""

    start: Start
    tolerance: float = 0.0  # with no `epsilon` either: as tight as rounding allows
    epsilon: float | None = None
    worst_start: bool | None = None  # the headline is the least (True) or the greatest (False) over the starts
    each_start: bool = False  # it is a probability, so with no headline every start deserves relative accuracy
    threshold: Threshold | None = None
    sign: float = 1.0
    known: np.ndarray | None = None  # exact values, or NaN, which replace those that are judged

    @classmethod
    def asked(cls, start: Start, objective: Objective, settings: Settings) -> Target:
        over, chance = objective.over_starts, objective.criterion is Criterion.PROBABILITY
        worst = None if over is None else (over == "min") == objective.maximize
        threshold = objective.threshold
        return cls(start, settings.tolerance, settings.epsilon, worst, chance, threshold, objective.sign)

    @property
    def needs_no_numbers(self) -> bool:
        """The question is only whether a probability is 0, or 1."""
        return self.each_start and self.threshold is not None and self.threshold.bound in (0, 1)

    @property
    def negligible(self) -> float:
        return min(NEGLIGIBLE, self.tolerance)

    def knowing(self, known: np.ndarray) -> Target:
        return replace(self, known=self.exact(known))

    def exact(self, values: np.ndarray) -> np.ndarray:
        """The values, but for those that are known."""
        return values if self.known is None else np.where(np.isnan(self.known), values, self.known)

    def headline(self, bounds: Bounds) -> tuple[float, float, float] | None:
        value, lower, upper = (self._at_start(side) for side in bounds[:3])
        weights = self.start.probability
        if len(value) == 1 or self.worst_start is not None:
            pick = np.min if self.worst_start else np.max
            return float(pick(value)), float(pick(lower)), float(pick(upper))
        if weights is None:
            return None
        sides = []
        for side, direction in ((value, 0), (lower, -1), (upper, 1)):
            terms = weights * side
            if not np.isfinite(terms).all():
                sides.append(float(terms.sum()))
                continue
            error = 4 * EPSILON * float(np.abs(terms).sum()) + 2 * SMALLEST * int(np.count_nonzero(side))
            mean = math.fsum(terms) / math.fsum(weights) + direction * error
            sides.append(min(max(mean, float(side.min())), float(side.max())))
        return sides[0], sides[1], sides[2]

    def unsigned(self, bounds: Bounds) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[float, float, float] | None]:
        """The values, their bounds and the headline, in the objective's unit. This may overwrite `bounds`."""
        headline, (values, lower, upper, _) = self.headline(bounds), bounds
        if self.sign < 0:
            values, lower, upper = (np.subtract(0.0, side, out=side) for side in (values, upper, lower))
            headline = headline and (0.0 - headline[0], 0.0 - headline[2], 0.0 - headline[1])
        return values, lower, upper, headline

    def _at_start(self, side: np.ndarray) -> np.ndarray:
        if self.known is None:
            return side[self.start.states]
        known = self.known[self.start.states]
        return np.where(np.isnan(known), side[self.start.states], known)

    def _wanted(self, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
        """The sizes and widths of the finite values that need relative accuracy."""
        if (headline := self.headline(bounds)) is not None:
            value, lower, upper = np.array(headline).reshape(3, 1)
        elif self.each_start:
            value, lower, upper = (self._at_start(side) for side in bounds[:3])
        else:
            value = lower = upper = np.zeros(0)
        finite = np.isfinite(value)
        return np.abs(value[finite]), (upper - lower)[finite]

    def finest(self, bounds: Bounds) -> float:
        """The smallest size that needs to be known to the tolerance."""
        largest = largest_finite(bounds.values)
        return largest if self.epsilon is not None else float(self._wanted(bounds)[0].min(initial=largest))

    def excess(self, bounds: Bounds, negligible: float = 0.0) -> float:
        """How many times wider the bounds are than they may be. Any width up to `negligible` will do."""
        if self.epsilon is not None:
            error = max(widest(bounds.lower, bounds.values), widest(bounds.values, bounds.upper))
            return error / max(self.epsilon, UNDERFLOW)
        width = widest(bounds.lower, bounds.upper)
        floor = max(negligible, UNDERFLOW)
        sizes, widths = self._wanted(bounds)
        excess = width / max(self.tolerance * largest_finite(bounds.values), floor)
        return max(excess, float(np.max(widths / np.maximum(self.tolerance * sizes, floor), initial=0)))

    def aim(self, bounds: Bounds) -> float:
        """Like `excess`, but a threshold that the bounds leave open asks for more."""
        excess = self.excess(bounds)
        if self.threshold is None:
            return excess
        lower, upper = self._at_start(bounds.lower), self._at_start(bounds.upper)
        bound = self.sign * self.threshold.bound
        return max(excess, 1e3) if np.any((lower <= bound) & (bound <= upper) & (lower < upper)) else excess
