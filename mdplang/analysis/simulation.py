"""Simulates a policy: one run, shown step by step, or many runs, to estimate its value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.estimates import Estimate
from mdplang.analysis.lookup import Action, State
from mdplang.analysis.returns import CUT_OFF, HOPELESS, NEGLIGIBLE_WEIGHT, returns_of, stream
from mdplang.analysis.samplers import Sampler
from mdplang.analysis.solving import check_count
from mdplang.arrays import Criterion, Objective
from mdplang.compiler.sampling import ENDED_HERE, GOAL_HERE, GOES_ON, STOPPED
from mdplang.support.diagnostics import UsageError
from mdplang.support.native import default_threads, require_memory

STEP_LIMIT = 10_000
MOST_DISCOUNTED_STEPS = 1_000_000
STEPS_OF_ONE_RUN = 100
QUANTILES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
WORST_SHARE = 0.05

ENDINGS = {CUT_OFF: "cut off", STOPPED: "stopped", ENDED_HERE: "ended", GOAL_HERE: "goal", HOPELESS: "hopeless"}


class Step(NamedTuple):
    """A decision; or with no action, the state where the run ends, with its value as the reward."""

    state: State
    action: Action | None
    draws: list[tuple[str, Any]]
    reward: float
    total: float  # so far: discounted, or for an average per step or unit of time
    measures: dict[str, float]  # of this step


@dataclass(repr=False)
class Run:
    name: str  # of the model
    objective: Objective
    policy: str | None
    seed: int
    steps: list[Step]
    ending: str  # one of ENDINGS
    last_state: State | None  # None after `stop`
    total: float
    notes: list[str]
    clock: list[float] | None = None  # if steps take time: when each begins, and when the last one ends


@dataclass(repr=False)
class Simulation:
    name: str  # of the model
    objective: Objective
    policy: str | None
    seed: int
    confidence: float
    step_limit: int
    totals: np.ndarray  # each run's result, by the objective's criterion
    lengths: np.ndarray  # how many decisions each run made
    mean: float
    lower: float
    upper: float
    deviation: float
    measures: dict[str, Estimate]
    cut_off: int  # runs that were still going at the step limit
    biased: bool  # the step limit was too low for the mean to estimate the value
    exact: float | None  # the solver's value, if the model was solved
    notes: list[str]

    @property
    def runs(self) -> int:
        return len(self.totals)

    @property
    def quantiles(self) -> dict[float, float]:
        """Of the runs' results. Each is the result of an actual run, with no interpolation."""
        ordered = np.sort(self.totals)
        return {level: float(ordered[max(math.ceil(level * self.runs) - 1, 0)]) for level in QUANTILES}

    def worst_mean(self, share: float = WORST_SHARE) -> float:
        """The mean result of this share of the runs, taking the worst for the objective: the expected shortfall."""
        if not (isinstance(share, Real) and 0 < float(share) <= 1):
            raise UsageError(f"the share must be above 0 and at most 1, not {share!r}", hint="write 5% as 0.05")
        count = round(float(share) * self.runs, 9) or float(share)
        worst = np.sort(self.objective.sign * self.totals)[: math.ceil(count)]
        weights = np.minimum(count - np.arange(len(worst)), 1.0)  # the last run may count in part
        with np.errstate(invalid="ignore"):
            return self.objective.sign * float(np.average(worst, weights=weights)) + 0.0


def check_options(runs: Any = 1, seed: Any = 0, steps: Any = None, confidence: Any = 0.95) -> None:
    check_count("the number of runs", "None" if runs is None else runs)
    check_count("the limit on steps", steps)
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise UsageError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise UsageError(f"the confidence must lie between 0 and 1, not {confidence!r}", hint="write 95% as 0.95")


def run_once(name: str, sampler: Sampler, seed: int, steps: int | None) -> Run:
    objective, random = sampler.objective, stream(seed, 0)
    limit = _step_limit(objective, steps or STEPS_OF_ONE_RUN)
    places = sampler.start(1, random)
    made: list[Step] = []
    total, earned, weight, clock = 0.0, 0.0, 1.0, [0.0]
    for step in range(limit + 1):
        state, hopeless = sampler.state(places[0], step), sampler.hopeless(places)
        move = sampler.move(places, step, random)
        outcome = int(move.outcome[0])
        reward, *tracked = move.amounts[0].tolist()
        *tracked, wait, kept = tracked if sampler.draws_waits else (*tracked, 1.0, objective.discount)
        if outcome not in (ENDED_HERE, GOAL_HERE) and (step == limit or (hopeless is not None and hopeless[0])):
            outcome = CUT_OFF if step == limit else HOPELESS
            break
        reward = objective.sign * reward + 0.0
        earned += weight and weight * reward
        total, weight = earned, weight * kept
        clock.append(clock[-1] + wait)
        if objective.criterion is Criterion.AVERAGE:
            total = reward if math.isinf(wait) else earned / clock[-1] if clock[-1] else math.nan
        made.append(Step(state, *sampler.last_move(), reward, total, dict(zip(sampler.measures, tracked, strict=True))))
        if outcome != GOES_ON:
            break
        places = move.keys
    if objective.criterion is Criterion.UNTIL and outcome in (STOPPED, ENDED_HERE):
        total = objective.sign * objective.missed_goal
    last = None if outcome == STOPPED else state
    run = Run(name, objective, sampler.policy, seed, made, ENDINGS[outcome], last, total, list(_caveats(sampler)))
    return replace(run, clock=clock) if objective.waits else run


def simulate(
    name: str, sampler: Sampler, runs: int, seed: int, steps: int | None, confidence: float, threads: int | None
) -> Simulation:
    objective, limit = sampler.objective, _step_limit(sampler.objective, steps)
    require_memory(runs * (30 + 8 * len(sampler.measures)), f"keeping {runs:,} runs", "ask for fewer")
    returns = returns_of(sampler, runs, seed, limit)
    returns.collect(threads or default_threads())
    value, *measures = returns.estimates(confidence)
    biased = returns.is_biased()
    return Simulation(
        name=name,
        objective=objective,
        policy=sampler.policy,
        seed=seed,
        confidence=confidence,
        step_limit=limit,
        totals=returns.totals[0],
        lengths=returns.lengths,
        **value._asdict(),
        measures=dict(zip(sampler.measures, measures, strict=True)) | returns.chances(confidence),
        cut_off=returns.cut_off,
        biased=biased,
        exact=sampler.exact(),
        notes=[*returns.notes(biased), *_caveats(sampler)],
    )


def _step_limit(objective: Objective, asked: int | None) -> int:
    if objective.horizon is not None:
        return min(asked or objective.horizon, objective.horizon)
    if objective.discounting:  # most runs fade long before
        return asked or 10 * STEP_LIMIT
    if asked or objective.discount == 1:
        return asked or STEP_LIMIT
    fading = math.log(NEGLIGIBLE_WEIGHT) / math.log(objective.discount) if objective.discount else 0
    return min(math.floor(fading) + 1, MOST_DISCOUNTED_STEPS)


def _caveats(sampler: Sampler) -> Iterator[str]:
    if sampler.has_many_starts and sampler.decisive_start is not None:
        yield f"Runs begin at the start whose value is the {sampler.objective.over_starts}imum over all starts."
    elif sampler.has_many_starts:
        yield "The model has several starts, which are taken as equally likely. --at chooses one."
    if sampler.objective.logit:
        yield "Each step includes the mean shock of its action, given that it was chosen."
    if not sampler.draws_rewards and sampler.objective.criterion is not Criterion.PROBABILITY:
        yield "This model has one reward for each action. If that is an expected reward, the true spread is wider."
