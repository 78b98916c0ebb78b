"""The trade-off between two amounts. What policies can earn is convex, so its edge is a line with corners.

Between two known corners, the weighted sum that makes them equal either finds another, or proves that there is none.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.solvers.constrained.columns import Columns, Optimum


class Pareto(NamedTuple):
    corners: list[Optimum]  # from the best for the first amount to the best for the second
    points: np.ndarray  # for each corner, lower bounds on the two amounts
    errors: np.ndarray  # no policy beats a point of the line by more than this in both amounts
    sizes: np.ndarray  # of the two amounts, to which the tolerance is relative


def pareto(columns: Columns, first: int, second: int, tolerance: float) -> Pareto:
    """The two amounts have no floors. The tolerance is relative to the larger size of each at the two ends."""
    axes = np.eye(len(columns.floors))[[first, second]]

    def point(corner: Optimum) -> np.ndarray:
        return axes @ (corner.shares @ corner.earned)

    left, right = (columns.optimum(axis) for axis in axes)
    sizes = np.maximum(np.abs(point(left)), np.abs(point(right)))
    sizes = np.where(sizes > 0, sizes, axes @ columns.amounts.units)
    error = max((left.upper - left.lower) / sizes[0], (right.upper - right.lower) / sizes[1])
    corners, ahead = [left], [right]
    while ahead:
        here, there = point(corners[-1]), point(ahead[-1])
        weights = np.array([there[1] - here[1], here[0] - there[0]]).clip(0)
        if weights.any():
            weights /= weights @ sizes
            found, level = columns.optimum(weights @ axes, tolerance / 4), min(weights @ here, weights @ there)
            if found.upper - level > 0.9 * tolerance and found.lower - level > tolerance / 2:
                ahead.append(found)
                continue
            error = max(error, found.upper - level)
        corners.append(ahead.pop())

    # An end was the best for one amount only, so its neighbour may be as good in that and better in the other.
    for end, inner, axis in (0, 1, 0), (-1, -2, 1):
        lost, best = 0.0, point(corners[end])[axis]
        while len(corners) > 1 and (loss := (best - point(corners[inner])[axis]) / sizes[axis]) <= tolerance / 20:
            lost = max(loss, lost)
            del corners[end]
        error += lost
    return Pareto(corners, np.array([point(corner) for corner in corners]), error * sizes, sizes)
