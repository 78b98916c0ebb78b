"""The Bellman equations v = T v as the search's kernels take them, and how far one node is from meeting its own."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Graph
from mdplang.solvers.proofs.rounding import EPSILON, TINY


class Equations(NamedTuple):
    """The Bellman equations, the candidate, and how closely it should meet them."""

    graph: Graph
    reward: np.ndarray
    discount: float
    values: np.ndarray
    policy: np.ndarray
    relative: float  # a node's residual may be this times its value,
    absolute: np.ndarray  # plus this: one number for all, or one for each node
    stop: np.ndarray  # set from another thread to end the work


def residual(equations: Equations, node: int, row: int) -> tuple[float, float, float]:
    """How far a row would move its node's value if repeated until it leaves, the size of the terms, and the chance
    of leaving."""
    graph, here = equations.graph, equations.values[node]
    total = size = leaving = 0.0
    for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
        weight = graph.probability[entry] if graph.target[entry] != node else 0.0
        there = equations.values[graph.target[entry]]
        total += weight * (there - here)
        size += weight * abs(there)
        leaving += weight
    if node < len(equations.policy):
        total = equations.reward[row] + equations.discount * total - (1 - equations.discount) * here
        size = abs(equations.reward[row]) + equations.discount * size
        leaving = (1 - equations.discount) + equations.discount * leaving
    if leaving == 1:  # the usual case, spared a slow division
        return total, size + abs(here), leaving
    if leaving == 0:
        return -math.inf, 0.0, 0.0
    repeats = 1 / max(leaving, TINY)
    return total * repeats, size * repeats + abs(here), leaving


def allowance(equations: Equations, node: int, size: float) -> float:
    absolute = equations.absolute[node if len(equations.absolute) > 1 else 0]
    return absolute + equations.relative * abs(equations.values[node]) + 2 * EPSILON * (size + 4 * TINY)


def row_of(equations: Equations, node: int) -> int:
    return equations.policy[node] if node < len(equations.policy) else equations.graph.first_row[node]
