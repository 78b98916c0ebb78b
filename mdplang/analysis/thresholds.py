"""Decides whether a value meets a threshold, from its bounds alone."""

from __future__ import annotations

import operator

import numpy as np

from mdplang.arrays import CompiledModel, Criterion
from mdplang.solvers.result import Result

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
CLOSE = 1e-9  # numbers this close, for their size, may compare otherwise than the model's numbers as written do


def decide(compiled: CompiledModel, result: Result) -> bool | None:
    """Whether the threshold holds in every start state. None without a threshold, or if the bounds straddle it."""
    objective, start = compiled.objective, compiled.start
    if objective.threshold is None:
        return None
    lower, upper, bound = result.lower[start.states], result.upper[start.states], objective.threshold.bound
    if objective.criterion is Criterion.PROBABILITY and bound in (0, 1):
        # 0 and 1 are known exactly, and any other probability compares with them as 1/2 does.
        lower = upper = np.where(upper == 0, 0.0, np.where(lower == 1, 1.0, 0.5))
        if start.probability is not None and lower.min() < lower.max():
            lower = upper = np.array([0.5])
    elif start.probability is not None and result.headline is not None:
        lower, upper = np.array([result.headline[1]]), np.array([result.headline[2]])
    if objective.over_starts:
        extreme = np.min if objective.over_starts == "min" else np.max
        lower, upper = extreme(lower, keepdims=True), extreme(upper, keepdims=True)
    holds = RELATIONS[objective.threshold.relation]
    if np.all(holds(lower, bound) & holds(upper, bound)):
        return True
    return False if np.any(~holds(lower, bound) & ~holds(upper, bound)) else None


def is_close_call(compiled: CompiledModel, result: Result) -> bool:
    """Whether the bounds leave a threshold open, or all but do."""
    objective, starts = compiled.objective, compiled.start.states
    if objective.threshold is None:
        return False
    bound, lower, upper = objective.threshold.bound, result.lower[starts], result.upper[starts]
    if objective.criterion is Criterion.PROBABILITY and bound in (0, 1):
        return False
    margin = CLOSE * abs(bound)
    return bool(np.any((lower - margin <= bound) & (bound <= upper + margin) & (lower < upper)))
