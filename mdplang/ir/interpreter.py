"""Walking expressions, and computing them in Python. This is the meaning that machine code must match."""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, Protocol, TypeVar

import numpy as np

from mdplang.ir.operations import BOOL, INT, OPERATIONS, REAL, Type
from mdplang.support.diagnostics import LimitError


class Node(Protocol):
    """What is read here of an `expressions.Expr`. That module imports this one, to fold constants."""

    op: str
    args: Any
    data: Any
    type: Type
    symbols: Any

    @property
    def is_constant(self) -> bool: ...


Expr = TypeVar("Expr", bound=Node)

MOST_EVALUATED = 15_000_000  # operations, in one call of `evaluate`
ARRAY_SPEED = 10  # this many items of a NumPy operation cost as much as one in Python

DTYPES = {BOOL: np.bool_, INT: np.int64, REAL: np.float64}
_EXACT: list[tuple[list[Type], dict[str, Any]]] = [  # the ufuncs that give exactly what `OPERATIONS` does
    ([BOOL], {"not": np.logical_not, "and": np.logical_and, "or": np.logical_or, "eq": np.equal, "int": np.int64}),
    ([INT], {"floordiv": np.floor_divide, "mod": np.mod, "min": np.minimum, "max": np.maximum, "real": np.float64}),
    ([INT, REAL], {"add": np.add, "sub": np.subtract, "mul": np.multiply, "abs": np.abs}),
    ([INT, REAL], {"eq": np.equal, "lt": np.less, "le": np.less_equal}),
    ([REAL], {"div": np.divide}),
]
UFUNCS = {(op, kind): ufunc for kinds, ufuncs in _EXACT for kind in kinds for op, ufunc in ufuncs.items()}


def postorder(roots: Iterable[Expr], below: Callable[[Expr], Sequence[Expr]] | None = None) -> Iterator[Expr]:
    """Each expression under the roots once, after its arguments. `below` says which arguments to visit."""
    seen: set[Expr] = set()
    for root in roots:
        stack = [(root, False)]
        while stack:
            expr, finished = stack.pop()
            if finished:
                yield expr
            elif expr not in seen:
                seen.add(expr)
                stack.append((expr, True))
                stack.extend((arg, False) for arg in reversed(below(expr) if below else expr.args))


def evaluate(root: Expr, inputs: Mapping[Expr, Any]) -> Any:
    """The value of an expression, given those of its symbols.

    A symbol may be given a list or an array of values. An expression that reads it then has a list of values.
    """
    given = {name: inputs[name] for name in root.symbols}
    given |= {name: np.array(value, DTYPES[name.type]) for name, value in given.items() if isinstance(value, list)}
    with np.errstate(all="ignore"):
        result = _evaluate(root, given, [MOST_EVALUATED])
    return result.tolist() if isinstance(result, np.ndarray) else result


def evaluate_columns(root: Expr, columns: Mapping[Expr, np.ndarray]) -> np.ndarray:
    """The values of an expression in many states, however long that takes."""
    with np.errstate(all="ignore"):
        return np.asarray(_evaluate(root, columns, [math.inf]), DTYPES[root.type])


def _evaluate(root: Expr, inputs: Mapping[Expr, Any], budget: list[float]) -> Any:
    known: dict[Expr, Any] = {}
    for expr in postorder([root], lambda expr: expr.args[1:3] if expr.op == "reduce" else expr.args):
        if not expr.args:
            known[expr] = expr.data if expr.is_constant else inputs[expr]
            continue
        if expr.op == "reduce":
            function: Callable[..., Any] = functools.partial(_loop, expr, budget)
            args = [known[expr.args[1]], known[expr.args[2]], *(inputs[name] for name in expr.symbols)]
        else:
            function, args = _function(expr), [known[arg] for arg in expr.args]
        count = next((len(arg) for arg in args if isinstance(arg, np.ndarray)), None)
        at_once = None if count is None else _array_function(expr)
        _spend(budget, (count or 0) / (ARRAY_SPEED if at_once else 1))
        if count is None or at_once:
            known[expr] = (at_once or function)(*args)
        else:
            columns = (arg.tolist() if isinstance(arg, np.ndarray) else repeat(arg) for arg in args)
            known[expr] = np.fromiter(map(function, *columns), DTYPES[expr.type], count)
    return known[root]


def _spend(budget: list[float], operations: float) -> None:
    budget[0] -= 20 + operations
    if budget[0] < 0:
        raise LimitError(f"computing this takes over {MOST_EVALUATED:,} operations", hint="shorten its loops")


def _function(expr: Expr) -> Callable[..., Any]:
    match expr.op:
        case "select":
            return lambda condition, yes, no: yes if condition else no
        case "lookup":
            return expr.data.values.__getitem__
        case "pick":
            return lambda index, *items: items[index]
        case "rank":
            return functools.partial(bisect.bisect_right, expr.data.values)
    return OPERATIONS[expr.op, expr.args[0].type].fold


def _array_function(expr: Expr) -> Callable[..., Any] | None:
    if expr.op == "lookup":
        return expr.data.array.__getitem__
    return np.where if expr.op == "select" else UFUNCS.get((expr.op, expr.args[0].type))


def _loop(expr: Expr, budget: list[float], count: int, initial: Any, *inputs: Any) -> Any:
    counter, term, count = expr.args[0], expr.args[3], max(count, 0)
    ufunc = UFUNCS.get((expr.data, expr.type))
    _spend(budget, count / (ARRAY_SPEED if ufunc else 1))
    terms = _evaluate(term, {**dict(zip(expr.symbols, inputs, strict=True)), counter: np.arange(count)}, budget)
    terms = np.concatenate([[initial], np.broadcast_to(terms, count)])
    if ufunc:
        return ufunc.accumulate(terms)[-1].item()  # which, unlike `reduce`, adds in order
    return functools.reduce(OPERATIONS[expr.data, expr.type].fold, terms.tolist())
