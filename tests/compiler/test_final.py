"""A `final` block counts in full, however many draws it has, and whether or not the states hold the time."""

import pytest

import mdplang

SALVAGE = """
state stock: 0..3 = 3
action keep
action dump:
    reward stock / 2
    stock' = 0
final:
    demand ~ uniform(0..5)
    price ~ uniform(1..3)
    reward min(demand, stock) * price
    track sold = min(demand, stock)
    track takings = min(demand, stock) * price
maximize reward
horizon 1
"""


def one_state(block):
    return mdplang.loads(f"state x: 0..1 = 1\naction wait\nmaximize reward\nhorizon 2\nfinal:{block}").solve()


@pytest.mark.parametrize("clock", ["", "track clock = time"])
@pytest.mark.parametrize("measures", [False, True])
def test_what_follows_the_second_draw_counts(clock, measures):
    solution = mdplang.loads(SALVAGE + clock).solve(measures=measures)
    assert (solution.value, solution.action()) == (pytest.approx(2 * 2), "keep")  # mean sales times mean price
    assert solution.measures()["sold"].value == pytest.approx(2)
    assert solution.measures()["takings"].value == pytest.approx(4)


def test_what_follows_one_long_draw_counts():
    solution = one_state("""
        failures ~ geometric(0.9)
        reward min(failures, 2)
    """)
    assert solution.value == pytest.approx(0.1 + 0.1**2)


def test_many_draws_are_not_multiplied_out():
    solution = one_state("""
        let total = x
        for i in 1..30:
            die ~ uniform(1..6)
            total += die
        reward total ** 2
    """)
    assert solution.value == pytest.approx((1 + 30 * 3.5) ** 2 + 30 * 35 / 12)


def test_a_draw_may_have_more_outcomes_than_a_batch_holds():
    solution = one_state("""
        a ~ uniform(1..100_000)
        b ~ uniform(1..3)
        reward x + (a % 2) * b
    """)
    assert solution.value == pytest.approx(2)


def test_a_fault_after_the_second_draw_is_reported():
    with pytest.raises(mdplang.ModelError, match="division by zero"):
        one_state("""
            demand ~ uniform(0..5)
            price ~ uniform(1..3)
            reward 1 / (min(demand, x) + price - 4)
        """)
