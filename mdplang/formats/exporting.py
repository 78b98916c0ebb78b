"""Rewrites that every writer shares. Each removes something that a format cannot hold, and keeps the model's value."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Graph, Process, StateSpace, show_value
from mdplang.arrays.flatten import flatten, require_room
from mdplang.arrays.runs import bounds_of, owners, places
from mdplang.arrays.timeline import at_times, by_node
from mdplang.support.diagnostics import UsageError
from mdplang.support.tables import Piece, Text, Words

BYTES_PER_ENTRY = 48  # the flat matrix, and a writer's copies of it


def refuse_durations(compiled: CompiledModel) -> None:
    if compiled.process.duration is not None:
        hint = "other tools would average over steps; a discounted sum, a total or a probability can be exported"
        raise UsageError("an average per unit of time cannot be exported", hint=hint)


def flat(compiled: CompiledModel) -> CompiledModel:
    """The model without chance nodes. A choice names each target once, unless transitions have their own rewards."""
    refuse_durations(compiled)
    compiled = by_node(compiled)
    if compiled.transition_reward is not None:
        require_room(compiled.process.entries, compiled.process.entries, BYTES_PER_ENTRY)
        return compiled
    return replace(
        compiled, process=replace(compiled.process, graph=flatten(compiled.process, BYTES_PER_ENTRY), layers=())
    )


def with_means(compiled: CompiledModel) -> CompiledModel:
    """The model with only the mean reward of each choice, for a format that has no rewards on transitions."""
    return replace(compiled, transition_reward=None)


def with_time(compiled: CompiledModel) -> CompiledModel:
    """A flat model whose states include the time, if it has a horizon. The run then ends there by itself."""
    compiled = flat(compiled)
    process, horizon, graph = compiled.process, compiled.objective.horizon, compiled.process.graph
    if horizon is None or process.final is None:
        return compiled
    listed = min(horizon, 0 if process.reached is None else len(process.reached))
    early = sum(int(graph.first_entry[graph.first_row[process.states_at(time)]]) for time in range(listed))
    entries = early + (horizon - listed) * process.entries
    require_room(entries, entries, 2 * BYTES_PER_ENTRY)

    counts = np.array([process.states_at(time) for time in range(horizon + 1)])
    first_state, last = bounds_of(counts), int(counts[-1])
    end, rows = int(first_state[-1]), graph.first_row[counts[:-1]]
    sizes = graph.first_entry[rows]
    state, row, entry = places(counts), places(rows), places(sizes)
    target = graph.target[entry]
    target = np.where(target == process.end, end, target + np.repeat(first_state[1:-1], sizes))
    once = np.ones(last, np.int64)  # a state at the horizon has one choice, which ends the run
    unrolled = Graph(
        bounds_of(np.concatenate([np.diff(graph.first_row)[state[: end - last]], once, [0]])).astype(np.uint32),
        bounds_of(np.append(np.diff(graph.first_entry)[row], once)).astype(np.uint32),
        np.append(target, end * once).astype(np.uint32),
        np.append(graph.probability[entry], once),
    )
    reward = np.append(process.reward[row], process.final[:last])
    own = compiled.transition_reward
    goal = None if process.goal is None else process.goal[state]
    return replace(
        compiled,
        process=Process(unrolled, end, reward, process.start, goal=goal, reached=first_state[1:], timed=True),
        states=at_times(compiled, state, np.repeat(np.arange(horizon + 1), counts)),
        label=np.append(compiled.label[row], ENDED * once).astype(np.uint32),
        explored=None,
        transition_reward=None if own is None else np.append(own[entry], process.final[:last]),
    )


def refuse_infinite_gain(compiled: CompiledModel, sign: float, where: str) -> None:
    """No format takes a reward of +inf. `sign` makes the process's rewards those that would be written."""
    process = compiled.process
    if (endless := process.reward == sign * np.inf).any():
        state = compiled.states.describe(int(owners(process.graph.first_row)[np.argmax(endless)]))
        raise UsageError(f"{where} cannot hold the infinite gain in {state}", hint="export to .npz, which can")


def with_sink(compiled: CompiledModel) -> tuple[Graph, np.ndarray, np.ndarray]:
    """The graph, rewards and labels of a flat model in which no run ends.

    If any did, the end node becomes a last state, which stays where it is and earns 0. There is no end node after it.
    """
    process = compiled.process
    first_row, first_entry, target, probability = process.graph
    if not (target == process.end).any():
        return process.graph._replace(first_row=first_row[:-1]), process.reward, compiled.label
    graph = Graph(
        np.append(first_row[:-1], first_row[-1] + np.uint32(1)),
        np.append(first_entry, first_entry[-1] + np.uint32(1)),
        np.append(target, np.uint32(process.end)),
        np.append(probability, 1.0),
    )
    return graph, np.append(process.reward, 0.0), np.append(compiled.label, np.uint32(ENDED))


def numbered_actions(compiled: CompiledModel, label: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """For each label, an action number from 0; and the actions' names. Ending the run counts as action 0."""
    used = np.bincount(label) > 0
    used[ENDED] = False
    names = [str(compiled.labels[number]) for number in np.flatnonzero(used).tolist()]
    return np.maximum(np.cumsum(used) - 1, 0)[label], names or [""]


def state_names(states: StateSpace) -> Words:
    """A different name for each state: its value if there is one variable, else as in `x=1, y=2`."""
    if not states.variables:
        return Words.of(["start"])
    pieces: list[Piece] = []
    for position, variable in enumerate(states.variables):
        if len(states.variables) > 1:
            pieces.append(f"{', ' if position else ''}{variable.title}=")
        codes = states.codes(position)
        pieces.append(codes if variable.values is None else Text(codes, distinct_words(variable.values)))
    return Words.joined(pieces)


def distinct_words(values: Sequence[Hashable]) -> list[str]:
    """As a model would spell them; or as Python does, if that would confuse two, such as `1` and `"1"`."""
    words = list(map(show_value, values))
    return words if len(set(words)) == len(words) and "" not in words else list(map(repr, values))
