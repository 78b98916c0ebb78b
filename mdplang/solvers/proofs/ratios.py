"""The best long-run reward for each unit of time inside each end component, where choices have durations t.

For any number g and potential h, the gain less g lies between the least and the greatest of the states' advantages
r - g t + Ph - h, each divided by its t. A good h comes from the same component with a very low rate of interest. As in
`gains`, the step is repeated on the advantages. Nothing is uniformised, so fast rates cost no sweeps.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.transforms import jump, leaking, rewired
from mdplang.solvers.budget import Stall
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import CHEAP_ENTRIES, Search, Solver
from mdplang.solvers.proofs.certificates import NEAR_TIE
from mdplang.solvers.proofs.gains import Gains, Widths
from mdplang.solvers.proofs.reduction import greatest_by_label, leaders
from mdplang.solvers.proofs.rounding import EPSILON, SMALLEST, outward, overflow
from mdplang.support.diagnostics import LimitError

FIRST_INTEREST = 1e-7  # over the longest step
IDLE_ROUNDS = 6  # in which some component's bounds must halve, or its policy improve


class _Estimate(NamedTuple):
    gain: np.ndarray  # g, for each component
    above: np.ndarray  # at least each choice's advantage
    below: np.ndarray  # at least its opposite
    found: Gains


def gains_per_time(process: Process, label: np.ndarray, count: int, widths: Widths, search: Search) -> Gains:
    """As `gains`. The result's potential and advantages are not meant for further use."""

    def is_tight(found: Gains) -> bool:
        return bool(np.all(found.upper - found.lower <= widths(found.lower, found.upper)))

    ratios = _Ratios(process, label, count, widths, search)
    is_large_chain = count == 1 and process.choices == process.states and process.entries > CHEAP_ENTRIES
    if is_large_chain and (quick := ratios.of_chain()) and is_tight(quick):
        return quick
    first = ratios.refined(process.reward, np.zeros(count), process.graph.first_row[: process.states].copy())
    found = first.found
    if is_tight(found) or search.budget.exhausted:
        return found
    # Rounding is large beside a very short step. Each side's own potential spreads it over the longer ones.
    high = ratios.refined(first.above, first.gain, found.policy.copy()).found
    low = ratios.refined(-first.below, first.gain, found.policy.copy()).found
    return low._replace(upper=np.minimum(high.upper, found.upper))


