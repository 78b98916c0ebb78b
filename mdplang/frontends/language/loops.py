"""Going through a list: unrolled when it is short, computed at once when it is constant, and otherwise as a loop."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mdplang.frontends.language.limits import LONGEST_LIST, check_length
from mdplang.frontends.language.values import Computed, Here, Items, Series, Value, Word
from mdplang.ir.builder import Builder, wrapped
from mdplang.ir.expressions import FALSE, MOST_TURNS, TRUE, Expr, apply, constant, convert, reduce, select, symbol
from mdplang.ir.interpreter import evaluate, postorder
from mdplang.ir.operations import INT, LARGEST, REAL
from mdplang.ir.program import substituted
from mdplang.ir.templates import Open
from mdplang.support.diagnostics import LimitError, ModelError

SHORT = 32  # entries; a longer list is a loop or a table if it can be
UNROLLED = 512  # a list up to this long is unrolled if it reads the state, so that factoring can take it apart

Entry = Callable[[Here, Expr], tuple[Value, Expr]]
"""Translates the entry at an index: its value, and whether it is kept."""

_serial = itertools.count()


def counter_for(count: Expr) -> Expr:
    """No two loops share a counter, so that one can be put inside another."""
    return symbol(f"turn#{next(_serial)}", 0, max(min(count.high, LONGEST_LIST) - 1, 0))


def turns(here: Here, count: Expr) -> Expr:
    """The count, checked against the limit on a loop's length and capped by it."""
    if count.is_constant:
        check_length(count.data)
    here.builder.limit(count, LONGEST_LIST, here.span, "this loop has {0} turns", "make it shorter")
    return apply("min", count, LONGEST_LIST)


def over(op: str, count: Expr, initial: Value, term: Callable[[Expr], Expr]) -> Expr:
    """`initial` combined with `term(i)` for each `i` below `count`, as a loop."""
    counter = counter_for(count)
    return reduce(op, counter, count, initial, term(counter))


def build(here: Here, count: Expr, entry: Entry) -> Series:
    """The list of `count` entries, with their faults recorded."""
    count = turns(here, count)
    if not count.is_constant:
        return _as_loop(here, count, entry)
    if count.data > SHORT:
        with suppress(ModelError):  # an entry that needs its index to be a constant
            if looped := _as_loop(here, count, entry):
                return looped
    here.budget.spend(count.data)
    entries = [entry(here, constant(position)) for position in range(count.data)]
    values = Items(value for value, is_kept in entries if is_kept is not FALSE)
    kept = Items(is_kept for _, is_kept in entries if is_kept is not FALSE)
    return values if kept.kinds <= {bool} else Computed(values.count, lambda i: (values.at(i), kept.at(i)), True)


def _as_loop(here: Here, count: Expr, entry: Entry) -> Value:
    """Builds the list as a loop, or as a table if it is constant. None if unrolling is better."""
    counter, inner = counter_for(count), here.quiet()
    value, kept = entry(inner, counter)
    scalar = value.index if isinstance(value, Word) else value
    if count.is_constant and isinstance(scalar, Open) and count.data <= UNROLLED:
        return None  # a template needs each item as an expression
    if count.is_constant and isinstance(scalar, Expr) and scalar.symbols | kept.symbols <= {counter}:
        here.budget.spend(count.data / 100)
        values, keeps = (column(expr, counter, count.data) for expr in (scalar, kept))
        values = list(map(value.names.__getitem__, values)) if isinstance(value, Word) else values
        made: Series = Items(itertools.compress(values, keeps))
    elif not count.is_constant or (isinstance(scalar, Expr) and count.data > UNROLLED):
        made = Computed(count, lambda index: entry(here.quiet(), index), kept is not TRUE)
    else:
        return None
    _include_for_all(here.builder, inner.builder, counter, count)
    return made


def column(expr: Expr, counter: Expr, count: int) -> list:
    """The values of an expression that reads nothing but the counter."""
    return evaluate(expr, {counter: np.arange(count)}) if expr.symbols else [expr.data] * count


def _include_for_all(outer: Builder, inner: Builder, counter: Expr, count: Expr) -> None:
    """A loop has a fault if any turn has. The message shows the values of the first that has."""
    for check in inner.checks:
        first = reduce("min", counter, count, LONGEST_LIST, select(check.fails, counter, LONGEST_LIST))
        if (fails := apply("lt", first, LONGEST_LIST)) is not FALSE:
            values = substituted(check.values, {counter: apply("min", first, counter.high)})
            outer.include([replace(check, fails=fails, values=values)])


def fold(here: Here, op: str, items: Series, term: Callable[[Value, Expr], Expr]) -> Expr:
    """Combines `term(item, index)` over the items by add, mul, and, or; or by min or max, if there are any."""

    def entry(index: Expr) -> tuple[Expr, Expr]:
        value, kept = items.entry(index)
        return term(value, index), kept

    count = turns(here, items.count)
    if not count.is_constant or count.data > (SHORT if items.is_data else UNROLLED):
        counter = counter_for(count)
        value, kept = entry(counter)
        here.budget.spend(count.data / 100 if count.is_constant and value.symbols <= {counter} else 1)
        neutral = _neutral(op, [value])
        return _loop(here, op, counter, count, neutral, select(kept, value, neutral))
    here.budget.spend(count.data)
    entries = [entry(constant(position)) for position in range(count.data)]
    total = neutral = _neutral(op, [value for value, _ in entries])
    for value, kept in entries:
        value = select(kept, value, neutral)
        total = (
            here.arithmetic("*" if op == "mul" else "+", total, value)
            if op in ("add", "mul")
            else apply(op, total, value)
        )
    return total


def _neutral(op: str, values: list[Expr]) -> Expr:
    if op in ("min", "max") and values:
        return constant(max(value.high for value in values) if op == "min" else min(value.low for value in values))
    return constant({"mul": 1, "and": True, "or": False}.get(op, 0))


def _loop(here: Here, op: str, counter: Expr, count: Expr, neutral: Expr, term: Expr) -> Expr:
    total = reduce(op, counter, count, neutral, term)
    if _least_turns(total) > MOST_TURNS:
        raise LimitError(f"these nested loops take over {MOST_TURNS:,} turns in every state", hint="shorten them")
    if total.type is INT and (op == "mul" or (op == "add" and max(-term.low, term.high) * count.high > LARGEST)):
        overflows = wrapped(total, reduce(op, counter, count, neutral, convert(term, REAL)))
        here.check(overflows, "this overflows 64-bit integers", hint="multiply by 1.0 first to compute with reals")
    return total


def _least_turns(root: Expr) -> int:
    """How many turns the deepest nest of loops in the expression takes, at least."""
    found: dict[Expr, int] = {}
    for expr in postorder([root]):
        found[expr] = max((found[arg] for arg in expr.args), default=1)
        if expr.op == "reduce":
            found[expr] *= max(expr.args[1].low, 1)
    return found[root]


def length(here: Here, items: Series) -> Expr:
    return fold(here, "add", items, lambda *_: constant(1)) if items.filtered else items.count
