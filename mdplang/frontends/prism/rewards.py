"""Reward structures: what each action earns."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mdplang.arrays import OWN_REWARD
from mdplang.frontends.prism.commands import Bundle, Move
from mdplang.frontends.prism.fragments import Form, Fragment
from mdplang.frontends.prism.listing import Listed
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.syntax import Node, Reward, Rewards
from mdplang.frontends.prism.system import System
from mdplang.frontends.prism.tables import Table, is_long, novel
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import TRUE, Expr, apply, select
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Action, Check
from mdplang.ir.waiting import PER_TIME
from mdplang.support.diagnostics import ModelError, Span, did_you_mean


def titled(system: System) -> dict[str, Rewards]:
    """Each structure by its name in quotes, or if that does not tell it apart, by its position from 1."""
    names = [each.name for each in system.rewards]
    return {
        f'"{each.name}"' if each.name and names.count(each.name) == 1 else str(position): each
        for position, each in enumerate(system.rewards, 1)
    }


def title_of(system: System, structure: Rewards) -> str:
    return next(title for title, each in titled(system).items() if each is structure)


def structure(system: System, which: Node | None, operator: Span) -> Rewards:
    """The one that `R{which}` means: by its name, by its position from 1, or else the first."""
    if not system.rewards:
        raise ModelError("this model has no rewards", operator, "add a `rewards ... endrewards` block")
    if which is None:
        return system.rewards[0]
    if which.kind == "name" and which.text.startswith('"'):
        named = {f'"{each.name}"': each for each in system.rewards if each.name is not None}
        if which.text in named:
            return named[which.text]
        listed = f"the names are {', '.join(named)}" if named else "none has a name: write R or R{1}"
        hint = did_you_mean(which.text, named) or listed
        raise ModelError(f"there is no reward structure {which.text}", which.span, hint)
    position = system.scope.constant(which, INT)
    if not 1 <= position <= len(system.rewards):
        hint = f"they are numbered from 1 to {len(system.rewards)}"
        raise ModelError(f"there is no reward structure {position}", which.span, hint)
    return system.rewards[position - 1]


def rewarded(moves: Sequence[Move], items: Sequence[Reward], scope: Scope, sign: float) -> list[Action]:
    """The actions with their rewards, times `sign`. A state's reward is earned by each action that leaves it.

    In a `ctmc` it is earned for each unit of time.
    """
    in_state, by_label = Builder(), defaultdict[str | None, Builder](Builder)
    bundled = {label: move for move in moves if move.bundle for label in move.bundle.positions}
    bundles, alike = {move.label: move.bundle for move in bundled.values()}, defaultdict(list)
    for item in items:
        label = item.action.name if item.action else None
        alike[bundled[label].label if label in bundled else label].append(item)
    for label, own_items in alike.items():
        builder = in_state if label is None else by_label[label]
        if is_long(own_items):
            _earn_from_table(own_items, bundles.get(label), scope, builder, sign)
            continue
        for item in own_items:
            with builder.assuming(_is_taken(item, bundles.get(label))):
                _earn(item, scope, builder, sign)
    actions = []
    for label, action, racing, _ in moves:
        if racing is not None:
            actions.append(_rewarded_race(action, in_state, [(racing[name], by_label[name]) for name in racing]))
            continue
        own = by_label[label]
        checks, rewards = (*action.step.checks, *in_state.checks, *own.checks), (*in_state.rewards, *own.rewards)
        actions.append(replace(action, step=replace(action.step, checks=checks, rewards=rewards)))
    return actions


def _is_taken(item: Any, bundle: Bundle | None) -> Expr:
    """Where an action stands for many labels: whether the one taken is that of this item."""
    return apply("eq", bundle.taken, bundle.positions[item.action.name]) if bundle else TRUE


def _earn_from_table(items: Sequence[Any], bundle: Bundle | None, scope: Scope, builder: Builder, sign: float) -> None:
    def alone(row: int) -> Sequence[Check]:
        _earn(items[row], scope, own := Builder(), sign)
        return own.checks

    conditions = []
    if bundle:  # each guard gets one more conjunct, `taken = position`
        taken, position = (Node("literal", "0", items[0].action.span) for _ in range(2))
        form = Form(Node("binary", "=", taken.span, (taken, position)), [position])
        scope = scope.with_literals([(taken, bundle.taken)])
        conditions = [Fragment(form, [str(bundle.positions[item.action.name])]) for item in items]
    table = Table(items, scope, alone, conditions)
    for row in table.guards.fallible:
        with builder.assuming(_is_taken(items[row], bundle)):
            scope.value(items[row].guard, builder, BOOL)
    table.check_amounts(builder, _is_finite)

    def total(side: str) -> Expr:
        return table.guards.over("add", 0.0, lambda row: apply(side, table.amount(row), 0.0))

    # Gains and losses are kept apart, so that the compiler sees when they cancel but for rounding.
    builder.rewards += [total("max") * sign, total("min") * sign]


def _is_finite(amount: Expr) -> Expr:
    return apply("lt", apply("abs", amount), math.inf)


def _earn(item: Reward, scope: Scope, builder: Builder, sign: float) -> None:
    _, guard, value = item
    with builder.assuming(scope.value(guard, builder, BOOL)):
        amount = scope.value(value, builder, REAL)
        builder.check(~_is_finite(amount), value.span, "this reward is {0}", amount, hint="it must be finite")
        builder.reward(apply("mul", amount, sign), value.span)


def _rewarded_race(action: Action, in_state: Builder, labelled: Sequence[tuple[Expr, Builder]]) -> Action:
    step, on_moving = action.step, Builder()
    for is_taken, own in labelled:
        with on_moving.assuming(is_taken):
            on_moving.include(own.checks)
        on_moving.rewards += [select(is_taken, amount, 0.0) for amount in own.rewards]
    checks = (*step.checks, *in_state.checks, *on_moving.checks)
    tracks = (*step.tracks, *((OWN_REWARD + PER_TIME, amount) for amount in in_state.rewards))
    return replace(action, step=replace(step, checks=checks, rewards=tuple(on_moving.rewards), tracks=tracks))


def check_rewards(system: System, moves: Sequence[Move]) -> None:
    """Finds the mistakes in every structure, whether the property uses it or not."""
    labels = {label for move in moves for label in move.racing or [move.label] if label}
    labels.update(label for move in moves if move.bundle for label in move.bundle.positions)
    for each in system.rewards:
        for item in each.items:
            if (action := item.action) and action.name and action.name not in labels:
                hint = did_you_mean(action.name, labels) or "a transition reward names the label of some command"
                raise ModelError(f"no transition has the label `{action.name}`", action.span, hint)
        items: Sequence[Any] = each.items
        for item in [items[row] for row in novel(items)] if items and isinstance(items[0], Listed) else items:
            system.scope.check(item.guard, BOOL)
            system.scope.check(item.value, REAL)
