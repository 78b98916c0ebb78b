"""What the user asks of a model that comes without it: the options, the goal and the start."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mdplang.analysis.lookup import Domain, unquoted
from mdplang.arrays import Criterion, Start, StateSpace, Variable, show_value
from mdplang.ir.objectives import FORMS, check_settings
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import Span, UsageError, did_you_mean


def check_options(overrides: Overrides, criterion: Criterion) -> None:
    """Refuses what makes no sense for a model that is a list of transitions, or for its objective."""
    if overrides.parameters:
        raise UsageError(f"this model has no parameters, so `{next(iter(overrides.parameters))}` cannot be set")
    if overrides.columns is not None:
        raise UsageError("--columns is for a table of transitions")
    if overrides.all_states:
        raise UsageError("--all-states is for .mdp and PRISM models", hint="every state that this one lists is solved")
    if overrides.format is not None:
        raise UsageError("--format is for a model that is read from a file")
    if overrides.property or overrides.properties:
        raise UsageError("properties are for PRISM models", hint=f"give an objective: {FORMS}")
    check_settings(overrides.discount, overrides.horizon, criterion)


def goal_states(goal: Span, states: StateSpace, sets: Mapping[str, np.ndarray]) -> np.ndarray:
    """The states that a goal names: labels, states and `variable == value`, joined by `or`, `and` and `not`.

    A state's name may hold any character, so the whole text is tried as a name before it is taken apart.
    """
    name = unquoted(goal.text)
    if name in sets:
        return sets[name]
    only = states.variables[0] if len(states.variables) == 1 else None
    if only and (code := _code(only, name)) is not None and (named := states.codes(0) == code).any():
        return named
    for signs, join in ((" or ", "|", ","), np.logical_or), ((" and ", "&"), np.logical_and):
        if len(parts := _split(goal, signs)) > 1:
            return join.reduce([goal_states(part, states, sets) for part in parts])
    for sign in "not ", "!":
        if goal.text.startswith(sign):
            return ~goal_states(_part(goal, len(sign)), states, sets)
    if len(sides := _split(goal, ("==", "="))) == 2:
        try:
            return _having(states, sides[0].text, sides[1].text)
        except UsageError as wrong:
            raise UsageError(wrong.message, goal, wrong.hint) from None
    known = [*sets, *(map(show_value, only.values[:10_000]) if only and only.values else ())]
    listed = f"the labels are {', '.join(f'`{label}`' for label in sets)}" if sets else None
    raise UsageError(f"the goal `{name}` names no state and no label", goal, did_you_mean(name, known) or listed)


def _split(whole: Span, signs: Sequence[str]) -> list[Span]:
    """The parts between the signs."""
    text = "".join(" " if character.isspace() else character for character in whole.text)
    for sign in signs:
        text = text.replace(sign, "\n" * len(sign))  # of the same length, so that positions hold
    parts, start = [], 0
    for piece in text.split("\n"):
        if piece:
            parts.append(_part(whole, start, start + len(piece)))
        start += len(piece) + 1
    return parts


def _part(whole: Span, start: int, end: int | None = None) -> Span:
    """`whole.text[start:end]`, without the spaces around it."""
    text = whole.text[start:end]
    first = whole.start + start + len(text) - len(text.lstrip())
    return Span(whole.source, first, first + len(text.strip()))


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
