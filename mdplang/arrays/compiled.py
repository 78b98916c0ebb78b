"""A question posed on a model: a process with its objective, and the names of its states and actions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from mdplang.arrays.explored import ENDED, ExploredModel, Label, Size
from mdplang.arrays.keys import KeyTable
from mdplang.arrays.objective import Objective
from mdplang.arrays.policy import NO_CHOICE, Picks, Policy
from mdplang.arrays.process import Process, Start
from mdplang.arrays.runs import places, runs
from mdplang.arrays.states import StateSpace, describe
from mdplang.support.native import kernel, require_memory

DECISIONS_IN_A_BATCH = 1 << 18

Steps = int | np.ndarray
"""Decisions since the start: one count for all of some states, or one for each. It is 0 if there is no horizon."""


class Vicinity(NamedTuple):
    """A graph that has the choices of some states, and where they lead. It may be the whole model's."""

    process: Process
    nodes: np.ndarray  # of those states
    label: np.ndarray  # for each choice
    states: np.ndarray | None  # the model's state for each of the graph's; None if they are the same

    def states_of(self, nodes: np.ndarray) -> np.ndarray:
        return nodes if self.states is None else self.states[nodes]


@dataclass(frozen=True)
class CompiledModel:
    """Prefer its methods to `process`. The generated engine's model has them too, and stores no graph to answer."""

    engine: ClassVar[str] = "stored"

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

    @property
    def timed(self) -> bool:
        """Whether a state has a node for each time at which it exists."""
        return self.process.timed

    @property
    def node_count(self) -> int:
        """How many states the graph has."""
        return self.process.states

    @property
    def stored(self) -> CompiledModel:
        """This model with all its arrays."""
        return self

    def asking(self, objective: Objective) -> CompiledModel:
        """With another objective that has the same rewards."""
        return replace(self, objective=objective)

    def states_at(self, step: int) -> np.ndarray:
        """The states that exist `step` decisions after the start. With no horizon, that is all of them."""
        return self.listed(range(step, step + 1))[0]

    def listed(self, steps: range) -> tuple[np.ndarray, np.ndarray]:
        """The states that exist at some steps, one step after another, and the step of each."""
        process = self.process
        if process.timed:
            return process.located(np.arange(process.nodes_at(steps[0]).start, process.states_at(steps[-1])))
        if len(steps) == 1:
            count = process.states_at(steps.start)
            return np.arange(count), np.broadcast_to(steps.start, count)
        each = np.arange(steps.start, steps.stop)
        counts = self._counts(each)
        return places(counts), np.repeat(each, counts)

    def count(self, steps: range) -> int:
        """How many states `listed` gives."""
        process = self.process
        if process.timed:
            return process.states_at(steps[-1]) - process.nodes_at(steps[0]).start
        growing = steps[: 0 if process.reached is None else len(process.reached)]
        early = int(self._counts(np.arange(growing.start, growing.stop)).sum())
        return early + (len(steps) - len(growing)) * process.states_at(steps[-1])

    def _counts(self, steps: Steps) -> np.ndarray:
        reached = np.array([self.process.states]) if self.process.reached is None else self.process.reached
        return reached.take(steps, mode="clip").astype(np.int64)

    def positions(self, states: np.ndarray, step: int) -> np.ndarray:
        """Where these states are in `states_at(step)`."""
        return self.nodes(states, step) - self.process.nodes_at(step).start

    def exist(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """Whether each state exists at its step."""
        if self.process.copy_of is not None:
            return self.nodes(states, steps) >= 0
        return states < self._counts(steps)

    def ends(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """Whether the run ends in each state at its step, as it does in all at the horizon."""
        return self.ended[self.nodes(states, steps)] | (steps == self.objective.horizon)

    def choice_counts(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        first_row, nodes = self.process.graph.first_row, self.nodes(states, steps)
        return first_row[nodes + 1] - first_row[nodes]

    def have_several(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """Whether each state has more than one choice."""
        return self.choice_counts(states, steps) > 1

    def _have_one_choice(self) -> np.ndarray:
        """For each of the graph's states."""
        return np.diff(self.process.graph.first_row[: self.process.states + 1]) == 1

    def at_goal(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray | None:
        """None if the objective has no goal."""
        return None if self.process.goal is None else self.process.goal[self.nodes(states, steps)]

    def around(self, states: np.ndarray, steps: Steps = 0) -> Vicinity:
        return Vicinity(self.process, self.nodes(states, steps), self.label, self.process.copy_of)

    def counted(self, states: np.ndarray, choices: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """A solver's choices, each counted from 0 within its state, as a `Policy` and the graph have them."""
        return choices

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

    def tabulate(self, decide: Callable[[np.ndarray, np.ndarray], Picks], by_time: bool) -> Policy:
        """The policy that `decide(states, steps)` gives. It may leave out a state that has just one choice.

        Unless the policy goes `by_time`, a state is asked about as few times as the graph allows.
        """
        horizon = self.objective.horizon
        asked = range(1 if horizon is None else horizon)
        if not (by_time or self.timed):
            asked = asked[-1:]  # the last step has all the states
        times = 1 if self.timed else max(len(asked), 1)
        require_memory(4 * times * self.node_count, "a policy for every time")
        choice = np.tile(np.where(self._have_one_choice(), np.int32(0), np.int32(NO_CHOICE)), (times, 1))
        drawn = []
        for states, steps in self._deciding(asked):
            positions, choices, probabilities = decide(states, steps)
            cells = Policy(choice).cells(self.nodes(states, steps), steps)[positions]
            if probabilities is None:
                choice.flat[cells] = choices
            else:
                drawn.append((cells, choices, probabilities))
        return Policy.randomised(choice, *map(np.concatenate, zip(*drawn, strict=True))) if drawn else Policy(choice)

    def _deciding(self, steps: range) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those of `listed(steps)` where the run goes on, in batches of whole steps."""
        together = max(DECISIONS_IN_A_BATCH * len(steps) // self.count(steps), 1) if steps else 1
        for first in range(0, len(steps), together):
            states, times = self.listed(steps[first : first + together])
            if (goes_on := ~self.ends(states, times)).any():
                yield states[goes_on], times[goes_on]

    def nodes(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """Where the graph holds each state at its step. `located` is the inverse."""
        if self.process.copy_of is None:
            return states
        return self._copies.find(self._copy_keys(states, steps))

    def located(self, nodes: np.ndarray, steps: Steps = 0) -> tuple[np.ndarray, np.ndarray]:
        """The states that some of the graph's stand for, and their steps: their own, or else those given."""
        return self.process.located(nodes, steps)

    def node(self, state: int, step: int = 0) -> int:
        return int(self.nodes(np.array([state]), step)[0])

    def _copy_keys(self, states: np.ndarray, steps: Steps) -> np.ndarray:
        return (np.asarray(steps, np.int64) * len(self.states) + states).reshape(-1, 1)

    @cached_property
    def _copies(self) -> KeyTable:
        keys = self._copy_keys(*self.process.located(np.arange(self.process.states)))
        most = ((self.objective.horizon or 0) + 1) * len(self.states)
        return KeyTable.of(keys, most.bit_length())

    def describe_node(self, node: int) -> str:
        """One of the graph's states, as a solver's message names it. In a timed graph it has a time."""
        if self.process.copy_of is None:
            return self.states.describe(node)
        states, steps = self.process.located(np.array([node]))
        return describe(self.states.values(int(states[0])) | {"time": self.first_time + int(steps[0])})

    @cached_property
    def ended(self) -> np.ndarray:
        """For each of the graph's states, whether the run ends there."""
        return self.label[self.process.graph.first_row[: self.process.states]] == ENDED

    def on_ending(self, amounts: np.ndarray) -> np.ndarray:
        """From an amount for each choice: that of each state where the run ends, and 0 for the others."""
        return np.where(self.ended, amounts[self.process.graph.first_row[: self.process.states]], 0.0)

    def drawn_reward(self, choices: np.ndarray, entries: np.ndarray | slice) -> np.ndarray:
        """The signed rewards of choices that went by these entries: each transition's own, or else the choice's."""
        return self.process.reward[choices] if self.transition_reward is None else self.transition_reward[entries]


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
