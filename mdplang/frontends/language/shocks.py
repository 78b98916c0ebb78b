"""The line `choice logit(scale)`."""

from __future__ import annotations

import math
from dataclasses import replace

from mdplang.arrays import Criterion, show_value
from mdplang.frontends.language.declarations import Declarations
from mdplang.ir.program import Program
from mdplang.support.diagnostics import ModelError


def with_shocks(model: Declarations, program: Program) -> Program:
    """The program, with the line's scale in its objective."""
    if not (line := model.one("choice")):
        return program
    scale, objective = model.constant(line), program.objective
    if isinstance(scale, bool) or not isinstance(scale, int | float) or not 0 <= scale < math.inf:
        hint = "it is a positive number, or 0 for no shocks"
        raise ModelError(f"the scale of `choice logit` cannot be {show_value(scale)}", line.args[0].span, hint)
    unsupported = {
        "`race` or `duration`": objective.waits,
        "a discount that reads the state": objective.discounting,
    }
    for feature, is_used in unsupported.items():
        if is_used:
            raise ModelError(f"`choice logit` does not work with {feature}", line.span)
    if objective.criterion is not Criterion.SUM or (objective.discount == 1 and objective.horizon is None):
        message = "`choice logit` needs a sum with a discount below 1 or a horizon"
        raise ModelError(message, line.span, notes=[f"objective: {objective}"])
    return replace(program, objective=replace(objective, logit=float(scale)))
