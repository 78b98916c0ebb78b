"""Templates: a program with some of its real parameters left open, which gives the program for other values of them.

The front end translates once more, with an `Open` expression for each such parameter. Whatever is computed from one
is open too, and is noted as a step. Filling the template in repeats those steps, and none of the front end's work.

That is sound because of what the front end can learn about an open value.
- A bool or an integer that reads no state, such as a size or the test of a branch or of a fault, is handed over as a
  constant. If it comes out otherwise for other values, the template does not apply to them.
- The same goes for the operation, the symbols and the whole-number range of an expression that does read the state.
- A real that reads no state keeps its value hidden. Code that asks for it gets `ValueNeeded`, and makes no template.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from mdplang.ir.expressions import Expr, apply, constant, made_of
from mdplang.ir.operations import EVERYTHING, OPERATIONS, REAL, Type
from mdplang.support.diagnostics import Span

_PLAIN = (str, int, float, range, frozenset, type, type(None), Enum, Span, Exception, np.ndarray)  # hold no expression


class ValueNeeded(Exception):
    """The translation depends on an open real in a way that a template cannot repeat."""


class Open(Expr):
    """An expression of open parameters. It stands for the `present` one, which is what their present values give."""

    __slots__ = ("present", "recording")

    def __init__(self, recording: Recording, op: str, args: tuple[Expr, ...], data: Any, present: Expr) -> None:
        self.recording, self.present = recording, present
        self.op, self.args, self.type, self.symbols = op, args, present.type, present.symbols
        self.low, self.high = EVERYTHING[REAL] if present.type is REAL else (present.low, present.high)
        if not present.is_constant:
            self.data = data

    @property
    def is_number(self) -> bool:
        return self.present.is_constant

    @property
    def is_constant(self) -> bool:
        if self.is_number:
            raise ValueNeeded
        return False

    def __getattr__(self, name: str) -> Any:
        raise ValueNeeded if name == "data" else AttributeError(name)

    def __repr__(self) -> str:
        return f"<open {self.op}>"


class OpenNumber:
    """Stands in for a Python float, such as a discount. It answers `<`, `>` and `==`, and nothing else."""

    def __init__(self, expr: Open) -> None:
        self.expr = expr

    def __lt__(self, other: float) -> bool:
        return bool(apply("lt", self.expr, other).data)

    def __gt__(self, other: float) -> bool:
        return bool(apply("lt", other, self.expr).data)

    def __eq__(self, other: Any) -> bool:
        return bool(apply("eq", self.expr, other).data)

    def _refuse(self, *_: Any) -> Any:
        raise ValueNeeded

    __bool__ = __float__ = __format__ = __ge__ = __hash__ = __le__ = __pow__ = _refuse


class _Step(NamedTuple):
    result: Expr  # what the front end was given
    op: str
    args: tuple[Expr, ...]
    data: Any
    fold: Callable[..., Any] | None  # if all the arguments are numbers
    form: tuple


def _form(expr: Expr) -> tuple:
    """All that the front end can see of an open expression."""
    return (expr.op, expr.symbols) if expr.type is REAL else (expr.op, expr.symbols, expr.low, expr.high)


def _present(expr: Expr) -> Expr:
    return expr.present if isinstance(expr, Open) else expr


class Recording:
    def __init__(self, values: Mapping[str, float]) -> None:
        self.parameters = {name: Open(self, "parameter", (), None, constant(float(x))) for name, x in values.items()}
        self.steps: dict[tuple, _Step] = {}

    def make(self, op: str, args: tuple[Expr, ...], data: Any, kind: Type) -> Expr:
        """An expression with an open argument."""
        if (op, args, data) not in self.steps:
            present = made_of(op, tuple(map(_present, args)), data)
            is_decided = (present.is_constant and kind is not REAL) or (present.symbols and present in args)
            result = present if is_decided else Open(self, op, args, data, present)
            operation = OPERATIONS.get((op, args[0].type)) if all(arg.is_number for arg in args) else None
            self.steps[op, args, data] = _Step(result, op, args, data, operation and operation.fold, _form(present))
        return self.steps[op, args, data].result


class _Values(dict[Expr, Any]):
    """What each open expression has become. Numbers stay in Python's form, which is far quicker."""

    def __missing__(self, expr: Expr) -> Any:
        return expr.data if expr.is_constant else expr

    def expression(self, expr: Expr) -> Expr:
        value = self.get(expr, expr)
        return value if isinstance(value, Expr) else constant(value)


class Template:
    def __init__(self, recording: Recording, whole: Any) -> None:
        """`whole` is made of dataclasses, tuples, lists and dicts, and has the open expressions in it."""
        self._parameters, self._steps = recording.parameters, list(recording.steps.values())
        self._rebuild = _rebuilder(whole) or (lambda values: whole)

    def filled(self, parameters: Mapping[str, Any]) -> Any:
        """The whole, for these values of the open parameters. None if they would be translated in another way."""
        values = _Values({each: float(parameters[name]) for name, each in self._parameters.items()})
        for result, op, args, data, fold, form in self._steps:
            if fold:
                value = fold(*[values[arg] for arg in args])
                if result.type is not REAL and value != result.data:
                    return None
            else:
                try:
                    made = made_of(op, tuple(map(values.expression, args)), data)
                except ValueNeeded:  # from a `deferred` function
                    return None
                if _form(made) != form or not (result.recording or made is values.expression(result)):
                    return None
                value = made.data if made.is_constant else made
            if result.recording:
                values[result] = value
        return self._rebuild(values)


def _rebuilder(thing: Any) -> Callable[[_Values], Any] | None:
    """A function that copies the thing with its open expressions filled in. None if it has none."""
    if isinstance(thing, Expr):
        return (lambda values: values.expression(thing)) if thing.recording else None
    if isinstance(thing, OpenNumber):
        return lambda values: values[thing.expr]
    if isinstance(thing, _PLAIN):
        return None
    if type(thing) in (tuple, list):
        parts: dict[Any, Any] = dict(enumerate(thing))
    elif type(thing) is dict or is_dataclass(thing):
        parts = thing if type(thing) is dict else vars(thing)
    else:
        raise ValueNeeded  # it might hide one
    changing = {key: rebuild for key, part in parts.items() if (rebuild := _rebuilder(part))}

    def rebuilt(values: _Values) -> Any:
        new = parts | {key: rebuild(values) for key, rebuild in changing.items()}
        if type(thing) in (tuple, list):
            return type(thing)(new.values())
        return new if type(thing) is dict else type(thing)(**new)

    return rebuilt if changing else None
