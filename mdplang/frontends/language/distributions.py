"""Drawing, and the distributions that are lists of outcomes. `densities` has those given by a formula.

A distribution is a function of its place and its arguments that records a draw and returns the value drawn. It is
called each time that it is drawn from, so its faults are faults only then.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from mdplang.frontends.language import densities, grids, loops
from mdplang.frontends.language.operators import indexable
from mdplang.frontends.language.values import (
    Chosen,
    Computed,
    Continuous,
    Decision,
    Distribution,
    Here,
    Items,
    Mixture,
    Pairs,
    Series,
    Value,
    choose,
    integer,
    kind_of,
    number,
    series,
)
from mdplang.ir.builder import ROUNDING
from mdplang.ir.expressions import FALSE, TRUE, Expr, all_of, apply, constant, convert, select
from mdplang.ir.operations import REAL
from mdplang.ir.program import RuleCase
from mdplang.ir.templates import ValueNeeded
from mdplang.support.diagnostics import ModelError


def draw(here: Here, source: Value) -> Value:
    if isinstance(source, Distribution):
        return source.draw(here.builder)
    if isinstance(source, Pairs):
        return source.keys.at(_position(here._replace(span=source.span), _chances(source)))
    if isinstance(source, Mixture):
        here.budget.spend(len(source.options))
        conditions = [apply("eq", source.index, position) for position in range(len(source.options))]
        drawn = [
            None if conditions[position] is FALSE else draw(here, source.options[position])
            for position in here.builder.alternatives(conditions)
        ]
        return choose(source.index, drawn)
    if source is None:
        return None
    hint = {
        "a list": "write `uniform(xs)` for one of its items, or `categorical(ps)` if they are probabilities",
        "a continuous distribution": "put it on a grid, as in `discretize(normal(0, 1), -3..3)`",
    }.get(kind_of(source), "to assign a value, write `=` in place of `~`")
    raise ModelError(f"`~` draws from a distribution, but this is {kind_of(source)}", hint=hint)


def lottery(here: Here, table: Pairs) -> Decision:
    """A policy's distribution over actions. Each entry takes an arm, or several if it is a distribution itself."""
    chances = _probabilities(here, _chances(table))
    cases: list[RuleCase] = []
    for position in map(constant, range(table.keys.count.high)):
        here.budget.spend(10)
        if (decision := table.keys.at(position)) is None:
            continue
        if not isinstance(decision, Decision):
            hint = "a random policy is written `{action: probability, ...}`"
            raise ModelError(f"expected an action before each `:`, but found {kind_of(decision)}", table.span, hint)
        chance = select(apply("lt", position, table.keys.count), number(chances.at(position)), 0.0)
        first_arm = 1 + max((case.arm for case in cases), default=-1)
        for case in decision.cases:
            cases.append(replace(case, arm=first_arm + case.arm, probability=chance * case.probability))
    return Decision(tuple(cases))


def _chances(table: Pairs) -> Series:
    if not isinstance(chance := table.values.at(0), Expr | None):
        hint = "a distribution is written `{value: probability, ...}`"
        raise ModelError(f"expected a probability after each `:`, but found {kind_of(chance)}", table.span, hint)
    return table.values


def _position(here: Here, chances: Series) -> Expr:
    """Draws the position of an entry."""
    weights = _probabilities(here, chances)
    return here.builder.draw(weights.count, lambda index: convert(number(weights.at(index)), REAL), here.span)


def _probabilities(here: Here, chances: Series) -> Series:
    """Checked, with their rounding scaled away, and 0 for an entry that is not kept."""
    if isinstance(chances, Items) and chances.is_open:
        return _if_exact(chances)
    if isinstance(chances, Items) and chances.numbers and 0 <= min(chances.items) <= max(chances.items) <= 1:
        total = math.fsum(chances.items)
        if abs(total - 1) <= ROUNDING:
            here.budget.spend(chances.size / 100)
            return chances if abs(total - 1) < 1e-15 else Items(chance / total for chance in chances.items)
    if isinstance(chances, Chosen) and all(isinstance(row, Items) and row.are_numbers for row in chances.rows.items):
        return _by_row(here, chances, _probabilities)

    def chance(at: Here, index: Expr) -> tuple[Value, Expr]:
        value, kept = chances.entry(index)
        return select(kept, number(value), 0.0), TRUE

    def checked(at: Here, index: Expr) -> tuple[Value, Expr]:
        return at.builder.probability(given.at(index), at.span), TRUE

    given = loops.build(here, chances.count, chance)
    weights = loops.build(here, given.count, checked)
    scale = here.builder.total_probability(loops.fold(here, "add", given, lambda p, _: number(p)), here.span)
    return Computed(weights.count, lambda index: (number(weights.at(index)) / scale, TRUE), False)


def _if_exact(chances: Items) -> Items:
    """A template keeps a list of probabilities that need no scaling, with room for the rounding of this sum."""
    fits = all_of(apply("le", 0, chance) & apply("le", chance, 1) for chance in chances)
    if fits & apply("lt", apply("abs", sum(chances, constant(0.0)) - 1), 5e-16) is not TRUE:
        raise ValueNeeded
    return chances


def _by_row(here: Here, chosen: Chosen, checked: Callable[[Here, Series], Series]) -> Chosen:
    """Checks constant rows now, and not in every state. A row's fault counts only where it is chosen."""
    rows = []
    for position, row in enumerate(chosen.rows.items):
        with here.builder.assuming(apply("eq", chosen.index, position)):
            rows.append(checked(here, row))
    return Chosen(chosen.index, Items(rows))


