"""Beliefs: the chances of the states that are possible, and what each sight does to them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.lookup import Action, Domain
from mdplang.arrays import ENDED, show_value
from mdplang.arrays.hidden import HiddenModel, Outcomes
from mdplang.arrays.runs import runs
from mdplang.support.diagnostics import UsageError, did_you_mean

ROUNDING = 1e-6  # how far from 1 the chances of a given belief may sum


def named(model: HiddenModel, state: int, *, hidden: bool) -> str:
    """The hidden part of a state, or the part that is seen, as in `age=3, open=true`."""
    values = model.states.values(state).items()
    return ", ".join(f"{name}={show_value(value)}" for name, value in values if (name in model.hidden) == hidden)


def sight_name(model: HiddenModel, state: int, observation: int) -> str:
    """All that is learnt on coming to a state with an observation. It is empty if nothing is."""
    return ", ".join(filter(None, (named(model, state, hidden=False), model.observations[observation])))


class Sight(NamedTuple):
    """One thing that may be seen next."""

    name: str
    seen: int
    observation: int
    probability: float
    belief: Belief


@dataclass(frozen=True, eq=False)
class Belief:
    model: HiddenModel
    states: np.ndarray  # which look alike
    shares: np.ndarray
    step: int = 0  # decisions since the start

    @cached_property
    def actions(self) -> list[Action]:
        """Those that are available. There are none where the run has ended."""
        model, state = self.model, self.states[0]
        labels = model.label[model.first_choice[state] : model.first_choice[state + 1]].tolist()
        is_over = labels[0] == ENDED or (not model.timed and self.step == model.objective.horizon)
        return [] if is_over else [Action.of(model.labels[label]) for label in labels]

    def chances(self) -> dict[str, float]:
        names = (named(self.model, state, hidden=True) for state in self.states.tolist())
        return dict(zip(names, self.shares.tolist(), strict=True))

    def reward(self, choice: int) -> float:
        """Expected, and signed so that more is better."""
        return float(self.shares @ self.model.reward[self.model.first_choice[self.states] + choice])

    def sights_after(self, choice: int) -> list[Sight]:
        outcomes = self.model.outcomes
        entries, lengths = runs(outcomes.first_entry, self.model.first_choice[self.states] + choice)
        weights = self.shares.repeat(lengths) * outcomes.probability[entries]
        return _sights(self.model, outcomes.target[entries], outcomes.observation[entries], weights, self.step + 1)

    def as_start(self) -> HiddenModel:
        """The rest of the problem, as a model of its own."""
        model, horizon = self.model, self.model.objective.horizon
        start = Outcomes(np.array([0, len(self.states)]), self.states, np.zeros_like(self.states), self.shares)
        left = horizon if horizon is None or model.timed else horizon - self.step
        return replace(model, start=start, objective=replace(model.objective, horizon=left))


def first_sights(model: HiddenModel) -> list[Sight]:
    return _sights(model, *model.start[1:], 0)


def _sights(
    model: HiddenModel, targets: np.ndarray, observations: np.ndarray, weights: np.ndarray, step: int
) -> list[Sight]:
    """Bayes' rule. No state that is possible is lost to underflow, however long the run."""
    keys = model.seen[targets].astype(np.int64) * len(model.observations) + observations
    weights, sights = weights.clip(np.finfo(float).tiny), []
    for key in np.unique(keys).tolist():
        states, places = np.unique(targets[keys == key].astype(np.int64), return_inverse=True)
        shares = np.bincount(places, weights[keys == key])
        seen, observation = divmod(key, len(model.observations))
        belief = Belief(model, states, shares / shares.sum(), step)
        sights.append(Sight(sight_name(model, states[0], observation), seen, observation, float(shares.sum()), belief))
    return sights


def first_belief(model: HiddenModel) -> Belief:
    if len(sights := first_sights(model)) > 1:
        message = f"the first belief depends on which of {len(sights):,} things is seen at the start"
        raise UsageError(message, hint="name a belief, as in `--belief STATE:CHANCE`")
    return sights[0].belief


def given_belief(model: HiddenModel, given: Sequence[tuple[Mapping[str, Any], Any]]) -> Belief:
    """From states with their chances. What is left of 1 goes to the other state that looks alike, if there is one.

    A variable that is not named has its value at the start. With a horizon, `time` says when the belief is held.
    """
    for _, chance in given:
        if not (isinstance(chance, Real) and 0 <= float(chance) <= 1):
            raise UsageError(f"a chance is a number from 0 to 1, not {chance!r}")
    found = [_find(model, values) for values, _ in given]
    if len({(model.seen[state], step) for state, step in found}) != 1:
        raise UsageError("the states of a belief must agree in all that is seen")
    step, shares = found[0][1], {state: float(chance) for (state, _), (_, chance) in zip(found, given, strict=True)}
    if len(shares) < len(found):
        raise UsageError("the belief names a state twice")
    possible = possible_at(model, step)
    alike = possible[model.seen[possible] == model.seen[found[0][0]]].tolist()
    for state in shares.keys() - set(alike):
        message = f"no run is at {model.states.describe(state)} after {step} decisions"
        raise UsageError(message, hint="name a later `time`, or start there with --at")
    if len(others := set(alike) - shares.keys()) == 1:
        shares[others.pop()] = max(1 - math.fsum(shares.values()), 0.0)
    if abs((total := math.fsum(shares.values())) - 1) > ROUNDING:
        raise UsageError(f"the chances of the belief sum to {total:.12g}", hint="they must sum to 1")
    states = [state for state in sorted(shares) if shares[state]]
    return Belief(model, np.array(states), np.array([shares[state] for state in states]) / total, step)


def possible_at(model: HiddenModel, step: int) -> np.ndarray:
    """The states that have a value after so many decisions. With a horizon, others may not have been explored."""
    if model.objective.horizon is None:
        return np.arange(len(model.states))
    states = np.unique(model.start.target)
    for _ in range(step):
        choices, _ = runs(model.first_choice, states)
        states = np.unique(model.outcomes.target[runs(model.outcomes.first_entry, choices)[0]])
    return states.astype(np.int64)


def _find(model: HiddenModel, values: Mapping[str, Any]) -> tuple[int, int]:
    """A state, and the number of decisions before it."""
    space, horizon, step = model.states, model.objective.horizon, 0
    titles, values = [variable.title for variable in space.variables], dict(values)
    if horizon is not None and "time" in values and "time" not in titles:
        text = str(values.pop("time"))
        if not text.isdecimal() or (step := int(text)) > horizon:
            raise UsageError(f"`time` must be a whole number from 0 to {horizon}, not {text}")
    for name in values.keys() - set(titles):
        hint = did_you_mean(name, titles) or f"the variables are {', '.join(titles)}"
        raise UsageError(f"there is no state variable `{name}`", hint=hint)
    codes = []
    for place, variable in enumerate(space.variables):
        if variable.title in values:
            text = show_value(values[variable.title])
            if (code := Domain(variable).written(text)) is None:
                raise UsageError(f"`{variable.title}` cannot be {text}")
        elif len(at_start := np.unique(space.codes(place, model.start.target))) == 1:
            code = int(at_start[0])
        else:
            raise UsageError(f"the belief must name `{variable.title}`, which has no one value at the start")
        codes.append(np.array([code]))
    if (state := int(space.find(codes)[0])) < 0:
        raise UsageError(f"no run reaches the state {', '.join(f'{name}={values[name]}' for name in values)}")
    return state, int(codes[0][0]) - space.variables[0].low if model.timed else step
