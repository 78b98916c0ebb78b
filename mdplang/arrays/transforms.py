"""Processes made from other processes. States keep their numbers, and chance nodes stay shared."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.arrays.policy import NO_CHOICE, Policy
from mdplang.arrays.process import LEAST_PROBABILITY, Graph, Process
from mdplang.arrays.runs import bounds_of
from mdplang.support.diagnostics import UsageError
from mdplang.support.native import kernel, require_memory


def derandomised(process: Process, policy: Policy) -> tuple[Process, Policy]:
    """A process in which each of the policy's lotteries is a choice, and the deterministic policy that makes those.

    A state keeps only the choices that the policy makes, so a stationary policy leaves a chain.
    """
    if not policy.is_random:
        return process, policy
    if not policy.is_stationary:  # so that a lottery takes an entry for each action, and not for each outcome
        process = _through_chance_nodes(process)
    steps = len(policy.choice)
    states, times = np.repeat(np.arange(process.states), steps), np.tile(np.arange(steps), process.states)
    positions, choices, probabilities = policy.distribution(states, times)
    rows = process.graph.first_row[states[positions]] + np.maximum(choices, 0).astype(np.int64)
    first_row = bounds_of(np.bincount(positions))
    assert probabilities is not None
    if not (policy.is_stationary and len(rows) == process.choices):  # with every choice in play, no copy is needed
        process = rewired(process, rows, first_row[::steps], process.reward[rows])
    mixed = _mixed(process, first_row, probabilities, np.arange(process.states + 1) * steps)
    return mixed, Policy.deterministic(np.where(policy.choice == NO_CHOICE, NO_CHOICE, np.arange(steps)[:, None]))


def averaged(process: Process) -> Process:
    """The chain in which a state's choices become one, all equally likely."""
    first_choice = process.graph.first_row[: process.states + 1]
    counts = np.diff(first_choice)
    chain = _mixed(process, first_choice, np.repeat(1 / counts, counts), np.arange(process.states + 1))
    return replace(chain, reward=average_choices(process, process.reward))


def _mixed(process: Process, bounds: np.ndarray, weights: np.ndarray, first_choice: np.ndarray) -> Process:
    """Makes one choice of each run of choices within `bounds`, which takes each of them with its weight."""
    graph = process.graph
    require_memory(16 * process.entries, "mixing the actions")
    probability = graph.probability.copy()
    of_choices = probability[: graph.first_entry[process.choices]]
    of_choices *= np.repeat(weights, np.diff(graph.first_entry[: process.choices + 1]))
    np.maximum(of_choices, LEAST_PROBABILITY, out=of_choices)
    first_entry = np.concatenate([graph.first_entry[bounds], graph.first_entry[process.choices + 1 :]])
    with np.errstate(invalid="ignore"):
        reward = np.add.reduceat(weights * process.reward, bounds[:-1])
    mixed = Graph(_first_rows(process, first_choice), first_entry, graph.target, probability)
    if process.duration is None:
        return replace(process, graph=mixed, reward=reward)
    if np.isinf(process.duration[np.repeat(np.diff(bounds) > 1, np.diff(bounds))]).any():
        message = "an average is not supported for a policy that chooses at random whether to wait for ever"
        raise UsageError(message, hint="use a guard to rule out an action whose rates are all 0")
    return replace(
        process, graph=mixed, reward=reward, duration=np.add.reduceat(weights * process.duration, bounds[:-1])
    )


def _through_chance_nodes(process: Process) -> Process:
    """An equivalent process in which each choice leads to a new chance node, which holds its outcomes."""
    graph, choices = process.graph, np.arange(process.choices)
    rows = len(graph.first_entry) - 1
    old_chance_rows = np.arange(process.choices, rows)
    copy = _copied(graph, np.concatenate([jump(process.nodes + choices), old_chance_rows, choices]))
    first_row = np.concatenate([graph.first_row, rows + 1 + choices]).astype(np.uint32)
    layers = (*process.layers, process.nodes + process.choices)
    return replace(process, graph=copy._replace(first_row=first_row), layers=layers)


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
    chance_rows = np.arange(process.choices, len(process.graph.first_entry) - 1)
    copy = _copied(process.graph, np.concatenate([rows, chance_rows], dtype=np.int64))
    graph = copy._replace(first_row=_first_rows(process, first_choice))
    duration = None if process.duration is None else np.where(rows < 0, 0.0, process.duration[rows.clip(0)])
    return replace(process, graph=graph, reward=reward, duration=duration)


def leaking(process: Process) -> Process:
    """A copy in which each choice has a last entry to the end node. The caller sets its probability."""
    graph, rows = process.graph, np.arange(len(process.graph.first_entry), dtype=np.uint32)
    entries = process.entries + process.choices
    require_memory(12 * entries, "a reduced copy of the model")
    first_entry = graph.first_entry + np.minimum(rows, process.choices)
    copy = Graph(graph.first_row, first_entry, np.full(entries, process.end, np.uint32), np.zeros(entries))
    _copy(graph, rows[:-1].astype(np.int64), copy)
    return replace(process, graph=copy)


def _copied(graph: Graph, rows: np.ndarray) -> Graph:
    """A graph of these rows and jumps. The caller sets its `first_row`."""
    first_entry = np.empty(len(rows) + 1, np.uint32)
    entries = _measure(graph, rows, first_entry)
    require_memory(12 * entries, "a reduced copy of the model")
    copy = Graph(graph.first_row, first_entry, np.empty(entries, np.uint32), np.empty(entries))
    _copy(graph, rows, copy)
    return copy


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
