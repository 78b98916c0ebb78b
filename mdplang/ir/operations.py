"""The primitive operations. Each one's type, value, range and machine code stand together here.

Every operation is total: integers wrap, a division by zero gives 0 or what IEEE 754 says, and nothing traps. What the
language calls an error is a separate `Check`, which `Builder` adds. So any expression may be computed early, or on a
branch that is not taken.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

SMALLEST, LARGEST = -(2**63), 2**63 - 1

Range = tuple[Any, Any]


class Type(Enum):
    """The values are LLVM's names. A string is an INT: its position in a table that the front end keeps."""

    BOOL = "i1"
    INT = "i64"
    REAL = "double"

    __hash__ = object.__hash__


BOOL, INT, REAL = Type.BOOL, Type.INT, Type.REAL
EVERYTHING: dict[Type, Range] = {BOOL: (0, 1), INT: (SMALLEST, LARGEST), REAL: (-math.inf, math.inf)}
"""A real's range is either finite, and then it is not NaN, or this one."""


class Operation(NamedTuple):
    result: Type
    fold: Callable[..., Any]
    assembly: str  # LLVM instructions, one a line; {0}, {1} are the arguments, and {r} is the result
    bound: Callable[..., Range | None] | None = None  # the result's range, from finite ranges of the arguments


def wrap(value: int) -> int:
    return (value - SMALLEST) % 2**64 + SMALLEST


def _corners(function: Callable[..., Any]) -> Callable[..., Range]:
    """The range of a function that is monotone in each argument while the other is held."""

    def bound(a: Range, b: Range | None = None) -> Range:
        values = [function(x) for x in a] if b is None else [function(x, y) for x in a for y in b]
        return min(values), max(values)

    return bound


def _quotient_range(function: Callable[..., Any]) -> Callable[..., Range | None]:
    return lambda a, b: None if b[0] <= 0 <= b[1] else _corners(function)(a, b)


def _floordiv_range(a: Range, b: Range) -> Range:
    size = max(-a[0], a[1])
    return _quotient_range(operator.floordiv)(a, b) or (0 if min(a[0], b[0]) >= 0 else -size, size)


def _mod_range(a: Range, b: Range) -> Range:
    high = max(b[1] - 1, 0)
    return min(b[0] + 1, 0), min(high, a[1]) if a[0] >= 0 else high


def _power_range(a: Range, b: Range) -> Range | None:
    size = max(-a[0], a[1], 1)
    return None if size > 1 and b[1] > 64 else (0 if a[0] >= 0 else -(size ** max(b[1], 0)), size ** max(b[1], 0))


def _abs_range(a: Range) -> Range:
    return max(a[0], -a[1], 0), max(-a[0], a[1])


def _equal_range(a: Range, b: Range) -> Range:
    return int(a[0] == a[1] == b[0] == b[1]), int(a[0] <= b[1] and b[0] <= a[1])


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _power(a: float, b: float) -> float:
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        if a < 0 and b != math.floor(b):
            return math.nan
        return math.copysign(math.inf, a) if b % 2 == 1 else math.inf


def _real_power_range(a: Range, b: Range) -> Range | None:
    """The margin is for a library that rounds otherwise."""
    low, high = _corners(_power)(a, b)
    return (low * (1 - 1e-12), high * (1 + 1e-12)) if a[0] > 0 else None


def _library(name: str, function: Callable[[float], float], poles: dict[float, float] | None = None) -> Operation:
    """A function of C's library. Python raises where C returns an infinity or NaN."""

    def fold(x: float) -> float:
        try:
            return function(x)
        except OverflowError:
            return math.inf
        except ValueError:
            return math.inf if name == "lgamma" else (poles or {}).get(x, math.nan)

    def bound(a: Range) -> Range | None:
        if name in ("sqrt", "exp", "log"):  # increasing; the margin is for a library that rounds otherwise
            low, high = map(fold, a)
            return low - abs(low) * 1e-12, high + abs(high) * 1e-12
        return {"sin": (-1.0, 1.0), "cos": (-1.0, 1.0), "erfc": (0.0, 2.0)}.get(name)

    return Operation(REAL, fold, f"{{r}} = call double @{name}(double {{0}})", bound)


def _rounding(function: Callable[[float], int], intrinsic: str) -> Operation:
    def fold(x: float) -> int:
        return 0 if math.isnan(x) else SMALLEST if x <= -(2.0**63) else LARGEST if x >= 2.0**63 else function(x)

    assembly = (
        f"{{r}}.w = call double @llvm.{intrinsic}.f64(double {{0}})\n"
        "{r} = call i64 @llvm.fptosi.sat.i64.f64(double {r}.w)"
    )
    return Operation(INT, fold, assembly, _corners(fold))


