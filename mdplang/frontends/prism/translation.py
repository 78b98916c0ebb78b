"""Joins a model and a property into a program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from mdplang.arrays import Objective, Variable
from mdplang.frontends.prism import commands, parser, properties, rates, rewards
from mdplang.frontends.prism.parser import parse_model, parse_properties
from mdplang.frontends.prism.properties import Counter, Question
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.settings import check_options, fill_constants
from mdplang.frontends.prism.start import InitialStates
from mdplang.frontends.prism.syntax import Definition, Reward, only
from mdplang.frontends.prism.system import System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import ZERO, Expr, any_of, apply, select
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Action, Check, Program, now
from mdplang.ir.properties import Properties, Property
from mdplang.ir.waiting import reduced
from mdplang.support.diagnostics import Source, UsageError
from mdplang.support.files import read_prism

if TYPE_CHECKING:
    from mdplang.frontends.prism.plans import Planner


def translate(source: Source, overrides: Overrides) -> Program:
    check_options(overrides)
    declarations = parse_model(source)
    definitions, listed = parse_properties(read_prism(overrides.properties)) if overrides.properties else ([], [])
    scope = Scope([*only(Definition, declarations), *definitions])
    parameters = fill_constants(scope, overrides.parameters)
    system = System(source, declarations, scope)
    if system.has_rates and (overrides.horizon, overrides.discount) != (None, None):
        raise UsageError("--horizon and --discount are not supported for a `ctmc`", hint=properties.WITHOUT_TIME)
    asked = properties.chosen(listed, overrides, scope)
    node = asked.parse(scope) if asked else None

    initial, moves = InitialStates(system), (rates.race if system.has_rates else commands.moves)(system)
    rewards.check_rewards(system, moves)
    scope.bind('"init"', initial.condition)
    scope.bind('"deadlock"', apply("not", any_of(move.action.guard.holds for move in moves[:-1])))
    for definition in only(Definition, declarations):
        scope.check(definition.name)

    program = partial(_program, system, initial.action(overrides.at), moves, parameters)

    @cache
    def planner() -> Planner:
        from mdplang.frontends.prism.plans import Planner

        return Planner(system, listed, overrides, program)

    def planned(each: parser.Property) -> Property:
        return Property(each.title, each.span, cache(lambda: planner().plan_of(each)))

    question = node and properties.question(node, system, overrides, properties.titles(listed, scope))
    whole = partial(program, Question(Objective()))
    others = Properties(
        whole, cache(lambda: None if system.has_rates else planner().written.model()), list(map(planned, listed))
    )
    if asked is None:
        unasked = UsageError("a PRISM model needs a property to answer", hint=properties.how_to_ask(listed))
        return replace(program(properties.no_question(system, overrides)), unasked=unasked, properties=others)
    others = replace(others, asked=(wanted := planned(asked)), is_planned=not question)
    if question:
        others = replace(others, has_budget=bool(question.counter and question.counter.is_budget))
        return replace(program(question), properties=others)
    wanted.plan()  # so that its mistakes show now
    hint = "`solve` gives its value; for a policy, ask a plain P with F or U, or R with F, C or S"
    unasked = UsageError("this property is more than one objective, so it has no policy", asked.span, hint)
    return replace(whole(), unasked=unasked, properties=others)


def _program(
    system: System,
    start: Action,
    moves: Sequence[commands.Move],
    parameters: Mapping[str, Any],
    question: Question,
) -> Program:
    scope, (objective, endings, earned, reward_name, counter) = system.scope, question
    variables = tuple(scope.variables.values())
    if counter:
        start, variables = _with(start, ZERO), (*variables, counter.variable)
        moves = [_counting(move, counter) for move in moves]

    def earning(items: Sequence[Reward], sign: float = 1.0) -> tuple[Action, ...]:
        return tuple(rewards.rewarded(moves, items, scope, sign))

    time = "(time)" if "time" in scope.variables else "time"
    program = Program(
        variables,
        start,
        earning(earned, -1.0 if objective.unit == "cost" else 1.0),
        objective,
        endings=endings,
        time=None if objective.horizon is None else Variable(time, 0, objective.horizon),
        uniform_choice=system.is_chain,
        parameters=parameters,
        reward_name=reward_name,
        structures={title: partial(earning, each.items) for title, each in rewards.titled(system).items()},
    )
    if not system.has_rates:
        return program
    return reduced(replace(program, objective=replace(objective, waits="races")))


def _counting(move: commands.Move, counter: Counter) -> commands.Move:
    builder = Builder()
    count = apply("min", now(counter.variable) + _increase(move, counter, builder), counter.variable.high)
    return move._replace(action=_with(move.action, count, builder.checks))


def _increase(move: commands.Move, counter: Counter, builder: Builder) -> Expr:
    if not move.bundle:
        return counter.increase(move.label, builder)
    cases: dict[str | None, Expr] = {
        label: apply("eq", move.bundle.taken, at) for label, at in move.bundle.positions.items()
    }
    cases[None] = ~any_of(cases.values())  # a label that no reward names
    increase = ZERO
    for label, is_taken in cases.items():
        with builder.assuming(is_taken):
            increase = select(is_taken, counter.increase(label, builder), increase)
    return increase


def _with(action: Action, code: Expr, checks: Sequence[Check] = ()) -> Action:
    """The action with a value for one more variable."""
    step = action.step
    return replace(action, step=replace(step, next=(*step.next, code), checks=(*step.checks, *checks)))
