"""The chance of reaching a goal within a budget, where each choice has a whole cost.

Level b holds the values with b left to spend. A choice that costs c reads level b - c, so a level needs only the last
few before it. Where the free choices form no cycle, one pass over the nodes in order computes a level, with the
rounding errors of backward induction: see `acyclic.py`. Their cycles go to the ordinary solver at each level.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Graph, Process, Start
from mdplang.arrays.runs import bounds_of, runs
from mdplang.arrays.transforms import averaged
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
SOLVE_WORK, ENTRY_WORK = 1_000_000, 100  # a solve takes as long as a pass over so many entries, and so many for each
TINY_VALUE = 1e-280  # the error of a smaller one is not measured against its size

LoopSolver = Callable[[Process], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Each state's probability of the goal, and its two bounds."""


class Loops:
    """Some nodes as a process of their own. What lies outside them is a *stand-in*: a state that goes to the goal with
    the probability that is known for it, and otherwise ends the run."""

    def __init__(self, process: Process, nodes: np.ndarray, cost: np.ndarray) -> None:
        graph, self.nodes = process.graph, nodes
        rows, choices = runs(graph.first_row, nodes)
        entries, lengths = runs(graph.first_entry, rows)
        prices, targets = np.repeat(cost[rows].astype(np.int64), lengths), graph.target[entries]
        number = np.full(process.nodes, -1)
        number[nodes] = np.arange(len(nodes))
        inner = np.where(prices == 0, number[targets], -1)
        keys, stand_ins = np.unique((prices * process.nodes + targets)[inner < 0], return_inverse=True)
        inner[inner < 0] = len(nodes) + stand_ins
        self.prices, self.targets = np.divmod(keys, process.nodes)  # of each stand-in
        self._goal = len(nodes) + len(keys)
        self._graph = Graph(
            bounds_of(np.concatenate([choices, np.ones(len(keys) + 1, int), [0]])).astype(np.uint32),
            bounds_of(np.concatenate([lengths, np.full(len(keys), 2), [1]])).astype(np.uint32),
            inner,
            graph.probability[entries],
        )

    @property
    def work(self) -> int:
        return SOLVE_WORK + ENTRY_WORK * len(self._graph.target)

    def process(self, known: np.ndarray) -> Process:
        """Given the value of each stand-in. Its start is all the nodes."""
        graph, goal, end = self._graph, self._goal, self._goal + 1
        targets = np.column_stack([np.where(known > 0, goal, end), np.where(known < 1, end, goal)])
        chance = np.where((known > 0) & (known < 1), known, 0.5)
        graph = graph._replace(
            target=np.concatenate([graph.target, targets.ravel(), [end]]).astype(np.uint32),
            probability=np.concatenate([graph.probability, np.column_stack([chance, 1 - chance]).ravel(), [1.0]]),
        )
        reward = np.zeros(graph.first_row[end])
        reward[-1] = 1.0
        start = Start(np.arange(len(self.nodes), dtype=np.uint32))
        return Process(graph, end, reward, start, goal=np.arange(end) == goal)


class Levels(NamedTuple):
    process: Process
    goal: np.ndarray  # bool for each node
    order: np.ndarray  # nodes that need arithmetic, each after those that its free rows lead to
    loops: Loops | None  # the next nodes, from the first free cycle to the last
    rest: np.ndarray  # and the nodes after those
    cost: np.ndarray  # for each row
    budget: int
    held: int  # how many levels are read or written at once
    aim: int
    error: PassError  # of the passes

    @property
    def work(self) -> int:
        """In entries of a pass."""
        return (self.budget + 1) * (self.process.entries + (self.loops.work if self.loops else 0))

    def solve(self, solver: LoopSolver) -> Bounds:
        """With the whole budget left. The bounds are 0 or 1 exactly where the probability is. There is no policy."""
        process = self.process
        require_memory(8 * self.held * process.nodes, "the levels of a reward bound")
        ring = np.tile(self.goal.astype(float), (self.held, 1))
        top, error = self._with_loops(ring, self.loops, solver) if self.loops else (self._by_passes(ring), self.error)
        values = ring[top % self.held, : process.states].copy()
        bounds = Bounds(values, error.bound(values, -1), error.bound(values, 1), NO_POLICY)
        return between_exact(bounds, values == 0, values == 1, 1.0)

    def _by_passes(self, ring: np.ndarray) -> int:
        """Returns the last level that it computed."""
        level, unchanged, graph = 0, 0, self.process.graph
        while level <= self.budget and unchanged < self.held:  # once all that are held agree, so do all later ones
            last = min(self.budget + 1, level + 1 + ENTRIES_AT_ONCE // len(graph.target))
            level, unchanged = _climb(graph, self.order, self.cost, self.aim, ring, level, last, unchanged)
        return level - 1

    def _with_loops(self, ring: np.ndarray, loops: Loops, solver: LoopSolver) -> tuple[int, PassError]:
        """Each solve adds its error, as a share of the values or, for tiny ones, as an amount."""
        graph, earlier, share, amount = self.process.graph, None, 0.0, 0.0
        for level in range(self.budget + 1):
            _climb(graph, self.order, self.cost, self.aim, ring, level, level + 1, 0)
            known = np.where(loops.prices <= level, ring[(level - loops.prices) % self.held, loops.targets], 0.0)
            if earlier is None or not np.array_equal(known, earlier):
                earlier, process = known, loops.process(known)
                found = solver(averaged(process) if self.aim == MEAN else process)
                values, lower, upper = (side[: len(loops.nodes)] for side in found)
                values = np.where(lower == upper, lower, values.clip(ABOVE_0, BELOW_1))
                widths, is_tiny = upper - lower, lower < TINY_VALUE
            ring[level % self.held, loops.nodes] = values
            share += float((widths[~is_tiny] / lower[~is_tiny]).max(initial=0)) + 4 * EPSILON
            amount += float(widths[is_tiny].max(initial=0))
            _climb(graph, self.rest, self.cost, self.aim, ring, level, level + 1, 0)
        share = 2 * share + (self.error.share or 1.0)
        underflow = 2 * (amount + self.error.underflow)
        return self.budget, PassError(1.0, share if share < 0.1 else None, underflow, self.error.limits)


def levels(
    process: Process, goal: np.ndarray, missed: np.ndarray, costs: np.ndarray, budget: int, aim: int
) -> Levels | None:
    """None if the `costs` of the choices are not small counts.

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
    depth, loops, rest = np.zeros(process.nodes, np.int32), None, order[:0]
    if len(order):
        found = decomposed(graph, order, depth.copy(), cost == 0, NO_POLICY)
        order = found.nodes
        _measure_depth(graph, order, cost, depth)
        if len(cyclic := np.flatnonzero(np.diff(found.first) > 1)):
            order, middle, rest = np.split(order, found.first[[cyclic[0], cyclic[-1] + 1]])
            loops = Loops(process, middle, cost)
    steps = (budget + 1) * (int(depth.max()) + 1) * (2 if loops else 1)  # a pass before the loops, and one after
    terms = int(np.diff(graph.first_entry[graph.first_row]).max())
    rounding = 2 * StoredOperator(process, 1.0, 1).rounding + 2 * terms * EPSILON  # two sums, and their quotient
    underflow = (steps + 1) * (terms + 2) * (ABOVE_0 / float(graph.probability.min()))
    error = PassError.of(steps, rounding, 1.0, True, (0.0, 1.0))._replace(underflow=underflow)
    return Levels(process, goal, order, loops, rest, cost, budget, held, aim, error)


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
