"""A `ctmc` as one action: a race between every update of every enabled command.

Where modules synchronise, their rates multiply. So each of them draws its own update, in proportion to its rates.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mdplang.frontends.prism.commands import (
    Changes,
    Lowering,
    Move,
    bundles,
    commands_of,
    deadlock,
    picked,
    rewarded_labels,
)
from mdplang.frontends.prism.composition import Group, Placed, groups
from mdplang.frontends.prism.ranges import implied
from mdplang.frontends.prism.system import System
from mdplang.frontends.prism.tables import is_long
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, Expr, all_of, any_of, apply, constant, pick, select
from mdplang.ir.operations import BOOL, REAL
from mdplang.ir.program import Action, Scalar, Step
from mdplang.ir.waiting import RACES, RATE

SLOWEST = 1e-300


class _Update(NamedTuple):
    """One update, or all those of a table."""

    name: str  # of its command
    rate: Expr  # 0 where its command is not enabled
    changes: Callable[[Builder], Changes]  # given that it has won


def race(system: System) -> list[Move]:
    """The race, and the self-loop of a state where nothing can happen."""
    unchanged = system.unchanged
    guards, step = Builder(), Builder()
    entries: list[tuple[Group, _Update, list[list[_Update]]]] = []  # an update of one party, and the other parties
    found, rewarded = groups(system), rewarded_labels(system)
    for group, *alike in bundles(found, lambda group: group.label if group.label in rewarded else None):
        if alike:
            group = Group(group.label, ([placed for each in (group, *alike) for placed in each.parties[0]],))
        leader, *others = sorted(_parties(system, group, guards), key=len, reverse=True)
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
        for changes in (update.changes(step), *(_drawn(party, step, unchanged) for party in others)):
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
    outcomes = [update.changes(step) for update in party]  # a table, which draws, is alone in its party
    return picked(index, outcomes, unchanged)


def _parties(system: System, group: Group, checks: Builder) -> list[list[_Update]]:
    """Each party's updates. Their faults count where the whole group is enabled."""
    lowering = Lowering(system)
    lowering.step = checks
    parties = [(_tabulated if is_long(commands_of(party)) else _one_by_one)(lowering, party) for party in group.parties]
    with checks.assuming(all_of(enabled for enabled, _ in parties)):
        return [updates() for _, updates in parties]


_Party = tuple[Expr, Callable[[], list[_Update]]]
"""Whether it is enabled, and what translates its updates."""


def _one_by_one(lowering: Lowering, party: Sequence[Placed]) -> _Party:
    guards = [each.module.scope.value(each.command.guard, lowering.step, BOOL) for each in party]
    pairs = list(zip(party, guards, strict=True))
    return any_of(guards), lambda: [update for pair in pairs for update in _updates(lowering, *pair)]


def _tabulated(lowering: Lowering, party: Sequence[Placed]) -> _Party:
    table = lowering.table(party, lowering.step, lambda own, placed: _one_by_one(own, [placed])[1]())
    name = party[0].module.name.text
    guards, span = table.guards, party[0].command.action.span
    total = guards.over("add", 0.0, table.total)

    def changes(step: Builder) -> Changes:
        def on_shelf(shelf: Expr) -> Expr:
            return guards.over_shelf("add", 0.0, shelf, table.total)

        shelf = step.draw(guards.shelves, lambda shelf: on_shelf(shelf) / total, span)
        at = step.draw(guards.count(shelf), lambda at: guards.term(0.0, shelf, at, table.total) / on_shelf(shelf), span)
        return table.draw(guards.row(shelf, at), step, name)

    def updates() -> list[_Update]:
        table.check_amounts(lowering.step, _is_rate)
        return [_Update(name, total, changes)]

    return guards.some_hold(), updates


def _is_rate(rate: Expr) -> Expr:
    return apply("le", 0, rate) & apply("lt", rate, math.inf)


def _certainly(changes: Changes, _: Builder) -> Changes:
    return changes


def _updates(lowering: Lowering, placed: Placed, guard: Expr) -> list[_Update]:
    checks, found = lowering.step, []
    for update in placed.command.updates:
        written, rate = update[0], constant(1.0)
        with checks.assuming(guard):
            if written:
                rate = placed.module.scope.value(written, checks, REAL)
                hint = "a rate is a finite number, 0 or more"
                checks.check(~_is_rate(rate), written.span, "this rate is {0}", rate, hint=hint)
            with checks.assuming(apply("lt", 0, rate)):
                changes = lowering.update(update, placed.module, implied(guard))
        if guard is not FALSE:
            found.append(_Update(placed.name, select(guard, rate, 0.0), partial(_certainly, changes)))
    return found
