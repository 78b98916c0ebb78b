"""Gauss-Seidel sweeps, which move values towards v = T v, one component after another, successors first.

Each node in turn takes the value that solves its own equation, given the others' values.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mdplang.solvers.proofs.components import Order
from mdplang.solvers.proofs.rounding import EPSILON
from mdplang.solvers.search.equations import Equations, allowance, residual, row_of
from mdplang.support.native import in_parallel, kernel
from mdplang.support.native.intrinsics import prefetch

AHEAD = 128  # entries
SKIMS = 4  # between two full sweeps
BURST_COST = 2.5  # of those skims and a full sweep, in full sweeps
DROWNING = 1e6  # a value that shrinks by this factor in one step has lost too many digits


def _pick(condition: bool, one: int, otherwise: int) -> int:
    """By arithmetic: which choice is best is so hard to foresee that a branch would often stall the processor."""
    return otherwise + (one - otherwise) * condition


def improve(equations: Equations, node: int) -> tuple[float, float, bool]:
    """Gives a node its best value. Returns the change, what is allowed, and whether the choice changed."""
    graph, is_state = equations.graph, node < len(equations.policy)
    current = chosen = row_of(equations, node)
    best = kept = -math.inf  # the changes that the best choice and the current one would make
    best_size = 0.0
    for row in range(graph.first_row[node], graph.first_row[node + 1]):
        if not is_state or equations.reward[row] > -math.inf:
            _fetch_ahead(equations, graph.first_entry[row + 1] - 1, False)
            change, size, _ = residual(equations, node, row)
            better = change > best
            kept = change if row == current else kept
            chosen = _pick(better, row, chosen)
            best = change if better else best
            best_size = size if better else best_size
    switches = best > kept + EPSILON * best_size  # only a real gain, or ties could go round for ever
    if is_state:
        equations.policy[node] = _pick(switches, chosen, current)
    equations.values[node] += best
    return abs(best), allowance(equations, node, best_size), switches


def _fetch_ahead(equations: Equations, entry: int, turned: bool) -> None:
    """Sweeps go through the entries from the last, unless turned, and mostly wait for their targets' values."""
    target = equations.graph.target
    prefetch(equations.values, target[min(entry + AHEAD, len(target) - 1) if turned else max(entry - AHEAD, 0)])


@kernel
def skim(equations: Equations, nodes: np.ndarray, turned: bool) -> None:
    """A sweep that only moves the values. Keeping no policy and measuring nothing makes it three times as fast."""
    graph, values = equations.graph, equations.values
    for step in range(len(nodes)):
        node = nodes[len(nodes) - 1 - step if turned else step]
        best, here = -math.inf, values[node]
        for row in range(graph.first_row[node], graph.first_row[node + 1]):
            # Differences, as in `residual`: a row with a leak sums to more than 1, and both must have one fixed point.
            change, loops = 0.0, False
            for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
                change += graph.probability[entry] * (values[graph.target[entry]] - here)
                _fetch_ahead(equations, entry, turned)
                loops |= graph.target[entry] == node
            worth = here + change
            if loops:
                worth = here + residual(equations, node, row)[0]
            elif node < len(equations.policy):
                worth = equations.reward[row] + equations.discount * worth
            best = worth if worth > best else best
        values[node] = best


def _sweep(equations: Equations, nodes: np.ndarray) -> tuple[float, int]:
    """Improves each node. Returns the worst change over what is allowed, and how many choices changed."""
    excess, switched = 0.0, 0
    for node in nodes:
        is_drowned = True
        while is_drowned:  # a step from a far larger value keeps few digits of the new one, so it is repeated
            value = abs(equations.values[node])
            change, allowed, switches = improve(equations, node)
            switched += switches
            if change > excess * allowed:
                excess = max(excess, change / allowed)
            is_drowned = value > DROWNING * abs(equations.values[node])
    return excess, switched


@kernel
def relax(equations: Equations, order: Order, phase: int, least: int, most: int) -> tuple[float, int]:
    """Gauss-Seidel on each component, in *bursts*: a few skims, except in the first, and then a full sweep. It makes up
    to `most` while they look like finishing soon, and up to `least` while they change choices.
    Returns the worst last change over what is allowed, and how many choices changed."""
    worst, switched = 0.0, 0
    for component in range(len(order.first) - 1):
        nodes = order.nodes[order.first[component] : order.first[component + 1]]
        excess = math.inf
        for burst in range(most):
            for number in range(SKIMS if burst and len(nodes) > 1 else 0):
                skim(equations, nodes, _is_turned(phase + burst, number))
            before, old = excess, equations.values[nodes[0]]
            excess, switches = _sweep(equations, nodes)
            switched += switches
            if len(nodes) == 1 and abs(old) <= 2 * abs(equations.values[nodes[0]]):
                excess = 0.0  # one step solves a lone node, unless the old value drowns the new
            if equations.stop[0] or not _goes_on(excess, before, burst < least and switches > 0):
                break
        worst = max(worst, excess)
    return worst, switched


def _is_turned(burst: int, number: int) -> bool:
    """Values mostly flow back towards the start, so only the first skim of every other burst goes the other way."""
    return number == 0 and burst % 2 == 0


def _goes_on(excess: float, before: float, is_choosing: bool) -> bool:
    """Whether choices still change, or six more bursts like the last should finish."""
    if excess <= 1:
        return False
    rate = min(excess / before, 1.0)
    return is_choosing or not excess * (rate * rate) * (rate * rate) * (rate * rate) > 1


def relax_in_halves(
    equations: Equations, order: Order, phase: int, least: int, most: int, threads: int
) -> tuple[float, int]:
    """`relax` for one large component. Each half is swept on its own copy of the values, so the two can overlap and
    give the same result if they do not."""
    views = [equations, equations._replace(values=equations.values.copy())]
    halves = np.array_split(order.nodes, 2)

    def both(work: Callable[[int], Any]) -> list:
        return in_parallel(work, [0, 1]) if threads > 1 else [work(0), work(1)]

    def sweep(work: Callable[..., Any], parts: list, *arguments: Any) -> list:
        found = both(lambda half: work(views[half], parts[half], *arguments))
        both(lambda half: _copy(halves[half], views[half].values, views[1 - half].values))
        return found

    excess, switched = math.inf, 0
    for burst in range(most):
        for number in range(SKIMS if burst else 0):
            sweep(skim, halves, _is_turned(phase + burst, number))
        excesses, switches = zip(*sweep(relax, [*map(Order.single, halves)], 0, 1, 1), strict=True)
        before, excess = excess, max(excesses)
        switched += sum(switches)
        if equations.stop[0] or not _goes_on(excess, before, burst < least and any(switches)):
            break
    return excess, switched


@kernel
def _copy(nodes: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    for place in range(len(nodes)):
        target[nodes[place]] = source[nodes[place]]