class _Ratios:
    def __init__(self, process: Process, label: np.ndarray, count: int, widths: Widths, search: Search) -> None:
        self.label, self.count, self.widths, self.search = label, count, widths, search
        self.exact = StoredOperator(process, 1.0, search.threads)
        self.first_choice = process.graph.first_row[: process.states]
        self.component = np.repeat(label, np.diff(process.graph.first_row[: process.states + 1]))  # of each choice
        self.duration = np.where(self.component < 0, process.lasting.max(), process.lasting)
        self.shortest, self.longest = self._spread(process)
        self.leaders = leaders(label, count)

    @cached_property
    def solver(self) -> Solver:
        return self.search.solver(leaking(self.exact.process), 1.0)

    def of_chain(self) -> Gains | None:
        """With no policy to choose, and if the chain mixes quickly, g and h come from one linear system."""

        def goal(gain: float) -> float:
            return 0.4 * float(self.widths(np.array([gain]), np.array([gain]))[0])

        if not (found := self.search.quick_potential(self.exact, self.duration, goal)):
            return None
        gain, reward = np.array([found[0]]), self.exact.reward
        above, below = self._less(reward, -reward, gain)
        step = self.exact.padded(found[1])
        above, below = self.exact.advantages(above, step), self.exact.advantages(below, -step)
        return self._estimate(gain, above, below, self.first_choice).found

    def _less(self, above: np.ndarray, below: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on rewards, and on their opposites, after `gain` is taken off for each unit of time."""
        taken = gain[self.component] * self.duration
        rounding = 2 * EPSILON * np.abs(taken) + np.where(gain, SMALLEST, 0.0)[self.component]
        return outward(above - taken, 1, 2 * EPSILON) + rounding, outward(below + taken, 1, 2 * EPSILON) + rounding

    def _spread(self, process: Process) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on positive durations t + Pw - w, which have the same long-run means. Each instant step borrows a
        little time from the step before, so w follows the number of instant steps that can come in a row."""
        instant = self.duration == 0
        if not instant.any():
            return self.duration, self.duration
        rows = np.where(instant, np.arange(process.choices), jump(process.end))
        in_a_row = rewired(process, rows, process.graph.first_row[: process.states + 1], instant.astype(float))
        solver = self.search.solver(in_a_row, 1.0)
        steps = solver.zeros()
        with self.search.budget.uncounted():
            solver.converge(steps, solver.first_policy(), 0.0, 0.01)
        borrowed = steps * (-self.duration[~instant].min() / (2 * steps.max() + 1))
        shortest = -self.exact.advantages(self.duration, borrowed, -1.0)
        if not shortest.min() > 0:
            raise LimitError("too many steps in a row can take no time", hint="give some of them a duration")
        return shortest, self.exact.advantages(self.duration, borrowed)

    def refined(self, reward: np.ndarray, gain: np.ndarray, policy: np.ndarray) -> _Estimate:
        """For rewards from which `gain` for each unit of time has been taken already.

        A potential is only as precise as g was near the gain. So while the policy improves, and g with it, a round may
        miss a better choice that lasts very briefly, and the next one finds it.
        """
        solver, interest = self.solver, FIRST_INTEREST / self.shortest.max()
        now = best = self._estimate(gain, reward, -reward, policy)
        earned, lasted = (np.bincount(self.label + 1, each[policy])[1:] for each in (reward, self.shortest))
        surplus, highest, stall = earned / lasted, np.full(self.count, -math.inf), Stall(IDLE_ROUNDS)
        while True:
            lower, upper = now.found[:2]
            span, wanted = upper - lower, self.widths(lower, upper)
            if not np.isfinite(span).all():
                raise overflow()
            noise = self._most((now.above + now.below)[policy] / self.shortest[policy]) + 4 * EPSILON * np.abs(upper)
            if np.all(span <= np.maximum(0 if solver.small else wanted, 3 * noise)):
                return now
            if stall.record(span):
                best = now
            elif np.any(now.gain + surplus > highest + np.maximum(wanted, 1e-9 * span)):
                stall.idle = 0
            elif stall.idle > 1:  # the interest may be hiding a distant gain
                interest /= 1000
            if stall.stalled or self.search.budget.exhausted:
                return best
            if now.above is not reward:  # the first surplus was a guess
                highest = np.maximum(highest, now.gain + surplus)

            gain = now.gain + surplus
            above, below = self._less(now.above, now.below, gain - now.gain)
            aim = 0.0 if solver.small else max(0.1 * wanted.min(), 1e-9 * span[span > wanted].min(initial=span.max()))
            values = self._discounted(above, policy, interest, aim)
            surplus, step = (
                interest * values[self.leaders],
                self.exact.padded(values - values[self.leaders][self.label]),
            )
            above, below = self.exact.advantages(above, step), self.exact.advantages(below, -step)
            now = self._estimate(gain, above, below, self._first_tied(above, below, policy, gain, wanted))

    def _first_tied(
        self, above: np.ndarray, below: np.ndarray, policy: np.ndarray, gain: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        """The first choices that are as good for each unit of time as the policy's, as far as rounding can tell."""
        analysis = self.solver.analysis
        if len(above) == len(policy):
            return policy
        bar = -(above + 2 * below)[policy] / self.shortest[policy]
        bar -= np.minimum(NEAR_TIE * np.abs(gain), 0.05 * wanted)[self.label]
        return analysis.first(-below / self.shortest >= bar[analysis.chooser], policy)

    def _discounted(self, reward: np.ndarray, policy: np.ndarray, interest: float, aim: float) -> np.ndarray:
        """The states' values, with residuals within `aim` for each unit of time. Also improves the policy."""
        solver, graph = self.solver, self.solver.graph
        graph.probability[graph.first_entry[1 : len(reward) + 1] - 1] = interest * self.shortest
        values, slack = solver.zeros(), np.full(solver.process.nodes, aim * self.shortest.min())
        slack[: solver.states] = aim * np.minimum.reduceat(self.shortest, self.first_choice)
        with solver.earning(reward):
            solver.converge(values, policy, 0.0, slack)
        return values[: solver.states]

    def _estimate(self, gain: np.ndarray, above: np.ndarray, below: np.ndarray, policy: np.ndarray) -> _Estimate:
        def per_time(amounts: np.ndarray) -> np.ndarray:
            return amounts / np.where(amounts > 0, self.shortest, self.longest) + np.where(amounts, SMALLEST, 0.0)

        up = outward(self._most(np.maximum.reduceat(per_time(above), self.first_choice)), 1)
        down = outward(self._most(per_time(below)[policy]), 1)
        found = Gains(outward(gain - down, -1), outward(gain + up, 1), policy.copy(), np.zeros(0), above)
        return _Estimate(gain, above, below, found)

    def _most(self, numbers: np.ndarray) -> np.ndarray:
        return greatest_by_label(self.label, self.count, numbers)
