"""The bundled problems against published figures, closed forms, and short recursions written from their rules."""

import math
from fractions import Fraction
from functools import cache

import pytest
from scipy import stats

import mdplang
from mdplang.support.files import bundled


@pytest.mark.parametrize("path", sorted(bundled("problems").glob("*.mdp")), ids=lambda path: path.stem)
def test_each_says_what_it_is_and_where_it_comes_from(path):
    summary, source = mdplang.load(path).description.split("\n\n", 1)
    assert "\n" not in summary and source


def test_casino_blackjack():
    """The Wizard of Odds, blackjack appendix 1: expected returns with an infinite deck."""
    solution = mdplang.load("casino_blackjack").solve()
    assert solution.value == pytest.approx(-0.00511734, abs=5e-9)
    hand = {
        "total": 16,
        "ace": False,
        "pair": True,
        "two_cards": True,
        "bet": 1,
        "finished": False,
        "natural": "nobody",
    }
    eights = {str(action): value for action, value in solution.q(up=10, **hand).items()}
    assert eights == pytest.approx(
        {"stand": -0.540430, "hit": -0.539826, "double": -1.079653, "split": -0.480686}, abs=5e-7
    )
    standing = [next(iter(solution.q(up=up, **hand).values())) for up in (2, 3, 4, 5, 6, 7, 8, 9, 1)]
    published = [-0.2928, -0.2523, -0.2111, -0.1672, -0.1537, -0.4754, -0.5105, -0.5431, -0.6670]
    assert standing == pytest.approx(published, abs=5e-5)


def test_bus():
    """Without upkeep the mileage does not matter, so each month is one logit choice between 0 and -10.075."""
    solution = mdplang.load("bus", upkeep=0).solve()
    assert solution.value == pytest.approx(math.log1p(math.exp(-10.075)) / (1 - 0.9999))
    assert solution.probabilities(mileage=40)["replace"] == pytest.approx(1 / (1 + math.exp(10.075)))


def test_bandit():
    """The Bayes-expected successes in 60 pulls, from the README of Peter Jacko's package BinaryBandit."""
    assert mdplang.load("bandit", pulls=60).solve().value == pytest.approx(38.562343246635564, rel=1e-9)
    assert mdplang.load("bandit", pulls=2).evaluate("greedy").value == pytest.approx(1 / 2 + (2 / 3 + 1 / 2) / 2)


@pytest.mark.parametrize(("steps", "price"), [(5, 4.49), (30, 4.263), (50, 4.272), (100, 4.278), (500, 4.283)])
def test_american_put(steps, price):
    """Hull, Options, Futures, and Other Derivatives, chapter "Basic numerical procedures"."""
    assert round(mdplang.load("american_put", steps=steps).solve().value, 2 if steps == 5 else 3) == price


def test_a_put_that_is_held_tends_to_black_and_scholes():
    spread, growth = 0.4 * math.sqrt(5 / 12), 0.1 * 5 / 12
    d = growth / spread + spread / 2
    price = 50 * (math.exp(-growth) * stats.norm.cdf(spread - d) - stats.norm.cdf(-d))
    assert mdplang.load("american_put", steps=500).evaluate("european").value == pytest.approx(price, abs=0.003)


def test_forest():
    """The example in pymdptoolbox's documentation."""
    solution = mdplang.load("forest").solve()
    assert [solution.value_at(age) for age in range(3)] == pytest.approx([26.244, 29.484, 33.484])


def test_inventory():
    """Puterman, section 4.6.1."""
    solutions = [mdplang.load("inventory").at(stock=stock).solve() for stock in range(4)]
    assert [16 * solution.value for solution in solutions] == pytest.approx([67, 129, 194, 227])
    assert [str(solution.action()) for solution in solutions] == ["order(3)", "order(0)", "order(0)", "order(0)"]


def test_racing():
    """Fast when cool and slow when warm: cool = 2 + m and warm = 1 + m, where m = 0.9 (cool + warm) / 2."""
    solution = mdplang.load("racing").solve()
    assert [solution.value_at("cool"), solution.value_at("warm")] == pytest.approx([15.5, 14.5])


def test_gambler():
    """Bold play is optimal against the odds, and timid play is the gambler's ruin."""
    model = mdplang.load("gambler")
    solution = model.solve()
    assert [solution.value_at(capital) for capital in (25, 50, 75)] == pytest.approx([0.16, 0.4, 0.64])
    assert model.evaluate("timid").value == pytest.approx(1 / (1 + 1.5**50), rel=1e-5, abs=0)


def test_secretary():
    best = max(Fraction(passed, 20) * sum(Fraction(1, k) for k in range(passed, 20)) for passed in range(1, 20))
    assert mdplang.load("secretary").solve().value == pytest.approx(float(best))


def test_queue():
    """At a constant speed the length is geometric with ratio 1/2, and its square has the mean 3."""
    assert mdplang.load("queue").evaluate("medium").value == pytest.approx(3 + 5 * 2**3)


def test_tictactoe():
    lines = [{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6}, {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6}]

    @cache
    def winning(crosses, noughts):
        free = set(range(9)) - crosses - noughts
        if any(line <= crosses for line in lines) or any(line <= noughts for line in lines) or not free:
            return any(line <= crosses for line in lines)
        if len(crosses) == len(noughts):
            return max(winning(crosses | {cell}, noughts) for cell in free)
        return sum(winning(crosses, noughts | {cell}) for cell in free) / len(free)

    assert mdplang.load("tictactoe").solve().value == pytest.approx(winning(frozenset(), frozenset()))


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        ("blackjack_duel", {}, 0.212850302997),
        ("car_rental", {"at": {"cars": [0, 0]}}, 421.4140633965),
        ("maze", {}, 71.90484366979),
        ("perishable", {}, 1510.470056528),
        ("perishable", {"issuing": "lifo"}, 1603.597426762),
        ("pig", {}, 12.54523235196),
        ("queue", {}, 19.42465753425),
        ("savings", {"levels": 5, "at": {"wealth": 0.01, "level": 0}}, -46.8364134051),
        ("sysadmin", {}, 112.3993547276),
        ("tandem", {}, 9240.150427312),
    ],
)
def test_values_from_an_independent_interpreter(name, settings, value):
    assert mdplang.load(name, **settings).solve().value == pytest.approx(value, rel=1e-6)


def test_admission():
    """The best policy admits casual calls below some threshold, and each threshold gives a birth-death chain."""

    def gain(threshold):
        weights = [math.prod((3 + 9 * (k < threshold)) / (k + 1) for k in range(busy)) for busy in range(11)]
        earnings = [60 * (busy < 10) + 45 * (busy < threshold) - busy for busy in range(11)]
        return sum(map(math.prod, zip(weights, earnings, strict=True))) / sum(weights)

    assert mdplang.load("admission").solve().value == pytest.approx(max(map(gain, range(11))))
