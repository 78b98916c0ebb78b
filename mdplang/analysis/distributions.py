"""Where the runs are at each time, and each track's mean then and in the long run. Nothing here is simulated."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.chains import Crowd, chain_of
from mdplang.analysis.measures import Measure, certified_shares, measures_of
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError, UsageError

MOST_STEPS = 1_000_000  # with no horizon


def distribution(answer: Answer, time: Any) -> np.ndarray:
    """Each state's share of the runs at a time, or with None in the long run."""
    shares = np.zeros(len(answer.compiled.states))
    if time is None:
        _require_long_run(answer, "give a time, as in `distribution(time=1)`")
        return shares if (found := certified_shares(answer)) is None else found
    crowd, _ = _follow(answer, [], _step_of(answer, time))
    shares[crowd.states] = crowd.shares
    return shares


def means_by_time(answer: Answer, tracks: Sequence[str], until: Any) -> dict[str, np.ndarray]:
    """Each track's mean amount in the step at each time, from the first to `until`, by default the horizon."""
    compiled = answer.compiled
    if until is None and compiled.objective.horizon is None:
        raise UsageError("the model has no horizon, so the means need a last time", hint="give one, such as 20")
    last = _step_of(answer, compiled.first_time + (compiled.objective.horizon or 0) if until is None else until)
    _, means = _follow(answer, tracks, last + 1 if tracks else 0)
    return dict(zip(tracks, means, strict=True))


def long_run_means(answer: Answer, tracks: Sequence[str]) -> dict[str, Measure]:
    """Each track's average per step, or per unit of time if steps take time, whatever the objective."""
    _require_long_run(answer, "ask for the means by time")
    return {name: _over_starts(measure) for name, measure in measures_of(answer, tracks, long_run=True).items()}


def _over_starts(measure: Measure) -> Measure:
    if measure.value is not None:
        return measure
    value, lower, upper = at_start(measure.answer)
    return replace(measure, value=value, lower=lower, upper=upper)


def at_start(answer: Answer) -> tuple[float, float, float]:
    """The value and its bounds. Several starts count as equally likely; the bounds allow for the rounding."""
    if answer.headline:
        return answer.headline
    result, starts = answer.result, answer.compiled.start.states
    value, lower, upper = (_mean(side[starts]) for side in (result.values, result.lower, result.upper))
    lower = lower - 2 * math.ulp(lower) if math.isfinite(lower) else lower
    upper = upper + 2 * math.ulp(upper) if math.isfinite(upper) else upper
    return value, lower, upper


@np.errstate(invalid="ignore")
def _mean(numbers: np.ndarray) -> float:
    return math.fsum(numbers) / len(numbers) if np.isfinite(numbers).all() else float(numbers.sum())


def _follow(answer: Answer, tracks: Sequence[str], steps: int) -> tuple[Crowd, np.ndarray]:
    """Where the runs are after some steps, and a row for each track with its mean in each of them."""
    chain, crowd, means = chain_of(answer, tracks), Crowd.first(answer), np.zeros((len(tracks), steps))
    for step in range(steps):
        if not len(crowd.states):
            break
        progress.report(f"following the runs: step {step:,} of {steps:,}")
        crowd, means[:, step] = chain.step(crowd, step)
    return crowd, means


def _step_of(answer: Answer, time: Any) -> int:
    if answer.compiled.objective.waits or answer.compiled.objective.discounting:
        what = "steps take time" if answer.compiled.objective.waits else "the discount reads the state"
        raise UsageError(f"results by time are not supported where {what}", hint="simulate the policy")
    first, horizon = answer.compiled.first_time, answer.compiled.objective.horizon
    last = math.inf if horizon is None else first + horizon
    if not isinstance(time, Integral) or not first <= int(time) <= last:
        span = f"{first} or more" if horizon is None else f"from {first} to {last}"
        raise UsageError(f"the time must be a whole number, {span}, not {time!r}")
    if horizon is None and int(time) > MOST_STEPS:
        raise LimitError(f"runs are followed for at most {MOST_STEPS:,} steps", hint="ask for the long run")
    return int(time) - first


def _require_long_run(answer: Answer, hint: str) -> None:
    if answer.compiled.objective.horizon is not None:
        raise UsageError("a model with a horizon has no long run", hint=hint)
