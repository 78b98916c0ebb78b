"""A model together with a policy, which moves many runs one step at a time.

A program is run as it is written, so its rewards are those that were drawn, and it need not be explored. Arrays hold
each transition's reward only if their source did.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.distributions import at_start
from mdplang.analysis.lookup import Action, State, own_name
from mdplang.analysis.lotteries import RANDOM
from mdplang.analysis.measures import unattained
from mdplang.analysis.waits import waited
from mdplang.arrays import ENDED, NO_CHOICE, Criterion, Label, Objective, StateSpace, Variable
from mdplang.arrays.policy import Picks
from mdplang.arrays.sampling import draw_outcomes
from mdplang.compiler.sampling import ENDED_HERE, GOAL_HERE, GOES_ON, STOPPED, Move, Simulator
from mdplang.ir.memory import with_plan
from mdplang.ir.program import Program


class Drawn(NamedTuple):
    """A choice for each run."""

    choices: np.ndarray
    shocks: np.ndarray | float = 0.0  # under `choice logit`: the mean shock of a choice, given that it was made


class Sampler(ABC):
    """Moves runs under the answer's policy, or a named one. A run's *place* is its state's key, or its node."""

    objective: Objective
    policy: str | None  # its name; None for the optimal one
    answer: Answer | None
    measures: list[str]
    evers: Sequence[str] = ()  # the measures that only ask whether a run ever has an amount
    has_many_starts: bool  # and no probabilities for them
    draws_rewards: bool
    draws_waits = False  # if so, a move has the further columns of `waits.py`
    variables: Sequence[Variable]
    first_time: int

    @abstractmethod
    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        """The places of new runs."""

    @abstractmethod
    def move(self, places: np.ndarray, step: int, random: np.random.Generator) -> Move:
        """One step of each run, `step` decisions after the start."""

    @abstractmethod
    def last_move(self) -> tuple[Action | None, list[tuple[str, Any]]]:
        """The action and the named draws of the last run that was moved."""

    @abstractmethod
    def last_actions(self) -> np.ndarray:
        """The action of each run that was last moved, as a key for `label`. It is all zeros at an ending."""

    @abstractmethod
    def label(self, key: np.ndarray) -> Label:
        """The action with one of those keys."""

    @abstractmethod
    def keys(self, places: np.ndarray) -> np.ndarray:
        """The states' values, packed as in a `StateSpace` of `variables`."""

    @abstractmethod
    def numbers(self, places: np.ndarray) -> np.ndarray:
        """The states' numbers in the answer."""

    def state(self, place: np.ndarray, step: int) -> State:
        """The state at one place, by name."""
        values = StateSpace(self.variables, self.keys(place[None])).values(0)
        if self.objective.horizon is not None:
            values[own_name("time", self.variables)] = self.first_time + step
        return State(values)

    def exact(self) -> float | None:
        """The solver's value, if the model was solved. Several starts count as equally likely."""
        if self.answer is None or self.answer.compiled.objective.threshold:
            return None
        return at_start(self.answer)[0] + 0.0

    @cached_property
    def decisive_start(self) -> int | None:
        """Where the objective asks for the least or greatest value over the starts, the start that has it."""
        if not (self.answer and self.objective.over_starts):
            return None
        starts = self.answer.compiled.start.states
        extreme = np.nanargmin if self.objective.over_starts == "min" else np.nanargmax
        return int(starts[extreme(self.answer.result.values[starts])])

    def hopeless(self, places: np.ndarray) -> np.ndarray | None:
        """The runs that are proven never to reach the goal, where nothing else about them is of interest."""
        if not self.answer or self.measures or self.objective.criterion is not Criterion.PROBABILITY:
            return None
        return None if self.objective.horizon is not None else self.answer.result.upper[self.numbers(places)] == 0

    def _answer_choices(self, places: np.ndarray, step: int, random: np.random.Generator) -> Drawn:
        assert self.answer is not None
        if step == self.objective.horizon:  # every run ends, so there is nothing to choose
            return Drawn(np.zeros(len(places), np.int32))
        states = self.numbers(places)
        if self.answer.is_random:
            return self._draw(self.answer.policy.distribution(self.answer.compiled.nodes(states, step), step), random)
        choice = self.answer.choices(states, step)
        if choice.min() == NO_CHOICE:
            raise unattained(self.answer, int(states[choice.argmin()]), step)
        return Drawn(choice)

    def _draw(self, picks: Picks, random: np.random.Generator) -> Drawn:
        choices, scale = picks.draw(random), self.objective.logit
        return Drawn(choices, -scale * np.log(picks.probability_of(choices)) if scale else 0.0)


