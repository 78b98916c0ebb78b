"""Calls the solvers, and words their failures in the model's names."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from mdplang import solvers
from mdplang.analysis.answer import Answer
from mdplang.analysis.thresholds import decide
from mdplang.arrays import CompiledModel, Criterion, Policy
from mdplang.solvers.budget import TIME_RAN_OUT
from mdplang.solvers.methods import METHODS
from mdplang.solvers.result import Result, Settings
from mdplang.solvers.search.warm import Guess
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean

CLOSE_CALL_TOLERANCES = (1e-9, 1e-13)  # tried in turn when the bounds straddle a threshold


def optimum(compiled: CompiledModel, settings: Settings, guess: Guess | None = None) -> Answer:
    if compiled.engine == "generated":
        from mdplang.generated.solving import solve

        return _answer(compiled, settings, partial(solve, compiled))
    return _answer(compiled, settings, partial(solvers.solve, compiled.process, compiled.objective, start=guess))


def following(compiled: CompiledModel, policy: Policy, settings: Settings) -> Answer:
    picklable = replace(policy, fault=None)
    if compiled.engine == "generated":
        from mdplang.generated.solving import evaluate

        run = partial(evaluate, compiled, picklable)
    else:
        run = partial(solvers.evaluate, compiled.process, compiled.objective, picklable)
    try:
        answer = _answer(compiled, settings, run)
    except solvers.NoChoice as missing:
        assert policy.fault is not None
        states, steps = compiled.located(np.array([missing.state]), missing.time)
        raise policy.fault(int(states[0]), 0 if compiled.objective.horizon is None else int(steps[0])) from None
    return replace(answer, notes=policy.notes)


def shortfall(answer: Answer) -> str | None:
    """Why the answer is not all that was asked for."""
    threshold = answer.compiled.objective.threshold
    if threshold is None:
        return None if answer.result.is_accepted else answer.result.shortfall
    if answer.verdict is None:
        return f"the bounds cannot decide whether the value is {threshold.relation} {threshold.bound:.15g}"
    return None


def remedy(answer: Answer) -> str | None:
    """What to try after a shortfall."""
    settings = answer.settings
    if answer.result.shortfall == TIME_RAN_OUT:
        return "no policy has a bound yet, so raise --seconds"
    if settings.max_iterations is not None and answer.result.iterations >= settings.max_iterations:
        return "raise --max-iterations"
    if answer.result.engine == "generated":
        return "try --engine stored, which has more ways to a bound"
    if settings.method != "auto":
        return "try --method auto"
    if answer.compiled.objective.threshold:
        return None
    enough = 2 * answer.result.excess * (settings.epsilon or settings.tolerance)
    if enough < (math.inf if settings.epsilon else 1):
        option = "--epsilon" if settings.epsilon else "--tolerance"
        return f"the bounds hold all the same; {option} {enough:.0e} accepts them"
    if answer.compiled.objective.criterion in (Criterion.UNTIL, Criterion.AVERAGE):
        return "ask for a sum with a discount or a horizon, which cuts long runs short"
    return None if answer.compiled.objective.horizon else "add a horizon, which cuts long runs short"


def check_settings(settings: Settings) -> None:
    if settings.method not in METHODS:
        hint = did_you_mean(str(settings.method), METHODS) or f"the methods are {', '.join(METHODS)}"
        raise UsageError(f"there is no method `{settings.method}`", hint=hint)
    check_positive("the tolerance", settings.tolerance)
    if settings.epsilon is not None:
        check_positive("the epsilon", settings.epsilon)
    check_count("the limit on iterations", settings.max_iterations)
    check_count("the number of threads", settings.threads)


def shared_settings(options: Mapping[str, Any]) -> Settings:
    """The checked settings among the options of `Model.solve`, for many solves whose values are then compared."""
    if options.get("seconds") is not None:
        message = "`seconds` does not work with sweeps, breakpoints, tuning or a file of properties"
        raise UsageError(message, hint="use a larger `tolerance`")
    others = ("seconds", "measures", "max_states")
    check_settings(settings := Settings(**{name: value for name, value in options.items() if name not in others}))
    return settings


def check_positive(what: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise UsageError(f"{what} must be a positive number, not {value!r}")


def check_count(what: str, count: Any) -> None:
    if count is not None and not (isinstance(count, Integral) and int(count) > 0):
        raise UsageError(f"{what} must be a whole number of 1 or more, not {count!r}")


def _answer(compiled: CompiledModel, settings: Settings, run: Callable[[Settings], Result]) -> Answer:
    try:
        result = run(settings)
    except solvers.NoValue as problem:
        notes = [f"state: {compiled.describe_node(problem.state)}"]
        raise ModelError(problem.message, hint=problem.hint, notes=notes) from None
    if result.headline is not None and math.isnan(result.headline[0]):
        message = "the value is a gamble between +inf and -inf, as the start is drawn from states with both"
        raise ModelError(message, hint="start in one of them, with --at")
    verdict = decide(compiled, result)
    if compiled.objective.threshold and verdict is None and not result.shortfall:
        for tolerance in CLOSE_CALL_TOLERANCES:
            if tolerance < settings.tolerance:
                return _answer(compiled, replace(settings, tolerance=tolerance, epsilon=None), run)
    return Answer(compiled, result, settings, verdict=verdict, solve_again=partial(run, settings))
