"""Solves a model with `choice logit`: by Newton's method under a discount, and by backward induction with a horizon.

A Newton step on v = T v is a step of policy iteration. It adds the discounted sum of the residuals T v - v along the
chain of the present probabilities, which the plain solver finds. So the number of steps hardly depends on the discount.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdplang.arrays import NO_CHOICE, Objective, Policy, Process
from mdplang.arrays.runs import places
from mdplang.arrays.transforms import derandomised, following
from mdplang.solvers.budget import Stall
from mdplang.solvers.proofs import total
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.horizon import Horizon
from mdplang.solvers.proofs.logit import Residual, SoftMaximum, step_error
from mdplang.solvers.proofs.rounding import EPSILON, TINY, largest_finite, outward, overflow
from mdplang.solvers.proofs.stored_horizon import stored_horizon
from mdplang.solvers.proofs.total import Solved
from mdplang.solvers.result import Stages
from mdplang.support.diagnostics import LimitError
from mdplang.support.native import require_memory

MARGIN = 1e-3  # the share of the tolerance to aim for, as a last Newton step gains many digits
INEXACT = 1e-3  # the share of the residual by which a Newton step may be off
IDLE_STEPS = 30  # and the root of the number of states: Newton steps in which the residual must reach a new low


class LogitSolution(NamedTuple):
    solved: Solved
    policy: Policy
    stages: Callable[..., Stages] | None = None


class FixedPoint(NamedTuple):
    solved: Solved
    soft: SoftMaximum


class Stage(NamedTuple):
    """One time of a backward induction."""

    time: int
    soft: SoftMaximum
    error: float  # bounds that of its values


def solve_logit(process: Process, objective: Objective, target: Target, search: Search) -> LogitSolution:
    if objective.horizon is not None:
        return _with_horizon(process, objective, target, search)
    solved, soft = fixed_point(process, objective, target, search)
    return LogitSolution(solved, _policy(soft))


def fixed_point(
    process: Process, objective: Objective, target: Target, search: Search, guess: np.ndarray | None = None
) -> FixedPoint:
    """Starts from the guess, or else from the values without shocks. Those are infinite just where these are."""
    operator, budget = StoredOperator(process, objective.discount, search.threads), search.budget
    plain, infinite = None, np.full(process.states, math.nan)
    if guess is None or not np.isfinite(process.reward).all():
        with budget.uncounted():
            plain = total.discounted(process, objective.discount, Target(process.start, 1e-3), search)
        guess = plain.bounds.values
        infinite = np.where(np.isinf(guess), guess, math.nan)
        operator.reward = _finite_part(operator, plain.bounds)

    values, target = np.where(np.isinf(guess), 0.0, guess), target.knowing(infinite)
    stall = Stall(IDLE_STEPS + math.isqrt(process.states), factor=1.0)
    while True:
        residual = Residual(operator, objective.logit, values)
        soft, size = residual.soft, float(np.abs(residual.soft.values).max())
        bounds = Bounds(values, *residual.bounds(), soft.likeliest)
        if not np.isfinite(bounds.upper - bounds.lower).all():
            raise overflow()
        stall.record(size)
        noise = 2 * EPSILON * largest_finite(values) + (residual.highest - residual.lowest).max()
        if target.excess(bounds) <= MARGIN or size <= noise or stall.stalled or not budget.spend():
            solved = Solved(bounds.overlaid(infinite))
            return FixedPoint(solved._replace(why_infinite=plain.why_infinite) if plain else solved, soft)
        values = values + discounted_sums(chain_of(process, soft), objective.discount, soft.values, INEXACT, search)


def _finite_part(operator: StoredOperator, plain: Bounds) -> np.ndarray:
    """Rewards under which no value is infinite. Choices that are worth -inf are barred, and a state whose value is
    infinite keeps only its best choice, for nothing. No choice that is left to the other states leads to one."""
    process, is_infinite = operator.process, np.isinf(plain.values)
    if not is_infinite.any():
        return process.reward
    barred = np.repeat(is_infinite, np.diff(process.graph.first_row[: process.states + 1]))
    if operator.discount:
        barred |= ~np.isfinite(operator.expected(operator.padded(plain.values)))
    reward = np.where(barred, -math.inf, process.reward)
    reward[plain.policy[is_infinite]] = 0.0
    return reward


def chain_of(process: Process, soft: SoftMaximum) -> Process:
    """The chain in which each choice is made with its logit probability."""
    policy = _policy(soft)
    return derandomised(process, policy)[0] if policy.is_random else following(process, policy.at(0))


def discounted_sums(chain: Process, discount: float, amounts: np.ndarray, share: float, search: Search) -> np.ndarray:
    """Of an amount for each state, to about a `share` of the largest amount."""
    if not (largest := largest_finite(amounts)):
        return np.zeros(chain.states)
    solver = search.solver(replace(chain, reward=amounts), discount)
    with search.budget.uncounted():
        if not solver.small:
            return search.discounted(solver, Target(chain.start, epsilon=share * largest)).bounds(centred=True).values
        sums = solver.zeros()
        solver.evaluate(sums, solver.first_policy(), 0.0, 0.0)
        return solver.by_state(sums)


def _policy(soft: SoftMaximum) -> Policy:
    states = np.arange(len(soft.counts))
    return Policy.randomised(np.zeros(len(states)), soft.spread(states), places(soft.counts), soft.probabilities)


def backward(process: Process, objective: Objective, search: Search) -> Iterator[Stage]:
    """From the last decision to the first."""
    operator = stored_horizon(process, objective, None, search.threads)
    first_row, values, error = process.graph.first_row, operator.final_values(), 0.0
    for time in reversed(range(operator.horizon)):
        if not search.budget.spend():
            raise LimitError(f"backward induction needs {operator.horizon:,} iterations", hint="raise --max-iterations")
        place = process.nodes_at(time)
        if place.start == place.stop:  # every run has ended
            continue
        states = np.arange(place.start, place.stop)
        reward = process.reward[first_row[place.start] : first_row[place.stop]]
        q = operator.q_values(values, states) if objective.discount else reward
        soft = SoftMaximum(q, np.diff(first_row[place.start : place.stop + 1]), objective.logit)
        later = largest_finite(values[process.nodes_at(time + 1)])
        doubt = operator.rounding * (np.abs(reward) + later + TINY * (later > 0))
        error = (objective.discount * error + step_error(soft, q, doubt)) * (1 + 4 * EPSILON)
        values[place] = soft.values
        yield Stage(time, soft, error)


def _with_horizon(process: Process, objective: Objective, target: Target, search: Search) -> LogitSolution:
    operator, horizon = stored_horizon(process, objective, None, search.threads), objective.horizon or 0
    plain = Horizon(operator, objective)
    if not np.isfinite(operator.amounts[:2]).all():
        with search.budget.uncounted():
            plain.solve(target, search.budget)  # which refuses a gamble between +inf and -inf
    if not operator.amounts.largest_total + horizon * objective.logit * math.log1p(process.choices) < 1e307:
        raise overflow()
    times = 1 if process.timed else max(horizon, 1)
    require_memory(times * (80 * process.choices + 30 * process.states), "the probabilities for every time")

    values = np.tile(operator.by_state(operator.final_values()), (1 if process.timed else horizon + 1, 1))
    drawn, error = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))], 0.0
    for stage in backward(process, objective, search):
        row, place, soft, error = stage.time % times, process.nodes_at(stage.time), stage.soft, stage.error
        values[row, place] = soft.values
        cells = row * process.states + np.arange(place.start, place.stop)
        drawn.append((soft.spread(cells), places(soft.counts), soft.probabilities))
    usual = np.zeros((times, process.states))
    policy = Policy.randomised(usual, *map(np.concatenate, zip(*reversed(drawn), strict=True)))

    def stage_at(time: int) -> Stages:
        row, place = 0 if process.timed else time, process.nodes_at(time)
        choice = policy.choice[row] if row < (1 if process.timed else horizon) else np.full(process.states, NO_CHOICE)
        return Stages(objective.sign * values[row, place] + 0.0, choice[place].astype(np.int32))

    def stages(asked: range, keep: bool = True) -> Stages:
        return Stages.joined([stage_at(time) for time in asked])

    first = process.nodes_at(0)
    start, rows = values[0, first].copy(), process.graph.first_row[first] + policy.at(0)[first]
    bounds = Bounds(start, outward(start - error, -1), outward(start + error, 1), rows)
    return LogitSolution(Solved(bounds, plain.why_infinite, np.full(len(start), horizon == 0)), policy, stages)
