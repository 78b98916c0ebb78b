"""Bounds for a stopping process whose runs are so long that values must differ by less than doubles can show.

A value is kept as a sum of limbs, which together cover the range of doubles. Only differences between neighbours enter
the equations, so all other arithmetic is in doubles, and errs by a share of those differences instead of the values.
Policy iteration then solves the process in which each step earns twice its rounding allowance less, for the lower
bound, or more, for the upper. As in `certificates`, only the final inequalities are believed.
A chance node is treated as a state with one choice, no reward and no discount.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mdplang.arrays import Graph
from mdplang.solvers.proofs.accuracy import Bounds
from mdplang.solvers.proofs.candidates import Factors, Solver
from mdplang.solvers.proofs.rounding import EPSILON, TINY, UNDERFLOW, outward
from mdplang.support.native import kernel, require_memory

LIMBS = 75
UNITS = np.ldexp(1.0, np.arange(LIMBS)[::-1] * 28 - 1074)  # a limb is a whole number of these, largest first
MOST_NODES = 1_500_000  # each node and refinement adds at most 2^28 units to a limb, which stays below 2^52
REFINEMENTS = 10
ROUNDS = 200  # or more on a small process, as a policy may change by only a few states a round
NEAR_CEILING = 1e-12
VISITS_PER_RANK = 1e6
DIFFERENCE_ERROR = 4 * EPSILON

TOO_DENSE = "the bounds need a direct solve, and the model is too large or too closely linked for that"
TOO_LONG = "runs can last too long for floating-point numbers to bound their values"
UNSETTLED = "the search for the best policy did not settle: it kept changing a few states at a time"


def long_bounds(solver: Solver, known: np.ndarray, policies: list[np.ndarray], ceiling: float) -> Iterator[Bounds]:
    """Proven bounds, if policy iteration from one of the `policies` finds any.
    `known` has the values of the fixed states, and no value is above the `ceiling`."""
    for policy in policies:
        try:
            yield _bounds(solver, solver.padded(known), policy.copy(), ceiling)
            solver.budget.obstacle = None
            return
        except _Defeated as defeat:
            solver.budget.obstacle = str(defeat)
            if defeat.args[0] == UNSETTLED:  # another start would take as long
                return


class _Defeated(Exception):
    """Its text says why, to the user."""


def _bounds(solver: Solver, known: np.ndarray, policy: np.ndarray, ceiling: float) -> Bounds:
    process = solver.process
    if process.nodes > MOST_NODES:
        raise _Defeated(TOO_DENSE)
    require_memory(32 * LIMBS * process.nodes, "solving with long numbers")
    nodes = solver.order.nodes[::-1].copy()
    known[nodes] = 0.0
    lower = _Side(solver, nodes, known, -1.0).solve(policy)
    is_high = lower[nodes] >= ceiling * (1 - NEAR_CEILING) - UNDERFLOW / 2  # so the ceiling is bound enough
    known[nodes[is_high]], nodes = ceiling, nodes[~is_high]
    upper = _Side(solver, nodes, known, 1.0).solve(policy.copy()) if len(nodes) else known
    lower, upper = lower[: process.states], np.minimum(upper[: process.states], ceiling)
    return Bounds(np.clip(lower / 2 + upper / 2, lower, upper), lower, upper, policy)


class _Side:
    """The lower bound (`sign` -1) or the upper (+1) on the `nodes`, which are listed in the order of elimination."""

    def __init__(self, solver: Solver, nodes: np.ndarray, known: np.ndarray, sign: float) -> None:
        self.solver, self.nodes, self.known, self.sign = solver, nodes, known, sign
        self.graph, self.owner = solver.process.graph, solver.analysis.owner
        self.limbs = np.zeros((len(known), LIMBS))
        self.slack = np.zeros(len(known))  # for each node, where solving leaves more noise than its rows allow for

    def solve(self, policy: np.ndarray) -> np.ndarray:
        """Improves the policy in place, and returns the bound for every node."""
        solver, nodes, values = self.solver, self.nodes, self.known
        is_open = solver.analysis.nodes()
        is_open[nodes] = True
        for _ in range(max(ROUNDS, min(len(nodes), 3_000_000 // len(nodes)))):
            if solver.budget.stop[0]:
                raise KeyboardInterrupt
            advantage, allowance = self._evaluate(policy)
            before, values = values, self._rounded()
            gain = advantage + self.sign * (2 * allowance + self.slack[self.owner])
            better = is_open[self.owner] & (gain > allowance + 0.75 * self.slack[self.owner])
            if not better.any():  # so on the upper side no true advantage is positive
                return values
            gain = np.where(better, gain, -math.inf)[: solver.process.choices]
            best = np.maximum.reduceat(gain, self.graph.first_row[: len(policy)])
            chosen = better[: len(gain)] & (gain == best[solver.analysis.chooser])
            policy[:] = solver.analysis.first(chosen, policy)
            self.slack[np.abs(values - before) > 1e-3 * np.abs(values)] = 0.0  # it was on another scale
        raise _Defeated(UNSETTLED)

    def _evaluate(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gives the limbs the policy's values. Returns each row's advantage, and the allowance for its rounding."""
        leaving = np.empty(len(self.nodes))
        nodes, factors = self._eliminate(policy, leaving)
        rows = np.concatenate([policy, self.graph.first_row[len(policy) : -1]])[nodes]
        self.limbs[:] = 0.0
        _split(self.known, UNITS, self.limbs.reshape(-1))
        for refinement in range(REFINEMENTS):
            advantage, allowance = self._advantages()
            residual = advantage[rows] + self.sign * (2 * allowance[rows] + self.slack[nodes])
            if not (np.isfinite(residual).all() and np.isfinite(allowance).all()):
                break
            missed = ~(np.abs(residual) <= (allowance[rows] + self.slack[nodes]) / 2)
            if not missed.any():
                return advantage, allowance
            if refinement >= 3:
                more = np.where(missed, 4 * np.abs(residual), 0.0)
                self.slack[nodes] += more
                residual += self.sign * more
            step = np.zeros((len(nodes) + 1, LIMBS))
            if not _substitute(factors, residual / np.maximum(leaving, TINY), UNITS, step.reshape(-1)):
                break
            self.limbs[nodes] += step[:-1]
        raise _Defeated(TOO_LONG)

    def _eliminate(self, policy: np.ndarray, leaving: np.ndarray) -> tuple[np.ndarray, Factors]:
        """Factors the policy's equations, and returns the order of the nodes. Those that runs visit far more often come
        later. Otherwise the difference between two of them would be found by subtracting their ways out."""

        def factorised(nodes: np.ndarray) -> tuple[np.ndarray, Factors]:
            if (factors := self.solver.factorise(nodes, policy, leaving)) is None:
                raise _Defeated(TOO_DENSE)
            return nodes, factors

        nodes, factors = factorised(self.nodes)
        visits = np.ones(len(nodes))
        _count_visits(factors, visits)
        rank = np.log(np.maximum(visits / len(nodes), 1)) // math.log(VISITS_PER_RANK)
        return factorised(nodes[np.argsort(rank, kind="stable")]) if rank.any() else (nodes, factors)

    def _advantages(self) -> tuple[np.ndarray, np.ndarray]:
        solver = self.solver
        advantage, size = np.empty(len(self.owner)), np.empty(len(self.owner))
        _advantages(self.graph, solver.process.reward, solver.discount, self.limbs.reshape(-1), advantage, size)
        return advantage, (solver.row_rounding + DIFFERENCE_ERROR) * (size + TINY)

    def _rounded(self) -> np.ndarray:
        values = self.known.copy()
        nearest = np.cumsum(self.limbs[self.nodes], axis=1)[:, -1]  # in the order of `_difference`
        values[self.nodes] = outward(nearest, self.sign, DIFFERENCE_ERROR + EPSILON)
        return values


