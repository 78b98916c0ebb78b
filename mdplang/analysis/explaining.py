"""The Bellman equation at one state, term by term."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis import solving
from mdplang.analysis.answer import Answer
from mdplang.analysis.lookup import Action, State, state_at
from mdplang.analysis.qvalues import nearby
from mdplang.arrays import Criterion
from mdplang.arrays.explored import DURATION, FADING
from mdplang.arrays.flatten import outcomes
from mdplang.solvers.lookahead import values_after


class Outcome(NamedTuple):
    state: State | None  # None if the step stops the run
    probability: float
    value: float  # with an average objective, the bias
    ends: bool  # the run ends there


@dataclass(frozen=True, repr=False)
class Working:
    """One action. `q = reward + discount * later`; with an average objective, `q = reward - gain + later`."""

    action: Action
    reward: float  # expected, in the objective's unit
    later: float  # the mean of the outcomes' values
    q: float
    best: bool  # as far as the bounds can tell
    gain: float | None  # with an average objective: the mean of the outcomes' gains
    targets: np.ndarray  # the outcomes, as columns. A step that stops leads to one past the last state
    probabilities: np.ndarray
    values: np.ndarray
    wait: float | None = None  # the mean, if steps take time. An average then takes `gain * wait` off q
    fading: float = 0.0  # a discount that differs by step takes this much of the probability, as if the run stopped

    def rate(self, outcome: Outcome) -> float:
        """How often an outcome comes about, for each unit of the wait."""
        chance = outcome.probability - self.fading * (outcome.state is None)
        return chance / (1 - self.fading) / self.wait if self.wait and chance > 1e-14 * outcome.probability else 0.0

    def __repr__(self) -> str:
        return f"Working({self.action}: reward={self.reward}, later={self.later}, q={self.q}, best={self.best})"


@dataclass(repr=False)
class Explanation:
    name: str  # of the model
    answer: Answer
    number: int  # of the state
    step: int = 0
    actions: dict[Action, Working] = field(init=False)  # in the order declared; none where the run has ended

    def __post_init__(self) -> None:
        self.answer = with_numbers(self.answer)
        self.actions = {working.action: working for working in self._workings()}

    @property
    def state(self) -> State:
        return state_at(self.answer.compiled, self.number, self.step)

    @property
    def value(self) -> float:
        """With an average objective, the gain."""
        return self.answer.value(self.number, self.step)

    @property
    def bias(self) -> float | None:
        bias = self.answer.result.bias
        return None if bias is None else float(bias[self.number]) + 0.0

    @property
    def action(self) -> Action | None:
        """The one that the policy is likeliest to take."""
        return self.answer.action(self.number, self.step)

    @cached_property
    def probabilities(self) -> dict[Action, float]:
        """Of each action that the policy may take."""
        return self.answer.probabilities(self.number, self.step)

    @cached_property
    def ranked(self) -> list[Working]:
        """Best first. Among the best, the policy's own comes first."""
        sign, taken = self.answer.compiled.objective.sign, self.action

        def rank(working: Working) -> tuple:
            if working.best:
                return 0, working.action != taken
            return 1, np.isnan(working.q), -sign * (working.gain or 0.0) * self.changes_gain(working), -sign * working.q

        return sorted(self.actions.values(), key=rank)

    def changes_gain(self, working: Working) -> bool:
        """Whether the action leads to states whose long-run average is surely not this state's."""
        rounding = 1e-12 * abs(self.value) if np.isfinite(self.value) else 0.0
        return working.gain is not None and abs(working.gain - self.value) > 2 * self.answer.largest_error + rounding

    def outcomes(self, action: str, most: int | None = None) -> list[Outcome]:
        """Where an action leads, in the order of the states' values. With `most`, only that many of the likeliest."""
        working, compiled = self.actions[Action(action)], self.answer.compiled
        kept = np.argsort(-working.probabilities, kind="stable")[:most]
        end = len(compiled.states)
        targets = working.targets[kept].clip(max=end - 1)
        codes = [compiled.states.codes(position, targets) for position in range(len(compiled.states.variables))]
        kept = kept[np.lexsort([*codes[::-1], working.targets[kept] == end])]
        columns = (column[kept].tolist() for column in (working.targets, working.probabilities, working.values))
        return [self._outcome(*row) for row in zip(*columns, strict=True)]

    def _outcome(self, target: int, probability: float, value: float) -> Outcome:
        compiled = self.answer.compiled
        if target == len(compiled.states):
            return Outcome(None, probability, value, True)
        ends = bool(compiled.ends(np.array([target]), self.step + 1)[0])
        return Outcome(state_at(compiled, target, self.step + 1), probability, value, ends)

    def _workings(self) -> Iterator[Working]:
        answer, compiled, objective = self.answer, self.answer.compiled, self.answer.compiled.objective
        if not (options := answer.options(self.number, self.step)):
            return
        near, result = nearby(compiled, answer.result, np.array([self.number]), self.step)
        process = near.process
        stopped = objective.sign * objective.missed_goal if objective.criterion is Criterion.UNTIL else 0.0
        values = np.append(values_after(process, objective, result, self.step), stopped) + 0.0
        choices = process.choices_of(int(near.nodes[0]))
        gains = None if result.bias is None else np.append(result.values, 0.0)
        for option, choice, (targets, chances) in zip(options, choices, outcomes(process, choices), strict=True):
            worth = values[targets.clip(max=len(values) - 1)]  # a stage may hold fewer states than the model
            with np.errstate(invalid="ignore"):
                later, gain = float(chances @ worth), None if gains is None else float(chances @ gains[targets])
            reward = objective.sign * float(process.reward[choice]) + 0.0
            stops = targets == process.end
            states = np.where(stops, len(compiled.states), near.states_of(np.where(stops, 0, targets)))
            working = Working(option.action, reward, later, option.value, option.best, gain, states, chances, worth)
            yield replace(working, **self._timing(choice))

    def _timing(self, choice: int) -> dict[str, Any]:
        compiled = self.answer.compiled
        if not (compiled.objective.waits or compiled.objective.discounting):
            return {}
        assert compiled.explored
        rewards, fields = compiled.explored.rewards, {"wait": DURATION, "fading": FADING}
        return {field: float(rewards[name].choices[choice]) for field, name in fields.items() if name in rewards}


def with_numbers(answer: Answer) -> Answer:
    """A threshold may be decided by the graph alone, which leaves no values to show and no policy to follow."""
    compiled = answer.compiled
    if compiled.objective.threshold is None:
        return answer
    compiled = compiled.asking(replace(compiled.objective, threshold=None))
    if answer.policy_name:
        return solving.following(compiled, answer.policy, answer.settings)
    return solving.optimum(compiled, answer.settings)
