"""Each distribution against SciPy's, with constant arguments and with arguments that read the state."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.language.models import steps


def counts(distribution, most=400):
    return dict(enumerate(distribution.pmf(np.arange(most))))


def on_grid(distribution, grid):
    edges = [-math.inf, *((a + b) / 2 for a, b in zip(grid, grid[1:], strict=False)), math.inf]
    return dict(zip(grid, np.diff(distribution.cdf(edges)), strict=True))


def even(items):
    return {item: list(items).count(item) / len(items) for item in items}


CASES = {
    "{0: 0.25, x: 0.5, 2: 0.25}": lambda x: even([0, x, x, 2]),
    "{i: i / (x * (x + 1) / 2) for i in 1..x}": lambda x: {i: 2 * i / x / (x + 1) for i in range(1, x + 1)},
    "{0: 1 - (x - 1) / 2, 6 // (x - 1): (x - 1) / 2}": lambda x: [{0: 1}, {0: 0.5, 6: 0.5}, {3: 1}][x - 1],
    "uniform(x..2 * x)": lambda x: even(range(x, 2 * x + 1)),
    "uniform([1, 1, x, 7])": lambda x: even([1, 1, x, 7]),
    "uniform([i for i in 0..99 if i % x == 0])": lambda x: even(range(0, 100, x)),
    "uniform([i + j for i in 1..x for j in 1..6])": lambda x: even([i + j + 1 for i in range(x) for j in range(1, 7)]),
    "bernoulli(x / 3)": lambda x: {0: 1 - x / 3, 1: x / 3},
    "categorical([x / 4, 0, 1 - x / 4])": lambda x: {0: x / 4, 2: 1 - x / 4},
    "categorical([[1], [0.5, 0.5], [0.2, 0, 0.8]][x - 1])": lambda x: [{0: 1}, even([0, 1]), {0: 0.2, 2: 0.8}][x - 1],
    "categorical([1 / (300 * x) for i in 1..300 * x])": lambda x: even(range(300 * x)),
    "[uniform(0..1), {5: 1}, binomial(1, 0.25)][x - 1]": lambda x: [even([0, 1]), {5: 1}, {0: 0.75, 1: 0.25}][x - 1],
    "uniform(1..2) if x == 1 else poisson(x)": lambda x: even([1, 2]) if x == 1 else counts(stats.poisson(x)),
    "weighted([x, 0, 2.5])": lambda x: {0: x / (x + 2.5), 2: 2.5 / (x + 2.5)},
    "weighted([[0, 0], [3, 1], [0, 2], [1, 1]][x])": lambda x: [even([0, 0, 0, 1]), {1: 1}, even([0, 1])][x - 1],
    "weighted({i: i + 1 for i in 0..200 * x if i % 2 == 0})": lambda x: {
        i: (i + 1) / (100 * x + 1) ** 2 for i in range(0, 200 * x + 1, 2)
    },
    "discretize(weibull(x / 2, 3), -1..9)": lambda x: on_grid(stats.weibull_min(x / 2, scale=3), range(-1, 10)),
    "discretize(weibull(2.5, x), 0..4)": lambda x: on_grid(stats.weibull_min(2.5, scale=x), range(5)),
    "binomial(10 * (x - 1), 0.3)": lambda x: counts(stats.binom(10 * (x - 1), 0.3)),
    "binomial(5, (x - 1) / 2)": lambda x: counts(stats.binom(5, (x - 1) / 2)),
    "beta_binomial(4 * x, x / 2, 3)": lambda x: counts(stats.betabinom(4 * x, x / 2, 3)),
    "hypergeometric(10, 3 * x, 2 + x)": lambda x: counts(stats.hypergeom(10, 3 * x, 2 + x)),
    "poisson(2.5 * (x - 1))": lambda x: counts(stats.poisson(2.5 * (x - 1))),
    "poisson(70 * x)": lambda x: counts(stats.poisson(70 * x)),
    "geometric(x / 3)": lambda x: counts(stats.nbinom(1, x / 3)),
    "negative_binomial(x - 0.5, x / 4)": lambda x: counts(stats.nbinom(x - 0.5, x / 4)),
    "negative_binomial(x - 1, 0.5)": lambda x: counts(stats.nbinom(x - 1, 0.5)) if x > 1 else {0: 1},
    "discretize(normal(x, x / 2), 0..5)": lambda x: on_grid(stats.norm(x, x / 2), range(6)),
    "discretize(normal(2, 1), 0..x)": lambda x: on_grid(stats.norm(2, 1), range(x + 1)),
    "discretize(normal(x + 0.2, 0), 0..5)": lambda x: {x: 1},
    "discretize(gamma(x * x / 4, 2), [0, 1, 4, 9])": lambda x: on_grid(stats.gamma(x * x / 4, scale=2), [0, 1, 4, 9]),
    "discretize(gamma(100 * x, 0.5), 0..300)": lambda x: on_grid(stats.gamma(100 * x, scale=0.5), range(301)),
    "discretize(lognormal(x / 2, 0.5), 0..9)": lambda x: on_grid(stats.lognorm(0.5, scale=np.exp(x / 2)), range(10)),
    "interpolate([2, 6, 7], 2.5 * x - 1)": lambda x: [{2: 1}, {2: 0.5, 6: 0.5}, {6: 0.5, 7: 0.5}][x - 1],
    "interpolate(0..2, 0.75 * x)": lambda x: [{0: 0.25, 1: 0.75}, {1: 0.5, 2: 0.5}, {2: 1}][x - 1],
}


@pytest.mark.parametrize("text", CASES)
@pytest.mark.parametrize("folded", [False, True])
def test_probabilities(text, folded):
    draw = f"for x in 1..3:\n    if x == case: drawn' ~ {text}" if folded else f"let x = case\ndrawn' ~ {text}"
    found = steps("state case: 1..3\nstate drawn: -1..999 = -1\nterminal when drawn >= 0", draw)
    for x in (1, 2, 3):
        ours, expected = {drawn: p for (_, drawn), p in found[x, -1][1].items()}, CASES[text](x)
        assert ours.keys() <= {value for value, p in expected.items() if p > 0} or "discretize" in text
        assert {value: ours.get(value, 0) for value in expected} == pytest.approx(expected, rel=1e-9, abs=2e-15)
        assert sum(ours.values()) == pytest.approx(1, abs=1e-13)


@pytest.mark.parametrize("n", ["3", "sum(balls)"])
def test_multinomial(n):
    after = steps("state balls[3]: 0..3 = 1", f"balls' ~ multinomial({n}, [0.2, 0.3, 0.5])")[1, 1, 1][1]
    assert len(after) == 10
    assert after == pytest.approx({balls: stats.multinomial(3, [0.2, 0.3, 0.5]).pmf(balls) for balls in after})


@pytest.mark.parametrize("mean", ["4", "4 + 0.0 * min(n, 1)"])
def test_the_tail_is_cut_at_1e_16_and_goes_to_the_last_value(mean):
    after = steps("state n: 0..99 = 0", f"n' ~ poisson({mean})")[0][1]
    last = max(after)
    assert stats.poisson(4).sf(last) < 1e-16 <= stats.poisson(4).sf(last - 1)
    assert after[last] == pytest.approx(stats.poisson(4).sf(last - 1), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "text", ["binomial(10 ** 6 + x, 1e-5)", "beta_binomial(9, 1e9 + x, 1e9)", "negative_binomial(1e9 + x, 1 - 1e-9)"]
)
def test_probabilities_sum_to_one_when_the_arguments_are_large(text):
    after = steps("state x: 0..1", f"n ~ {text}\nx' = n % 2")[0][1]
    assert sum(after.values()) == pytest.approx(1, abs=1e-14)


def test_a_gamma_on_a_fine_grid():
    assert steps("state x: 0..0", "n ~ discretize(gamma(4, 200), 0..10000)\nreward n")[0][0] == pytest.approx(800)


def test_a_named_distribution_is_drawn_afresh():
    after = steps("let coin = uniform(0..1)\nstate n: 0..2 = 0", "a ~ coin\nb ~ coin\nn' = a + b")[0][1]
    assert after == {0: 0.25, 1: 0.5, 2: 0.25}


def test_a_table_of_distributions_over_strings():
    declarations = "enum Sky: sun, rain\nlet forecast = {sun: {sun: 0.9, rain: 0.1}, rain: {rain: 1}}\nstate sky: Sky"
    assert steps(declarations, "sky' ~ forecast[sky]") == {
        "sun": (0, {"sun": 0.9, "rain": 0.1}),
        "rain": (0, {"rain": 1}),
    }


def test_outcomes_may_be_lists():
    after = steps("state at[2]: 0..1 = 0", "at' ~ {[0, 1]: 0.25, [1, at[0]]: 0.75}")[0, 0][1]
    assert after == {(0, 1): 0.25, (1, 0): 0.75}


@pytest.mark.parametrize("nudge", ["5e-10", "5e-10 * (1 + n)"])
def test_rounding_is_scaled_away(nudge):
    after = steps("state n: 0..1 = 0", f"n' ~ {{0: 0.5, 1: 0.5 + {nudge} / 2}}")[0][1]
    assert sum(after.values()) == pytest.approx(1, abs=1e-15)
