"""The logarithm, the exponential and powers in vector instructions, which LLVM does not supply.

They are within a few units in the last place of the C library's. That could turn a comparison, so they serve only the
amounts of rewards: see `quickened`. Each also tells in which lanes its arguments are outside the range that it covers.
"""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from mdplang.compiler.assembly import literal
from mdplang.ir.expressions import Expr, apply, substitute
from mdplang.ir.interpreter import postorder
from mdplang.ir.operations import REAL

LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")  # short, so that its product with any exponent is exact
LN2_LOW = 1.9082149292705877e-10  # the rest of log(2)
LOG_SERIES = [2 / (2 * n + 1) for n in range(1, 10)]  # log((1 + s) / (1 - s)) is 2 s + s (2/3 s^2 + 2/5 s^4 + ...)
EXP_SERIES = [1 / math.factorial(n) for n in range(2, 14)]
LARGEST_EXPONENT = 700.0  # of e; past it the result may not be a normal number
LARGEST_POWER = 16.0  # a power multiplies the error of the logarithm
MULTIPLIED_POWER = 4  # a multiple of 1/2 up to this is done by multiplying


def quickened(amount: Expr) -> Expr:
    """The amount with quick functions wherever a small error in them makes a small error in it."""
    return _quickened(amount, ("add", "sub", "mul", "div", "min", "max", "abs", "select", "pick"))


def _quickened(root: Expr, harmless: Sequence[str]) -> Expr:
    def below(expr: Expr) -> list[Expr]:
        args = expr.args[:1] if expr.op == "div" else expr.args  # a divisor near 0 is not harmless
        return [arg for arg in args if arg.type is REAL] if expr.op in harmless else []

    new: dict[Expr, Expr] = {}
    for expr in postorder([root], below):
        if expr.op in ("log", "exp", "pow") and expr.type is REAL:
            base, *power = expr.args
            new[expr] = apply(f"quick_{expr.op}", _quickened(base, ("mul", "div")), *power)
        else:
            parts = below(expr)
            new[expr] = substitute([expr], {arg: new[arg] if arg in parts else arg for arg in expr.args})[0]
    return new[root]


class Code(Protocol):
    def compute(self, instruction: str) -> str: ...
    def vector(self, kind: str) -> str: ...
    def splat(self, kind: str, value: object) -> str: ...
    def intrinsic(self, name: str, kind: str, *args: str) -> str: ...


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[[Reals, Reals | float], Reals]:
    def operate(a: Reals, b: Reals | float) -> Reals:
        x, y = (a.like(b), a) if reflected else (a, a.like(b))
        return Reals(a.code, a.code.compute(f"{instruction} {a.code.vector('double')} {x.name}, {y.name}"))

    return operate


@dataclass(frozen=True)
class Reals:
    """A vector of doubles in the code being written. Arithmetic on it writes instructions."""

    code: Code
    name: str

    __add__, __sub__, __mul__, __truediv__ = map(_arithmetic, ("fadd", "fsub", "fmul", "fdiv"))
    __rtruediv__ = _arithmetic("fdiv", reflected=True)

    def like(self, other: Reals | float) -> Reals:
        return other if isinstance(other, Reals) else Reals(self.code, self.code.splat("double", literal(other, REAL)))

    def call(self, function: str, *others: Reals | float) -> Reals:
        names = [self.like(other).name for other in others]
        return Reals(self.code, self.code.intrinsic(function, "double", self.name, *names))

    def test(self, relation: str, other: Reals | float) -> str:
        return self.code.compute(f"fcmp {relation} {self.code.vector('double')} {self.name}, {self.like(other).name}")

    def where(self, mask: str, otherwise: Reals | float) -> Reals:
        kind, masks = self.code.vector("double"), self.code.vector("i1")
        choice = f"select {masks} {mask}, {kind} {self.name}, {kind} {self.like(otherwise).name}"
        return Reals(self.code, self.code.compute(choice))

    def polynomial(self, coefficients: Sequence[float]) -> Reals:
        """The lowest power comes first."""
        total = self.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total.call("fmuladd", self, coefficient)
        return total


def log(x: Reals) -> tuple[Reals, str]:
    exponent, fraction, rest = _log_parts(x)
    return exponent.call("fmuladd", LN2_HIGH, fraction + rest), _abnormal(x)


def exp(x: Reals) -> tuple[Reals, str]:
    return _exp(x, None), x.call("fabs").test("ugt", LARGEST_EXPONENT)


