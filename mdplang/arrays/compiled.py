"""A question posed on a model: a process with its objective, and the names of its states and actions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdplang.arrays.explored import ENDED, ExploredModel, Label, Size
from mdplang.arrays.keys import KeyTable, count_distinct
from mdplang.arrays.objective import Objective
from mdplang.arrays.policy import NO_CHOICE, Picks, Policy
from mdplang.arrays.process import Process, Start
from mdplang.arrays.runs import places, runs
from mdplang.arrays.states import StateSpace
from mdplang.support.native import kernel, require_memory

Steps = int | np.ndarray
"""Decisions since the start: one count for all of some states, or one for each. It is 0 if there is no horizon."""


@dataclass(frozen=True)
class CompiledModel:
    process: Process
    objective: Objective
    states: StateSpace
    labels: Sequence[Label]  # by label number
    label: np.ndarray  # uint32 label number, for each choice; a state's are distinct
    first_time: int = 0  # `time` at the start; the objective's horizon counts the decisions left from there
    sizes: Sequence[Size] = ()
    notes: Sequence[str] = ()  # for the user, such as how many deadlocks became self-loops
    transition_reward: np.ndarray | None = None  # for each entry of a flat graph, if `process.reward` is their mean
    explored: ExploredModel | None = None  # what the question was posed on, if the model came from a program

    @property
    def start(self) -> Start:
        return self.process.start

    def states_at(self, step: int) -> np.ndarray:
        """The states that exist `step` decisions after the start. With no horizon, that is all of them."""
        nodes = self.process.nodes_at(step)
        return np.arange(nodes.start, nodes.stop) if self.process.copy_of is None else self.process.copy_of[nodes]

    def exist(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """Whether each state exists at its step."""
        if self.process.copy_of is not None:
            return self.nodes(states, steps) >= 0
        reached = self.process.reached
        return states < (self.process.states if reached is None else reached.take(steps, mode="clip"))

    def ends(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """Whether the run ends in each state at its step, as it does in all at the horizon."""
        return self.ended[self.nodes(states, steps)] | (steps == self.objective.horizon)

    def choice_counts(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        first_row, nodes = self.process.graph.first_row, self.nodes(states, steps)
        return first_row[nodes + 1] - first_row[nodes]

    def offered(self, states: np.ndarray, steps: Steps = 0) -> tuple[np.ndarray, np.ndarray]:
        """The label numbers of all the choices of one state after another, and how many each state has."""
        choices, counts = runs(self.process.graph.first_row, self.nodes(states, steps))
        return self.label[choices], counts

    def labels_of(self, states: np.ndarray, choices: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """The label number of a choice in each state. A choice of -1 has ENDED."""
        labels = self.label[self.process.graph.first_row[self.nodes(states, steps)] + np.maximum(choices, 0)]
        labels[choices < 0] = ENDED
        return labels

    def choices_of(self, states: np.ndarray, steps: Steps = 0) -> tuple[np.ndarray, np.ndarray]:
        """The choices of one state after another, in the order declared, and how many each state has."""
        counts = self.choice_counts(states, steps).astype(np.int64)
        return places(counts).astype(np.int32), counts

    def choices_labelled(self, states: np.ndarray, labels: np.ndarray, steps: Steps, alike: np.ndarray) -> np.ndarray:
        """The choice with one label in each state, or `NO_CHOICE`. The label numbered n counts as `alike[n]`."""
        choices = np.full(len(states), NO_CHOICE, np.int32)
        nodes = np.ascontiguousarray(self.nodes(states, steps), np.int64)
        _find_labels(self.process.graph.first_row, self.label, alike, nodes, labels.astype(np.int32), choices)
        return choices

    def tabulate(self, decide: Callable[[np.ndarray, int], Picks], by_time: bool) -> Policy:
        """The policy that `decide(states, step)` gives. It may leave out a state that has just one choice.

        Unless the policy goes `by_time`, it is asked as few times as the graph allows.
        """
        process, horizon = self.process, self.objective.horizon
        steps = range(1 if horizon is None else horizon)
        times = max(len(steps), 1) if by_time and not process.timed else 1
        require_memory(4 * times * process.states, "a policy for every time")
        has_one = np.diff(process.graph.first_row[: process.states + 1]) == 1
        choice = np.tile(np.where(has_one, np.int32(0), np.int32(NO_CHOICE)), (times, 1))
        drawn = []
        for step in steps if by_time or process.timed else steps[-1:]:  # the last step has all the states
            states = self.states_at(step)
            states = states[~self.ends(states, step)]
            if not len(states):
                continue
            positions, choices, probabilities = decide(states, step)
            cells = self.nodes(states, step).astype(np.int64)[positions] + (step * process.states if times > 1 else 0)
            if probabilities is None:
                choice.flat[cells] = choices
            else:
                drawn.append((cells, choices, probabilities))
        return Policy.randomised(choice, *map(np.concatenate, zip(*drawn, strict=True))) if drawn else Policy(choice)

    def nodes(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """Where the graph holds each state at its step. `Process.located` is the inverse."""
        if self.process.copy_of is None:
            return states
        return self._copies.find(self._copy_keys(states, steps))

    def _copy_keys(self, states: np.ndarray, steps: Steps) -> np.ndarray:
        return (np.asarray(steps, np.int64) * len(self.states) + states).reshape(-1, 1)

    @cached_property
    def _copies(self) -> KeyTable:
        keys = self._copy_keys(*self.process.located(np.arange(self.process.states)))
        most = ((self.objective.horizon or 0) + 1) * len(self.states)
        return KeyTable.of(keys, most.bit_length())

    def action(self, state: int, choice: int) -> Label | None:
        """The action of a state's choice, counted from 0 within the state. None for -1 and where the run ends."""
        number = self.label[self.process.choices_of(state)[choice]] if choice >= 0 else ENDED
        return None if number == ENDED else self.labels[number]

    @cached_property
    def ended(self) -> np.ndarray:
        """For each state, whether the run ends there."""
        return self.label[self.process.graph.first_row[: self.process.states]] == ENDED

    def on_ending(self, amounts: np.ndarray) -> np.ndarray:
        """From an amount for each choice: that of each state where the run ends, and 0 for the others."""
        return np.where(self.ended, amounts[self.process.graph.first_row[: self.process.states]], 0.0)

    def drawn_reward(self, choices: np.ndarray, entries: np.ndarray | slice) -> np.ndarray:
        """The signed rewards of choices that went by these entries: each transition's own, or else the choice's."""
        return self.process.reward[choices] if self.transition_reward is None else self.transition_reward[entries]

    @cached_property
    def distinct_states(self) -> int:
        """How many values the state variables take together, whatever the time."""
        if not self.process.timed:
            return self.process.states
        time, keys = self.states.fields[-1], self.states.keys.copy()
        keys[:, time.word] -= (self.states.codes(-1) - time.low) << time.shift
        return count_distinct(keys)


@kernel
def _find_labels(
    first_row: np.ndarray, label: np.ndarray, alike: np.ndarray, states: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    for place in range(len(states)):
        first = int(first_row[states[place]])
        for row in range(first, int(first_row[states[place] + 1])):
            if alike[label[row]] == wanted[place]:
                out[place] = row - first
                break
