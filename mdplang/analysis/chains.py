"""Moves a distribution over states forward, one step at a time, under a policy.

`Chain` is all that `distributions` knows of the transitions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.measures import unattained
from mdplang.arrays import NO_CHOICE, Graph, Process
from mdplang.arrays.questions import weighted_sum
from mdplang.support.native import kernel

CHOICES_IN_A_BATCH = 1 << 16


class Crowd(NamedTuple):
    """Where the runs are at one step."""

    states: np.ndarray  # distinct
    shares: np.ndarray  # of all the runs that began

    @classmethod
    def first(cls, answer: Answer) -> Crowd:
        """At the start. Several starts with no probabilities are equally likely."""
        states, probability = answer.compiled.start
        shares = np.full(len(states), 1 / len(states)) if probability is None else probability
        return cls(states.astype(np.int64), shares)


class Chain(ABC):
    """The Markov chain of an answer's policy, with some of the model's tracks."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer

    def step(self, crowd: Crowd, step: int) -> tuple[Crowd, np.ndarray]:
        """Where the runs are after this step, and each track's mean amount in it. A run that ends is then nowhere."""
        answer, (states, weights) = self.answer, crowd
        if step == answer.compiled.objective.horizon:
            choices = np.zeros(len(states), np.int32)
        elif answer.is_random:
            positions, choices, probabilities = answer.policy.distribution(answer.compiled.nodes(states, step), step)
            states, weights = states[positions], weights[positions] * probabilities
        else:
            choices = answer.choices(states, step)
        if (choices == NO_CHOICE).any():
            raise unattained(answer, int(states[choices.argmin()]), step)
        return self._take(states, choices, weights, step)

    @abstractmethod
    def _take(
        self, states: np.ndarray, choices: np.ndarray, weights: np.ndarray, step: int
    ) -> tuple[Crowd, np.ndarray]:
        """The same, when each of these shares of the runs makes its choice in its state."""


def chain_of(answer: Answer, tracks: Sequence[str]) -> Chain:
    return (_GeneratedChain if answer.compiled.engine == "generated" else _StoredChain)(answer, tracks)


class _StoredChain(Chain):
    def __init__(self, answer: Answer, tracks: Sequence[str]) -> None:
        super().__init__(answer)
        explored, self._flow = answer.compiled.explored, _Flow(answer.compiled.process)
        self._amounts = [weighted_sum(explored, {name: 1.0}) for name in tracks] if explored else []

    def _take(
        self, states: np.ndarray, choices: np.ndarray, weights: np.ndarray, step: int
    ) -> tuple[Crowd, np.ndarray]:
        compiled = self.answer.compiled
        if step == compiled.objective.horizon and not compiled.timed:
            means = [_mean(final[states], weights) for _, final in self._amounts if final is not None]
            return Crowd(states[:0], weights[:0]), np.array(means)
        rows = compiled.process.graph.first_row[compiled.nodes(states, step)].astype(np.int64) + choices
        nodes, shares = self._flow.outcomes(rows, weights)
        means = [_mean(amounts[rows], weights) for amounts, _ in self._amounts]
        return Crowd(compiled.located(nodes)[0].astype(np.int64), shares), np.array(means)


class _GeneratedChain(Chain):
    """Stores the transitions of only a batch of the policy's choices at a time."""

    def __init__(self, answer: Answer, tracks: Sequence[str]) -> None:
        from mdplang.generated.model import GeneratedModel
        from mdplang.generated.taking import Taker

        super().__init__(answer)
        assert isinstance(answer.compiled, GeneratedModel)
        self._taker, self._tracks = Taker(answer.compiled, tracks), len(tracks)

    @np.errstate(invalid="ignore")
    def _take(
        self, states: np.ndarray, choices: np.ndarray, weights: np.ndarray, step: int
    ) -> tuple[Crowd, np.ndarray]:
        arrived, means = np.zeros(len(self.answer.compiled.states)), np.zeros(self._tracks)
        for first in range(0, len(states), CHOICES_IN_A_BATCH):
            part = slice(first, first + CHOICES_IN_A_BATCH)
            taken = self._taker.take(states[part], choices[part], step)
            nodes, shares = _Flow(taken.process).outcomes(np.arange(len(states[part])), weights[part])
            arrived[taken.states[nodes]] += shares
            means += [_mean(amounts, weights[part]) for amounts in taken.amounts]
        reached = np.flatnonzero(arrived)
        return Crowd(reached, arrived[reached]), means


class _Flow:
    """Follows weighted rows of a graph through its chance nodes."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._arrived = np.zeros(process.nodes)  # all zeros between calls
        self._found = np.empty(process.nodes, np.int64)

    def outcomes(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The graph's states that they lead to, and the weight that arrives in each."""
        process, arrived, reached = self._process, self._arrived, [rows[:0]]
        while len(rows):
            nodes = self._found[: _spread(process.graph, rows, weights, arrived, self._found)]
            reached.append(nodes[nodes < process.end])
            chance = nodes[nodes > process.end]
            rows, weights = process.graph.first_row[chance].astype(np.int64), arrived[chance]
            arrived[chance] = arrived[process.end] = 0.0
        nodes = np.concatenate(reached)
        shares, arrived[nodes] = arrived[nodes], 0.0
        return nodes, shares


@np.errstate(invalid="ignore")
def _mean(amounts: np.ndarray, shares: np.ndarray) -> float:
    return float((amounts * shares)[shares > 0].sum()) + 0.0


@kernel
def _spread(graph: Graph, rows: np.ndarray, weights: np.ndarray, arrived: np.ndarray, found: np.ndarray) -> int:
    """Adds each row's weight to its targets. Those that had none are listed in `found`, and counted."""
    count = 0
    for place in range(len(rows)):
        for entry in range(graph.first_entry[rows[place]], graph.first_entry[rows[place] + 1]):
            target, share = graph.target[entry], weights[place] * graph.probability[entry]
            if share > 0 and arrived[target] == 0:
                found[count] = target
                count += 1
            arrived[target] += share
    return count
