"""Replaces the slow parts of an expression by look-ups, where they read few symbols."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from mdplang.generated.loops.layout import FRONT, Layout, combinations, size
from mdplang.ir.expressions import Expr, lookup, substitute, table
from mdplang.ir.interpreter import evaluate, postorder
from mdplang.ir.operations import INT, REAL
from mdplang.support.diagnostics import LimitError

SLOW = frozenset(["div", "sqrt", "exp", "expm1", "log", "log1p", "pow", "sin", "cos", "erfc", "lgamma", "reduce"])
LONGEST_TABLE = 1 << 15


def tabulated(root: Expr) -> Expr:
    """The interpreter fills the tables, so they hold the very numbers that machine code would compute."""
    known = {}
    for expr in postorder([root], lambda expr: () if _is_narrow(expr) or expr.op == "reduce" else expr.args):
        if _is_narrow(expr) and any(part.op in SLOW for part in postorder([expr])):
            with suppress(LimitError):  # its loops are too long for the interpreter
                known[expr] = _as_lookup(expr)
    return substitute([root], known)[0]


def _is_narrow(expr: Expr) -> bool:
    are_ints = all(name.type is INT for name in expr.symbols)
    return expr.type is REAL and are_ints and combinations(expr.symbols) <= LONGEST_TABLE


def _as_lookup(expr: Expr) -> Expr:
    """The longest axis is innermost, as lanes are likeliest to run along it."""
    layout = Layout(tuple(sorted(expr.symbols, key=lambda name: (size(name), name.data))))
    columns = layout.codes(FRONT + np.arange(combinations(layout.inputs)))
    values = evaluate(expr, dict(zip(layout.inputs, columns, strict=True)))
    return lookup(table(values), layout.offset(dict(enumerate(layout.inputs))))
