"""What a sweep finds: a point for each combination of the values that are varied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Change(NamedTuple):
    """How the policy differs from that at the previous value of one parameter, in the states that both have."""

    states: int | None  # how many act differently; None if they all lie beyond those that are compared one by one
    state: str | None = None  # the nearest of them to the start
    before: str | None = None
    after: str | None = None


@dataclass
class Point:
    parameters: dict[str, Any]  # those that are varied
    value: float | None = None  # at the start. None with several starts, and where the point failed
    lower: float | None = None
    upper: float | None = None
    verdict: bool | None = None  # of a threshold
    action: str | None = None  # the first
    states: int | None = None
    measures: dict[str, float | None] = field(default_factory=dict)
    changes: dict[str, Change] = field(default_factory=dict)  # by the parameter whose step changed the policy
    error: str | None = None
    measure_bounds: dict[str, list[float | None]] = field(default_factory=dict)  # each one's lower and upper


@dataclass(repr=False)
class SweepData:
    name: str  # of the model
    quantity: str  # what `value` is, for an axis: "discounted reward", "average cost per step"
    varied: Mapping[str, Sequence[Any]]  # each parameter's values, in the order given
    points: list[Point]  # in the order of `itertools.product`: the last parameter moves fastest
    policy: str | None = None  # the one that was evaluated; None for the optimum
    resumed: int = 0  # how many points came from an earlier run
    notes: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()  # those of `varied` that are the columns of a table, and move together, slowest
    policy_column: str | None = None  # with several policies: the last of `varied`, which has their names

    @property
    def axes(self) -> dict[str, Sequence[Any]]:
        """Those of `varied` that make a grid."""
        return {name: values for name, values in self.varied.items() if name not in self.listed}

    @property
    def failed(self) -> list[Point]:
        return [point for point in self.points if point.error is not None]
