"""What else a policy brings about: each `track`, and where the time is spent.

A measure is the policy's value in the same process with the tracked amounts for rewards, so it has proven bounds too.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mdplang import solvers
from mdplang.analysis.answer import Answer
from mdplang.analysis.evers import reaching
from mdplang.analysis.lookup import state_at
from mdplang.arrays import Criterion, Objective, Policy, Process
from mdplang.arrays.explored import DURATION
from mdplang.arrays.questions import weighted_sum
from mdplang.solvers import Shares, long_run_shares
from mdplang.solvers.result import Settings
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError, ModelError, UsageError


@dataclass(frozen=True, repr=False)
class Measure:
    """The value and its bounds are those at the start, and None if there are several starts."""

    answer: Answer
    value: float | None
    lower: float | None
    upper: float | None

    @property
    def values(self) -> np.ndarray:
        """From each state, in the order of `Solution.values`."""
        return self.answer.result.values

    def __repr__(self) -> str:
        return f"Measure(value={self.value}, lower={self.lower}, upper={self.upper})"


def measures_of(
    answer: Answer, names: Iterable[str], long_run: bool = False, evers: Container[str] = ()
) -> dict[str, Measure]:
    """Some of the named rewards of the answer's model, under the answer's policy. `long_run` averages them."""
    return {name: _measure(answer, name, long_run, name in evers) for name in names}


def shares_of(answer: Answer) -> Shares | None:
    """The long-run share of time in each state. None if there is no long run, because every run ends.

    Where the discount is a chance of ending, the graph does not tell the long run, so that gives None too.
    """
    if answer.compiled.objective.horizon is not None or answer.compiled.objective.discounting:
        return None
    progress.report("finding the long-run shares")
    try:
        if answer.result.engine == "generated":
            from mdplang.generated.solving import shares

            policy = answer.result.policy or Policy.deterministic(np.asarray(answer.result.choice))
            return shares(answer.compiled, policy, answer.settings.threads)
        return long_run_shares(long_run_process(answer), answer.policy, answer.settings.threads)
    except solvers.NoChoice:
        return None


def long_run_process(answer: Answer) -> Process:
    """The answer's process, with the durations of its steps if they take time."""
    compiled = answer.compiled
    _refuse_fading(answer)
    if compiled.objective.waits and compiled.explored:
        duration = compiled.explored.rewards[DURATION].choices
        if compiled.process.duration is None and np.isinf(duration).any():
            duration = np.where(np.isinf(duration), 0.0, duration)  # such a step ends the run
        return replace(compiled.process, duration=duration)
    return compiled.process


def _refuse_fading(answer: Answer) -> None:
    if answer.compiled.objective.discounting:
        hint = "evaluate the policy on the same model with an average objective"
        raise UsageError("the long run is not supported where the discount differs from step to step", hint=hint)


def certified_shares(answer: Answer) -> np.ndarray | None:
    if answer.compiled.objective.horizon is None:
        _refuse_fading(answer)
    shares = shares_of(answer)
    if shares and shares.error > answer.settings.tolerance:
        hint = "the chain mixes too slowly for a tighter proof; a larger tolerance accepts them"
        error = LimitError(f"the long-run shares may be off by {shares.error:.2g} in all", hint=hint)
        error.partial = shares.values
        raise error
    return shares.values if shares else None


def unattained(answer: Answer, state: int, step: int = 0) -> ModelError:
    """For a state where the solver has a value and no action."""
    message = f"no policy attains the value at {state_at(answer.compiled, state, step)}, so there is none to follow"
    return ModelError(message, hint="name a policy with --policy", notes=filter(None, [answer.why_infinite()]))


def _measure(answer: Answer, name: str, long_run: bool, is_ever: bool) -> Measure:
    progress.report(f"measuring {name}")
    asked = answer.compiled.objective
    # A goal only ends the run: what was tracked counts whether or not the run gets there.
    criterion = Criterion.AVERAGE if asked.criterion is Criterion.AVERAGE else Criterion.SUM
    objective = Objective(criterion, discount=asked.discount, horizon=asked.horizon)
    objective = replace(objective, waits=asked.waits, discounting=asked.discounting)
    if long_run:
        objective = Objective(Criterion.AVERAGE, waits=asked.waits)
    settings = replace(answer.settings, method="auto", max_iterations=None, trace=False)
    try:
        own = None if is_ever else _unstored(answer, name, objective, settings)
        own = own or _stored(answer, name, objective, settings, long_run, is_ever)
    except solvers.NoChoice as missing:
        raise unattained(answer, missing.state, missing.time) from None
    except solvers.NoValue as problem:
        notes = [f"state: {answer.compiled.describe_node(problem.state)}"]
        raise ModelError(f"the measure `{name}` has no value: {problem.message}", notes=notes) from None
    if shortfall := own.result.shortfall:
        raise LimitError(f"the measure `{name}` has no bound as tight as was asked: {shortfall}")
    return Measure(own, *(own.headline or (None, None, None)))


def _stored(
    answer: Answer, name: str, objective: Objective, settings: Settings, long_run: bool, is_ever: bool
) -> Answer:
    assert answer.compiled.explored
    amounts, final = weighted_sum(answer.compiled.explored, {name: 1.0})
    process = long_run_process(answer) if long_run else answer.compiled.process
    process = replace(process, reward=amounts, goal=None, final=final)
    if is_ever:
        process, objective = reaching(process, answer.compiled.objective.horizon)
    evaluate = partial(solvers.evaluate, process, objective, answer.policy, settings)
    compiled = replace(answer.compiled, process=process, objective=objective)
    return Answer(compiled, evaluate(), settings, solve_again=evaluate)


def _unstored(answer: Answer, name: str, objective: Objective, settings: Settings) -> Answer | None:
    """None if the model must be stored for it."""
    if answer.result.engine != "generated":
        return None
    from mdplang.generated.solving import measure, narrowly
    from mdplang.solvers.unstored import Uncertified

    evaluate = partial(measure, answer.compiled, name, objective, partial(answer.stages, keep=False), settings)
    if answer.is_random:
        evaluate = partial(narrowly, answer.compiled, name, objective, answer.policy, settings)
    try:
        return Answer(answer.compiled.asking(objective), evaluate(), settings, solve_again=evaluate)
    except Uncertified:
        return None
