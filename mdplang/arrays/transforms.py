"""Processes made from other processes. States keep their numbers, and chance nodes stay shared."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.arrays.process import Graph, Process
from mdplang.support.native import kernel, require_memory


def averaged(process: Process) -> Process:
    """The chain in which a state's choices become one, all equally likely."""
    graph, states = process.graph, process.states
    first_choice = graph.first_row[: states + 1]
    first_entry = np.concatenate([graph.first_entry[first_choice], graph.first_entry[process.choices + 1 :]])
    require_memory(16 * process.entries, "averaging the actions")
    probability = graph.probability.copy()
    probability[: first_entry[states]] /= np.repeat(np.diff(first_choice), np.diff(first_entry[: states + 1]))
    chain = Graph(_first_rows(process, np.arange(states + 1)), first_entry, graph.target, probability)
    return replace(process, graph=chain, reward=average_choices(process, process.reward))


def average_choices(process: Process, amounts: np.ndarray) -> np.ndarray:
    """For each state, the mean of its choices' amounts."""
    first_choice = process.graph.first_row[: process.states + 1]
    return np.add.reduceat(amounts, first_choice[:-1]) / np.diff(first_choice)


def following(process: Process, policy: np.ndarray) -> Process:
    """The chain of a policy, whose choices count from 0 within each state. At a -1 the run ends with nothing."""
    rows = np.where(policy < 0, jump(process.end), process.graph.first_row[: process.states] + policy.astype(np.int64))
    return rewired(
        process, rows, np.arange(process.states + 1), np.where(policy < 0, 0.0, process.reward[rows.clip(0)])
    )


def jump(node: np.ndarray | int) -> np.ndarray:
    """Stands in `rewired` for a new choice that leads straight to `node`."""
    return ~np.asarray(node, np.int64)


def rewired(process: Process, rows: np.ndarray, first_choice: np.ndarray, reward: np.ndarray) -> Process:
    """The process in which state s has the choices `rows[first_choice[s]:first_choice[s + 1]]`: old rows, or jumps."""
    graph = process.graph
    rows = np.concatenate([rows, np.arange(process.choices, len(graph.first_entry) - 1)], dtype=np.int64)
    first_entry = np.empty(len(rows) + 1, np.uint32)
    entries = _measure(graph, rows, first_entry)
    require_memory(12 * entries, "a reduced copy of the model")
    copy = Graph(_first_rows(process, first_choice), first_entry, np.empty(entries, np.uint32), np.empty(entries))
    _copy(graph, rows, copy)
    return replace(process, graph=copy, reward=reward)


def _first_rows(process: Process, first_choice: np.ndarray) -> np.ndarray:
    return np.concatenate([first_choice, first_choice[-1] + np.arange(process.nodes - process.end)]).astype(np.uint32)


@kernel
def _measure(graph: Graph, rows: np.ndarray, first_entry: np.ndarray) -> int:
    entries = first_entry[0] = 0
    for place in range(len(rows)):
        row = rows[place]
        entries += 1 if row < 0 else int(graph.first_entry[row + 1] - graph.first_entry[row])
        first_entry[place + 1] = entries
    return entries


@kernel
def _copy(graph: Graph, rows: np.ndarray, copy: Graph) -> None:
    for place in range(len(rows)):
        row, free = rows[place], copy.first_entry[place]
        if row < 0:
            copy.target[free], copy.probability[free] = ~row, 1.0
            continue
        for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
            copy.target[free], copy.probability[free] = graph.target[entry], graph.probability[entry]
            free += 1
