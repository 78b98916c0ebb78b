"""Fills the listings of a plan, and writes the loops that read them."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mdplang.compiler.assembly import invoke, literal
from mdplang.compiler.factoring import Segment, split
from mdplang.generated.loops.elementary import Reals
from mdplang.generated.loops.layout import FRONT, combinations
from mdplang.generated.loops.listings import Listing
from mdplang.generated.loops.nests import DONE, FAULT, MOVED, TABLES, Nest
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.vectors import WIDEST
from mdplang.ir.expressions import FALSE, Expr, apply, constant
from mdplang.ir.operations import REAL

TURNS_FOR_AN_ENTRY = 4  # if so few outcomes merge that a long listing has more entries than this allows, it keeps none
REWARD, STOPPING, DRIFT = range(3)  # for each key. The drift bounds the error of a sum; it is infinite at a fault


class Lists(NamedTuple):
    first: np.ndarray  # entry, for each key and one past the last
    facts: np.ndarray  # for each key
    moved: np.ndarray  # for each entry: what its outcome adds to the slot
    probability: np.ndarray


class Outcomes:
    """The listings of a plan, each made when it is first needed."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._lists: dict[tuple, Lists | None] = {}

    def listed(self, nest: Nest, segment: Segment, lane: Expr | None) -> Listed | None:
        listing = self.plan.listed(segment)
        return None if listing is None or lane in listing.key.symbols else self._filled(nest, listing, True)

    def rewards(self, nest: Nest, segment: Segment) -> Listed | None:
        """A listing that may have no entries, but has the expected rewards."""
        listing = self.plan.listed(segment)
        return None if listing is None or not listing.segment.terms else self._filled(nest, listing, False)

    def _filled(self, nest: Nest, listing: Listing, with_entries: bool) -> Listed | None:
        name = listing[1:], with_entries  # equal listings are one, whatever gives their keys
        if name not in self._lists:
            self._lists[name] = _Lister(self.plan, listing, with_entries).lists()
        lists = self._lists[name]
        return None if lists is None else Listed(nest, listing, lists)


class Listed(NamedTuple):
    nest: Nest
    listing: Listing
    lists: Lists

    def fact(self, which: int) -> str:
        code = self.nest.code
        return code.load("double", code.module.address(self.lists.facts), code.value(self.listing.key * 3 + which))

    def facts(self, which: int) -> Reals:
        """In each lane."""
        code = self.nest.code
        return Reals(code, code.read("double", code.module.address(self.lists.facts), self.listing.key * 3 + which))

    def each_entry(self, sums: int = 1) -> Iterator[tuple[int, str]]:
        """Yields the probability of each entry, with `MOVED` bound, and which of several sums it should go to.
        Each addition waits for the one before, so several sums are quicker than one."""
        code, key = self.nest.code, self.listing.key
        first, _, moved, probability = map(code.module.address, self.lists)
        begin, end = (code.load("i64", first, code.value(key + side)) for side in (0, 1))
        rounds = code.compute(f"udiv i64 {code.compute(f'sub i64 {end}, {begin}')}, {sums}")

        def entry(which: int, place: str) -> Iterator[tuple[int, str]]:
            with code.scope():
                code.bind(MOVED, code.load("i64", moved, place))
                yield which, code.load("double", probability, place)

        def after(count: str, more: int = 0) -> str:
            return code.compute(
                f"add i64 {code.compute(f'mul i64 {count}, {sums}')}, {code.compute(f'add i64 {begin}, {more}')}"
            )

        with code.loop(rounds) as turn:
            for which in range(sums):
                yield from entry(which, after(turn, which))
        if sums > 1:
            with code.loop(end, after(rounds)) as place:
                yield from entry(0, place)


