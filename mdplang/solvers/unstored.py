"""The way in for an operator that can only sweep. With no graph to analyse, some problems are beyond it."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mdplang.arrays import Criterion, Objective, Start
from mdplang.solvers.budget import Budget
from mdplang.solvers.horizon import HorizonOperator
from mdplang.solvers.iteration import run_average, run_discounted
from mdplang.solvers.lazy import column
from mdplang.solvers.methods import AUTO, Method
from mdplang.solvers.objectives import method_for
from mdplang.solvers.proofs.accuracy import AT_ROUNDING, Bounds, Target
from mdplang.solvers.proofs.acyclic import PassError
from mdplang.solvers.proofs.contraction import Iterate, RelativeIterate
from mdplang.solvers.proofs.horizon import Horizon
from mdplang.solvers.proofs.rounding import largest_finite
from mdplang.solvers.result import NoValue, Result, Settings
from mdplang.support.diagnostics import LimitError
from mdplang.support.native import default_threads

REMEMBERED_ROWS = 1 << 22  # of all times; a report looks at that many, and would repeat the solve for them
NOT_FINITE = "some values are infinite, or too large for floating-point numbers"
SLOW = "the sweeps all but stopped making progress"
UNEVEN = "the gain may differ from state to state, or the chain mixes too slowly for sweeps to settle"


class Uncertified(Exception):
    """Sweeps alone prove no bounds."""


def solve_unstored(
    operator: HorizonOperator, start: Start, objective: Objective, settings: Settings, patience: float = math.inf
) -> Result:
    """The result's choices are the operator's own. It falls short if it looks like needing over `patience` sweeps.

    For a total or a probability with no horizon, the operator must have `depth` and `acyclic_values`.
    An operator with long sweeps must listen for Ctrl-C itself.
    """
    method = method_for(objective, settings.method)
    budget = Budget(settings.threads or default_threads(), settings.max_iterations, settings.trace, patience=patience)
    solve = _Solve(operator, objective, Target.asked(start, objective, settings), budget, settings.method)
    if objective.horizon is not None:
        work = solve.horizon
    elif objective.criterion is Criterion.AVERAGE:
        work = solve.average
    else:
        work = partial(solve.discounted, method) if objective.discount < 1 else solve.acyclic
    try:
        with np.errstate(all="ignore"):
            return work()
    except NoValue as problem:
        raise Uncertified(problem.message) from None
    except LimitError as limit:
        raise Uncertified(NOT_FINITE if "floating-point" in limit.message else limit.message) from None


class _Solve:
    def __init__(self, operator: Any, objective: Objective, target: Target, budget: Budget, method: str) -> None:
        self.operator, self.objective, self.target, self.budget = operator, objective, target, budget
        self.method = method

    def discounted(self, method: Method) -> Result:
        iterate = Iterate(self.operator)
        run_discounted(method, iterate, self.target, self.budget)
        return self._iterated(iterate, iterate.bounds(centred=method is AUTO), SLOW)

    def average(self) -> Result:
        iterate = RelativeIterate(self.operator)
        run_average(iterate, self.target, self.budget)
        return self._iterated(iterate, iterate.gain_bounds(), UNEVEN)

    def _iterated(self, iterate: Iterate, bounds: Bounds, why_slow: str) -> Result:
        size = iterate.change.largest
        return self._result(bounds, size, why_slow if iterate.span > 4 * iterate.noise else AT_ROUNDING)

    def horizon(self) -> Result:
        horizon = Horizon(
            self.operator, self.objective, self.operator.horizon * self.operator.states <= REMEMBERED_ROWS
        )
        if self.target.needs_no_numbers:
            self.budget.limit = None  # the answer is exact or nothing
        bounds = horizon.solve(self.target, self.budget)
        if np.isnan(bounds.values[self.target.start.states]).any():
            raise Uncertified("the value at the start is not a number")
        result = self._result(bounds, max(largest_finite(bounds.values), horizon.induction.largest), AT_ROUNDING)
        return replace(result, method="backward-induction", stages=horizon.stages)

    def acyclic(self) -> Result:
        operator, sign = self.operator, self.objective.sign
        is_chance = self.objective.criterion is Criterion.PROBABILITY
        if self.target.needs_no_numbers:
            raise Uncertified("only a graph tells whether a probability is exactly 0 or 1")
        self.budget.spend()
        values, policy, largest = operator.acyclic_values()
        starts = operator.at_states(values, slice(0, len(self.target.start.states)))
        if not (largest < 1e300 and starts.max() < math.inf):
            raise Uncertified(NOT_FINITE)
        has_one_sign = is_chance or operator.amounts.least >= 0 or operator.amounts.greatest <= 0
        limits = (min(sign, 0.0), max(sign, 0.0)) if is_chance else (-math.inf, math.inf)
        error = PassError.of(operator.depth, operator.rounding, largest, has_one_sign, limits)

        def side(direction: int, states: np.ndarray | slice) -> np.ndarray:
            signed = np.clip(operator.at_states(values, states), *limits)
            return sign * (error.bound(signed, int(sign * direction)) if direction else signed) + 0.0

        at_start = Bounds(np.clip(starts, *limits), error.bound(starts, -1), error.bound(starts, 1), policy)
        elsewhere = 2 * error.absolute / (2 * (self.target.epsilon or 0) or self.target.tolerance * largest or 1.0)
        result = self._result(at_start, largest, AT_ROUNDING, elsewhere)
        sides = {"values": 0, "lower": -1, "upper": 1}
        columns: dict[str, Any] = {name: column(operator.states, partial(side, way)) for name, way in sides.items()}
        choice = column(operator.states, partial(operator.at_states, policy))
        return replace(result, **columns, choice=choice, method="one-pass", error=error.absolute + error.underflow)

    def _result(self, bounds: Bounds, size: float, why_wide: str, least_excess: float = 0.0) -> Result:
        """`size` is that of the numbers that may have cancelled. `least_excess` is that of states beyond `bounds`."""
        target, budget = self.target, self.budget
        excess, shortfall = max(target.excess(bounds), least_excess), None
        if not (target.needs_no_numbers or excess <= 1):
            negligible = 0.0 if target.each_start else target.negligible * size
            if budget.exhausted:
                shortfall = budget.limit_reached
            elif not max(target.excess(bounds, negligible), least_excess) <= 1:
                shortfall = why_wide
        values, lower, upper, headline = target.unsigned(bounds)
        result = Result(values, lower, upper, bounds.policy, headline, self.method, budget.iterations, shortfall)
        return replace(result, excess=excess if shortfall else 0.0, sweeps=budget.sweeps, engine="generated")
