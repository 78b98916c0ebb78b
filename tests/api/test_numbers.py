import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdplang.output.text.numbers import between, bounded, column

numbers = st.floats(-1e200, 1e200).filter(lambda x: x == 0 or abs(x) > 1e-200)
shares = st.sampled_from([0, 1e-16, 1e-13, 3e-9, 1e-6, 0.02, 1, 50])


@given(numbers, shares, shares)
def test_the_interval_shown_holds_the_bounds(value, below, above):
    lower, upper = value - below * abs(value), value + above * abs(value)
    shown, _, radius = bounded(value, lower, upper).partition(" ± ")
    if radius:
        assert Fraction(shown) - Fraction(radius) <= lower or float(Fraction(shown) - Fraction(radius)) == lower
        assert Fraction(shown) + Fraction(radius) >= upper or float(Fraction(shown) + Fraction(radius)) == upper
    else:
        assert lower == float(shown) == upper
    _, low, _, high = between(lower, upper).split()
    assert float(low) <= lower and upper <= float(high)


@given(st.lists(numbers, min_size=1, max_size=5), shares)
def test_a_column_is_right_to_the_digits_asked_for(values, share):
    largest = max(map(abs, values))
    for value, text in zip(values, column(values, share * largest), strict=True):
        assert abs(float(text) - value) <= max(1e-4, 5 * share) * largest * 1.001


@pytest.mark.parametrize(
    ("values", "error", "texts"),
    [
        ([17.35778, 19], 0, ["17.358", "19.000"]),
        ([17.35778, 19], 0.03, ["17.4", "19.0"]),
        ([1.5, -1e-9], 0, ["1.5", "0.0"]),
        ([1.98e-10, 2e-10], 0, ["1.98e-10", "2.00e-10"]),
        ([12345.6], 30, ["12300"]),
        ([-math.inf, math.nan, 2], 0, ["-inf", "", "2"]),
    ],
)
def test_a_column_has_only_the_digits_that_mean_something(values, error, texts):
    assert column(values, error) == texts
