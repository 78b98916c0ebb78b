"""The smallest layer of nodes that carries a policy's equations.

A step leads from a state down through the layers of chance nodes to a state. So a cut between two layers meets every
cycle, and the values of the nodes just past it, the *carriers*, settle those of all others, the *passing* nodes.
Where a state holds a draw that is made afresh at each step, the carriers are far fewer than the states.
"""

from __future__ import annotations

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.solvers.proofs.components import Order
from mdplang.support.native import kernel

SAVING = 4  # states for each carrier; with fewer, little is saved and the equations left may be far denser


def carriers_last(process: Process, order: Order, policy: np.ndarray) -> tuple[Order, np.ndarray]:
    """The order with each component's passing nodes first, successors first, and how many each component has."""
    nodes, count = order.nodes, len(order.first) - 1
    unchanged = order, np.zeros(count, np.uint32)
    if not process.layers or count == len(nodes):
        return unchanged
    highest = np.zeros(process.nodes, np.uint32)
    _highest_sources(process.graph, policy, nodes, highest)
    highest = highest[nodes]
    cuts = np.array([process.end + 1, *process.layers], np.uint32)
    cut = min(cuts, key=lambda cut: np.count_nonzero((nodes < cut) & (cut <= highest)))
    carries = (nodes < cut) & (cut <= highest)
    if SAVING * np.count_nonzero(carries) > np.count_nonzero(nodes < process.states):
        return unchanged
    layer = cuts.searchsorted(nodes, "right")  # 0 for a state
    rank = np.where(carries, 2 * len(cuts), layer + len(cuts) * (nodes < cut))
    component = np.repeat(np.arange(count), np.diff(order.first))
    ranked = nodes[np.argsort(component * (2 * len(cuts) + 1) + rank, kind="stable")]
    return Order(ranked, order.first), np.bincount(component[~carries], minlength=count).astype(np.uint32)


@kernel
def _highest_sources(graph: Graph, policy: np.ndarray, nodes: np.ndarray, highest: np.ndarray) -> None:
    """For each node, the highest of the `nodes` that leads to it. States count as above every layer."""
    for place in range(len(nodes)):
        node = nodes[place]
        row = policy[node] if node < len(policy) else graph.first_row[node]
        height = len(highest) if node < len(policy) else node
        for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
            if graph.target[entry] != node:
                highest[graph.target[entry]] = max(highest[graph.target[entry]], height)
