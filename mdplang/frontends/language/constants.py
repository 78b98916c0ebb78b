"""Functions of constants. They are plain Python, offered through the same hook as a plugin's."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.frontends.language.limits import check_length
from mdplang.support.diagnostics import ModelError, did_you_mean
from mdplang.support.files import as_first_read, is_file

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
    if not (abs(rho) < 1 and sigma > 0):
        raise ValueError("rho must lie between -1 and 1, and sigma must be positive")
    reach = TAUCHEN_WIDTH * sigma / math.sqrt(1 - rho**2) if n != 1 else 0.0
    return linspace(-reach, reach, n)


def tauchen_matrix(n: int, rho: float, sigma: float) -> Any:
    """Its transition probabilities: row `i` is the distribution that follows point `i`."""
    points = tauchen_grid(n, rho, sigma)
    check_length(n * n)
    edges = np.concatenate([[-np.inf], (points[1:] + points[:-1]) / 2, [np.inf]])
    scores = (edges - rho * points[:, None]) / sigma
    tail = np.frompyfunc(math.erfc, 1, 1)(np.abs(scores) / math.sqrt(2)).astype(float) / 2
    below, above = np.where(scores < 0, tail, 1 - tail), np.where(scores < 0, 1 - tail, tail)
    return np.where(scores[:, :-1] < 0, np.diff(below), -np.diff(above))  # the smaller tail keeps its digits


def _check_count(n: Any) -> None:
    if type(n) is not int or n < 1:
        raise ValueError(f"the number of points must be an integer of 1 or more, not {n}")
    check_length(n)


CONSTANT_FUNCTIONS = (linspace, tauchen_grid, tauchen_matrix)


class DataFiles:
    """The function `csv`, which remembers the files that it read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.read: dict[str, None] = {}

    def csv(self, file: str, column: str | None = None) -> list[Any]:
        from mdplang.support.tables import read_table

        if not isinstance(file, str) or not isinstance(column, str | None):
            raise ValueError("the file and the column are named by strings")
        if not is_file(path := self.folder / file):
            hint = did_you_mean(file, [other.name for other in self.folder.glob("*.*")])
            raise ModelError(f"there is no file {path}", hint=hint or "data files are found beside the model")
        self.read[file] = None
        with as_first_read(path) as kept:
            table = read_table(kept, expect=[column]) if column else read_table(kept, header=None)
            check_length(table.rows * (1 if column else len(table.names)))
            if column:
                return table.values(column)
            return list(map(list, zip(*map(table.values, range(len(table.names))), strict=True)))
