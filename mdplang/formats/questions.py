"""What the user asks of a model that comes without it: the objective, the goal and the start."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from mdplang.analysis.lookup import Domain, unquoted
from mdplang.arrays import Criterion, Objective, Start, StateSpace, Variable, show_value
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import UsageError, did_you_mean

OBJECTIVES = (
    "write `maximize` or `minimize`, and then `reward`, `cost`, `cost until GOAL`, `probability of GOAL` "
    "or `average reward`"
)
_OBJECTIVE = re.compile(
    r"(?P<way>max|min)imi[sz]e\s+(?:probability\s+of\s+(?P<reach>.+)"
    r'|average\s+(?P<averaged>"[^"]+"|\S+)|(?P<summed>"[^"]+"|\S+)(?:\s+until\s+(?P<until>.+))?)',
    re.IGNORECASE | re.DOTALL,
)


def parse_objective(text: str) -> tuple[Objective, str | None]:
    """The objective, and the name of what it adds up. A name other than `reward` and `cost` is one from the file."""
    found = _OBJECTIVE.fullmatch(str(text).strip())
    if not found or found["summed"] in ("probability", "average"):
        raise UsageError(f"`{text}` is not an objective", hint=OBJECTIVES)
    maximize = found["way"].lower() == "max"
    if found["reach"]:
        return Objective(Criterion.PROBABILITY, maximize, "probability", goal=found["reach"]), None
    name = unquoted(found["averaged"] or found["summed"])
    criterion = Criterion.AVERAGE if found["averaged"] else Criterion.UNTIL if found["until"] else Criterion.SUM
    is_reward = name == "reward" or (name != "cost" and maximize and not found["until"])
    return Objective(criterion, maximize, "reward" if is_reward else "cost", goal=found["until"]), name


def check_options(overrides: Overrides, criterion: Criterion) -> None:
    """Refuses what makes no sense for a model that is a list of transitions, or for its objective."""
    discount, horizon = overrides.discount, overrides.horizon
    if overrides.parameters:
        raise UsageError(f"this model has no parameters, so `{next(iter(overrides.parameters))}` cannot be set")
    if overrides.columns is not None:
        raise UsageError("--columns is for a table of transitions")
    if overrides.format is not None:
        raise UsageError("--format is for a model that is read from a file")
    if overrides.property or overrides.properties:
        raise UsageError("properties are for PRISM models", hint=f"give an objective: {OBJECTIVES}")
    if discount is not None and not (isinstance(discount, numbers.Real) and 0 <= float(discount) <= 1):
        raise UsageError(f"the discount must be a number from 0 to 1, not {discount!r}")
    if horizon is not None and not (isinstance(horizon, numbers.Integral) and horizon >= 0):
        raise UsageError(f"the horizon must be a whole number of decisions, 0 or more, not {horizon!r}")
    if discount not in (None, 1) and criterion is not Criterion.SUM:
        raise UsageError(f"an objective with `{criterion.value}` takes no discount")
    if horizon is not None and criterion in (Criterion.UNTIL, Criterion.AVERAGE):
        raise UsageError(f"an objective with `{criterion.value}` takes no horizon")


def goal_states(goal: str, states: StateSpace, sets: Mapping[str, np.ndarray]) -> np.ndarray:
    """The states that a goal names: sets, states and `variable == value`, joined by `or`, `and` and `not`."""
    name = unquoted(goal.strip())
    if name in sets:
        return sets[name]
    only = states.variables[0] if len(states.variables) == 1 else None
    if only and (code := _code(only, name)) is not None and (named := states.codes(0) == code).any():
        return named
    for pattern, join in (r"\s+or\s+|[|,]", np.logical_or), (r"\s+and\s+|&", np.logical_and):
        if len(parts := re.split(pattern, goal)) > 1:
            return join.reduce([goal_states(part, states, sets) for part in parts])
    if negated := re.fullmatch(r"\s*(?:not\s|!)(.+)", goal):
        return ~goal_states(negated[1], states, sets)
    if equation := re.fullmatch(r"\s*(.+?)\s*==?\s*(.+?)\s*", goal):
        return _having(states, equation[1], equation[2])
    known = [*sets, *(map(show_value, only.values[:10_000]) if only and only.values else ())]
    listed = f"the labels are {', '.join(f'`{label}`' for label in sets)}" if sets else None
    raise UsageError(f"the goal `{name}` names no state and no label", hint=did_you_mean(name, known) or listed)


def start_at(at: Mapping[str, Any], states: StateSpace, usual: Start) -> Start:
    """The states with these values. Where there is one usual start, the variables not named keep their values."""
    matching = np.ones(len(states), bool)
    for name, value in at.items():
        matching &= _having(states, name, value)
    for position, variable in enumerate(states.variables):
        if len(usual.states) == 1 and not {variable.name, variable.title} & at.keys():
            matching &= states.codes(position) == states.codes(position, usual.states)
    if not matching.any():
        raise UsageError(f"the model has no state with {', '.join(f'{n}={show_value(v)}' for n, v in at.items())}")
    return Start(np.flatnonzero(matching).astype(np.uint32))


def _having(states: StateSpace, name: str, value: Any) -> np.ndarray:
    positions = [position for position, one in enumerate(states.variables) if name in (one.name, one.title)]
    if not positions:
        names = ", ".join(dict.fromkeys(f"`{variable.name}`" for variable in states.variables))
        raise UsageError(f"there is no state variable `{name}`", hint=f"the model has {names}")
    items = [value]
    if states.variables[positions[0]].title != name:  # a whole array
        items = value.strip("[] ").split(",") if isinstance(value, str) else np.atleast_1d(value).tolist()
    codes = [_code(states.variables[position], item) for position, item in zip(positions, items, strict=False)]
    if len(items) != len(positions) or None in codes:
        known = map(show_value, (states.variables[positions[0]].values or ())[:10_000])
        raise UsageError(f"`{name}` is never {show_value(value)}", hint=did_you_mean(show_value(value), known))
    return np.logical_and.reduce([states.codes(p) == code for p, code in zip(positions, codes, strict=True)])


def _code(variable: Variable, value: Any) -> int | None:
    """The code of a Python value, or of a value as it is written."""
    domain = Domain(variable)
    return domain.written(value) if isinstance(value, str) else domain.code(value)
