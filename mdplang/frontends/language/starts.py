"""Where a run begins: initial values, `--at`, variables that take every value, and the `start` block."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mdplang.frontends.language import values as v
from mdplang.frontends.language.blocks import Block, check_domains, elements
from mdplang.frontends.language.conversion import spelt, to_python
from mdplang.frontends.language.declarations import Declarations, requirement_text
from mdplang.frontends.language.evaluation import Evaluator, Scope, located
from mdplang.frontends.language.limits import MOST_PARAMETERS
from mdplang.frontends.language.names import Names
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.variables import Assignment, Domain, Held, Slot, View
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, TRUE, Expr, constant, symbol
from mdplang.ir.overrides import Written
from mdplang.ir.program import Action, Parameter, Step
from mdplang.support.diagnostics import LimitError, ModelError, UsageError


def start_of(model: Declarations, requirements: Sequence[Node], at: Mapping[str, Node] | None) -> Action:
    evaluator, states, block = model.evaluator, model.all("state"), model.one("start")
    if block and at is not None:
        _require_named(block, at)
    if at:
        _refuse_overruled(model, at)
    view, parameters = _initial_view(model, at or {})
    initial = {name: view[name] for name in model.variables}
    if block and at is None:
        fresh = {name: held.with_slots([Slot(s.value, s.code) for s in held.slots]) for name, held in initial.items()}
        run = Block(evaluator, Scope(Builder(), view, fresh), "start")
        run.run(block.args[0])
        return Action("start", run.finish(block), block.span)

    scope = Scope(Builder(), view)
    codes = check_domains(evaluator.here(states[0], scope), initial, prime="") if states else []
    step = Step(tuple(codes), checks=tuple(scope.builder.checks))

    scope, holds = Scope(Builder(), view), TRUE
    for requirement in requirements:
        holds &= evaluator.assuming(holds, requirement.args[0], scope, v.truth)
        if holds is FALSE:
            message = requirement_text(requirement, "every start state" if parameters else "the start state")
            hint = "a `require` must hold at the start; to allow an action only in some states, use `when`"
            raise (ModelError if at is None else UsageError)(message, requirement.args[0].span, hint)
    guard, span = scope.builder.guard(holds), requirements[0].span if requirements else None
    if not parameters:
        return Action("start", step, span, guard)
    return Action("start", step, span, parameters=(*parameters[:-1], replace(parameters[-1], guard=guard)))


def _initial_view(model: Declarations, at: Mapping[str, Node]) -> tuple[View, list[Parameter]]:
    """Each variable's initial value. One that has none takes every value, by a parameter of the start."""
    states = model.all("state")
    clock = {name: held.variable.holding(lambda part: constant(part.low)) for name, held in model.clock.items()}
    view = {**model.variables, **clock}
    given = {node.args[0].value: node.args[3] for node in states if node.args[3]}
    given |= {name: _unrounded(line.args[0], view[name].variable.domain) for name, line in at.items()}
    parameters: list[Parameter] = []
    for name in (node.args[0] for node in states if node.args[0].value not in given):
        if model.one("start"):
            hint = "with a `start:` block, every variable needs one, as in `state x: 0..9 = 0`"
            raise ModelError(f"`{name.value}` has no initial value", name.span, hint)
        with located(name.span):
            view[name.value] = view[name.value].variable.holding(lambda part: _free(parameters, part.low, part.high))
    for name in _in_order(model.names, given, at):
        view = {**view, name: _initial(model.evaluator, view, view[name], given[name], parameters)}
    return view, parameters


def _in_order(names: Names, given: Mapping[str, Node], at: Mapping[str, Node]) -> Iterator[str]:
    """The variables, each after those that its initial value reads. A circle is broken at its least name."""
    waiting = {
        name: {variable for used, _ in names.uses[at.get(name, node)] for variable, _ in names.reads(used)}
        for name, node in given.items()
    }
    while waiting:
        ready = next((name for name in waiting if waiting.keys().isdisjoint(waiting[name])), min(waiting))
        yield ready
        del waiting[ready]


