"""Machine code that serves many programs: those that differ only in their reals and in the items of their tables.

Such numbers are read from memory, so the assembly does not mention them, and code is looked up by its assembly. The
expander's assembly is in turn looked up by the program's shape. If a parameter changes anything else, such as a range,
a guard that folds or a check, then the shape differs. So nothing is assumed of a parameter.
"""

from __future__ import annotations

import struct
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdplang.compiler import frame
from mdplang.compiler.assembly import Assembly, Function, Module
from mdplang.compiler.shapes import Shape
from mdplang.ir.expressions import Expr, Table
from mdplang.ir.operations import REAL
from mdplang.support.native import llvm

MOST_SHAPES = 32  # whose code is kept
LONGEST_KEPT = 1 << 21  # characters of assembly


@dataclass
class Code:
    """The machine code of one assembly."""

    library: llvm.Library
    is_optimised: bool
    seconds: float = 0.0  # that it has run for, over all programs: optimising may pay only for many together


class _Written(NamedTuple):
    assembly: Assembly
    sources: list[int]  # for each word, its place among a shape's numbers
    frame_words: int


_written: OrderedDict[Hashable, _Written] = OrderedDict()  # by shape, the latest last
_compiled: OrderedDict[str, Code] = OrderedDict()  # by assembly, the latest last
_lock = threading.Lock()


class SharedModule(Module):
    """Callers put `constants` in the frame's word CONSTANTS."""

    def __init__(self) -> None:
        super().__init__()
        self._words: list[int] = []  # the bits of a real, or the address of a table
        self._slots: dict[Expr | Table, int] = {}
        self.constants = 0  # the address of the words, once the module is loaded
        self.code: Code

    def function(self, name: str, give_up_if: Callable[[str], None]) -> Function:
        self.functions.append(_Function(self, name, give_up_if))
        return self.functions[-1]

    def write_once(self, shape: Shape, write: Callable[[], int]) -> int:
        """Takes the assembly of an earlier program of this shape, or else calls `write`. Returns the frame's size."""
        with _lock:
            if known := _written.get(shape.key):
                _written.move_to_end(shape.key)
        if known:
            self.assembly = known.assembly
            for source in known.sources:
                self.slot(shape.numbers[source])
            return known.frame_words
        frame_words = write()
        if len(self.assembly.text) <= LONGEST_KEPT:
            places = {number: place for place, number in enumerate(shape.numbers)}
            with _lock:
                _written[shape.key] = _Written(self.assembly, [places[each] for each in self._slots], frame_words)
                if len(_written) > MOST_SHAPES:
                    _written.popitem(last=False)
        return frame_words

    def slot(self, constant: Expr | Table) -> int:
        """The position of a real or a table among the words."""
        if constant not in self._slots:
            self._slots[constant] = len(self._words)
            if isinstance(constant, Table):
                self._kept.append(constant.array)
                self._words.append(constant.array.ctypes.data)
            else:
                self._words += struct.unpack("q", struct.pack("d", constant.data))
        return self._slots[constant]

    def compile(self, assembly: str, names: list[str], optimise: bool) -> llvm.Library:
        """Code that was optimised for an earlier program is taken even if that is not asked for."""
        if not self.constants:
            self._kept.append(words := np.array([*self._words, 0], np.int64))
            self.constants = words.ctypes.data
        with _lock:
            code = _compiled.pop(assembly, None)
            if code is None or (optimise and not code.is_optimised):
                code = Code(super().compile(assembly, names, optimise), optimise)
            if len(assembly) <= LONGEST_KEPT:
                _compiled[assembly] = code
            if len(_compiled) > MOST_SHAPES:
                _compiled.popitem(last=False)
        self.code = code
        return code.library


class _Function(Function):
    module: SharedModule

    def __init__(self, module: SharedModule, name: str, give_up_if: Callable[[str], None]) -> None:
        super().__init__(module, name, give_up_if)
        self._constants = self.load("ptr", self.element("i64", "%frame", frame.CONSTANTS))

    def table(self, table: Table) -> str:
        return self._read("ptr", table)

    def _compute(self, expr: Expr) -> str:
        if expr.op == "constant" and expr.type is REAL:
            return self._read("double", expr)
        return super()._compute(expr)

    def _read(self, kind: str, constant: Expr | Table) -> str:
        return self.load(kind, self.element("i64", self._constants, self.module.slot(constant)))
