"""Joins a model and a property into a program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mdplang.arrays import Variable
from mdplang.frontends.prism import commands, properties, rewards
from mdplang.frontends.prism.parser import parse_model, parse_properties
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.settings import check_options, fill_constants
from mdplang.frontends.prism.start import InitialStates
from mdplang.frontends.prism.syntax import Definition, Node, Reward, only
from mdplang.frontends.prism.system import System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import ZERO, Expr, any_of, apply
from mdplang.ir.operations import BOOL
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Action, Guard, Program, now
from mdplang.support.diagnostics import Source, UsageError
from mdplang.support.files import read_prism


def translate(source: Source, overrides: Overrides) -> Program:
    check_options(overrides)
    declarations = parse_model(source)
    definitions, listed = parse_properties(read_prism(overrides.properties)) if overrides.properties else ([], [])
    asked = properties.chosen(listed, overrides)
    query = asked.parse() if asked else None

    all_definitions = [*only(Definition, declarations), *definitions]
    scope = Scope(all_definitions)
    parameters = fill_constants(scope, overrides.parameters)
    system = System(source, declarations, scope)
    initial, moves = InitialStates(system), commands.moves(system)
    rewards.check_rewards(system, moves)
    scope.bind('"init"', initial.condition)
    scope.bind('"deadlock"', apply("not", any_of(move.action.guard.holds for move in moves[:-1])))
    for definition in only(Definition, declarations):
        scope.check(definition.name)

    unasked = None
    if query:
        objective, endings, earned, reward_name, clock = properties.question(query, system, overrides)
    else:
        objective, endings, earned, reward_name, clock = properties.no_question(system, overrides)
        unasked = UsageError("a PRISM model needs a property to answer", hint=properties.how_to_ask(listed))
    start, variables = initial.action(overrides.at), tuple(scope.variables.values())
    if clock:
        tick = apply("min", apply("add", now(clock), 1), clock.high)
        start, variables = _with(start, ZERO), (*variables, clock)
        moves = [move._replace(action=_with(move.action, tick)) for move in moves]

    def earning(items: Sequence[Reward], sign: float = 1.0) -> tuple[Action, ...]:
        return tuple(rewards.rewarded(moves, items, scope, sign))

    labels = [each.name for each in all_definitions if each.name.text.startswith('"')]
    time = "(time)" if "time" in scope.variables else "time"
    return Program(
        variables,
        start,
        earning(earned, -1.0 if objective.unit == "cost" else 1.0),
        objective,
        endings=endings,
        time=None if objective.horizon is None else Variable(time, 0, objective.horizon),
        uniform_choice=system.is_chain,
        parameters=parameters,
        unasked=unasked,
        reward_name=reward_name,
        structures={title: partial(earning, each.items) for title, each in rewards.titled(system).items()},
        sets={label.text: partial(_holds, label, scope) for label in labels},
    )


def _holds(condition: Node, scope: Scope) -> Guard:
    builder = Builder()
    return builder.guard(scope.value(condition, builder, BOOL))


def _with(action: Action, code: Expr) -> Action:
    """The action with a value for one more variable."""
    return replace(action, step=replace(action.step, next=(*action.step.next, code)))
