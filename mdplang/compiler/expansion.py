"""Generates the functions that expand nodes: given keys, they write rows whose entries are keys again."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from mdplang.arrays import ENDED
from mdplang.arrays.states import key_bits, key_words, lay_out
from mdplang.compiler import frame
from mdplang.compiler.assembly import Module, invoke, literal
from mdplang.compiler.composition import Composed
from mdplang.compiler.factoring import INLINE_OUTCOMES, Factoring, Segment, Site
from mdplang.compiler.labels import GOAL, LabelKeys
from mdplang.compiler.liveness import Encoding
from mdplang.compiler.reuse import SharedModule
from mdplang.compiler.shapes import shape_of
from mdplang.compiler.walk import Walk, level
from mdplang.ir.expressions import FALSE, TRUE, Expr, constant
from mdplang.ir.operations import REAL
from mdplang.ir.program import Ending
from mdplang.support.native import require_memory

STATES, CHANCES, HORIZON, START = range(4)  # the functions
TO_STATE, TO_CHANCE, TO_END = range(3)  # where an entry leads

CANCELLED = 2.0**-50
"""A sum of rewards this small beside its terms is rounding, and is 0: a fair bet must not become a paying loop."""


class Fault(Exception):
    """A check failed in a state where it may not count. Exploring tells whether it does."""


class Batch(NamedTuple):
    """What one call of a function writes. Node, row and entry numbers count from the start of the call."""

    frame: np.ndarray
    rows_end: np.ndarray  # for each node
    entries_end: np.ndarray  # for each row
    amounts: np.ndarray  # for each row and channel
    label: np.ndarray  # a key for each row of a state
    leads: np.ndarray  # for each entry
    key: np.ndarray
    probability: np.ndarray


class Expander:
    def __init__(self, model: Composed) -> None:
        self.model = model
        self.factoring = Factoring(model)
        self.labels = LabelKeys(model.program.actions)
        sites = self.factoring.sites
        self.site_field = lay_out([(0, max(len(sites) - 1, 0))])[0]
        self.site_fields = {
            site: lay_out([(0, len(sites) - 1), *(Encoding(name).range for name in site.inputs)]) for site in sites
        }
        self.state_words = key_words(model.fields)
        self.chance_words = max(map(key_words, self.site_fields.values()), default=1)
        self.chance_bits = max(map(key_bits, self.site_fields.values()), default=0)
        self.key_words = max(self.state_words, self.chance_words)
        self._module = SharedModule()
        self._frame_words = self._module.write_once(shape_of(model, self.factoring, self.labels), self._write)
        self.addresses = np.array(self._module.load(optimise=False), np.int64)

    def _write(self) -> int:
        """Returns the words that a frame needs."""
        model = self.model
        writers = [_Writer(self, self._module, name) for name in ("states", "chances", "horizon", "start")]
        writers[STATES].states(model.endings, with_actions=True)
        writers[CHANCES].chances(self.factoring.sites)
        untimed_horizon = model.time is not None and not model.timed
        writers[HORIZON].states((*model.endings, model.final) if untimed_horizon else (), with_actions=False)
        writers[START].start()
        return frame.TRAIL + max(writer.most_loops for writer in writers)

    def has_run(self, seconds: float) -> None:
        """Optimises the code once the time spent in it would have paid for that."""
        code = self._module.code
        code.seconds += seconds
        if not code.is_optimised and code.seconds > self._module.seconds_to_optimise:
            self.addresses[:] = self._module.load(optimise=True)

    def batch(self, room: int) -> Batch:
        """Buffers for up to `room` rows and as many entries."""
        batch = Batch(
            np.zeros(self._frame_words, np.int64),
            np.empty(room, np.int32),
            np.empty(room, np.int32),
            np.empty((room, self.model.channels)),
            np.zeros((room, self.labels.words), np.int64),
            np.empty(room, np.uint8),
            np.empty((room, self.key_words), np.int64),
            np.empty(room),
        )
        batch.frame[frame.ROW_ROOM] = batch.frame[frame.ENTRY_ROOM] = room
        batch.frame[frame.CONSTANTS] = self._module.constants
        batch.frame[frame.BUFFERS : frame.BUFFERS + len(batch) - 1] = [array.ctypes.data for array in batch[1:]]
        return batch

    def expand(self, function: int, keys: np.ndarray, batch: Batch) -> int:
        """Expands as many of the nodes as fit, which the frame's NODE then counts, and returns the status."""
        batch.frame[: frame.LAST + 1] = keys.ctypes.data, 0, len(keys)
        return invoke(int(self.addresses[function]), batch.frame)

    def expand_all(self, function: int, keys: np.ndarray, room: int, what: str) -> Iterator[tuple[Batch, int]]:
        """Yields each batch and the number of its nodes. `what` names the nodes' outcomes, if memory runs short."""
        batch = self.batch(room)
        while len(keys):
            if self.expand(function, keys, batch) > frame.FULL:
                raise Fault
            if count := int(batch.frame[frame.NODE]):
                yield batch, count
                keys = keys[count:]
            else:  # one node has more entries than there is room for
                require_memory(4 * sum(array.nbytes for array in batch), what)
                batch = self.batch(4 * len(batch.key))


