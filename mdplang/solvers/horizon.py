"""The Bellman operator of a model with a horizon, as backward induction sees it.

Each time has its own set of states, and perhaps its own rewards and transitions. A sweep at time t reads the values of
the states at time t + 1, and writes those of the states at time t.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdplang.solvers.operator import Operator
from mdplang.solvers.result import Infinite


class Step(NamedTuple):
    """One time's values and policy, in arrays that the next step reuses."""

    time: int
    values: np.ndarray
    policy: np.ndarray
    error: float  # bounds the rounding error so far
    steady: bool  # every earlier time has these values and choices too


class Stride(NamedTuple):
    """Many greedy sweeps that were made in one call."""

    steps: int
    largest: float  # the largest size of a finite value on the way
    steady: bool


class Amounts(NamedTuple):
    """What is known about all the rewards and final values."""

    least: float  # at most any of them
    greatest: float
    largest_total: float  # at least the size of any run's sum of the finite ones


class HorizonOperator(Operator):
    """The abstract methods are all that backward induction needs. The others add speed, tighter bounds or reasons."""

    horizon: int
    optimises = True
    """If not, a greedy sweep takes the choices of a given policy, and gives NaN to a state for which it has none."""
    stationary = False
    """Rewards and transitions are the same at all times, and a state that exists at one time does at all later ones."""
    holds_every_time = False
    """Each time has a place of its own in a vector, in order. So one vector ends up holding the whole solution."""

    @abstractmethod
    def place(self, time: int) -> slice | np.ndarray:
        """Where vectors and policies hold the states that exist at a time."""

    @abstractmethod
    def final_values(self, shift: float = 0.0) -> np.ndarray:
        """A new vector with the values at the horizon. `shift` is added to them, and to the 0 of a run that has ended.
        Only probability objectives ask for one."""

    @property
    @abstractmethod
    def amounts(self) -> Amounts: ...

    def choices(self, policy: np.ndarray, times: range) -> np.ndarray:
        """A new array of the choices as the compiled model knows them. There is one time, unless `holds_every_time`."""
        return policy[self.place(times.start)].copy()

    def stride(
        self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, time: int, most: int, signs: bool
    ) -> Stride | None:
        """Takes `values` up to `most` steps back from `time`, in place, if that is faster than single sweeps.
        With `signs`, only those are kept."""
        return None

    def with_rewards_moved(self, direction: float, relative: float) -> HorizonOperator | None:
        """This operator with each reward moved up or down by a share of its size."""
        return None

    def at_goal(self) -> np.ndarray | bool:
        """The states at the first time that are known to be goals."""
        return False

    def why_infinite(self, state: int, steps: Iterator[Step]) -> Infinite | None:
        """The cause of an infinite value at the first time, from the steps of an induction."""
        return None
