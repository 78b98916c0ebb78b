"""What a policy loses against the optimum."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.lookup import Action, State, state_at
from mdplang.arrays import Criterion


class Loss(NamedTuple):
    state: State
    action: Action | None
    value: float
    optimal_action: Action | None
    optimum: float
    loss: float


@dataclass(frozen=True)
class Gap:
    """Losses are in the objective's unit, and never negative."""

    policy: Answer
    optimum: Answer

    @cached_property
    def losses(self) -> np.ndarray:
        """For each state, at the first time. NaN where the policy has no value."""
        return self._loss(self.policy.result.values, self.optimum.result.values)

    @property
    def headline(self) -> tuple[float, float, float] | None:
        """The loss at the start, with its lower and upper bounds."""
        earned, best = self.policy.headline, self.optimum.headline
        return None if earned is None or best is None else self.between(earned, best)

    def between(
        self, earned: tuple[float, float, float], best: tuple[float, float, float]
    ) -> tuple[float, float, float]:
        """The loss and its bounds, from two values with theirs."""
        lower, upper = sorted(self._loss(np.array(earned[1:]), np.array(best[:0:-1])).tolist())
        return float(self._loss(np.array(earned[0]), np.array(best[0]))), lower, upper

    @property
    def largest_error(self) -> float:
        return self.policy.largest_error + self.optimum.largest_error

    def largest(self, count: int = 10) -> list[Loss]:
        """Where most is lost, at any time, worst first. A loss that the bounds cannot tell from 0 does not count."""
        policy, optimum, found = self.policy, self.optimum, list[Loss]()
        for steps in reversed(policy.periods()):  # the order in which they are computed
            own, best = policy.all_rows(steps), optimum.all_rows(steps)
            losses = self._loss(own.values, best.values)
            if policy.compiled.objective.criterion is Criterion.AVERAGE:  # states share a gain, so name the causes
                losses[own.labels == best.labels] = 0.0
            rows = np.flatnonzero(losses > self.largest_error)
            if len(rows) > count:
                rows = rows[losses[rows] >= np.partition(losses[rows], -count)[-count]]
            earlier = [
                Loss(
                    state_at(policy.compiled, int(own.states[row]), int(own.steps[row])),
                    policy.named(int(own.labels[row])),
                    float(own.values[row]),
                    optimum.named(int(best.labels[row])),
                    float(best.values[row]),
                    float(losses[row]),
                )
                for row in rows[np.argsort(-losses[rows], kind="stable")[:count]]
            ]
            found = sorted(earlier + found, key=lambda place: -place.loss)[:count]
        return found

    def _loss(self, earned: np.ndarray, best: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            loss = np.maximum((best - earned) * self.policy.compiled.objective.sign, 0.0)
        return np.where(earned == best, 0.0, loss)
