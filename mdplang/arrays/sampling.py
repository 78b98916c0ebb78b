"""Draws where choices lead."""

from __future__ import annotations

import numpy as np

from mdplang.arrays.compiled import CompiledModel
from mdplang.arrays.process import Graph, Process
from mdplang.support.native import kernel


def draw_outcomes(
    compiled: CompiledModel, nodes: np.ndarray, choices: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Makes one choice in each of the graph's states. Returns the nodes that they lead to, and the signed rewards."""
    graph = compiled.process.graph
    rows = graph.first_row[nodes].astype(np.int64) + choices
    entries = draw_entries(compiled.process, rows, random)
    return graph.target[entries].astype(np.int64), compiled.drawn_reward(rows, entries)


def draw_entries(process: Process, choices: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each choice, numbered as in `Process.choices_of`, an entry that leads to a state or the end node."""
    entries = np.empty(len(choices), np.int64)
    uniforms = random.random((len(choices), 1 + len(process.layers)))  # a way down passes each layer at most once
    _descend(process.graph, process.end, np.ascontiguousarray(choices, np.int64), uniforms, entries)
    return entries


@kernel
def _descend(graph: Graph, end: int, choices: np.ndarray, uniforms: np.ndarray, entries: np.ndarray) -> None:
    for run in range(len(choices)):
        row = choices[run]
        for depth in range(uniforms.shape[1]):
            entry, last = int(graph.first_entry[row]), int(graph.first_entry[row + 1]) - 1
            left = uniforms[run, depth] - graph.probability[entry]
            while left >= 0 and entry < last:
                entry += 1
                left -= graph.probability[entry]
            entries[run] = entry
            if graph.target[entry] <= end:
                break
            row = int(graph.first_row[graph.target[entry]])
