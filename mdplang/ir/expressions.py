"""Scalar expressions: pure, total, immutable and shared.

Equal expressions are one object, so `is` compares them and a program is a graph, never an exponential tree. Each knows
its range and the symbols that it reads. The functions here are the only way to make one, and they fold as they go.
Graphs can be thousands of levels deep: walk them with `postorder`, not by recursion.
"""

from __future__ import annotations

import bisect
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np

from mdplang.ir.interpreter import DTYPES, evaluate, postorder
from mdplang.ir.operations import BOOL, EVERYTHING, INT, OPERATIONS, REAL, Range, Type

MOST_TURNS = 100_000_000  # of loops inside one another, in one state
LARGEST_TABULATED = 2048  # an operation on look-ups with one index becomes a look-up, in tables up to this size

_NO_SYMBOLS: frozenset[Expr] = frozenset()
_CONVERT: dict[Type, Callable[[Any], Any]] = {BOOL: bool, INT: int, REAL: float}
_made: WeakValueDictionary[tuple, Any] = WeakValueDictionary()


class Table:
    """A list of constants of one type. Made by `table`."""

    values: tuple
    type: Type
    range: Range

    @cached_property
    def array(self) -> np.ndarray:
        return np.array(self.values, DTYPES[self.type])

    @cached_property
    def is_consecutive(self) -> bool:
        return self.type is INT and all(map(operator.eq, self.values, itertools.count(self.values[0])))


def _operator(op: str, reflected: bool = False) -> Callable[[Any, Any], Expr]:
    return lambda a, b: apply(op, b, a) if reflected else apply(op, a, b)


