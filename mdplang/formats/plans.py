"""A policy that draws a plan at the start keeps the plans' chances in its table, in a column of their own."""

from __future__ import annotations

import os

import numpy as np

from mdplang.formats.rounding import ROUNDING
from mdplang.support.tables import read_table

CHANCE = "plan_chance"
MOST_PLANS = 100


def plans_in(path: str | os.PathLike[str], variable: str) -> tuple[float, ...]:
    """The chance of each value of the variable, from 1 up. There are none in the table of an ordinary policy."""
    table = read_table(path, expect=["action"])
    if (column := table.position(CHANCE)) is None or not table.rows:
        return ()
    plans, chances = table.numbers(table.require(variable)), table.numbers(column).astype(float)
    numbers, first, plan = np.unique(plans, return_index=True, return_inverse=True)
    if len(numbers) > MOST_PLANS or not np.array_equal(numbers, 1 + np.arange(len(numbers))):
        message = f"plans are numbered 1, 2 and so on, up to {MOST_PLANS}"
        raise table.error(message, int(first[-1]), table.require(variable))
    if len(odd := np.flatnonzero(chances != chances[first][plan])):
        raise table.error("a plan has the same chance in all its rows", int(odd[0]), column)
    if chances.min() <= 0 or not abs(chances[first].sum() - 1) <= ROUNDING:
        raise table.error("the plans' chances must be positive, and sum to 1", 0, column)
    return tuple((chances[first] / chances[first].sum()).tolist())
