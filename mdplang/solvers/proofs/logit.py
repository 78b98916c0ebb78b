"""The soft Bellman operator of `choice logit(s)`, and its bounds. docs/logit.md gives the reasons.

    (T v)(state)    = s log (sum over choices of exp(Q / s))
    (T_pi v)(state) = sum over choices of pi (Q - s log pi)

T v is the greatest T_pi v, and the logit probabilities attain it. Both are monotone contractions, as the plain
operators are. So T bounds the optimum from above, and T_pi bounds what the policy earns from below.
"""

from __future__ import annotations

import math

import numpy as np

from mdplang.arrays.runs import bounds_of
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.rounding import EPSILON, TINY, largest_finite, outward

EACH_CHOICE = 16 * EPSILON  # generous for the exp, the log and the sums that one more choice brings


class SoftMaximum:
    """Of the Q-values of one state after another. Where the best is infinite, the first such choice is certain."""

    def __init__(self, q: np.ndarray, counts: np.ndarray, scale: float) -> None:
        self.counts, self.scale, self.first = counts, scale, bounds_of(counts)[:-1]
        best = np.maximum.reduceat(q, self.first)
        below = (q - self.spread(best)) / scale
        is_best = np.flatnonzero(q == self.spread(best))
        self.likeliest = is_best[np.searchsorted(is_best, self.first)]
        below[self.spread(np.isinf(best))] = -math.inf
        below[self.likeliest] = 0.0
        log_total = np.log(self.sums(np.exp(below)))
        self.values = best + scale * log_total
        self.log_probabilities = below - self.spread(log_total)
        self.probabilities = np.exp(self.log_probabilities)
        self.rounding = EACH_CHOICE * (counts - 1) * (np.abs(best) + scale * (1 + log_total) + TINY)

    def spread(self, by_state: np.ndarray) -> np.ndarray:
        return np.repeat(by_state, self.counts)

    def sums(self, by_choice: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_choice, self.first)

    def mean(self, by_choice: np.ndarray) -> np.ndarray:
        """A choice that is never made does not count, even if its amount is infinite."""
        return self.sums(np.where(self.probabilities > 0, self.probabilities * by_choice, 0.0))

    def at_most(self) -> np.ndarray:
        """Certainly no less than the exact soft maximum."""
        return self.values + self.rounding

    def at_least(self, q: np.ndarray) -> np.ndarray:
        """Certainly no more than these probabilities earn, shocks included, on other Q-values."""
        shocks = -self.scale * self.log_probabilities
        size = self.mean(np.abs(q) + shocks + self.scale) + TINY
        return self.mean(q + shocks) - EACH_CHOICE * (self.counts - 1) * size


class Residual:
    """How far some values are from solving v = T v, for a discount below 1."""

    def __init__(self, operator: StoredOperator, scale: float, values: np.ndarray) -> None:
        padded, counts = operator.padded(values), np.diff(operator.graph.first_row[: operator.states + 1])
        self.values, self.discount = values, operator.discount
        self.soft = SoftMaximum(operator.advantages(operator.reward, padded), counts, scale)
        self.highest = self.soft.at_most()
        self.lowest = self.soft.at_least(-operator.advantages(operator.reward, padded, -1.0))

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The soft maximum's policy earns at least the first, and none earns more than the second."""
        steps = (1 + 4 * EPSILON) / (1 - self.discount)
        down, up = steps * self.lowest.min(initial=0), steps * self.highest.max(initial=0)
        return outward(self.values + down, -1), outward(self.values + up, 1)


def step_error(soft: SoftMaximum, q: np.ndarray, doubt: np.ndarray) -> float:
    """The most that one step of backward induction adds to the error, if each Q-value is right to within its doubt."""
    doubt = np.where(np.isfinite(q), doubt, 0.0)
    above = SoftMaximum(q + doubt, soft.counts, soft.scale).at_most() - soft.values
    below = soft.values - soft.at_least(q - doubt)
    return largest_finite(np.maximum(above, below)) + EPSILON * largest_finite(soft.values)
