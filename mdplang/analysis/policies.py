"""Makes a `Policy` from a rule, a function, another solution, or actions given by name."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.lookup import Domain, State, coordinates, state_at
from mdplang.analysis.lotteries import RANDOM
from mdplang.arrays import ENDED, CompiledModel, Label, Policy, Variable
from mdplang.arrays.policy import Picks
from mdplang.arrays.states import named_values
from mdplang.ir.program import Program
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean

UNSAID = -1  # in place of a label number: no action was given
UNKNOWN = -2  # the action given is none of the model's
ROUNDING = 1e-6  # how far from 1 the probabilities from a function may sum; enough for single precision


class Actions:
    """Recognises a model's actions, however their spaces, letter case and numbers are written."""

    def __init__(self, compiled: CompiledModel) -> None:
        self.compiled = compiled
        self.texts = [str(label) for label in compiled.labels]
        self._numbers = {text: number for number, text in enumerate(self.texts) if number != ENDED}
        self._alike = np.array([self._numbers.get(text, ENDED) for text in self.texts], np.int32)
        self._spellings: dict[str, int] = {}

    def number(self, action: Any) -> int:
        """The label number of `"order(3)"` or `("order", 3)`."""
        if action is None or (isinstance(action, str) and not action):
            return UNSAID
        text = str(action)
        if isinstance(action, tuple) and action and text not in self._numbers:
            text = str(Label(action[0], action[1:]))
        if text not in self._numbers:
            if not self._spellings:
                for known, number in self._numbers.items():
                    spelling = _spelling(known)
                    self._spellings[spelling] = UNKNOWN if spelling in self._spellings else number
            self._numbers[text] = self._spellings.get(_spelling(text), UNKNOWN)
        return self._numbers[text]

    def picks(
        self,
        states: np.ndarray,
        steps: np.ndarray,
        positions: np.ndarray,
        labels: np.ndarray,
        probabilities: np.ndarray | None = None,
    ) -> Picks:
        """The choices with these label numbers, in the states at these positions. Rows with no action are dropped."""
        said = labels != UNSAID
        positions = positions[said]
        choices = self.compiled.choices_labelled(states[positions], labels[said], steps[positions], self._alike)
        return Picks(positions, choices, None if probabilities is None else probabilities[said])

    def available(self, state: int, step: int) -> list[str]:
        return [self.texts[number] for number in self.compiled.offered(np.array([state]), step)[0]]

    def is_available(self, action: Any, state: int, step: int) -> bool:
        return self.number(action) in map(self.number, self.available(state, step))

    def hint(self, state: int, step: int = 0, action: Any = None) -> str:
        available = self.available(state, step)
        guess = did_you_mean(str(action), available) if self.number(action) == UNKNOWN else None
        return guess or f"the actions there are {', '.join(available[:12])}{', ...' * (len(available) > 12)}"


def at_random(compiled: CompiledModel) -> Policy:
    """Each available action is equally likely."""

    def decide(states: np.ndarray, steps: np.ndarray) -> Picks:
        choices, counts = compiled.choices_of(states, steps)
        return Picks(np.repeat(np.arange(len(states)), counts), choices, np.repeat(1 / counts, counts))

    return replace(compiled.tabulate(decide, by_time=False), name=RANDOM)


def from_rule(program: Program, compiled: CompiledModel, name: str) -> Policy:
    from mdplang.compiler import rule_policy

    policy = rule_policy(program, compiled, name)
    return replace(policy, name=f"{name} (of the model)") if name == RANDOM else policy


def from_function(compiled: CompiledModel, function: Callable[[State], Any]) -> Policy:
    """The function is asked once in each state where the run has not ended, and at each time."""
    actions, variables = Actions(compiled), coordinates(compiled)

    def decide(states: np.ndarray, steps: np.ndarray) -> Picks:
        columns = [compiled.states.codes(position, states).tolist() for position in range(len(compiled.states.fields))]
        columns.append((compiled.first_time + steps).tolist())
        positions, labels, probabilities = [], [], []
        for position, codes in enumerate(zip(*columns, strict=True)):
            state = State(named_values(variables, codes[: len(variables)]))
            for action, probability in _distribution(function(state), state):
                positions.append(position)
                labels.append(actions.number(action))
                probabilities.append(probability)
        weights = np.array(probabilities) if len(positions) > len(states) else None
        return actions.picks(states, steps, np.array(positions), np.array(labels), weights)

    def fault(state: int, step: int) -> ModelError:
        place = state_at(compiled, state, step)
        given = (action for action, _ in _distribution(function(place), place))
        action = next((action for action in given if not actions.is_available(action, state, step)), None)
        what = "gives no action" if action is None else f"picks `{action}`, which is not available,"
        return ModelError(f"the policy {what} in the state {place}", hint=actions.hint(state, step, action))

    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "function"
    return replace(compiled.tabulate(decide, by_time=True), name=f"{name}()", fault=fault)