def _unrounded(node: Node, domain: Domain) -> Node:
    """Replaces rounded numbers by the domain's points that they stand for, so that `--at` takes a report's state."""
    if node.kind == "list":
        return replace(node, args=tuple(_unrounded(item, domain) for item in node.args))
    if node.kind == "signed" and node.args[0].value == "-" and type(node.args[1].value) in (int, float):
        node = Node("literal", node.span, value=-node.args[1].value)
    if node.kind != "literal":
        return node
    if isinstance(node.value, list):
        return replace(node, value=list(map(domain.point_shown_as, node.value)))
    return replace(node, value=domain.point_shown_as(node.value))


def _free(parameters: list[Parameter], low: int, high: int) -> Expr:
    """An expression that takes every value from `low` to `high`. It appends the parameter that does so."""
    if len(parameters) >= MOST_PARAMETERS or high - low >= 2**62:
        raise LimitError("there are too many start states", hint="give the variables initial values")
    index = symbol(f"start#{len(parameters)}", 0, high - low)
    parameters.append(Parameter(index, constant(high - low + 1)))
    return index + low


def _initial(evaluator: Evaluator, view: View, held: Held, node: Node, parameters: Sequence[Parameter]) -> Held:
    scope, variable = Scope(Builder(), view), held.variable
    with located(node.span):
        value = evaluator.value(node, scope)
        if v.kind_of(value) == "a distribution":
            raise ModelError("an initial value is not random", hint="draw it in a `start:` block")
        assignment = Assignment(node.span, evaluator.is_written_out(node, scope))
        slots = [variable.slot(item, assignment) for item in elements(evaluator.here(node, scope), held, value)]
        scope.builder.raise_certain_fault()
        read = [*(slot.code for slot in slots), *(check.fails for check in scope.builder.checks)]
        if scope.builder.checks or not {name for e in read for name in e.symbols} <= {p.index for p in parameters}:
            hint = "it may read constants and other variables, but not in a circle, nor in a way that can fail"
            raise ModelError(f"the initial value of `{variable.name}` is not known at the start", hint=hint)
        for slot in slots:
            if TRUE in slot.faults.values():
                found = spelt([to_python(slot.value)])[1:-1]
                hint = variable.domain.as_range or "choose a value of the domain, or widen the domain"
                raise ModelError(
                    f"`{variable.name}` starts at {found}, outside its domain {variable.domain}", hint=hint
                )
    return held.with_slots(slots)


def _require_named(block: Node, at: Mapping[str, Node]) -> None:
    targets = [node.args[0] for node in block.walk() if node.kind == "assignment"]
    missing = {each.value: each.span for each in reversed(targets) if each.kind == "primed" and each.value not in at}
    if missing:
        names = " and ".join(f"`{name}`" for name in reversed(missing))
        hint = "--at skips the `start:` block, so it must give what that block assigns"
        raise UsageError(f"--at must also name {names}", next(iter(missing.values())), hint)


def _refuse_overruled(model: Declarations, at: Mapping[str, Node]) -> None:
    """Refuses a command that sets a `param` whose only use is in a start that `--at` replaces.

    `Model.at` may do so, because it moves the start of a model that was already loaded with that `param`.
    """
    if not any(isinstance(value, Written) for value in (model.overrides.at or {}).values()):
        return
    replaced = [node.args[3] for node in model.all("state") if node.args[0].value in at and node.args[3]]
    replaced += model.all("start")
    needed = {*model.needed_without(*replaced), *model.names.needed_by(at.values())}
    for name in model.names.needed_by(replaced):
        if name in model.overrides.parameters and name not in needed:
            raise UsageError(f"`{name}` is set, but --at replaces the start that comes from it", hint="give just one")
