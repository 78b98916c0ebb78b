"""What the graph alone decides, whatever the probabilities are.

The attractor of some seeds is the least set that holds them, and each node of which some row (`reach`) or every row
(`forced`) may lead into the set. Seeds are reached with probability 1 (`almost_surely`) from the greatest set that can
reach them by rows that stay in it. An end component is a set of nodes, with rows that stay in it and connect it
strongly. With probability 1 a run either ends or stays in an end component.

Sets of nodes and of rows are boolean masks. A chance node is treated as a state with one choice.
"""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.solvers.proofs.backups import StoredOperator, mean
from mdplang.solvers.proofs.components import components
from mdplang.support.native import kernel, require_memory
from mdplang.support.native.intrinsics import prefetch

AHEAD = 8  # nodes
PLAIN_ROUNDS = 3  # of a search that shrinks the graph; few models need more


class Sources(NamedTuple):
    """The graph backwards: for each node, the rows that lead to it."""

    first: np.ndarray
    row: np.ndarray


class Reach(NamedTuple):
    distance: np.ndarray  # int32 for each node: how many rows away the seeds are, or -1
    via: np.ndarray  # uint32 for each node reached: a row that leads nearer
    untouched: np.ndarray  # the given rows that lead to no node reached

    @property
    def nodes(self) -> np.ndarray:
        return self.distance >= 0


class EndComponents(NamedTuple):
    """The maximal end components: sets of nodes in which a run can stay for ever, and visit every one."""

    label: np.ndarray  # for each node, the number of its component, or -1
    rows: np.ndarray  # those that stay in their node's component
    number: int  # of components


class _Searches(NamedTuple):
    """Many small searches. Each array has a place for every node."""

    queued: np.ndarray  # bool: is still to be searched from
    queue: np.ndarray
    seen: np.ndarray  # the number of the last search that found the node
    found: np.ndarray  # the nodes of this search


