"""The lines `subject to track <= limit` and `track name = ever(condition)`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mdplang.arrays import show_value
from mdplang.frontends.language import values as v
from mdplang.frontends.language.conversion import to_python
from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.syntax import Node, names_of
from mdplang.ir.memory import remembering, with_ever
from mdplang.ir.program import Constraint, Program
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean

EVER = "ever"


def with_ever_lines(lines: Sequence[Node], functions: Mapping[str, Any]) -> Sequence[Node]:
    """The declarations, in which a track of `ever(...)` has a kind of its own, unless the model defines that name."""
    declared = (name.value for line in lines for name in names_of(line))
    if not any(map(_is_ever, lines)) or EVER in functions or EVER in declared:
        return lines
    return [_ever_line(line) if _is_ever(line) else line for line in lines]


def _is_ever(line: Node) -> bool:
    return line.kind == "track" and line.args[1].kind == "call" and line.args[1].args[0].value == EVER


def _ever_line(line: Node) -> Node:
    name, call, *rest = line.args
    if len(call.args) != 2 or call.args[1].kind == "comprehension" or any(rest):
        raise ModelError("`ever` takes one condition, and nothing follows it", call.span, "write `ever(level < 5)`")
    return Node(EVER, line.span, (replace(name, kind="literal"), call.args[1]))


def with_constraints(model: Declarations, program: Program) -> Program:
    """The program with its `ever` tracks and its limits."""
    for name, condition in (line.args for line in model.all(EVER)):
        if name.value in program.tracks:
            message = f"`{name.value}` is an `ever`, so no other line can track it"
            raise ModelError(message, name.span, "rename one of them")
        if program.objective.discounting:
            message = "`ever` cannot be combined with a discount that reads the state, or is for each unit of time"
            raise ModelError(message, name.span)
        scope = model.scope()
        guard = scope.builder.guard(model.evaluator.value(condition, scope, v.truth))
        program = with_ever(replace(program, checks=(*program.checks, *guard.checks)), name.value, guard.holds)
        if name.value == program.objective.track:
            if program.objective.discount < 1:
                raise ModelError("`ever` cannot be optimised with a discount", name.span, "remove the discount")
            program = remembering(program, name.value, name.span)
    for line in model.all("constraint"):
        constraint = _constraint(model, line, program)
        if constraint.track in program.evers and constraint.track not in program.remembered:
            program = remembering(program, constraint.track, line.span)
        program = replace(program, constraints=(*program.constraints, constraint))
    if program.constraints and program.objective.logit:
        raise ModelError("`subject to` cannot be combined with `choice logit`", program.constraints[0].span)
    if program.constraints and model.overrides.all_states:
        hint = "leave it out: limits hold from the start, and say nothing of states that it cannot reach"
        raise UsageError("`subject to` cannot be combined with --all-states", program.constraints[0].span, hint)
    return program


def _constraint(model: Declarations, line: Node, program: Program) -> Constraint:
    name, relation, limit = line.args
    if name.value not in program.tracks:
        hint = did_you_mean(name.value, program.tracks) or "add a line such as `track waiting = jobs`, and limit that"
        raise ModelError(f"the model has no track `{name.value}` to limit", name.span, hint)
    if relation.value not in ("<=", ">="):
        hint = "write two lines, one with each" if relation.value == "==" else "the limit itself is allowed"
        raise ModelError(f"a limit takes `<=` or `>=`, not `{relation.value}`", relation.span, hint)
    value = model.evaluator.constant(limit, model.view, to_python)
    is_upper = relation.value == "<="
    if isinstance(value, bool) or not isinstance(value, int | float) or value == (-math.inf if is_upper else math.inf):
        raise ModelError(f"the limit cannot be {show_value(value)}", limit.span, "it is a number")
    return Constraint(name.value, is_upper, float(value), line.span)
