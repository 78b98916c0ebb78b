"""What the user asks a picture to show, by `--axes`, `--fix` and `--curves`, checked against the model's variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mdplang.analysis.lookup import Domain, unquoted
from mdplang.arrays import Variable, show_value
from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import UsageError, did_you_mean
from mdplang.support.tables.cells import number_in

MOST_CURVES = 8

Curves = str | Mapping[str, Iterable[Any]] | None
"""`"wage"`, `"time=0,20"` or `{"time": [0, 20]}`."""


@dataclass(frozen=True)
class Request:
    """What the user asks of a picture, by position among the variables."""

    axes: Sequence[int] = ()
    fixed: Mapping[int, int] = field(default_factory=dict)  # codes
    curves: tuple[int, Sequence[int]] | None = None  # a variable, and the codes to draw, if the user chose them

    @classmethod
    def of(
        cls, variables: Sequence[Variable], axes: str | Sequence[str], fix: Mapping[str, Any], curves: Curves = None
    ) -> Request:
        names = [name.strip() for name in axes.split(",")] if isinstance(axes, str) else axes
        chosen = [position for name in names for position in _positions(variables, name)]
        if len(chosen) > 2 or len(set(chosen)) < len(chosen):
            hint = "an element of an array is named as in `stock[0]`"
            raise UsageError("a picture has one axis, or two different ones", hint=hint)
        fixed = {}
        for name, value in fix.items():
            positions = _positions(variables, name)
            for position, item in zip(positions, _items(name, value, len(positions)), strict=True):
                if position in chosen:
                    raise UsageError(f"`{variables[position].title}` cannot be both an axis and fixed")
                fixed[position] = _code(variables[position], item)
        second = None if curves is None else _curves(variables, curves)
        if second and (len(chosen) > 1 or second[0] in (*chosen, *fixed)):
            raise UsageError("curves have one axis, and their own variable is neither that axis nor fixed")
        return cls(chosen, fixed, second)


def _positions(variables: Sequence[Variable], name: str) -> list[int]:
    """The positions that a name stands for: a variable's, an element's, or those of all an array's elements."""
    if found := [n for n, variable in enumerate(variables) if name in (variable.name, variable.title)]:
        return found
    known = list(dict.fromkeys(variable.name for variable in variables))
    hint = (
        did_you_mean(str(name), [variable.title for variable in variables]) or f"the variables are {', '.join(known)}"
    )
    raise UsageError(f"there is no state variable `{name}`", hint=hint)


def _curves(variables: Sequence[Variable], curves: str | Mapping[str, Iterable[Any]]) -> tuple[int, list[int]]:
    if isinstance(curves, str):
        name, _, listed = curves.partition("=")
        curves = {name.strip(): [Written(word.strip()) for word in listed.strip("[] ").split(",") if word]}
    found = [(position, values) for name, values in curves.items() for position in _positions(variables, name)]
    if len(found) != 1:
        raise UsageError("curves are for one variable", hint="an element of an array is named as in `stock[0]`")
    position, values = found[0]
    values = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    codes = list(dict.fromkeys(_code(variables[position], value) for value in values))
    if len(codes) > MOST_CURVES:
        raise UsageError(f"a picture has at most {MOST_CURVES} curves", hint="with two axes, a heat map shows them all")
    return position, codes


def _items(name: str, value: Any, count: int) -> list[Any]:
    """A list has a value for each element of an array; anything else is the value of them all."""
    if isinstance(value, Written) and value.startswith("[") and value.endswith("]"):
        value = [Written(item.strip()) for item in value[1:-1].split(",")]
    items = list(value) if isinstance(value, list | np.ndarray) else [value] * count
    if len(items) != count:
        raise UsageError(f"`{name}` takes {count} {'value' if count == 1 else 'values'}, not {len(items)}")
    return items


def _code(variable: Variable, value: Any) -> int:
    """On a grid of reals, a number stands for the nearest point."""
    domain = Domain(variable)
    code = domain.written(value) if isinstance(value, Written) else domain.code(value)
    if code is not None:
        return code
    if isinstance(value, Written):
        value = unquoted(value) if (number := number_in(value)) is None else number
    is_grid = variable.values is not None and any(isinstance(number, float) for number in domain.numbers)
    if is_grid and isinstance(value, int | float) and domain.numbers[0] <= value <= domain.numbers[-1]:
        return domain.closest(value)[0][1]
    raise UsageError(f"`{variable.title}` cannot be {show_value(value)}", hint=domain.hint(value))
