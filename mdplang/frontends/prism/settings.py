"""Values that come from outside the files: `--set`, `--at`, and their Python keywords."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from mdplang.arrays import show_value
from mdplang.frontends.prism.limits import MOST_STEPS
from mdplang.frontends.prism.parser import parse_expression
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.syntax import Constant
from mdplang.ir.expressions import TRUE, apply, convert
from mdplang.ir.objectives import check_settings
from mdplang.ir.operations import LARGEST
from mdplang.ir.overrides import Overrides, Written
from mdplang.ir.templates import Open
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean
from mdplang.support.files import source_of

_WANTED = {"int": "an integer", "double": "a number", "bool": "true or false"}


def check_options(overrides: Overrides) -> None:
    if overrides.objective is not None:
        raise UsageError("--objective does not apply to a PRISM model", hint="ask the question with --property")
    check_settings(overrides.discount, overrides.horizon)
    if (overrides.horizon or 0) > MOST_STEPS:
        raise UsageError(f"the horizon must be a whole number from 0 to {MOST_STEPS:,}, not {overrides.horizon!r}")


def fill_constants(scope: Scope, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Gives open constants their values, and returns those."""
    unset = {name: each for name, each in scope.definitions.items() if isinstance(each, Constant) and not each.value}
    listed = f"the open constants are {', '.join(unset)}" if unset else "this model has no open constants"
    values = {}
    for name, value in parameters.items():
        if name in unset:
            values[name] = given(scope, "--set", name, value, unset[name].type or "int")
            scope.bind(name, convert(values[name]))
        elif isinstance(fixed := scope.definitions.get(name), Constant):
            hint = f"remove the value from the file to leave it open; {listed}"
            raise UsageError(f"the constant `{name}` has a value already", fixed.name.span, hint)
        else:
            raise UsageError(f"there is no constant `{name}`", hint=did_you_mean(name, unset) or listed)
    return values


def given(scope: Scope, option: str, name: str, value: Any, kind: str) -> Any:
    """A Python value of this PRISM type."""
    if isinstance(value, Written):
        try:
            value = scope.constant(parse_expression(source_of(value, f"{option} {name}")))
        except ModelError as wrong:
            hint = f"give each constant its own {option}" if "," in value and "=" in value else wrong.hint
            raise UsageError(wrong.message, wrong.span, hint) from None
    if isinstance(value, Open) and kind == "double" and apply("lt", apply("abs", value), math.inf) is TRUE:
        return value
    if isinstance(value, bool | np.bool_):
        if kind == "bool":
            return bool(value)
    elif isinstance(value, Real) and kind != "bool":
        number = int(value) if isinstance(value, Integral) else float(value)
        if abs(number) > LARGEST and (kind == "int" or isinstance(number, int)):
            raise UsageError(f"the value of `{name}` does not fit in 64 bits")
        if math.isfinite(number) and (kind == "double" or number % 1 == 0):
            return float(number) if kind == "double" else int(number)
    shown = repr(value) if isinstance(value, str) else show_value(value)
    raise UsageError(f"`{name}` must be {_WANTED[kind]}, not {shown}")
