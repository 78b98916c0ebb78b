"""A value for each state, with bounds that hold through every operation.

A Boolean that is not decided has the bounds false and true. Exact reals are arrays of `Fraction`s and infinities.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.thresholds import CLOSE
from mdplang.ir.expressions import Expr
from mdplang.ir.interpreter import DTYPES, UFUNCS
from mdplang.ir.operations import BOOL, EVERYTHING, OPERATIONS, REAL

MOST_BITS = 100_000  # of an exact power

_RISING = ("and", "or", "int", "real", "floor", "ceil", "min", "max", "log")  # in every argument
_ROUNDED = ("add", "sub", "mul", "div", "pow", "log", "real")


class Inexact(Exception):
    """Fractions cannot give this value, or not at a fair cost."""


class Enclosure(NamedTuple):
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, value: np.ndarray) -> Enclosure:
        return cls(value, value, value)

    @classmethod
    def around(cls, number: Fraction) -> Enclosure:
        """The doubles next to a number."""
        value = as_double(number)
        lower = value if value <= number else math.nextafter(value, -math.inf)
        upper = value if value >= number else math.nextafter(value, math.inf)
        return cls(*(np.array([side]) for side in (value, lower, upper)))

    @property
    def is_known(self) -> np.ndarray:
        return (self.lower == self.upper) | (self.lower != self.lower)

    def each(self, function: Callable[[np.ndarray], Any]) -> Enclosure:
        """The result of a function that never falls as its argument rises."""
        return Enclosure(*map(function, self))

    def at(self, states: np.ndarray) -> Enclosure:
        return self.each(lambda side: side[states])


def as_double(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def as_fraction(number: Any) -> Any:
    return Fraction(number) if math.isfinite(number) else number


@np.errstate(all="ignore")
def bounded(expr: Expr, args: Sequence[Enclosure]) -> Enclosure:
    """One operation on bounds."""
    if expr.op == "select":
        return _selected(*args)
    function = _in_doubles(expr)
    value = function(*(arg.value for arg in args))
    lower, upper = _extremes(expr, function, args)
    are_known = np.logical_and.reduce(np.broadcast_arrays(*(arg.is_known for arg in args)))
    if expr.type is not REAL:
        return Enclosure(value, np.where(are_known, value, lower), np.where(are_known, value, upper))
    is_exact = are_known & ~np.isfinite(value)
    if expr.op in _ROUNDED:
        is_exact |= are_known & _is_whole(value) & _are_whole(expr, args)
        if len(args) == 2:  # an infinity absorbs whatever is finite
            is_exact = is_exact | (lower == upper) & (_is_infinite(args[0]) | _is_infinite(args[1]))
        margin = 1 if expr.op in ("pow", "log") else 0  # C's library may be off by a unit in the last place
        lower, upper = (np.nextafter(side, to) for side, to in ((lower, -math.inf), (upper, math.inf)))
        lower, upper = lower - margin * np.abs(lower) * 1e-15, upper + margin * np.abs(upper) * 1e-15
        if expr.op == "mul":
            is_exact |= _is_zero(args[0]) & np.isfinite(args[1].upper - args[1].lower)
            is_exact |= _is_zero(args[1]) & np.isfinite(args[0].upper - args[0].lower)
    lower, upper = np.where(np.isnan(lower), -math.inf, lower), np.where(np.isnan(upper), math.inf, upper)
    return Enclosure(value, np.where(is_exact, value, lower), np.where(is_exact, value, upper))


def _is_whole(numbers: np.ndarray) -> np.ndarray:
    return (np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))


def _are_whole(expr: Expr, args: Sequence[Enclosure]) -> np.ndarray | bool:
    """Whether a result that looks whole is so: small whole numbers are not rounded."""
    if expr.op == "log":
        return args[0].value == 1
    whole = np.logical_and.reduce(np.broadcast_arrays(*(_is_whole(arg.value) for arg in args)))
    return whole & (args[-1].value >= 0) if expr.op == "pow" else whole


def _is_zero(number: Enclosure) -> np.ndarray:
    return (number.lower == 0) & (number.upper == 0)


def _is_infinite(number: Enclosure) -> np.ndarray:
    return np.isinf(number.lower) & (number.lower == number.upper)


def _extremes(expr: Expr, function: Callable[..., Any], args: Sequence[Enclosure]) -> tuple[Any, Any]:
    """The least and the greatest result, but for rounding."""
    a, b = args[0], args[-1]
    if expr.op in _RISING:
        return function(*(arg.lower for arg in args)), function(*(arg.upper for arg in args))
    if expr.op == "not":
        return ~a.upper, ~a.lower
    if expr.op in ("lt", "le"):
        return function(a.upper, b.lower), function(a.lower, b.upper)
    if expr.op == "eq":
        return False, (a.lower <= b.upper) & (b.lower <= a.upper)
    if expr.op == "abs" and expr.type is REAL:
        return np.maximum(np.maximum(a.lower, -a.upper), 0), np.maximum(-a.lower, a.upper)
    if expr.type is not REAL:
        return tuple(map(DTYPES[expr.type], EVERYTHING[expr.type]))
    corners = np.broadcast_arrays(*(function(x, y) for x, y in product(a[1:], b[1:])))
    lower, upper = np.minimum.reduce(corners), np.maximum.reduce(corners)
    is_wild: Any = False  # the extremes may lie between the corners
    if expr.op == "div":
        is_wild = (b.lower <= 0) & (b.upper >= 0)
    elif expr.op == "pow":
        is_power = b.is_known & _is_whole(b.value)
        is_wild = (a.lower < 0) & ~(is_power & (b.value >= 0)) & ~(is_power & (a.upper < 0))
        lower = np.where((a.lower < 0) & (a.upper > 0), np.minimum(lower, 0), lower)
    return np.where(is_wild, -math.inf, lower), np.where(is_wild, math.inf, upper)


def _selected(condition: Enclosure, yes: Enclosure, no: Enclosure) -> Enclosure:
    value, lower, upper = (np.where(condition.value, *sides) for sides in zip(yes, no, strict=True))
    if (is_open := ~condition.is_known).any():
        lower = np.where(is_open, np.minimum(yes.lower, no.lower), lower)
        upper = np.where(is_open, np.maximum(yes.upper, no.upper), upper)
    return Enclosure(value, lower, upper)


def _in_doubles(expr: Expr) -> Callable[..., np.ndarray]:
    key = expr.op, expr.args[0].type
    if key in (("min", REAL), ("max", REAL)):
        return np.minimum if expr.op == "min" else np.maximum
    return UFUNCS.get(key) or np.vectorize(OPERATIONS[key].fold, [DTYPES[expr.type]])


@np.errstate(all="ignore")
def is_close_call(expr: Expr, args: Sequence[Enclosure]) -> np.ndarray | bool:
    """Where an operation that jumps is applied next to the jump."""
    if expr.type is REAL or expr.op == "select" or expr.args[0].type is not REAL:
        return False
    a, b = args[0], args[1] if expr.type is BOOL else Enclosure.of(np.rint(args[0].value))
    is_close = np.abs(a.value - b.value) <= CLOSE * np.minimum(np.abs(a.value), np.abs(b.value))
    return is_close & ~(a.is_known & b.is_known)


# ---- Exactly


def _quotient(a: Any, b: Any) -> Any:
    return a / b if b else a * math.inf


def _power(a: Any, b: Any) -> Any:
    if not (isinstance(a, Fraction) and isinstance(b, Fraction) and b.denominator == 1):
        raise Inexact
    if abs(b) * (a.numerator.bit_length() + a.denominator.bit_length()) > MOST_BITS:
        raise Inexact
    return a**b if a or b >= 0 else math.inf


def _rounding(function: Callable[[Any], int]) -> Callable[[Any], int]:
    return lambda x: function(x) if abs(x) < 2**63 else 0  # a check reports the others


_EXACTLY: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "abs", "eq", "lt", "le")},
    **{"div": _quotient, "pow": _power, "min": min, "max": max, "real": Fraction},
    **{"floor": _rounding(math.floor), "ceil": _rounding(math.ceil)},
}


@np.errstate(all="ignore")
def exactly(expr: Expr, args: Sequence[np.ndarray]) -> np.ndarray:
    """One operation on exact values."""
    if expr.op == "select":
        return np.where(*args)
    if REAL not in (expr.type, expr.args[0].type):
        return _in_doubles(expr)(*args)
    if expr.op not in _EXACTLY:
        raise Inexact
    result = np.frompyfunc(_EXACTLY[expr.op], len(args), 1)(*args)
    return fractions_of(result) if expr.type is REAL else result.astype(DTYPES[expr.type])


def fractions_of(numbers: np.ndarray) -> np.ndarray:
    return np.array([each if isinstance(each, Fraction) else as_fraction(each) for each in numbers.tolist()], object)