def _overflows(function: Callable[[int, int], int], name: str) -> Operation:
    def bound(a: Range, b: Range) -> Range:
        low, high = _corners(function)(a, b)
        return 0, int(low < SMALLEST or high > LARGEST)

    assembly = (
        f"{{r}}.w = call {{{{i64, i1}}}} @llvm.s{name}.with.overflow.i64(i64 {{0}}, i64 {{1}})\n"
        "{r} = extractvalue {{i64, i1}} {r}.w, 1"
    )
    return Operation(BOOL, lambda a, b: not SMALLEST <= function(a, b) <= LARGEST, assembly, bound)


def _binary(result: Type, fold: Callable[..., Any], instruction: str, bound: Any = None) -> Operation:
    return Operation(result, fold, f"{{r}} = {instruction} {{0}}, {{1}}", bound or _corners(fold))


def _wrapping(function: Callable[[int, int], int], instruction: str) -> Operation:
    return _binary(INT, lambda a, b: wrap(function(a, b)), instruction, _corners(function))


def _extreme(kind: Type, function: Callable[..., Any], test: str) -> Operation:
    both = f"{kind.value} {{1}}, {kind.value} {{0}}"
    assembly = f"{{r}}.w = {test} {kind.value} {{1}}, {{0}}\n{{r}} = select i1 {{r}}.w, {both}"
    return Operation(kind, function, assembly, _corners(function))


def _routine(name: str, fold: Callable[[int, int], int], bound: Callable[..., Range | None]) -> Operation:
    return Operation(INT, fold, f"{{r}} = call i64 @{name}(i64 {{0}}, i64 {{1}})", bound)


