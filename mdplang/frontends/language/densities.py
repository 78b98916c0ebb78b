"""Distributions given by a formula. Each is written once, as an expression, so its arguments may read the state."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

from mdplang.frontends.language import loops
from mdplang.frontends.language.limits import LONGEST_LIST
from mdplang.frontends.language.values import Continuous, Here, Value, integer, number
from mdplang.ir.builder import MOST_OUTCOMES
from mdplang.ir.expressions import (
    ONE,
    ZERO,
    Expr,
    Table,
    apply,
    clamp,
    constant,
    convert,
    deferred,
    lookup,
    select,
    table,
)
from mdplang.ir.operations import REAL
from mdplang.ir.templates import ValueNeeded
from mdplang.support.diagnostics import LimitError

TAIL = 1e-16  # a count's tail is cut where less than this remains
LONGEST_TAIL = 1_000_000  # the most outcomes to search for the cut
EXACT_ENOUGH = 1000  # past this, rounding in the logarithm of a factorial shows in the sum of the probabilities
TABULATED = 20_000  # the most outcomes whose probabilities, or factorials, are computed while translating

exp, log, log1p, lgamma = (partial(apply, name) for name in ("exp", "log", "log1p", "lgamma"))


def draw_by_formula(here: Here, count: Expr, weight: Callable[[Expr], Expr], size: Expr = ZERO) -> Expr:
    """Draws an index below `count`, with the probabilities that `weight` gives.

    `size` is the largest argument of the formula's factorials. Where it is large, rounding shows in the sum of the
    weights, so they are divided by that sum.
    """
    counter = loops.counter_for(count)
    if count.is_constant and 0 < count.data <= TABULATED and (formula := weight(counter)).symbols <= {counter}:
        here.budget.spend(count.data / 10)

        @lru_cache(1)
        def tabulated(formula: Expr) -> Table:
            with suppress(LimitError):  # too slow in Python, so it is left to machine code
                weights = loops.column(formula, counter, count.data)
                if all(0 <= each <= 2 for each in weights) and (total := math.fsum(weights)):  # or an argument is wrong
                    return table(each / total for each in weights)
            raise ValueNeeded

        def looked_up(formula: Expr, index: Expr) -> Expr:
            return lookup(tabulated(formula), index)

        try:
            return here.builder.draw(count, partial(deferred, looked_up, formula), here.span)
        except ValueNeeded:
            if formula.recording:
                raise
    is_rough = apply("lt", EXACT_ENOUGH, size) & apply("le", count, LONGEST_LIST)
    scale = select(is_rough, loops.over("add", select(is_rough, count, 0), 0.0, weight), 1.0)
    return here.builder.draw(count, lambda index: weight(index) / scale, here.span)


def check_count(here: Here, n: Expr) -> None:
    here.check(apply("lt", n, 0), "a count cannot be {0}", n, hint="it must be 0 or more")


def _positive(here: Here, value: Value, name: str, or_zero: bool = False) -> Expr:
    x = convert(number(value), REAL)
    fits = apply("le" if or_zero else "lt", 0, x) & apply("lt", x, math.inf)
    here.check(~fits, f"{name} is {{0}}", x, hint=f"it must be {'0 or more' if or_zero else 'above 0'}, and finite")
    return x


def _log_factorial(n: Expr) -> Expr:
    if n.high > TABULATED or n.is_constant:
        return lgamma(convert(n, REAL) + 1)
    return lookup(table(math.lgamma(k + 1) for k in range(max(n.high, 0) + 1)), n)


def _log_choose(n: Expr, k: Expr) -> Expr:
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)


def _times(k: Expr, logarithm: Expr) -> Expr:
    """`k * logarithm`, but 0 where `k` is 0, because 0 to the power 0 is 1."""
    return select(apply("eq", k, 0), 0.0, k * logarithm)


def _up_to(n: Expr) -> Expr:
    return clamp(n, 0, MOST_OUTCOMES) + 1


def binomial(here: Here, n: Value, p: Value) -> Expr:
    n, p = integer(n), here.builder.probability(number(p), here.span)
    check_count(here, n)
    return draw_by_formula(
        here, _up_to(n), lambda k: exp(_log_choose(n, k) + _times(k, log(p)) + _times(n - k, log1p(0 - p))), n
    )


def beta_binomial(here: Here, n: Value, a: Value, b: Value) -> Expr:
    n, a, b = integer(n), _positive(here, a, "`a`"), _positive(here, b, "`b`")
    check_count(here, n)
    scale = lgamma(a + b) - lgamma(a) - lgamma(b) - lgamma(a + b + n)
    return draw_by_formula(
        here, _up_to(n), lambda k: exp(_log_choose(n, k) + lgamma(k + a) + lgamma(n - k + b) + scale), a + b + n
    )


def hypergeometric(here: Here, total: Value, marked: Value, drawn: Value) -> Expr:
    total, marked, drawn = map(integer, (total, marked, drawn))
    for name, part in (("marked", marked), ("drawn", drawn)):
        wrong, hint = apply("lt", part, 0) | apply("lt", total, part), "write `hypergeometric(total, marked, drawn)`"
        here.check(wrong, f"{{0}} cannot be {name} out of a total of {{1}}", part, total, hint=hint)
    least = apply("max", drawn - (total - marked), 0)

    def weight(extra: Expr) -> Expr:
        k = least + extra
        return exp(_log_choose(marked, k) + _log_choose(total - marked, drawn - k) - _log_choose(total, drawn))

    return least + draw_by_formula(here, _up_to(apply("min", marked, drawn) - least), weight, total)


def poisson(here: Here, mean: Value) -> Expr:
    mean = _positive(here, mean, "the mean", or_zero=True)
    reach = mean + 13 * apply("sqrt", mean) + 40
    return _cut(here, reach, mean, lambda k: _times(k, log(mean)) - mean, lambda k: mean / (k + 1))


def negative_binomial(here: Here, r: Value, p: Value) -> Expr:
    r, p = _positive(here, r, "`r`", or_zero=True), here.builder.probability(number(p), here.span)
    here.check(apply("eq", p, 0), "with a probability of 0 the success never comes", hint="test it first")
    reach = (r * (1 - p) + 13 * apply("sqrt", r * (1 - p)) + 80) / p
    return _cut(
        here,
        reach,
        r + r * (1 - p) / p,
        lambda k: select(apply("eq", k, 0), 0.0, lgamma(r + k) - lgamma(r)) + r * log(p) + _times(k, log1p(0 - p)),
        lambda k: (1 - p) * apply("max", (r + k) / (k + 1), 1.0),
    )


def geometric(here: Here, p: Value) -> Expr:
    return negative_binomial(here, ONE, p)


def _cut(here: Here, reach: Expr, size: Expr, log_top: Callable[[Expr], Expr], ratio: Callable[[Expr], Expr]) -> Expr:
    """Draws k with probability exp(log_top(k)) / k!, cutting the tail.

    Past `reach` lies less than 1e-30. From k on, each probability is at most `ratio(k)` times the one before, so a
    geometric series bounds the tail.
    """
    end = apply("ceil", reach)
    here.builder.limit(end, LONGEST_TAIL, here.span, "this draw has about {0} outcomes", "count in a larger unit")
    end = clamp(select(apply("lt", LONGEST_TAIL, end), 1, end), 1, LONGEST_TAIL)

    def mass(k: Expr) -> Expr:
        return exp(log_top(k) - _log_factorial(k))

    def ends_at(k: Expr) -> Expr:
        return select(apply("lt", mass(k + 1), TAIL * (1 - ratio(k + 1))), k, end)

    last = loops.over("min", end, end, ends_at)
    rest = loops.over("add", end - last, 0.0, lambda extra: mass(last + extra + 1))
    return draw_by_formula(here, last + 1, lambda k: mass(k) + select(apply("eq", k, last), rest, 0.0), size)


def normal(here: Here, mean: Value, sd: Value) -> Continuous:
    mean, sd = number(mean), _positive(here, sd, "the standard deviation", or_zero=True)
    here.check(~apply("lt", apply("abs", mean), math.inf), "the mean is {0}", mean)

    def tails(x: Expr) -> tuple[Expr, Expr]:
        score = select(apply("eq", x, mean) & apply("eq", sd, 0), math.inf, (x - mean) / (sd * math.sqrt(2)))
        return apply("erfc", 0 - score) / 2, apply("erfc", score) / 2

    return Continuous(tails)


def lognormal(here: Here, mu: Value, sigma: Value) -> Continuous:
    logarithm = normal(here, mu, sigma)
    return Continuous(lambda x: logarithm.tails(log(apply("max", x, 0.0))))


def gamma(here: Here, shape: Value, scale: Value) -> Continuous:
    shape, scale = _positive(here, shape, "the shape"), _positive(here, scale, "the scale")
    return Continuous(lambda x: _incomplete_gamma(shape, apply("min", apply("max", x / scale, 0.0), 1e300)))


def weibull(here: Here, shape: Value, scale: Value) -> Continuous:
    shape, scale = _positive(here, shape, "the shape"), _positive(here, scale, "the scale")

    def tails(x: Expr) -> tuple[Expr, Expr]:
        hazard = exp(shape * log(apply("max", x / scale, 0.0)))  # cumulative
        return 0 - apply("expm1", 0 - hazard), exp(0 - hazard)

    return Continuous(tails)


def _incomplete_gamma(a: Expr, x: Expr) -> tuple[Expr, Expr]:
    """Substituting x exp(st) in Euler's integral, the tail above x (s = 1) or below it (s = -1) is

        x^a exp(-x) / Gamma(a) times the integral over t > 0 of exp(ast - x expm1(st)).

    The smaller is found by the double exponential rule t = exp(u - exp(-u)), to a relative 1e-12 or so.
    """
    us = [step / 16 for step in range(-59, 90)]
    points = table(math.exp(u - math.exp(-u)) for u in us)
    widths = table(t * (1 + math.exp(-u)) / 16 for t, u in zip(points.values, us, strict=True))
    is_above = apply("lt", apply("max", a, 1.0), x)
    side = select(is_above, 1.0, -1.0)
    unit = 1 / apply("max", side * (x - a), apply("min", a, apply("sqrt", x)))

    def term(index: Expr) -> Expr:
        t = side * unit * lookup(points, index)
        return lookup(widths, index) * exp(a * t - x * apply("expm1", t))

    tail = unit * loops.over("add", constant(len(us)), ZERO, term) * exp(a * log(x) - x - lgamma(a))
    return select(is_above, 1 - tail, tail), select(is_above, tail, 1 - tail)


COUNTS = (binomial, beta_binomial, hypergeometric, poisson, negative_binomial, geometric)
CONTINUOUS: dict[str, Callable[..., Value]] = {
    function.__name__: function for function in (normal, lognormal, gamma, weibull)
}