def power(x: Reals, y: Reals, constant: float | None) -> tuple[Reals, str]:
    """`constant` is y, if that is known."""
    if constant and (2 * constant).is_integer() and abs(constant) <= MULTIPLIED_POWER:
        whole, half = divmod(abs(constant), 1)
        factors = [x] * int(whole) + ([x.call("sqrt")] if half else [])
        product = math.prod(factors[1:], start=factors[0])
        return 1.0 / product if constant < 0 else product, _either(x, _abnormal(x), _abnormal(product))
    exponent, fraction, rest = _log_parts(x)
    head, error = _exact_sum(exponent * LN2_HIGH, fraction)
    head, tail = _exact_sum(head, error + rest)
    product = y * head
    lost = y.call("fmuladd", tail, y.call("fma", head, product * -1.0))
    too_large = product.call("fabs").test("ugt", LARGEST_EXPONENT), y.call("fabs").test("ugt", LARGEST_POWER)
    return _exp(product, lost), _either(x, _abnormal(x), _either(x, *too_large))


def _log_parts(x: Reals) -> tuple[Reals, Reals, Reals]:
    """k, f and r such that x = 2^k (1 + f), with 1 + f within a factor of sqrt(2) of 1, and
    log(x) = k LN2_HIGH + f + r."""
    code = x.code
    ints, reals = code.vector("i64"), code.vector("double")
    bits = code.compute(f"bitcast {reals} {x.name} to {ints}")
    from_least = code.compute(f"sub {ints} {bits}, {code.splat('i64', _bits(math.sqrt(0.5)))}")
    k = code.compute(f"ashr {ints} {from_least}, {code.splat('i64', 52)}")
    scale = code.compute(f"shl {ints} {k}, {code.splat('i64', 52)}")
    scaled = Reals(code, code.compute(f"bitcast {ints} {code.compute(f'sub {ints} {bits}, {scale}')} to {reals}"))
    exponent = Reals(code, code.compute(f"sitofp {ints} {k} to {reals}"))

    f = scaled - 1.0
    s = f / (scaled + 1.0)
    square = s * s
    series_less_f = square.call("fmuladd", square.polynomial(LOG_SERIES), f * -1.0)  # 2 s is f - s f
    return exponent, f, s.call("fmuladd", series_less_f, exponent * LN2_LOW)


def _exp(x: Reals, correction: Reals | None) -> Reals:
    """e^x = 2^k e^r, where r is at most log(2) / 2 in size."""
    code = x.code
    ints, reals = code.vector("i64"), code.vector("double")
    shifter = 1.5 * 2**52  # adding it rounds to an integer, which is then in the lowest bits
    shifted = x.call("fmuladd", 1 / math.log(2), shifter)
    k = shifted - shifter
    r = k.call("fmuladd", -LN2_HIGH, x) + (k.call("fmuladd", -LN2_LOW, correction) if correction else k * -LN2_LOW)
    near_one = (r * r).call("fmuladd", r.polynomial(EXP_SERIES), r) + 1.0
    low_bits = code.compute(f"bitcast {reals} {shifted.name} to {ints}")
    scale = code.compute(f"shl {ints} {low_bits}, {code.splat('i64', 52)}")
    bits = code.compute(f"add {ints} {code.compute(f'bitcast {reals} {near_one.name} to {ints}')}, {scale}")
    return Reals(code, code.compute(f"bitcast {ints} {bits} to {reals}"))


def _exact_sum(larger: Reals, smaller: Reals) -> tuple[Reals, Reals]:
    """The rounded sum, and what rounding took from it."""
    total = larger + smaller
    return total, (larger - total) + smaller


def _abnormal(x: Reals) -> str:
    """The lanes that do not hold a positive normal number. Such numbers are in the order of their bits."""
    code, least = x.code, _bits(sys.float_info.min)
    ints = code.vector("i64")
    bits = code.compute(f"bitcast {code.vector('double')} {x.name} to {ints}")
    above = code.compute(f"sub {ints} {bits}, {code.splat('i64', least)}")
    return code.compute(f"icmp uge {ints} {above}, {code.splat('i64', _bits(math.inf) - least)}")


def _either(like: Reals, a: str, b: str) -> str:
    return like.code.compute(f"or {like.code.vector('i1')} {a}, {b}")


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack(">d", number))
