"""BiCGStab around Gauss-Seidel sweeps, for large chains that mix quickly.

It needs no components and no copy of the matrix. The unknowns are the states alone, without the chance nodes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from mdplang.arrays import Graph
from mdplang.solvers.budget import Budget, Stall, is_out_of_time
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.rounding import EPSILON
from mdplang.support.native import in_parallel, kernel

LinearMap = Callable[[np.ndarray], np.ndarray]

MOST_STEPS = 400
IDLE_STEPS = 20  # in which the residuals must halve


def bicgstab(left: LinearMap, right: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ever better solutions of `left(x) == right`, with their residuals. Each overwrites the one before.

    SciPy's would cost its import, and its products run on BLAS threads, whose number changes the result.
    """

    def dot(one: np.ndarray, other: np.ndarray) -> float:
        return np.einsum("i,i", one, other)

    solution, residual, direction = np.zeros(len(right)), right.copy(), right.copy()
    alignment = dot(right, right)
    while True:
        image = left(direction)
        length = alignment / dot(right, image)
        _advance(solution, residual, length, direction, image)
        yield solution, residual
        pushed = left(residual)
        damping = dot(pushed, residual) / dot(pushed, pushed)
        _advance(solution, residual, damping, residual, pushed)
        earlier, alignment = alignment, dot(right, residual)
        _turn(direction, residual, alignment * length / (earlier * damping), damping, image)


class _Sweeps:
    """Gauss-Seidel on x = source + P x, from the last state back, as exploring numbers a state before most of its
    successors. Each half of the states sees the other's old values, so two threads give the same result as one."""

    def __init__(self, operator: StoredOperator, fixed: np.ndarray) -> None:
        self.operator, self.fixed, states = operator, fixed, operator.states
        self._values = np.zeros(operator.process.nodes + states)  # the old ones, and then the states' new ones
        self._halves = [(0, states // 2), (states // 2, states)]

    def excess(self, values: np.ndarray, source: np.ndarray, factor: float) -> np.ndarray:
        """The values less those after a sweep, in which the source counts `factor` times. 0 in fixed states."""
        operator, out = self.operator, np.empty(len(values))
        self._values[: len(values)] = values
        operator.fill_chance_nodes(self._values)

        def sweep(half: tuple[int, int]) -> None:
            _sweep_back(operator.graph, self.fixed, source, factor, self._values, out, *half)

        if operator.threads > 1:
            in_parallel(sweep, self._halves)
        else:
            list(map(sweep, self._halves))
        return out


def _while_quick(left: LinearMap, right: np.ndarray, budget: Budget) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`bicgstab`, until it looks slow."""
    stall = Stall(IDLE_STEPS)
    for solution, residual in islice(bicgstab(left, right), MOST_STEPS):
        size = np.einsum("i,i", residual, residual) ** 0.5
        if not np.isfinite(size):
            return
        yield solution, residual
        stall.record(size)
        if stall.stalled or budget.stop[0] or is_out_of_time():
            return


def quick_potential(
    operator: StoredOperator, duration: np.ndarray, goal: Callable[[float], float], budget: Budget
) -> tuple[float, np.ndarray] | None:
    """The gain g and the potential h of a chain, for which h = r - g t + Ph. None as soon as that looks slow.

    Residuals for each unit of time are to be within `goal(g)`. The first state's h stands for g, which fixes its level.
    """
    mean, reward = duration.mean(), operator.reward
    sweeps = _Sweeps(operator, np.zeros(operator.states, bool))

    def left(potential: np.ndarray) -> np.ndarray:
        return sweeps.excess(potential, duration, -potential[0] / mean)

    for potential, residual in _while_quick(left, sweeps.excess(np.zeros(operator.states), reward, -1.0), budget):
        gain = potential[0] / mean
        if _worst(residual, duration) <= goal(gain):  # that is a sweep's change, which is only near the true residual
            true = operator.expected(operator.padded(potential)) + reward - gain * duration - potential
            if _worst(true, duration) <= goal(gain):
                return gain, potential
        if not budget.spend():
            break
    return None


def quick_totals(
    operator: StoredOperator, fixed: np.ndarray, values: np.ndarray, relative: float, absolute: Any, budget: Budget
) -> bool:
    """Solves v = r + Pv for the states of a chain that are not fixed, until each residual is within `absolute` plus
    `relative` times its value. False, with the values as they were, as soon as that looks slow."""
    sweeps, reward = _Sweeps(operator, fixed), operator.reward
    nothing = np.zeros(len(values))

    def is_close(found: np.ndarray, residual: np.ndarray, share: float) -> bool:
        return bool(np.all(np.abs(residual) <= share * (absolute + (relative + 8 * EPSILON) * np.abs(found))))

    if is_close(values, right := -sweeps.excess(values, reward, 1.0), 0.5):
        return True
    for correction, residual in _while_quick(lambda x: sweeps.excess(x, nothing, 0.0), right, budget):
        if is_close(found := values + correction, residual, 0.25):
            if not is_close(found, sweeps.excess(found, reward, 1.0), 0.5):  # rounding has drowned the small values
                return False
            values[:] = found
            return True
    return False


@kernel
def _sweep_back(
    graph: Graph, fixed: Any, source: Any, factor: float, values: Any, excess: Any, first: int, last: int
) -> None:
    new = len(graph.first_row) - 1  # where the new values begin
    for state in range(last - 1, first - 1, -1):
        total = values[state]
        if not fixed[state]:
            total = factor * source[state]
            for entry in range(graph.first_entry[state], graph.first_entry[state + 1]):
                target = graph.target[entry]
                total += graph.probability[entry] * values[target + new * ((state < target) & (target < last))]
        values[new + state], excess[state] = total, values[state] - total


@kernel
def _advance(solution: np.ndarray, residual: np.ndarray, length: float, step: np.ndarray, image: np.ndarray) -> None:
    for place in range(len(solution)):
        solution[place] += length * step[place]
        residual[place] -= length * image[place]


@kernel
def _turn(direction: np.ndarray, residual: np.ndarray, kept: float, damping: float, image: np.ndarray) -> None:
    for place in range(len(direction)):
        direction[place] = residual[place] + kept * (direction[place] - damping * image[place])


@kernel
def _worst(residual: np.ndarray, duration: np.ndarray) -> float:
    worst = 0.0
    for place in range(len(residual)):
        if residual[place] != 0:
            worst = max(worst, abs(residual[place]) / duration[place] if duration[place] > 0 else math.inf)
    return worst
