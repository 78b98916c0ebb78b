"""The values of a kernel, and the LLVM function that is being written.

A value is a Number, an Array, a tuple of values, or a Python object that is known while compiling: None, a module,
a function. Tuples never reach LLVM, which sees only their parts.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdplang.support.native.signatures import rebuilt

TYPES = {bool: "i1", int: "i64", float: "double"}  # each can hold those before it
ELEMENTS = {np.dtype(f"{sign}{size}"): f"i{8 * size}" for sign in "iu" for size in (1, 2, 4, 8)} | {
    np.dtype(bool): "i8",
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
}
CONVERSIONS = {
    (bool, int): "zext i1 {} to i64",
    (bool, float): "uitofp i1 {} to double",
    (int, bool): "icmp ne i64 {}, 0",
    (int, float): "sitofp i64 {} to double",
    (float, bool): "fcmp une double {}, 0.0",
    (float, int): "fptosi double {} to i64",
}


class Unsupported(Exception):
    """Why something is not allowed in a kernel. Whoever knows the line adds it."""


class Widened(Exception):
    """A variable needs a wider type than it was given, so the translation must start again."""


@dataclass(frozen=True)
class Number:
    kind: type
    text: str

    def __str__(self) -> str:
        return f"{TYPES[self.kind]} {self.text}"

    @property
    def known(self) -> int | None:
        """The value of a constant int or bool."""
        return None if self.kind is float or self.text.startswith("%") else int(self.text)


@dataclass(frozen=True)
class Array:
    dtype: np.dtype
    data: str
    shape: tuple[str, ...]


def constant(value: bool | int | float) -> Number:
    if isinstance(value, float):
        return Number(float, f"0x{struct.pack('>d', value).hex()}")
    if not -(2**63) <= value < 2**64:
        raise Unsupported(f"{value} does not fit in 64 bits")
    return Number(bool if isinstance(value, bool) else int, str((value + 2**63) % 2**64 - 2**63))


def kind_of(value: Any) -> type:
    if not isinstance(value, Number):
        raise Unsupported("a number is needed here")
    return value.kind


def widest(*kinds: type) -> type:
    return max(kinds, key=list(TYPES).index)


class Code:
    """One function. Its variables live on the stack, from where LLVM moves them to registers."""

    def __init__(self, kinds: dict[Any, Any]) -> None:
        self.kinds = kinds  # the type of each number in each variable, kept from earlier attempts
        self.declarations: dict[str, None] = {}
        self.reachable = True  # whether control can arrive at the next instruction
        self._parameters: list[str] = []
        self._stack: list[str] = []
        self._lines: list[str] = []
        self._variables: dict[Any, Any] = {}
        self._targets: set[str] = set()
        self._names = 0

    def module(self) -> str:
        head = f"define void @kernel({', '.join(self._parameters)}) nounwind {{"
        return "\n".join([*self.declarations, head, *self._stack, *self._lines, "ret void", "}"])

    # Instructions

    def name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def parameter(self, llvm_type: str) -> str:
        self._parameters.append(f"{llvm_type} {(name := self.name())}")
        return name

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        self.do(f"{(name := self.name())} = {instruction}")
        return name

    def number(self, kind: type, instruction: str) -> Number:
        return Number(kind, self.let(instruction))

    def call(self, kind: type, function: str, *arguments: Any, attributes: str = "") -> Number:
        """Calls a function of LLVM or of the C library. An argument's text begins with its type."""
        types = ", ".join(str(argument).split()[0] for argument in arguments)
        self.declarations[f"declare {TYPES[kind]} @{function}({types}) {attributes}"] = None
        return self.number(kind, f"call {TYPES[kind]} @{function}({', '.join(map(str, arguments))})")

    def convert(self, value: Any, kind: type) -> Number:
        if kind_of(value) is kind:
            return value
        if value.known is not None:
            return constant(kind(value.known))
        return self.number(kind, CONVERSIONS[value.kind, kind].format(value.text))

    def integer(self, value: Any) -> Number:
        if kind_of(value) is float:
            raise Unsupported("an int is needed here, and this is or may be a float")
        return self.convert(value, int)

    def select(self, test: Number, yes: Any, no: Any) -> Number:
        kind = widest(kind_of(yes), kind_of(no))
        return self.number(kind, f"select {test}, {self.convert(yes, kind)}, {self.convert(no, kind)}")

    # Control flow

    def jump(self, target: str) -> None:
        if self.reachable:
            self.do(f"br label {target}")
            self._targets.add(target)
        self.reachable = False

    def branch(self, value: Any, yes: str, no: str) -> None:
        test = self.convert(value, bool)
        if test.known is not None:
            return self.jump(yes if test.known else no)
        self.do(f"br {test}, label {yes}, label {no}")
        self._targets |= {yes, no}
        self.reachable = False

    def enter(self, block: str) -> bool:
        """Goes on in `block`. False if nothing leads there, and then nothing may be written."""
        self.jump(block)
        self.reachable = block in self._targets
        if self.reachable:
            self.do(f"{block[1:]}:")
        return self.reachable

    # Arrays

    def address(self, array: Array, indices: Sequence[Any]) -> str:
        if len(indices) != len(array.shape):
            raise Unsupported(f"this array takes {len(array.shape)} indices")
        offset = "0"
        for index, size in zip(map(self.integer, indices), array.shape, strict=True):
            place = self.let(f"add {index}, {size}") if (index.known or 0) < 0 else index.text
            if offset != "0":
                place = self.let(f"add nsw i64 {self.let(f'mul nsw i64 {offset}, {size}')}, {place}")
            offset = place
        return self.let(f"getelementptr inbounds {ELEMENTS[array.dtype]}, ptr {array.data}, i64 {offset}")

    def load(self, array: Array, indices: Sequence[Any]) -> Number:
        """An element, widened as Python would see it."""
        element, letter = ELEMENTS[array.dtype], array.dtype.kind
        loaded = self.let(f"load {element}, ptr {self.address(array, indices)}")
        if letter == "b":
            return self.number(bool, f"icmp ne i8 {loaded}, 0")
        kind = float if letter == "f" else int
        if element == TYPES[kind]:
            return Number(kind, loaded)
        widen = {"f": "fpext", "i": "sext", "u": "zext"}[letter]
        return self.number(kind, f"{widen} {element} {loaded} to {TYPES[kind]}")

    def store(self, array: Array, indices: Sequence[Any], value: Any) -> None:
        element, letter = ELEMENTS[array.dtype], array.dtype.kind
        number = self.integer(value) if letter in "iu" else self.convert(value, float if letter == "f" else bool)
        text = number.text
        if element != TYPES[number.kind]:
            fit = {bool: "zext", int: "trunc", float: "fptrunc"}[number.kind]
            text = self.let(f"{fit} {number} to {element}")
        self.do(f"store {element} {text}, ptr {self.address(array, indices)}")

    # Variables

    def assign(self, variable: Any, value: Any) -> None:
        """Any hashable object can name a variable."""
        if variable not in self._variables:
            self._variables[variable] = self._allocate(variable, value)
        self._write(variable, self._variables[variable], value)

    def read(self, variable: Any) -> Any:
        if variable not in self._variables:
            raise Unsupported("a variable is read before it is given a value")
        return self._read(self._variables[variable])

    def _slot(self, llvm_type: str) -> str:
        self._stack.append(f"{(name := self.name())} = alloca {llvm_type}")
        return name

    def _allocate(self, variable: Any, value: Any) -> Any:
        """A value of the same form, whose texts are addresses on the stack."""
        if isinstance(value, Number):
            kind = self.kinds.setdefault(variable, value.kind)
            return Number(kind, self._slot(TYPES[kind]))
        if isinstance(value, Array):
            return Array(value.dtype, self._slot("ptr"), tuple(self._slot("i64") for _ in value.shape))
        if isinstance(value, tuple):
            return rebuilt(type(value), [self._allocate((variable, place), part) for place, part in enumerate(value)])
        return value

    def _write(self, variable: Any, slot: Any, value: Any) -> None:
        match slot, value:
            case Number(), Number():
                if widest(slot.kind, value.kind) is not slot.kind:
                    self.kinds[variable] = value.kind
                    raise Widened
                self.do(f"store {self.convert(value, slot.kind)}, ptr {slot.text}")
            case Array(), Array() if (slot.dtype, len(slot.shape)) == (value.dtype, len(value.shape)):
                self.do(f"store ptr {value.data}, ptr {slot.data}")
                for size, address in zip(value.shape, slot.shape, strict=True):
                    self.do(f"store i64 {size}, ptr {address}")
            case tuple(), tuple() if (type(slot), len(slot)) == (type(value), len(value)):
                for place, part in enumerate(value):
                    self._write((variable, place), slot[place], part)
            case _ if slot is not value:
                raise Unsupported("a variable or result must keep one type, unless it is a number")

    def _read(self, slot: Any) -> Any:
        if isinstance(slot, Number):
            return self.number(slot.kind, f"load {TYPES[slot.kind]}, ptr {slot.text}")
        if isinstance(slot, Array):
            shape = tuple(self.let(f"load i64, ptr {size}") for size in slot.shape)
            return Array(slot.dtype, self.let(f"load ptr, ptr {slot.data}"), shape)
        if isinstance(slot, tuple):
            return rebuilt(type(slot), [self._read(part) for part in slot])
        return slot
