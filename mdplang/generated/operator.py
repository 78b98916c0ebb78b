"""The Bellman operator as machine code that is written for one model, and stores only values.

A vector of values is the states' table: `loops.layout` gives each combination of the variables a slot. Only the slots
of reachable states are ever written, and no reachable state reads another.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from mdplang.arrays import Start
from mdplang.generated.loops.backups import Kind, policy_type
from mdplang.generated.loops.guesses import is_worth_guessing
from mdplang.generated.loops.layout import END, WORD, combinations
from mdplang.generated.loops.machine import aligned_zeros, sparse_zeros
from mdplang.generated.loops.outcomes import Outcomes
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.regions import Region
from mdplang.generated.reached import Reached
from mdplang.generated.sweeping import Sweeper, Vectors
from mdplang.solvers.horizon import Amounts, HorizonOperator, Stride
from mdplang.solvers.operator import Change, StridingOperator
from mdplang.solvers.proofs.rounding import EPSILON, TIE, overflow

LONG_HORIZON = 20_000  # from here it pays to test whether the values have become steady
LARGE_TABLE = 1 << 22  # slots
SHORTEST_STRIDE, MOST_STEPS = 8, 10_000  # steps
STRIDE_CYCLES = 2e10  # so that progress is shown
GUESS_COST = 60.0  # in sweeps under a policy
NEAR_OVERFLOW = 1e290


def _refuse_overflow(largest: float) -> None:
    if largest > NEAR_OVERFLOW:
        raise overflow()


class GeneratedOperator(HorizonOperator, StridingOperator):
    """It has a `horizon` only if the program does."""

    _guesses = False

    def __init__(self, plan: Plan, outcomes: Outcomes, reached: Reached, threads: int) -> None:
        self.plan, self.reached, self.threads = plan, reached, threads
        self.states, self.discount = reached.count, plan.discount
        self.horizon = plan.model.program.objective.horizon or 0
        self.stationary = reached.reach.exact is None and self.horizon >= LONG_HORIZON
        self.slots = WORD * plan.layouts[None].words
        self._is_sparse = self.slots > LARGE_TABLE and self.states < self.slots / 2
        self.sweeper = Sweeper(plan, outcomes, threads, reached.reach.radius)
        has_strides = plan.has_few_choices or self.sweeper.machine.has_short_steps
        self._most_steps = min(int(STRIDE_CYCLES / plan.cycles), MOST_STEPS) if has_strides else 0
        self.longest_stride = self._most_steps if plan.has_few_choices else 0  # else a policy's sweeps are cheaper

    def earning(self, weights: Mapping[str, float], from_above: bool = False) -> GeneratedOperator:
        """This operator with a weighted sum of named rewards, more being better.

        `OWN_REWARD` is signed so already. If it is named, even with the weight 0, a missed goal counts too.
        """
        plan = Plan(self.plan.model.program, weights, self.plan.layouts[None], self.states, from_above)
        outcomes = Outcomes(plan)
        return type(self)(plan, outcomes, self.reached, self.threads)

    def guessing(self) -> GeneratedOperator | None:
        if self._guesses or not is_worth_guessing(self.plan):
            return None
        guessing = copy(self)
        guessing._guesses = True
        return guessing

    # The states

    @property
    def start(self) -> Start:
        return self.reached.start

    @property
    def depth(self) -> int | None:
        """The most decisions that a run takes, where that was needed for want of a discount or a horizon."""
        return len(self.reached.reach.exact or ()) if self.plan.is_ordered else None

    def keys(self, states: Any) -> np.ndarray:
        return self.reached.keys(states)

    def find(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        return self.reached.find(codes)

    def count_at(self, step: int) -> int:
        return self.reached.count_at(step)

    def states_at(self, step: int) -> np.ndarray:
        return self.reached.states_at(step)

    def exist(self, states: np.ndarray, step: int) -> np.ndarray:
        return self.reached.positions(states, step) >= 0

    def positions(self, states: np.ndarray, step: int) -> np.ndarray:
        return self.reached.positions(states, step)

    def place(self, time: int) -> np.ndarray:
        return self.reached.slots_at(time)

    # Vectors

    def zeros(self) -> np.ndarray:
        return sparse_zeros(self.slots, np.dtype(float)) if self._is_sparse else aligned_zeros(self.slots)

    def first_policy(self) -> np.ndarray:
        return (sparse_zeros if self._is_sparse else np.zeros)(self.slots, policy_type(self.plan))

    def padded(self, values: np.ndarray) -> np.ndarray:
        table = self.zeros()
        table[self.reached.slots] = values
        return table

    def padded_policy(self, choices: np.ndarray) -> np.ndarray:
        table = self.first_policy()
        table[self.reached.slots] = choices
        return table

    def by_state(self, array: np.ndarray) -> np.ndarray:
        return self.at_states(array, slice(None))

    def at_states(self, array: np.ndarray, states: np.ndarray | slice) -> np.ndarray:
        found = array.take(self.reached.slots_of(states))
        return found if array.dtype == np.float64 else found.astype(np.int32, copy=False)

    def choices(self, policy: np.ndarray, times: range) -> np.ndarray:
        return policy.take(self.place(times.start)).astype(np.int32, copy=False)

    # Sweeps

    def greedy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self._sweep("greedy", Vectors(values, out, policy), self.reached.region_at(time), time)

    def policy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self._sweep("policy", Vectors(values, out, policy), self.reached.region_at(time), time)

    def stride(
        self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, time: int, most: int, signs: bool
    ) -> Stride | None:
        """Only the last sweep keeps its choices, which with few of them is a good part of the work."""
        steps = min(most, self._most_steps) // 2 * 2  # even, so as to end in `values`
        if signs or steps < SHORTEST_STRIDE:
            return None
        largest, end, vectors = 0.0, time - steps, Vectors(values, spare, policy)
        while time > end + 1:
            region, alike = self.reached.region_for_steps(time - 1, time - end - 1)
            largest = max(largest, self.sweeper.sweep_values(vectors, region, time - 1, alike))
            vectors, time = vectors.swapped if alike % 2 else vectors, time - alike
        _refuse_overflow(largest)
        largest = max(largest, self.greedy_sweep(*vectors, end).largest)
        is_steady = self.stationary and np.array_equal(values[self.place(end)], spare[self.place(end)])
        return Stride(steps, largest, is_steady)

    def run_ahead(self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, sweeps: int) -> None:
        self.sweeper.sweep_values(Vectors(values, spare, policy), self.reached.everything, None, sweeps)

    def final_values(self, shift: float = 0.0) -> np.ndarray:
        values = self.zeros()
        vectors = Vectors(values, values, self.first_policy())
        self._sweep("final", vectors, self.reached.region_at(self.horizon), self.horizon)
        if shift:
            values[self.place(self.horizon)] += shift
            values[END] = shift
        return values

    def acyclic_values(self, policy: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, float]:
        """The values where no run returns to a state: those of `policy`, or else the best, with their policy.
        Each state is done once, after all that it leads to. Also returns the largest size of a finite value."""
        kind: Kind = "greedy" if policy is None else "policy"
        values, policy = self.zeros(), self.first_policy() if policy is None else policy
        vectors = Vectors(values, values, policy)
        changes = [self._sweep(kind, vectors, region, None) for region in self.reached.successors_first()]
        return values, policy, max(change.largest for change in changes)

    def _sweep(self, kind: Kind, vectors: Vectors, region: Region, time: int | None) -> Change:
        change = self.sweeper.sweep(kind, vectors, region, time, self._guesses and kind == "greedy")
        _refuse_overflow(change.largest)
        return change

    # What the bounds and the methods need to know

    @cached_property
    def rounding(self) -> float:
        """Each draw on the way adds its drift. A tie is broken among lanes, and again among actions."""
        draws = max(sum(len(segment.draws) + 1 for segment in chain) for chain in self.plan.chains())
        return draws * (self.reached.reach.drift + 2 * EPSILON) + 6 * TIE

    @property
    def can_end(self) -> bool:
        return self.reached.reach.can_end

    @property
    def cost_ratio(self) -> float:
        plan = self.plan
        if plan.has_few_choices or self._guesses:
            return GUESS_COST if self._guesses else 1.0
        sites = sum(
            plan.site_cycles[site] * combinations(site.inputs) for site in plan.sites if site not in plan.cached
        )
        return max(plan.cycles / (sites + plan.scalar_cycles * combinations(plan.state)), 1.0)

    @cached_property
    def amounts(self) -> Amounts:
        """From the ranges. Only one of the infinities is a legal reward, and a sweep itself refuses to overflow."""
        least, greatest = self.plan.reward_range()
        if self.plan.model.program.objective.reward_sign > 0:
            return Amounts(least, min(greatest, sys.float_info.max), NEAR_OVERFLOW)
        return Amounts(max(least, -sys.float_info.max), greatest, NEAR_OVERFLOW)
