"""A limited number of decisions, by backward induction. Only one time's values are ever held."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Criterion, Objective, Process
from mdplang.solvers.budget import Budget
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.infinities import gamble
from mdplang.solvers.proofs.probability import between_exact
from mdplang.solvers.proofs.rounding import EPSILON, UNDERFLOW, largest_finite, outward, overflow
from mdplang.solvers.result import Infinite, Stage

SHORT_SWEEP = 50_000  # entries; up to here a sweep takes no longer than a few calls of a kernel
FIRST_STRIDE = 64  # steps taken in one call. Strides then double, so that a short run needs no machine code
STRIDE_ENTRIES = 20_000_000  # so that Ctrl-C is heard


class Step(NamedTuple):
    """One time's values and choices, in arrays that the next step reuses."""

    time: int
    values: np.ndarray  # for every node; only the first `states_at(time)` mean anything
    policy: np.ndarray
    error: float  # bounds the rounding error so far
    steady: bool  # every earlier time has these values and choices too


def _preferring(certain: Step, policy: np.ndarray) -> np.ndarray:
    """The policy, but for choices that make the goal certain: rounding ties those with some that nearly do."""
    return np.where(certain.values[: len(policy)] == 0, certain.policy[: len(policy)], policy)


@dataclass
class Induction:
    process: Process
    objective: Objective
    table: np.ndarray | None  # a policy to follow, by time and state; or None to optimise
    threads: int

    def __post_init__(self) -> None:
        self.operator = StoredOperator(self.process, self.objective.discount, self.threads)
        self.horizon = self.objective.horizon or 0
        self.final = np.zeros(self.process.states) if self.process.final is None else self.process.final
        self.first_choices = self.process.graph.first_row[: self.process.states]
        self.finite = all(np.isfinite(numbers).all() for numbers in (self.process.reward, self.final))
        self.promised = False  # that the policy reaches the goal for certain, from some state short of it

    def steps(self, shift: float | None = None, wanted: int | None = None) -> Iterator[Step]:
        """From the horizon back to 0. With a `shift`, which is added to every value, only signs are kept.
        Times later than the one that is `wanted` may be left out."""
        values, spare = self.operator.padded(self.final), self.operator.zeros()
        if shift is not None:
            values += shift
            spare += shift
        policy, error, largest, steady = self.first_choices.copy(), 0.0, largest_finite(self.final), False
        yield Step(self.horizon, values, policy, error, steady)
        latest = self.horizon
        while not steady and wanted is not None and (stride := self._stride(latest, wanted)):
            most, steady = self.operator.sweep_in_place(values, spare, policy, stride, shift is not None)
            latest, largest = latest - stride, max(largest, most)
            error = self.operator.discount**stride * error + self._rounding_of(stride, largest)
            yield Step(latest, values, policy, error, steady)
        for time in reversed(range(latest)):
            count, before = self.process.states_at(time), largest
            if not steady:
                largest = self._sweep(time, self.process.reward, values, spare, policy, self.table is not None)
                if shift is not None:
                    np.sign(spare[:count], out=spare[:count])
                steady = self.table is None and time % 16 == 0 and np.array_equal(spare[:count], values[:count])
                values, spare = spare, values
            error = self.operator.discount * error + 3 * self.operator.rounding * (largest + before)
            yield Step(time, values, policy, error, steady)

    def _stride(self, time: int, wanted: int) -> int:
        """How many steps back from `time` to take in one call; 0 if they are best taken singly."""
        process = self.process
        if self.table is not None or self.operator.discount == 0 or process.entries > SHORT_SWEEP or not self.finite:
            return 0
        complete = 0 if process.reached is None else len(process.reached)  # from this time on, every state counts
        stride = min(
            time - max(wanted, complete), self.horizon - time + FIRST_STRIDE, STRIDE_ENTRIES // process.entries
        )
        return stride if stride >= FIRST_STRIDE else 0

    def _rounding_of(self, steps: int, largest: float) -> float:
        """What some steps add to the error, if no value is larger than `largest`."""
        discount = self.operator.discount
        return (steps if discount == 1 else min(steps, 1 / (1 - discount))) * 6 * self.operator.rounding * largest

    def _sweep(
        self, time: int, reward: np.ndarray, values: np.ndarray, out: np.ndarray, policy: np.ndarray, follow: bool
    ) -> float:
        count = self.process.states_at(time)
        if self.operator.discount == 0:  # even an infinite future counts for nothing
            values = self.operator.zeros()
        if self.table is not None:
            policy[:count] = self.first_choices[:count] + self.table[time, :count].clip(0)
        largest = self.operator.sweep(reward, values, out, policy, follow, count).largest
        if self.table is not None:
            out[:count][self.table[time, :count] < 0] = math.nan
        return largest

    def stages(self) -> Iterator[Stage]:
        certain = self.steps(-1.0)
        for step in self.steps():
            count = self.process.states_at(step.time)
            policy = _preferring(next(certain), step.policy[:count]) if self.promised else step.policy[:count]
            choice = (policy - self.first_choices[:count]).astype(np.int32)
            if step.time == self.horizon:
                choice[:] = -1
            elif self.table is not None:
                choice[:] = self.table[step.time, :count]
            yield Stage(step.time, self.objective.sign * step.values[:count] + 0.0, choice)

    def at(self, time: int, shift: float | None = None) -> Step:
        return next(step for step in self.steps(shift, time) if step.time <= time or step.steady)

    def solve(self, target: Target, budget: Budget) -> Bounds:
        process, count = self.process, self.process.states_at(0)
        latest = self.horizon
        for step in self.steps(wanted=0 if budget.limit is None else None):
            budget.iterations += max(latest - step.time - 1, 0)  # those left out
            latest = step.time
            if (
                not self.finite
                and self.table is None
                and (lost := np.isnan(step.values[: process.states_at(step.time)])).any()
            ):
                raise gamble(int(np.argmax(lost)))
            if step.time == 0 or step.steady:
                break
            if not budget.spend():
                return self._unfinished(step.values[:count].copy(), step.policy[:count])
        values, policy = step.values[:count].copy(), step.policy[:count]
        if not math.isfinite(step.error) or (not np.isfinite(values).all() and self._may_overflow()):
            raise overflow()
        bounds = self._rounded(values, policy, step)
        if target.aim(bounds) > 1 and not step.steady:
            bounds = self._enclosed(values, policy)
        if self.objective.criterion is Criterion.PROBABILITY:
            return self._with_exact(bounds)
        return bounds

    def _with_exact(self, bounds: Bounds) -> Bounds:
        """Finds the probabilities that are exactly 0 or 1, by inductions on signs, which are immune to rounding."""
        sign, count, unsure = self.objective.sign, len(bounds.values), np.isnan(bounds.values)
        never, surely = bounds.values == 0, np.abs(bounds.values) > 1 - 1e-6
        if never.any():
            never &= self.at(0, 0.0).values[:count] == 0
        if np.any(surely & (self.final[:count] == 0)):
            certain = self.at(0, -sign)
            surely &= certain.values[:count] == 0
            if sign > 0 and self.table is None and surely.any():
                self.promised, bounds = True, bounds._replace(policy=_preferring(certain, bounds.policy))
        bounds = between_exact(bounds, never, surely, sign)
        for side in bounds[:3]:
            side[unsure] = math.nan
        return bounds

    def _unfinished(self, values: np.ndarray, policy: np.ndarray) -> Bounds:
        """A later time's values prove nothing about the start."""
        sign, chance = self.objective.sign, self.objective.criterion is Criterion.PROBABILITY
        lower, upper = sorted((0.0, sign)) if chance else (-math.inf, math.inf)
        return Bounds(values, np.full(len(values), lower), np.full(len(values), upper), policy)

    def _may_overflow(self) -> bool:
        return largest_finite(self.process.reward) * self.horizon + largest_finite(self.final) > 1e308

    def _rounded(self, values: np.ndarray, policy: np.ndarray, step: Step) -> Bounds:
        """Bounds from the worst that rounding can have done."""
        relative, largest = self.operator.rounding, largest_finite(step.values[: self.process.states_at(step.time)])
        error = step.error + self._rounding_of(step.time, largest)
        lower, upper = values - error, values + error
        numbers = (self.process.reward, self.final)
        one_sign = all(part.min() >= 0 for part in numbers) or all(part.max() <= 0 for part in numbers)
        if one_sign and (share := 2 * self.horizon * relative) < 0.1:  # nothing cancels, so errors are relative
            lower, upper = np.fmax(lower, outward(values, -1, share)), np.fmin(upper, outward(values, 1, share))
        underflow = min(self.horizon, 1e9) * EPSILON * UNDERFLOW * 1e-3
        return Bounds(values, lower - underflow, upper + underflow, policy)

    def _enclosed(self, values: np.ndarray, policy: np.ndarray) -> Bounds:
        """Bounds from inductions that round down, following the policy, and up. They feel only the rounding of
        numbers that matter to each state."""
        relative, sides = 2 * self.operator.rounding, []
        for direction in (-1, 1):
            reward = outward(self.process.reward, direction, relative)
            side, spare = self.operator.padded(self.final), self.operator.zeros()
            for step in self.steps():
                if step.time < self.horizon:
                    later = outward(side, direction, relative) + direction * EPSILON * UNDERFLOW * 1e-3
                    follow = direction < 0 or self.table is not None
                    self._sweep(step.time, reward, later, spare, step.policy.copy(), follow)
                    side, spare = spare, side
            sides.append(side[: len(values)])
        return Bounds(values, np.minimum(sides[0], values), np.maximum(sides[1], values), policy)

    def why_infinite(self, state: int) -> Infinite | None:
        """Follows the policy, for as long as the value is infinite, to the reward that makes it so."""
        trail = deque(
            (np.where(np.isinf(step.values), np.sign(step.values), 0).astype(np.int8), step.policy.copy())
            for step in self.steps()
        )
        signs, policy = trail.pop()
        sign, graph = signs[state], self.process.graph
        while sign and trail and not math.isinf(self.process.reward[row := policy[state]]):
            signs, policy = trail.pop()
            later = np.where(signs == sign, 1.0, 0.0)
            self.operator.fill_chance_nodes(later)
            while True:
                targets = graph.target[graph.first_entry[row] : graph.first_entry[row + 1]]
                state = int(targets[np.argmax(later[targets])])
                if state < self.process.states:
                    break
                row = graph.first_row[state]
        return Infinite("infinite reward", state) if sign else None
