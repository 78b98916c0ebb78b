"""The way in: picks the solver for an objective, and words its answer in the objective's unit."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mdplang.arrays import Criterion, Objective, Process
from mdplang.solvers.budget import Budget
from mdplang.solvers.proofs import average, total
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.bias import bias
from mdplang.solvers.proofs.horizon import Induction
from mdplang.solvers.proofs.infinities import gamble
from mdplang.solvers.proofs.probability import probability
from mdplang.solvers.proofs.recurrence import Shares, shares
from mdplang.solvers.proofs.rounding import TIE, largest_finite
from mdplang.solvers.proofs.total import Solved
from mdplang.solvers.result import METHODS, Result, Settings
from mdplang.solvers.search.stored import patience
from mdplang.support.diagnostics import LimitError, UsageError, did_you_mean
from mdplang.support.native import default_threads

FALLBACKS = tuple(sorted(METHODS[1:], key=lambda method: method != "gauss-seidel"))  # the likeliest first
ROUNDING = 1e-10  # bounds that stop shrinking within this share of the values have met rounding, not a poor search


def solve(process: Process, objective: Objective, settings: Settings | None = None) -> Result:
    """The optimal values, with bounds, and a policy that earns the worse bound."""
    return solve_following(process, objective, settings or Settings(), None)


def chain_shares(chain: Process, threads: int | None) -> Shares | None:
    budget = Budget(threads or default_threads())
    return budget.interruptibly(chain.entries, lambda: shares(chain, budget))


def by_induction(process: Process, objective: Objective) -> bool:
    return objective.horizon is not None and not process.timed


def solve_following(process: Process, objective: Objective, settings: Settings, table: np.ndarray | None) -> Result:
    """Where `auto` falls short it tries the named methods, so it never gives up where one of them would succeed."""

    def attempt(method: str, limit: int | None) -> Result:
        budget, asked = (
            Budget(settings.threads or default_threads(), method, limit, settings.trace),
            replace(settings, method=method),
        )
        return budget.interruptibly(process.entries, lambda: _answer(process, objective, asked, table, budget))

    def by_another_method() -> Result | None:
        for method in _other_methods(process, objective, settings):
            # Under a discount the changes always shrink, however slowly, so a method would never give up by itself.
            limit = settings.max_iterations or (20 * patience(process, method) if objective.discount < 1 else None)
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
    is_final = result.shortfall is None or result.iterations == settings.max_iterations
    return result if is_final else by_another_method() or result


def _other_methods(process: Process, objective: Objective, settings: Settings) -> tuple[str, ...]:
    """Those that differ from `auto` on this problem, and stand a chance."""
    has_others = objective.horizon is None and not process.timed and objective.criterion is not Criterion.AVERAGE
    is_attainable = settings.epsilon is not None or settings.tolerance > TIE
    return FALLBACKS if settings.method == "auto" and has_others and is_attainable else ()


@np.errstate(all="ignore")  # infinities are values here, and overflow is checked for
def _answer(
    process: Process, objective: Objective, settings: Settings, table: np.ndarray | None, budget: Budget
) -> Result:
    method = _method(objective, settings)
    target = Target.asked(process, objective, settings)
    if target.needs_no_numbers:
        budget.limit = None  # the answer is exact or nothing
    if not by_induction(process, objective):
        budget.method = "auto" if process.timed or objective.criterion is Criterion.AVERAGE else settings.method
        result = _result(process, objective, _unlimited(process, objective, target, budget), target, budget, method)
        if objective.criterion is Criterion.AVERAGE:
            result.find_bias = partial(bias, process, result.choice, result.values, objective.sign, budget.threads)
        return result
    induction = Induction(process, objective, table, budget.threads)
    bounds = induction.solve(target, budget)
    if (lost := np.isnan(bounds.values[process.start.states])).any():
        raise gamble(int(process.start.states[np.argmax(lost)]))
    ended = np.full(len(bounds.values), objective.horizon == 0)
    result = _result(process, objective, Solved(bounds, induction.why_infinite, ended), target, budget, method)
    result.stages = induction.stages
    return result


def _unlimited(process: Process, objective: Objective, target: Target, budget: Budget) -> Solved:
    match objective.criterion:
        case Criterion.PROBABILITY:
            return Solved(probability(process, target, budget))
        case Criterion.AVERAGE:
            return average.average(process, target, budget)
        case Criterion.UNTIL:
            return (total.until_reached if objective.missed_goal < 0 else total.until_missed)(process, target, budget)
        case _ if objective.discount < 1:
            return total.discounted(process, objective.discount, target, budget)
        case _:
            return total.total(process, target, budget)


def _method(objective: Objective, settings: Settings) -> str:
    """The name to report. Refuses a method that does not apply."""
    method = settings.method
    if method not in METHODS:
        raise UsageError(f"there is no method {method!r}", hint=did_you_mean(method, METHODS) or ", ".join(METHODS))
    if objective.horizon is not None:
        if method not in ("auto", "value-iteration"):
            raise UsageError(
                f"{method} does not apply to a horizon: it seeks one policy for all times, and here each has its own",
                hint="use auto or value-iteration, which work backward from the horizon",
            )
        return "backward-induction"
    if objective.criterion is Criterion.AVERAGE and method not in ("auto", "policy-iteration"):
        raise UsageError(
            f"{method} does not apply to an average: its sums grow for ever, and on a periodic model never settle",
            hint="use auto or policy-iteration",
        )
    return method


def _result(
    process: Process, objective: Objective, solved: Solved, target: Target, budget: Budget, method: str
) -> Result:
    bounds = solved.bounds
    shortfall, headline = _shortfall(process, objective, bounds, target, budget), target.headline(bounds)
    excess = target.excess(bounds) if shortfall else 0.0
    values, lower, upper, policy = bounds
    choice = (policy - process.graph.first_row[: len(policy)]).astype(np.int32, copy=False)
    if solved.unattained is not None:
        choice[solved.unattained] = -1
    if not objective.maximize:
        values, lower, upper = (np.subtract(0.0, side, out=side) for side in (values, upper, lower))
        headline = headline and (0.0 - headline[0], 0.0 - headline[2], 0.0 - headline[1])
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


def _shortfall(process: Process, objective: Objective, bounds: Bounds, target: Target, budget: Budget) -> str | None:
    if target.needs_no_numbers or target.excess(bounds) <= 1:
        return None
    if budget.exhausted:
        return f"the limit of {budget.limit:,} iteration{'s' * (budget.limit != 1)} was reached"
    if objective.criterion is not Criterion.PROBABILITY:
        parts = (bounds.values, process.reward[bounds.policy], *(() if process.final is None else (process.final,)))
        sizes = np.abs(process.reward)  # a policy that earns nothing is still compared with those that do
        least = sizes.min(initial=largest_finite(sizes), where=sizes > 0)
        if target.excess(bounds, target.negligible * max(least, *map(largest_finite, parts))) <= 1:
            return None
    if objective.horizon is not None or replace(target, tolerance=ROUNDING, epsilon=None).excess(bounds) <= 1:
        return "the bounds stopped shrinking: floating-point numbers cannot certify the accuracy that was asked for"
    if budget.method != "auto" and objective.discount == 1:
        return f"{budget.method} has all but stopped making progress"
    return budget.obstacle or "the search stopped making progress before the bounds were as tight as was asked"
