"""Column generation: the master problem sets a price on each amount, and a weighted solve answers with a policy.

The master knows each policy by lower bounds, so its draw surely meets the floors. Early solves are rough, as a policy
that matters is found again when the bounds are closer.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Policy
from mdplang.solvers.constrained.amounts import Amounts
from mdplang.solvers.constrained.master import best_draw
from mdplang.solvers.proofs.accuracy import NEGLIGIBLE
from mdplang.solvers.proofs.duality import dual_bound, mixed_bound
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError

ROUGHEST, FINEST = 1e-3, 1e-13  # tolerances of one solve
MARGIN = 0.4  # the share of the tolerance that a draw aims for; the rest is for making it one policy
CHEAP_MARGIN = 1e-3  # the same on a cheap model, where it gives exact prices
CONCESSIONS = (1e-3, 0.1)  # shares of the slack, by which the floors may be lowered in turn
FAINT = 1e-12  # a weight that only keeps an amount finite
MOST_SOLVES = 2_000  # for one optimum


class Optimum(NamedTuple):
    """A draw between deterministic policies, made once at the start, that meets the floors and earns `lower`."""

    policies: list[Policy]
    shares: np.ndarray
    earned: np.ndarray  # for each policy and amount, a lower bound
    aim: np.ndarray
    lower: float
    upper: float  # no policy that meets the floors earns more
    allowed: float  # the gap between the two that the settings allow
    prices: np.ndarray  # for each amount, what the aim gains for each unit by which its floor is lowered

    @property
    def falls_short(self) -> bool:
        return self.upper - self.lower > self.allowed


class Infeasible(Exception):
    """An amount cannot reach its floor while those before it reach theirs. `nearest` is the most that it can be."""

    def __init__(self, amount: int, nearest: float) -> None:
        super().__init__(amount, nearest)
        self.amount, self.nearest = amount, nearest


class Unbounded(Exception):
    """A weighted sum is +inf under some policy; or else it is -inf under all."""

    def __init__(self, value: float) -> None:
        super().__init__(value)
        self.value = value


def achievable(amounts: Amounts, floors: Sequence[float]) -> bool:
    """Whether some policy meets all the floors, to within the tolerance."""
    try:
        Columns(amounts, floors).reach_floors()
    except Infeasible:
        return False
    return True


class Columns:
    """The policies found so far. An amount with no floor has -inf."""

    def __init__(self, amounts: Amounts, floors: Sequence[float]) -> None:
        self.amounts, self.asked = amounts, np.array(floors, float)
        self.floors = self.asked.copy()  # one that can only just be met is lowered, within its `slack`
        self.slack = np.array([self._allowed(floor, unit) for floor, unit in zip(floors, amounts.units, strict=True)])
        self.solves = 0
        self.deadline = math.inf  # after it, a draw that meets the floors is not improved
        self._concessions = list(CONCESSIONS)
        self._policies: list[Policy] = []
        self._earned = np.zeros((0, len(floors)))

    def optimum(self, weights: Sequence[float], allowed: float | None = None) -> Optimum:
        """Maximises a weighted sum of the amounts with no floor. The gap `allowed` is by default the settings'."""
        aim, upper = np.array(weights, float), math.inf
        if not self._policies:
            upper = self._generate(aim, np.zeros(len(aim)), ROUGHEST)
        self.reach_floors()
        found = self._maximise(aim, self.floors, upper, allowed)
        if found.falls_short and self.is_late:
            return found
        strict = found, self.floors
        while found.falls_short and self._give_way():
            found = self._maximise(aim, self.floors, math.inf, allowed)
        if found.falls_short:  # so the floors were not the cause
            found, self.floors = strict
        if found.prices.any() and np.count_nonzero(found.prices) >= np.count_nonzero(found.shares > 1e-7):
            # At a corner, raising a floor has one price and lowering it has another.
            found = found._replace(prices=self._maximise(aim, self._lowered(1.0), math.inf, allowed).prices)
        return found

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def reach_floors(self) -> None:
        """Finds policies enough to meet the floors, one floor after another."""
        while not all(map(self._reach, np.flatnonzero(self.floors > -math.inf).tolist())):
            if not self._give_way():
                raise LimitError("the bounds cannot tell whether the limits can be met", hint="loosen them a little")

    def _reach(self, amount: int) -> bool:
        """False if the bounds cannot tell whether the floor can be met along with those before it."""
        aim, floor = np.eye(len(self.floors))[amount], self.floors[amount]
        if not self._policies:
            self._generate(aim, np.zeros(len(aim)), ROUGHEST)
        earlier = np.where(np.arange(len(aim)) < amount, self.floors, -math.inf)
        found = self._maximise(aim, earlier, math.inf, self.slack[amount], enough=floor)
        if found.lower >= self.asked[amount] - MARGIN * self.slack[amount]:
            self.floors[amount] = min(floor, found.lower)
            return True
        if found.upper < floor:
            raise Infeasible(amount, found.lower)
        return False

    def _give_way(self) -> bool:
        """Lowers the floors a little: where an amount is exactly at one, no bound can show that it is not below."""
        if not self._concessions or self.floors.max() == -math.inf:
            return False
        self.floors = self._lowered(self._concessions.pop(0))
        return True

    def _lowered(self, share: float) -> np.ndarray:
        return self.floors - share * np.where(self.floors > -math.inf, self.slack, 0.0)

    def least(self, amount: int) -> float:
        """The least value that counts as meeting an amount's floor."""
        return float(self.asked[amount]) - float(self.slack[amount])

    def fine_tolerance(self, optimum: Optimum) -> float:
        """One at which to evaluate a policy, so that its errors are a small part of what is allowed."""
        size = float((optimum.aim + optimum.prices) @ np.abs(optimum.shares @ optimum.earned))
        tolerance = min(self.amounts.settings.tolerance, optimum.allowed / size if size else 1.0)
        return max(tolerance * (1e-4 if self.amounts.is_cheap else 0.03), FINEST)

    def _maximise(
        self, aim: np.ndarray, floors: np.ndarray, upper: float, gap: float | None, enough: float = math.inf
    ) -> Optimum:
        tolerance, margin = ROUGHEST, CHEAP_MARGIN if self.amounts.is_cheap else MARGIN
        for _ in range(MOST_SOLVES):
            if (draw := best_draw(self._earned, aim, floors)) is None:
                raise LimitError("rounding hides whether the limits can be met", hint="loosen them a little")
            prices, used, shares = draw.prices, list(draw.shares), np.array(list(draw.shares.values()), float)
            lower = mixed_bound(list(draw.shares.values()), self._earned[used], aim)
            weights, mean = aim + prices, shares @ self._earned[used]
            unit = float(aim @ np.maximum(shares @ np.abs(self._earned[used]), self.amounts.units))
            size, allowed = float(weights @ np.abs(mean)) or unit, gap or self._allowed(lower, unit)
            if lower >= enough or upper - lower <= margin * allowed or tolerance < FINEST:
                break
            if enough == math.inf and upper < math.inf and self.is_late:
                break
            wanted = max(0.01 * (upper - lower), 0.1 * margin * allowed)
            tolerance = min(tolerance, max(wanted / size, FINEST))
            bound = self._generate(aim, prices, tolerance)
            upper = min(upper, bound)
            if weights @ (self._earned[-1] - mean) <= (bound - lower) / 2:  # it is the solves that are too rough
                tolerance /= 10
        if gap is None and tolerance < FINEST:  # a value that is about 0 has no relative accuracy
            allowed = max(allowed, self._allowed(0.0, unit))
        policies = [self._policies[place] for place in used]
        return Optimum(policies, shares, self._earned[used], aim, lower, upper, allowed, prices)

    def _generate(self, aim: np.ndarray, prices: np.ndarray, tolerance: float) -> float:
        """Adds the best policy at these prices. Returns the upper bound on the aim that they give."""
        policy, best_sum, earned = self._solve(aim + prices, tolerance)
        if not np.isfinite(earned).all():
            # A run may go on for ever, and run up an amount that has no weight. No such policy counts.
            limited = self.floors > -math.inf
            sizes = np.maximum(self.amounts.units, np.abs(self.floors), where=limited, out=self.amounts.units.copy())
            faint = np.where(aim + prices > 0, 0.0, FAINT * ((aim + prices) @ self.amounts.units) / sizes)
            policy, best_sum, earned = self._solve(aim + prices + faint, tolerance)
            prices = prices + faint * limited
            best_sum += float((faint * ~limited) @ np.abs(earned))
        if not np.isfinite(earned).all():
            raise LimitError("a policy's amounts have no finite bounds", hint="add a discount or a horizon")
        self._policies.append(policy)
        self._earned = np.vstack([self._earned, earned])
        return dual_bound(best_sum, prices, self.floors)

    def _solve(self, weights: np.ndarray, tolerance: float) -> tuple[Policy, float, np.ndarray]:
        self.solves += 1
        progress.report(f"weighing the limits: solve {self.solves}")
        policy, best_sum = self.amounts.best(weights, tolerance)
        if math.isinf(best_sum):
            if self.amounts.settings.max_iterations is None or best_sum < 0:
                raise Unbounded(best_sum)
            raise LimitError("the limit on iterations came before any bound", hint="raise --max-iterations")
        return policy, best_sum, self.amounts.all_earned(policy, tolerance)[1]

    def _allowed(self, value: float, unit: float) -> float:
        """The error that the settings allow in a value. For 0 it is a share of the `unit`."""
        settings = self.amounts.settings
        return settings.epsilon or settings.tolerance * abs(value) or min(NEGLIGIBLE, settings.tolerance) * unit
