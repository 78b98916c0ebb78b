"""The Bellman operator of a stored process. The backup of a choice is r + g * sum of p * v.

It has these forms, each for a reason:

- `sweep_states` sums p * v, which is the fastest way. Its rounding is a share of the values.
- `_advantages` sums p * (v - own value) and rounds up. Its rounding is a share of the differences, which is what a
  certificate needs.
- `expectation` takes a few rows in NumPy, so that showing one state's Q-values needs no pass over all states.
- `long_values` and `precise` repeat `_advantages` in numbers with more digits than doubles have.
- `search.equations.residual` divides out a node's loop to itself, for Gauss-Seidel. No bound depends on it.

`values` holds a number for every node: the states, 0 for the end node, and room for the chance nodes. A policy is the
number of a row for each state.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.arrays.runs import runs
from mdplang.solvers.operator import Change, Operator
from mdplang.solvers.proofs.rounding import EPSILON, TIE, TINY
from mdplang.support.native import in_parallel, kernel
from mdplang.support.native.intrinsics import prefetch

Answer = TypeVar("Answer")

ENTRIES_PER_THREAD = 150_000  # less work than this is not worth waking a thread for
ENTRIES_PER_CALL = 50_000_000  # so that Ctrl-C is heard


class StoredOperator(Operator):
    """Sweeps a process on several threads. No result depends on how many."""

    def __init__(self, process: Process, discount: float, threads: int) -> None:
        self.process, self.graph, self.discount, self.threads = process, process.graph, float(discount), threads
        self.states, self.reward = process.states, process.reward
        self.layers = list(pairwise((process.end + 1, *process.layers)))
        self._parts: dict[tuple[int, int], list[tuple[int, int]]] = {}

    @contextmanager
    def earning(self, reward: np.ndarray) -> Iterator[None]:
        """For a while, this is the operator with other rewards."""
        own, self.reward = self.reward, reward
        try:
            yield
        finally:
            self.reward = own

    def zeros(self) -> np.ndarray:
        return np.zeros(self.process.nodes)

    def padded(self, values: np.ndarray) -> np.ndarray:
        padded = self.zeros()
        padded[: self.states] = values
        return padded

    def by_state(self, array: np.ndarray) -> np.ndarray:
        return array[: self.states]

    def first_policy(self) -> np.ndarray:
        return self.graph.first_row[: self.states].copy()

    def greedy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self.sweep(self.reward, values, out, policy, False, self._states_at(time))

    def policy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self.sweep(self.reward, values, out, policy, True, self._states_at(time))

    def _states_at(self, time: int | None) -> int:
        return self.states if time is None else self.process.states_at(time)

    def q_values(self, values: np.ndarray, states: np.ndarray) -> np.ndarray:
        rows, _ = runs(self.graph.first_row, states)
        return self.reward[rows] + self.discount * self.expectation(rows)(values)

    @cached_property
    def rounding(self) -> float:
        return sum(error for error, _ in self._scanned) + 4 * TIE

    @property
    def row_rounding(self) -> float:
        """Bounds the error of one row's sum, relative to the sizes of its terms."""
        return max(error for error, _ in self._scanned)

    @cached_property
    def can_end(self) -> bool:
        return any(ends for _, ends in self._scanned)

    @cached_property
    def _scanned(self) -> list[tuple[float, bool]]:
        """For each layer, the relative error of its rows' sums, and whether one of them leads to the end node."""
        scan = partial(_scan_rows, self.graph, self.process.end)
        layers = [self.share(scan, *layer) for layer in [*self.layers, (0, self.states)]]
        return [(max(error for error, _ in parts), any(ends for _, ends in parts)) for parts in layers]

    @property
    def branching(self) -> float:
        """The entries that a sweep under a policy reads for each state, on average."""
        of_choices = int(self.graph.first_entry[self.process.choices])
        return of_choices / self.process.choices + (self.process.entries - of_choices) / self.states

    @property
    def cost_ratio(self) -> float:
        return self.process.entries / (self.branching * self.states)

    def share(self, work: Callable[[int, int], Answer], first: int, last: int) -> list[Answer]:
        """`work` on the nodes from `first` up to `last`, in parts with about as many entries each."""
        if (parts := self._parts.get((first, last))) is None:
            if len(self._parts) > 1000:
                self._parts.clear()
            parts = self._parts[first, last] = self._split(first, last)
        if len(parts) == 1:
            return [work(first, last)]
        batches = (parts[begin : begin + self.threads] for begin in range(0, len(parts), self.threads))
        return [answer for batch in batches for answer in in_parallel(lambda part: work(*part), batch)]

    def _split(self, first: int, last: int) -> list[tuple[int, int]]:
        first_row, first_entry = self.graph.first_row, self.graph.first_entry
        begin, end = int(first_entry[first_row[first]]), int(first_entry[first_row[last]])
        count = min(self.threads, (end - begin) // ENTRIES_PER_THREAD) * (1 + (end - begin) // ENTRIES_PER_CALL)
        if count < 2:
            return [(first, last)]
        rows = first_entry.searchsorted(np.linspace(begin, end, count + 1)[1:-1].astype(np.uint32))
        return list(pairwise([first, *first_row.searchsorted(rows.astype(np.uint32)).tolist(), last]))

    def fill_chance_nodes(self, values: np.ndarray) -> None:
        """Gives the chance nodes their values."""
        offset = self.process.choices - self.process.end - 1

        def work(first: int, last: int) -> None:
            _expect(self.graph, values, first + offset, values[first:last])

        for layer in self.layers:
            self.share(work, *layer)

    def sweep(
        self,
        reward: np.ndarray,
        values: np.ndarray,
        out: np.ndarray,
        policy: np.ndarray,
        follow: bool = False,
        states: int | None = None,
    ) -> Change:
        """Writes the first `states` new values to `out`: those of `policy` if `follow`, else the best, and then
        `policy` becomes the first choices that are best as far as rounding can tell."""
        self.fill_chance_nodes(values)

        def work(first: int, last: int) -> tuple[float, float, float, int]:
            return sweep_states(self.graph, reward, self.discount, values, out, policy, follow, first, last)

        lowest, highest, largest, switched = zip(
            *self.share(work, 0, self.process.states if states is None else states), strict=True
        )
        return Change(min(lowest), max(highest), max(largest), sum(switched))

    def sweep_in_place(
        self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, times: int, signs: bool
    ) -> tuple[float, bool]:
        """Many sweeps in one call, for a process so small that calls cost more than sweeps. With `signs`, only those
        are kept. Returns the largest size of a finite value on the way, and whether the last sweep changed nothing."""
        return _sweep_in_place(self.graph, self.process.reward, self.discount, values, spare, policy, times, signs)

    def expected(self, values: np.ndarray) -> np.ndarray:
        """For each choice, the mean value of where it leads."""
        self.fill_chance_nodes(values)
        means, first_row = np.empty(self.process.choices), self.graph.first_row

        def work(first: int, last: int) -> None:
            _expect(self.graph, values, first_row[first], means[first_row[first] : first_row[last]])

        self.share(work, 0, self.process.states)
        return means

    def expectation(self, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """`expected` for some rows. It costs in proportion to their entries, and to those of the chance nodes."""
        entries, lengths = runs(self.graph.first_entry, rows)
        target, probability = self.graph.target[entries], self.graph.probability[entries]

        def expected(values: np.ndarray) -> np.ndarray:
            self.fill_chance_nodes(values)
            return np.add.reduceat(probability * values[target], np.cumsum(lengths) - lengths)

        return expected

    def advantages(self, reward: np.ndarray, values: np.ndarray, sign: float = 1.0, out: Any = None) -> np.ndarray:
        """For each choice, a number that is certainly at least its reward, plus the discounted mean of where it leads,
        less the value of its state. Sums are of differences between values, so little is lost to rounding.
        With a `sign` of -1, the same for the opposite of that. A reward of -inf always gives -inf."""
        self.fill_chance_nodes(values)
        offsets = np.zeros(self.process.nodes if self.layers else 0)
        relative = self.row_rounding
        out = np.empty(self.process.choices) if out is None else out

        def work(first: int, last: int) -> None:
            _advantages(self.graph, reward, self.discount, relative, sign, values, offsets, out, first, last)

        for layer in [*self.layers, (0, self.process.states)]:
            self.share(work, *layer)
        return out


def mean(graph: Graph, row: int, values: np.ndarray) -> float:
    entry, last = graph.first_entry[row], graph.first_entry[row + 1]
    target, probability = graph.target, graph.probability
    total = 0.0
    while entry + 4 <= last:  # four at a time, as each addition to the total must wait for the one before
        total += (probability[entry] * values[target[entry]] + probability[entry + 1] * values[target[entry + 1]]) + (
            probability[entry + 2] * values[target[entry + 2]] + probability[entry + 3] * values[target[entry + 3]]
        )
        entry += 4
    while entry < last:
        total += probability[entry] * values[target[entry]]
        entry += 1
    return total


def _fetch(graph: Graph, reward: np.ndarray, soon: int, later: int) -> None:
    """A policy's rows are too scattered for the processor to foresee."""
    prefetch(graph.first_entry, later)
    prefetch(reward, later)
    first, last = graph.first_entry[soon], graph.first_entry[soon + 1] - 1
    prefetch(graph.target, first)
    prefetch(graph.target, last)
    prefetch(graph.probability, first)
    prefetch(graph.probability, (first + last) >> 1)
    prefetch(graph.probability, last)


@kernel
def _expect(graph: Graph, values: np.ndarray, first_row: int, out: np.ndarray) -> None:
    for place in range(len(out)):
        out[place] = mean(graph, first_row + place, values)


@kernel
def sweep_states(
    graph: Graph,
    reward: np.ndarray,
    discount: float,
    values: np.ndarray,
    out: np.ndarray,
    policy: np.ndarray,
    follow: bool,
    first: int,
    last: int,
) -> tuple[float, float, float, int]:
    lowest, highest, largest, switched = math.inf, -math.inf, 0.0, 0
    for state in range(first, last):
        if follow:
            _fetch(graph, reward, policy[min(state + 8, last - 1)], policy[min(state + 16, last - 1)])
            best = reward[policy[state]] + discount * mean(graph, policy[state], values)
        else:
            chosen, undefined = graph.first_row[state], False
            best = bar = -math.inf  # a later choice must pass the bar, so ties go to the first
            for row in range(graph.first_row[state], graph.first_row[state + 1]):
                later = discount * mean(graph, row, values)
                worth = reward[row] + later
                if worth > bar:
                    chosen, bar = row, worth + TIE * (abs(reward[row]) + abs(later))
                best = worth if worth > best else best
                undefined |= worth != worth  # NaN, from inf - inf
            best = math.nan if undefined and best < math.inf else best
            switched += policy[state] != chosen
            policy[state] = chosen
        out[state] = best
        change = best - values[state]
        lowest = change if change < lowest else lowest
        highest = change if change > highest else highest
        largest = abs(best) if largest < abs(best) < math.inf else largest
    return lowest, highest, largest, switched


@kernel
def _sweep_in_place(
    graph: Graph, reward: Any, discount: float, values: Any, spare: Any, policy: Any, times: int, signs: bool
) -> tuple[float, bool]:
    states, largest, steady = len(policy), 0.0, False
    for _ in range(times):
        for node in range(states + 1, len(values)):
            values[node] = mean(graph, graph.first_row[node], values)
        largest = max(largest, sweep_states(graph, reward, discount, values, spare, policy, False, 0, states)[2])
        steady = True
        for state in range(states):
            new = math.copysign(1.0, spare[state]) if signs and spare[state] != 0 else spare[state]
            steady, values[state] = steady and new == values[state], new
        if steady:
            break
    return largest, steady


@kernel
def _advantages(
    graph: Graph,
    reward: np.ndarray,
    discount: float,
    relative: float,
    sign: float,
    values: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Times `sign`, a chance node's exact value exceeds its entry in `values` by at most its entry in `offsets`."""
    for node in range(first, last):
        here = values[node]
        for row in range(graph.first_row[node], graph.first_row[node + 1]):
            if row < len(reward) and reward[row] == -math.inf:
                out[row] = -math.inf
                continue
            total, size, terms = 0.0, 0.0, 0
            for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
                step = sign * (values[graph.target[entry]] - here)
                offset = offsets[graph.target[entry]] if len(offsets) else 0.0
                total += graph.probability[entry] * (step + offset)
                size += graph.probability[entry] * (abs(step) + abs(offset))
                terms += step != 0 or offset != 0
            if row < len(reward):
                total = sign * reward[row] + discount * total - (1 - discount) * sign * here
                size = abs(reward[row]) + discount * size + (1 - discount) * abs(here)
                terms += discount < 1 and here != 0
                out[row] = total + relative * (size + TINY * (terms > 0))
            else:
                offsets[node] = total + relative * (size + TINY * (terms > 0))


@kernel
def _scan_rows(graph: Graph, end: int, first: int, last: int) -> tuple[float, bool]:
    error, ends = 0.0, False
    for row in range(graph.first_row[first], graph.first_row[last]):
        total = other = 0.0  # two sums, so that the additions overlap
        for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
            total, other = other, total + graph.probability[entry]
            ends |= graph.target[entry] == end
        error = max(error, abs(total + other - 1) + EPSILON * (graph.first_entry[row + 1] - graph.first_entry[row]))
    return error + 4 * EPSILON, ends