def uniform(here: Here, items: Value) -> Value:
    items = series(items)
    count = loops.length(here, items)
    here.check(apply("eq", count, 0), "there is nothing to draw: this list is empty", hint="test its `len` first")
    each = 1 / apply("max", count, 1)

    def weight(index: Expr) -> Expr:
        return select(items.entry(index)[1], each, 0.0) if items.filtered else each

    return items.at(here.builder.draw(items.count, weight, here.span))


def bernoulli(here: Here, p: Value) -> Expr:
    p = here.builder.probability(number(p), here.span)
    if p.is_number and apply("eq", p, 0) | apply("eq", p, 1) is TRUE:
        return apply("eq", p, 1)
    return apply("eq", here.builder.draw(constant(2), lambda i: select(apply("eq", i, 1), p, 1 - p), here.span), 1)


def categorical(here: Here, ps: Value) -> Expr:
    return _position(here, _list_of_probabilities(ps))


def weighted(here: Here, weights: Value) -> Value:
    """As `categorical` or a table, but in proportion to weights of any sum."""
    if isinstance(weights, Pairs):
        return weights.keys.at(_position(here, _shares(here, weights.values)))
    return _position(here, _shares(here, indexable(weights)))


def _shares(here: Here, weights: Series) -> Series:
    if isinstance(weights, Items) and weights.numbers and all(0 <= weight < 1e300 for weight in weights.items):
        here.budget.spend(weights.size / 100)
        if whole := math.fsum(weights.items):
            return Items(weight / whole for weight in weights.items)
    if isinstance(weights, Chosen) and all(isinstance(row, Items) and row.numbers for row in weights.rows.items):
        return _by_row(here, weights, _shares)

    def checked(at: Here, index: Expr) -> tuple[Value, Expr]:
        value, kept = weights.entry(index)
        weight = select(kept, convert(number(value), REAL), 0.0)
        fits = apply("le", 0, weight) & apply("lt", weight, math.inf)
        at.check(~fits, "a weight is {0}", weight, hint="it must be 0 or more, and finite")
        return weight, TRUE

    given = loops.build(here, weights.count, checked)
    total = loops.fold(here, "add", given, lambda weight, _: number(weight))
    has_mass = apply("lt", 0, total)
    hint = "one must be above 0; if they are counts, this case never occurs in the data"
    here.check(~has_mass, "there is nothing to draw: the weights sum to 0", hint=hint)
    return Computed(given.count, lambda index: (number(given.at(index)) / select(has_mass, total, 1.0), TRUE), False)


def multinomial(here: Here, n: Value, ps: Value) -> Items:
    chances = [number(chance) for chance in _probabilities(here, _list_of_probabilities(ps)).listed()]
    here.budget.spend(50 * len(chances))
    rests = [constant(0.0)]
    for chance in reversed(chances):
        rests.append(rests[-1] + chance)
    left, counts = integer(n), []
    densities.check_count(here, left)
    for chance, rest in zip(chances[:-1], reversed(rests), strict=False):
        share = select(apply("lt", 0, rest), apply("min", chance / rest, 1.0), 0.0)
        counts.append(densities.binomial(here, apply("max", left, 0), share))
        left = left - counts[-1]
    return Items([*counts, apply("max", left, 0)])


def _list_of_probabilities(ps: Value) -> Series:
    if isinstance(ps, Pairs):
        raise ModelError("expected a list of probabilities, but this is a table", hint="draw from the table itself")
    return indexable(ps)


def discretize(here: Here, continuous: Value, grid: Value) -> Value:
    if not isinstance(continuous, Continuous):
        found = kind_of(continuous).replace("a distribution", "one that is discrete already")
        hint = "these are `normal`, `gamma`, `lognormal` and `weibull`"
        raise ModelError(f"`discretize` takes a continuous distribution, not {found}", hint=hint)
    grid = grids.grid_of(here, grid)

    def tails(index: Expr) -> tuple[Expr, Expr]:
        """At the edge just below a point."""
        edge = convert(number(grid.at(index - 1)), REAL) / 2 + convert(number(grid.at(index)), REAL) / 2
        first, last = apply("le", index, 0), apply("le", grid.count, index)
        below, above = continuous.tails(edge)
        return select(first, 0.0, select(last, 1.0, below)), select(first, 1.0, select(last, 0.0, above))

    def weight(index: Expr) -> Expr:
        (below, above), (next_below, next_above) = tails(index), tails(index + 1)
        return apply("max", select(apply("lt", above, below), above - next_above, next_below - below), 0.0)

    return grid.at(densities.draw_by_formula(here, grid.count, weight))


def interpolate(here: Here, grid: Value, x: Value) -> Value:
    grid, x = grids.grid_of(here, grid), convert(number(x), REAL)
    below, above = grids.around(here, grid, x)
    low, high = number(grid.at(below)), number(grid.at(above))
    share = select(apply("le", x, low), 0.0, select(apply("lt", x, high), (x - low) / (high - low), 1.0))
    return grid.at(select(bernoulli(here, share), above, below))


DISTRIBUTIONS: dict[str, Callable[..., Value]] = {
    function.__name__: function
    for function in (uniform, bernoulli, categorical, weighted, multinomial, discretize, interpolate, *densities.COUNTS)
}
