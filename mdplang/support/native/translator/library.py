"""The machine version of each built-in, mathematical or intrinsic function that a kernel may call."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from mdplang.support.native import intrinsics
from mdplang.support.native.translator.arithmetic import ONE, ZERO, binary, compare, from_c, unary
from mdplang.support.native.translator.code import ELEMENTS, Array, Code, Number, Unsupported, constant, kind_of

# Python takes these from the C library too. It has its own `gamma`, `lgamma` and `hypot`, whose bits would differ.
C_FUNCTIONS = {
    1: "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh erf erfc",
    2: "pow atan2 fmod nextafter",
}
EXACT_FUNCTIONS = {math.sqrt: 1, math.fabs: 1, math.copysign: 2}  # with their numbers of arguments


@dataclass(frozen=True)
class Items:
    """What a `for` loop runs over: the item at each place from `first` up to `stop`."""

    first: Number
    stop: Number
    at: Callable[[Number], Any]


def items(code: Code, value: Any) -> Items:
    if isinstance(value, Items):
        return value
    return Items(ZERO, _length(code, value), lambda place: element(code, value, place))


def element(code: Code, whole: Any, index: Any) -> Any:
    if isinstance(whole, Array):
        return code.load(whole, index if isinstance(index, tuple) else [index])
    if not isinstance(whole, tuple):
        raise Unsupported("only arrays and tuples have elements")
    place = code.integer(index).known
    if not whole or (place is not None and not -len(whole) <= place < len(whole)):
        raise Unsupported("the tuple has no such element")
    if place is not None:
        return whole[place]
    chosen = whole[0]
    for place, part in enumerate(whole):
        chosen = code.select(compare(code, ast.Eq, index, constant(place)), part, chosen)
    return chosen


def sliced(code: Code, array: Any, start: Any, stop: Any) -> Array:
    size = _length(code, _vector(array))

    def clipped(bound: Any) -> Number:
        from_end = compare(code, ast.Lt, code.integer(bound), ZERO)
        place = code.select(from_end, binary(code, ast.Add, bound, size), bound)
        return _least(code, _greatest(code, place, ZERO), size)

    first = ZERO if start is None else clipped(start)
    last = size if stop is None else clipped(stop)
    count = _greatest(code, binary(code, ast.Sub, last, first), ZERO)
    return Array(array.dtype, code.address(array, [first]), (count.text,))


def _vector(array: Any) -> Array:
    if not isinstance(array, Array) or len(array.shape) != 1:
        raise Unsupported("an array of one dimension is needed here")
    return array


def _data(array: Any) -> str:
    if not isinstance(array, Array):
        raise Unsupported("an array is needed here")
    return array.data


def _length(code: Code, value: Any) -> Number:
    if isinstance(value, tuple):
        return constant(len(value))
    if isinstance(value, Array) and value.shape:
        return Number(int, value.shape[0])
    raise Unsupported("an array or a tuple is needed here")


def _range(code: Code, first: Any, second: Any = None, third: Any = ONE) -> Items:
    start, stop, step = map(code.integer, (ZERO, first, third) if second is None else (first, second, third))
    if step == ONE:
        return Items(start, stop, lambda place: place)
    count = unary(code, ast.USub, binary(code, ast.FloorDiv, binary(code, ast.Sub, start, stop), step))  # rounded up
    return Items(ZERO, count, lambda place: binary(code, ast.Add, start, binary(code, ast.Mult, place, step)))


def _enumerate(code: Code, iterable: Any, start: Any = ZERO) -> Items:
    inner = items(code, iterable)
    offset = binary(code, ast.Sub, code.integer(start), inner.first)
    return Items(inner.first, inner.stop, lambda place: (binary(code, ast.Add, place, offset), inner.at(place)))


def _reversed(code: Code, iterable: Any) -> Items:
    inner = items(code, iterable)
    mirror = binary(code, ast.Sub, binary(code, ast.Add, inner.first, inner.stop), ONE)
    return Items(inner.first, inner.stop, lambda place: inner.at(binary(code, ast.Sub, mirror, place)))


def _extreme(beats: Any, code: Code, first: Any, *others: Any) -> Number:
    """As in Python, the earlier number stays unless the later beats it. That settles what a NaN does."""
    if not others and not (isinstance(first, tuple) and first):
        raise Unsupported("min and max take several numbers, or a tuple")
    numbers = (first, *others) if others else first
    return reduce(lambda best, new: code.select(compare(code, beats, new, best), new, best), numbers)


_least, _greatest = partial(_extreme, ast.Lt), partial(_extreme, ast.Gt)


def _absolute(code: Code, value: Any) -> Number:
    if kind_of(value) is float:
        return code.call(float, "llvm.fabs.f64", value)
    return code.call(int, "llvm.abs.i64", code.integer(value), constant(False))


def _rounded(how: str, code: Code, value: Any) -> Number:
    return code.convert(code.call(float, f"llvm.{how}.f64", value) if kind_of(value) is float else value, int)


def _floats(code: Code, count: int, arguments: tuple) -> list[Number]:
    if len(arguments) != count:
        raise Unsupported(f"in a kernel this function takes {count} argument{'s' * (count > 1)}")
    return [code.convert(argument, float) for argument in arguments]


def _exact(name: str, count: int, code: Code, *arguments: Any) -> Number:
    return code.call(float, f"llvm.{name}.f64", *_floats(code, count, arguments))


def _from_c(name: str, count: int, code: Code, *arguments: Any) -> Number:
    return from_c(code, name, *_floats(code, count, arguments))


def _ldexp(code: Code, value: Any, exponent: Any) -> Number:
    clipped = _least(code, _greatest(code, code.integer(exponent), constant(-9999)), constant(9999))
    narrow = code.let(f"trunc {clipped} to i32")
    return code.call(float, "ldexp", code.convert(value, float), f"i32 {narrow}")


def _against_infinity(operator: Any, code: Code, value: Any) -> Number:
    return compare(code, operator, _absolute(code, value), constant(math.inf))


def _call(code: Code, address: Any, frame: Any) -> Number:
    routine = code.let(f"inttoptr {code.integer(address)} to ptr")
    return code.number(int, f"call i64 {routine}(ptr {_data(frame)})")


def _prefetch(code: Code, array: Any, index: Any) -> None:
    data = _data(array)
    address = code.let(f"getelementptr {ELEMENTS[array.dtype]}, ptr {data}, {code.integer(index)}")
    code.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
    code.do(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 3, i32 1)")  # to read, into the nearest cache


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    len: _length,
    range: _range,
    enumerate: _enumerate,
    reversed: _reversed,
    min: _least,
    max: _greatest,
    abs: _absolute,
    bool: lambda code, value: code.convert(value, bool),
    int: lambda code, value: code.convert(value, int),
    float: lambda code, value: code.convert(value, float),
    round: partial(_rounded, "rint"),
    math.floor: partial(_rounded, "floor"),
    math.ceil: partial(_rounded, "ceil"),
    math.trunc: partial(_rounded, "trunc"),
    math.isnan: lambda code, value: compare(code, ast.NotEq, value, value),
    math.isinf: partial(_against_infinity, ast.Eq),
    math.isfinite: partial(_against_infinity, ast.Lt),
    math.ldexp: _ldexp,
    intrinsics.address_of: lambda code, array: code.number(int, f"ptrtoint ptr {_data(array)} to i64"),
    intrinsics.call: _call,
    intrinsics.prefetch: _prefetch,
}
FUNCTIONS |= {function: partial(_exact, function.__name__, count) for function, count in EXACT_FUNCTIONS.items()}
FUNCTIONS |= {
    getattr(math, name): partial(_from_c, name, count) for count, names in C_FUNCTIONS.items() for name in names.split()
}
