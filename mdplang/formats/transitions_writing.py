"""Writes a transition table, which `transitions` reads."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Objective
from mdplang.arrays.runs import owners
from mdplang.formats.exporting import numbered_actions, refuse_infinite_gain, state_names, with_time
from mdplang.formats.naming import EMPTY
from mdplang.support import progress
from mdplang.support.tables import Column, Text, write_table

ENTRIES_AT_ONCE = 1 << 20


def write_transitions(compiled: CompiledModel, path: Path) -> None:
    """A row carries its transition's reward, or failing that its choice's mean. A `goal` column marks the goal."""
    compiled = with_time(compiled)
    process, objective = compiled.process, compiled.objective
    refuse_infinite_gain(compiled, objective.reward_sign, "a table")
    graph, names = process.graph, state_names(compiled.states)
    action, actions = numbered_actions(compiled, compiled.label)
    action[compiled.label == ENDED] = EMPTY
    chooser = owners(graph.first_row)

    def batch(state: np.ndarray, taken: np.ndarray, target: np.ndarray, *numbers: Column) -> list[Column]:
        target = np.where(target == process.end, EMPTY, target.astype(np.int64))
        marks = [] if process.goal is None else [process.goal[state] & (state != EMPTY)]
        return [Text(state, names), Text(taken, actions), Text(target, names), *numbers, *marks]

    def batches() -> Iterator[list[Column]]:
        starts, shares = process.start
        empty, zeros = np.full(len(starts), EMPTY), np.zeros(len(starts))
        if shares is not None or len(starts) == 1:
            yield batch(empty, empty, starts, np.ones(1) if shares is None else shares, zeros)
        elif len(starts) < process.states:
            yield batch(empty, empty, starts, Text(empty, names), zeros)
        cuts = np.searchsorted(graph.first_entry, np.arange(0, process.entries, ENTRIES_AT_ONCE, dtype=np.uint32))
        for first, last in pairwise([*cuts.tolist(), process.choices]):
            progress.report(f"writing: {graph.first_entry[first]:,} of {process.entries:,} transitions")
            choice = first + owners(graph.first_entry[first : last + 1])
            entries = slice(graph.first_entry[first], graph.first_entry[last])
            amount = compiled.drawn_reward(choice, entries) * objective.sign
            yield batch(chooser[choice], action[choice], graph.target[entries], graph.probability[entries], amount)

    header = ["state", "action", "next_state", "probability", _amount_heading(objective)]
    write_table(path, header if process.goal is None else [*header, "goal"], batches())


def _amount_heading(objective: Objective) -> str:
    """A reader would maximize a reward and minimize a cost, so the heading says if it is the other way round."""
    if objective.unit == "probability":
        return "reward"
    if objective.reward_sign > 0:
        return objective.unit
    return "cost_to_maximize" if objective.maximize else "reward_to_minimize"
