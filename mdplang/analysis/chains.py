"""Moves a distribution over states forward, one step at a time, under a policy.

`Chain` is all that `distributions` knows of the transitions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.measures import unattained
from mdplang.arrays import NO_CHOICE, Graph
from mdplang.arrays.questions import weighted_sum
from mdplang.support.native import kernel


class Crowd(NamedTuple):
    """Where the runs are at one step."""

    states: np.ndarray  # distinct
    shares: np.ndarray  # of all the runs that began


class Chain:
    """The Markov chain of an answer's policy, with some of the model's named rewards."""

    def __init__(self, answer: Answer, tracks: Sequence[str] = ()) -> None:
        self.answer, self._compiled, self._process = answer, answer.compiled, answer.compiled.process
        explored = answer.compiled.explored
        self._amounts = [weighted_sum(explored, {name: 1.0}) for name in tracks] if explored else []
        self._arrived = np.zeros(self._process.nodes)  # all zeros between steps
        self._found = np.empty(self._process.nodes, np.int64)

    def step(self, crowd: Crowd, step: int) -> tuple[Crowd, list[float]]:
        """Where the runs are after this step, and each track's mean amount in it. A run that ends is then nowhere."""
        nodes = self._compiled.nodes(crowd.states, step)
        if step == self._compiled.objective.horizon and not self._process.timed:
            means = [_mean(final[nodes], crowd.shares) for _, final in self._amounts if final is not None]
            return Crowd(crowd.states[:0], crowd.shares[:0]), means
        rows, weights = self._choices(crowd, nodes, step)
        return self._outcomes(rows, weights), [_mean(amounts[rows], weights) for amounts, _ in self._amounts]

    def _choices(self, crowd: Crowd, nodes: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The graph's rows that are taken, and the share of the runs that takes each."""
        positions, weights = np.arange(len(nodes)), crowd.shares
        if step == self._compiled.objective.horizon:
            choices = np.zeros(len(nodes), np.int32)
        elif self.answer.is_random:
            positions, choices, probabilities = self.answer.policy.distribution(nodes, step)
            weights = weights[positions] * probabilities
        else:
            choices = self.answer.choices(crowd.states, step)
        if (choices == NO_CHOICE).any():
            raise unattained(self.answer, int(crowd.states[positions[choices.argmin()]]), step)
        return self._process.graph.first_row[nodes[positions]].astype(np.int64) + choices, weights

    def _outcomes(self, rows: np.ndarray, weights: np.ndarray) -> Crowd:
        """Follows the rows through the chance nodes, to states."""
        process, arrived, reached = self._process, self._arrived, [rows[:0]]
        while len(rows):
            nodes = self._found[: _spread(process.graph, rows, weights, arrived, self._found)]
            reached.append(nodes[nodes < process.end])
            chance = nodes[nodes > process.end]
            rows, weights = process.graph.first_row[chance].astype(np.int64), arrived[chance]
            arrived[chance] = arrived[process.end] = 0.0
        nodes = np.concatenate(reached)
        shares, arrived[nodes] = arrived[nodes], 0.0
        return Crowd(process.located(nodes)[0].astype(np.int64), shares)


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
