"""Runs of a plan, and the beliefs along a run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mdplang.analysis.beliefs.tracking import Sight, first_sights
from mdplang.analysis.hidden import HiddenAnswer
from mdplang.analysis.lookup import Domain, State
from mdplang.analysis.samplers import StoredSampler
from mdplang.analysis.simulation import Run
from mdplang.arrays import ENDED, Criterion, show_value
from mdplang.arrays.hidden import HiddenModel
from mdplang.arrays.runs import owners
from mdplang.arrays.states import lay_out, pack
from mdplang.compiler.sampling import ENDED_HERE, GOAL_HERE, GOES_ON, STOPPED, Move
from mdplang.ir.observing import NOTHING, PREFIX


class PlanSampler(StoredSampler):
    answer, has_many_starts, draws_rewards = None, False, False

    def __init__(self, answer: HiddenAnswer) -> None:
        model = self._model = answer.model
        self._views, self._plan = answer.found.views, answer.found.plan
        self.objective, self.measures = model.objective, []
        self.policy = answer.policy_name or ("the best found" if answer.found.stop else None)
        self.variables = model.states.variables[model.timed :]
        self.first_time = model.states.variables[0].low if model.timed else 0
        self._first_corner = self._views.first_corner[owners(self._views.first_choice)[self._plan.choice]]
        self._before = np.append(0.0, self._views.probability.cumsum())  # for each entry
        self._labels, self._value = model.labels, answer.headline[0]

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return self.move(np.zeros((count, 3), np.int64), 0, random).keys

    def move(self, places: np.ndarray, step: int, random: np.random.Generator) -> Move:
        """A place is a node, the true state's position in its view, and the last observation."""
        views, plan, nodes = self._views, self._plan, places[:, 0]
        choices = plan.choice[nodes]
        rows, labels = views.row[choices] + places[:, 1], views.label[choices]
        entries = (
            self._before.searchsorted(self._before[views.first_entry[rows]] + random.random(len(rows)), "right") - 1
        )
        goes_on = entries < views.first_entry[rows + 1]
        entries, following = entries[goes_on], places.copy()
        following[goes_on, 0] = plan.successor[plan.first_successor[nodes[goes_on]] + views.branch[entries]]
        following[goes_on, 1] = views.target[entries]
        following[goes_on, 2] = views.observation[views.first_branch[choices[goes_on]] + views.branch[entries]]
        is_goal = (views.reward[rows] != 0) & (self.objective.criterion is Criterion.PROBABILITY)
        outcome = np.where(
            labels == ENDED, np.where(is_goal, GOAL_HERE, ENDED_HERE), np.where(goes_on, GOES_ON, STOPPED)
        )
        self._last_labels = labels
        return Move(following, views.reward[rows, None], outcome)

    def state(self, place: np.ndarray, step: int) -> State:
        observed = {PREFIX: self._model.observations[place[2]]}  # all the observed names in one
        return State(vars(super().state(place, step)) | observed)

    def exact(self) -> float:
        return self._value

    def keys(self, places: np.ndarray) -> np.ndarray:
        space, states = self._model.states, self.numbers(places)
        codes = [space.codes(place, states) for place in range(self._model.timed, len(space.variables))]
        return pack(codes, lay_out((each.low, each.high) for each in self.variables), len(states))

    def numbers(self, places: np.ndarray) -> np.ndarray:
        return self._views.state[self._first_corner[places[:, 0]] + places[:, 1]]


def with_true_states(run: Run) -> Run:
    """Without what was observed on the way to each state."""

    def true(state: State) -> State:
        return State({name: state[name] for name in state if not name.startswith(PREFIX)})

    steps = [step._replace(state=true(step.state)) for step in run.steps]
    return replace(run, steps=steps, last_state=run.last_state and true(run.last_state))


def sights_of(model: HiddenModel, run: Run) -> Iterator[Sight]:
    """What the policy saw before each step of a run, with the belief that this gave."""
    sights = first_sights(model)
    for step in run.steps:
        seen, observed = model.seen[_number(model, step.state)], _observed(step.state)
        sight = next(each for each in sights if (each.seen, model.observations[each.observation]) == (seen, observed))
        yield sight
        if step.action:
            sights = sight.belief.sights_after(sight.belief.actions.index(step.action))


def _number(model: HiddenModel, state: State) -> int:
    codes = []
    for variable in model.states.variables:
        value = state[variable.name] if variable.element is None else state[variable.name][variable.element]
        codes.append(np.array([Domain(variable).code(value)]))
    return int(model.states.find(codes)[0])


def _observed(state: State) -> str:
    """A program's own states have a variable for each observed name."""
    if PREFIX in state:
        return str(state[PREFIX])
    observed = {name.removeprefix(PREFIX): state[name] for name in state if name.startswith(PREFIX)}
    return ", ".join(f"{name}={show_value(value)}" for name, value in observed.items() if value != NOTHING)
