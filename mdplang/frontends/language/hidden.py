"""`hidden state`: what may not read it, and what it does not combine with."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from mdplang.arrays import Criterion
from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.syntax import OBJECTIVES, Node
from mdplang.ir.observing import with_observations
from mdplang.ir.program import Program
from mdplang.support.diagnostics import ModelError

UNSUPPORTED = {
    "choice": "`choice logit`",
    "race": "`race`",
    "duration": "`duration`",
    "ever": "`ever`",
    "constraint": "`subject to`",
}


def check_hidden(model: Declarations) -> None:
    """The faults that the text alone shows."""
    if not model.hidden:
        return
    for node in (node for line in model.nodes for node in line.walk()):
        if node.kind in UNSUPPORTED:
            raise ModelError(f"{UNSUPPORTED[node.kind]} does not work with hidden state", node.span)
    for name, _, _, initial in (node.args for node in model.all("state")):
        if initial is None and name.value not in (model.overrides.at or {}):
            hint = "with hidden state every variable needs one; a `start:` block can then draw it"
            raise ModelError(f"`{name.value}` has no initial value", name.span, hint)
    for _, parameters, guard, _ in (node.args for node in model.all("action")):
        _refuse_reading(
            model, [parameter.args[2] for parameter in parameters.args] if parameters else [], "an action's domain"
        )
        _refuse_reading(model, [guard] if guard else [], "a guard")
    for node in model.all("policy"):
        _refuse_reading(model, node.args[1:], "a policy")


def _refuse_reading(model: Declarations, parts: Iterable[Node], what: str) -> None:
    nodes = [node for part in parts for node in part.walk()]
    actions = {node.args[0] for node in nodes if node.kind == "decision"}
    for node in nodes:
        if node.kind == "name" and node.value in model.names.declared and node not in actions:
            for variable, _ in model.names.reads(node.value):
                if variable in model.hidden:
                    way = "" if variable == node.value else f", as `{node.value}` does"
                    hint = "a decision can depend only on what is seen"
                    raise ModelError(f"{what} cannot read the hidden variable `{variable}`{way}", node.span, hint)


def with_hidden(model: Declarations, program: Program) -> Program:
    """With nothing hidden there is nothing to learn, and an observed name is only a local."""
    if not model.hidden:
        return program
    objective, line = program.objective, model.one(*OBJECTIVES)
    if objective.discounting:
        discount = model.one("discount")
        raise ModelError(
            "a discount that reads the state does not work with hidden state", discount.span if discount else None
        )
    if objective.horizon is None and (objective.criterion is not Criterion.SUM or objective.discount == 1):
        hint = "ask for a sum with a discount below 1, or for a sum or a probability with a horizon"
        raise ModelError(f"`{objective}` does not work with hidden state", line.span if line else None, hint)
    return with_observations(replace(program, hidden=model.hidden))