def _distribution(given: Any, state: State) -> list[tuple[Any, float]]:
    """What a function returned, as the actions that have a positive probability."""
    if isinstance(given, str | tuple) or not isinstance(given, Mapping):
        return [(given, 1.0)]
    if not given:  # as `Solution.probabilities` is where there is no action
        return [(None, 1.0)]
    for action, probability in given.items():
        if not (isinstance(probability, Real) and 0 <= float(probability) <= 1 + ROUNDING):
            message = f"the policy gives `{action}` the probability {probability!r} in the state {state}"
            raise ModelError(message, hint="a probability is a number from 0 to 1")
        if probability and action in (None, ""):
            raise ModelError(f"the policy gives a probability to no action in the state {state}", hint="name one")
    if abs((total := math.fsum(given.values())) - 1) > ROUNDING:
        message = f"the policy's probabilities sum to {total:.12g} in the state {state}"
        raise ModelError(message, hint="they must sum to 1")
    return [(action, float(probability)) for action, probability in given.items() if probability > 0]


def from_answer(compiled: CompiledModel, answer: Answer) -> Policy:
    """The policy of another solution, perhaps of the model with other parameters. States are matched by name."""
    if answer.policy_name == RANDOM:
        return at_random(compiled)
    own = coordinates(compiled)
    position_of = {variable.title: position for position, variable in enumerate(own)}
    for variable in answer.variables:
        if variable.title not in position_of:
            raise UsageError(f"the solution's policy depends on `{variable.title}`, which this model does not have")
    actions, other = Actions(compiled), answer.compiled
    own_label = np.array([actions.number(answer.named(label)) for label in range(len(other.labels))], np.int32)
    has_horizon = other.objective.horizon is not None

    def decide(states: np.ndarray, steps: np.ndarray) -> Picks:
        def column(variable: Variable) -> np.ndarray:
            """The states' codes for a variable of the other model."""
            position = position_of[variable.title]
            if position == len(compiled.states.variables):
                return compiled.first_time + steps
            return _translated(compiled.states.codes(position, states), own[position], variable)

        columns = [column(variable) for variable in other.states.variables]
        found = other.states.find(columns) if columns else np.zeros_like(states)
        times = column(answer.variables[-1]) - other.first_time if has_horizon else np.zeros_like(found)
        shared = np.flatnonzero((found >= 0) & (times >= 0) & (times < (other.objective.horizon or 1)))
        shared = shared[other.exist(found[shared], times[shared])]
        rows, labels, probabilities = answer.distribution(found[shared], times[shared])
        return actions.picks(
            states, steps, shared[rows], own_label[labels], probabilities if answer.is_random else None
        )

    def fault(state: int, step: int) -> ModelError:
        message = f"the solution has no available action for the state {state_at(compiled, state, step)}"
        return ModelError(message, hint=actions.hint(state, step))

    return replace(compiled.tabulate(decide, by_time=has_horizon), name="a solution's", fault=fault)


def _translated(codes: np.ndarray, source: Variable, target: Variable) -> np.ndarray:
    """One variable's codes as another's. A value that the other lacks gets a code outside its range."""
    if source.values is None and target.values is None:
        return codes
    domain, (used, places) = Domain(target), np.unique(codes, return_inverse=True)
    known = (domain.code(source.value(code)) for code in used.tolist())
    return np.array([target.low - 1 if code is None else code for code in known], np.int64)[places]


def _spelling(text: str) -> str:
    """One spelling for all the ways to write an action."""
    from mdplang.support.tables.cells import number_in

    parts = re.split(r"([][(),])", re.sub(r"""[\s'"]|\(\s*\)$""", "", text).casefold().replace(";", ","))
    return "".join(part if (number := number_in(part)) is None else f"{number + 0.0:.12g}" for part in parts)
