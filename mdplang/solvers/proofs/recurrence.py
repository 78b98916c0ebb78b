"""Where a chain spends its time in the long run, with a proven bound.

A run passes through some nodes, and then ends or stays in a closed class. Each class has an *anchor*, its busiest
state. The bound does not trust the visits that `flows` finds. Flow that goes astray at a passing node is at worst all
missing from a class. Flow that goes astray in a class lingers there until it meets the anchor, and how long that
takes has a bound too.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.proofs.accuracy import Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.flows import busiest
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.reduction import Settled, solve_open
from mdplang.solvers.proofs.rounding import EPSILON

MIXING_STEPS = 100


class Shares(NamedTuple):
    values: np.ndarray  # for each state. A run that has ended is in none
    error: float  # bounds the sum of their absolute errors; 1 if nothing could be proven


class Classes:
    """The closed classes of a chain, and the share of its time that each spends in each of its states."""

    def __init__(self, chain: Process, search: Search) -> None:
        self.chain, self.search, self.flows = chain, search, search.flows(chain)
        self.analysis, self.operator = GraphAnalysis(chain, search.threads), StoredOperator(chain, 1.0, search.threads)
        self.node_label, _, self.number = self.analysis.end_components(self.analysis.rows())
        self.label = self.node_label[: chain.states]  # -1 for a passing state
        weight = self.flows.stationary(self.node_label)
        self.duration = chain.lasting
        totals = self.sums(weight[: chain.states] * self.duration)
        self.anchors = busiest(weight, self.label)
        self.visits = weight[: chain.states] / np.append(totals, math.inf)[self.label]  # for each unit of time
        self.share = self.visits * self.duration
        self.astray = self.sums(self.flows.astray(weight, 0.0)) / totals

    def sums(self, amounts: np.ndarray) -> np.ndarray:
        """For each class, the sum of an amount for each state, or for each node."""
        return np.bincount(self.node_label[: len(amounts)] + 1, amounts, self.number + 1)[1:]

    def errors(self, wait: float) -> np.ndarray:
        """For each class, the most that the errors of its shares sum to, given the `longest_time` in it."""
        return 2.02 * wait * self.astray + 4 * EPSILON * self.sums(np.ones(self.chain.nodes))

    def longest_time(self, states: np.ndarray) -> float:
        """As `longest_wait`, in units of time."""
        if self.chain.duration is None:
            return self.longest_wait(states)
        waiting = states.copy()
        waiting[self.anchors] = False
        return self._most_earned(waiting, self.duration) if waiting.any() else 0.0

    def longest_wait(self, states: np.ndarray) -> float:
        """At least the expected number of steps from any of the `states` to an anchor or the end.
        They are a mask, and lead to no other state."""
        waiting = states.copy()
        waiting[self.anchors] = False
        if not waiting.any():
            return 1.0
        if (wait := self._wait_if_mixing(waiting)) is not None:
            return wait
        return self._most_earned(waiting, np.ones(len(states)))

    def _most_earned(self, waiting: np.ndarray, reward: np.ndarray) -> float:
        analysis = self.analysis
        settled = Settled(np.where(waiting, math.nan, 0.0), analysis.first_choices(), analysis.rows())
        upper = solve_open(analysis, reward, settled, Target(self.chain.start, 0.1), self.search).upper
        return float(np.nan_to_num(upper, nan=math.inf, posinf=math.inf).max())

    def _wait_if_mixing(self, waiting: np.ndarray) -> float | None:
        """If every wait is over within k steps with probability p, then k / p."""
        still, after, nothing = self.operator.padded(waiting), self.operator.zeros(), np.zeros(len(waiting))
        policy, best, enough = self.analysis.first_choices(), math.inf, 8 * np.count_nonzero(waiting)
        for steps in range(1, MIXING_STEPS):
            self.operator.sweep(nothing, still, after, policy, follow=True)
            np.multiply(after[: len(waiting)], waiting, out=still[: len(waiting)])
            over = 1 - float(still[: len(waiting)].max()) - 2 * steps * self.operator.rounding
            wait = steps / over if over > 0 else math.inf
            if 0.95 * best < wait <= enough:  # any weaker, and the solver does better
                return min(wait, best)
            best = min(wait, best)
        return best if best <= enough else None


@np.errstate(all="ignore")
def shares(chain: Process, search: Search) -> Shares | None:
    classes = Classes(chain, search)
    if not classes.number:
        return None
    flows, passing, start = classes.flows, classes.node_label < 0, np.zeros(chain.nodes)
    start[chain.start.states] = 1 if chain.start.probability is None else chain.start.probability
    start, passing[chain.end] = start / start.sum(), False
    visits = flows.visits(passing, start)
    arriving = classes.sums(start + flows.onward(visits))
    if not arriving.any():
        return None
    of_class = np.append(arriving, 0.0)[classes.label]
    error = float(arriving @ classes.errors(classes.longest_time(of_class > 0)))
    error += 1.01 * flows.astray(visits, start)[passing].sum() + 4 * EPSILON * chain.nodes
    return Shares(np.nan_to_num(classes.share * of_class).clip(0, 1), float(error) if error < 1 else 1.0)
