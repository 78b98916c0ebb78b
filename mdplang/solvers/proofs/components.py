"""Strongly connected components, by Tarjan's depth-first search.

Two nodes are in one component if each leads to the other. The components form a graph with no cycle, so their
equations can be solved one component at a time, successors first.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.support.native import kernel

UNSEEN = -1
FIRST_VISIT = -(2**31)
ALL_ROWS, NO_POLICY = np.empty(0, bool), np.empty(0, np.uint32)


class Order(NamedTuple):
    """Nodes by component. A component leads only to itself, to earlier ones, and to nodes that are not listed."""

    nodes: np.ndarray  # uint32
    first: np.ndarray  # uint32 place in `nodes`, for each component and one past the last

    @classmethod
    def single(cls, nodes: np.ndarray) -> Order:
        """The nodes as one component."""
        return cls(nodes, np.array([0, len(nodes)], np.uint32))

    @property
    def largest(self) -> int:
        return int(np.diff(self.first).max())

    def batches(self, size: int) -> list[Order]:
        """Runs of components with fewer than `size` nodes in all, and single components."""
        spanning = self.first.searchsorted(np.arange(size, len(self.nodes), size, dtype=np.uint32))
        cuts = sorted({0, *(spanning - 1).tolist(), *spanning.tolist(), len(self.first) - 1})
        first = self.first
        return [Order(self.nodes[first[a] : first[b]], first[a : b + 1] - first[a]) for a, b in pairwise(cuts)]


class _Stack(NamedTuple):
    """The path of a depth-first search, and the nodes that it has left but not yet put in a component."""

    node: np.ndarray
    row: np.ndarray
    entry: np.ndarray
    number: np.ndarray
    waiting: np.ndarray


def components(process: Process, rows: np.ndarray) -> np.ndarray:
    """Each node's component in the graph of the `rows` (a mask).
    The end node, and chance nodes that no state leads to, get -1."""
    marks = np.full(process.nodes, UNSEEN, np.int32)
    marks[process.end] = 0
    _tarjan(process.graph, rows, NO_POLICY, _backwards(process), marks, _stack(process.nodes))
    marks[process.end] = -1
    return marks


def decomposed(graph: Graph, nodes: np.ndarray, marks: np.ndarray, rows: np.ndarray, policy: np.ndarray) -> Order:
    """The components among some nodes, under some `rows` and a `policy`. Within one, nodes stay in their order.
    It costs nothing for other nodes: `marks` is scratch room, an int32 for each node, and none negative."""
    marks[nodes] = UNSEEN
    return _grouped(marks, _tarjan(graph, rows, policy, nodes, marks, _stack(len(nodes))), nodes)


def _stack(depth: int) -> _Stack:
    return _Stack(*(np.empty(depth, np.int32) for _ in _Stack._fields))


def _backwards(process: Process) -> np.ndarray:
    return np.arange(process.states - 1, -1, -1, dtype=np.uint32)


def _grouped(group: np.ndarray, count: int, sequence: np.ndarray) -> Order:
    if count == 1:
        return Order.single(sequence)
    nodes, first = np.empty_like(sequence), np.zeros(count + 2, np.uint32)
    _group(group, sequence, nodes, first)
    return Order(nodes, first[:-1])


def sequence(process: Process) -> np.ndarray:
    """The states from last to first, each chance node just ahead of the first that needs it. States are numbered
    breadth first, so neighbours stay close: good for the cache, and for keeping an elimination sparse."""
    if not process.layers:
        return _backwards(process)
    user = np.arange(process.nodes, dtype=np.int32)
    _last_users(process.graph, process.states, user)
    chance_first = np.concatenate([np.arange(process.end + 1, process.nodes, dtype=np.uint32), _backwards(process)])
    return _grouped(process.states - 1 - user, process.states + 1, chance_first).nodes


@kernel
def _last_users(graph: Graph, states: int, user: np.ndarray) -> None:
    for node in range(states, len(user)):
        user[node] = -1
    for step in range(len(user)):
        node = step if step < states else len(user) - 1 - (step - states)
        for entry in range(graph.first_entry[graph.first_row[node]], graph.first_entry[graph.first_row[node + 1]]):
            if graph.target[entry] > states:
                user[graph.target[entry]] = max(user[graph.target[entry]], user[node])


@kernel
def _group(group: np.ndarray, sequence: np.ndarray, nodes: np.ndarray, first: np.ndarray) -> None:
    for place in range(len(sequence)):
        first[group[sequence[place]] + 2] += 1
    for place in range(2, len(first)):
        first[place] += first[place - 1]
    for place in range(len(sequence)):
        free = group[sequence[place]] + 1
        nodes[first[free]] = sequence[place]
        first[free] += 1


def _rows(graph: Graph, policy: np.ndarray, node: int) -> tuple[int, int]:
    if node < len(policy):
        return policy[node], policy[node] + 1
    return graph.first_row[node], graph.first_row[node + 1]


@kernel
def _tarjan(
    graph: Graph, rows: np.ndarray, policy: np.ndarray, roots: np.ndarray, marks: np.ndarray, stack: _Stack
) -> int:
    """A node's mark is `UNSEEN`, then the earliest visit that it is known to reach, and at last its component.
    Visits count up from far below 0, so a finished node is never the earliest. Returns how many components."""
    count, waiting, visit = 0, 0, FIRST_VISIT
    for place in range(len(roots)):
        depth, child = 0, roots[place]
        if marks[child] != UNSEEN:
            continue
        node = row = last = entry = number = lowest = 0
        while depth >= 0:
            if child >= 0:
                node, number, lowest, marks[child] = child, visit, visit, visit
                row, last = _rows(graph, policy, node)
                entry, visit, child = graph.first_entry[row], visit + 1, -1
            while child < 0 and row < last:
                if entry < graph.first_entry[row + 1] and (len(rows) == 0 or rows[row]):
                    mark = marks[graph.target[entry]]
                    child = graph.target[entry] if mark == UNSEEN else -1
                    lowest, entry = min(lowest, mark), entry + 1
                else:
                    row += 1
                    entry = graph.first_entry[row]
            marks[node] = lowest
            if child >= 0:
                stack.node[depth], stack.row[depth], stack.entry[depth], stack.number[depth] = node, row, entry, number
                depth += 1
                continue
            if lowest == number:
                while waiting > 0 and marks[stack.waiting[waiting - 1]] >= number:
                    waiting -= 1
                    marks[stack.waiting[waiting]] = count
                marks[node] = count
                count += 1
            else:
                stack.waiting[waiting] = node
                waiting += 1
            depth -= 1
            if depth >= 0:
                node = stack.node[depth]
                row = stack.row[depth]
                entry = stack.entry[depth]
                number = stack.number[depth]
                lowest, last = min(lowest, marks[node]), _rows(graph, policy, node)[1]
    return count
