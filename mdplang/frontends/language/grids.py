"""Ascending lists of numbers, and where a number falls among them."""

from __future__ import annotations

from mdplang.frontends.language import loops
from mdplang.frontends.language.operators import indexable
from mdplang.frontends.language.values import Computed, Here, Items, Range, Series, Value, number
from mdplang.ir.expressions import ONE, Expr, apply, clamp, convert, rank, select
from mdplang.ir.operations import REAL


def grid_of(here: Here, value: Value) -> Series:
    grid = indexable(value)
    here.check(apply("eq", grid.count, 0), "this grid has no points")
    if not (isinstance(grid, Range) or (isinstance(grid, Items) and grid.numbers and grid.ascending[0] is grid)):
        steps = Computed(apply("max", grid.count - 1, 0), lambda index: (index, convert(True)), False)
        rises = loops.fold(here, "and", steps, lambda i, _: apply("lt", number(grid.at(i)), number(grid.at(i + 1))))
        hint = "use `sorted`, and give each point once"
        here.check(~rises, "a grid's points must be in ascending order", hint=hint)
    return grid


def around(here: Here, grid: Series, x: Expr) -> tuple[Expr, Expr]:
    """The positions of the two neighbouring points that enclose `x`, or that come closest to it."""
    here.check(~apply("eq", x, x), "this is not a number (NaN)")
    if isinstance(grid, Range):
        inside = apply("min", apply("max", x, grid.low), grid.high)
        below = (apply("floor", inside) if inside.type is REAL else inside) - grid.low
    elif isinstance(grid, Items) and grid.numbers:
        below = rank(grid.numbers, x) - 1
    else:
        below = loops.fold(here, "add", grid, lambda point, _: number(apply("le", number(point), x))) - 1
    last = apply("max", grid.count - 1, 0)
    below = apply("max", apply("min", below, last - ONE), 0)
    return below, clamp(apply("min", below + 1, last), 0, last.high)


def nearest(here: Here, grid: Series, x: Expr) -> Expr:
    """The position of the closest point; of two, the lower."""
    below, above = around(here, grid, x)
    x = convert(x, REAL)
    return select(apply("lt", number(grid.at(above)) - x, x - number(grid.at(below))), above, below)