OPERATIONS: dict[tuple[str, Type], Operation] = {  # by name, and the type that all the arguments have
    ("not", BOOL): Operation(BOOL, operator.not_, "{r} = xor i1 {0}, true"),
    ("and", BOOL): _binary(BOOL, operator.and_, "and i1"),
    ("or", BOOL): _binary(BOOL, operator.or_, "or i1"),
    ("eq", BOOL): _binary(BOOL, operator.eq, "icmp eq i1", _equal_range),
    ("int", BOOL): Operation(INT, int, "{r} = zext i1 {0} to i64", _corners(int)),
    ("real", INT): Operation(REAL, float, "{r} = sitofp i64 {0} to double", _corners(float)),
    ("add", INT): _wrapping(operator.add, "add i64"),
    ("sub", INT): _wrapping(operator.sub, "sub i64"),
    ("mul", INT): _wrapping(operator.mul, "mul i64"),
    ("add_overflows", INT): _overflows(operator.add, "add"),
    ("sub_overflows", INT): _overflows(operator.sub, "sub"),
    ("mul_overflows", INT): _overflows(operator.mul, "mul"),
    ("floordiv", INT): _routine("int.floordiv", lambda a, b: wrap(a // b) if b else 0, _floordiv_range),
    ("mod", INT): _routine("int.mod", lambda a, b: a % b if b else 0, _mod_range),
    ("pow", INT): _routine("int.pow", lambda a, b: wrap(pow(a, max(b, 0), 2**64)), _power_range),
    ("abs", INT): Operation(INT, lambda a: wrap(abs(a)), "{r} = call i64 @llvm.abs.i64(i64 {0}, i1 0)", _abs_range),
    ("min", INT): _extreme(INT, min, "icmp slt"),
    ("max", INT): _extreme(INT, max, "icmp sgt"),
    ("eq", INT): _binary(BOOL, operator.eq, "icmp eq i64", _equal_range),
    ("lt", INT): _binary(BOOL, operator.lt, "icmp slt i64"),
    ("le", INT): _binary(BOOL, operator.le, "icmp sle i64"),
    ("add", REAL): _binary(REAL, operator.add, "fadd double"),
    ("sub", REAL): _binary(REAL, operator.sub, "fsub double"),
    ("mul", REAL): _binary(REAL, operator.mul, "fmul double"),
    ("div", REAL): _binary(REAL, _divide, "fdiv double", _quotient_range(operator.truediv)),
    ("pow", REAL): Operation(REAL, _power, "{r} = call double @pow(double {0}, double {1})", _real_power_range),
    ("abs", REAL): Operation(REAL, abs, "{r} = call double @llvm.fabs.f64(double {0})", _abs_range),
    ("min", REAL): _extreme(REAL, min, "fcmp olt"),
    ("max", REAL): _extreme(REAL, max, "fcmp ogt"),
    ("eq", REAL): _binary(BOOL, operator.eq, "fcmp oeq double", _equal_range),
    ("lt", REAL): _binary(BOOL, operator.lt, "fcmp olt double"),
    ("le", REAL): _binary(BOOL, operator.le, "fcmp ole double"),
    ("fmod", REAL): Operation(
        REAL, lambda a, b: math.fmod(a, b) if b and math.isfinite(a) else math.nan, "{r} = frem double {0}, {1}"
    ),
    ("floor", REAL): _rounding(math.floor, "floor"),
    ("ceil", REAL): _rounding(math.ceil, "ceil"),
    ("round", REAL): _rounding(round, "rint"),
    ("sqrt", REAL): _library("sqrt", math.sqrt),
    ("exp", REAL): _library("exp", math.exp),
    ("expm1", REAL): _library("expm1", math.expm1),
    ("log", REAL): _library("log", math.log, {0.0: -math.inf}),
    ("log1p", REAL): _library("log1p", math.log1p, {-1.0: -math.inf}),
    ("sin", REAL): _library("sin", math.sin),
    ("cos", REAL): _library("cos", math.cos),
    ("erfc", REAL): _library("erfc", math.erfc),
    ("lgamma", REAL): _library("lgamma", math.lgamma),
}
# The same functions, where vector code may compute them in its own way, to within a few units in the last place.
OPERATIONS |= {(f"quick_{name}", REAL): OPERATIONS[name, REAL] for name in ("exp", "log", "pow")}

ROUTINES = {  # what the operations' assembly calls; a module includes those that it names
    **{
        f"@{name}(": f"declare double @{name}(double) nobuiltin nounwind willreturn memory(none)"
        for name in ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "erfc", "lgamma")
    },
    **{f"@llvm.{name}.f64(": f"declare double @llvm.{name}.f64(double)" for name in ("floor", "ceil", "rint", "fabs")},
    **{
        f"@llvm.s{name}.with": f"declare {{i64, i1}} @llvm.s{name}.with.overflow.i64(i64, i64)"
        for name in ("add", "sub", "mul")
    },
    "@pow(": "declare double @pow(double, double) nobuiltin nounwind willreturn memory(none)",
    "@llvm.abs.": "declare i64 @llvm.abs.i64(i64, i1)",
    "@llvm.fptosi.": "declare i64 @llvm.fptosi.sat.i64.f64(double)",
    "@int.floordiv(": """
define i64 @int.floordiv(i64 %a, i64 %b) alwaysinline {
  %next = add i64 %b, 1
  %trivial = icmp ule i64 %next, 1  ; 0 and -1, which would trap
  %divisor = select i1 %trivial, i64 1, i64 %b
  %quotient = sdiv i64 %a, %divisor
  %rest = srem i64 %a, %divisor
  %signs = xor i64 %rest, %divisor
  %opposed = icmp slt i64 %signs, 0
  %inexact = icmp ne i64 %rest, 0
  %down = and i1 %opposed, %inexact
  %step = sext i1 %down to i64
  %floor = add i64 %quotient, %step
  %product = mul i64 %a, %b
  %result = select i1 %trivial, i64 %product, i64 %floor
  ret i64 %result
}""",
    "@int.mod(": """
define i64 @int.mod(i64 %a, i64 %b) alwaysinline {
  %next = add i64 %b, 1
  %trivial = icmp ule i64 %next, 1
  %divisor = select i1 %trivial, i64 1, i64 %b
  %rest = srem i64 %a, %divisor
  %signs = xor i64 %rest, %divisor
  %opposed = icmp slt i64 %signs, 0
  %inexact = icmp ne i64 %rest, 0
  %down = and i1 %opposed, %inexact
  %step = select i1 %down, i64 %divisor, i64 0
  %result = add i64 %rest, %step
  ret i64 %result
}""",
    "@int.pow(": """
define i64 @int.pow(i64 %a, i64 %b) alwaysinline {
entry:
  br label %test
test:
  %result = phi i64 [1, %entry], [%result.next, %square]
  %base = phi i64 [%a, %entry], [%base.next, %square]
  %left = phi i64 [%b, %entry], [%left.next, %square]
  %more = icmp sgt i64 %left, 0
  br i1 %more, label %square, label %done
square:
  %odd = trunc i64 %left to i1
  %factor = select i1 %odd, i64 %base, i64 1
  %result.next = mul i64 %result, %factor
  %base.next = mul i64 %base, %base
  %left.next = ashr i64 %left, 1
  br label %test
done:
  ret i64 %result
}""",
}
