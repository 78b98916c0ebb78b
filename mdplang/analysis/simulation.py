"""Runs a policy by chance: once, to be read, or many times, to estimate its value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.estimates import Estimate
from mdplang.analysis.lookup import Action, State
from mdplang.analysis.players import Player
from mdplang.analysis.solving import check_count
from mdplang.analysis.tallies import CUT_OFF, HOPELESS, NEGLIGIBLE_WEIGHT, Averages, Sums, stream
from mdplang.arrays import Criterion, Objective
from mdplang.compiler.sampling import ENDED_HERE, GOAL_HERE, GOES_ON, STOPPED
from mdplang.support.diagnostics import UsageError
from mdplang.support.native import default_threads, require_memory

STEP_LIMIT = 10_000
MOST_DISCOUNTED_STEPS = 1_000_000
STEPS_OF_ONE_RUN = 100
QUANTILES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)

ENDINGS = {CUT_OFF: "cut off", STOPPED: "stopped", ENDED_HERE: "ended", GOAL_HERE: "goal", HOPELESS: "hopeless"}


class Step(NamedTuple):
    """A decision; or with no action, the state where the run ends, with its value as the reward."""

    state: State
    action: Action | None
    draws: list[tuple[str, Any]]
    reward: float
    total: float  # so far: discounted, or per step for an average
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
        """Results that some run had, from the least to the greatest."""
        ordered = np.sort(self.totals)
        return {level: float(ordered[max(math.ceil(level * self.runs) - 1, 0)]) for level in QUANTILES}


def check_options(runs: Any = 1, seed: Any = 0, steps: Any = None, confidence: Any = 0.95) -> None:
    check_count("the number of runs", "None" if runs is None else runs)
    check_count("the limit on steps", steps)
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise UsageError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise UsageError(f"the confidence must lie between 0 and 1, not {confidence!r}", hint="write 95% as 0.95")


def run_once(name: str, player: Player, seed: int, steps: int | None) -> Run:
    objective, random = player.objective, stream(seed, 0)
    limit, places = _step_limit(objective, steps or STEPS_OF_ONE_RUN), player.start(1, random)
    made: list[Step] = []
    total = 0.0
    for step in range(limit + 1):
        state, hopeless = player.state(places[0], step), player.hopeless(places)
        move = player.move(places, step, random)
        outcome, (reward, *tracked) = int(move.outcome[0]), move.amounts[0].tolist()
        if outcome not in (ENDED_HERE, GOAL_HERE) and (step == limit or (hopeless is not None and hopeless[0])):
            outcome = CUT_OFF if step == limit else HOPELESS
            break
        reward, weight = objective.sign * reward + 0.0, objective.discount**step
        if objective.criterion is Criterion.AVERAGE:
            total = total + reward if math.isinf(total) else total + (reward - total) / (step + 1)
        elif weight:
            total += weight * reward
        made.append(Step(state, *player.last_move(), reward, total, dict(zip(player.measures, tracked, strict=True))))
        if outcome != GOES_ON:
            break
        places = move.keys
    if objective.criterion is Criterion.UNTIL and outcome in (STOPPED, ENDED_HERE):
        total = objective.sign * objective.missed_goal
    last = None if outcome == STOPPED else state
    return Run(name, objective, player.policy, seed, made, ENDINGS[outcome], last, total, list(_caveats(player)))


def simulate(
    name: str, player: Player, runs: int, seed: int, steps: int | None, confidence: float, threads: int | None
) -> Simulation:
    objective, limit = player.objective, _step_limit(player.objective, steps)
    require_memory(runs * (30 + 8 * len(player.measures)), f"keeping {runs:,} runs", "ask for fewer")
    tally = (Averages if objective.criterion is Criterion.AVERAGE else Sums)(player, runs, seed, limit)
    tally.play(threads or default_threads())
    value, *measures = tally.estimates(confidence)
    biased = tally.is_biased()
    return Simulation(
        name=name,
        objective=objective,
        policy=player.policy,
        seed=seed,
        confidence=confidence,
        step_limit=limit,
        totals=tally.totals[0],
        lengths=tally.lengths,
        **value._asdict(),
        measures=dict(zip(player.measures, measures, strict=True)),
        cut_off=tally.cut_off,
        biased=biased,
        exact=_exact(player),
        notes=[*tally.notes(biased), *_caveats(player)],
    )


def _step_limit(objective: Objective, asked: int | None) -> int:
    if objective.horizon is not None:
        return min(asked or objective.horizon, objective.horizon)
    if asked or objective.discount == 1:
        return asked or STEP_LIMIT
    fading = math.log(NEGLIGIBLE_WEIGHT) / math.log(objective.discount) if objective.discount else 0
    return min(math.floor(fading) + 1, MOST_DISCOUNTED_STEPS)


def _exact(player: Player) -> float | None:
    if player.answer is None or player.answer.compiled.objective.threshold:
        return None
    if player.answer.headline is not None:
        return player.answer.headline[0]
    starts = player.answer.compiled.process.start.states
    with np.errstate(invalid="ignore"):
        return float(player.answer.result.values[starts].mean()) + 0.0


def _caveats(player: Player) -> Iterator[str]:
    if player.has_many_starts and player.decisive_start is not None:
        yield f"Runs begin at the start whose value is the {player.objective.over_starts}imum over all starts."
    elif player.has_many_starts:
        yield "The model has several starts, which are taken as equally likely. --at chooses one."
    if not player.draws_rewards and player.objective.criterion is not Criterion.PROBABILITY:
        yield "This model has one reward for each action. If that is an expected reward, the true spread is wider."
