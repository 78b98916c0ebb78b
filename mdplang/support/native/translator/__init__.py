"""Translates a kernel from Python to LLVM assembly, for the types of one call's arguments.

`code` has the values and writes the instructions, `arithmetic` has the operators, `library` the functions that a
kernel may call, `source` finds a function's syntax tree, and `syntax` walks it.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

import numpy as np

from mdplang.support.native.signatures import rebuilt
from mdplang.support.native.translator.code import ELEMENTS, Array, Code, Number, Unsupported, Widened, constant
from mdplang.support.native.translator.source import refusal
from mdplang.support.native.translator.syntax import inline


def translate(function: FunctionType, signature: tuple, returns: tuple[type, ...]) -> str:
    """A module that defines `void kernel(results, arguments...)`. Each result takes eight bytes."""
    kinds: dict[Any, Any] = {}
    while True:
        code = Code(kinds)
        try:
            results = code.parameter("ptr")
            answer = inline(code, function, [_argument(code, item) for item in signature], {}, ())
            _hand_back(code, answer, returns, results)
            return code.module()
        except Widened:
            continue  # with what has been learnt about that variable
        except Unsupported as reason:
            raise refusal(function, function.__code__.co_firstlineno, str(reason)) from None


def _argument(code: Code, item: Any) -> Any:
    if item is None:
        return None
    if item is float:
        return Number(float, code.parameter("double"))
    if not isinstance(item, tuple):
        return code.convert(Number(int, code.parameter("i64")), item)
    kind, detail = item
    if not isinstance(kind, np.dtype):
        return rebuilt(kind, [_argument(code, part) for part in detail])
    if kind not in ELEMENTS:
        raise Unsupported(f"arrays of {kind} are not supported")
    return Array(kind, code.parameter("ptr"), tuple(code.parameter("i64") for _ in range(detail)))


def _hand_back(code: Code, answer: Any, returns: tuple[type, ...], results: str) -> None:
    numbers = () if answer is None else answer if isinstance(answer, tuple) else (answer,)
    if len(numbers) != len(returns):
        raise Unsupported(f"it returns {len(numbers)} values, and its annotation says {len(returns)}")
    for place, (number, kind) in enumerate(zip(numbers, returns, strict=True)):
        slots = Array(np.dtype(np.float64 if kind is float else np.int64), results, (str(len(returns)),))
        code.store(slots, [constant(place)], code.convert(number, kind))
