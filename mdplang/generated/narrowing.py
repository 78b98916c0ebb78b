"""Stores only the choices that some policies make, so that the stored engine can evaluate those and mix them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from mdplang.arrays import NO_CHOICE, Graph, Policy, Process, Reward, StateSpace
from mdplang.arrays.runs import bounds_of
from mdplang.arrays.states import pack
from mdplang.compiler.composition import Composed
from mdplang.compiler.expansion import Expander
from mdplang.compiler.vicinity import OneStep, one_step
from mdplang.generated.model import NUMBERED, GeneratedModel
from mdplang.generated.storing import following_choice, numbers_in

STRIDE = 2 * NUMBERED  # a node times this, plus a choice, names a row


class Narrowed:
    """States keep their numbers. The policies' choices must be all of one kind: see `NUMBERED`."""

    def __init__(self, model: GeneratedModel, policies: Sequence[Policy], tracks: Sequence[str] = ()) -> None:
        self.model, horizon = model, model.objective.horizon
        self._expander = Expander(Composed(following_choice(model.program), measures=bool(tracks), timed=True))
        self._rows = _rows_of(policies, model.node_count)
        nodes, choices = np.divmod(self._rows, STRIDE)
        self._first_row = bounds_of(np.bincount(nodes))
        states, steps = model.located(nodes)
        if horizon is not None and not model.timed:  # a state that is first met at the horizon only ends the run
            steps = np.where(states < (model.count(range(horizon - 1, horizon)) if horizon else 0), 0, horizon)
        self._where = states, choices.astype(np.int32), steps

        numbers, goes_on = np.zeros(len(nodes), np.int32), steps != horizon
        for kind in (choices < NUMBERED, choices >= NUMBERED):  # the first, where there is none, is always counted
            numbers[goes_on & kind] = model.numbered(*(column[goes_on & kind] for column in self._where))
        found, final = self._step(states, numbers, steps), None
        if horizon is not None and not model.timed:
            final = self._step(np.arange(model.node_count), 0, horizon).amounts
        channels = [0, *(1 + self._expander.model.measures.index(name) for name in tracks)]
        self.rewards = [  # the objective's, and then the tracks'
            Reward(found.amounts[:, channel].copy(), None if final is None else final[:, channel].copy())
            for channel in channels
        ]
        self.process = self._process(found)

    def earning(self, place: int) -> Process:
        """The process with one of the tracks for its reward."""
        reward = self.rewards[1 + place]
        return replace(self.process, reward=reward.choices, final=reward.final, goal=None)

    def inward(self, policy: Policy) -> Policy:
        """One of the policies, as the narrow process counts its choices."""

        def position(nodes: np.ndarray, choices: np.ndarray) -> np.ndarray:
            return self._rows.searchsorted(nodes * STRIDE + choices) - self._first_row[nodes]

        return policy.renumbered(position)

    def outward(self, policy: Policy) -> Policy:
        """A policy of the narrow process, as the model counts its choices."""
        states, choices, steps = self._where
        counted, goes_on = np.zeros(len(states), np.int32), steps != self.model.objective.horizon
        counted[goes_on] = self.model.counted(states[goes_on], choices[goes_on], steps[goes_on])
        return policy.renumbered(lambda nodes, positions: counted[self._first_row[nodes] + positions])

    def _step(self, states: np.ndarray, numbers: np.ndarray | int, steps: np.ndarray | int) -> OneStep:
        model, composed = self.model, self._expander.model
        codes = [model.states.codes(position, states) for position in range(len(model.states.variables))]
        more = [numbers, model.first_time + steps] if composed.timed else [numbers]
        codes += [np.broadcast_to(column, len(states)) for column in more]
        return one_step(self._expander, pack(codes, composed.fields, len(states)), model.threads)

    def _process(self, found: OneStep) -> Process:
        """What was found has a state for each row, and second copies of those that the rows lead to."""
        model, wide, variables = self.model, found.process, self._expander.model.variables
        count = model.node_count
        extra = wide.states - count
        steps = StateSpace(variables, found.keys).codes(-1) - model.first_time if model.timed else 0
        number = np.arange(-extra, wide.nodes - extra).astype(np.uint32)
        number[: wide.states] = model.nodes(numbers_in(model.states, variables, found.keys), steps)
        first_row = np.concatenate([self._first_row[:-1], wide.graph.first_row[wide.states :]]).astype(np.uint32)
        return Process(
            Graph(first_row, wide.graph.first_entry, number[wide.graph.target], wide.graph.probability),
            count,
            self.rewards[0].choices,
            model.start,
            layers=tuple(end - extra for end in wide.layers),
            goal=None if wide.goal is None else wide.goal[self._first_row[:-1]],
            final=self.rewards[0].final,
            reached=_reached(model),
            timed=model.timed,
            copy_of=model.located(np.arange(count))[0] if model.timed else None,
        )


def _reached(model: GeneratedModel) -> np.ndarray | None:
    """As `Process.reached` has it."""
    if model.objective.horizon is None:
        return None
    counts = map(model.operator.count_at, range(model.objective.horizon + 1))
    if model.timed:
        return np.cumsum(list(counts))
    return np.array([*takewhile(lambda count: count < model.node_count, counts), model.node_count])


def _rows_of(policies: Sequence[Policy], count: int) -> np.ndarray:
    """Each pair of a node and a choice that is made there, in order. A node that has none gets its first."""
    rows, first = [], policies[0].at(0)
    for policy in policies:
        for before, choice in zip([first, *policy.choice], policy.choice, strict=False):
            nodes = np.flatnonzero((choice != before) & (choice != NO_CHOICE))
            rows.append(nodes * STRIDE + choice[nodes])
        rows.append(policy.lotteries.cells % count * STRIDE + policy.lotteries.choices)
    return np.unique(np.concatenate([np.arange(count) * STRIDE + first.clip(0), *rows]))
