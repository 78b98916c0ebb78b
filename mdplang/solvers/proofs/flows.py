"""How far a chain's visits are from balancing.

If a run spends x(n) steps at node n, then what flows into n, entering(n) + sum over m of x(m) p(n | m), equals what
flows out of it. `astray` bounds the difference for any x. `recurrence` turns that into a bound on the error of x.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.solvers.proofs.rounding import EPSILON
from mdplang.support.native import kernel


class Flows(ABC):
    """Loops from a node to itself are left out, so that nothing cancels however rarely the node is left."""

    def __init__(self, chain: Process) -> None:
        self.chain, self.graph = chain, chain.graph
        self.leaving = np.zeros(chain.nodes)
        _leaving(chain.graph, self.leaving)

    def onward(self, visits: np.ndarray) -> np.ndarray:
        """What flows into each node from the others."""
        inward = np.zeros(self.chain.nodes)
        _onward(self.graph, visits, inward)
        return inward

    def astray(self, visits: np.ndarray, entering: np.ndarray | float) -> np.ndarray:
        """For each node, the most by which what flows in can differ from what flows out."""
        terms = np.diff(self.graph.first_entry).max()  # a row sums to 1 only to within so many roundings
        rounding = EPSILON * (np.bincount(self.graph.target, minlength=self.chain.nodes) + 2.0 * terms + 4)
        inward, outward = entering + self.onward(visits), self.leaving * visits
        return np.abs(inward - outward) + rounding * (inward + outward)

    @abstractmethod
    def visits(self, passing: np.ndarray, start: np.ndarray) -> np.ndarray:
        """How many steps a run spends at each of the `passing` nodes (a mask), which it leaves in the end."""

    @abstractmethod
    def stationary(self, label: np.ndarray) -> np.ndarray:
        """Within each closed class, numbers in proportion to the visits to its nodes. Other nodes have label -1."""


def busiest(weight: np.ndarray, label: np.ndarray) -> np.ndarray:
    """The state with most weight in each class, given each state's label."""
    weight, count = np.nan_to_num(weight[: len(label)]), label.max() + 1
    most, states = np.zeros(count + 1), np.zeros(count + 1, np.int64)
    np.maximum.at(most, label, weight)
    found = np.flatnonzero(weight == most[label])
    states[label[found]] = found
    return states[:count]


@kernel
def _leaving(graph: Graph, leaving: np.ndarray) -> None:
    for node in range(len(leaving)):
        for entry in range(graph.first_entry[graph.first_row[node]], graph.first_entry[graph.first_row[node + 1]]):
            leaving[node] += graph.probability[entry] if graph.target[entry] != node else 0.0


@kernel
def _onward(graph: Graph, visits: np.ndarray, inward: np.ndarray) -> None:
    for node in range(len(visits)):
        send(graph, node, visits[node], inward)


def send(graph: Graph, node: int, visits: float, inward: np.ndarray) -> None:
    if visits != 0:
        for entry in range(graph.first_entry[graph.first_row[node]], graph.first_entry[graph.first_row[node + 1]]):
            if graph.target[entry] != node:
                inward[graph.target[entry]] += visits * graph.probability[entry]
