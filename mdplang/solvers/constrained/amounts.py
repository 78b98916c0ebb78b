"""A model with several amounts, as the search for a constrained optimum sees it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Criterion, Objective, Policy
from mdplang.solvers.result import Result, Settings


class Among(NamedTuple):
    """A model in which some policies can be mixed. It may have no choices but theirs."""

    amounts: Amounts
    policies: list[Policy]  # as it counts their choices
    outward: Callable[[Policy], Policy]  # one of its policies, as the whole model counts the choices


def summed(objective: Objective) -> Objective:
    """How every amount is added up. A probability is the total of a reward that is earned at the goal."""
    return replace(
        objective,
        criterion=Criterion.SUM if objective.criterion is Criterion.PROBABILITY else objective.criterion,
        maximize=True,
        unit="reward" if objective.missed_goal < 0 else "cost",  # so a missed goal is worth what it was
        threshold=None,
        over_starts=None,
    )


class Amounts(ABC):
    """Each is signed so that more is better, and is judged from the start. Tolerances are relative."""

    settings: Settings
    units: np.ndarray  # for each amount, a size that is small for it: the least that a step earns, or 1
    is_cheap: bool  # digits beyond the tolerance are nearly free
    iterations = 0  # of all the solves so far
    cut_short: str | None = None  # the shortfall of a solve that used up --max-iterations

    @abstractmethod
    def best(self, weights: np.ndarray, tolerance: float) -> tuple[Policy, float]:
        """A deterministic policy that maximises a weighted sum, and an upper bound on that sum."""

    @abstractmethod
    def earned(self, policy: Policy, amount: int, tolerance: float) -> tuple[float, float, float]:
        """One amount under a policy, with its lower and upper bounds."""

    @abstractmethod
    def visits(self, policy: Policy) -> np.ndarray:
        """For each of the policy's cells, the weight that its rewards have in a value. No bound depends on it."""

    def count(self, result: Result) -> None:
        """Records what one solve has spent."""
        self.iterations += result.iterations
        if result.shortfall and result.iterations == self.settings.max_iterations:
            self.cut_short = result.shortfall

    def among(self, policies: list[Policy]) -> Among:
        return Among(self, policies, lambda policy: policy)

    def all_earned(self, policy: Policy, tolerance: float) -> np.ndarray:
        """Three rows: each amount's value, its lower bound and its upper bound."""
        return np.transpose([self.earned(policy, amount, tolerance) for amount in range(len(self.units))])
