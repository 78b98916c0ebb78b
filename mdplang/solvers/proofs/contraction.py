"""Bounds from one greedy sweep, for any operator and any values v.

Let every change (T v - v)(s) lie between `lowest` and `highest`. With a discount g < 1, the optimal values and those of
the greedy policy lie between T v + lowest g / (1 - g) and T v + highest g / (1 - g) (MacQueen's bounds). With no
discount, the optimal gain and that of the greedy policy lie between `lowest` and `highest` (Odoni's bounds).
If a run can end, the end counts as a state whose change is 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mdplang.solvers.operator import Change, Operator
from mdplang.solvers.proofs.accuracy import Bounds
from mdplang.solvers.proofs.rounding import TINY, overflow
from mdplang.support.native import kernel

Answer = TypeVar("Answer")

DAMPING = 0.75  # taking only this share of a step breaks any period
DRIFT = 0.01  # of the accuracy wanted: relative values may grow until their rounding is this large
SLOW_RATE, SLOW_SWEEPS = 0.9, 12  # so many sweeps in a row that keep this share of the span start the damping


class Iterate:
    """Values and a policy that a method improves, and what the last sweep did to them."""

    def __init__(self, operator: Operator, values: np.ndarray | None = None, policy: np.ndarray | None = None) -> None:
        self.operator = operator
        self.values = operator.zeros() if values is None else values
        self.previous = operator.zeros()  # the values before the last sweep
        self.policy = operator.first_policy() if policy is None else policy
        self.change = Change(-math.inf, math.inf, 0.0, 0)
        self.is_greedy = False  # a greedy sweep was the last thing done, so bounds follow
        self.cold = False  # only the policy is worth starting from
        self.relative = self.absolute = 0.0  # the accuracy that `improve` asks for

    def greedy_sweep(self) -> None:
        self._advance(self.operator.greedy_sweep(self.values, self.previous, self.policy))
        self.is_greedy = True

    def policy_sweep(self) -> None:
        self._advance(self.operator.policy_sweep(self.values, self.previous, self.policy))
        self.is_greedy = False

    def improve(self, step: Callable[[np.ndarray, np.ndarray, float, float], Answer]) -> Answer:
        """Lets `step` change the values and the policy in any way: a function of a `SolvingOperator`, say."""
        self.is_greedy = False
        return step(self.values, self.policy, self.relative, self.absolute)

    def _advance(self, change: Change) -> None:
        self.values, self.previous = self.previous, self.values
        if not math.isfinite(change.highest - change.lowest):
            raise overflow()
        if self.operator.can_end:
            change = change._replace(lowest=min(change.lowest, 0.0), highest=max(change.highest, 0.0))
        self.change = change

    @property
    def span(self) -> float:
        return self.change.highest - self.change.lowest

    @property
    def moved(self) -> float:
        return max(self.change.highest, -self.change.lowest)

    @property
    def noise(self) -> float:
        """Bounds the rounding error of the last sweep."""
        size = 3 * (self.change.largest + self.moved)
        return self.operator.rounding * (size + TINY * (size > 0))

    def margins(self) -> tuple[float, float]:
        """What MacQueen's bounds add to the values, below and above."""
        discount = self.operator.discount
        down = discount * self.change.lowest - self.noise
        up = discount * self.change.highest + self.noise
        return down / (1 - discount), up / (1 - discount)

    def bounds(self, centred: bool) -> Bounds:
        """MacQueen's bounds, with the values as they are or `centred` between them.
        This ends the iteration, as the bounds take over its arrays."""
        assert self.is_greedy
        down, up = self.margins()
        if not math.isfinite(up - down + self.change.largest):
            raise overflow()
        by_state = self.operator.by_state
        centred = centred and not self.operator.can_end
        values = by_state(self.values)
        lower = np.add(values, down if centred else min(down, 0), out=by_state(self.previous))
        upper = values + (up if centred else max(up, 0))
        if centred:
            values += (down + up) / 2
        return Bounds(values, lower, upper, by_state(self.policy))


class RelativeIterate(Iterate):
    """For a long-run average. Once progress is slow, steps are damped, in case a period is the cause. Values are now
    and then taken relative to the first state's, or they would grow for ever. Neither changes the gain."""

    _slow_sweeps = 0  # in a row

    def _advance(self, change: Change) -> None:
        before = self.span
        super()._advance(change)
        if self._slow_sweeps < SLOW_SWEEPS:
            self._slow_sweeps = self._slow_sweeps + 1 if self.span > SLOW_RATE * before else 0
        else:
            _damp(self.values, self.previous)

    def greedy_sweep(self) -> None:
        if (
            not self.operator.can_end and math.inf > self.noise > DRIFT * self.absolute
        ):  # else they are relative to the end
            values = self.operator.by_state(self.values)
            self.values = self.operator.padded(values - values[0])
        super().greedy_sweep()

    def gain_bounds(self) -> Bounds:
        """Odoni's bounds."""
        assert self.is_greedy and self.operator.discount == 1
        lower = np.full(self.operator.states, self.change.lowest - self.noise)
        upper = np.full(self.operator.states, self.change.highest + self.noise)
        return Bounds(lower / 2 + upper / 2, lower, upper, self.operator.by_state(self.policy))


@kernel
def _damp(values: np.ndarray, previous: np.ndarray) -> None:
    for place in range(len(values)):
        values[place] = DAMPING * values[place] + (1 - DAMPING) * previous[place]