class ProgramSampler(Sampler):
    draws_rewards = True

    def __init__(self, program: Program, policy: Answer | str) -> None:
        """A policy given by name is one of the program's rules, or else the random one."""
        if isinstance(policy, Answer) and policy.plans:
            program = with_plan(program, policy.plans)
        self.evers = list(program.evers)
        self.answer, self.policy = (policy, policy.policy_name) if isinstance(policy, Answer) else (None, policy)
        self._rule = policy if isinstance(policy, str) and policy in program.policies else None
        self._at_random = program.uniform_choice or (self.policy == RANDOM and not self._rule)
        self._simulator = Simulator(program.unreduced or program, self._rule)
        self._program, self.draws_waits = program, program.unreduced is not None
        self.variables = self._simulator.variables
        self.first_time = program.time.low if program.time else 0
        self.objective, self.measures = program.objective, program.tracks
        self.has_many_starts = not program.random_start and self._simulator.starts > 1

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        if self.answer and self.decisive_start is not None:
            return np.tile(self.answer.compiled.states.keys_of(self.decisive_start), (count, 1))
        return self._simulator.start(count, random)

    def move(self, places: np.ndarray, step: int, random: np.random.Generator) -> Move:
        choices, shocks = self._choices(places, step, random)
        move = self._simulator.move(places, choices, random, self.first_time + step)
        if self.draws_waits:
            move = waited(move, self._simulator.measures, self._program, random)
        if self.objective.logit:
            move.amounts[:, 0] += shocks
        return move

    def last_move(self) -> tuple[Action | None, list[tuple[str, Any]]]:
        label, draws = self._simulator.last_move()
        return label and Action.of(label), draws

    def last_actions(self) -> np.ndarray:
        return self._simulator.last_labels()

    def label(self, key: np.ndarray) -> Label:
        return self._simulator.labels.label(key)

    def keys(self, places: np.ndarray) -> np.ndarray:
        return places

    def numbers(self, places: np.ndarray) -> np.ndarray:
        assert self.answer is not None
        return self.answer.compiled.states.find_keys(places)

    def _choices(self, places: np.ndarray, step: int, random: np.random.Generator) -> Drawn:
        if step == self.objective.horizon:
            return Drawn(np.zeros(len(places), np.int32))
        if not (self._at_random or self._rule):
            return self._answer_choices(places, step, random)
        picks, counts = self._simulator.choose(places, self.first_time + step)
        if self._at_random:
            choices = (random.random(len(counts)) * counts).astype(np.int32)
            return Drawn(choices, self.objective.logit and self.objective.logit * np.log(counts.clip(1)))
        failed = picks.positions[picks.choices == NO_CHOICE]
        if len(failed) and counts[failed[0]] > 0:  # with no action at all, the move has the error
            raise self._simulator.rule_error(places[failed[0]], self.first_time + step)
        return self._draw(picks, random)


class StoredSampler(Sampler):
    """Runs a model from its arrays, where an action's key is its label number."""

    _labels: Sequence[Label]
    _last_labels = np.array([ENDED])  # which each move replaces

    def last_move(self) -> tuple[Action | None, list[tuple[str, Any]]]:
        label = int(self._last_labels[-1])
        return None if label == ENDED else Action.of(self._labels[label]), []

    def last_actions(self) -> np.ndarray:
        return self._last_labels[:, None].astype(np.int64)

    def label(self, key: np.ndarray) -> Label:
        return self._labels[int(key[0])]


class ArraySampler(StoredSampler):
    answer: Answer

    def __init__(self, answer: Answer) -> None:
        self.answer, self.policy = answer, answer.policy_name
        self.objective, self.measures = answer.compiled.objective, []
        self._compiled, self._process = answer.compiled, answer.compiled.process
        self.has_many_starts = self._process.start.probability is None and answer.start is None
        self.draws_rewards = answer.compiled.transition_reward is not None
        self.variables, self.first_time = answer.compiled.states.variables, answer.compiled.first_time
        self._labels = answer.compiled.labels

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        if self.decisive_start is not None:
            return np.full(count, self.decisive_start)
        return random.choice(self._process.start.states, count, p=self._process.start.probability).astype(np.int64)

    def move(self, places: np.ndarray, step: int, random: np.random.Generator) -> Move:
        process = self._process
        ending = ENDED_HERE if process.goal is None else np.where(process.goal[places], GOAL_HERE, ENDED_HERE)
        if step == self.objective.horizon and process.final is not None:
            self._last_labels = np.full(len(places), ENDED)
            return Move(places, process.final[places, None], np.broadcast_to(ending, len(places)))
        choices, shocks = self._answer_choices(places, step, random)
        labels = self._compiled.labels_of(self.numbers(places), choices, step)
        nodes, rewards = draw_outcomes(self._compiled, places, choices, random)
        self._last_labels = labels
        outcome = np.where(labels == ENDED, ending, np.where(nodes == process.end, STOPPED, GOES_ON))
        return Move(nodes, (rewards + shocks)[:, None], outcome)

    def keys(self, places: np.ndarray) -> np.ndarray:
        return self._compiled.states.keys[self.numbers(places)]

    def numbers(self, places: np.ndarray) -> np.ndarray:
        return self._process.located(places)[0]