class _Writer(Walk):
    def __init__(self, expander: Expander, module: Module, name: str) -> None:
        super().__init__(module, name, expander.model)
        self.expander = expander
        self.out = SimpleNamespace(**dict(zip(Batch._fields[1:], self.buffers(len(Batch._fields) - 1), strict=True)))
        self.row_room, self.entry_room = self.word(frame.ROW_ROOM), self.word(frame.ENTRY_ROOM)
        self.rows, self.entries = self.code.cell("i64", 0), self.code.cell("i64", 0)
        self.state: tuple[list[str], list[Expr]] | None = None

    def states(self, endings: Sequence[Ending], with_actions: bool) -> None:
        code, factoring, labels = self.code, self.expander.factoring, self.expander.labels

        def choice(number: int) -> None:
            self.row(factoring.actions[number], lambda: code.pack(*labels.codes[number]))

        def ending(number: int) -> None:
            self.row(factoring.endings[number], lambda: [str(GOAL if endings[number].goal else ENDED)])

        with self.each_node(self.expander.state_words) as key:
            if endings or with_actions:
                self.state = code.unpack(key, self.model.fields, self.model.state), self.model.state
                before = code.load("i64", self.rows)
                self.endings(endings, ending)
            if with_actions:
                needs = [[*each.expressions(), *labels.codes[n][0]] for n, each in enumerate(factoring.actions)]
                self.actions(
                    choice, needs, lambda: code.compute(f"icmp eq i64 {code.load('i64', self.rows)}, {before}")
                )
            self.end_node()

    def chances(self, sites: Sequence[Site]) -> None:
        code = self.code
        with self.each_node(self.expander.chance_words) as key:
            number = code.compute(f"and i64 {code.load('i64', key)}, {(1 << self.expander.site_field.bits) - 1}")
            blocks = {site: code.label() for site in sites}
            cases = " ".join(f"i64 {site.number}, label %{block}" for site, block in blocks.items())
            code.lines += [f"switch i64 {number}, label %{self.done} [{cases}]", f"{code.label()}:"]
            for site, block in blocks.items():
                code.jump(self.done, block)
                with code.scope():
                    code.unpack(key, self.expander.site_fields[site][1:], site.inputs)
                    self.row(site.segment, None)
            self.end_node()

    def start(self) -> None:
        segment = self.expander.factoring.start
        with self.each_node(1):
            with self.choices(self.model.start, segment.expressions()):
                self.row(segment, None)
            self.end_node()

    def end_node(self) -> None:
        code = self.code
        code.jump(self.done, self.done)
        self._store_count(self.rows, self.out.rows_end, code.compute(f"sub i64 {self.node}, {self.first}"))

    def _store_count(self, cell: str, array: str, index: str) -> None:
        self.code.store("i32", self.code.compute(f"trunc i64 {self.code.load('i64', cell)} to i32"), array, index)

    def row(self, segment: Segment, label: Callable[[], list[str]] | None) -> None:
        code, out = self.code, self.out
        row, first_entry = code.load("i64", self.rows), code.load("i64", self.entries)
        self.leave_if(code.compute(f"icmp sge i64 {row}, {self.row_room}"), frame.FULL)
        if label:
            self.store_key(label(), out.label, row, self.expander.labels.words)
        channels = range(self.model.channels)
        totals = [code.cell("double", "0.0") for _ in channels]
        sizes = [code.cell("double", "0.0") if _may_cancel(segment, channel) else None for channel in channels]
        indices = [draw.index for draw in segment.draws]
        with ExitStack() as blocks:
            chance = "1.0"
            for depth, draw in enumerate((*segment.draws, None)):
                self.check(fault for fault in segment.faults if level(fault, indices) == depth)
                for channel, amount in segment.terms:
                    if level(amount, indices) == depth:
                        self._earn(amount, chance, totals[channel], sizes[channel])
                if draw:
                    code.hoist(segment.expressions())
                    blocks.enter_context(self.at(draw.index, blocks.enter_context(code.loop(code.value(draw.count)))))
                    weight = code.value(draw.weight)
                    if not draw.weight.low > 0:
                        blocks.enter_context(code.when(code.compute(f"fcmp ogt double {weight}, 0.0")))
                    chance = self._product(chance, weight)
            self._entry(segment, chance, first_entry)
        amounts = code.row("double", out.amounts, row, self.model.channels)
        for channel, total in enumerate(totals):
            code.store("double", self._settled(total, sizes[channel]), amounts, channel)
        self._store_count(self.entries, out.entries_end, row)
        code.store("i64", code.compute(f"add i64 {row}, 1"), self.rows)

    def _product(self, chance: str, weight: str) -> str:
        """A possible outcome stays possible, however small its probability."""
        if chance == "1.0":
            return weight
        product, least = self.code.compute(f"fmul double {chance}, {weight}"), literal(sys.float_info.min, REAL)
        tiny = self.code.compute(f"fcmp olt double {product}, {least}")
        return self.code.compute(f"select i1 {tiny}, double {least}, double {product}")

    def _earn(self, amount: Expr, chance: str, total: str, size: str | None) -> None:
        code = self.code
        value = code.value(amount) if chance == "1.0" else code.compute(f"fmul double {chance}, {code.value(amount)}")
        code.increase("double", total, value)
        if size:
            code.increase("double", size, code.compute(f"call double @llvm.fabs.f64(double {value})"))

    def _settled(self, total: str, size: str | None) -> str:
        code, value = self.code, self.code.load("double", total)
        if size is None:
            return value
        noise = code.compute(f"fmul double {code.load('double', size)}, {literal(CANCELLED, REAL)}")
        small = code.compute(f"fcmp olt double {code.compute(f'call double @llvm.fabs.f64(double {value})')}, {noise}")
        return code.compute(f"select i1 {small}, double 0.0, double {value}")

    def _entry(self, segment: Segment, chance: str, first_entry: str) -> None:
        code, out = self.code, self.out
        leads, words = self._destination(segment)
        entry, merged = code.load("i64", self.entries), code.label()
        if math.prod(draw.count.high for draw in segment.draws) > INLINE_OUTCOMES:
            # Outcomes that merge mostly come in a run, as when every demand above the stock empties it.
            with code.when(code.compute(f"icmp sgt i64 {entry}, {first_entry}")):
                last = code.compute(f"sub i64 {entry}, 1")
                key = code.row("i64", out.key, last, self.expander.key_words)
                same = [code.compute(f"icmp eq i64 {code.load('i64', key, at)}, {w}") for at, w in enumerate(words)]
                same.append(code.compute(f"icmp eq i8 {code.load('i8', out.leads, last)}, {leads}"))
                with code.when(code.combine(lambda a, b: f"and i1 {a}, {b}", same)):
                    code.increase("double", code.element("double", out.probability, last), chance)
                    code.jump(merged)
        self.leave_if(code.compute(f"icmp sge i64 {entry}, {self.entry_room}"), frame.FULL)
        code.store("i8", leads, out.leads, entry)
        self.store_key(words, out.key, entry, self.expander.key_words)
        code.store("double", chance, out.probability, entry)
        code.store("i64", code.compute(f"add i64 {entry}, 1"), self.entries)
        code.jump(merged, merged)

    def _destination(self, segment: Segment) -> tuple[str, list[str]]:
        if segment.site:
            fields = self.expander.site_fields[segment.site]
            return str(TO_CHANCE), self.code.pack([constant(segment.site.number), *segment.outputs], fields)
        if segment.stop is TRUE:
            return str(TO_END), []
        words = self.code.pack(segment.outputs, self.model.fields, self.state)
        if segment.stop is FALSE:
            return str(TO_STATE), words
        return self.code.compute(f"select i1 {self.code.value(segment.stop)}, i8 {TO_END}, i8 {TO_STATE}"), words


def _may_cancel(segment: Segment, channel: int) -> bool:
    amounts = [amount for own, amount in segment.terms if own == channel]
    return any(amount.low < 0 for amount in amounts) and any(amount.high > 0 for amount in amounts)
