"""Makes what a step observes a part of the next state, so that exploring finds the two together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mdplang.arrays import Variable
from mdplang.arrays.states import BOOLEANS
from mdplang.ir.expressions import FALSE, Expr, apply, clamp, constant, convert, lookup, rank, select, table
from mdplang.ir.operations import BOOL, INT
from mdplang.ir.program import Check, Observed, Program, Scalar, Shown, Step, after_action
from mdplang.support.diagnostics import ModelError

PREFIX = "observed "  # of the added variables' names, which no name in a model can have
NOTHING = "(nothing)"  # the value of one that the last step did not observe
MOST_VALUES = 100_000


def with_observations(program: Program) -> Program:
    """Adds a variable for each scalar that is observed. Its code is 0 after a step that did not observe it."""
    steps = [program.start.step, *(action.step for action in program.actions), program.transition or Step()]
    domains: dict[str, dict[Any, None]] = {}
    for observed in (observed for step in steps for observed in step.observed):
        for name, scalar in _parts(observed.name, observed.value):
            values = domains.setdefault(name, {})
            values.update(dict.fromkeys(new := _values(scalar, observed)))
            if _kind(new[0]) != _kind(first := next(iter(values))):
                message = f"`{observed.name}` is observed as {_kind(new[0])} here, and as {_kind(first)} elsewhere"
                raise ModelError(message, observed.span, "give the two different names")
    added = {name: Variable(PREFIX + name, 0, len(values), (NOTHING, *values)) for name, values in domains.items()}

    def observing(step: Step, follows_action: bool = False) -> Step:
        codes = {name: after_action(variable) if follows_action else constant(0) for name, variable in added.items()}
        checks = list(step.checks)
        for observed in step.observed:
            for name, scalar in _parts(observed.name, observed.value):
                if (twice := observed.when & ~apply("eq", codes[name], 0)) is not FALSE:
                    hint = "give the two different names, or observe one list"
                    checks.append(
                        Check(twice, observed.span, f"`{observed.name}` is observed twice in one step", (), hint)
                    )
                codes[name] = select(observed.when, _code(scalar, observed, list(domains[name])), codes[name])
        return replace(step, next=(*step.next, *codes.values()), checks=tuple(checks))

    return replace(
        program,
        variables=(*program.variables, *added.values()),
        start=replace(program.start, step=observing(program.start.step)),
        actions=tuple(replace(action, step=observing(action.step)) for action in program.actions),
        transition=program.transition and observing(program.transition, follows_action=True),
    )


def _parts(name: str, value: Shown) -> Iterator[tuple[str, Scalar]]:
    if isinstance(value, Scalar):
        yield name, value
        return
    for place, item in enumerate(value):
        yield from _parts(f"{name}[{place}]", item)


def _kind(value: Any) -> str:
    return "a bool" if isinstance(value, bool) else "a string" if isinstance(value, str) else "a number"


def _values(scalar: Scalar, observed: Observed) -> Sequence[Any]:
    """All that the scalar can be. Numbers ascend."""
    expr = scalar.expr
    if scalar.names is not None:
        return scalar.names
    if expr.type is BOOL:
        return BOOLEANS
    if expr.type is INT and expr.high - expr.low < MOST_VALUES:
        return range(expr.low, expr.high + 1)
    found: set[Any] = set()
    waiting, done = [expr], set()
    while waiting:
        done.add(part := waiting.pop())
        if part.is_constant or part.op == "lookup":
            found.update([part.data] if part.is_constant else part.data.values)
        elif part.op == "select":
            waiting += [arm for arm in part.args[1:] if arm not in done]
        else:
            hint = (
                f"observe a bool, a string, an item of a constant list, or an integer of at most {MOST_VALUES:,} values"
            )
            raise ModelError(f"`{observed.name}` has too many possible values", observed.span, hint)
    return sorted(found)


def _code(scalar: Scalar, observed: Observed, domain: list[Any]) -> Expr:
    values, expr = _values(scalar, observed), scalar.expr
    codes = {value: code for code, value in enumerate(domain, 1)}
    if scalar.names is not None or expr.type is BOOL:
        place = convert(expr, INT)
    elif isinstance(values, range):
        place = clamp(expr, values[0], values[-1]) - values[0]
    else:
        place = rank(table(values[1:]), expr) if len(values) > 1 else constant(0)
    return lookup(table(codes[value] for value in values), place)
