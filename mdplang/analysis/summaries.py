"""How a sweep's results are spread over the rows of its table of points."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.sweeps import Point, SweepData
from mdplang.support.diagnostics import UsageError

QUANTILES = (0.025, 0.5, 0.975)


class Summary(NamedTuple):
    """One quantity, over the points that have it."""

    where: dict[str, Any]  # the policy, and the parameters that are not columns of the table
    quantity: str  # "value", or a measure
    points: int
    mean: float
    lower: float  # bounds on the mean of these points, which say nothing of the error of sampling them
    upper: float
    quantiles: dict[float, float]


def summarised(sweep: SweepData, quantiles: Sequence[float] = QUANTILES) -> list[Summary]:
    """A grid with no table is summarised over all its points, for each policy."""
    if not all(isinstance(share, int | float) and 0 <= share <= 1 for share in quantiles):
        raise UsageError(f"quantiles lie between 0 and 1, and these are {list(quantiles)}")
    apart = [*sweep.axes] if sweep.listed else [sweep.policy_column]
    groups: dict[str, tuple[dict[str, Any], dict[tuple[bool, str], list[Any]]]] = {}
    for point in sweep.points:
        where = {name: point.parameters[name] for name in apart if name}
        _, quantities = groups.setdefault(repr(where), (where, {}))
        for name, bounded in _quantities(point):
            quantities.setdefault(name, []).append(bounded)
    return [
        _summary(where, name, np.array(rows, float), quantiles)
        for where, quantities in groups.values()
        for (_, name), rows in quantities.items()
    ]


def _quantities(point: Point) -> Iterator[tuple[tuple[bool, str], tuple[Any, ...]]]:
    """Each with whether it is a measure, as one may be called `value`; and with its bounds."""
    if point.value is not None:
        yield (False, "value"), (point.value, point.lower, point.upper)
    for name, value in point.measures.items():
        if value is not None:
            yield (True, name), (value, *point.measure_bounds[name])


@np.errstate(invalid="ignore")  # there is no mean of both infinities
def _summary(where: dict[str, Any], name: str, rows: np.ndarray, quantiles: Sequence[float]) -> Summary:
    values = rows[:, 0]
    mean, lower, upper = rows.mean(axis=0).tolist()
    sizes = np.abs(rows, where=np.isfinite(rows), out=np.zeros_like(rows))
    rounding = math.ulp(float(sizes.max())) * len(rows) if sizes.any() else 0.0
    method: Any = "linear" if np.isfinite(values).all() else "inverted_cdf"  # nothing lies part way to infinity
    found = np.quantile(values, quantiles, method=method).tolist()
    spread = dict(zip(quantiles, found, strict=True))
    return Summary(where, name, len(rows), mean, lower - rounding, upper + rounding, spread)
