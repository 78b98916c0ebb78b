"""Bounds for a total or a probability where there are no cycles, from one pass over the states in order.

That pass is backward induction in which each state is visited once. So its rounding errors are those of a horizon as
long as the longest run: see `horizon.py`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.solvers.proofs.rounding import TINY, outward


class PassError(NamedTuple):
    """A value is off by at most `absolute`, and if there is a `share`, by at most that share of its size."""

    absolute: float
    share: float | None
    underflow: float
    limits: tuple[float, float]  # between which every true value lies

    @classmethod
    def of(
        cls, depth: int, rounding: float, largest: float, has_one_sign: bool, limits: tuple[float, float]
    ) -> PassError:
        steps = depth + 1  # the state where a run ends has a value to compute too
        share = 2 * steps * rounding
        is_relative = has_one_sign and share < 0.1
        return cls(
            6 * steps * rounding * largest,
            share if is_relative else None,
            steps * (rounding * TINY) * (largest > 0),
            limits,
        )

    def bound(self, values: np.ndarray, direction: int) -> np.ndarray:
        """The lower bounds of some values for a direction of -1, and the upper ones for 1."""
        side = values + direction * self.absolute
        if self.share is not None:
            side = (np.fmax if direction < 0 else np.fmin)(side, outward(values, direction, self.share))
        return np.clip(side + direction * self.underflow, *self.limits)
