"""Warm starts: the search begins at an earlier solution, such as that for a nearby parameter.

It is only a first candidate. It may belong to another model altogether, and the bounds are proved afresh all the same.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Objective, Process
from mdplang.solvers.proofs.candidates import Solver
from mdplang.solvers.proofs.contraction import Iterate
from mdplang.solvers.proofs.rounding import largest_finite
from mdplang.solvers.result import Settings
from mdplang.solvers.search.strategy import StoredSearch


class Guess(NamedTuple):
    """For each state, as in a `Result`."""

    values: np.ndarray
    choice: np.ndarray


def takes_guess(objective: Objective, settings: Settings) -> bool:
    """A horizon has no use for one, and a search that shows its work must start from nothing."""
    shows_its_work = settings.method != "auto" or settings.trace or settings.max_iterations is not None
    return objective.horizon is None and not shows_its_work


@dataclass(kw_only=True)
class WarmSearch(StoredSearch):
    """`auto`, whose first solve on the graph of `process` begins at the guess."""

    process: Process
    sign: float
    guess: Guess | None  # None once it has been used

    def first_iterate(self, solver: Solver) -> Iterate:
        guess, possible = self._take(solver), largest_finite(solver.reward) / (1 - solver.discount)
        if guess is None or not np.abs(guess.values).max() <= 2 * possible < np.inf:  # such values are no help
            return Iterate(solver)
        return Iterate(solver, solver.padded(self.sign * guess.values))

    def converge(
        self, solver: Solver, values: np.ndarray, policy: np.ndarray, relative: float, absolute: float, cold: bool
    ) -> bool:
        """Policy iteration begins with the guess's choices, unless they might go round for ever."""
        guess = self._take(solver)
        if guess is None or solver.escape is not None:
            return super().converge(solver, values, policy, relative, absolute, cold)
        first_row = solver.graph.first_row[: solver.states + 1].astype(np.int64)
        rows = first_row[:-1] + guess.choice.clip(0, np.diff(first_row) - 1)
        allowed = solver.reward[rows] > -np.inf
        if solver.fixed is not None:
            allowed &= ~solver.fixed[: solver.states]
        policy[: solver.states][allowed] = rows[allowed]
        return super().converge(solver, values, policy, relative, absolute, cold=True)

    def _take(self, solver: Solver) -> Guess | None:
        """A reduced process has other choices, and so starts cold."""
        guess, self.guess = self.guess, None
        return guess if solver.process.graph is self.process.graph else None