def _difference(limbs: np.ndarray, one: int, other: int) -> float:
    """The sum is exact until it has 53 bits. Later limbs are too small to cancel it, and only three can change it."""
    total = 0.0
    for limb in range(LIMBS):
        total += limbs[one * LIMBS + limb] - limbs[other * LIMBS + limb]
    return total


def _add(limbs: np.ndarray, units: np.ndarray, base: int, offset: float, into: int) -> None:
    for limb in range(LIMBS):
        piece = int(offset / units[limb]) * units[limb] if abs(offset) >= units[limb] else 0.0
        limbs[into * LIMBS + limb] = limbs[base * LIMBS + limb] + piece
        offset -= piece


@kernel
def _split(values: np.ndarray, units: np.ndarray, limbs: np.ndarray) -> None:
    for node in range(len(values)):
        _add(limbs, units, node, values[node], node)


@kernel
def _count_visits(factors: Factors, visits: np.ndarray) -> None:
    """From how many runs start at each node, how often they come to each: the transposed equations."""
    for node in range(len(visits)):
        for entry in range(factors.middle[node], factors.first[node + 1]):
            visits[factors.column[entry]] += factors.weight[entry] * visits[node]
    for back in range(len(visits)):
        node = len(visits) - 1 - back
        visits[node] *= factors.inverse[node]
        for entry in range(factors.first[node], factors.middle[node]):
            visits[factors.column[entry]] += factors.weight[entry] * visits[node]


@kernel
def _substitute(factors: Factors, right: np.ndarray, units: np.ndarray, limbs: np.ndarray) -> bool:
    """Solves the factored equations. Each value is found as an offset from the later one that weighs most in it.
    The number after the last is 0. False on overflow."""
    size = len(right)
    for node in range(size):
        for entry in range(factors.first[node], factors.middle[node]):
            right[node] += factors.weight[entry] * right[factors.column[entry]]
        right[node] *= factors.inverse[node]
    for back in range(size):
        node = size - 1 - back
        base, heaviest = size, factors.leak[node]
        for entry in range(factors.middle[node], factors.first[node + 1]):
            if factors.weight[entry] > heaviest:
                base, heaviest = factors.column[entry], factors.weight[entry]
        offset = right[node] + factors.leak[node] * _difference(limbs, size, base)
        for entry in range(factors.middle[node], factors.first[node + 1]):
            offset += factors.weight[entry] * _difference(limbs, factors.column[entry], base)
        if not abs(offset) < math.inf:
            return False
        _add(limbs, units, base, offset, node)
    return True


@kernel
def _advantages(
    graph: Graph, reward: np.ndarray, discount: float, limbs: np.ndarray, out: np.ndarray, sizes: np.ndarray
) -> None:
    """Each row's advantage, and the sizes of its terms. The end node, the only one with no rows, is worth 0."""
    end = 0
    while graph.first_row[end] < len(reward):
        end += 1
    for node in range(len(graph.first_row) - 1):
        lost = (1 - discount) * _difference(limbs, node, end)
        for row in range(graph.first_row[node], graph.first_row[node + 1]):
            total, size = 0.0, 0.0
            for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
                step = graph.probability[entry] * _difference(limbs, graph.target[entry], node)
                total, size = total + step, size + abs(step)
            if row < len(reward):
                total = reward[row] + discount * total - lost
                size = abs(reward[row]) + discount * size + abs(lost)
            out[row] = total
            sizes[row] = 0.0 if row < len(reward) and reward[row] == -math.inf else size
