"""Bounds hold where products and quotients are too small for doubles, and round to 0 or to a few units."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from mdplang import solvers
from mdplang.arrays import Criterion, Objective, Start
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.duality import sum_from_above
from mdplang.testing.strategies import process_of


def holds(result, exact):
    return Fraction(result.lower[0]) <= exact <= Fraction(result.upper[0])


@pytest.mark.parametrize("reward, duration", [(1e-300, 1e30), (-1e-300, 1e30), (1e-310, 7e5), (-3e-320, 7.0)])
def test_an_average_per_unit_of_time(reward, duration):
    loop = replace(process_of([[(reward, [(0, 1.0)])]]), duration=np.array([duration]))
    assert holds(solvers.solve(loop, Objective(Criterion.AVERAGE)), Fraction(reward) / Fraction(duration))


@pytest.mark.parametrize("reward", [1.5e-323, -1e-320])
def test_logit_choice_with_a_horizon(reward):
    """With one choice there is no shock to gain from."""
    loop = process_of([[(reward, [(0, 1.0)])]], final=np.zeros(1))
    result = solvers.solve(loop, Objective(discount=0.9, horizon=3, logit=1.0))
    assert holds(result, sum(Fraction(reward) * Fraction(0.9) ** time for time in range(3)))


def test_the_mean_over_many_starts():
    count = 1 << 14
    values = np.arange(count) % 2 * 2.0**-1062  # times its share, each rounds to 0
    target = Target(Start(np.arange(count), np.full(count, 1 / count)))
    _, lower, upper = target.headline(Bounds(values, values, values, np.zeros(count)))
    assert lower <= 2.0**-1063 <= upper


def test_a_weighted_sum_is_rounded_up():
    assert list(sum_from_above(np.array([1e-30]), [np.array([1e-300, 0.0])]) > 0) == [True, False]
