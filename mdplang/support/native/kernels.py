"""Kernels: plain Python loops over arrays, which run as machine code once that pays.

A kernel runs as it is, over memoryviews, until it meets real work, so a small model never waits for a compiler. Then
`translator` turns it into LLVM assembly, and the object file goes to the user's cache for later processes. Both ways
give the same bits, so it does not matter when the switch comes.

A kernel
- takes C-contiguous arrays (bools, ints, float32, float64), numbers, None, and tuples or named tuples of these;
- returns nothing, a number or a tuple of numbers, as its annotation says;
- may use assignments, unpacking, `if`, `while`, `for`, `break`, `continue`, and every operator on numbers;
- may loop over a `range`, an array or a tuple, and over `enumerate` or `reversed` of these;
- may index an array in all its dimensions, slice one of one dimension, and take `len` and `.shape`;
- may call kernels, plain functions that keep these rules, `min`, `max`, `abs`, `round`, `int`, `float`, `bool`, most
  of `math`, and `intrinsics`. Sums of floats keep their order.

Anything else, such as allocating or calling NumPy, is refused with its line when the kernel is compiled. What would
raise in Python is not checked in machine code, so a kernel must
- keep indices in range, and use a negative index or power of an int only as a constant;
- never divide by zero, leave a function's domain, or store a number that its array cannot hold;
- keep ints within 64 signed bits, or use only their low 64 bits. A variable that ever holds a float is always one.

It runs without the interpreter lock, and Ctrl-C waits for it: give it well under a second of work.
"""

from __future__ import annotations

import ctypes
import functools
import struct
import threading
import time
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from mdplang.support.diagnostics import Error
from mdplang.support.native import cache, llvm
from mdplang.support.native.signatures import c_types, fingerprint, flatten, rebuilt

Function = TypeVar("Function", bound=Callable[..., Any])

INTERPRETED_SECONDS = 0.03  # then a kernel is compiled, which takes about as long and serves every later run
INTERPRETED_ELEMENTS = 5_000  # a call on a larger array is compiled at once

_compiling = threading.Lock()
_roomy: set[Any] = set()


def kernel(function: Function) -> Function:
    return cast(Function, Kernel(function))


def roomy(kind: Function) -> Function:
    """Marks a named tuple whose arrays are far larger than the work on them, so that they are no reason to compile."""
    _roomy.add(kind)
    return kind


class Kernel:
    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.compiled: dict[tuple, Callable[..., None] | None] = {}
        self.interpreted_seconds = 0.0

    def __call__(self, *arguments: Any) -> Any:
        flat: list[Any] = []
        signature = flatten(arguments, flat)
        native = self.compiled.get(signature) or self._native(signature, arguments)
        if native is None:
            began = time.perf_counter()
            answer = self.function(*map(_viewed, arguments))
            self.interpreted_seconds += time.perf_counter() - began
            numbers = answer if isinstance(answer, tuple) else (answer,)
        else:
            results = ctypes.create_string_buffer(self._results.size)
            native(results, *flat)
            numbers = self._results.unpack(results)
        typed = tuple(kind(number) for kind, number in zip(self._returns, numbers, strict=False))
        return typed if len(typed) > 1 else typed[0] if typed else None

    @functools.cached_property
    def _returns(self) -> tuple[type, ...]:
        """The type of each number in the result."""
        annotation = self.function.__annotations__["return"]
        annotation = eval(annotation, self.function.__globals__) if isinstance(annotation, str) else annotation
        return () if annotation is None else typing.get_args(annotation) or (annotation,)

    @functools.cached_property
    def _results(self) -> struct.Struct:
        return struct.Struct("".join("d" if kind is float else "q" for kind in self._returns))

    def _native(self, signature: tuple, arguments: tuple) -> Callable[..., None] | None:
        """The machine code, if the cache has it or it is worth making."""
        with _compiling:
            if signature not in self.compiled:
                code = cache.fetch(self._cache_file(signature))
                self.compiled[signature] = _load(code, signature) if code else None
            if self.compiled[signature] is None and self._is_worth_compiling(arguments):
                code = compile_kernel(self.function, signature, self._returns)
                cache.store(self._cache_file(signature), code)
                self.compiled[signature] = _load(code, signature)
            return self.compiled[signature]

    def _is_worth_compiling(self, arguments: tuple) -> bool:
        return self.interpreted_seconds > INTERPRETED_SECONDS or _largest(arguments) > INTERPRETED_ELEMENTS

    def _cache_file(self, signature: tuple) -> Path:
        return cache.file_for(self.function.__name__, fingerprint((self.function, signature, self._returns)))


def compile_kernel(function: Any, signature: tuple, returns: tuple[type, ...]) -> bytes:
    """An object file that needs nothing but the C library."""
    from mdplang.support.native.translator import translate

    try:
        return llvm.assemble(translate(function, signature, returns), ["kernel"], level=2)
    except RuntimeError as failure:  # how llvmlite reports whatever LLVM rejects
        raise Error(f"{function.__name__} cannot be compiled by this version of LLVM: {failure}") from None


def _load(code: bytes, signature: tuple) -> Callable[..., None]:
    library = llvm.Library(code)
    function: Any = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *c_types(signature))(library.address("kernel"))
    function.library = library
    return function


def _viewed(value: Any) -> Any:
    """Memoryviews give Python numbers, which are quicker than NumPy's and do not wrap around."""
    if isinstance(value, np.ndarray):
        return value.data
    if isinstance(value, tuple):
        return rebuilt(type(value), [_viewed(part) for part in value])
    return value.item() if isinstance(value, np.generic) else value


def _largest(value: Any) -> int:
    if isinstance(value, tuple):
        return 0 if type(value) in _roomy else max(map(_largest, value), default=0)
    return np.size(value)
