"""A policy as the solvers want it, from a rule, a function, or actions given by name."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdplang.analysis.answer import RANDOM, Answer
from mdplang.analysis.lookup import Domain, State, coordinates, is_staged, state_at
from mdplang.arrays import ENDED, CompiledModel, Label, Variable
from mdplang.arrays.states import named_values
from mdplang.ir.program import Program
from mdplang.support.diagnostics import Error, ModelError, UsageError, did_you_mean
from mdplang.support.native import require_memory
from mdplang.support.tables.cells import number_in

UNSAID = -1  # in place of a label number: no action was given
UNKNOWN = -2  # the action given is none of the model's


@dataclass(frozen=True)
class Policy:
    """`choices` is int32 `[states]` or `[horizon, states]`, or None for uniformly random.

    It holds -1 where the policy has no available action. That matters only if the policy gets there, and then
    `fault(state, step)` is the error.
    """

    name: str
    choices: np.ndarray | None
    fault: Callable[[int, int], Error] = lambda state, step: ModelError("the policy has no action in some state")
    notes: tuple[str, ...] = ()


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

    def choices(self, wanted: np.ndarray) -> np.ndarray:
        """The choices with these label numbers, or -1. A state with a single choice needs no action to be given."""
        first_row = self.compiled.process.graph.first_row[: self.compiled.process.states + 1].astype(np.int64)
        counts, offered = np.diff(first_row), self._alike[self.compiled.label]
        choices = np.where(self.compiled.ended | ((counts == 1) & (wanted == UNSAID)), np.int32(0), np.int32(-1))
        owner = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        for stage, chosen in zip(np.atleast_2d(wanted), np.atleast_2d(choices), strict=True):
            rows = np.flatnonzero(np.repeat(stage, counts) == offered)
            states = owner[rows]
            chosen[states] = rows - first_row[states]
        return choices

    def hint(self, state: int, action: Any = None) -> str:
        choices = self.compiled.process.choices_of(state)
        available = [self.texts[number] for number in self.compiled.label[choices.start : choices.stop]]
        guess = did_you_mean(str(action), available) if self.number(action) == UNKNOWN else None
        return guess or f"the actions there are {', '.join(available[:12])}{', ...' * (len(available) > 12)}"


def blank(compiled: CompiledModel, by_time: bool) -> np.ndarray:
    """Room for a label number in each state, and at each step if `by_time` and there are stages."""
    states = compiled.process.states
    if not (by_time and is_staged(compiled) and compiled.objective.horizon):
        return np.full(states, UNSAID, np.int32)
    require_memory(12 * compiled.objective.horizon * states, "a policy for every time")
    return np.full((compiled.objective.horizon, states), UNSAID, np.int32)


def at_random() -> Policy:
    return Policy(RANDOM, None)


def from_rule(program: Program, compiled: CompiledModel, name: str) -> Policy:
    from mdplang.compiler import rule_choices, rule_error

    choices = rule_choices(program, compiled, name)
    shown = f"{name} (of the model)" if name == RANDOM else name
    return Policy(shown, choices, lambda state, step: rule_error(program, compiled, name, state, step))


def from_function(compiled: CompiledModel, function: Callable[[State], Any]) -> Policy:
    """The function is asked once in each state where the run has not ended, and at each time."""
    process, actions, wanted = compiled.process, Actions(compiled), blank(compiled, by_time=True)
    variables = coordinates(compiled)
    deciding = np.flatnonzero(~compiled.ended)
    for step, stage in enumerate(np.atleast_2d(wanted)):
        states = deciding[deciding < process.states_at(step)] if is_staged(compiled) else deciding
        columns = [compiled.states.codes(position, states).tolist() for position in range(len(compiled.states.fields))]
        rows = zip(*columns, [compiled.first_time + step] * len(states), strict=True)
        stage[states] = [
            actions.number(function(State(named_values(variables, codes[: len(variables)])))) for codes in rows
        ]

    def fault(state: int, step: int) -> ModelError:
        action = function(place := state_at(compiled, state, step))
        what = "gives no action" if action is None else f"picks `{action}`, which is not available,"
        return ModelError(f"the policy {what} in the state {place}", hint=actions.hint(state, action))

    name = getattr(function, "__name__", "")
    return Policy(f"{name if name.isidentifier() else 'function'}()", actions.choices(wanted), fault)


def from_answer(compiled: CompiledModel, answer: Answer) -> Policy:
    """The policy of another solution, perhaps of the model with other parameters. States are matched by name."""
    if answer.policy == RANDOM:
        return at_random()
    own = coordinates(compiled)
    positions = {variable.title: position for position, variable in enumerate(own)}
    for variable in answer.variables:
        if variable.title not in positions:
            raise UsageError(f"the solution's policy depends on `{variable.title}`, which this model does not have")
    actions, other = Actions(compiled), answer.compiled
    numbers = np.array([actions.number(answer.named(label)) for label in range(len(other.labels))], np.int32)
    wanted = blank(compiled, by_time=other.objective.horizon is not None)
    everyone = np.arange(compiled.process.states)

    def column(variable: Variable, step: int) -> np.ndarray:
        """Its code in the other model, for each state of this one."""
        position = positions[variable.title]
        if position == len(compiled.states.variables):
            return np.full(len(everyone), compiled.first_time + step)
        return _translated(compiled.states.codes(position), own[position], variable)

    for step, stage in enumerate(np.atleast_2d(wanted)):
        if step == 0 or other.process.timed:
            columns = [column(variable, step) for variable in other.states.variables]
            found = other.states.find(columns) if columns else np.zeros_like(everyone)
        steps = column(answer.variables[-1], step) - other.first_time if is_staged(other) else np.zeros_like(found)
        for other_step in range(max(int(steps.min()), 0), min(int(steps.max()) + 1, len(answer.steps))):
            states = np.flatnonzero((steps == other_step) & (found >= 0) & (found < answer.size(other_step)))
            stage[states] = numbers[answer.labels(answer.stage(other_step), found[states])]

    def fault(state: int, step: int) -> ModelError:
        message = f"the solution has no available action for the state {state_at(compiled, state, step)}"
        return ModelError(message, hint=actions.hint(state))

    return Policy("a solution's", actions.choices(wanted), fault)


def _translated(codes: np.ndarray, source: Variable, target: Variable) -> np.ndarray:
    """One variable's codes as another's. A value that the other lacks gets a code outside its range."""
    if source.values is None and target.values is None:
        return codes
    domain, (used, places) = Domain(target), np.unique(codes, return_inverse=True)
    known = (domain.code(source.value(code)) for code in used.tolist())
    return np.array([target.low - 1 if code is None else code for code in known], np.int64)[places]


def _spelling(text: str) -> str:
    """One spelling for all the ways to write an action."""
    parts = re.split(r"([][(),])", re.sub(r"""[\s'"]|\(\s*\)$""", "", text).casefold().replace(";", ","))
    return "".join(part if (number := number_in(part)) is None else f"{number + 0.0:.12g}" for part in parts)
