"""Writes the loops over nodes, choices and outcomes. Subclasses say what is done at the end of each way through."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

from mdplang.compiler.composition import choice_expressions, conditions
from mdplang.compiler.factoring import Segment, Site, split
from mdplang.generated.loops.lanes import Option, is_aligned, width_of
from mdplang.generated.loops.layout import FRONT, WORD, Layout
from mdplang.generated.loops.listings import Listing, is_unrolled
from mdplang.generated.loops.vectors import MOSTLY, RARELY, VectorModule
from mdplang.ir.expressions import FALSE, ZERO, Expr, apply, constant, substitute, symbol
from mdplang.ir.program import Ending, Guard

# The words of a routine's frame. Threads take `BATCH` words of a region at a time, by adding to a shared counter.
COUNTER, LAST, BATCH, WORDS, MASKS, TIME, VALUES, OUT, POLICY = range(9)
LOWEST, HIGHEST, LARGEST, SWITCHED, DRIFT, ENDS, RADIUS = range(9, 16)  # what the routine found
SLOT, LANES = 16, 17  # the arguments of a cached site's routine
TABLES = 18  # from here, two addresses for each site: its table, and its cache's tags

DONE, FAULT = range(2)

CACHE_BYTES = 1 << 25  # for each cached site and thread
MOVED = symbol("moved", 0, 2**60)  # what a listed outcome adds to the next slot

SHORT_ROW = 2  # vectors

Known = dict[Expr, Expr]  # what to substitute for some symbols


class Routine(NamedTuple):
    address: int
    module: VectorModule  # owns the code


class Target(NamedTuple):
    """The next node, in each lane."""

    site: Site | None
    slot: Expr
    aligned: bool  # the lanes are one of the table's own vectors


def cache_lines(layout: Layout) -> int:
    """An odd number, so that no stride of a table maps all its vectors to a few lines."""
    return min(layout.words * WORD // layout.width, CACHE_BYTES // (8 * max(layout.width, 4)) - 9) | 1


class Nest:
    """One routine, `i64 f(ptr frame)`."""

    def __init__(self, time: Expr | None, layouts: dict[Site | None, Layout]) -> None:
        self.module, self.layouts = VectorModule(), layouts
        self.code = self.module.vector_function("nest", self.fail_if)
        self._words: dict[tuple[int, str], str] = {}
        if time:
            self.code.bind(time, self.word(TIME))

    def compiled(self) -> Routine:
        self.code.finish(DONE)
        return Routine(self.module.load(optimise=True)[0], self.module)

    def word(self, position: int, kind: str = "i64") -> str:
        """As it was when the routine was called."""
        if (position, kind) not in self._words:
            with self.code.at_entry():
                self._words[position, kind] = self.code.load(kind, self.place(position))
        return self._words[position, kind]

    def place(self, position: int) -> str:
        return self.code.element("i64", "%frame", position)

    def keep_extreme(self, position: int, relation: str, value: str) -> None:
        """Makes a word of the frame the lesser (`olt`) or the greater (`ogt`) of itself and a double."""
        code, place = self.code, self.place(position)
        with code.when(code.compute(f"fcmp {relation} double {value}, {code.load('double', place)}")):
            code.store("double", value, place)

    def leave_if(self, condition: str, status: int) -> None:
        with self.code.when(condition):
            self.code.finish(status)
            self.code.lines.append(f"{self.code.label()}:")

    def fail_if(self, condition: str) -> None:
        """Only a search looks for faults. After it, those in states that count are known not to occur."""

    def check(self, faults: Iterable[Expr]) -> None:
        """Likewise."""

    # Nodes

    def each_vector(
        self, layout: Layout, interior: Known | None = None, singly: bool = False
    ) -> Iterator[tuple[str, Known]]:
        """Yields the first slot of each vector of nodes in the region, with their symbols bound.

        Vectors in the `interior` get code of their own, so it also yields what to substitute in that code.
        """
        code, interior = self.code, interior or {}
        with self._each_batch() as (first, end):
            if not singly and layout.width > 1:
                yield from self._each_row(layout, interior, first, end)
                return
            with code.loop(end, first) as at, self._each_node(layout, *self._vector(WORD, at)) as slot:
                for known in self._each_side(interior):
                    yield slot, known

    @contextmanager
    def _each_batch(self) -> Iterator[tuple[str, str]]:
        """Yields where each run of the region's words that this thread gets starts and ends."""
        code, again = self.code, self.code.label()
        code.jump(again, again)
        first = code.compute(f"atomicrmw add ptr {self.word(COUNTER, 'ptr')}, i64 {self.word(BATCH)} monotonic")
        with code.when(code.compute(f"icmp slt i64 {first}, {self.word(LAST)}")):
            end = code.compute(f"add i64 {first}, {self.word(BATCH)}")
            yield first, code.call("i64", "llvm.smin.i64", ("i64", end), ("i64", self.word(LAST)))
            code.jump(again)

    def _vector(self, width: int, number: str) -> tuple[str, str]:
        """The first slot and the mask of one of the region's vectors."""
        code = self.code
        at = code.compute(f"udiv i64 {number}, {WORD // width}")
        shift = code.compute(f"and i64 {code.compute(f'mul i64 {number}, {width}')}, {WORD - 1}")
        word, mask = (
            code.compute(f"zext i32 {code.load('i32', self.word(array, 'ptr'), at)} to i64") for array in (WORDS, MASKS)
        )
        slot = code.compute(f"add i64 {code.compute(f'mul i64 {word}, {WORD}')}, {shift}")
        return slot, code.compute(f"and i64 {code.compute(f'lshr i64 {mask}, {shift}')}, {(1 << width) - 1}")

    def _each_row(self, layout: Layout, interior: Known, first: str, end: str) -> Iterator[tuple[str, Known]]:
        """What does not read the lanes is computed once for all the vectors of a row."""
        code, width, length, lane = self.code, layout.width, layout.axes[0][1], layout.lane
        assert lane
        at = code.cell("i64", code.compute(f"mul i64 {first}, {WORD // width}"))
        end = code.compute(f"mul i64 {end}, {WORD // width}")
        outer = {name: narrow for name, narrow in interior.items() if name is not lane}
        inner = {lane: interior[lane]} if lane in interior else {}
        with code.while_below(at, end, MOSTLY) as number:
            slot, _ = self._vector(width, number)
            row, done = code.compute(f"sub i64 {slot}, {self._bind_row(layout, slot)}"), code.label()
            for known in self._each_side(outer):
                with code.hoisting(length > SHORT_ROW * width), code.while_below(at, end, MOSTLY) as number:
                    slot, bits = self._vector(width, number)
                    column = code.compute(f"sub i64 {slot}, {row}")
                    with code.when(code.compute(f"icmp uge i64 {column}, {length}"), RARELY):
                        code.jump(done)
                    code.increase("i64", at, 1)
                    with (
                        code.when(code.compute(f"icmp ne i64 {bits}, 0"), MOSTLY),
                        code.across(lane, width, code.compute(f"add i64 {column}, {lane.low}"), bits),
                    ):
                        for more in self._each_side(inner if known or not outer else {}):
                            yield slot, known | more
            code.jump(done, done)

    def _each_side(self, interior: Known) -> Iterator[Known]:
        """Yields the interior's symbols in a block for what lies inside it, and then none in a block for the rest."""
        code, done = self.code, self.code.label()
        if interior:
            with code.within(interior):
                yield dict(interior)
                code.jump(done)
        with code.scope():
            yield {}
        code.jump(done, done)

    @contextmanager
    def _each_node(self, layout: Layout, first: str, mask: str) -> Iterator[str]:
        """One node of a word at a time. The outer codes are found once for all those of a row."""
        code, left = self.code, self.code.cell("i64", mask)
        with code.while_any(left) as bits:
            place = code.lowest_bit(bits)
            column = self._bind_row(layout, code.compute(f"add i64 {first}, {place}"))
            row = code.compute(f"sub i64 {place}, {column}")
            end = code.compute(f"add i64 {row}, {layout.axes[0][1] if layout.axes else 1}")
            later = code.compute(f"shl i64 -1, {code.call('i64', 'llvm.smin.i64', ('i64', end), ('i64', WORD))}")
            code.store("i64", code.compute(f"and i64 {bits}, {later}"), left)
            with code.each_bit(code.compute(f"and i64 {bits}, {code.compute(f'xor i64 {later}, -1')}")) as place:
                for position, _ in layout.axes[:1]:
                    name = layout.inputs[position]
                    code.bind(name, code.compute(f"add i64 {code.compute(f'sub i64 {place}, {row}')}, {name.low}"))
                with code.across(None, 1, "0", "1"):
                    yield code.compute(f"add i64 {first}, {place}")

    @contextmanager
    def at(self, layout: Layout, slot: str, bits: str) -> Iterator[None]:
        """The block is for the vector of nodes that starts at a slot."""
        code, first = self.code, self._bind_row(layout, slot)
        for position, _ in layout.axes[:1]:
            first = code.compute(f"add i64 {first}, {layout.inputs[position].low}")
            if not layout.lane:
                code.bind(layout.inputs[position], first)
        with code.across(layout.lane, layout.width, first, bits):
            yield

    def _bind_row(self, layout: Layout, slot: str) -> str:
        """Binds every input but the innermost, and returns the slot's place along that one."""
        code, places = self.code, []
        rest = code.compute(f"sub i64 {slot}, {FRONT}")
        for _, length in layout.axes:
            places.append(code.compute(f"urem i64 {rest}, {length}"))
            rest = code.compute(f"udiv i64 {rest}, {length}")
        for (position, _), place in zip(layout.axes[1:], places[1:], strict=True):
            code.bind(layout.inputs[position], code.compute(f"add i64 {place}, {layout.inputs[position].low}"))
        return places[0] if places else "0"

    # Choices

    def endings(self, endings: Sequence[tuple[Ending, Segment]], blocks: ExitStack, known: Known) -> Iterator[Segment]:
        """Yields each where it applies. What follows in `blocks` is for the states where none does."""
        for ending, segment in endings:
            guard = ending.guard.substituted(known)
            with self.guarded(guard):
                yield segment.substituted(known)
            blocks.enter_context(self.code.where(~guard.holds))

    @contextmanager
    def guarded(self, guard: Guard) -> Iterator[None]:
        self.check(conditions(guard.checks))
        with self.code.scope(), self.code.where(guard.holds):
            yield

    @contextmanager
    def choices(self, option: Option, needs: Sequence[Expr]) -> Iterator[None]:
        """The block is for each available choice. It computes `needs`."""
        action = replace(option.action, arguments=())
        with ExitStack() as blocks:
            blocks.enter_context(self.guarded(action.guard))
            for position, parameter in enumerate(action.parameters):
                later = replace(action, guard=Guard(), parameters=action.parameters[position:])
                self.code.hoist([*choice_expressions(later), *needs])
                loop = self._in_lanes if parameter.index is option.lane else self.counting
                blocks.enter_context(loop(parameter.index, parameter.count))
                blocks.enter_context(self.guarded(parameter.guard))
            yield

    @contextmanager
    def counting(self, index: Expr, count: Expr) -> Iterator[None]:
        """The block is for each value of `index` below `count`, in the lanes that have so many."""
        code, count = self.code, apply("min", count, index.high + 1)
        if code.varies(count):
            turns = code.reduced("smax", "i64", code.choose(code.mask, "i64", code.value(count), "zeroinitializer"))
        else:
            turns = code.value(count)
        with code.loop(turns) as position:
            code.bind(index, position)
            with code.where(apply("lt", index, count)) if code.varies(count) else code.scope():
                yield

    @contextmanager
    def _in_lanes(self, index: Expr, count: Expr) -> Iterator[None]:
        code, width = self.code, width_of(index)
        total = code.value(apply("min", count, index.high + 1))
        with code.loop(code.compute(f"sdiv i64 {code.compute(f'add i64 {total}, {width - 1}')}, {width}")) as part:
            first = code.compute(f"mul i64 {part}, {width}")
            left = code.call("i64", "llvm.smin.i64", ("i64", code.compute(f"sub i64 {total}, {first}")), ("i64", width))
            with code.across(index, width, first, code.compute(f"sub i64 {code.compute(f'shl i64 1, {left}')}, 1")):
                yield

    # Outcomes

    def outcomes(self, segment: Segment, needs: Sequence[Expr]) -> Iterator[tuple[Expr, Segment]]:
        """Yields the weight of each possible outcome of the first draw, and what follows it."""
        code, draw, rest = self.code, segment.draws[0], replace(segment, draws=segment.draws[1:])
        if is_unrolled(segment):
            for outcome in range(draw.count.data):
                known = {draw.index: constant(outcome)}
                [weight] = substitute([draw.weight], known)
                if (possible := apply("lt", 0.0, weight)) is not FALSE:
                    with code.where(possible):
                        yield weight, rest.substituted(known)
            return
        code.hoist(needs)
        with self.counting(draw.index, draw.count), code.where(apply("lt", 0.0, draw.weight)):
            yield draw.weight, rest

    def needs(
        self, segment: Segment, listing: Listing | None, own: Callable[[Segment], Iterable[Expr]]
    ) -> Sequence[Expr]:
        """What following a segment reads, so that its parts can move out of loops. `own` gives the routine's share."""
        slot = self.target(segment, listing).slot
        if listing:
            return [*own(split(segment, 0)[0]), listing.key, slot]
        drawn = [expr for draw in segment.draws for expr in (draw.count, draw.weight)]
        return [*own(segment), *drawn, slot, segment.stop]

    def target(self, segment: Segment, listing: Listing | None = None) -> Target:
        layout, drawn = self.layouts[segment.site], listing.drawn if listing else ()
        codes = {position: code for position, code in enumerate(segment.outputs) if position not in drawn}
        varying = [position for position, code in codes.items() if self.code.varies(code)]
        aligned = varying == [layout.innermost] and is_aligned(
            layout, codes[varying[0]], self.code.lane, self.code.width
        )
        return Target(segment.site, layout.offset(codes) + FRONT + (MOVED if listing else ZERO), aligned)

    # Caches

    def table(self, site: Site, tags: bool = False) -> str:
        return self.word(TABLES + 2 * site.number + tags, "ptr")

    def cache_line(self, site: Site, first: str) -> str:
        """Of the site's vector that starts at a slot."""
        layout = self.layouts[site]
        return self.code.compute(
            f"urem i64 {self.code.compute(f'udiv i64 {first}, {layout.width}')}, {cache_lines(layout)}"
        )

    def cached_vectors(self, target: Target) -> Iterator[tuple[str, str | None, str | None]]:
        """Yields the first slot of each of the site's vectors that is needed. Unless all of it is, then also the
        place in it, and the lane that needs it, or None for all."""
        assert target.site
        code, width = self.code, self.layouts[target.site].width
        if target.aligned:
            line = code.line(target.slot)
            assert line
            yield code.value(line.first), None, None
            return
        with ExitStack() as blocks:
            lane = None
            if code.varies(target.slot):
                slots = code.spilled("i64", code.value(target.slot))
                lane = blocks.enter_context(code.each_bit(code.bits(code.mask)))
                slot = code.load("i64", slots, lane)
            else:
                slot = code.value(target.slot)
            yield code.compute(f"and i64 {slot}, {-width}"), code.compute(f"and i64 {slot}, {width - 1}"), lane

    def call_site(self, routine: Routine, slot: str, lanes: str) -> str:
        self.code.store("i64", slot, self.place(SLOT))
        self.code.store("i64", lanes, self.place(LANES))
        return self.code.compute(f"call i64 inttoptr (i64 {routine.address} to ptr)(ptr %frame)")
