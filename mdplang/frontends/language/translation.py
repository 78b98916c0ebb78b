"""From a model's declarations to a program."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mdplang.arrays import Objective
from mdplang.frontends.language import objectives
from mdplang.frontends.language import values as v
from mdplang.frontends.language.blocks import Block
from mdplang.frontends.language.constraints import with_constraints, with_ever_lines
from mdplang.frontends.language.declarations import Declarations, requirement_text
from mdplang.frontends.language.doubts import with_warnings
from mdplang.frontends.language.evaluation import Scope, located
from mdplang.frontends.language.hidden import check_hidden, with_hidden
from mdplang.frontends.language.limits import MOST_PARAMETERS
from mdplang.frontends.language.names import TIME
from mdplang.frontends.language.shocks import with_shocks
from mdplang.frontends.language.starts import start_of
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.vocabulary import Words, rule_of
from mdplang.frontends.language.waits import WaitingBlock, waits_of
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, TRUE, Expr, constant, symbol
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import STOPPED, Action, Check, Condition, Ending, Parameter, Program, Rule, Step, after_action
from mdplang.ir.waiting import reduced
from mdplang.support.diagnostics import LimitError, ModelError

SHOWN_ITEMS = 20  # of a list that a guard reads


def declarations_of(tree: Node, overrides: Overrides, functions: Mapping[str, Any], folder: Path) -> Declarations:
    """This checks the names, and evaluates nothing."""
    lines = with_ever_lines(objectives.with_question(tree.args[1:], overrides), functions)
    return Declarations(lines, overrides, functions, folder)


def program_of(tree: Node, overrides: Overrides, functions: Mapping[str, Any], folder: Path) -> Program:
    model = declarations_of(tree, overrides, functions, folder)
    check_hidden(model)
    model.check_parameters()
    asked, goal = objectives.question_of(model, tree)
    discount, horizon = objectives.discount_of(model, asked), objectives.horizon_of(model, asked)
    at = model.at()
    time = model.start_clock(horizon, at.pop(TIME, None) if at and TIME not in model.names.declared else None)
    model.settle_all()
    requirements = [node for node in model.all("require") if model.names.reads_state(node)]
    objective = replace(asked.objective, discount=discount, horizon=time.high - time.low if time else None)
    objective, factor, discount_checks = _with_time(model, objective, objectives.varying_discount(model, asked))
    is_reduced = bool(objective.waits or objective.discounting)
    block = (
        partial(WaitingBlock, model, discount=factor) if is_reduced else partial(Block, model.evaluator, kind="action")
    )
    program = Program(
        variables=tuple(part for held in model.variables.values() for part in held.variable.parts),
        start=start_of(model, requirements, at),
        actions=tuple(_action(model, node, block) for node in model.all("action")),
        objective=objective,
        transition=None if is_reduced else _transition(model, tree),
        checks=(*_invariants(model, requirements), *discount_checks),
        endings=_endings(model, goal),
        final=None if objectives.is_set_aside(model, asked, "horizon") else _final(model, has_horizon=time is not None),
        time=time,
        policies=_policies(model),
        vocabulary=Words(model),
        random_start=model.one("start") is not None and at is None,
        parameters={node.args[0].value: model.reported(node) for node in model.all("param")},
        description=inspect.cleandoc(tree.args[0].value) if tree.args[0] else "",
        data_files=tuple(model.evaluator.data.read),
    )
    program = with_hidden(model, with_warnings(model, tree, goal, program))
    program = reduced(program) if is_reduced else program
    program = with_constraints(model, with_shocks(model, program))
    return objectives.optimising_track(program, asked.amount) if asked.objective.track else program


def _with_time(
    model: Declarations, objective: Objective, varying: Node | None
) -> tuple[Objective, Expr | None, tuple[Check, ...]]:
    """The objective, and a discount that differs from step to step, with its checks."""
    objective = replace(objective, waits=waits_of(model, objective.horizon))
    if varying:
        words = " ".join(varying.span.text.split())
        return replace(objective, discounting=words), *objectives.discount_in_state(model, varying)
    if objective.waits and (discount := objective.discount) < 1:
        return replace(objective, discount=1.0, discounting=f"{discount:.15g}"), constant(discount), ()
    return objective, None, ()


def _action(model: Declarations, node: Node, new_block: Callable[[Scope], Block]) -> Action:
    name, declared, when, body = node.args
    scope, kept = model.scope(), TRUE
    loops: list[tuple[Expr, Expr]] = []  # an index and its count
    guards, arguments = [], []  # a guard stands before each loop, and one after them all
    for word, size, source in (parameter.args for parameter in (declared.args if declared else ())):
        domain = model.evaluator.assuming(kept, source, scope, v.series) or v.Items([])
        count, items = model.size(size) if size else 1, []
        if len(loops) + count > MOST_PARAMETERS:
            raise LimitError(f"an action has at most {MOST_PARAMETERS} parameters, counting each element", word.span)
        with located(source.span):
            for _ in range(count):
                guards.append(scope.builder.guard(kept))
                loops.append((symbol(f"choice#{len(loops)}", 0, max(domain.count.high - 1, 0)), domain.count))
                item, kept = domain.entry(loops[-1][0])
                is_enum = source.kind == "name" and model.names.kind(source.value) == "enum"
                items.append(replace(item, variable=word.value) if is_enum and isinstance(item, v.Word) else item)
                scope = replace(scope, builder=Builder())
            scope = scope.with_local(word.value, v.Items(items) if size else items[0])
            arguments.append(v.shown(scope.locals[word.value]))
    if when:
        kept &= model.evaluator.assuming(kept, when, scope, v.truth) or FALSE
    guards.append(scope.builder.guard(kept))
    block = new_block(replace(scope, builder=Builder(), next=model.variables))
    if all(guard.holds is not FALSE for guard in guards) and all(count.high > 0 for _, count in loops):
        block.run(body)
    parameters = tuple(Parameter(*loop, guard) for loop, guard in zip(loops, guards[1:], strict=True))
    step, condition = block.finish(node), _condition(model, node)
    names = tuple(parameter.args[0].value for parameter in (declared.args if declared else ()))
    return Action(
        name.value, step, name.span, guards[0], parameters, tuple(arguments), condition=condition, argument_names=names
    )


def _condition(model: Declarations, action: Node) -> Condition | None:
    """The action's parameters and guard as they are written, with the variables and the constants that they read."""
    name, declared, when, _ = action.args
    if not (parts := [part for part in (declared, when) if part]):
        return None
    read = {node.value: node for part in parts for node in part.walk() if node.kind == "name"}
    values = {}
    for used, node in read.items():
        if model.names.kind(used) in ("state", "param", "definition") or used in model.clock:
            with suppress(ModelError):  # a function or a table has no value to show
                if v.size_of(value := model.evaluator.value(node, model.scope())) <= SHOWN_ITEMS:
                    values[used] = v.shown(value)
    heading = action.span.source.text[name.span.start : parts[-1].span.end]
    heading += ")" * (heading.count("(") - heading.count(")"))  # a node's span leaves out its outer brackets
    return Condition(" ".join(re.sub("#.*\n", "", heading).split()), tuple(values.items()))


