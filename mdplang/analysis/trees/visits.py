"""About how often a policy's runs visit each state, discounted as the objective is. These only steer the search."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.chains import Crowd, chain_of
from mdplang.analysis.distributions import distribution
from mdplang.arrays import Criterion

NEGLIGIBLE = 1e-3  # of the runs


class Visits(NamedTuple):
    states: np.ndarray
    steps: np.ndarray
    weights: np.ndarray

    def take(self, chosen: np.ndarray) -> Visits:
        return Visits(*(column[chosen] for column in self))

    def scaled(self, total: float) -> Visits:
        return self._replace(weights=self.weights * (total / (self.weights.sum() or 1.0)))

    @classmethod
    def added(cls, parts: Sequence[Visits]) -> Visits:
        """With one row for each state and step, in order of step."""
        states, steps, weights = map(np.concatenate, zip(*parts, strict=True))
        keys = steps.astype(np.int64) * (int(states.max(initial=0)) + 1) + states
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        return cls(states[first].astype(np.int64), steps[first].astype(np.int64), np.bincount(places, weights))


def visits_of(answer: Answer, most_states: int, most_steps: int) -> Visits:
    """Follows the runs exactly while they are in few states, and a sample of them otherwise."""
    objective, random = answer.compiled.objective, np.random.default_rng(0)
    chain, crowd, parts = chain_of(answer, []), Crowd.first(answer), []
    for count in range(objective.horizon or most_steps):
        kept, shares = thinned(crowd.shares, most_states, random)
        crowd, step = Crowd(crowd.states[kept], shares), count if objective.horizon else 0
        weight = count + 1.0 if objective.criterion is Criterion.AVERAGE else objective.discount**count
        parts.append(Visits(crowd.states, np.full(len(kept), step), weight * shares))
        if weight * shares.sum() < NEGLIGIBLE:
            break
        crowd, _ = chain.step(crowd, step)
    return Visits.added(parts)


def long_run_visits(answer: Answer) -> Visits:
    shares = distribution(answer, None)
    states = np.flatnonzero(shares > 0)
    return Visits(states, np.zeros_like(states), shares[states])


def thinned(weights: np.ndarray, most: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The positions of at most so many items, and new weights whose means are the old ones."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    odds = np.sqrt(weights)  # so that a few heavy items do not take all the draws
    ends = np.cumsum(odds)
    spacing = ends[-1] / most
    kept = np.unique(np.searchsorted(ends, (random.random() + np.arange(most)) * spacing).clip(max=len(ends) - 1))
    return kept, odds[kept] * np.maximum(odds[kept], spacing)
