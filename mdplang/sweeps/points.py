"""The points of a sweep: a grid of values, a table with a row for each point, or each row with each place in a grid."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mdplang.pipeline.protection import copied
from mdplang.support.diagnostics import ModelError, UsageError

MOST_POINTS = 100_000

Columns = dict[str, list[Any]]


def columns_of_grid(vary: Mapping[str, Iterable[Any]]) -> Columns:
    if not isinstance(vary, Mapping):
        hint = 'write `sweep({"arrival": [0.1, 0.2]})`, or give a table as `points=`'
        raise UsageError("a sweep needs a parameter to vary", hint=hint)
    return {name: _listed(name, values) for name, values in vary.items()}


def columns_of_table(points: Any) -> Columns:
    """From a file's path, a DataFrame, a dict of columns, or a list with a dict for each row."""
    if isinstance(points, str | os.PathLike):
        columns = _read(points)
    elif hasattr(points, "items"):
        if len(names := list(points.keys())) > len(set(names)):
            raise UsageError("the table of points has two columns of one name")
        columns = {name: _listed(name, values) for name, values in points.items()}
    else:
        rows = _listed("points", points)
        if not all(isinstance(row, Mapping) and row.keys() == rows[0].keys() for row in rows):
            raise UsageError("each point must be a dict, with the same names", hint="or give a DataFrame")
        columns = {name: _listed(name, [row[name] for row in rows]) for name in rows[0]}
    if len(set(map(len, columns.values()))) != 1:
        raise UsageError("the table of points needs a column for each parameter, all of one length")
    for name, values in columns.items():
        if not isinstance(name, str):
            raise UsageError(f"the points have a column {name!r}", hint="name each column after a parameter")
        for row, value in enumerate(values, 1):
            if value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value)):
                raise UsageError(f"point {row:,} has no value for `{name}`")
    return columns


def laid_out(table: Columns, grid: Columns) -> list[dict[str, Any]]:
    """Each row of the table with each combination of the grid's values. The last name moves fastest."""
    rows = list(zip(*table.values(), strict=True)) or [()]
    if len(rows) * math.prod(map(len, grid.values())) > MOST_POINTS:
        raise UsageError(f"this sweep has more points than the limit of {MOST_POINTS:,}")
    names = [*table, *grid]
    return [dict(zip(names, (*row, *rest), strict=True)) for row, *rest in itertools.product(rows, *grid.values())]


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise UsageError(f"the values of `{name}` must be a list, not {values!r}")
    first = itertools.islice(values, MOST_POINTS + 1)
    listed = [value.tolist() if isinstance(value, np.generic | np.ndarray) else copied(value) for value in first]
    if not listed:
        raise UsageError(f"`{name}` is given no values")
    return listed


def _read(path: str | os.PathLike[str]) -> Columns:
    """A cell in brackets is a list. A first column with no name numbers the rows, as pandas and R write it."""
    from mdplang.frontends.language import constant_value
    from mdplang.support.tables import read_table

    table, columns = read_table(path), Columns()
    for position, name in enumerate(table.names):
        if position == 0 and not name:
            continue
        if name in columns:
            raise UsageError(f"{os.fspath(path)} has two columns called `{name}`")
        columns[name] = values = table.values(position)
        for row, cell in enumerate(values):
            if cell == "":
                raise table.error("this cell is empty", row, position)
            if isinstance(cell, str) and cell.startswith("["):
                try:
                    values[row] = constant_value(cell)
                except ModelError as wrong:
                    raise table.error(wrong.message, row, position) from None
    return columns
