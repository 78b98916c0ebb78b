"""The master problem: the best draw between a few policies, given what each earns.

It is a linear program with a row for each amount, and one that makes the shares sum to 1:

    sum over policies j of share(j) * earned(j, i) - surplus(i) = floor(i)

The simplex method solves it in exact fractions, so a floor that it meets is met, however alike the policies are.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

ROUNDING = 1e-14  # of a gain that is first computed in floats, relative to its terms
MOST_PIVOTS = 1_000  # ends a cycle among equally good bases; any basis gives a draw that meets the floors


class Draw(NamedTuple):
    shares: dict[int, Fraction]  # by policy; they are positive and sum to 1
    prices: np.ndarray  # for each amount, what the aim gains for each unit by which its floor is lowered


def best_draw(earned: np.ndarray, aim: np.ndarray, floors: np.ndarray) -> Draw | None:
    """Maximises the amounts weighted by `aim`. None if no draw meets the floors; those of the aim must be -inf."""
    simplex = _Simplex(earned, floors)
    for amount in np.flatnonzero(floors > -math.inf):  # raises one amount after another to its floor
        if simplex.values[amount] < 0:
            simplex.maximise(np.eye(len(floors))[amount])
        if simplex.values[amount] < 0:
            return None
        simplex.bounded[amount] = True
    prices = np.where(floors > -math.inf, simplex.maximise(aim), 0.0).clip(0)
    pairs = zip(simplex.basis, simplex.values, strict=True)
    return Draw(
        {variable - len(floors): value for variable, value in pairs if variable >= len(floors) and value}, prices
    )


class _Simplex:
    """The variables are the surpluses, and then the shares. A row that is not `bounded` keeps its own surplus."""

    def __init__(self, earned: np.ndarray, floors: np.ndarray) -> None:
        count = len(floors)
        self.columns = np.vstack([-np.eye(count, count + 1), np.column_stack([earned, np.ones(len(earned))])])
        self.basis = [*range(count), len(self.columns) - 1]
        self.bounded = np.arange(count + 1) == count
        inverse = -np.eye(count + 1)
        inverse[:, count] = self.columns[-1]
        self.inverse = _exact(inverse)
        self.values = self.inverse @ _exact(np.append(np.where(floors > -math.inf, floors, 0.0), 1.0))

    def maximise(self, aim: np.ndarray) -> np.ndarray:
        """Returns the weights of the amounts under which no policy beats those of the basis."""
        for _ in range(MOST_PIVOTS):
            duals = -_exact(aim) @ self.inverse[:-1]
            rough = duals.astype(float)
            gains = self.columns @ rough + ROUNDING * (np.abs(self.columns) @ np.abs(rough))
            gains[self.basis] = -math.inf
            gains[: len(aim)][aim > 0] = -math.inf
            hopeful = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)].tolist()
            entering = next((variable for variable in hopeful if _exact(self.columns[variable]) @ duals > 0), None)
            if entering is None:
                break
            self._enter(entering)
        return rough[:-1]

    def _enter(self, variable: int) -> None:
        column = self.inverse @ _exact(self.columns[variable])
        row = min(np.flatnonzero(self.bounded & (column > 0)), key=lambda row: self.values[row] / column[row])
        pivot, value = self.inverse[row] / column[row], self.values[row] / column[row]
        self.inverse -= np.outer(column, pivot)
        self.values -= column * value
        self.inverse[row], self.values[row], self.basis[row] = pivot, value, variable


def _exact(numbers: np.ndarray) -> np.ndarray:
    return np.vectorize(Fraction, [object])(numbers)
