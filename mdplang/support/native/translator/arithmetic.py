"""Python's operators, to the bit. No instruction has a fast-math flag, so LLVM neither reorders nor fuses them."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from typing import Any

from mdplang.support.native.translator.code import Code, Number, Unsupported, constant, kind_of, widest

ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
BITWISE = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}
COMPARISONS = {  # for ints, and for floats
    ast.Eq: ("eq", "oeq"),
    ast.NotEq: ("ne", "une"),
    ast.Lt: ("slt", "olt"),
    ast.LtE: ("sle", "ole"),
    ast.Gt: ("sgt", "ogt"),
    ast.GtE: ("sge", "oge"),
}
ZERO, ONE = constant(0), constant(1)


def unary(code: Code, operator: Any, value: Any) -> Number:
    if operator is ast.Not:
        truth = code.convert(value, bool)
        return code.number(bool, f"xor {truth}, 1") if truth.known is None else constant(not truth.known)
    if operator is ast.Invert:
        return code.number(int, f"xor {code.integer(value)}, -1")
    number = code.convert(value, widest(int, kind_of(value)))
    if operator is ast.UAdd:
        return number
    if number.known is not None:
        return constant(-number.known)
    return code.number(float, f"fneg {number}") if number.kind is float else binary(code, ast.Sub, ZERO, number)


def binary(code: Code, operator: Any, left: Any, right: Any) -> Number:
    """Any operator but those that `in_python` has."""
    kind = widest(kind_of(left), kind_of(right))
    if operator in BITWISE:
        if kind is not bool:
            left, right = code.integer(left), code.integer(right)
        return code.number(left.kind, f"{BITWISE[operator]} {left}, {right.text}")
    if operator in (ast.LShift, ast.RShift):
        return _shift(code, operator, code.integer(left), code.integer(right))
    kind = float if operator in (ast.Div, ast.Pow) else widest(int, kind)
    left, right = code.convert(left, kind), code.convert(right, kind)
    if operator in ARITHMETIC:
        return code.number(kind, f"{'f' * (kind is float)}{ARITHMETIC[operator]} {left}, {right.text}")
    if operator is ast.Div:
        return code.number(float, f"fdiv {left}, {right.text}")
    if operator is ast.Pow:
        return from_c(code, "pow", left, right)
    if operator in (ast.FloorDiv, ast.Mod):
        return _floor_division(code, left, right)[operator is ast.Mod]
    raise Unsupported("this operator is not supported")


def compare(code: Code, operator: Any, left: Any, right: Any) -> Number:
    if operator in (ast.Is, ast.IsNot) and right is None:
        return constant((left is None) == (operator is ast.Is))
    if operator in (ast.In, ast.NotIn) and isinstance(right, tuple):
        found = constant(False)
        for item in right:
            found = binary(code, ast.BitOr, found, compare(code, ast.Eq, left, item))
        return found if operator is ast.In else unary(code, ast.Not, found)
    if operator not in COMPARISONS:
        raise Unsupported("`is` needs None on its right, and `in` a tuple")
    kind = widest(int, kind_of(left), kind_of(right))
    for_ints, for_floats = COMPARISONS[operator]
    test = f"fcmp {for_floats}" if kind is float else f"icmp {for_ints}"
    return code.number(bool, f"{test} {code.convert(left, kind)}, {code.convert(right, kind).text}")


def from_c(code: Code, function: str, *arguments: Number) -> Number:
    """Calls the C library, as Python does. `nobuiltin` stops LLVM from using a formula that rounds differently."""
    return code.call(float, function, *arguments, attributes="nobuiltin nounwind willreturn memory(none)")


def _shift(code: Code, operator: Any, value: Number, count: Number) -> Number:
    in_range = code.number(bool, f"icmp ult {count}, 64")  # LLVM leaves longer shifts undefined
    if operator is ast.LShift:
        return code.select(in_range, code.number(int, f"shl {value}, {count.text}"), ZERO)
    return code.number(int, f"ashr {value}, {code.select(in_range, count, constant(63)).text}")


def _floor_division(code: Code, left: Number, right: Number) -> tuple[Number, Number]:
    """The quotient and remainder of ints. The processor rounds towards zero, and Python rounds down."""
    quotient = code.number(int, f"sdiv {left}, {right.text}")
    remainder = code.number(int, f"srem {left}, {right.text}")
    signs_differ = compare(code, ast.Lt, binary(code, ast.BitXor, remainder, right), ZERO)
    rounded_up = binary(code, ast.BitAnd, signs_differ, compare(code, ast.NotEq, remainder, ZERO))
    correction = code.select(rounded_up, right, ZERO)
    return binary(code, ast.Sub, quotient, rounded_up), binary(code, ast.Add, remainder, correction)


def in_python(operator: Any, left: Any, right: Any) -> Callable[..., Any] | None:
    """For an operator that takes more than a few instructions, a function to translate in its place."""
    if float in (kind_of(left), kind_of(right)):
        return {ast.Mod: _float_remainder, ast.FloorDiv: _float_quotient}.get(operator)
    return _int_power if operator is ast.Pow and (right.known or 0) >= 0 else None


def _float_remainder(left: float, right: float) -> float:
    remainder = math.fmod(left, right)
    if remainder == 0:
        return math.copysign(0.0, right)
    return remainder + right if (remainder < 0) != (right < 0) else remainder


def _float_quotient(left: float, right: float) -> float:
    remainder = math.fmod(left, right)
    quotient = (left - remainder) / right
    if remainder != 0 and (remainder < 0) != (right < 0):
        quotient -= 1.0
    if quotient == 0:
        return math.copysign(0.0, left / right)
    if not abs(quotient) < 2.0**52:  # it is whole already, or not a number
        return quotient
    whole = math.floor(quotient)
    return whole + (quotient - whole > 0.5)


def _int_power(base: int, exponent: int) -> int:
    power = 1
    while exponent > 0:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power
