"""The values of states at the horizon, for models that are given in Python."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mdplang.arrays import CompiledModel, Criterion
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, UsageError

KEYWORDS = ("final", "v_term")  # ours, and QuantEcon's


def final_among(overrides: Overrides) -> tuple[Any, Overrides]:
    """The final values among the user's keywords, or None; and the other keywords."""
    rest = dict(overrides.parameters)
    given = [value for keyword in KEYWORDS if (value := rest.pop(keyword, None)) is not None]
    if len(given) > 1:
        raise UsageError("`final` and `v_term` are the same thing, so give only one")
    return (given[0] if given else None), replace(overrides, parameters=rest)


def with_final(compiled: CompiledModel, final: Any) -> CompiledModel:
    """`final` is None, or has a number for each state in the unit of the objective."""
    if final is None:
        return compiled
    objective, count = compiled.objective, compiled.process.states
    if objective.horizon is None or objective.criterion is not Criterion.SUM:
        raise UsageError("final values need a `horizon`, and an objective that adds up rewards or costs")
    try:
        signed = objective.sign * np.asarray(final).astype(np.float64, casting="same_kind").reshape(count) + 0.0
    except (TypeError, ValueError):
        raise ModelError(f"the final values must be {count:,} real numbers, one for each state") from None
    if not signed.max() < np.inf:
        state = int(np.argmin(signed < np.inf))
        raise ModelError(f"the final value is {objective.sign * signed[state]} in {compiled.states.describe(state)}")
    return replace(compiled, process=replace(compiled.process, final=signed))
