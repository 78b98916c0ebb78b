"""Where each node has its *slot* in a table: arithmetic on its codes, as in a NumPy array."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdplang.ir.expressions import ZERO, Expr

WORD = 32  # slots go in words of this many, and a set of them has a 32-bit mask for each word
FRONT = WORD  # the first word is no node's
END = 0  # the slot that holds the value of a run that has ended


def size(code: Expr) -> int:
    return code.high - code.low + 1


def combinations(codes: Iterable[Expr]) -> int:
    return math.prod(map(size, codes))


def _less_constant(code: Expr) -> tuple[Expr, int]:
    if code.op in ("add", "sub") and code.args[1].is_constant:
        return code.args[0], code.args[1].data * (1 if code.op == "add" else -1)
    return code, 0


@dataclass(frozen=True)
class Layout:
    inputs: tuple[Expr, ...]  # the symbols that tell nodes apart
    innermost: int | None = None  # the position of the input whose values lie side by side
    width: int = 1  # if more than 1, the stage's lanes run over that input
    multiple: int = 1  # its length is padded to a multiple of this, and of the width
    nearness: tuple[float, ...] = ()  # of each input: the nearer come next. Otherwise the inputs keep their order

    @property
    def lane(self) -> Expr | None:
        return self.inputs[self.innermost] if self.innermost is not None and self.width > 1 else None

    @cached_property
    def axes(self) -> list[tuple[int, int]]:
        """The position and the length of each input, from the innermost out."""
        order = sorted(range(len(self.inputs)), key=self.nearness.__getitem__ if self.nearness else None)
        axes = [(position, size(self.inputs[position])) for position in order if position != self.innermost]
        if self.innermost is not None:
            multiple = max(self.width, self.multiple)
            axes.append((self.innermost, -(-size(self.inputs[self.innermost]) // multiple) * multiple))
        return axes[::-1]

    @cached_property
    def strides(self) -> dict[int, int]:
        """By position, from the outermost in."""
        lengths = [length for _, length in self.axes]
        return {position: math.prod(lengths[:inner]) for inner, (position, _) in reversed(list(enumerate(self.axes)))}

    @property
    def words(self) -> int:
        """With one to spare at each end, so that a vector may start at any node."""
        return 2 + -(-math.prod(length for _, length in self.axes) // WORD)

    def offset(self, codes: dict[int, Expr]) -> Expr:
        """What the codes at some positions add to a slot. Constants come last, so that neighbours share the rest."""
        total, shift = ZERO, 0
        for position, stride in self.strides.items():
            if position in codes:
                base, step = _less_constant(codes[position])
                total += base * stride
                shift += (step - self.inputs[position].low) * stride
        return total + shift

    def slots(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        """From a column of codes for each input. Where one is out of its range, the slot is END."""
        slots = np.full(len(codes[0]) if codes else 1, FRONT)
        inside = np.ones(len(slots), bool)
        for position, stride in self.strides.items():
            code, name = np.asarray(codes[position], np.int64), self.inputs[position]
            slots += (code - name.low) * stride
            inside &= (name.low <= code) & (code <= name.high)
        return np.where(inside, slots, END)

    def codes(self, slots: np.ndarray) -> list[np.ndarray]:
        columns, rest = {}, slots - FRONT
        for position, length in self.axes:
            outer = rest // length
            columns[position] = (rest - outer * length).astype(np.int64) + self.inputs[position].low
            rest = outer
        return [columns[position] for position in range(len(self.inputs))]
