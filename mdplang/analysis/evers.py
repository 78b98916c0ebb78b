"""The chance that something ever holds under a policy: that of reaching the states where it does."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.arrays import Criterion, Objective, Process
from mdplang.arrays.transforms import jump, rewired


def reaching(process: Process, horizon: int | None) -> tuple[Process, Objective]:
    """The question of reaching the states whose choices earn 1. Choices keep their numbers."""
    first_choice = process.graph.first_row[: process.states + 1]
    goal = process.reward[first_choice[:-1]] > 0.5
    ends = np.repeat(goal, np.diff(first_choice))
    rows = np.where(ends, jump(process.end), np.arange(process.choices))
    final = None if process.final is None else goal.astype(float)
    reduced = replace(rewired(process, rows, first_choice, ends.astype(float)), goal=goal, final=final)
    return reduced, Objective(Criterion.PROBABILITY, unit="probability", horizon=horizon)
