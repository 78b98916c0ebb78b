"""Bounds on the best value that a policy can have while other amounts stay at or above their floors.

From above: with prices p >= 0, a policy that meets the floors earns at most its value plus p * (amounts - floors).
That is a weighted sum, so it is at most the best weighted sum less p * floors.

From below: drawing one of some policies at the start is a policy too, and it earns the mean of what they earn.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from mdplang.solvers.proofs.rounding import EPSILON, TINY


def sum_from_above(weights: np.ndarray, amounts: Sequence[np.ndarray]) -> np.ndarray:
    """The weighted sum of some arrays, rounded up. A -inf forbids its choice even if its weight is 0."""
    total, size = np.zeros(len(amounts[0])), np.zeros(len(amounts[0]))
    for weight, amount in zip(weights, amounts, strict=True):
        if weight:
            term = weight * amount
            total += term
            size += np.abs(term) + TINY * (amount != 0)
    total += (len(amounts) + 1) * EPSILON * np.where(size < math.inf, size, 0.0)
    for amount in amounts:
        total[amount == -math.inf] = -math.inf
    return total


def dual_bound(best_sum: float, prices: np.ndarray, floors: np.ndarray) -> float:
    """From an upper bound on the weighted sum in which the amounts with floors have these prices for weights."""
    charges = [Fraction(price) * Fraction(floor) for price, floor in zip(prices, floors, strict=True) if price]
    return -rounded_down(sum(charges) - Fraction(best_sum)) if math.isfinite(best_sum) else best_sum


def mixed_bound(shares: Sequence[Fraction], lower: np.ndarray, weights: np.ndarray) -> float:
    """The least weighted sum that a draw earns. `lower` has a row for each policy, with bounds on its amounts."""
    terms = (
        share * Fraction(weight) * Fraction(bound)
        for share, bounds in zip(shares, lower, strict=True)
        for weight, bound in zip(weights, bounds, strict=True)
    )
    return rounded_down(sum(terms, Fraction()))


def rounded_down(number: Fraction) -> float:
    nearest = float(number)
    return nearest if nearest <= number else math.nextafter(nearest, -math.inf)
