"""Multiplies the chance nodes out, so that each choice is one distribution over the states and the end node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdplang.arrays.process import LEAST_PROBABILITY, MOST_INDICES, Graph, Process
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError
from mdplang.support.native import kernel, require_memory

SAMPLE_SIZES = (16, 256)  # of choices, to estimate the size; the larger is for narrow rows
ENTRIES_AT_ONCE = 1 << 21


class Scratch(NamedTuple):
    mass: np.ndarray  # float64 for each node; all 0 between rows
    heap: np.ndarray  # uint32: the nodes that have mass, the highest first


def flatten(process: Process, bytes_per_entry: int = 12) -> Graph:
    """The graph without chance nodes. A row's targets are distinct and ascending.

    Refuses, before it does the work, if `bytes_per_entry` for each flat entry would not fit in memory.
    """
    if not process.layers and _ascends(process.graph):
        require_room(process.entries, process.entries, bytes_per_entry)
        return process.graph
    scratch, choices = _scratch(process), np.arange(process.choices, dtype=np.uint32)
    for size in SAMPLE_SIZES:
        sample = choices[:: len(choices) // size | 1].copy()
        width = _first_entries(process, scratch, sample, 1)[-1] / len(sample)
        if width * SAMPLE_SIZES[-1] > ENTRIES_AT_ONCE:
            break
    require_room(width * len(choices) / 2, width * len(choices), bytes_per_entry)
    step = max(1, int(ENTRIES_AT_ONCE / width))
    first_entry = _first_entries(process, scratch, choices, step)
    require_room(first_entry[-1], first_entry[-1], bytes_per_entry)
    target, probability = _entries(process, scratch, choices, first_entry, step)
    return Graph(process.graph.first_row[: process.states + 2], first_entry.astype(np.uint32), target, probability)


def outcomes(process: Process, choices: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The targets and probabilities of a few choices, numbered as in `Process.choices_of`. Quick on any model."""
    scratch, rows = _scratch(process), np.array(choices, np.uint32)
    first_entry = _first_entries(process, scratch, rows, 1)
    target, probability = _entries(process, scratch, rows, first_entry, 1)
    return [(target[a:b], probability[a:b]) for a, b in zip(first_entry, first_entry[1:], strict=False)]


def require_room(least: float, likely: float, bytes_per_entry: int) -> None:
    """Refuses a flat matrix of `likely` entries if even `least` of them are too many."""
    what = f"a flat matrix of about {likely:,.0f} transitions"
    hint = "export a smaller instance of the model; solving it needs no flat matrix"
    if least > MOST_INDICES:
        raise LimitError(f"{what} is past the limit of {MOST_INDICES:,}", hint=hint)
    require_memory(least * bytes_per_entry, what, hint)


def _ascends(graph: Graph) -> bool:
    rises = graph.target[1:] > graph.target[:-1]
    rises[graph.first_entry[1:-1] - 1] = True  # from one row to the next
    return bool(rises.all())


def _scratch(process: Process) -> Scratch:
    return Scratch(np.zeros(process.nodes), np.empty(process.nodes, np.uint32))


def _first_entries(process: Process, scratch: Scratch, rows: np.ndarray, step: int) -> np.ndarray:
    bounds = np.zeros(len(rows) + 1, np.int64)
    for first in range(0, len(rows), step):
        part = rows[first : first + step]
        _spread(process.graph, process.end, scratch, part, bounds[first:], np.empty(0, np.uint32), np.empty(0))
    return bounds


def _entries(
    process: Process, scratch: Scratch, rows: np.ndarray, bounds: np.ndarray, step: int
) -> tuple[np.ndarray, np.ndarray]:
    target, probability = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1])
    for first in range(0, len(rows), step):
        progress.report(f"flattening: {first:,} of {len(rows):,} choices")
        _spread(process.graph, process.end, scratch, rows[first : first + step], bounds[first:], target, probability)
    return target, probability


@kernel
def _spread(
    graph: Graph,
    end: int,
    scratch: Scratch,
    rows: np.ndarray,
    bounds: np.ndarray,
    target: np.ndarray,
    probability: np.ndarray,
) -> None:
    """With no room in `target` it fills in `bounds`; otherwise it writes each row's entries between its bounds.

    A chance node leads only to lower nodes, so the highest node that has mass has all that it will get.
    """
    for index in range(len(rows)):
        size, count = _pass_on(graph, scratch, 0, rows[index], 1.0), 0
        while size > 0:
            node = scratch.heap[0]
            mass = scratch.mass[node]
            scratch.mass[node] = 0.0
            size -= 1
            _sink(scratch.heap, size, scratch.heap[size])
            if node > end:
                size = _pass_on(graph, scratch, size, graph.first_row[node], mass)
                continue
            count += 1
            if len(target) > 0:
                target[bounds[index + 1] - count] = node
                probability[bounds[index + 1] - count] = min(mass, 1.0)
        bounds[index + 1] = bounds[index] + count


def _pass_on(graph: Graph, scratch: Scratch, size: int, row: int, mass: float) -> int:
    """Shares mass among a row's targets, and returns the heap's new size."""
    for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
        node = graph.target[entry]
        if scratch.mass[node] == 0.0:
            hole = size
            while hole > 0 and scratch.heap[(hole - 1) >> 1] < node:
                scratch.heap[hole] = scratch.heap[(hole - 1) >> 1]
                hole = (hole - 1) >> 1
            scratch.heap[hole] = node
            size += 1
        scratch.mass[node] += max(mass * graph.probability[entry], LEAST_PROBABILITY)
    return size


def _sink(heap: np.ndarray, size: int, node: int) -> None:
    """Puts `node` in the place of the heap's top."""
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += child + 1 < size and heap[child + 1] > heap[child]
        if heap[child] < node:
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = node
