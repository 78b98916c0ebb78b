"""Writes LLVM assembly: expressions, loops and branches. It knows nothing of states or actions."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays.states import Field, key_words
from mdplang.compiler.liveness import open_parts
from mdplang.ir.expressions import MOST_TURNS, Expr, Table
from mdplang.ir.interpreter import postorder
from mdplang.ir.operations import INT, OPERATIONS, REAL, ROUTINES, Type, wrap
from mdplang.support.native import llvm

FEW_ITEMS = 4  # so few are chosen among by `select`, not through memory
LONGEST_BLOCK = 500  # instructions
SPELT_TABLE = 256  # a longer table is read from a NumPy array, not written into the assembly

RANK = """
define i64 @rank.{0}(ptr %table, i64 %count, {0} %value) {{
entry:
  br label %halve
halve:
  %base = phi i64 [0, %entry], [%base.next, %halve]
  %left = phi i64 [%count, %entry], [%left.next, %halve]
  %half = lshr i64 %left, 1
  %middle = add i64 %base, %half
  %place = getelementptr {0}, ptr %table, i64 %middle
  %item = load {0}, ptr %place
  %below = {1} {0} %value, %item
  %base.next = select i1 %below, i64 %base, i64 %middle
  %left.next = sub i64 %left, %half
  %more = icmp ne i64 %half, 0
  br i1 %more, label %halve, label %done
done:
  %past = select i1 %below, i64 0, i64 1
  %result = add i64 %base, %past
  ret i64 %result
}}"""
SEARCHES = {"@rank.i64(": RANK.format("i64", "icmp slt"), "@rank.double(": RANK.format("double", "fcmp olt")}


def literal(value: Any, kind: Type) -> str:
    return f"0x{struct.pack('>d', value).hex()}" if kind is REAL else str(wrap(int(value)))


def _in_short_blocks(lines: Sequence[str]) -> Iterator[str]:
    """LLVM takes quadratic time in the length of a block, and an unrolled loop can make one very long."""
    length = 0
    for number, line in enumerate(lines):
        length = 0 if line.endswith(":") else length + 1
        if length > LONGEST_BLOCK:
            yield f"br label %more{number}\nmore{number}:"
            length = 0
        yield line


class Assembly(NamedTuple):
    text: str
    names: list[str]  # of the functions


class Module:
    """Functions of the form `i64 f(ptr frame)`, and the tables that they read."""

    def __init__(self) -> None:
        self.functions: list[Function] = []
        self._tables: dict[Table, str] = {}
        self._definitions: list[str] = []
        self._kept: list[Any] = []  # what the machine code points into

    @cached_property
    def seconds_to_optimise(self) -> float:
        """An estimate, as good as is needed to tell when optimising starts to pay.

        The optimiser joins short blocks again, so a long one costs the square of its length.
        """
        lines = (line for line in self.assembly.text.splitlines() if not line.startswith("more"))
        lengths = [sum(1 for _ in run) for _, run in groupby(lines, lambda line: line.endswith(":"))]
        return 0.005 + sum(1.5e-5 * length + 5e-9 * length**2 for length in lengths)

    def function(self, name: str, give_up_if: Callable[[str], None]) -> Function:
        """`give_up_if` writes the way out of loops that take too many turns."""
        self.functions.append(Function(self, name, give_up_if))
        return self.functions[-1]

    def table(self, table: Table) -> str:
        if table not in self._tables:
            if len(table.values) > SPELT_TABLE:
                self._kept.append(table.array)
                self._tables[table] = f"inttoptr (i64 {self._kept[-1].ctypes.data} to ptr)"
            else:
                name = self._tables[table] = f"@table{len(self._tables)}"
                items = ", ".join(f"{table.type.value} {literal(value, table.type)}" for value in table.values)
                self._definitions.append(f"{name} = constant [{len(table.values)} x {table.type.value}] [{items}]")
        return self._tables[table]

    @cached_property
    def assembly(self) -> Assembly:
        """Once every function is written."""
        code = "\n".join(function.text() for function in self.functions)
        routines = [text for name, text in (ROUTINES | SEARCHES).items() if name in code]
        names = [function.name for function in self.functions]
        return Assembly("\n".join([*self._definitions, *routines, code]), names)

    def load(self, optimise: bool) -> list[int]:
        """Compiles the functions and returns their addresses, which are valid while the module lives."""
        text, names = self.assembly
        library = self.compile(text, names, optimise)
        self._kept.append(library)
        return [library.address(name) for name in names]

    def compile(self, assembly: str, names: list[str], optimise: bool) -> llvm.Library:
        return llvm.Library(llvm.assemble(assembly, names, int(optimise)))


def invoke(address: int, frame: np.ndarray) -> int:
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(address)(frame.ctypes.data)


class Function:
    """An expression is computed once, and reused for as long as the block that computed it is open."""

    def __init__(self, module: Module, name: str, give_up_if: Callable[[str], None]) -> None:
        self.module, self.name, self._give_up_if = module, name, give_up_if
        self._turns_left: str | None = None  # a cell, inside a `reduce`
        self.lines: list[str] = []
        self._cells: list[str] = []
        self._known: dict[Any, str] = {}
        self._names = 0

    def text(self) -> str:
        lines = [*self._cells, *_in_short_blocks(self.lines)]
        return "\n".join([f"define i64 @{self.name}(ptr %frame) nounwind {{", *lines, "}"])

    def fresh(self, prefix: str = "%v") -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def compute(self, instruction: str) -> str:
        name = self.fresh()
        self.lines.append(f"{name} = {instruction}")
        return name

    # Memory

    def cell(self, kind: str, initial: Any = None, count: int = 1) -> str:
        name = self.fresh()
        self._cells.append(f"{name} = alloca {kind}, i64 {count}")
        if initial is not None:
            self.store(kind, initial, name)
        return name

    def element(self, kind: str, pointer: str, index: Any) -> str:
        return pointer if index == 0 else self.compute(f"getelementptr {kind}, ptr {pointer}, i64 {index}")

    def load(self, kind: str, pointer: str, index: Any = 0) -> str:
        return self.compute(f"load {kind}, ptr {self.element(kind, pointer, index)}")

    def store(self, kind: str, value: Any, pointer: str, index: Any = 0) -> None:
        self.lines.append(f"store {kind} {value}, ptr {self.element(kind, pointer, index)}")

    def table(self, table: Table) -> str:
        return self.module.table(table)

    def row(self, kind: str, pointer: str, index: str, width: int) -> str:
        return self.element(f"[{width} x {kind}]", pointer, index)

    def increase(self, kind: str, cell: str, amount: Any) -> None:
        add = "fadd" if kind == "double" else "add"
        self.store(kind, self.compute(f"{add} {kind} {self.load(kind, cell)}, {amount}"), cell)

    # Control

    def label(self) -> str:
        return self.fresh("b")

    def jump(self, target: str, then: str | None = None) -> None:
        """Goes to `target`. What is written next is the block `then`."""
        self.lines += [f"br label %{target}", f"{then or self.label()}:"]

    def jump_if(self, condition: str, target: str) -> None:
        if condition != "0":
            rest = self.label()
            self.lines += [f"br i1 {condition}, label %{target}, label %{rest}", f"{rest}:"]

    def finish(self, result: Any) -> None:
        self.lines.append(f"ret i64 {result}")

    @contextmanager
    def scope(self) -> Iterator[None]:
        size = len(self._known)
        yield
        while len(self._known) > size:
            self._known.popitem()

    @contextmanager
    def when(self, condition: str, odds: tuple[int, int] | None = None) -> Iterator[None]:
        """The `odds` for and against the block tell LLVM which side should have the registers."""
        body, after = self.label(), self.label()
        hint = ', !prof !{{!"branch_weights", i32 {}, i32 {}}}'.format(*odds) if odds else ""
        self.lines += [f"br i1 {condition}, label %{body}, label %{after}{hint}", f"{body}:"]
        with self.scope():
            yield
        self.jump(after, after)

    @contextmanager
    def while_below(self, cell: str, end: Any, odds: tuple[int, int] | None = None) -> Iterator[str]:
        """Repeats the block while the i64 in a cell is below `end`."""
        test = self.label()
        self.jump(test, test)
        position = self.load("i64", cell)
        with self.when(self.compute(f"icmp slt i64 {position}, {end}"), odds):
            yield position
            self.jump(test)

    @contextmanager
    def loop(self, count: Any, first: Any = 0) -> Iterator[str]:
        cell = self.cell("i64", first)
        with self.while_below(cell, count) as position:
            yield position
            self.store("i64", self.compute(f"add nsw i64 {position}, 1"), cell)

    # Expressions

    def bind(self, name: Expr, value: str) -> None:
        self._known[name] = value

    def value(self, root: Expr) -> str:
        known = self._known
        if root not in known:
            for expr in postorder([root], lambda expr: () if expr in known or expr.op == "reduce" else expr.args):
                if expr not in known:
                    known[expr] = self._compute(expr)
        return known[root]

    def hoist(self, roots: Sequence[Expr]) -> None:
        """Computes now, before a loop, every part of the roots whose symbols have their values."""
        roots = [root for root in roots if root.args]  # most of a wide state's next codes are its own symbols
        unknown = {name for root in roots for name in root.symbols if name not in self._known}
        for expr, is_known in open_parts(roots, unknown):
            items = expr.args[1:]
            if is_known:
                self.value(expr)
            elif expr.op == "pick" and len(items) > FEW_ITEMS and all(item in self._known for item in items):
                self._array(items)

    def _compute(self, expr: Expr) -> str:
        kind = expr.type.value
        if expr.op == "constant":
            return literal(expr.data, expr.type)
        if expr.op == "reduce":
            return self._reduce(expr)
        args = [self._known[arg] for arg in expr.args]
        match expr.op:
            case "symbol":
                raise KeyError(f"the symbol {expr.data} has no value here")
            case "select":
                return self.compute(f"select i1 {args[0]}, {kind} {args[1]}, {kind} {args[2]}")
            case "lookup":
                return self.load(kind, self.table(expr.data), args[0])
            case "pick" if len(args) - 1 > FEW_ITEMS:
                return self.load(kind, self._array(expr.args[1:]), args[0])
            case "pick":
                chosen = args[1]
                for position, item in enumerate(args[2:], 1):
                    here = self.compute(f"icmp eq i64 {args[0]}, {position}")
                    chosen = self.compute(f"select i1 {here}, {kind} {item}, {kind} {chosen}")
                return chosen
            case "rank":
                kind, table = expr.data.type.value, self.table(expr.data)
                return self.compute(
                    f"call i64 @rank.{kind}(ptr {table}, i64 {len(expr.data.values)}, {kind} {args[0]})"
                )
        return self._operate(expr.op, expr.args[0].type, args)

    def _operate(self, op: str, kind: Type, args: Sequence[str]) -> str:
        name = self.fresh()
        self.lines.append(OPERATIONS[op, kind].assembly.format(*args, r=name))
        return name

    def _array(self, items: tuple[Expr, ...]) -> str:
        if items not in self._known:
            kind = items[0].type.value
            array = self._known[items] = self.cell(kind, count=len(items))
            for position, item in enumerate(items):
                self.store(kind, self._known[item], array, position)
        return self._known[items]

    def _reduce(self, expr: Expr) -> str:
        counter, count, initial, term = expr.args
        kind = expr.type.value
        self.hoist([term])
        total = self.cell(kind, self.value(initial))
        with self._counting(self.value(count)), self.loop(self.value(count)) as position:
            self.bind(counter, position)
            addend = self.value(term)
            self.store(kind, self._operate(expr.data, expr.type, [self.load(kind, total), addend]), total)
        return self.load(kind, total)

    @contextmanager
    def _counting(self, turns: str) -> Iterator[None]:
        """The loops inside an outermost one share a limit, as nothing can interrupt machine code."""
        if outer := self._turns_left:
            left = self.load("i64", outer)
            self._give_up_if(self.compute(f"icmp sgt i64 {turns}, {left}"))
            taken = self._operate("max", INT, [turns, "0"])
            self.store("i64", self.compute(f"sub i64 {left}, {taken}"), outer)
        self._turns_left = outer or self.cell("i64", MOST_TURNS)
        yield
        self._turns_left = outer

    # Keys

    def unpack(self, key: str, fields: Sequence[Field], names: Sequence[Expr]) -> list[str]:
        """Binds each symbol to its field of the key in memory. Returns the key's words."""
        words = [self.load("i64", key, word) for word in range(key_words(fields))]
        for name, field in zip(names, fields, strict=True):
            code = self._shifted(words[field.word], "lshr", field.shift)
            code = self.compute(f"and i64 {code}, {wrap((1 << field.bits) - 1)}")
            code = self._shifted(code, "add", field.low)
            self.bind(name, self.compute(f"bitcast i64 {code} to double") if name.type is REAL else code)
        return words

    def pack(self, codes: Sequence[Expr], fields: Sequence[Field], like: Any = None) -> list[str]:
        """The words of a key. `like` is the words and symbols of another key, whose unchanged fields come free."""
        words = []
        for word in range(key_words(fields)):
            fixed, kept, parts = 0, 0, []
            for position, (code, field) in enumerate(zip(codes, fields, strict=True)):
                if field.word != word or field.bits == 0:
                    continue
                if like and code is like[1][position]:
                    kept |= ((1 << field.bits) - 1) << field.shift
                elif code.is_constant and code.type is INT:
                    fixed |= (code.data - field.low) << field.shift
                else:
                    value = self.value(code)
                    value = self.compute(f"bitcast double {value} to i64") if code.type is REAL else value
                    parts.append(self._shifted(self._shifted(value, "sub", field.low), "shl", field.shift))
            parts += [self.compute(f"and i64 {like[0][word]}, {wrap(kept)}")] if kept else []
            words.append(self.combine(lambda a, b: f"or i64 {a}, {b}", parts + [str(wrap(fixed))] * bool(fixed)))
        return words

    def combine(self, instruction: Callable[[str, str], str], values: Sequence[str]) -> str:
        """The values folded by an instruction; 0 if there are none."""
        result = values[0] if values else "0"
        for value in values[1:]:
            result = self.compute(instruction(result, value))
        return result

    def _shifted(self, value: str, op: str, amount: int) -> str:
        return self.compute(f"{op} i64 {value}, {amount}") if amount else value
