"""The built-in functions. Each takes its place in the source, then its arguments."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from mdplang.frontends.language import grids, loops
from mdplang.frontends.language.operators import find, less, refuse_misleading_order
from mdplang.frontends.language.values import PLAIN, Here, Items, Series, Value, Word, either, number, series, truth
from mdplang.ir.expressions import ONE, Expr, apply, constant, convert, select
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.support.diagnostics import ModelError

MATHEMATICAL = ("abs", "floor", "ceil", "round", "sqrt", "exp", "log", "sin", "cos")


def _combined(op: str, kind: Callable[[Value], Expr], here: Here, items: Value) -> Expr:
    return loops.fold(here, op, series(items), lambda item, _: kind(item))


def _mean(here: Here, items: Value) -> Expr:
    items = series(items)
    if isinstance(items, Items) and items.numbers and all(abs(item) < 1e300 for item in items.items):
        here.budget.spend(items.size / 100)  # a column of data is too long to fold, yet its mean must be a constant
        return constant(math.fsum(items.items) / len(items.items))
    count = loops.length(here, items)
    here.check(apply("eq", count, 0), "`mean` of an empty list", hint="test its `len` first")
    return _combined("add", lambda item: convert(number(item), REAL), here, items) / apply("max", count, 1)


def _extreme(op: str, here: Here, first: Value, *others: Value) -> Value:
    if isinstance(first, Expr) and not others:
        raise ModelError(f"`{op}` takes a list, or several values", hint=f"write `{op}(a, b)` or `{op}(xs)`")
    values = [first, *others]
    if not others:
        items = series(first)
        if not (items.length and isinstance(items.at(0), Series | Word)):  # numbers, which a loop can go through
            is_empty = apply("eq", loops.length(here, items), 0)
            here.check(is_empty, f"`{op}` of an empty list", hint="test its `len` first")
            return _combined(op, number, here, items)
        values = list(items.listed())
    here.budget.spend(len(values))
    refuse_misleading_order(*values)
    return reduce(lambda a, b: _ordered(here, a, b)[op == "max"], values)


def _ordered(here: Here, a: Value, b: Value) -> tuple[Value, Value]:
    """The lesser of two values, and the greater."""
    if isinstance(a, Expr) and isinstance(b, Expr) and BOOL not in (a.type, b.type):
        return apply("min", a, b), apply("max", a, b)
    swapped = less(here, b, a)
    return either(swapped, b, a), either(swapped, a, b)


def _sorted(here: Here, items: Value) -> Items:
    listed = series(items).listed()
    if listed.kinds == {str} or listed.kinds <= PLAIN - {str}:
        here.budget.spend(listed.size / 50)
        return Items(sorted(listed.items))
    values = list(listed)
    here.budget.spend(len(values) ** 2)
    for end in range(1, len(values)):  # an insertion sort that never stops early is a sorting network
        for at in range(end, 0, -1):
            values[at - 1], values[at] = _ordered(here, values[at - 1], values[at])
    return Items(values)


def _reversed(here: Here, items: Value) -> Items:
    listed = series(items).listed()
    here.budget.spend(listed.size / 50)
    return Items(reversed(listed.items))


def _mathematical(name: str, here: Here, x: Value) -> Expr:
    return here.builder.function(name, number(x), here.span)


def _sign(here: Here, x: Value) -> Expr:
    return convert(apply("lt", 0, number(x)), INT) - apply("lt", number(x), 0)


def _clamp(here: Here, x: Value, low: Value, high: Value) -> Expr:
    x, low, high = map(number, (x, low, high))
    here.check(less(here, high, low), "nothing lies between {0} and {1}", low, high, hint="write `clamp(x, low, high)`")
    return apply("min", apply("max", x, low), high)


def _len(here: Here, items: Value) -> Expr:
    return loops.length(here, series(items))


def _index(here: Here, items: Value, x: Value) -> Expr:
    items = series(items)
    position, found = find(here, items, x)
    here.check(~found, "{0} is not in the list", x, hint="test `x in xs` first")
    if items.filtered:
        return loops.fold(here, "add", items, lambda _, index: select(apply("lt", index, position), ONE, 0))
    return apply("min", apply("max", position, 0), max(items.count.high - 1, 0))


def _nearest(here: Here, grid: Value, x: Value) -> Value:
    if isinstance(grid, Items) and grid.numbers:
        grid = grid.ascending[0]
    grid = grids.grid_of(here, grid)
    return grid.at(grids.nearest(here, grid, number(x)))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sum": partial(_combined, "add", number),
    "product": partial(_combined, "mul", number),
    "mean": _mean,
    "all": partial(_combined, "and", truth),
    "any": partial(_combined, "or", truth),
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "sign": _sign,
    "clamp": _clamp,
    "len": _len,
    "sorted": _sorted,
    "reversed": _reversed,
    "index": _index,
    "nearest": _nearest,
    **{name: partial(_mathematical, name) for name in MATHEMATICAL},
}
