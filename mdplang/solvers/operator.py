"""The Bellman operator, as the methods see it.

With rewards r, transition probabilities p and a discount g, the operator T and that of a policy are

    (T v)(s)    = max over choices a of  r(s, a) + g * sum over t of p(t | s, a) v(t)
    (T_pi v)(s) = the same, with a = pi(s)

Both are monotone, and for g < 1 they are contractions. The optimal values are the fixed point of T. Rewards are signed
so that more is better, and a run that has ended is worth 0.

An operator lays out values and policies as it likes. A method may copy vectors of values, add them and scale them, but
reads them only through `by_state`. It only passes policies on.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np


class Change(NamedTuple):
    """What a sweep did to the states."""

    lowest: float  # the least of new value less old
    highest: float
    largest: float  # the largest size of a finite new value
    switched: int  # how many states changed their choice


class Operator(ABC):
    """All that value iteration, modified policy iteration and their bounds need.
    `time` counts steps from the start, and is None where there is no horizon."""

    discount: float
    states: int  # how many

    @abstractmethod
    def zeros(self) -> np.ndarray:
        """A new vector of values."""

    @abstractmethod
    def padded(self, values: np.ndarray) -> np.ndarray:
        """A new vector of values, from one number for each state."""

    @abstractmethod
    def by_state(self, array: np.ndarray) -> np.ndarray:
        """One number for each state, from a vector of values or a policy. It may be a view."""

    def at_states(self, array: np.ndarray, states: np.ndarray | slice) -> np.ndarray:
        """What `by_state` gives for some states. An operator that has to gather them can gather only those."""
        return self.by_state(array)[states]

    @abstractmethod
    def first_policy(self) -> np.ndarray:
        """A new policy, as an array of integers."""

    @abstractmethod
    def greedy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        """Writes T v to `out`, and to `policy` the first choices that are best as far as rounding can tell."""

    @abstractmethod
    def policy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        """Writes T_pi v to `out`."""

    def guessing(self) -> Operator | None:
        """A much quicker operator on the same vectors, whose greedy sweeps may miss the best choice. So no bound
        follows from them."""
        return None

    @property
    @abstractmethod
    def rounding(self) -> float:
        """Bounds the error of a new value, the choice among ties included, relative to the sizes of its terms."""

    @property
    @abstractmethod
    def can_end(self) -> bool:
        """Whether some choice may end the run."""

    @property
    @abstractmethod
    def cost_ratio(self) -> float:
        """About how many sweeps under a policy cost as much as one greedy sweep."""


class StridingOperator(Operator):
    """One that may sweep much faster if it need not keep the choices or measure the changes."""

    longest_stride: int  # the most sweeps to ask for at a time; 0 if that is no quicker for this model

    @abstractmethod
    def run_ahead(self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, sweeps: int) -> None:
        """Applies T to `values` an even number of times. With no discount it damps each step, to break any period."""


class SolvingOperator(Operator):
    """One that knows its transitions, and so can do more than sweep. Each function improves `values` in place, aiming
    for Bellman residuals within `relative` times the value plus `absolute`."""

    @abstractmethod
    def gauss_seidel(self, values: np.ndarray, policy: np.ndarray, relative: float, absolute: float) -> float:
        """One greedy sweep that uses each new value at once. Returns the largest change over what is allowed."""

    @abstractmethod
    def evaluate(self, values: np.ndarray, policy: np.ndarray, relative: float, absolute: float) -> None:
        """Solves the linear equations v = T_pi v."""

    @abstractmethod
    def converge(
        self, values: np.ndarray, policy: np.ndarray, relative: float, absolute: np.ndarray | float, cold: bool = False
    ) -> bool:
        """Solves v = T v in its own best way, and improves the policy too. False if it gives up.
        `cold` says that only the policy is worth starting from."""

    @property
    @abstractmethod
    def sweeps_per_solve(self) -> float:
        """About how many sweeps under a policy are worth making to avoid `converge`."""