def _transition(model: Declarations, tree: Node) -> Step | None:
    node, every_step = model.one("transition"), model.all("earning", "track")
    if node is None and not every_step:
        return None
    left = {name: held.variable.holding(after_action) for name, held in model.variables.items()}
    block = Block(model.evaluator, Scope(Builder(STOPPED), {**model.clock, **left}, left), "transition")
    if node:
        block.run(node.args[0])
    return block.finish(tree, Node("block", tree.span, tuple(every_step)), model.view)


def _invariants(model: Declarations, requirements: list[Node]) -> tuple[Check, ...]:
    scope, hint = model.scope(), "a `require` on state variables must hold in every state that can be reached"
    for node in requirements:
        holds = model.evaluator.value(node.args[0], scope, v.truth)
        scope.builder.check(~holds, node.args[0].span, requirement_text(node, "a state"), hint=hint)
    return scope.builder.step().checks


def _endings(model: Declarations, goal: Node | None) -> tuple[Ending, ...]:
    def ending(condition: Node, body: Node | None = None) -> Ending:
        scope = model.scope()
        guard = scope.builder.guard(model.evaluator.value(condition, scope, v.truth))
        step = _last_step(model, "terminal", body) if body and guard.holds is not FALSE else Step()
        return Ending(guard, step, goal=body is None, span=condition.span)

    return (*([ending(goal)] if goal else []), *(ending(*node.args) for node in model.all("terminal")))


def _last_step(model: Declarations, kind: str, *bodies: Node) -> Step:
    block = Block(model.evaluator, model.scope(), kind)
    for body in bodies:
        block.run(body)
    return block.finish(bodies[0])


def _final(model: Declarations, has_horizon: bool) -> Step | None:
    if not (lines := model.all("final")):
        return None
    if not has_horizon:
        hint = "add a line such as `horizon 10`, or use `terminal when ...: reward ...`"
        raise ModelError("`final` is the value at the horizon, but there is no horizon", lines[0].span, hint)
    return _last_step(model, "final", *(line.args[0] for line in lines))


def _policies(model: Declarations) -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for name, body in (node.args for node in model.all("policy")):
        if name.value in rules:
            raise ModelError(f"there are two policies called `{name.value}`", name.span, "rename one of them")
        rules[name.value] = rule_of(model, body)
    return rules
