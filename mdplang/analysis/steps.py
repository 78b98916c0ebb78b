"""The steps of a method, each measured against the optimum's proven bounds, so that it has an error at any discount."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.arrays import CompiledModel, Criterion, Objective, Policy
from mdplang.solvers.budget import Stall
from mdplang.solvers.iteration import is_traced
from mdplang.solvers.methods import IDLE_SWEEPS, METHODS
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.rounding import TIE
from mdplang.solvers.result import Iteration, Result, Settings
from mdplang.solvers.stepping import Stepper
from mdplang.support.diagnostics import UsageError
from mdplang.support.native import default_threads


class Frame(NamedTuple):
    """One step, in the objective's unit."""

    method: str
    number: int
    values: np.ndarray
    choice: np.ndarray
    policy: Policy | None  # if the values are its own; otherwise `choice` is greedy for them
    change: float | None  # the largest since the step before
    error: float  # the most that a value is from the optimum


def refusal(what: str, hint: str | None = None) -> UsageError:
    return UsageError(f"steps cannot be shown for {what}", hint=hint)


def check_objective(objective: Objective) -> None:
    if objective.horizon is not None:
        raise refusal("a horizon", "each time is one step of backward induction, and the solution has them all")
    if objective.criterion is Criterion.AVERAGE:
        raise refusal("a long-run average", "ask for a discounted sum")
    if objective.logit:
        raise refusal("`choice logit`")
    if objective.threshold:
        raise refusal("a threshold", "ask for the value")


def check_trace(objective: Objective, method: str) -> None:
    check_objective(replace(objective, threshold=None))  # with a discount, the solver's own sweeps are shown
    if method == "auto":
        raise UsageError("--trace needs a named method", hint="add --method value-iteration")


def check_optimum(optimum: Answer) -> None:
    check_objective(optimum.compiled.objective)
    if optimum.constraints:
        raise refusal("`subject to`")
    if optimum.policy_name:
        raise refusal("the evaluation of a policy with no discount")
    if optimum.compiled.engine != "stored":
        raise refusal("the generated engine", "use --engine stored")
    process = optimum.compiled.process
    if not (np.isfinite(process.reward).all() and np.isfinite(optimum.result.values).all()):
        raise refusal("a model with infinite rewards or values")
    if optimum.compiled.objective.criterion is Criterion.UNTIL:  # a sweep would count such an end as free
        assert process.goal is not None
        if np.count_nonzero(process.graph.target == process.end) > np.count_nonzero(process.goal):
            raise refusal("`until`, if a run can end short of the goal")


def frames(
    optimum: Answer, settings: Settings, start: np.ndarray | float = 0.0, policy: Policy | None = None
) -> Iterator[Frame]:
    """Step 0 has the `start` values, which are those of `policy` if there is one. A refusal comes before any step."""
    check_optimum(optimum)
    process, objective = optimum.compiled.process, optimum.compiled.objective
    stepper = Stepper(process, objective.discount, METHODS[settings.method], settings.threads or default_threads())
    every = _frames(stepper, optimum, settings, np.full(process.states, start, float), policy)
    return islice(every, settings.max_iterations and settings.max_iterations + 1)


def _frames(
    stepper: Stepper, optimum: Answer, settings: Settings, start: np.ndarray, policy: Policy | None
) -> Iterator[Frame]:
    """Until the values are within the tolerance of the optimum, or get no nearer."""
    result, sign = optimum.result, optimum.compiled.objective.sign
    enough = settings.epsilon or settings.tolerance * np.abs(result.values).max()

    def error(values: np.ndarray) -> float:
        most = float(np.maximum(result.upper - values, values - result.lower).max())
        return most and float(np.nextafter(most, np.inf))  # the subtraction may have rounded down

    choice = policy.at(0) if policy else stepper.greedy(sign * start)
    frame = Frame(settings.method, 0, start, choice, policy, None, error(start))
    yield frame
    stall = Stall(IDLE_SWEEPS + len(start), factor=1.0)
    for number, (signed, choice) in enumerate(stepper.after(sign * start), 1):
        values = sign * signed + 0.0
        change = float(np.abs(values - frame.values).max())
        policy = replace(Policy.deterministic(choice), name=f"step {number}") if stepper.evaluates else None
        frame = Frame(settings.method, number, values, choice, policy, change, error(values))
        yield frame
        stall.record(np.array([change, frame.error]))
        is_still = change <= TIE * np.abs(values).max()
        if frame.error <= enough or is_still or stall.stalled:
            return


def headline(compiled: CompiledModel, *sides: np.ndarray) -> tuple[float, float, float] | None:
    """The value at the start and its bounds, from each state's value, lower bound and upper bound."""
    values, lower, upper = sides
    target = Target.asked(compiled.process.start, replace(compiled.objective, maximize=True), Settings())
    return target.headline(Bounds(values, lower, upper, np.zeros(0, np.int32)))


def answer_of(compiled: CompiledModel, frame: Frame) -> Answer:
    """For tables, pictures and look-ups. Its bounds are the values themselves, and say nothing of the optimum."""
    sides = frame.values, frame.values, frame.values
    result = Result(*sides, frame.choice, headline(compiled, *sides), frame.method, frame.number, policy=frame.policy)
    return Answer(compiled, result, Settings(frame.method))


def with_trace(answer: Answer) -> Answer:
    """With no discount the solver works on a reduced process, so the method is run again on the original."""
    if answer.result.sweeps:
        return answer
    every = frames(answer, answer.settings)
    first_row = answer.compiled.process.graph.first_row[: len(answer.result.values)]
    for frame in islice(every, 1, None):
        shown = (frame.values, first_row + frame.choice) if is_traced(len(first_row), frame.number) else (None, None)
        answer.result.sweeps.append(Iteration(frame.number, frame.change or 0.0, frame.error, *shown))
    return answer
