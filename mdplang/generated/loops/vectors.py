"""The expression emitter, for many values of one symbol at once.

An expression that reads the *lane* symbol is a vector, and any other is the scalar that it would be anyway. A *mask*
says which lanes are active. The others compute too, which is safe because every operation is total, and every lane
holds a value within its symbol's range. Code with no lane symbol has vectors of width 1.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from mdplang.compiler.assembly import Function, Module, literal
from mdplang.generated.loops import elementary
from mdplang.generated.loops.contiguity import Line, line_of, pieces_of
from mdplang.generated.loops.elementary import Reals
from mdplang.ir.expressions import TRUE, Expr, Table, apply, symbol
from mdplang.ir.operations import BOOL, OPERATIONS, REAL

WIDEST = 32  # lanes
MOST_SELECTED = 32  # items; a longer `pick` is done lane by lane
MOSTLY, RARELY = (100, 1), (1, 100)
SUFFIXES = {"double": "f64", "i64": "i64", "i32": "i32", "i16": "i16", "i8": "i8"}
LANE_BY_LANE = re.compile(r"@(?!llvm\.(fabs|floor|ceil|rint|abs|fptosi))")  # calls that have no vector form


class VectorModule(Module):
    def __init__(self) -> None:
        super().__init__()
        self._padded: dict[Table, str] = {}

    def vector_function(self, name: str, give_up_if: Callable[[str], None]) -> VectorFunction:
        function = VectorFunction(self, name, give_up_if)
        self.functions.append(function)
        return function

    def declare(self, declaration: str) -> None:
        if declaration not in self._definitions:
            self._definitions.append(declaration)

    def address(self, array: np.ndarray) -> str:
        """A pointer to the array, which then lives as long as the code."""
        self._kept.append(array)
        return f"inttoptr (i64 {array.ctypes.data} to ptr)"

    def padded_table(self, table: Table) -> str:
        """With room for a vector at each end. Bools are bytes."""
        if table not in self._padded:
            self._padded[table] = self.address(np.pad(table.array, WIDEST, "edge")[WIDEST:])
        return self._padded[table]


class VectorFunction(Function):
    module: VectorModule
    lane: Expr | None = None
    width = 1
    mask = "<i1 true>"
    _early: tuple[list[str], dict[Any, str]] | None = None  # the lines before a loop, and the values that they give

    # Types and constants

    def vector(self, kind: str) -> str:
        return f"<{self.width} x {kind}>"

    def splat(self, kind: str, value: Any) -> str:
        if not str(value).startswith("%"):
            return f"splat ({kind} {value})"
        vector = self.vector(kind)
        one = self.compute(f"insertelement {vector} poison, {kind} {value}, i64 0")
        return self.compute(f"shufflevector {vector} {one}, {vector} poison, {self.vector('i32')} zeroinitializer")

    def steps(self) -> str:
        """0, 1, 2 and so on."""
        return f"<{', '.join(f'i64 {lane}' for lane in range(self.width))}>"

    def call(self, result: str, function: str, *args: tuple[str, Any], flags: str = "") -> str:
        """Each argument is a type and a value."""
        self.module.declare(f"declare {result} @{function}({', '.join(kind for kind, _ in args)})")
        call = f"call {flags} {result} @{function}({', '.join(f'{kind} {value}' for kind, value in args)})"
        if result != "void":
            return self.compute(call)
        self.lines.append(call)
        return ""

    def intrinsic(self, name: str, kind: str, *args: str) -> str:
        vector = self.vector(kind)
        return self.call(vector, f"llvm.{name}.v{self.width}{SUFFIXES[kind]}", *((vector, arg) for arg in args))

    def reduced(self, name: str, kind: str, vector: str) -> str:
        """One number from all the lanes, none of which is NaN."""
        function = f"llvm.vector.reduce.{name}.v{self.width}{SUFFIXES[kind]}"
        return self.call(kind, function, (self.vector(kind), vector), flags="nnan" if kind == "double" else "")

    def choose(self, mask: str, kind: str, yes: str, no: str) -> str:
        return self.compute(f"select {self.vector('i1')} {mask}, {self.vector(kind)} {yes}, {self.vector(kind)} {no}")

    # Lanes and masks

    @contextmanager
    def across(self, lane: Expr | None, width: int, first: str, bits: str) -> Iterator[None]:
        """In the block, `lane` runs from `first`. The active lanes are those of an integer's lowest `bits`."""
        outer = self.lane, self.width, self.mask
        self.lane, self.width = lane, width
        packed = self.compute(f"trunc i64 {bits} to i{width}")
        self.mask = self.compute(f"bitcast i{width} {packed} to {self.vector('i1')}")
        with self.scope():
            if lane is not None:
                self.bind(_first_of(lane), first)
                values = self.compute(f"add {self.vector('i64')} {self.splat('i64', first)}, {self.steps()}")
                self.bind(lane, self.intrinsic("smin", "i64", values, self.splat("i64", lane.high)))
            yield
        self.lane, self.width, self.mask = outer

    @contextmanager
    def within(self, narrower: Mapping[Expr, Expr]) -> Iterator[None]:
        """The block is for vectors that lie within narrower ranges. In it, the symbols with those have values."""
        lane, inside = self.lane, TRUE
        for name, narrow in narrower.items():
            first, span = (_first_of(name), self.width - 1) if name is lane else (name, 0)
            inside &= apply("le", narrow.low, first) & apply("le", first + span, narrow.high)
        with self.when(self.value(inside), MOSTLY):
            for name, narrow in narrower.items():
                self.bind(narrow, self.value(name))
            if lane and lane in narrower:
                self.lane = narrower[lane]
                self.bind(_first_of(self.lane), self.value(_first_of(lane)))
            yield
            self.lane = lane

    def varies(self, expr: Expr) -> bool:
        return self.lane in expr.symbols

    def wide(self, expr: Expr) -> str:
        """The value in each lane."""
        return self.value(expr) if self.varies(expr) else self.splat(expr.type.value, self.value(expr))

    def reals(self, expr: Expr) -> Reals:
        return Reals(self, self.wide(expr))

    def active(self, condition: str) -> str:
        return self.compute(f"and {self.vector('i1')} {self.mask}, {condition}")

    def bits(self, mask: str) -> str:
        """A mask as the lowest bits of an i64."""
        packed = self.compute(f"bitcast {self.vector('i1')} {mask} to i{self.width}")
        return self.compute(f"zext i{self.width} {packed} to i64")

    def any(self, mask: str) -> str:
        return self.compute(f"icmp ne i64 {self.bits(mask)}, 0")

    @contextmanager
    def narrowed(self, condition: str, is_rare: bool = False) -> Iterator[None]:
        """The block is for the active lanes where a vector of conditions holds, and is skipped if there is none."""
        outer, self.mask = self.mask, self.active(condition)
        with self.when(self.any(self.mask), RARELY if is_rare else None):
            yield
        self.mask = outer

    @contextmanager
    def where(self, condition: Expr) -> Iterator[None]:
        if condition is TRUE:
            yield
            return
        block = self.narrowed if self.varies(condition) else self.when
        with block(self.value(condition)):
            yield

    @contextmanager
    def each_bit(self, bits: str) -> Iterator[str]:
        """Loops over the positions of the bits that are set in an i64."""
        cell = self.cell("i64", bits)
        with self.while_any(cell) as left:
            self.store("i64", self.compute(f"and i64 {left}, {self.compute(f'sub i64 {left}, 1')}"), cell)
            yield self.lowest_bit(left)

    @contextmanager
    def while_any(self, cell: str) -> Iterator[str]:
        """Repeats the block while the i64 in a cell is not 0."""
        test = self.label()
        self.jump(test, test)
        left = self.load("i64", cell)
        with self.when(self.compute(f"icmp ne i64 {left}, 0")):
            yield left
            self.jump(test)

    def lowest_bit(self, bits: str) -> str:
        return self.call("i64", "llvm.cttz.i64", ("i64", bits), ("i1", "true"))

    def spilled(self, kind: str, vector: str) -> str:
        """An array that holds the vector, for indexing by lane."""
        return self.cell(self.vector(kind), vector)

    def remembered(self, key: Any, compute: Callable[[], str]) -> str:
        """Like an expression's value, it is reused for as long as its block is open."""
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    # Memory

    def line(self, index: Expr) -> Line | None:
        """If the index may go up by one from lane to lane: from where, and on what proviso."""
        assert self.lane is not None
        return rising_line(index, self.lane, self.width)

    def by_contiguity(self, index: Expr, along: Callable[[str, int], None], scattered: Callable[[str], None]) -> None:
        """Runs `along` for each group of lanes whose indices lie on a line, with its start and its slope of 0 or 1.
        If there are no such groups, it runs `scattered` on all the indices."""
        assert self.lane is not None
        line, done = self.line(index), self.label()
        if line:
            with self.when(self.value(line.proviso)):
                along(self.value(line.first), 1)
                self.jump(done)
        if not line or line.proviso is not TRUE:
            with self.scope():
                pieces = pieces_of(index, self.lane, *_ends(self.lane, self.width))
                for condition, piece in pieces or ():
                    with self.where(condition):
                        along(self.value(piece.first), piece.slope)
                if pieces is None:
                    scattered(self.value(index))
        self.jump(done, done)

    def read(self, kind: str, array: str, index: Expr, idle: str = "zeroinitializer") -> str:
        """`array[index]` in active lanes; the others may get `idle`. The array has a vector to spare at each end."""
        if not self.varies(index):
            return self.splat(kind, self.load(kind, array, self.value(index)))
        vector, wanted = self.vector(kind), self.mask
        result = self.cell(vector, idle)

        def along(first: str, slope: int) -> None:
            items = self.load_lanes(kind, array, first) if slope else self.splat(kind, self.load(kind, array, first))
            if self.mask != wanted:
                items = self.choose(self.mask, kind, items, self.load(vector, result))
            self.store(vector, items, result)

        self.by_contiguity(
            index, along, lambda indices: self.store(vector, self._gathered(kind, array, indices), result)
        )
        return self.load(vector, result)

    def load_lanes(self, kind: str, array: str, first: Any) -> str:
        return self.compute(f"load {self.vector(kind)}, ptr {self.element(kind, array, first)}, align 1")

    def store_lanes(self, kind: str, vector: str, array: str, first: str) -> None:
        """Only the active ones."""
        place = ("ptr", self.element(kind, array, first))
        function = f"llvm.masked.store.v{self.width}{SUFFIXES[kind]}.p0"
        self.call("void", function, (self.vector(kind), vector), place, ("i32", 1), (self.vector("i1"), self.mask))

    def _gathered(self, kind: str, array: str, indices: str) -> str:
        places = self.compute(f"getelementptr {kind}, ptr {array}, {self.vector('i64')} {indices}")
        arguments = [(self.vector("ptr"), places), ("i32", 1), (self.vector("i1"), self.splat("i1", "true"))]
        function = f"llvm.masked.gather.v{self.width}{SUFFIXES[kind]}.v{self.width}p0"
        return self.call(self.vector(kind), function, *arguments, (self.vector(kind), "poison"))

    # Expressions

    @contextmanager
    def hoisting(self, is_worth_it: bool) -> Iterator[None]:
        """What the block needs, and could be computed now, is computed now."""
        place, lines = len(self.lines), list[str]()
        self._early = (lines, dict(self._known)) if is_worth_it else None
        yield
        self._early = None
        self.lines[place:place] = lines

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """What the block writes goes to the start of the function."""
        lines, self.lines = self.lines, self._cells
        yield
        self.lines = lines

    def _scalar(self, expr: Expr) -> str:
        if not self._early or expr.op in ("reduce", "pick", "symbol"):
            return super()._compute(expr)
        lines, known = self._early
        if expr not in known:
            if not all(arg in known for arg in expr.args):
                return super()._compute(expr)
            own = self.lines, self._known
            self.lines, self._known = lines, known
            known[expr] = super()._compute(expr)
            self.lines, self._known = own
        return known[expr]

    def _array(self, items: tuple[Expr, ...]) -> str:
        return "" if any(map(self.varies, items)) else super()._array(items)

    def _compute(self, expr: Expr) -> str:
        if not self.varies(expr):
            return self._scalar(expr)
        kind, args = expr.type.value, expr.args
        match expr.op:
            case "select":
                return self.choose(self.wide(args[0]), kind, self.wide(args[1]), self.wide(args[2]))
            case "pick" if len(args) <= MOST_SELECTED:
                chosen = self.wide(args[1])
                for position, item in enumerate(args[2:], 1):
                    chosen = self.choose(self.wide(apply("eq", args[0], position)), kind, self.wide(item), chosen)
                return chosen
            case "lookup" if expr.type is BOOL:
                items = self.read("i8", self.module.padded_table(expr.data), args[0])
                return self.compute(f"trunc {self.vector('i8')} {items} to {self.vector('i1')}")
            case "lookup":
                return self.read(kind, self.module.padded_table(expr.data), args[0], _idle(expr))
            case "rank":
                return self._rank(expr.data, self.wide(args[0]))
            case "sqrt":
                return self.intrinsic("sqrt", kind, self.wide(args[0]))
            case "floordiv" | "mod" if args[1].is_constant and args[0].low >= 0 < args[1].data:
                instruction = "udiv" if expr.op == "floordiv" else "urem"
                return self.compute(f"{instruction} {self.vector(kind)} {self.wide(args[0])}, {self.wide(args[1])}")
            case "quick_log" | "quick_exp" | "quick_pow":
                return self._elementary(expr)
        if not has_vector_form(expr):
            return self._lane_by_lane(expr, self.mask)
        return self._widened(OPERATIONS[expr.op, args[0].type].assembly, [self.wide(arg) for arg in args])

    def _widened(self, assembly: str, args: Sequence[str]) -> str:
        """An operation's instructions, on vectors."""
        assembly = re.sub(r"(?<![.\w])(i1|i64|double)\b(?! 0\))", lambda kind: self.vector(kind[0]), assembly)
        assembly = re.sub(r"\.(i64|f64)\b", rf".v{self.width}\1", assembly).replace(", true", ", splat (i1 true)")
        for result, function, typed in re.findall(r"call (<.*?>) @([\w.]+)\((.*)\)", assembly):
            self.module.declare(f"declare {result} @{function}({re.sub(r' ({.*?}[.w]*|0$)', '', typed)})")
        name = self.fresh()
        self.lines.append(assembly.format(*args, r=name))
        return name

    def _rank(self, table: Table, values: str) -> str:
        """A binary search in each lane."""
        kind, ints, items = table.type.value, self.vector("i64"), self.module.padded_table(table)
        test = "fcmp olt" if table.type is REAL else "icmp slt"
        count, left = "zeroinitializer", len(table.values) + 1  # the rank is one of `left` numbers from `count`
        while left > 1:
            half = left // 2
            more = self.compute(f"add {ints} {count}, {self.splat('i64', half)}")
            item = self._gathered(kind, items, self.compute(f"sub {ints} {more}, {self.splat('i64', 1)}"))
            count = self.choose(self.compute(f"{test} {self.vector(kind)} {values}, {item}"), "i64", count, more)
            left -= half
        return count

    def _elementary(self, expr: Expr) -> str:
        base, *exponent = map(self.reals, expr.args)
        if expr.op == "quick_pow":
            constant = expr.args[1].data if expr.args[1].is_constant else None
            value, uncovered = elementary.power(base, exponent[0], constant)
        else:
            value, uncovered = (elementary.log if expr.op == "quick_log" else elementary.exp)(base)
        result = self.cell(self.vector("double"), value.name)
        with self.narrowed(uncovered, is_rare=True):
            exact = Reals(self, self._lane_by_lane(expr, self.mask))
            self.store(self.vector("double"), exact.where(self.mask, value).name, result)
        return self.load(self.vector("double"), result)

    def _lane_by_lane(self, expr: Expr, mask: str) -> str:
        """The scalar code, for each active lane."""
        assert self.lane is not None
        inputs = [self.lane] if expr.op == "reduce" else [arg for arg in dict.fromkeys(expr.args) if self.varies(arg)]
        vectors = {arg: self.value(arg) for arg in inputs}
        result = self.cell(self.vector(expr.type.value), _idle(expr))
        with self.each_bit(self.bits(mask)) as position:
            known, lane = self._known, self.lane
            self._known = {key: name for key, name in known.items() if isinstance(key, Expr) and not self.varies(key)}
            self.lane = None
            for arg, vector in vectors.items():
                self.bind(arg, self.compute(f"extractelement {self.vector(arg.type.value)} {vector}, i64 {position}"))
            value = super()._compute(expr)
            self._known, self.lane = known, lane
            kind = self.vector(expr.type.value)
            inserted = f"insertelement {kind} {self.load(kind, result)}, {expr.type.value} {value}, i64 {position}"
            self.store(kind, self.compute(inserted), result)
        return self.load(self.vector(expr.type.value), result)


def _idle(expr: Expr) -> str:
    """A value for inactive lanes. It is within the expression's range, as addresses may be computed from it."""
    value = 0 if expr.low <= 0 <= expr.high else expr.low
    return f"splat ({expr.type.value} {literal(value, expr.type)})"


def has_vector_form(expr: Expr) -> bool:
    """Whether the operation is one of `OPERATIONS` whose instructions also exist for vectors."""
    operation = OPERATIONS.get((expr.op, expr.args[0].type))
    return operation is not None and not LANE_BY_LANE.search(operation.assembly)


def rising_line(index: Expr, lane: Expr, width: int) -> Line | None:
    line = line_of(index, lane, *_ends(lane, width))
    return line if line and line.slope == 1 else None


def _ends(lane: Expr, width: int) -> tuple[Expr, Expr]:
    first = _first_of(lane)
    return first, apply("min", first + (width - 1), lane.high)


def _first_of(lane: Expr) -> Expr:
    return symbol("first lane", lane.low, lane.high)
