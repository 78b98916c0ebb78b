"""The operator of one deterministic policy."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mdplang.generated.operator import GeneratedOperator
from mdplang.solvers.horizon import Amounts, HorizonOperator
from mdplang.solvers.operator import Change

Given = Callable[[int | None], np.ndarray]
"""From a time to the choices of the states that exist then. With no horizon, from None to those of all states."""


class Following(HorizonOperator):
    """Another operator with its choices fixed."""

    optimises = False

    def __init__(self, operator: GeneratedOperator, given: Given, horizon: int | None) -> None:
        self.operator, self.given = operator, given
        self.discount, self.states, self.horizon = operator.discount, operator.states, horizon or 0
        self._is_for_ever = horizon is None

    def zeros(self) -> np.ndarray:
        return self.operator.zeros()

    def padded(self, values: np.ndarray) -> np.ndarray:
        return self.operator.padded(values)

    def by_state(self, array: np.ndarray) -> np.ndarray:
        return self.operator.by_state(array)

    def at_states(self, array: np.ndarray, states: np.ndarray | slice) -> np.ndarray:
        return self.operator.at_states(array, states)

    def first_policy(self) -> np.ndarray:
        if self._is_for_ever:
            return self.operator.padded_policy(self.given(None))
        return self.operator.first_policy()

    def greedy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        if time is not None:
            policy[self.place(time)] = self.given(time)
        return self.operator.policy_sweep(values, out, policy, time)._replace(switched=0)

    def policy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self.operator.policy_sweep(values, out, policy, time)

    def place(self, time: int) -> slice | np.ndarray:
        return self.operator.place(time)

    def final_values(self, shift: float = 0.0) -> np.ndarray:
        return self.operator.final_values(shift)

    def at_goal(self) -> np.ndarray | bool:
        return self.operator.at_goal()

    @property
    def amounts(self) -> Amounts:
        return self.operator.amounts

    @property
    def rounding(self) -> float:
        return self.operator.rounding

    @property
    def can_end(self) -> bool:
        return self.operator.can_end

    @property
    def cost_ratio(self) -> float:
        return 1.0

    def acyclic_values(self) -> tuple[np.ndarray, np.ndarray, float]:
        return self.operator.acyclic_values(self.first_policy())

    @property
    def depth(self) -> int | None:
        return self.operator.depth