class _Lister(Nest):
    def __init__(self, plan: Plan, listing: Listing, with_entries: bool) -> None:
        super().__init__(None, plan.layouts)
        self.listing, code = listing, self.code
        keys = combinations(listing.keys.inputs)
        self.room = min(listing.most_entries, listing.most_turns // TURNS_FOR_AN_ENTRY) if with_entries else 0
        self.arrays = Lists(
            np.zeros(keys + 1, np.int64),
            np.zeros((keys + WIDEST, 3)),
            np.empty(self.room, np.int64),
            np.empty(self.room),
        )
        self.first, facts, self.moved, self.probability = map(self.module.address, self.arrays)
        self.entries, self.turns = code.cell("i64", 0), code.cell("i64", 0)
        with code.loop(keys) as key, self.at(listing.keys, code.compute(f"add i64 {key}, {FRONT}"), "1"):
            self.facts = [code.cell("double", "0.0") for _ in (REWARD, STOPPING, DRIFT)]
            self.total, self.faulty = code.cell("double", "-1.0"), code.cell("i1", 0)
            self.own_first, turns_before = code.load("i64", self.entries), code.load("i64", self.turns)
            self._follow(listing.segment, constant(1.0))
            self._settle_drift(code.compute(f"sub i64 {code.load('i64', self.turns)}, {turns_before}"))
            row = code.row("double", facts, key, 3)
            for which, fact in enumerate(self.facts):
                code.store("double", code.load("double", fact), row, which)
            code.store("i64", code.load("i64", self.entries), self.first, code.compute(f"add i64 {key}, 1"))

    def lists(self) -> Lists | None:
        """None if they are too long after all."""
        routine = self.compiled()
        return self.arrays if invoke(routine.address, np.zeros(TABLES, np.int64)) == DONE else None

    def fail_if(self, condition: str) -> None:
        self.leave_if(condition, FAULT)

    def check(self, faults: Iterable[Expr]) -> None:
        for fault in faults:
            with self.code.where(fault):
                self.code.store("i1", 1, self.faulty)

    def _follow(self, segment: Segment, chance: Expr) -> None:
        code = self.code
        now, later = split(segment, 0)
        self.check(now.faults)
        for _, amount in now.terms:
            code.increase("double", self.facts[REWARD], code.value(chance * amount))
        code.increase("i64", self.turns, 1)
        self.fail_if(code.compute(f"icmp sgt i64 {code.load('i64', self.turns)}, {2 * self.listing.most_turns}"))
        if segment.draws:
            for weight, rest in self.outcomes(later, later.expressions()):
                # A possible outcome stays possible, however small its probability.
                self._follow(rest, weight if chance.is_constant and chance.data == 1 else _product(chance, weight))
            return
        code.increase("double", self.total, code.value(chance))
        with code.where(segment.stop):
            code.increase("double", self.facts[STOPPING], code.value(chance))
        with code.where(~segment.stop if self.room else FALSE):
            codes = dict(zip(self.listing.drawn, segment.outputs, strict=True))
            self._add_entry(code.value(self.layouts[segment.site].offset(codes)), code.value(chance))

    def _add_entry(self, moved: str, chance: str) -> None:
        """Outcomes that merge mostly come in a run, as when every demand above the stock empties it."""
        code = self.code
        entry, merged = code.load("i64", self.entries), code.label()
        with code.when(code.compute(f"icmp sgt i64 {entry}, {self.own_first}")):
            last = code.compute(f"sub i64 {entry}, 1")
            with code.when(code.compute(f"icmp eq i64 {code.load('i64', self.moved, last)}, {moved}")):
                code.increase("double", code.element("double", self.probability, last), chance)
                code.jump(merged)
        self.fail_if(code.compute(f"icmp sge i64 {entry}, {self.room}"))
        code.store("i64", moved, self.moved, entry)
        code.store("double", chance, self.probability, entry)
        code.increase("i64", self.entries, 1)
        code.jump(merged, merged)

    def _settle_drift(self, turns: str) -> None:
        code = self.code
        off = code.compute(f"call double @llvm.fabs.f64(double {code.load('double', self.total)})")
        additions = code.compute(f"sitofp i64 {turns} to double")
        rounding = code.compute(f"fmul double {additions}, {literal(2 * sys.float_info.epsilon, REAL)}")
        drift = code.compute(f"fadd double {off}, {rounding}")
        faulty, infinity = code.load("i1", self.faulty), literal(math.inf, REAL)
        code.store("double", code.compute(f"select i1 {faulty}, double {infinity}, double {drift}"), self.facts[DRIFT])


def _product(chance: Expr, weight: Expr) -> Expr:
    return apply("max", chance * weight, sys.float_info.min)
