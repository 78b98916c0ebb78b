"""A model's objective with its discount and horizon, from its own lines or from the options that replace them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from mdplang.frontends.language.conversion import to_python
from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.options import Option
from mdplang.frontends.language.parser import parse_expression
from mdplang.frontends.language.syntax import OBJECTIVES, Node
from mdplang.frontends.language.values import Value, number
from mdplang.ir.expressions import Expr, apply, convert
from mdplang.ir.objectives import Parsed, checked_discount, checked_horizon, parse_objective, takes
from mdplang.ir.operations import REAL
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Check, Program, Scalar, Step
from mdplang.ir.templates import Open, OpenNumber, ValueNeeded
from mdplang.support.diagnostics import ModelError, Span, UsageError, did_you_mean


def with_question(lines: Sequence[Node], overrides: Overrides) -> Sequence[Node]:
    """The model's declarations, with the objective of the options in place of its own."""
    if overrides.property is not None or overrides.properties is not None:
        raise UsageError("properties are for PRISM models", hint='give an objective, as in --objective "minimize cost"')
    if overrides.objective is None:
        return lines
    source = Option("--objective", str(overrides.objective))
    whole = Span(source, 0, len(source.text))
    goal = parse_objective(whole).goal
    line = Node("total", whole, (goal and parse_expression(source, goal.start),))
    return [*(node for node in lines if node.kind not in OBJECTIVES), line]


def question_of(model: Declarations, tree: Node) -> tuple[Parsed, Node | None]:
    """The objective, still without a discount or a horizon, and the expression of its goal."""
    line = model.one(*OBJECTIVES)
    if line is None:
        end = len(tree.span.source.text.rstrip())
        hint = "add a line such as `maximize reward`, `minimize cost until done` or `maximize probability of won`"
        raise ModelError("the model has no objective", Span(tree.span.source, end, end), hint)
    asked = parse_objective(line.span)
    if asked.name not in (None, "reward", "cost"):
        _check_track(model, asked)
        asked = asked._replace(objective=replace(asked.objective, track=asked.name))
    return asked, line.args[-1] if asked.goal else None


def _check_track(model: Declarations, asked: Parsed) -> None:
    tracks = model.names.tracks
    if (name := str(asked.name)) in tracks:
        return
    known = ["reward", "cost", *tracks]
    hint = did_you_mean(name, known) or f"name one of {', '.join(known[:30])}"
    if model.names.kind(name) in ("state", "definition"):
        hint = f"add the line `track {name} = {name}` to the model"
    raise ModelError(f"the model has no track `{name}` to add up", asked.amount, hint)


def varying_discount(model: Declarations, asked: Parsed) -> Node | None:
    """The expression of the `discount` line, if it counts and reads the state."""
    line = model.one("discount")
    if not line or not model.names.reads_state(line):
        return None
    if model.overrides.discount is not None or is_set_aside(model, asked, "discount"):
        return None
    checked_discount(0, asked.objective.criterion, line.args[0].span)
    return line.args[0]


def discount_in_state(model: Declarations, node: Node) -> tuple[Expr, tuple[Check, ...]]:
    scope = model.scope()
    discount = convert(model.evaluator.value(node, scope, number), REAL)
    fits = apply("le", 0, discount) & apply("le", discount, 1)
    scope.builder.check(~fits, node.span, "the discount cannot be {0}", discount, hint="it lies between 0 and 1")
    return discount, scope.builder.step().checks


def discount_of(model: Declarations, asked: Parsed) -> float:
    """1 if it varies."""
    if varying_discount(model, asked):
        return 1.0
    value, span = _setting(model, asked, "discount")
    if isinstance(value, Open):
        if not 0 < (discount := cast(float, OpenNumber(value))) < 1:
            raise ValueNeeded
        return discount
    return 1.0 if value is None else checked_discount(value, asked.objective.criterion, span)


def horizon_of(model: Declarations, asked: Parsed) -> int | None:
    value, span = _setting(model, asked, "horizon")
    return None if value is None or value == math.inf else checked_horizon(value, asked.objective.criterion, span)


def is_set_aside(model: Declarations, asked: Parsed, setting: str) -> bool:
    """The model's `discount` and `horizon` belong to its own objective. Another keeps only those that it can take."""
    return model.overrides.objective is not None and not takes(asked.objective.criterion, setting)


def _setting(model: Declarations, asked: Parsed, setting: str) -> tuple[Any, Span | None]:
    """The value of the option, or else that of the line with its place."""
    line, given = model.one(setting), getattr(model.overrides, setting)
    if line and given is not None:
        _refuse_replacing(line, model)
    elif line and not is_set_aside(model, asked, setting):
        return model.constant(line, _open_or_python if setting == "discount" else to_python), line.args[0].span
    return given, None


def _open_or_python(value: Value) -> Any:
    return value if isinstance(value, Open) and value.is_number else to_python(value)


def optimising_track(program: Program, span: Span | None) -> Program:
    """The program whose rewards are the amounts of its objective's track."""
    track, unit = program.objective.track, program.objective.unit
    message = f"`{track}` would be {{0}}"
    hint = f"here it counts as a {unit}, which is a finite number or {'inf' if unit == 'cost' else '-inf'}"

    def change(step: Step) -> Step:
        amounts = [amount for name, amount in step.tracks if name == track]
        rewards = tuple(amount * -1.0 if unit == "cost" else amount for amount in amounts)
        checks = [
            Check(~apply("lt", reward, math.inf), span, message, (Scalar(amount),), hint)
            for reward, amount in zip(rewards, amounts, strict=True)
        ]
        return replace(step, rewards=rewards, checks=(*step.checks, *(check for check in checks if check.fails.high)))

    return replace(program.with_steps(change), reward_name=str(track))


def _refuse_replacing(line: Node, model: Declarations) -> None:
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
