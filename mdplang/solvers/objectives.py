"""The way in: picks the solver for an objective, and words its answer in the objective's unit.

The solvers of the rarer objectives are imported when needed, to keep start-up quick.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mdplang.arrays import Criterion, Objective, Process
from mdplang.solvers.budget import Budget, is_out_of_time
from mdplang.solvers.methods import AUTO, METHODS, Method
from mdplang.solvers.proofs import total
from mdplang.solvers.proofs.accuracy import AT_ROUNDING, Bounds, Target
from mdplang.solvers.proofs.candidates import CHEAP_ENTRIES, Search
from mdplang.solvers.proofs.infinities import gamble
from mdplang.solvers.proofs.probability import probability
from mdplang.solvers.proofs.recurrence import Shares, shares
from mdplang.solvers.proofs.rounding import TIE, largest_finite
from mdplang.solvers.proofs.total import Solved
from mdplang.solvers.result import Result, Settings
from mdplang.solvers.search.strategy import StoredSearch, last_resort_patience
from mdplang.solvers.search.warm import Guess, WarmSearch, takes_guess
from mdplang.support.diagnostics import LimitError, UsageError, did_you_mean
from mdplang.support.native import default_threads

FALLBACKS = tuple(dict.fromkeys(["gauss-seidel", *list(METHODS)[1:]]))  # the likeliest first
BIAS_ENTRIES = 1_000_000  # in a larger model, a report is not kept waiting for the bias
HALVINGS = 20  # of its changes, that a last resort is given time for
ROUNDING = 1e-10  # bounds that stop shrinking within this share of the values have met rounding, not a poor search


def solve(
    process: Process, objective: Objective, settings: Settings | None = None, start: Result | Guess | None = None
) -> Result:
    """The optimal values, with bounds, and a policy that earns the worse bound.

    `auto` begins at `start`, an earlier result. If that leads nowhere it starts afresh, so no answer is lost.
    """
    settings = settings or Settings()
    guess = start and Guess(start.values, start.choice)
    if guess and len(guess.values) == process.states and takes_guess(objective, settings):
        budget = Budget(settings.threads or default_threads())
        search = WarmSearch(budget, process=process, sign=objective.sign, guess=guess)
        with suppress(LimitError):
            work = partial(_answer, process, objective, settings, None, search)
            if (result := budget.interruptibly(process.entries, work)).shortfall is None:
                return result
    return solve_following(process, objective, settings, None)


def chain_shares(chain: Process, threads: int | None) -> Shares | None:
    budget = Budget(threads or default_threads())
    return budget.interruptibly(chain.entries, lambda: shares(chain, StoredSearch(budget)))


def solve_following(process: Process, objective: Objective, settings: Settings, table: np.ndarray | None) -> Result:
    """Where `auto` falls short it tries the named methods, so it never gives up where one of them would succeed."""

    def attempt(name: str, limit: int | None) -> Result:
        method = method_for(objective, name)
        if objective.criterion is Criterion.AVERAGE:
            method = AUTO
        budget = Budget(settings.threads or default_threads(), limit, settings.trace)
        search = StoredSearch(budget, method, is_last_resort=name != settings.method)
        work = partial(_answer, process, objective, replace(settings, method=name), table, search)
        return budget.interruptibly(process.entries, work)

    def by_another_method() -> Result | None:
        for method in _other_methods(objective, settings):
            limit = settings.max_iterations or None
            if limit is None and objective.discount < 1:  # changes then always shrink, so no method stops by itself
                limit = HALVINGS * last_resort_patience(process, METHODS[method])
            with suppress(LimitError):
                if (result := attempt(method, limit)).shortfall is None:
                    return result
        return None

    try:
        result = attempt(settings.method, settings.max_iterations)
    except LimitError:
        if other := by_another_method():
            return other
        raise
    is_final = result.shortfall is None or result.iterations == settings.max_iterations or is_out_of_time()
    return result if is_final else by_another_method() or result


def _other_methods(objective: Objective, settings: Settings) -> tuple[str, ...]:
    """Those that differ from `auto` on this problem, and stand a chance."""
    has_others = objective.horizon is None and objective.criterion is not Criterion.AVERAGE and not objective.logit
    is_attainable = settings.epsilon is not None or settings.tolerance > TIE
    return FALLBACKS if settings.method == "auto" and has_others and is_attainable else ()


@np.errstate(all="ignore")  # infinities are values here, and overflow is checked for
def _answer(
    process: Process, objective: Objective, settings: Settings, table: np.ndarray | None, search: Search
) -> Result:
    budget = search.budget
    method = settings.method if objective.horizon is None else "backward-induction"
    target = Target.asked(process.start, objective, settings)
    if target.needs_no_numbers:
        budget.limit = None  # the answer is exact or nothing
    if objective.logit:
        from mdplang.solvers.logit import solve_logit

        solved, policy, stages = solve_logit(process, objective, target, search)
        result = _result(process, objective, solved, target, budget, method if stages else "newton")
        return replace(result, policy=policy, stages=stages, holds_stages=stages is not None)
    if objective.horizon is None:
        result = _result(process, objective, _unlimited(process, objective, target, search), target, budget, method)
        if objective.criterion is Criterion.AVERAGE:
            from mdplang.solvers.proofs.bias import bias

            result.find_bias = partial(
                bias, process, result.choice, result.values, objective.sign, StoredSearch(Budget(budget.threads))
            )
            result.writes_bias = process.duration is None
            result.bias_is_costly = process.entries > (BIAS_ENTRIES if result.writes_bias else CHEAP_ENTRIES)
        return result
    from mdplang.solvers.proofs.horizon import Horizon
    from mdplang.solvers.proofs.stored_horizon import stored_horizon

    horizon = Horizon(stored_horizon(process, objective, table, budget.threads), objective)
    bounds = horizon.solve(target, budget)
    if (lost := np.isnan(bounds.values[process.start.states])).any():
        raise gamble(int(process.start.states[np.argmax(lost)]))
    ended = np.full(len(bounds.values), objective.horizon == 0)
    result = _result(process, objective, Solved(bounds, horizon.why_infinite, ended), target, budget, method)
    result.stages, result.holds_stages = horizon.stages, horizon.operator.holds_every_time
    return result


def _unlimited(process: Process, objective: Objective, target: Target, search: Search) -> Solved:
    match objective.criterion:
        case Criterion.PROBABILITY:
            return Solved(probability(process, target, search))
        case Criterion.AVERAGE:
            from mdplang.solvers.proofs.average import average

            return average(process, target, search)
        case Criterion.UNTIL:
            return (total.until_reached if objective.missed_goal < 0 else total.until_missed)(process, target, search)
        case _ if objective.discount < 1:
            return total.discounted(process, objective.discount, target, search)
        case _:
            return total.total(process, target, search)


def method_for(objective: Objective, name: str) -> Method:
    """Refuses a method that does not apply."""
    if name not in METHODS:
        raise UsageError(f"there is no method {name!r}", hint=did_you_mean(name, METHODS) or ", ".join(METHODS))
    method = METHODS[name]
    if objective.logit and method is not AUTO:
        raise UsageError(f"{name} does not apply to `choice logit`, which has a method of its own", hint="use auto")
    if objective.horizon is not None and not method.horizon:
        others = " or ".join(other for other in METHODS if METHODS[other].horizon)
        raise UsageError(
            f"{name} does not apply to a horizon: it seeks one policy for all times, and here each has its own",
            hint=f"use {others}, which work backward from the horizon",
        )
    if objective.criterion is Criterion.AVERAGE and not method.average:
        raise UsageError(
            f"{name} does not apply to an average: its sums grow for ever, and on a periodic model never settle",
            hint="use " + " or ".join(other for other in METHODS if METHODS[other].average),
        )
    return method


def _result(
    process: Process, objective: Objective, solved: Solved, target: Target, budget: Budget, method: str
) -> Result:
    bounds = solved.bounds
    shortfall = _shortfall(process, objective, bounds, target, budget, method)
    excess = target.excess(bounds) if shortfall else 0.0
    choice = (bounds.policy - process.graph.first_row[: len(bounds.policy)]).astype(np.int32, copy=False)
    if solved.unattained is not None:
        choice[solved.unattained] = -1
    values, lower, upper, headline = target.unsigned(bounds)
    return Result(
        values,
        lower,
        upper,
        choice,
        headline,
        method,
        budget.iterations,
        shortfall,
        excess,
        why_infinite=np.errstate(all="ignore")(solved.why_infinite),
        sweeps=budget.sweeps,
        sweep_limit=budget.sweep_limit,
    )


def _shortfall(
    process: Process, objective: Objective, bounds: Bounds, target: Target, budget: Budget, method: str
) -> str | None:
    if target.needs_no_numbers or target.excess(bounds) <= 1:
        return None
    if budget.exhausted:
        return budget.limit_reached
    if objective.criterion is not Criterion.PROBABILITY:
        parts = (bounds.values, process.reward[bounds.policy], *(() if process.final is None else (process.final,)))
        sizes = np.abs(process.reward)  # a policy that earns nothing is still compared with those that do
        least = sizes.min(initial=largest_finite(sizes), where=sizes > 0)
        if target.excess(bounds, target.negligible * max(least, *map(largest_finite, parts))) <= 1:
            return None
    if objective.horizon is not None or replace(target, tolerance=ROUNDING, epsilon=None).excess(bounds) <= 1:
        return AT_ROUNDING
    if method != "auto" and objective.discount == 1 and objective.criterion is not Criterion.AVERAGE:
        return f"{method} has all but stopped making progress"
    return budget.obstacle or "the search stopped making progress before the bounds were as tight as was asked"
