"""What a solver is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from mdplang.arrays import Policy


class Iteration(NamedTuple):
    """One iteration, for `--trace`."""

    number: int
    change: float
    bound: float
    values: np.ndarray | None  # of a small model
    policy: np.ndarray | None  # its choices, as the operator numbers them


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    tolerance: float = 1e-6
    epsilon: float | None = None
    max_iterations: int | None = None
    threads: int | None = None
    trace: bool = False
    engine: str = "auto"


class Infinite(NamedTuple):
    """Why a value is infinite, and the state to look at."""

    cause: Literal["loop", "dead end", "infinite reward"]
    state: int


class Stages(NamedTuple):
    """The values and choices of the states that exist at some times, one time after another."""

    values: np.ndarray
    choice: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Stages]) -> Stages:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Choices(NamedTuple):
    """The choices of some states, one state after another."""

    values: np.ndarray  # Q-values
    best: np.ndarray  # bool: as good as the best, as far as the bounds can tell


class Bias(NamedTuple):
    values: np.ndarray  # for each state; all NaN if the error is infinite
    error: float  # the most that any of them can be off by


@dataclass
class Result:
    """Values are in the objective's unit, one for each state; with a horizon, for the states at the start.

    A probability has `upper == 0` exactly when it is 0, and `lower == 1` exactly when it is 1, unless the limit on
    iterations came before the horizon was worked back.
    """

    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    choice: np.ndarray  # int32, counted from 0 within the state; -1 where no policy attains the value
    headline: tuple[float, float, float] | None  # value, lower and upper at the start, if there is one number
    method: str
    iterations: int
    shortfall: str | None = None  # why the bounds, which hold all the same, are wider than was asked
    excess: float = 0.0  # how many times wider they are
    is_accepted: bool = False  # the user takes the shortfall, and the values are what the policy is proved to earn
    find_bias: Callable[[], Bias] | None = None
    why_infinite: Callable[[int], Infinite | None] = lambda state: None
    stages: Callable[..., Stages] | None = None  # with a horizon: see `Horizon.stages`
    holds_stages: bool = False  # they cost nothing to ask for
    sweeps: list[Iteration] = field(default_factory=list)
    policy: Policy | None = None  # if it was given, or is random; `choice` is then its likeliest
    sweep_limit: int | None = None  # the a-priori count of textbook value iteration
    engine: str = "stored"  # if "generated", read the choices through the model: `labels_of`, or `counted`
    error: float | None = None  # the most that a finite value can be off by, if that is known without a look at each
    bias_is_costly: bool = False  # so reports leave it out, unless they need it
    writes_bias: bool = False  # but data files and pictures have it all the same

    @property
    def bias(self) -> np.ndarray | None:
        """With an average objective, where `values` is the gain: what the policy earns in all beyond its gain."""
        return self._bias.values if self._bias else None

    @property
    def reported_bias(self) -> np.ndarray | None:
        return None if self.bias_is_costly and not self.writes_bias else self.bias

    @property
    def bias_error(self) -> float | None:
        return self._bias.error if self._bias else None

    @cached_property
    def _bias(self) -> Bias | None:
        self.bias_is_costly = False
        return self.find_bias() if self.find_bias else None


class NoChoice(Exception):
    """A policy has no choice for a state that it reaches."""

    def __init__(self, state: int, time: int) -> None:
        super().__init__(state, time)
        self.state, self.time = state, time


class NoValue(Exception):
    """The objective has no value at `state`. Solvers know no names, so the caller words the error."""

    def __init__(self, message: str, state: int, hint: str | None = None) -> None:
        super().__init__(message, state, hint)
        self.message, self.state, self.hint = message, state, hint
