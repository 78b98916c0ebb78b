"""A policy: what to choose in each state. It may depend on the time, and it may choose at random."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mdplang.arrays.runs import bounds_of, places
from mdplang.support.diagnostics import Error

NO_CHOICE = -1


class Picks(NamedTuple):
    """What a policy may choose in some states: one row for each choice."""

    positions: np.ndarray  # of the row's state among those that were asked about
    choices: np.ndarray
    probabilities: np.ndarray | None = None  # None if each state has one row

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """One choice for each state. The rows must be in the states' order, and have positive probabilities."""
        if self.probabilities is None:
            return self.choices
        bounds = bounds_of(np.bincount(self.positions))
        below = np.append(0.0, np.cumsum(self.probabilities))
        drawn = np.searchsorted(below, below[bounds[:-1]] + random.random(len(bounds) - 1), "right") - 1
        return self.choices[np.minimum(drawn, bounds[1:] - 1)]  # rounding may leave a sum just short of 1

    def probability_of(self, choices: np.ndarray) -> np.ndarray:
        """Of one choice in each state."""
        if self.probabilities is None:
            return np.ones(len(choices))
        return np.bincount(self.positions, self.probabilities * (self.choices == choices[self.positions]), len(choices))


class Lotteries(NamedTuple):
    """Where a policy chooses at random: a row for each choice that it may make there, sorted by cell and choice.

    A cell is a position in the flattened `Policy.choice`. Its probabilities are positive and sum to 1.
    """

    cells: np.ndarray = np.zeros(0, np.int64)
    choices: np.ndarray = np.zeros(0, np.int32)
    probabilities: np.ndarray = np.zeros(0)

    @property
    def first(self) -> np.ndarray:
        """The first row of each lottery."""
        return _first_of_runs(self.cells)


@dataclass(frozen=True, eq=False)
class Policy:
    """`choice` has a column for each state of the process, and a row for each step, or one row if time does not matter.

    It holds the likeliest choice, or `NO_CHOICE` where the policy has no available action. That is an error only if
    the policy gets there, and then `fault(state, step)` words it.
    """

    choice: np.ndarray  # int32
    lotteries: Lotteries = field(default_factory=Lotteries)
    name: str | None = None  # None for an optimal policy
    notes: tuple[str, ...] = ()
    fault: Callable[[int, int], Error] | None = None

    @classmethod
    def deterministic(cls, choice: np.ndarray | Sequence[int]) -> Policy:
        """From a choice for each state, or for each step and state."""
        return cls(np.atleast_2d(np.asarray(choice, np.int32)))

    @classmethod
    def randomised(cls, usual: np.ndarray, cells: np.ndarray, choices: np.ndarray, weights: np.ndarray) -> Policy:
        """In these cells, each choice in proportion to its weight; in the others, the `usual` choice.

        The rows may be in any order, and repeated ones add up. A cell that may draw `NO_CHOICE` has no choice.
        """
        choice = np.array(usual, np.int32, ndmin=2)
        failed = cells[(weights > 0) & (choices == NO_CHOICE)]
        choice.flat[failed] = NO_CHOICE
        kept = (weights > 0) & ~np.isin(cells, failed)
        cells, choices, weights = _added_up(cells[kept], choices[kept], weights[kept])

        first = _first_of_runs(cells)
        sizes = np.diff(first, append=len(cells))
        greatest = np.flatnonzero(weights == np.repeat(np.maximum.reduceat(weights, first), sizes))
        likeliest = greatest[_first_of_runs(cells[greatest])]
        choice.flat[cells[likeliest]] = choices[likeliest]

        probabilities = weights / np.repeat(np.add.reduceat(weights, first), sizes)
        is_random = np.repeat(sizes > 1, sizes)
        return cls(choice, Lotteries(cells[is_random], choices[is_random], probabilities[is_random]))

    @property
    def is_random(self) -> bool:
        return len(self.lotteries.cells) > 0

    @property
    def is_stationary(self) -> bool:
        return len(self.choice) == 1

    def at(self, step: int) -> np.ndarray:
        """The likeliest choice in each state, `step` decisions after the start."""
        return self.choice[0 if self.is_stationary else step]

    def renumbered(self, number: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Policy:
        """With `number(states, choices)` for its choices. That must keep the order of a state's choices."""
        states, (cells, choices, _) = np.arange(self.choice.shape[1]), self.lotteries
        choice = np.array([np.where(row < 0, row, number(states, row.clip(0))) for row in self.choice], np.int32)
        lotteries = self.lotteries._replace(choices=number(cells % len(states), choices).astype(np.int32))
        return replace(self, choice=choice, lotteries=lotteries)

    def entropy(self) -> np.ndarray:
        """Of the lottery in each cell of `choice`."""
        cells, _, probabilities = self.lotteries
        return np.bincount(cells, -probabilities * np.log(probabilities), self.choice.size).reshape(self.choice.shape)

    def cells(self, states: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        return states.astype(np.int64) + (0 if self.is_stationary else steps * self.choice.shape[1])

    def distribution(self, states: np.ndarray, steps: np.ndarray | int) -> Picks:
        cells = self.cells(states, steps)
        first = np.searchsorted(self.lotteries.cells, cells)
        sizes = np.searchsorted(self.lotteries.cells, cells, "right") - first  # 0 where the choice is certain
        positions = np.repeat(np.arange(len(cells)), np.maximum(sizes, 1))
        choices, probabilities = self.choice.flat[cells[positions]], np.ones(len(positions))
        is_random, rows = sizes[positions] > 0, np.repeat(first, sizes) + places(sizes)
        choices[is_random], probabilities[is_random] = self.lotteries.choices[rows], self.lotteries.probabilities[rows]
        return Picks(positions, choices, probabilities)


def _added_up(cells: np.ndarray, choices: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows in order of cell and choice, with one row for those that share both."""
    if np.all((cells[1:] > cells[:-1]) | ((cells[1:] == cells[:-1]) & (choices[1:] > choices[:-1]))):
        return cells, choices, weights
    order = np.lexsort((choices, cells))
    first = _first_of_runs(cells[order], choices[order])
    return cells[order[first]], choices[order[first]], np.add.reduceat(weights[order], first)


def _first_of_runs(*columns: np.ndarray) -> np.ndarray:
    """The rows that differ from the one before."""
    is_first = np.ones(len(columns[0]), bool)
    is_first[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.flatnonzero(is_first)
