"""The chance of reaching a goal within a budget, where each choice has a whole cost.

Level b holds the values with b left to spend. A choice that costs c reads level b - c, so a level needs only the last
few before it. If the free choices form no cycle, one pass over the nodes in order computes a level. The rounding errors
are then those of backward induction over the longest run: see `acyclic.py`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.solvers.proofs.accuracy import Bounds
from mdplang.solvers.proofs.acyclic import PassError
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.components import NO_POLICY, decomposed
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.probability import between_exact
from mdplang.solvers.proofs.rounding import EPSILON
from mdplang.support.native import kernel, require_memory

LEAST, MEAN, MOST = -1, 0, 1  # of a state's choices
ABOVE_0, BELOW_1 = math.nextafter(0, 1), math.nextafter(1, 0)
MOST_HELD = 64  # levels in memory at once
ENTRIES_AT_ONCE = 30_000_000  # Ctrl-C waits for a kernel


class Levels(NamedTuple):
    process: Process
    goal: np.ndarray  # bool for each node
    order: np.ndarray  # the nodes that need arithmetic, each after those that its free rows lead to
    cost: np.ndarray  # for each row
    budget: int
    held: int  # how many levels are read or written at once
    aim: int
    error: PassError

    @property
    def work(self) -> int:
        return (self.budget + 1) * self.process.entries

    def solve(self) -> Bounds:
        """With the whole budget left. The bounds are 0 or 1 exactly where the probability is. There is no policy."""
        process = self.process
        require_memory(8 * self.held * process.nodes, "the levels of a reward bound")
        ring = np.tile(self.goal.astype(float), (self.held, 1))
        level, unchanged = 0, 0
        while level <= self.budget and unchanged < self.held:  # once all that are held agree, so do all later ones
            last = min(self.budget + 1, level + 1 + ENTRIES_AT_ONCE // process.entries)
            level, unchanged = _climb(process.graph, self.order, self.cost, self.aim, ring, level, last, unchanged)
        values = ring[(level - 1) % self.held, : process.states].copy()
        bounds = Bounds(values, self.error.bound(values, -1), self.error.bound(values, 1), NO_POLICY)
        return between_exact(bounds, values == 0, values == 1, 1.0)


def levels(
    process: Process, goal: np.ndarray, missed: np.ndarray, costs: np.ndarray, budget: int, aim: int
) -> Levels | None:
    """None if the free choices form a cycle through several nodes, or the `costs` of the choices are not small counts.

    A run ends at a `goal` state, and without success at a `missed` one.
    """
    analysis, graph = GraphAnalysis(process, 1), process.graph
    goal = analysis.nodes(goal)
    rows = ~(goal | analysis.nodes(missed))[analysis.owner]
    costs = np.where(rows[: process.choices], costs, 0.0)
    if budget < 0 or (costs < 0).any() or (costs != np.floor(costs)).any():
        return None
    cost = np.zeros(len(rows), np.int32)
    cost[: process.choices] = np.minimum(costs, budget + 1)
    unit = int(np.gcd.reduce(cost[cost <= budget])) or budget + 1
    cost, budget = -(-cost // unit), budget // unit
    held = int(cost.max(initial=0, where=cost <= budget)) + 1
    if held > MOST_HELD:
        return None

    hopeful = (analysis.forced if aim == LEAST else analysis.reach)(goal, rows).nodes
    analysis.release()
    order = np.flatnonzero(hopeful & ~goal)[::-1].astype(np.uint32)
    depth = np.zeros(process.nodes, np.int32)
    if len(order):
        found = decomposed(graph, order, depth.copy(), cost == 0, NO_POLICY)
        if found.largest > 1:
            return None
        order = found.nodes
        _measure_depth(graph, order, cost, depth)
    steps, terms = (budget + 1) * (int(depth.max()) + 1), int(np.diff(graph.first_entry[graph.first_row]).max())
    rounding = 2 * StoredOperator(process, 1.0, 1).rounding + 2 * terms * EPSILON  # two sums, and their quotient
    underflow = (steps + 1) * (terms + 2) * (ABOVE_0 / float(graph.probability.min()))
    error = PassError.of(steps, rounding, 1.0, True, (0.0, 1.0))._replace(underflow=underflow)
    return Levels(process, goal, order, cost, budget, held, aim, error)


@kernel
def _measure_depth(graph: Graph, order: np.ndarray, cost: np.ndarray, depth: np.ndarray) -> None:
    """The most free rows that a run can take in a row, from each node."""
    for node in order:
        deepest = 0
        for row in range(graph.first_row[node], graph.first_row[node + 1]):
            if cost[row] == 0:
                for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
                    deepest = max(deepest, depth[graph.target[entry]] + 1)
        depth[node] = deepest


@kernel
def _climb(
    graph: Graph, order: np.ndarray, cost: np.ndarray, aim: int, ring: np.ndarray, level: int, last: int, unchanged: int
) -> tuple[int, int]:
    """Computes the levels before `last`. Returns the next, and how many in a row equal the one before them."""
    held = len(ring)
    while level < last and unchanged < held:
        here, before = level % held, (level + held - 1) % held
        unchanged += 1
        for node in order:
            value = _backup(graph, cost, aim, ring, level, here, node)
            if value != ring[before, node]:
                unchanged = 0
            ring[here, node] = value
        level += 1
    return level, unchanged


def _backup(graph: Graph, cost: np.ndarray, aim: int, ring: np.ndarray, level: int, here: int, node: int) -> float:
    """A free entry back to the node only repeats the choice, so the other entries share its probability."""
    best = 1.0 if aim == LEAST else 0.0
    total, leaving, least, most = 0.0, 0.0, 1.0, 0.0
    end = graph.first_row[node + 1]
    for row in range(graph.first_row[node], end):
        price = cost[row]
        slot = here - price if price <= here else here - price + len(ring)
        for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
            if price > 0 or graph.target[entry] != node:
                value = ring[slot, graph.target[entry]] if price <= level else 0.0
                total += graph.probability[entry] * value
                leaving += graph.probability[entry]
                least, most = min(least, value), max(most, value)
        if aim != MEAN or row + 1 == end:
            mean = most if most <= least else min(max(total / leaving, ABOVE_0), BELOW_1)
            best = min(best, mean) if aim == LEAST else max(best, mean)
            total, leaving, least, most = 0.0, 0.0, 1.0, 0.0
    return best
