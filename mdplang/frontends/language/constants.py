"""Functions of constants. They are plain Python, offered through the same hook as a plugin's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mdplang.frontends.language.data import transition_counts
from mdplang.frontends.language.limits import check_length

TAUCHEN_WIDTH = 3  # standard deviations to each side


def linspace(a: float, b: float, n: int) -> Any:
    """`n` evenly spaced points from `a` to `b`, both included."""
    _check_count(n)
    if not math.isfinite(b - a):
        raise ValueError("the ends must be finite")
    points, size = np.linspace(a, b, n), max(abs(a), abs(b))
    if 1e-10 < size < 1e10:  # give 0.7, not 0.7000000000000001
        inner, noise = points[1:-1], min(4 * math.ulp(size), abs(b - a) / n / 1000)
        short = np.round(inner, 11 - math.floor(math.log10(size))) + 0.0
        np.copyto(inner, short, where=np.abs(short - inner) <= noise)
    return points


def tauchen_grid(n: int, rho: float, sigma: float) -> Any:
    """The `n` points of Tauchen's chain for y' = rho y + sigma e, where e is standard normal."""
    return _centred(n, TAUCHEN_WIDTH, rho, sigma)


def tauchen_matrix(n: int, rho: float, sigma: float) -> Any:
    """Its transition probabilities: row `i` is the distribution that follows point `i`."""
    points = tauchen_grid(n, rho, sigma)
    check_length(n * n)
    edges = np.concatenate([[-np.inf], (points[1:] + points[:-1]) / 2, [np.inf]])
    scores = (edges - rho * points[:, None]) / sigma
    tail = np.frompyfunc(math.erfc, 1, 1)(np.abs(scores) / math.sqrt(2)).astype(float) / 2
    below, above = np.where(scores < 0, tail, 1 - tail), np.where(scores < 0, 1 - tail, tail)
    return np.where(scores[:, :-1] < 0, np.diff(below), -np.diff(above))  # the smaller tail keeps its digits


def rouwenhorst_grid(n: int, rho: float, sigma: float) -> Any:
    """The `n` points of Rouwenhorst's chain for the same process, whose variance and autocorrelation it has exactly."""
    _check_count(n)
    return _centred(n, math.sqrt(n - 1), rho, sigma)


def rouwenhorst_matrix(n: int, rho: float, sigma: float) -> Any:
    """Its transition probabilities. Point `i` has `i` of `n - 1` switches on, and each flips independently."""
    rouwenhorst_grid(n, rho, sigma)
    check_length(n * n)
    stay_on = [np.ones(1)]  # of so many switches that are on, how many stay on
    for _ in range(n - 1):
        stay_on.append(np.convolve(stay_on[-1], [(1 - rho) / 2, (1 + rho) / 2]))
    return np.array([np.convolve(stay_on[on], stay_on[n - 1 - on][::-1]) for on in range(n)])


def _centred(n: int, width: float, rho: float, sigma: float) -> Any:
    """`n` points that reach `width` stationary standard deviations to each side."""
    if not (abs(rho) < 1 and sigma > 0):
        raise ValueError("rho must lie between -1 and 1, and sigma must be positive")
    reach = width * sigma / math.sqrt(1 - rho**2) if n != 1 else 0.0
    return linspace(-reach, reach, n)


def _check_count(n: Any) -> None:
    if type(n) is not int or n < 1:
        raise ValueError(f"the number of points must be an integer of 1 or more, not {n}")
    check_length(n)


CONSTANT_FUNCTIONS = (linspace, tauchen_grid, tauchen_matrix, rouwenhorst_grid, rouwenhorst_matrix, transition_counts)