class Expr:
    """`op` is a name in `OPERATIONS`, or one of the forms below, each made by the function of that name.

    | op       | args                          | data                      |
    |----------|-------------------------------|---------------------------|
    | constant |                               | the value                 |
    | symbol   |                               | the name                  |
    | select   | condition, yes, no            |                           |
    | lookup   | index                         | a Table                   |
    | pick     | index, items...               |                           |
    | rank     | value                         | a sorted Table            |
    | reduce   | counter, count, initial, term | the name of the operation |

    Python's `+ - * / & | ~` apply the operations, which have no faults: `Builder.arithmetic` adds those.
    """

    __slots__ = ("__weakref__", "args", "data", "high", "low", "op", "symbols", "type")
    op: str
    args: tuple[Expr, ...]
    data: Any
    type: Type
    low: Any
    high: Any
    symbols: frozenset[Expr]  # the free ones; the set's order varies between runs, so no result may depend on it
    recording: Any = None  # of an expression that reads the open parameters of a template

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def is_number(self) -> bool:
        """Whether it is a constant, for code that does not go on to read `data`. Only this suits `templates`."""
        return self.op == "constant"

    __add__, __sub__, __mul__, __truediv__ = (_operator(op) for op in ("add", "sub", "mul", "div"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(op, True) for op in ("add", "sub", "mul", "div"))
    __and__, __or__ = _operator("and"), _operator("or")

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __repr__(self) -> str:
        return f"<{self.data if not self.args else self.op}: {self.type.name.lower()} {self.low}..{self.high}>"


def _make(op: str, args: tuple[Expr, ...], data: Any, kind: Type, bounds: Range | None, key: Any = None) -> Expr:
    """The one expression with these parts. `key` identifies it in place of `data`, so that 0.0 and -0.0 differ."""
    identity = (op, args, kind, data if key is None else key)
    if (expr := _made.get(identity)) is None:
        low, high = _within(kind, bounds)
        if low == high and args:
            return constant(_CONVERT[kind](low))
        expr = Expr()
        expr.op, expr.args, expr.data, expr.type, expr.low, expr.high = op, args, data, kind, low, high
        symbols = frozenset([expr]) if op == "symbol" else _NO_SYMBOLS
        for arg in args:
            if arg.recording:
                return arg.recording.make(op, args, data, kind)
            if not arg.symbols <= symbols:
                symbols = arg.symbols if symbols <= arg.symbols else symbols | arg.symbols
        expr.symbols = symbols - {args[0]} if op == "reduce" else symbols
        expr = _made.setdefault(identity, expr)
    return expr


def _within(kind: Type, bounds: Range | None) -> Range:
    """The bounds, if they fit the type. Otherwise the value may have overflowed or be NaN, so it can be anything."""
    least, greatest = EVERYTHING[kind]
    if bounds is None:
        return least, greatest
    low, high = bounds
    fits = least < low <= high < greatest if kind is REAL else least <= low <= high <= greatest
    if not fits:
        return least, greatest
    return (int(low), int(high)) if kind is BOOL else bounds


def _type_of(value: Any) -> Type:
    return BOOL if isinstance(value, bool) else INT if isinstance(value, int) else REAL


def constant(value: bool | int | float) -> Expr:
    kind = _type_of(value)
    key = float(value).hex() if kind is REAL else value
    return _made.get(("constant", (), kind, key)) or _make("constant", (), value, kind, (value, value), key)


TRUE, FALSE, ZERO, ONE = constant(True), constant(False), constant(0), constant(1)


def symbol(name: str, low: Any = None, high: Any = None, kind: Type = INT) -> Expr:
    """An input. Its name, type and range together identify it."""
    return _make("symbol", (), name, kind, None if low is None else (low, high), (name, low, high))


def table(values: Iterable[Any]) -> Table:
    """Python bools, ints or floats, at least one. Mixed ones take the widest type."""
    items = tuple(values)
    types = set(map(type, items))
    kind = _widest(BOOL if each is bool else INT if issubclass(each, int) else REAL for each in types)
    if types != {_CONVERT[kind]}:
        items = tuple(map(_CONVERT[kind], items))
    if (made := _made.get((kind, items))) is None:
        made = _made[kind, items] = Table()
        made.values, made.type = items, kind
        made.range = EVERYTHING[REAL] if kind is REAL and any(map(math.isnan, items)) else (min(items), max(items))
    return made


def _widest(kinds: Iterable[Type]) -> Type:
    present = set(kinds)
    return REAL if REAL in present else INT if INT in present else BOOL


def convert(value: Expr | bool | int | float, kind: Type = BOOL) -> Expr:
    """The value as an expression whose type is at least as wide as `kind`: bool, then int, then real."""
    expr = value if isinstance(value, Expr) else constant(value)
    if expr.type is BOOL and kind is not BOOL:
        expr = apply("int", expr)
    return apply("real", expr) if expr.type is INT and kind is REAL else expr


def _unify(values: Iterable[Any], at_least: Type = BOOL) -> tuple[Expr, ...]:
    exprs = [value if isinstance(value, Expr) else constant(value) for value in values]
    kind = at_least
    for expr in exprs:
        kind = kind if kind is REAL or expr.type is BOOL else expr.type
    return tuple([expr if expr.type is kind else convert(expr, kind) for expr in exprs])


def apply(op: str, *values: Expr | bool | int | float) -> Expr:
    """An operation of `OPERATIONS`. The arguments are widened to the narrowest type for which it exists."""
    args = _unify(values)
    while (operation := OPERATIONS.get((op, args[0].type))) is None:
        if args[0].type is REAL:
            raise TypeError(f"there is no operation {op} on these types")
        args = _unify(args, INT if args[0].type is BOOL else REAL)
    if all(arg.op == "constant" for arg in args):
        return constant(operation.fold(*(arg.data for arg in args)))
    if simpler := _simplified(op, *args) or _tabulated(operation.fold, args):
        return simpler
    known = operation.bound and all(arg.low != -math.inf for arg in args)
    bounds = operation.bound(*map(_range, args)) if known and operation.bound else None
    return _make(op, args, None, operation.result, bounds)


def _is(expr: Expr, value: int) -> bool:
    return expr.op == "constant" and expr.data == value


def _range(expr: Expr) -> Range:
    return expr.low, expr.high


def _opposed(a: Expr, b: Expr) -> bool:
    return (a.op == "not" and a.args[0] is b) or (b.op == "not" and b.args[0] is a)


def _simplified(op: str, a: Expr, b: Expr | None = None) -> Expr | None:
    """A simpler expression with the same value, or None. A real whose `low` is -inf may be NaN, so few rules apply."""
    if b is None:
        if op == "int" and a.op == "eq" and _is(a.args[1], 1) and (a.args[0].type, *_range(a.args[0])) == (INT, 0, 1):
            return a.args[0]
        if op == "not" and a.op == "not":
            return a.args[0]
        return a if op == "abs" and a.low >= 0 else None
    match op:
        case "and" | "or":
            neutral, deciding = (TRUE, FALSE) if op == "and" else (FALSE, TRUE)
            if b is neutral or a is b:
                return a
            if a is neutral:
                return b
            return deciding if _opposed(a, b) else None
        case "add" | "sub" if a.type is INT and b.is_constant and a.op in ("add", "sub") and a.args[1].is_constant:
            return apply(a.op, a.args[0], apply("add" if a.op == op else "sub", a.args[1], b))
        case "add" if _is(b, 0):
            return a
        case "add" if _is(a, 0):
            return b
        case "add" if a.is_number and not b.is_number:  # constants go last, where the rule above finds them
            return apply(op, b, a)
        case "sub" if a.type is INT and a.op in ("add", "sub") and a.args[0] is b:
            return apply(a.op, 0, a.args[1])
        case "sub":
            return a if _is(b, 0) else ZERO if a is b and a.type is INT else None
        case "mul":
            return a if _is(b, 1) else b if _is(a, 1) else None
        case "div" | "floordiv" | "pow":
            return a if _is(b, 1) else None
        case "mod":
            return a if a.low >= 0 and a.high < b.low else None
        case "min" | "max" if a.low != -math.inf and b.low != -math.inf:
            smaller, larger = (a, b) if a is b or a.high <= b.low else (b, a) if b.high <= a.low else (None, None)
            return smaller if op == "min" else larger
        case "eq" if a.op == "int" and b.is_constant and b.data in (0, 1):
            return a.args[0] if b.data else apply("not", a.args[0])
        case "lt" | "le" if a.low != -math.inf and b.op == "constant" and b.data == math.inf:
            return TRUE
        case "eq" | "le" | "lt" if a is b and a.low != -math.inf:
            return constant(op != "lt")
    return None


def _tabulated(fold: Callable[..., Any], args: Sequence[Expr]) -> Expr | None:
    """The operation as one look-up, if its arguments are constants and look-ups with the same index."""
    index = None
    for arg in args:
        if arg.op == "lookup" and index in (None, arg.args[0]) and len(arg.data.values) <= LARGEST_TABULATED:
            index = arg.args[0]
        elif arg.op != "constant":
            return None
    if index is None:
        return None
    count = index.high + 1
    columns = [[arg.data] * count if arg.is_constant else arg.data.values[:count] for arg in args]
    return lookup(table(map(fold, *columns)), index)


def select(condition: Expr, yes: Expr | bool | int | float, no: Expr | bool | int | float) -> Expr:
    if condition.op == "not":
        return select(condition.args[0], no, yes)
    a, b = _unify((yes, no))
    a = a.args[1] if a.op == "select" and a.args[0] is condition else a
    b = b.args[2] if b.op == "select" and b.args[0] is condition else b
    if condition is TRUE or a is b:
        return a
    if condition is FALSE:
        return b
    if a.type is BOOL and (a.is_constant or b.is_constant):
        return any_of([all_of([condition, a]), all_of([apply("not", condition), b])])
    if folded := _tabulated(lambda c, x, y: x if c else y, (condition, a, b)):
        return folded
    return _make("select", (condition, a, b), None, a.type, (min(a.low, b.low), max(a.high, b.high)))


def clamp(value: Expr, low: int, high: int) -> Expr:
    if value.type is INT and low <= value.low and value.high <= high:  # the usual case, and it is hot
        return value
    return apply("min", apply("max", value, low), high)


def lookup(constants: Table, index: Expr) -> Expr:
    """`constants[index]`. An index out of range gives the nearest end."""
    values = constants.values
    index = clamp(index, 0, len(values) - 1)
    if index.is_constant:
        return constant(values[index.data])
    if folded := _tabulated(values.__getitem__, [index]):
        return folded
    if constants.is_consecutive:
        return apply("add", index, values[0])
    if constants.range[0] == constants.range[1]:
        return constant(values[0])
    return _make("lookup", (index,), constants, constants.type, constants.range)


def pick(index: Expr, items: Sequence[Expr | bool | int | float]) -> Expr:
    """`items[index]`, of at least one item. An index out of range gives the nearest end."""
    index = clamp(index, 0, len(items) - 1)
    exprs = _unify(items)[: index.high + 1]
    if index.is_constant or all(item is exprs[-1] for item in exprs):
        return exprs[-1]
    if all(item.op == "constant" for item in exprs):
        return lookup(table(item.data for item in exprs), index)
    if len(exprs) == 2 and not all(item.is_number for item in exprs):
        return select(apply("eq", index, 0), *exprs)
    bounds = min(item.low for item in exprs), max(item.high for item in exprs)
    return _make("pick", (index, *exprs), None, exprs[0].type, bounds)


def rank(ascending: Table, value: Expr) -> Expr:
    """How many of the constants are at most `value`; all of them for NaN."""
    if value.type is REAL and ascending.type is not REAL or ascending.type is BOOL:
        ascending = table(map(float, ascending.values))
    value = convert(value, ascending.type)

    def count(x: Any) -> int:
        return bisect.bisect_right(ascending.values, x)

    if value.op == "constant":
        return constant(count(value.data))
    bounds = count(value.low), count(value.high)
    return _tabulated(count, [value]) or _make("rank", (value,), ascending, INT, bounds)


def reduce(op: str, counter: Expr, count: Expr, initial: Expr | bool | int | float, term: Expr) -> Expr:
    """A loop: `initial`, combined by `op` (add, mul, min, max, and, or) with `term` for each `counter` below `count`.

    `counter` is a symbol of its own, whose range starts at 0 and reaches `count - 1`.
    """
    first, term = _unify((initial, term), BOOL if op in ("and", "or") else INT)
    if count.high <= 0 or (op in ("add", "or") and _is(term, 0)) or (op in ("mul", "and") and _is(term, 1)):
        return first
    bounds: Range | None = min(first.low, term.low), max(first.high, term.high)
    if op == "add" and term.type is INT:
        bounds = first.low + min(term.low * count.high, 0), first.high + max(term.high * count.high, 0)
    elif op in ("add", "mul"):
        bounds = None
    loop = _make("reduce", (counter, count, first, term), op, term.type, bounds)
    return loop if loop.symbols or loop.recording else constant(evaluate(loop, {}))


def deferred(make: Callable[..., Expr], *args: Expr) -> Expr:
    """`make(*args)`, a real. `make` may read the values in them, as a template calls it again when it is filled in."""
    recording = next((arg.recording for arg in args if arg.recording), None)
    return cast(Expr, recording.make("deferred", args, make, REAL)) if recording else make(*args)


def all_of(conditions: Iterable[Expr]) -> Expr:
    result = TRUE
    for condition in conditions:
        result = apply("and", result, condition)
    return result


def any_of(conditions: Iterable[Expr]) -> Expr:
    result = FALSE
    for condition in conditions:
        result = apply("or", result, condition)
    return result


def symbols_of(exprs: Iterable[Expr]) -> frozenset[Expr]:
    return _NO_SYMBOLS.union(*(expr.symbols for expr in exprs))


def substitute(roots: Iterable[Expr], replacements: dict[Expr, Expr]) -> list[Expr]:
    """The roots with some expressions replaced, and folded again. Records what it did in `replacements`."""
    roots = list(roots)
    for expr in postorder(roots, lambda expr: () if expr in replacements else expr.args):
        if expr not in replacements:
            args = tuple(replacements[arg] for arg in expr.args)
            replacements[expr] = expr if args == expr.args else made_of(expr.op, args, expr.data)
    return [replacements[root] for root in roots]


def made_of(op: str, args: tuple[Expr, ...], data: Any) -> Expr:
    """The expression with these parts, folded."""
    match op:
        case "select":
            return select(*args)
        case "lookup":
            return lookup(data, *args)
        case "pick":
            return pick(args[0], args[1:])
        case "rank":
            return rank(data, *args)
        case "reduce":
            return reduce(data, *args)
        case "deferred":
            return deferred(data, *args)
    return apply(op, *args)
