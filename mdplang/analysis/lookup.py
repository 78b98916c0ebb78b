"""From the names that people use to state numbers, and back."""

from __future__ import annotations

import bisect
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from mdplang.arrays import CompiledModel, Label, Variable, show_value
from mdplang.arrays.states import describe, key_words, named_values
from mdplang.support.diagnostics import UsageError, did_you_mean

NEARNESS = 1e-9  # of a list domain's span


class State(Mapping[str, Any]):
    """The values of the state variables, as `state.total` or `state["total"]`. An array is a list.

    A variable may be called `items` or `values`, and then hides that method. So mdplang's own code calls none of them.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no state variable `{name}`; the state is {self}")

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __eq__(self, other: object) -> bool:
        return vars(self) == {name: other[name] for name in other} if isinstance(other, Mapping) else NotImplemented

    def __repr__(self) -> str:
        return describe(vars(self))


class Action(str):
    """An action as it is shown, `order(3)`, with its `name` and `arguments`."""

    name: str
    arguments: tuple[Any, ...]

    @classmethod
    def of(cls, label: Label) -> Action:
        action = cls(label)
        action.name, action.arguments = label
        return action


def joined(state: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
    """A state that is given partly as a mapping and partly as keywords."""
    for name in variables:
        if name in state:
            raise UsageError(f"`{name}` is given twice, as {state[name]} and as {variables[name]}")
    return {name: state[name] for name in state} | dict(variables)


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else text


def own_name(word: str, variables: Sequence[Variable]) -> str:
    """`time`, `action` or `value`; in brackets if a state variable has taken the word."""
    return f"({word})" if any(variable.name == word for variable in variables) else word


def coordinates(compiled: CompiledModel) -> tuple[Variable, ...]:
    """What a value depends on: the state variables and, last, the time if there is a horizon."""
    variables, horizon = compiled.states.variables, compiled.objective.horizon
    if horizon is None:
        return variables
    return *variables, Variable(own_name("time", variables), compiled.first_time, compiled.first_time + horizon)


def state_at(compiled: CompiledModel, state: int, step: int = 0) -> State:
    """A state's values, with the time `step` decisions after the start if there is a horizon."""
    values = compiled.states.values(state)
    if compiled.objective.horizon is not None:
        values[own_name("time", compiled.states.variables)] = compiled.first_time + step
    return State(values)


class Domain:
    """The codes of one variable's values."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    def code(self, value: Any) -> int | None:
        variable = self.variable
        if variable.values is None:
            if (type(value) is int or isinstance(value, Real)) and variable.low <= value <= variable.high:  # type: ignore[operator]
                return int(value) if value % 1 == 0 else None  # type: ignore[arg-type]
            return None
        with suppress(KeyError, TypeError):
            return self.codes[value]
        if isinstance(value, Real) and self.numbers:
            distance, code = self.closest(float(value))[0]
            if distance <= NEARNESS * (self.numbers[-1] - self.numbers[0]):
                return code
        return None

    def written(self, text: str) -> int | None:
        """The code of a value as a person writes it: `sunny`, `"sunny"`, `true`, `0.5` or `1/2`."""
        from mdplang.support.tables.cells import number_in

        word = unquoted(unicodedata.normalize("NFC", text.strip()))
        for reading in text, word, number_in(word):
            if reading is not None and (code := self.code(reading)) is not None:
                return code
        return next((code for value, code in self.codes.items() if show_value(value) == word), None)

    def closest(self, number: float) -> list[tuple[float, int]]:
        """The distances and codes of the listed numbers around this one, nearest first."""
        place = bisect.bisect(self.numbers, number)
        return sorted((abs(near - number), self.codes[near]) for near in self.numbers[max(place - 2, 0) : place + 2])

    def hint(self, value: Any) -> str:
        variable = self.variable
        if variable.values is None:
            return f"its domain is {variable.low}..{variable.high}"
        if isinstance(value, Real) and len(self.numbers) > 8:
            return f"the nearest is {show_value(variable.value(self.closest(float(value))[0][1]))}"
        words = [show_value(listed) for listed in variable.values[:1000]]
        guess = did_you_mean(value, words) if isinstance(value, str) else None
        return guess or f"its domain is {', '.join(words[:8])}{', ...' * (len(words) > 8)}"

    @cached_property
    def codes(self) -> dict[Any, int]:
        return {value: code for code, value in enumerate(self.variable.values or ())}

    @cached_property
    def numbers(self) -> list[Any]:
        return sorted(value for value in self.codes if isinstance(value, Real) and not isinstance(value, bool))


class Finder:
    """Finds one state at a time. A variable that is not named has its value at the start, if it has only one."""

    def __init__(self, compiled: CompiledModel) -> None:
        self.compiled, self.variables = compiled, coordinates(compiled)
        self.domains = [Domain(variable) for variable in self.variables]
        self.positions: dict[str, list[int]] = {}
        for position, variable in enumerate(self.variables):
            self.positions.setdefault(variable.name, []).append(position)
        self.defaults: list[Any] = [compiled.first_time] * len(self.variables)
        for position in range(len(compiled.states.variables)):
            codes = compiled.states.codes(position, compiled.start.states)
            self.defaults[position] = int(codes[0]) if codes.min() == codes.max() else None

    def find(self, named: Mapping[str, Any]) -> tuple[int, int]:
        """The state's number, and the step: how many decisions after the start, or 0 if there is no horizon."""
        codes, states = self._codes(named), self.compiled.states
        words = [0] * key_words(states.fields)
        for code, field in zip(codes, states.fields, strict=False):
            words[field.word] |= code - field.low << field.shift
        found = states.find_keys(np.array([words], np.uint64).view(np.int64))
        step = 0 if self.compiled.objective.horizon is None else codes[-1] - self.compiled.first_time
        if found[0] < 0 or not self.compiled.exist(found, step)[0]:
            assumed = [f"`{name}`" for name in self.positions if name not in named]
            raise UsageError(
                f"the state {describe(named_values(self.variables, codes))} cannot be reached from the start",
                hint=(f"name {', '.join(assumed)} too, or " if assumed else "") + "start there, with `model.at(...)`",
            )
        return int(found[0]), step

    def _codes(self, named: Mapping[str, Any]) -> list[int]:
        codes = self.defaults.copy()
        for name in named:
            value, positions = named[name], self.positions.get(name)
            if positions is None:
                if isinstance(value, list) and not value:  # an array of no elements
                    continue
                hint = did_you_mean(name, self.positions) or f"the variables are {', '.join(self.positions)}"
                raise UsageError(f"there is no state variable `{name}`", hint=hint)
            items = [value]
            if self.variables[positions[0]].element is not None:
                items = list(value) if np.ndim(value) else items * len(positions)
                if len(items) != len(positions):
                    raise UsageError(f"`{name}` has {len(positions)} elements, not {len(items)}")
            for position, item in zip(positions, items, strict=True):
                domain = self.domains[position]
                codes[position] = domain.code(item)
                if codes[position] is None:
                    raise UsageError(f"`{domain.variable.title}` cannot be {show_value(item)}", hint=domain.hint(item))
        if None in codes:
            name = self.variables[codes.index(None)].name
            raise UsageError(f"`{name}` has no single value at the start", hint=f"name it, as in `{name}=...`")
        return codes
