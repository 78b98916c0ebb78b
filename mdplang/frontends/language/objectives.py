"""The objective line with its discount and horizon, from the model or from the options that replace them."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

from mdplang.arrays import Criterion, Objective, show_value
from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.syntax import Node
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, Span, UsageError

LONGEST_HORIZON = 2**31 - 3


def criterion_of(line: Node) -> tuple[Criterion, Node | None]:
    """With the goal, if there is one."""
    goal = None if line.kind == "average" else line.args[-1]
    until = Criterion.UNTIL if goal else Criterion.SUM
    return {"total": until, "average": Criterion.AVERAGE, "probability": Criterion.PROBABILITY}[line.kind], goal


def objective_of(line: Node, discount: float, horizon: int | None) -> Objective:
    criterion, goal = criterion_of(line)
    unit: Any = "probability" if criterion is Criterion.PROBABILITY else line.args[1].value
    text = None
    if goal:  # from the keyword on, so as to keep the goal's outer brackets
        after = line.span.text
        text = " ".join(after.split("of" if line.kind == "probability" else "until", 1)[1].split())
    return Objective(criterion, line.args[0].value == "maximize", unit, discount, horizon, text)


def checked_discount(value: Any, line: Node, span: Span | None) -> float:
    """`span` is None for an option."""
    wrong = ModelError if span else UsageError
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        hint = "it lies between 0 and 1; for an interest rate r, write `1 / (1 + r)`"
        raise wrong(f"the discount cannot be {show_value(value)}", span, hint)
    if value != 1 and criterion_of(line)[0] is not Criterion.SUM:
        raise wrong(f"{_wording(line)} takes no discount", span, "remove the discount, or optimise plain `reward`")
    return float(value)


def checked_horizon(value: Any, line: Node, span: Span | None) -> int | None:
    wrong = ModelError if span else UsageError
    if value == math.inf:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) <= LONGEST_HORIZON:
        hint = f"it is a whole number of decisions, from 0 to {LONGEST_HORIZON:,}"
        raise wrong(f"the horizon cannot be {show_value(value)}", span, hint)
    if criterion_of(line)[0] in (Criterion.UNTIL, Criterion.AVERAGE):
        raise wrong(f"{_wording(line)} takes no horizon", span, "remove the horizon, or optimise plain `reward`")
    return int(value)


def _wording(line: Node) -> str:
    return {"total": "an `until` objective", "average": "an average", "probability": "a probability"}[line.kind]


def refuse_other_options(overrides: Overrides) -> None:
    if overrides.objective is not None:
        raise UsageError("a .mdp model states its own objective", hint="change its `maximize` or `minimize` line")
    if overrides.property is not None or overrides.properties is not None:
        raise UsageError("properties are for PRISM models", hint="a .mdp model has a `maximize` or `minimize` line")


def refuse_replacing(line: Node, model: Declarations) -> None:
    """An option may replace the `discount` or `horizon` line, unless a constant that it reads counts elsewhere too."""
    names, elsewhere = model.names, model.needed_without(line)
    for name in names.needed_by([line]):
        kind = names.kind(name)
        if name in elsewhere and kind != "state" and not names.is_function(name) and not names.is_member(name):
            message = f"the {line.kind} comes from `{name}`, which the model also uses elsewhere"
            hint = f"use --set {name}=... in place of --{line.kind}"
            raise UsageError(message, line.span, hint if kind == "param" else f"make `{name}` a `param`, and {hint}")
        if name in model.overrides.parameters:
            message = f"`{name}` is set, but --{line.kind} replaces the only line that uses it"
            raise UsageError(message, line.span, f"leave out --{line.kind}")
