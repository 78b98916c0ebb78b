"""The best long-run reward for each unit of time inside each end component, where choices have durations t.

For any number g and potential h, the gain less g lies between the least and the greatest of the states' advantages
r - g t + Ph - h, each divided by its t. A good h comes from the same component with a very low rate of interest. As in
`gains`, the step is repeated on the advantages. Nothing is uniformised, so fast rates cost no sweeps.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.transforms import jump, leaking, rewired
from mdplang.solvers.budget import Stall
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.gains import IDLE_ROUNDS, Gains, Widths
from mdplang.solvers.proofs.reduction import leaders
from mdplang.solvers.proofs.rounding import EPSILON, TIE, outward, overflow
from mdplang.support.diagnostics import LimitError

FIRST_INTEREST, LEAST_INTEREST = 1e-7, 1e-19  # over the longest step


class _Estimate(NamedTuple):
    gain: np.ndarray  # g, for each component
    above: np.ndarray  # at least each choice's advantage
    below: np.ndarray  # at least its opposite
    found: Gains


def gains_per_time(process: Process, label: np.ndarray, count: int, widths: Widths, search: Search) -> Gains:
    """As `gains`. The result's potential and advantages are not meant for further use."""
    ratios = _Ratios(process, label, count, widths, search)
    first = ratios.refined(process.reward, np.zeros(count), process.graph.first_row[: process.states].copy())
    found = first.found
    if np.all(found.upper - found.lower <= widths(found.lower, found.upper)) or search.budget.exhausted:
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
        self.interest = FIRST_INTEREST
        self.solver = search.solver(leaking(process), 1.0)
        self.anchor = leaders(label, count)[label]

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
        """For rewards from which `gain` for each unit of time has been taken already."""
        solver, label = self.solver, self.label
        above, below = reward, -reward
        best, stall = None, Stall(IDLE_ROUNDS)
        while True:
            found = self._bounds(gain, above, below, policy)
            span, wanted = found.upper - found.lower, self.widths(found.lower, found.upper)
            if not np.isfinite(span).all():
                raise overflow()
            noise = self._most((above + below)[policy] / self.shortest[policy]) + 4 * EPSILON * np.abs(found.upper)
            if np.all(span <= np.maximum(0 if solver.small else wanted, 3 * noise)):
                return _Estimate(gain, above, below, found)
            if stall.record(span) or best is None:
                best = _Estimate(gain, above, below, found)
            elif not stall.stalled:  # the interest may be hiding a distant gain
                self.interest = max(1e-4 * self.interest, LEAST_INTEREST)
            if stall.stalled or self.search.budget.exhausted:
                return best

            earned, lasted = (np.bincount(label + 1, each[policy])[1:] for each in (above, self.shortest))
            before, gain = gain, gain + earned / lasted
            taken = (gain - before)[self.component] * self.duration
            rounding = 2 * EPSILON * np.abs(taken)
            above, below = outward(above - taken, 1) + rounding, outward(below + taken, 1) + rounding
            aim = 0.0 if solver.small else max(0.1 * wanted.min(), 1e-9 * span[span > wanted].min(initial=span.max()))
            step = self._potential(above, policy, aim)
            above, below = self.exact.advantages(above, step), self.exact.advantages(below, -step)
            chooser = solver.analysis.chooser
            size = np.abs(step[chooser]) + np.abs(gain[self.component]) * self.duration
            ties = np.minimum(TIE * size, 0.05 * wanted[self.component] * self.shortest)
            policy = solver.analysis.first(above >= -below[policy][chooser] - ties, policy)

    def _potential(self, reward: np.ndarray, policy: np.ndarray, aim: float) -> np.ndarray:
        """Also improves the policy. Residuals are to be within `aim` for each unit of time."""
        solver, graph = self.solver, self.solver.graph
        leaks = graph.first_entry[1 : len(reward) + 1] - 1
        graph.probability[leaks] = self.interest / self.shortest.max() * self.shortest
        values, slack = solver.zeros(), np.full(solver.process.nodes, aim * self.shortest.min())
        slack[: solver.states] = aim * np.minimum.reduceat(self.shortest, self.first_choice)
        with solver.earning(reward):
            solver.converge(values, policy, 0.0, slack)
        return self.exact.padded(values[: solver.states] - values[self.anchor])

    def _bounds(self, gain: np.ndarray, above: np.ndarray, below: np.ndarray, policy: np.ndarray) -> Gains:
        def per_time(amounts: np.ndarray) -> np.ndarray:
            return amounts / np.where(amounts > 0, self.shortest, self.longest)

        up = outward(self._most(np.maximum.reduceat(per_time(above), self.first_choice)), 1)
        down = outward(self._most(per_time(below)[policy]), 1)
        return Gains(outward(gain - down, -1), outward(gain + up, 1), policy.copy(), np.zeros(0), above)

    def _most(self, numbers: np.ndarray) -> np.ndarray:
        """In each component, the greatest of its states' numbers."""
        most = np.full(self.count + 1, -math.inf)
        np.maximum.at(most, self.label, numbers)
        return most[:-1]
