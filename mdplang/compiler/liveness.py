"""What must be remembered at a point in a step, and how to store it in few bits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from mdplang.ir.expressions import Expr, Table, apply, lookup, rank, symbol, table
from mdplang.ir.interpreter import postorder
from mdplang.ir.operations import BOOL, EVERYTHING, INT, OPERATIONS, REAL

FEW_VALUES = 64
_BOOLS = table([False, True])


def open_parts(roots: Iterable[Expr], unknown: Iterable[Expr]) -> Iterator[tuple[Expr, bool]]:
    """Walks down to the expressions that read no `unknown` symbol. Yields each, and whether it is such a one."""
    waiting = set(unknown)

    def below(expr: Expr) -> tuple[Expr, ...]:
        if expr.symbols.isdisjoint(waiting):
            return ()
        if expr.op == "reduce":
            waiting.add(expr.args[0])
        return expr.args

    for expr in postorder(roots, below):
        yield expr, expr.symbols.isdisjoint(waiting)


def live_values(roots: Iterable[Expr], unknown: Iterable[Expr]) -> list[Expr]:
    """Values known already, from which the roots follow once the `unknown` symbols are known too.

    They are taken as late in the computation as can be, since each operation can only merge cases: `stock - sold` is
    shared by more pasts than `stock` and `sold` are.
    """
    known = [expr for expr, is_known in open_parts(roots, unknown) if is_known and not expr.is_constant]
    live = dict.fromkeys(map(_origin, known))
    at_hand = {expr.args[0] for expr in postorder(list(live)) if expr.op == "reduce"}  # a loop has its own counter
    for expr in postorder(list(live)):
        if expr.is_constant or (expr.args and at_hand.issuperset(expr.args)):
            live.pop(expr, None)  # it follows from the others
            at_hand.add(expr)
        elif expr in live:
            at_hand.add(expr)
    return list(live)


def _origin(expr: Expr) -> Expr:
    """Steps back over operations that merge no cases, as what they start from takes fewer bits."""
    while expr.op in ("add", "sub", "mul", "div", "real", "int", "not", "exp", "log", "sqrt", "pow"):
        varying = [arg for arg in expr.args if not arg.is_constant]
        if len(varying) > 1:
            break
        expr = varying[0]
    return expr


class Encoding(NamedTuple):
    """`decode(code)` is the value. A code is an INT, or a REAL that is stored as its 64 bits."""

    code: Expr
    values: Table | None = None  # by their codes; without them, a code is its own value

    def decode(self, code: Expr) -> Expr:
        if self.values is None:
            return code
        return apply("eq", code, 1) if self.values is _BOOLS else lookup(self.values, code)

    @property
    def range(self) -> tuple[int, int]:
        return (self.code.low, self.code.high) if self.code.type is INT else EVERYTHING[INT]

    @property
    def bits(self) -> float:
        low, high = self.range
        return math.log2(high - low + 1)

    def stored(self, name: str) -> Expr:
        """A symbol for the code, read back from a key."""
        return symbol(name, self.code.low, self.code.high, self.code.type)


def encoding(expr: Expr) -> Encoding:
    if expr.type is BOOL:
        return Encoding(apply("int", expr), _BOOLS)
    if expr.op == "lookup":
        numbers = {value: number for number, value in enumerate(dict.fromkeys(expr.data.values))}
        code = lookup(table(map(numbers.__getitem__, expr.data.values)), expr.args[0])
        return Encoding(code, table(numbers))
    if expr.type is REAL and (values := _few_values(expr)):
        return Encoding(apply("sub", rank(table(values), expr), 1), table(values))
    return Encoding(expr)


def _few_values(root: Expr) -> list[float] | None:
    """All the values that a real can take, in order, if they are few."""
    found: dict[Expr, set[float]] = {}
    for expr in postorder([root], lambda expr: [arg for arg in expr.args if arg.type is REAL]):
        parts = [found[arg] for arg in expr.args if arg.type is REAL]
        if expr.is_constant or expr.op == "lookup":
            values = {expr.data} if expr.is_constant else set(expr.data.values)
        elif expr.op in ("select", "pick"):
            values = set().union(*parts)
        elif (expr.op, REAL) in OPERATIONS:
            values = {OPERATIONS[expr.op, REAL].fold(*arguments) for arguments in product(*parts)}
        else:
            return None
        if len(values) > FEW_VALUES or any(map(math.isnan, values)):
            return None
        found[expr] = values
    return sorted(found[root])