class GraphAnalysis:
    """Answers questions about a process's graph."""

    def __init__(self, process: Process, threads: int) -> None:
        self.process, self.graph, self.threads = process, process.graph, threads

    @cached_property
    def owner(self) -> np.ndarray:
        """The node of each row."""
        owner = np.empty(len(self.graph.first_entry) - 1, np.int32)
        _repeat(self.graph, np.arange(self.process.nodes, dtype=np.int32), owner)
        return owner

    @property
    def chooser(self) -> np.ndarray:
        """The state of each choice."""
        return self.owner[: self.process.choices]

    @cached_property
    def sources(self) -> Sources:
        require_memory(4 * self.process.entries + 24 * self.process.nodes, "analysing the model's graph")
        sources = Sources(np.zeros(self.process.nodes + 2, np.uint32), np.empty(self.process.entries, np.uint32))
        _reverse(self.graph, sources)
        return sources

    @cached_property
    def moving(self) -> np.ndarray:
        """The rows that can leave their node."""
        return ~self.within(np.arange(self.process.nodes, dtype=np.int32), self.rows())

    def release(self) -> None:
        """Frees what was worked out, as it is large and easy to work out again."""
        for name in ("owner", "sources", "moving"):
            self.__dict__.pop(name, None)

    def by_choice(self, numbers: np.ndarray, out: np.ndarray) -> np.ndarray:
        """For each choice, its state's number."""
        _repeat(self.graph, numbers, out)
        return out

    def rows(self, choices: np.ndarray | bool = True) -> np.ndarray:
        """Some choices, by mask, with the rows of all chance nodes."""
        rows = np.ones(len(self.graph.first_entry) - 1, bool)
        rows[: self.process.choices] = choices
        return rows

    def nodes(self, states: np.ndarray | bool = False, end: bool = False) -> np.ndarray:
        """Some states, by mask, and perhaps the end node."""
        nodes = np.zeros(self.process.nodes, bool)
        nodes[: self.process.states], nodes[self.process.end] = states, end
        return nodes

    def owning(self, rows: np.ndarray) -> np.ndarray:
        """The nodes that have one of the rows, or one of the choices."""
        return self._count(rows) > 0

    def _count(self, rows: np.ndarray) -> np.ndarray:
        counts = np.zeros(self.process.nodes, np.int32)
        _count(self.graph, rows, counts if len(rows) > self.process.choices else counts[: self.process.states])
        return counts

    def first_choices(self) -> np.ndarray:
        """The policy that takes every state's first choice."""
        return self.graph.first_row[: self.process.states].copy()

    def first(self, rows: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """The policy that takes each state's first choice among `rows`, and failing that follows `otherwise`."""
        policy = otherwise.astype(np.uint32)
        _first(self.graph, rows, policy)
        return policy

    def within(self, label: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that lead only to nodes with their own node's label, which is not -1."""
        inside = rows.copy()
        _confine(self.graph, label, inside)
        return inside

    def reach(self, seeds: np.ndarray, rows: np.ndarray) -> Reach:
        """The nodes from which some use of the rows may lead to a seed."""
        return self._attract(seeds, rows, np.ones(self.process.nodes, np.int32))

    def forced(self, seeds: np.ndarray, rows: np.ndarray) -> Reach:
        """The nodes from which every use of the rows may lead to a seed."""
        return self._attract(seeds, rows, self._count(rows))

    def _attract(self, seeds: np.ndarray, rows: np.ndarray, needed: np.ndarray) -> Reach:
        nodes = self.process.nodes
        reach = Reach(seeds.astype(np.int32) - 1, np.zeros(nodes, np.uint32), rows.copy())
        if seeds.any():
            _attract(self.sources, self.owner, needed, reach, np.empty(nodes, np.uint32))
        return reach

    def almost_surely(self, seeds: np.ndarray, rows: np.ndarray, able: np.ndarray | None = None) -> np.ndarray:
        """The nodes from which the rows can lead to a seed with probability 1. `able` is their `reach`, if known."""
        lost, rows, rounds = np.zeros_like(seeds), rows & ~seeds[self.owner], 0
        hopeless = ~(self.reach(seeds, rows).nodes if able is None else able)
        while not np.array_equal(lost, hopeless):
            moves = rows & self.moving  # a row that stays put is no way to avoid a hopeless node
            doomed = self.forced(hopeless, moves)
            lost = doomed.nodes
            if np.array_equal(doomed.untouched, moves):
                break
            fewer, rounds = (doomed.untouched | rows & ~moves) & ~lost[self.owner], rounds + 1
            rows = self._peeled(rows, fewer, seeds, rounds)
            hopeless = ~self.reach(seeds, rows).nodes
        return ~lost

    def _peeled(self, before: np.ndarray, rows: np.ndarray, exempt: np.ndarray, rounds: int) -> np.ndarray:
        """The rows, less those that lead into a small trap without an exempt node. Looks near the nodes that have just
        lost a row. Without this, a long line of traps would take a search of the whole graph for each."""
        if rounds > PLAIN_ROUNDS:
            nodes, budget = self.process.nodes, min(4**rounds, 4 * math.isqrt(self.process.entries))
            searches = _Searches(self.owning(before & ~rows), *(np.zeros(nodes, np.int64) for _ in range(3)))
            _peel(self.graph, self.sources, self.owner, rows, exempt, budget, searches)
        return rows

    def keeping(self, nodes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that start among the nodes and stay there."""
        return self.within(nodes.astype(np.int32) - 1, rows)

    def toward(self, seeds: np.ndarray, rows: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """A policy that may lead to a seed wherever the rows can; elsewhere, and at the seeds, it is `otherwise`.
        It takes the first choice that brings the seeds nearer on average, if there is one."""
        states = self.process.states
        reach = self.reach(seeds, rows)
        away = reach.distance[:states] > 0
        if not away.any():
            return otherwise
        distance = np.where(reach.nodes, reach.distance, float(self.process.nodes))
        wanted = np.where(away, distance[:states] - 1e-3, -1.0)
        policy = np.where(away, reach.via[:states], otherwise)
        del reach
        operator = StoredOperator(self.process, 1.0, self.threads)
        operator.fill_chance_nodes(distance)
        operator.share(partial(_first_nearer, self.graph, rows, distance, wanted, policy), 0, states)
        return policy

    def end_components(self, rows: np.ndarray) -> EndComponents:
        """The maximal end components of the rows."""
        label, rounds = np.full(self.process.nodes, -1, np.int32), 0
        if rows[: self.process.choices].any():  # often there is no loop, which this shows far sooner than a search
            rows = self.forced(~self.owning(rows), rows).untouched
        while rows[: self.process.choices].any():
            label = components(self.process, rows)
            inside = self.within(label, rows)
            if np.array_equal(inside, rows):
                break
            before, rows, rounds = rows, inside, rounds + 1
            if (moves := inside & self.moving).any():  # a node that cannot move on is no part of a larger component
                rows = self.forced(~self.owning(moves), moves).untouched | inside & ~moves
            rows = self._peeled(before, rows, self.nodes(), rounds)
        else:
            return EndComponents(np.full_like(label, -1), np.zeros_like(rows), 0)
        members = self.owning(rows)
        used = np.zeros(label.max() + 1, bool)
        used[label[members]] = True
        return EndComponents(np.where(members, np.cumsum(used, dtype=np.int32)[label] - 1, -1), rows, int(used.sum()))


@kernel
def _reverse(graph: Graph, sources: Sources) -> None:
    for entry in range(len(graph.target)):
        sources.first[graph.target[entry] + 2] += 1
    for place in range(2, len(sources.first)):
        sources.first[place] += sources.first[place - 1]
    for row in range(len(graph.first_entry) - 1):
        for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
            sources.row[sources.first[graph.target[entry] + 1]] = row
            sources.first[graph.target[entry] + 1] += 1


@kernel
def _repeat(graph: Graph, numbers: np.ndarray, out: np.ndarray) -> None:
    for node in range(len(numbers)):
        for row in range(graph.first_row[node], graph.first_row[node + 1]):
            out[row] = numbers[node]


@kernel
def _count(graph: Graph, rows: np.ndarray, counts: np.ndarray) -> None:
    for node in range(len(counts)):
        for row in range(graph.first_row[node], graph.first_row[node + 1]):
            counts[node] += rows[row]


@kernel
def _first(graph: Graph, rows: np.ndarray, policy: np.ndarray) -> None:
    for state in range(len(policy)):
        for row in range(graph.first_row[state], graph.first_row[state + 1]):
            if rows[row]:
                policy[state] = row
                break


@kernel
def _first_nearer(
    graph: Graph, rows: np.ndarray, distance: np.ndarray, wanted: np.ndarray, policy: np.ndarray, first: int, last: int
) -> None:
    for state in range(first, last):
        for row in range(graph.first_row[state], graph.first_row[state + 1]):
            if rows[row] and mean(graph, row, distance) < wanted[state]:
                policy[state] = row
                break


@kernel
def _confine(graph: Graph, label: np.ndarray, rows: np.ndarray) -> None:
    for node in range(len(label)):
        for row in range(graph.first_row[node], graph.first_row[node + 1]):
            if rows[row]:
                inside = label[node] >= 0
                for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
                    inside &= label[graph.target[entry]] == label[node]
                rows[row] = inside


@kernel
def _attract(sources: Sources, owner: np.ndarray, needed: np.ndarray, reach: Reach, queue: np.ndarray) -> None:
    """Breadth first from the seeds: a node joins once `needed` of its rows lead to nodes that have joined."""
    done = queued = 0
    for node in range(len(queue)):
        if reach.distance[node] == 0:
            queue[queued] = node
            queued += 1
    while done < queued:
        _fetch_ahead(sources, owner, queue, done, queued)
        node = queue[done]
        done += 1
        for place in range(sources.first[node], sources.first[node + 1]):
            row = sources.row[place]
            if reach.untouched[row]:
                reach.untouched[row] = False
                source = owner[row]
                needed[source] -= 1
                if needed[source] == 0 and reach.distance[source] < 0:
                    reach.distance[source], reach.via[source] = reach.distance[node] + 1, row
                    queue[queued] = source
                    queued += 1


def _fetch_ahead(sources: Sources, owner: np.ndarray, queue: np.ndarray, done: int, queued: int) -> None:
    """Each look-up of the search needs the one before, so each is asked for some nodes earlier than the next."""
    if done + 3 * AHEAD < queued:
        prefetch(sources.first, queue[done + 3 * AHEAD])
        prefetch(sources.row, sources.first[queue[done + 2 * AHEAD]])
        prefetch(owner, sources.row[min(sources.first[queue[done + AHEAD]], len(sources.row) - 1)])


@kernel
def _peel(
    graph: Graph,
    sources: Sources,
    owner: np.ndarray,
    rows: np.ndarray,
    exempt: np.ndarray,
    budget: int,
    searches: _Searches,
) -> None:
    done, queued, nodes = 0, 0, len(searches.queue)
    for node in range(nodes):
        if searches.queued[node]:
            searches.queue[queued] = node
            queued += 1
    while done < queued:
        start = searches.queue[done % nodes]
        done, searches.queued[start] = done + 1, False
        for member in range(_trap(graph, rows, exempt, budget, searches, start, done)):
            for place in range(sources.first[searches.found[member]], sources.first[searches.found[member] + 1]):
                row = sources.row[place]
                if rows[row] and searches.seen[owner[row]] != done:
                    rows[row] = False
                    if not searches.queued[owner[row]]:
                        searches.queue[queued % nodes], searches.queued[owner[row]] = owner[row], True
                        queued += 1


def _trap(
    graph: Graph, rows: np.ndarray, exempt: np.ndarray, budget: int, searches: _Searches, start: int, number: int
) -> int:
    """Finds the nodes that `start` leads to. Returns how many, or 0 if one is exempt or the budget runs out."""
    searches.found[0], searches.seen[start], done, count = start, number, 0, 1
    while done < count:
        node, done = searches.found[done], done + 1
        first, last = graph.first_row[node], graph.first_row[node + 1]
        budget -= graph.first_entry[last] - graph.first_entry[first]
        if budget < 0 or exempt[node]:
            return 0
        for row in range(first, last):
            for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
                if rows[row] and searches.seen[graph.target[entry]] != number:
                    searches.found[count], searches.seen[graph.target[entry]] = graph.target[entry], number
                    count += 1
    return count
