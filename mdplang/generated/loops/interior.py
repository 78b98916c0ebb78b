"""Finds the inside of a table, where the ranges decide a stage's conditions.

A queue's step tests whether the queue is empty or full, but nearly all its states are neither. Giving the variables
narrower ranges folds those tests away, which leaves a much shorter loop for the inside. Any ranges would be right, as
the loop checks that a vector lies within them.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from mdplang.generated.loops.contiguity import takes_first
from mdplang.generated.loops.layout import Layout, combinations, size
from mdplang.ir.expressions import Expr, symbol
from mdplang.ir.interpreter import evaluate_columns, postorder

LEAST_SHARE = 0.5  # of the slots, that must be inside
LEAST_SLOTS = 1 << 12  # for which a second loop is worth compiling
MOST_TRIED = 1 << 24  # values of a symbol times its tests


def interior_of(layout: Layout, roots: Iterable[Expr]) -> dict[Expr, Expr]:
    """A narrower symbol for each of some inputs."""
    tests = _tests(roots)
    narrower, share = {}, 1.0
    for position, _ in layout.axes if combinations(layout.inputs) >= LEAST_SLOTS else ():
        name = layout.inputs[position]
        own = [test for test in tests if test.symbols == {name}]
        if not own or len(own) * size(name) > MOST_TRIED:
            continue
        low, high = _longest_run(name, own)
        width = layout.width if name is layout.lane else 1
        vectors = (high + 1 - name.low) // width + (name.low - low) // width  # that lie wholly inside
        if vectors > 0 and share * (part := vectors * width / size(name)) >= LEAST_SHARE:
            narrower[name], share = symbol(name.data, low, high), share * part
    return {name: narrow for name, narrow in narrower.items() if narrow is not name}


def _tests(roots: Iterable[Expr]) -> list[Expr]:
    """The comparisons that the expressions make."""
    comparisons = (expr for expr in postorder(roots) if expr.op in ("lt", "le", "eq", "min", "max"))
    return [takes_first(expr) if expr.op in ("min", "max") else expr for expr in comparisons]


def _longest_run(name: Expr, tests: list[Expr]) -> tuple[int, int]:
    """The first and last of the symbol's values, between which no test changes."""
    values = np.arange(name.low, name.high + 1)
    results = np.array([evaluate_columns(test, {name: values}) for test in tests])
    starts = np.flatnonzero(np.r_[True, np.diff(results).any(axis=0), True])
    longest = np.argmax(np.diff(starts))
    return int(values[starts[longest]]), int(values[starts[longest + 1] - 1])
