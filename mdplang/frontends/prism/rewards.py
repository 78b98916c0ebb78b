"""Reward structures: what each action earns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mdplang.arrays import OWN_REWARD
from mdplang.frontends.prism.commands import Move
from mdplang.frontends.prism.repeats import Repeat, Shape
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.syntax import Node, Reward, Rewards
from mdplang.frontends.prism.system import System
from mdplang.frontends.prism.tables import tabulated
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import TRUE, ZERO, Expr, apply, constant, lookup, select, table
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Action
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
    bundles = {label: (move.label, move.bundle) for move in moves if move.bundle for label in move.bundle.positions}

    def builder_of(item: Reward | Repeat) -> Builder:
        if not item.action:
            return in_state
        return by_label[bundles[item.action.name][0] if item.action.name in bundles else item.action.name]

    def is_taken(alike: Sequence[Reward | Repeat], row: Expr) -> Expr:
        """Where an action stands for many labels: whether the one taken is that of this item."""
        labels = [item.action.name for item in alike if item.action]
        if not labels or labels[0] not in bundles:
            return TRUE
        bundle = bundles[labels[0]][1]
        return apply("eq", bundle.taken, lookup(table(bundle.positions[label] for label in labels), row))

    alone, tables = tabulated(items, scope, builder_of, is_taken)
    for item in (items[position] for position in alone):
        with builder_of(item).assuming(is_taken([item], ZERO)):
            _earn(item, scope, builder_of(item), sign)
    for rows in tables:
        builder = builder_of(rows.statements[0])
        for candidate in range(rows.count.high):
            row = rows.row(constant(candidate))
            with (
                builder.assuming(apply("lt", candidate, rows.count) & rows.guard(row)),
                rows.placing_faults(builder, row),
            ):
                _earn(rows.first, rows.scope(row), builder, sign)
    actions = []
    for label, action, racing, _ in moves:
        if racing is not None:
            actions.append(_rewarded_race(action, in_state, [(racing[name], by_label[name]) for name in racing]))
            continue
        own = by_label[label]
        checks, rewards = (*action.step.checks, *in_state.checks, *own.checks), (*in_state.rewards, *own.rewards)
        actions.append(replace(action, step=replace(action.step, checks=checks, rewards=rewards)))
    return actions


def _earn(item: Reward, scope: Scope, builder: Builder, sign: float) -> None:
    _, guard, value = item
    with builder.assuming(scope.value(guard, builder, BOOL)):
        amount = scope.value(value, builder, REAL)
        finite = apply("lt", apply("abs", amount), float("inf"))
        builder.check(apply("not", finite), value.span, "this reward is {0}", amount, hint="it must be finite")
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
    checked: set[Shape] = set()
    for each in system.rewards:
        for item in each.items:
            if (action := item.action) and action.name and action.name not in labels:
                hint = did_you_mean(action.name, labels) or "a transition reward names the label of some command"
                raise ModelError(f"no transition has the label `{action.name}`", action.span, hint)
            if isinstance(item, Repeat):
                if item.shape in checked:
                    continue
                checked.add(item.shape)
            system.scope.check(item.guard, BOOL)
            system.scope.check(item.value, REAL)
