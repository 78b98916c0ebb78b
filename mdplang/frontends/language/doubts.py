"""Warnings about what is legal in a model, but hardly meant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.syntax import Node
from mdplang.ir.expressions import FALSE, TRUE, any_of
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Doubts, Program
from mdplang.support.diagnostics import ModelWarning

DISCOUNTS = ("gamma", "γ", "beta", "β", "discount", "discount_factor")


def with_warnings(model: Declarations, tree: Node, goal: Node | None, program: Program) -> Program:
    """An option may well rule out an action, a reward or a goal. So those are doubted only in the model as written."""
    warnings = list(_unread_parameters(model, tree))
    if replace(model.overrides, discount=None) != Overrides():
        return replace(program, warnings=tuple(warnings))
    actions, lines = {}, [line for line in model.nodes if line.kind != "action"]
    for line, action in zip(model.all("action"), program.actions, strict=True):
        if _has_switch(model, line):
            continue
        hint = "its condition holds in no state where a run chooses an action"
        warning = ModelWarning(f"the action `{action.name}` is never available", action.span, hint)
        if FALSE in (action.guard.holds, *(parameter.guard.holds for parameter in action.parameters)):
            warnings.append(warning)
        else:
            actions[action.name] = warning
            lines.append(line)
    earnings = [(line, earning) for line in lines for earning in _earnings(model, line)]
    guards = {ending.span: ending.guard.holds for ending in program.endings}
    possible = {}
    for line, earning in earnings:
        hint = "no run gets to this line; check the conditions above it"
        warning = ModelWarning(f"this {earning.args[0].value} is never earned", earning.span, hint)
        if paths := model.evaluator.earned.get(earning):
            possible[earning] = (
                any_of(paths) & (guards[line.args[0].span] if line.kind == "terminal" else TRUE),
                warning,
            )
        else:
            warnings.append(warning)
    doubts = Doubts(actions, list(possible.values()))
    if goal:
        hint = "it holds in no state that the start leads to"
        doubts = replace(doubts, goal=ModelWarning("this goal cannot be reached", goal.span, hint))
    if possible and not program.objective.track:
        first, hint = next(iter(possible)), "every step that a run can take earns 0"
        if any(node.kind == "name" or node.value for node in first.args[1].walk()):  # `reward 0` is meant
            doubts = replace(doubts, reward=ModelWarning(f"no {first.args[0].value} is ever earned", first.span, hint))
    warnings.sort(key=lambda warning: warning.span.start if warning.span else 0)
    return replace(program, warnings=tuple(warnings), doubts=doubts)


def _unread_parameters(model: Declarations, tree: Node) -> Iterator[ModelWarning]:
    read = model.names.used()
    if not (unread := [line.args[0] for line in model.all("param") if line.args[0].value not in read]):
        return
    written = Counter(node.value for node in tree.walk() if node.kind == "name")  # an option may replace its reader
    for name in (each for each in unread if written[each.value] == 1):
        hint = "use it, or remove it"
        if name.value in DISCOUNTS and not model.all("discount"):
            hint = f"to discount by it, add the line `discount {name.value}`"
        yield ModelWarning(f"nothing reads the parameter `{name.value}`", name.span, hint)


def _earnings(model: Declarations, node: Node) -> Iterator[Node]:
    """The `reward` and `cost` statements under a node, but for those that a parameter switches on and off."""
    if node.kind == "earning":
        yield node
    elif node.kind in ("block", "race", "transition", "final") or (
        any(part and part.kind in ("block", "arm", "arms") for part in node.args) and not _has_switch(model, node)
    ):
        for part in filter(None, node.args):
            yield from _earnings(model, part)


def _has_switch(model: Declarations, line: Node) -> bool:
    """Whether one of a line's conditions, ranges or probabilities reads a parameter, and no state."""
    parts = [part for part in line.args if part and part.kind not in ("block", "arm", "arms")]
    while parts:
        part = parts.pop()
        if part.kind in ("conjunction", "disjunction", "not", "parameters"):
            parts += part.args
            continue
        names = model.names
        used = [node.value for node in part.walk() if node.kind in ("name", "primed") and node.value in names.declared]
        if not any(map(names.reads, used)) and any(names.kind(name) == "param" for name in names.in_order(used)):
            return True
    return False
