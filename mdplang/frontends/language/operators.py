"""The operators on values of every kind: arithmetic, comparison, membership and indexing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mdplang.arrays import show_value
from mdplang.frontends.language import loops
from mdplang.frontends.language.conversion import spelt, to_python
from mdplang.frontends.language.limits import LONGEST_LIST, check_length
from mdplang.frontends.language.values import (
    Computed,
    Here,
    Items,
    Pairs,
    Range,
    Series,
    Value,
    Word,
    either,
    integer,
    kind_of,
    number,
    series,
)
from mdplang.ir.expressions import FALSE, TRUE, ZERO, Expr, apply, clamp, constant, lookup, rank, select, table
from mdplang.ir.operations import INT, REAL
from mdplang.ir.program import Check
from mdplang.support.diagnostics import ModelError, Span, did_you_mean

DENSE = 4096  # integer keys that span no more are found by a look-up, not a search
REPEATED_KEY = "equal keys add up only in a distribution"


def is_constant(value: Value) -> bool:
    try:
        return to_python(value) is not None
    except ModelError:
        return False


def indexable(value: Value) -> Series:
    items = series(value)
    return items.listed() if items.filtered else items  # `listed` raises the error for a filtered list


def range_of(here: Here, low: Expr, high: Expr) -> Range:
    (base, first), (other, last) = _offset(low), _offset(high)
    gap = constant(last - first) if base is other is not ZERO else here.arithmetic("-", high, low)
    return Range(low, high, apply("max", here.arithmetic("+", gap, constant(1)), 0))


def _offset(expr: Expr) -> tuple[Expr, int]:
    """Splits off a constant term, so that `i - 1..i + 1` is known to have three items."""
    if expr.op in ("add", "sub") and expr.args[1].is_constant and abs(expr.args[1].data) < LONGEST_LIST:
        return expr.args[0], expr.args[1].data * (1 if expr.op == "add" else -1)
    return expr, 0


def arithmetic(here: Here, sign: str, a: Value, b: Value) -> Value:
    if sign == "+" and isinstance(a, Series) and isinstance(b, Series):
        return _joined(here, a, b)
    if sign == "+" and isinstance(a, Word) and isinstance(b, Word):
        check_length(size := len(a.names) * len(b.names) * max(map(len, a.names + b.names)))
        here.budget.spend(size / 100)
        return a.mapped(lambda left: b.mapped(lambda right: left + right))
    if sign == "*" and isinstance(b, Series | Word):
        a, b = b, a
    if sign == "*" and (isinstance(a, Series) or (isinstance(a, Word) and _can_repeat(a, b))):
        part: Any = to_python(a) if isinstance(a, Word) else a.listed().items
        times = max(to_python(integer(b)), 0)
        check_length(len(part) * times)
        here.budget.spend(len(part) * times / 100)
        return Word(ZERO, (part * times,)) if isinstance(a, Word) else Items(part * times)
    if isinstance(a, Series) or isinstance(b, Series):
        hint = "to work item by item, write `[x + 1 for x in xs]`; to append, `xs + [x]`"
        raise ModelError(f"`{sign}` does not apply to {kind_of(a)} and {kind_of(b)}", hint=hint)
    return here.arithmetic(sign, number(a), number(b))


def _can_repeat(text: Word, times: Value) -> bool:
    """Whether `text * times` is a repetition. If not, the string was more likely meant as a number."""
    return is_constant(text) and is_constant(times) and kind_of(times) != "a real"


def _joined(here: Here, a: Series, b: Series) -> Series:
    if a.length is not None and b.length is not None:
        here.budget.spend((a.length + b.length) / 100)
        return Items(a.listed().items + b.listed().items)

    def entry(index: Expr) -> tuple[Value, Expr]:
        in_first = apply("lt", index, a.count)
        first, second = a.entry(index), b.entry(apply("max", index - a.count, 0))
        return either(in_first, first[0], second[0]), select(in_first, first[1], second[1])

    return Computed(here.arithmetic("+", a.count, b.count), entry, a.filtered or b.filtered)


def compare(here: Here, relation: str, a: Value, b: Value) -> Expr:
    if relation in ("in", "not in"):
        holds = _has_text(b, a) if isinstance(b, Word) else find(here, series(b), a)[1]
    elif relation in ("==", "!="):
        holds = equal(here, a, b)
    else:
        holds = less(here, *((a, b) if "<" in relation else (b, a)), or_equal="=" in relation)
    return ~holds if relation in ("not in", "!=") else holds


def _has_text(whole: Word, part: Value) -> Expr:
    if not isinstance(part, Word):
        raise _incomparable(part, whole)
    check_length(len(whole.names) * len(part.names))
    return whole.mapped(lambda text: part.mapped(text.__contains__))


def refuse_typo(variable: Value, written: Value) -> None:
    """Refuses a constant string that is compared with, or assigned to, a variable that can never hold it."""
    if isinstance(variable, Word) and variable.variable and isinstance(written, Word) and is_constant(written):
        name = to_python(written)
        if name not in variable.names:
            hint = did_you_mean(name, variable.names) or f"its domain is {spelt(variable.names)}"
            raise ModelError(f"`{variable.variable}` is never `{name}`", hint=hint)


def refuse_off_grid(here: Here, variable: Value, written: Value) -> None:
    """Refuses a constant number that is compared with a grid variable that can never equal it."""
    if not (isinstance(variable, Expr) and isinstance(written, Expr) and written.is_number):
        return
    if grid := here.rounding.grid_of(variable, only_points=True):
        x = grid.meant_by(float(written.data))
        if not math.isclose(x, nearest := grid.nearest(x), rel_tol=grid.relative, abs_tol=grid.absolute):
            hint = f"the nearest point of its domain is {show_value(nearest)}"
            raise ModelError(f"`{grid.name}` is never {show_value(x)}", hint=hint)


def refuse_misleading_order(*values: Value) -> None:
    """Refuses to order a variable whose domain is not in alphabetical order: `level < high` compares spellings."""
    for word in values:
        if isinstance(word, Word) and word.variable and list(word.names) != sorted(word.names):
            message = f"strings are ordered by spelling, and the domain of `{word.variable}` is in another order"
            raise ModelError(message, hint="compare positions, as in `index(Levels, level) < index(Levels, high)`")


def equal(here: Here, a: Value, b: Value) -> Expr:
    if a is None or b is None:
        return FALSE
    if isinstance(a, Expr) and isinstance(b, Expr):
        return here.rounding.compare("eq", a, b)
    if isinstance(a, Word) and isinstance(b, Word):
        a, b = (b, a) if is_constant(a) else (a, b)
        codes = {name: code for code, name in enumerate(a.names)}
        return apply("eq", a.index, b.index if a.names == b.names else b.mapped(lambda name: codes.get(name, -1)))
    if isinstance(a, Series) and isinstance(b, Series):
        a, b = indexable(a), indexable(b)
        if (alike := apply("eq", a.count, b.count)) is FALSE:
            return FALSE
        return alike & loops.fold(here, "and", a, lambda item, index: equal(here, item, b.at(index)))
    raise _incomparable(a, b)


def less(here: Here, a: Value, b: Value, or_equal: bool = False) -> Expr:
    """Strings and lists are in dictionary order."""
    if isinstance(a, Word) and isinstance(b, Word):
        ranks = {name: place for place, name in enumerate(sorted({*a.names, *b.names}))}
        a, b = a.mapped(ranks.__getitem__), b.mapped(ranks.__getitem__)
    if isinstance(a, Series) and isinstance(b, Series):
        a, b = a.listed(), b.listed()
        here.budget.spend(min(a.length, b.length))
        result = less(here, a.count, b.count, or_equal)
        for left, right in reversed(list(zip(a, b, strict=False))):
            result = less(here, left, right) | (equal(here, left, right) & result)
        return result
    if isinstance(a, Expr | None) and isinstance(b, Expr | None):
        return here.rounding.compare("le" if or_equal else "lt", number(a), number(b))
    raise _incomparable(a, b)


def _incomparable(a: Value, b: Value) -> ModelError:
    hints = {
        "a distribution": "draw from it first, as in `n ~ poisson(3)`",
        "a list": "to test whether a list holds a value, write `x in xs`",
        "a string": "the names of an `enum` are strings; `index(Levels, level)` gives a position",
    }
    hint = next((hint for kind, hint in hints.items() if kind in (kind_of(a), kind_of(b))), None)
    return ModelError(f"{kind_of(a)} cannot be compared with {kind_of(b)}", hint=hint)


def find(here: Here, items: Series, value: Value) -> tuple[Expr, Expr]:
    """The first entry that is kept and equals the value, and whether there is one."""
    if isinstance(items, Range) and isinstance(value, Expr):
        whole = apply("round", value) if value.type is REAL else number(value)
        inside = apply("le", items.low, whole) & apply("le", whole, items.high)
        return whole - items.low, inside & equal(here, whole, value)
    if isinstance(items, Items) and items.positions and (found := _look_up(here, items, items.positions, value)):
        return found, apply("le", 0, found)
    missing = min(items.count.high, LONGEST_LIST)
    first = loops.fold(here, "min", items, lambda item, index: select(equal(here, item, value), index, missing))
    return first, loops.fold(here, "or", items, lambda item, _: equal(here, item, value))


def _look_up(here: Here, items: Items, positions: dict[Any, int], value: Value) -> Expr | None:
    """A position among constants, or -1."""
    if isinstance(value, Word) and str in items.kinds:
        return value.mapped(lambda name: positions.get(name, -1))
    if not (isinstance(value, Expr) and items.numbers):
        return None
    if value.is_constant and not here.rounding.forgives(value):
        return constant(positions.get(value.data, -1))
    if grid := here.rounding.grid_of(value):
        items = Items(map(grid.meant_by, items.items))
    value, (keys, places) = number(value), items.ascending
    if not keys.numbers:
        return constant(-1)
    low, high = keys.numbers.range
    if value.type is INT and keys.numbers.type is INT and high - low < DENSE and abs(low) < 2**62:
        dense = table(positions.get(key, -1) for key in range(low - 1, high + 2))
        return lookup(dense, clamp(value, low - 1, high + 1) - (low - 1))
    at = rank(keys.numbers, here.rounding.raised(value) if here.rounding.forgives(value, keys.at(0)) else value) - 1
    return select(equal(here, keys.at(at), value), places.at(at), -1)


def pairs_of(keys: Series, values: Series, span: Span, flaws: Sequence[Check]) -> Pairs:
    with suppress(ModelError):  # keys that depend on the state are compared when one is looked up
        if len(to_python(Pairs(keys, keys, span))) < keys.count.data:
            flaws = [Check(TRUE, span, "this table has a key twice", hint=REPEATED_KEY), *flaws]
    return Pairs(keys, values, span, tuple(flaws))


def item_of(here: Here, whole: Value, index: Value) -> Value:
    if isinstance(whole, Pairs):
        return _value_in(here, whole, index)
    if not isinstance(whole, Series | Word | None):
        raise ModelError(f"{kind_of(whole)} cannot be indexed", hint="only a list, a table or a string can")
    items = indexable(whole)
    if isinstance(index, Range):
        return _slice(here, whole, items, index)
    if isinstance(index, Word):
        hint = "use a table, as in `{low: 1, high: 5}[level]`, or find the position with `index(Levels, level)`"
        raise ModelError("a list's index is an integer, but this is a string", hint=hint)
    check_index(here, items, integer(index))
    return items.at(integer(index))


def check_index(here: Here, items: Series, index: Expr, only_if: Expr = TRUE) -> None:
    outside = apply("lt", index, 0) | apply("le", items.count, index)
    message, hint = "the index {0} is out of range for {1} items", "indices run from 0 to `len(xs) - 1`"
    here.check(only_if & outside, message, index, items.count, hint=hint)


def _slice(here: Here, whole: Value, items: Series, part: Range) -> Value:
    for end in (part.low, part.high):
        check_index(here, items, end, only_if=apply("lt", 0, part.count))
    if part.low.is_constant and part.high.is_constant and isinstance(whole, Word | Items):
        cut = slice(max(part.low.data, 0), max(part.high.data + 1, 0))
        if isinstance(whole, Word):
            return whole.mapped(lambda text: text[cut])
        if len(taken := whole.items[cut]) == part.length:
            here.budget.spend(len(taken) / 100)
            return Items(taken)
    count = part.count if part.count.is_constant else apply("min", part.count, items.count.high)
    return Computed(count, lambda index: items.entry(part.low + index), False)


def _value_in(here: Here, pairs: Pairs, key: Value) -> Value:
    here.builder.include(pairs.flaws)
    position, found = find(here, pairs.keys, key)
    if not pairs.keys.is_data and not is_constant(pairs.keys):
        matches = loops.fold(here, "add", pairs.keys, lambda item, _: number(equal(here, item, key)))
        here.check(apply("lt", 1, matches), "the table has this key twice: {0}", key, hint=REPEATED_KEY)
    here.check(~found, "the table has no key {0}", key, hint="add the key, or test `key in table` first")
    return pairs.values.at(position)
