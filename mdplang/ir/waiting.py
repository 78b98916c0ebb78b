"""Reduces a program whose steps take time, or whose discount varies, to an ordinary one.

A front end describes each action's step by the tracks named below. The reduction keeps the chain of decisions as it is,
and replaces the wait by its means. Amounts are discounted to the step's beginning, and the discount of all that follows
becomes a chance that the run ends. The mean wait stays as a track, by which an average is divided.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mdplang.arrays import OWN_REWARD, Criterion
from mdplang.arrays.explored import DURATION, FADING
from mdplang.ir.expressions import FALSE, Expr, apply, constant, select, symbol
from mdplang.ir.program import Action, Check, Draw, Program, Step, now
from mdplang.support.diagnostics import Span

RACES = "(races)"  # 1 if the wait is a race. If it is not, it lasts for exactly the track DURATION
RATE = "(rate)"  # the sum of the race's rates
DISCOUNT = "(discount)"  # for each unit of time, if there is one
CLOCK_TRACKS = (RACES, RATE, DURATION, DISCOUNT)

PER_TIME = " (per time)"  # after a reward's name: what accrues during the wait, for each unit of time
AFTERWARDS = " (afterwards)"  # and what is earned when the wait ends

_NOTHING, _ONE = constant(0.0), constant(1.0)


class _Wait(NamedTuple):
    """Means, given the draws that were made before the wait."""

    duration: Expr
    accrual: Expr  # the discounted duration
    kept: Expr  # the discount over the whole wait
    lost: Expr  # 1 - kept, with digits of its own
    is_endless: Expr = FALSE


def reduced(program: Program) -> Program:
    """The program with its steps reduced, and itself as `unreduced`."""

    def reduce(actions: Callable[[], Iterable[Action]]) -> tuple[Action, ...]:
        return tuple(replace(action, step=_reduced(action.step, program, action.span)) for action in actions())

    structures = {name: partial(reduce, actions) for name, actions in program.structures.items()}
    return replace(program, actions=reduce(lambda: program.actions), structures=structures, unreduced=program)


def plain_name(track: str) -> str:
    return track.removesuffix(PER_TIME).removesuffix(AFTERWARDS)


def _reduced(step: Step, program: Program, span: Span | None) -> Step:
    terms: dict[str, list[Expr]] = defaultdict(list, {OWN_REWARD: list(step.rewards)})
    for name, amount in step.tracks:
        terms[name].append(amount)
    races, rate, duration, discount = (terms.pop(name, []) for name in CLOCK_TRACKS)
    factor = discount[0] if discount else _ONE
    if program.objective.waits:
        wait = _wait(apply("lt", 0, _sum(races)), _sum(rate), _sum(duration), factor)
    else:
        wait = _Wait(_ONE, _ONE, factor, 1 - factor)

    names = dict.fromkeys(map(plain_name, terms))
    rates = {name: _sum(terms[name + PER_TIME]) for name in names}
    if program.objective.criterion is Criterion.AVERAGE:
        step = _staying(step, program, wait.is_endless, rates.values(), span)
    elif program.objective.criterion is not Criterion.PROBABILITY:
        step = _refusing_riches(step, wait, rates[OWN_REWARD], span)

    def amounts(name: str) -> list[Expr]:
        later = [_times(amount, wait.kept) for amount in terms[name + AFTERWARDS]]
        found = [*terms[name], _times(rates[name], wait.accrual), *later]
        if program.objective.criterion is Criterion.AVERAGE:  # only the rate counts in an endless wait
            return [select(wait.is_endless, rates[name], found[0])] + [_unless(wait.is_endless, x) for x in found[1:]]
        return found

    tracks = [(name, amount) for name in names if name != OWN_REWARD for amount in amounts(name)]
    tracks += [(DURATION, wait.duration)] if program.objective.waits else []
    tracks += [(FADING, wait.lost)] if discount else []
    step = replace(step, rewards=tuple(amounts(OWN_REWARD)), tracks=tuple(tracks))
    return _fading(step, wait, span) if discount else step


def _wait(races: Expr, rate: Expr, duration: Expr, discount: Expr) -> _Wait:
    is_endless = races & apply("eq", rate, 0)
    mean = select(races, select(is_endless, math.inf, _ratio(_ONE, rate)), duration)
    if discount is _ONE:
        return _Wait(mean, mean, _ONE, _NOTHING, is_endless)
    interest = 0.0 - apply("log", discount)
    is_free, is_ruinous = apply("eq", discount, 1), apply("eq", discount, 0)
    exponent = _times(interest, duration)
    kept = select(races, _ratio(rate, rate + interest), apply("exp", 0.0 - exponent))
    lost = select(races, select(is_ruinous, 1.0, _ratio(interest, rate + interest)), _one_less_exp(exponent))
    accrual = select(is_free, mean, _ratio(lost, interest))
    return _Wait(mean, accrual, select(is_free, 1.0, kept), lost, is_endless)


def _one_less_exp(x: Expr) -> Expr:
    """1 - exp(-x). Where that would cancel, it is summed as a series."""
    series = _ONE
    for power in range(14, 1, -1):
        series = 1 - x * series * (1 / power)
    return select(apply("lt", x, 0.25), x * series, 1 - apply("exp", 0.0 - x))


def _fading(step: Step, wait: _Wait, span: Span | None) -> Step:
    fades = symbol("fades?", 0, 1)
    draw = Draw(fades, constant(2), select(apply("eq", fades, 1), wait.lost, wait.kept), span)
    return replace(step, draws=(*step.draws, draw), stop=step.stop | apply("eq", fades, 1))


def _staying(step: Step, program: Program, is_endless: Expr, rates: Iterable[Expr], span: Span | None) -> Step:
    """For an average, a wait that lasts for ever is a loop to the same state, so no draw may come into it."""
    if is_endless is FALSE:
        return step
    drawn = {draw.index for draw in step.draws}
    if any(expr.symbols & drawn for expr in (is_endless, *rates)):
        message = "an average is not supported where a draw comes before a race whose rates are all 0"
        step = _checking(step, Check(is_endless, span, message, hint="keep what was drawn in a state variable"))
    codes = (
        select(is_endless, now(variable), code) for variable, code in zip(program.variables, step.next, strict=True)
    )
    return replace(step, next=tuple(codes), stop=step.stop & ~is_endless)


def _refusing_riches(step: Step, wait: _Wait, rate: Expr, span: Span | None) -> Step:
    """A step's reward is never +inf."""
    fails = wait.is_endless & apply("eq", wait.accrual, math.inf) & apply("lt", 0, rate)
    message = "all rates are 0, so this wait lasts for ever, and its reward has no limit"
    return _checking(step, Check(fails, span, message, hint="add a discount, or ask for the average"))


def _checking(step: Step, check: Check) -> Step:
    return step if check.fails is FALSE else replace(step, checks=(*step.checks, check))


def _sum(amounts: list[Expr]) -> Expr:
    return sum(amounts[1:], amounts[0]) if amounts else _NOTHING


def _unless(condition: Expr, amount: Expr) -> Expr:
    return select(condition, 0.0, amount)


def _times(a: Expr, b: Expr) -> Expr:
    """Nothing, however long it lasts, is nothing."""
    return _unless(apply("eq", a, 0) | apply("eq", b, 0), a * b)


def _ratio(a: Expr, b: Expr) -> Expr:
    return _unless(apply("eq", b, 0), a / b)
