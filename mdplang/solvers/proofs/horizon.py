"""Bounds for a horizon, from the rounding errors of backward induction, and the values and choices at every time.

Three arguments bound the error, each used where the one before is too weak:

1. Each step adds an error in proportion to the largest value.
2. If all amounts have one sign, nothing cancels, so the error of each value is in proportion to that value.
3. The operator is monotone, so inductions that round down and up enclose the exact values.
"""

from __future__ import annotations

import math
import threading
from functools import cached_property

import numpy as np

from mdplang.arrays import Criterion, Objective
from mdplang.solvers.budget import Budget
from mdplang.solvers.horizon import HorizonOperator, Step
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.induction import Induction, rounding_error
from mdplang.solvers.proofs.infinities import gamble
from mdplang.solvers.proofs.probability import between_exact
from mdplang.solvers.proofs.rounding import TINY, largest_finite, outward, overflow
from mdplang.solvers.result import Infinite, Stages
from mdplang.support.native import available_memory

ALWAYS_KEPT = 1 << 28  # bytes, of the values and choices at all times
QUICK_INDUCTION = 1 << 20  # states times steps
NEARLY_CERTAIN = 1 - 1e-6  # a probability below this is not 1, whatever the rounding


class Horizon:
    """Solves a problem with a horizon, and then answers for any of its times."""

    def __init__(self, operator: HorizonOperator, objective: Objective, remembers: bool = False) -> None:
        """If it `remembers`, the solve keeps every time's values and choices, so that none is computed again."""
        self.operator, self.objective = operator, objective
        self._remembered: dict[int, Stages] | None = {} if remembers else None
        self.induction = Induction(operator)
        self._first = operator.place(0)
        self._certainty: Induction | None = None  # 0 where the goal is certain, if the policy promises that somewhere
        self._blocks: dict[range, list[Stages]] = {}
        self._reading = threading.Lock()

    def solve(self, target: Target, budget: Budget) -> Bounds:
        """For the states at the first time."""
        operator, amounts = self.operator, self.operator.amounts
        may_gamble = operator.optimises and math.isinf(amounts.least) and math.isinf(amounts.greatest)
        previous = operator.horizon
        for step in self.induction.steps(None if budget.is_limited else 0):
            budget.iterations += max(previous - step.time - 1, 0)  # those left out
            previous = step.time
            if self._remembered is not None:
                self._remembered[step.time] = self._stage(step)
            if may_gamble:
                self._refuse_gamble(step)
            is_done = step.time == 0 or step.steady
            if is_done or not budget.spend():
                break
        values, policy = step.values[self._first].copy(), step.policy[self._first].copy()
        if not is_done:
            return self._unfinished(values, policy)
        if not math.isfinite(step.error) or (not np.isfinite(values).all() and amounts.largest_total > 1e308):
            raise overflow()
        bounds = self._rounded(values, policy, step)
        if target.aim(bounds) > 1 and not step.steady:
            bounds = self._enclosed(bounds)
        if self.objective.criterion is Criterion.PROBABILITY:
            return self._with_exact(bounds)
        return self._with_zeros(bounds, target)

    def _with_zeros(self, bounds: Bounds, target: Target) -> Bounds:
        """A value of 0 may have underflowed. If all amounts have one sign, an induction on signs tells."""
        operator, zero = self.operator, (bounds.values == 0) & (bounds.lower < bounds.upper)
        is_worth_it = zero[target.start.states].all() or operator.horizon * operator.states <= QUICK_INDUCTION
        if zero.any() and is_worth_it and (operator.amounts.least >= 0 or operator.amounts.greatest <= 0):
            zero &= Induction(operator, 0.0).finished().values[self._first] == 0
            bounds.lower[zero] = bounds.upper[zero] = 0.0
        return bounds

    def _refuse_gamble(self, step: Step) -> None:
        """A mean of +inf and -inf is NaN, and so is then the value of any state that can lead there."""
        operator = self.operator
        positions = np.arange(len(step.values))
        if operator.holds_every_time:  # a stride may have passed the cause, which is at the latest time with a NaN
            positions = operator.by_state(positions)[::-1]
        else:
            positions = positions[operator.place(step.time)]
        if (lost := np.isnan(step.values[positions])).any():
            raise gamble(int(positions[np.argmax(lost)]))

    def _unfinished(self, values: np.ndarray, policy: np.ndarray) -> Bounds:
        """A later time's values prove nothing about the start."""
        lower, upper = -math.inf, math.inf
        if self.objective.criterion is Criterion.PROBABILITY:
            lower, upper = sorted((0.0, self.objective.sign))
        return Bounds(values, np.full(len(values), lower), np.full(len(values), upper), policy)

    def _rounded(self, values: np.ndarray, policy: np.ndarray, step: Step) -> Bounds:
        """Bounds from the worst that rounding can have done."""
        operator = self.operator
        largest = largest_finite(step.values[operator.place(step.time)])
        error = step.error + rounding_error(operator, step.time, largest)  # a steady step stands for the earlier ones
        lower, upper = values - error, values + error
        share = 2 * operator.horizon * operator.rounding
        if share < 0.1 and (operator.amounts.least >= 0 or operator.amounts.greatest <= 0):
            lower = np.fmax(lower, outward(values, -1, share))
            upper = np.fmin(upper, outward(values, 1, share))
        underflow = operator.horizon * (operator.rounding * TINY) * (self.induction.largest > 0)
        limits = 0.0 if operator.amounts.least >= 0 else -math.inf, 0.0 if operator.amounts.greatest <= 0 else math.inf
        return Bounds(values, np.clip(lower - underflow, *limits), np.clip(upper + underflow, *limits), policy)

    def _enclosed(self, bounds: Bounds) -> Bounds:
        """Bounds from inductions that round down, following the policy, and up. They feel only the rounding of
        numbers that matter to each state."""
        relative, sides = 2 * self.operator.rounding, []
        for direction in (-1, 1):
            moved = self.operator.with_rewards_moved(direction, relative)
            if moved is None:
                return bounds
            side, spare, scratch = self.operator.final_values(), moved.zeros(), moved.first_policy()
            for step in self.induction.steps():
                if step.time == moved.horizon:
                    continue
                later = moved.place(step.time + 1)
                side[later] = outward(side[later], direction, relative) + direction * relative * TINY
                if direction < 0 and moved.optimises:
                    moved.policy_sweep(side, spare, step.policy, step.time)
                else:
                    moved.greedy_sweep(side, spare, scratch, step.time)
                side, spare = spare, side
            sides.append(side[self._first])
        return bounds._replace(lower=np.minimum(sides[0], bounds.values), upper=np.maximum(sides[1], bounds.values))

    def _with_exact(self, bounds: Bounds) -> Bounds:
        """Finds the probabilities that are exactly 0 or 1, by inductions on signs."""
        operator, sign, unsure = self.operator, self.objective.sign, np.isnan(bounds.values)
        never, surely = bounds.values == 0, np.abs(bounds.values) > NEARLY_CERTAIN
        if never.any():
            never &= Induction(operator, 0.0).finished().values[self._first] == 0
        if np.any(surely & np.logical_not(operator.at_goal())):
            certainty = Induction(operator, -sign)
            step = certainty.finished()
            certain = step.values[self._first] == 0
            surely &= certain
            if sign > 0 and operator.optimises and surely.any():
                # Rounding ties the choices that make the goal certain with some that nearly do.
                self._certainty = certainty
                bounds = bounds._replace(policy=np.where(certain, step.policy[self._first], bounds.policy))
        bounds = between_exact(bounds, never, surely, sign)
        for side in bounds[:3]:
            side[unsure] = math.nan
        return bounds

    def why_infinite(self, state: int) -> Infinite | None:
        return self.operator.why_infinite(state, self.induction.steps())

    @np.errstate(all="ignore")
    def stages(self, times: range, keep: bool = True) -> Stages:
        """With `keep`, all the times between the same checkpoints are computed too, and kept, if all times fit.
        Without it, asking for earlier and earlier times takes one pass in all."""
        if self.operator.holds_every_time or not keep:
            return Stages.joined(self._computed(times))
        with self._reading:
            return Stages.joined([(self._kept if self._may_keep_all else self._passing)(time) for time in times])

    @cached_property
    def _may_keep_all(self) -> bool:
        size = 12 * self.operator.horizon * self.operator.states
        return size < ALWAYS_KEPT or size < available_memory() / 2

    def _passing(self, time: int) -> Stages:
        """Keeps only this time. A simulation goes on to the next."""
        block = range(time, time + 1)
        if block not in self._blocks:
            for induction in filter(None, [self.induction, self._certainty]):
                induction.approach(time)
            self._blocks = {block: self._computed(block)}
        return self._blocks[block][0]

    def _kept(self, time: int) -> Stages:
        spacing, horizon = self.induction.spacing, self.operator.horizon
        first = time - time % spacing
        block = range(first, min(first + spacing, horizon))
        if time == horizon or (time == 1 and block not in self._blocks):  # these are often wanted alone
            block = range(time, time + 1)
        if block not in self._blocks:
            self._blocks[block] = self._computed(block)
        return self._blocks[block][time - block.start]

    def _computed(self, times: range) -> list[Stages]:
        stages = self._read(self.induction, times)
        if self._certainty:
            for stage, certain in zip(stages, self._read(self._certainty, times), strict=True):
                np.copyto(stage.choice, certain.choice, where=certain.values == 0)
        return stages

    def _read(self, induction: Induction, times: range) -> list[Stages]:
        operator, sign = self.operator, self.objective.sign
        if operator.holds_every_time:
            step, first, last = induction.finished(), operator.place(times[0]), operator.place(times[-1])
            assert isinstance(first, slice) and isinstance(last, slice)
            return [Stages(sign * step.values[first.start : last.stop] + 0.0, operator.choices(step.policy, times))]
        if induction is self.induction and self._remembered and self._remembered.keys() >= set(times):
            return [self._remembered[time] for time in times]
        return [self._stage(step) for step in induction.between(times)][::-1]

    def _stage(self, step: Step) -> Stages:
        values = self.objective.sign * step.values[self.operator.place(step.time)] + 0.0
        return Stages(values, self.operator.choices(step.policy, range(step.time, step.time + 1)))
