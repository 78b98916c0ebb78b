"""States and actions as tables write them: a real is cut short, as long as it differs from its neighbours."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from mdplang.analysis.lookup import Action
from mdplang.arrays import CompiledModel, Label, Variable
from mdplang.arrays.states import describe

FEWEST_DIGITS, ALL_DIGITS = 4, 12
MOST_COMPARED = 50_000  # among more reals than this, none is cut


class Spelling:
    def __init__(self, compiled: CompiledModel) -> None:
        self._compiled = compiled

    def action(self, action: Action) -> str:
        return str(Label(action.name, self.arguments(action.arguments)))

    def arguments(self, arguments: tuple[object, ...]) -> tuple[object, ...]:
        if not list(_reals(arguments)):  # which spares going through every label
            return arguments
        return tuple(_rounded(argument, self._action_digits) for argument in arguments)

    def state(self, state: Mapping[str, object]) -> str:
        digits = self._state_digits
        return describe({name: _rounded(state[name], digits.get(name, ALL_DIGITS)) for name in state})

    @cached_property
    def _action_digits(self) -> int:
        if len(labels := self._compiled.labels) > MOST_COMPARED:
            return ALL_DIGITS
        return _enough_digits(_reals(argument for label in labels for argument in label.arguments))

    @cached_property
    def _state_digits(self) -> dict[str, int]:
        domains = {variable.name: variable.values or () for variable in self._compiled.states.variables}
        short = {name: values for name, values in domains.items() if len(values) <= MOST_COMPARED}
        return {name: _enough_digits(_reals(values)) for name, values in short.items()}


def shortened(variable: Variable, code: int) -> object:
    """One value, with the digits that its own neighbours in the domain call for."""
    value = variable.value(code)
    if not isinstance(value, float):
        return value
    near = range(max(code - 1, variable.low), min(code + 1, variable.high) + 1)
    return _rounded(value, _enough_digits(_reals(map(variable.value, near))))


def _enough_digits(reals: Iterable[float]) -> int:
    """Reals that differ only by rounding errors, past `ALL_DIGITS`, count as one."""
    distinct = {_rounded(real, ALL_DIGITS) for real in reals}
    for digits in range(FEWEST_DIGITS, ALL_DIGITS):
        if len({_rounded(real, digits) for real in distinct}) == len(distinct):
            return digits
    return ALL_DIGITS


def _reals(values: Iterable[object]) -> Iterator[float]:
    for value in values:
        if isinstance(value, list):
            yield from _reals(value)
        elif isinstance(value, float):
            yield value


def _rounded(value: object, digits: int) -> object:
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value
