"""`--seconds`: the best answer that a solver has when its time is up."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.solving import check_positive
from mdplang.arrays import Objective
from mdplang.solvers.budget import time_limit
from mdplang.support.diagnostics import UsageError


def check_seconds(seconds: float | None, objective: Objective) -> None:
    if seconds is None:
        return
    check_positive("the seconds", seconds)
    if objective.threshold:
        raise UsageError("--seconds does not work with a threshold", hint="ask for the value, with `=?`")


def best_within(seconds: float | None, solve: Callable[[], Answer]) -> Answer:
    """If the bounds are still wide, each value is the worse of its two, which is what the policy is proved to earn.

    The answer stays a shortfall if that proves nothing, or if backward induction has not come to the first decision.
    """
    if seconds is None:
        return solve()
    with time_limit(seconds):
        answer = solve()
    result, objective = answer.result, answer.compiled.objective
    if not result.shortfall or objective.horizon is not None:
        return answer
    worse, side = (result.lower, 1) if objective.maximize else (result.upper, 2)
    if result.headline and not math.isfinite(result.headline[side]):
        return answer
    if result.headline is None and (np.isinf(worse) & (result.lower != result.upper)).any():
        return answer
    headline = result.headline and (result.headline[side], *result.headline[1:])
    return replace(answer, result=replace(result, values=worse, headline=headline, error=None, is_accepted=True))
