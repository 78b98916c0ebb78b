"""A `ctmc` as one action: a race between every update of every enabled command.

Where modules synchronise, their rates multiply. So each of them draws its own update, in proportion to its rates.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mdplang.frontends.prism.commands import Changes, Lowering, Move, deadlock
from mdplang.frontends.prism.composition import Group, Placed, groups
from mdplang.frontends.prism.ranges import implied
from mdplang.frontends.prism.system import System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, Expr, all_of, any_of, apply, constant, pick, select
from mdplang.ir.operations import BOOL, REAL
from mdplang.ir.program import Action, Scalar, Step, now
from mdplang.ir.waiting import RACES, RATE

SLOWEST = 1e-300


class _Update(NamedTuple):
    name: str  # of its command
    rate: Expr  # 0 where its command is not enabled
    changes: Changes


def race(system: System) -> list[Move]:
    """The race, and the self-loop of a state where nothing can happen."""
    unchanged = {name: now(declared.variable) for name, declared in system.declared.items()}
    guards, step = Builder(), Builder()
    entries: list[tuple[Group, _Update, list[list[_Update]]]] = []  # an update of one party, and the other parties
    for group in (found := groups(system)):
        leader, *others = sorted(_parties(system, group, unchanged, guards), key=len, reverse=True)
        if all(others):
            entries += [(group, update, others) for update in leader]
    loop = deadlock(unchanged, "deadlock").action
    never = dict.fromkeys((group.label for group in found), FALSE)
    stuck = Move(None, replace(loop, step=_racing(loop.step, constant(1.0))), never)
    if not entries:
        return [stuck]

    span = entries[0][0].parties[0][0].command.action.span
    rates = [math.prod(map(_total, others), start=update.rate) for _, update, others in entries]
    total = sum(rates[1:], rates[0])
    fits = apply("lt", total, math.inf) & (apply("eq", total, 0) | apply("le", SLOWEST, total))
    guards.check(~fits, span, "the rates of this state sum to {0}", total, hint="use another unit of time")
    guard, total = guards.guard(apply("lt", 0, total)), apply("max", total, SLOWEST)

    winner = step.draw(constant(len(entries)), lambda index: pick(index, rates) / total, span)
    step.name_draw("command", Scalar(winner, [update.name for _, update, _ in entries]))
    wins = [apply("eq", winner, position) for position in range(len(entries))]
    codes, happens = dict(unchanged), dict(never)
    for position in step.alternatives(wins):
        group, update, others = entries[position]
        happens[group.label] |= wins[position]
        for changes in (update.changes, *(_drawn(party, step, unchanged) for party in others)):
            codes |= {name: select(wins[position], code, codes[name]) for name, code in changes.items()}
    action = Action("step", _racing(step.step(codes.values()), total), span, guard)
    return [Move(None, action, happens), stuck]


def _racing(step: Step, rate: Expr) -> Step:
    return replace(step, tracks=((RACES, constant(1.0)), (RATE, rate)))


def _total(party: Sequence[_Update]) -> Expr:
    return sum((update.rate for update in party[1:]), party[0].rate)


def _drawn(party: Sequence[_Update], step: Builder, unchanged: Changes) -> Changes:
    """What a party does, given that its label has won."""
    rates = [update.rate for update in party]
    index = step.draw(constant(len(party)), lambda index: pick(index, rates) / _total(party), None)
    names = dict.fromkeys(name for update in party for name in update.changes)
    return {name: pick(index, [update.changes.get(name, unchanged[name]) for update in party]) for name in names}


def _parties(system: System, group: Group, unchanged: Changes, checks: Builder) -> list[list[_Update]]:
    """Each party's updates. Their faults count where the whole group is enabled."""
    lowering = Lowering(system, unchanged, has_namesakes=False)
    lowering.step = checks
    guards = [[each.module.scope.value(each.command.guard, checks, BOOL) for each in party] for party in group.parties]
    with checks.assuming(all_of(map(any_of, guards))):
        return [
            [update for pair in zip(party, own, strict=True) for update in _updates(lowering, *pair)]
            for party, own in zip(group.parties, guards, strict=True)
        ]


def _updates(lowering: Lowering, placed: Placed, guard: Expr) -> list[_Update]:
    checks, found = lowering.step, []
    for update in placed.command.updates:
        written, rate = update[0], constant(1.0)
        with checks.assuming(guard):
            if written:
                rate = placed.module.scope.value(written, checks, REAL)
                fits = apply("le", 0, rate) & apply("lt", rate, math.inf)
                checks.check(~fits, written.span, "this rate is {0}", rate, hint="a rate is a finite number, 0 or more")
            with checks.assuming(apply("lt", 0, rate)):
                changes = lowering.update(update, placed.module, implied(guard))
        if guard is not FALSE:
            found.append(_Update(placed.name, select(guard, rate, 0.0), changes))
    return found
