"""The routines that compute values: the Bellman backup of the states, and the expectation at each site.

A choice's expected reward is summed apart from the values that it leads to. So the reward is the same number in every
sweep, and only the sum over the values has a rounding error that the bounds must allow for.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

import numpy as np

from mdplang.compiler.factoring import Segment, Site, split
from mdplang.generated.choices import radices
from mdplang.generated.loops import nests
from mdplang.generated.loops.elementary import Reals
from mdplang.generated.loops.lanes import Option, register_lanes, width_of
from mdplang.generated.loops.layout import END
from mdplang.generated.loops.nests import Known, Nest, Routine, Target
from mdplang.generated.loops.outcomes import REWARD, STOPPING, Outcomes
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.vectors import RARELY, VectorFunction
from mdplang.ir.expressions import FALSE, TRUE, ZERO, Expr, apply, constant, symbol
from mdplang.solvers.proofs.rounding import TIE

Kind = Literal["greedy", "values", "policy", "final"]  # "values" is greedy, but keeps no choices

DAMPING = 0.9  # the share of a step that `run_ahead` takes where there is no discount
NONE_YET = 2**31 - 1  # in place of a choice
NOTHING = constant(-0.0)  # adding it changes no number, so the optimiser drops the addition


def policy_type(plan: Plan) -> np.dtype:
    """The narrowest that holds every choice, as sweeps of simple models wait for memory."""
    return np.min_scalar_type(-plan.firsts[-1])


class Best:
    """In each lane, the first choice so far that is best as far as rounding can tell."""

    def __init__(self, code: VectorFunction, unset: float, wanted: str | None = None) -> None:
        """Lanes outside the mask `wanted` are never read, so they may take any choice."""
        self._wanted = wanted
        self.code, self._reals, self._ints = code, code.vector("double"), code.vector("i32")
        self._value = code.cell(self._reals, code.wide(constant(unset)))
        self._bar = code.cell(self._reals, code.wide(constant(math.nan)))  # which a later choice must pass
        self._choice = code.cell(self._ints, code.splat("i32", NONE_YET))

    @property
    def value(self) -> Reals:
        return Reals(self.code, self.code.load(self._reals, self._value))

    @property
    def choice(self) -> str:
        return self.code.load(self._ints, self._choice)

    @property
    def none_yet(self) -> str:
        return self.code.compute(f"icmp eq {self._ints} {self.choice}, {self.code.splat('i32', NONE_YET)}")

    def offer(self, worth: Reals, choice: str) -> None:
        code = self.code
        bar = Reals(code, code.load(self._reals, self._bar))
        better = worth.test("ugt", bar)
        better = better if code.mask == self._wanted else code.active(better)
        code.store(self._reals, worth.where(better, self.value).name, self._value)
        code.store(self._reals, worth.call("fabs").call("fmuladd", TIE, worth).where(better, bar).name, self._bar)
        code.store(self._ints, code.choose(better, "i32", choice, self.choice), self._choice)

    def of_all_lanes(self) -> tuple[str, str]:
        """The greatest value, and the first choice that ties with it."""
        code, value = self.code, self.value
        greatest = code.reduced("fmax", "double", value.name)
        top = Reals(code, code.splat("double", greatest))
        ties = value.test("oge", top.call("fabs").call("fmuladd", -TIE, top).call("minnum", top))
        return greatest, code.reduced("umin", "i32", code.choose(ties, "i32", self.choice, code.splat("i32", NONE_YET)))


class Backup(Nest):
    def __init__(self, plan: Plan, outcomes: Outcomes, site_routine: Callable[[Site], Routine]) -> None:
        super().__init__(plan.model.time, plan.layouts)
        self.plan, self.listings, self.site_routine = plan, outcomes, site_routine

    def states(self, kind: Kind) -> Routine:
        code, plan, layout = self.code, self.plan, self.layouts[None]
        singly = self.is_done_singly(kind)
        with code.across(None, 1 if singly else layout.width, "0", "0"):
            is_for_ever = plan.model.time is None and not plan.is_ordered
            report = _Report(self, with_changes=is_for_ever and kind != "values")
            interior = None if singly or kind == "final" else plan.interior(None)
            for slot, known in self.each_vector(layout, interior, singly):
                best = Best(code, math.nan, wanted=code.mask)
                with ExitStack() as blocks:
                    for segment in self.endings([*plan.endings, *[plan.final] * (kind == "final")], blocks, known):
                        self._offer(best, segment, ZERO)
                    if kind != "final":
                        self.decide(best, kind, slot, known)
                value = best.value + 0.0
                if kind != "values" or not is_for_ever:
                    report.note_state(value, slot)
                elif plan.discount == 1:
                    before = Reals(code, code.load_lanes("double", self.word(nests.VALUES, "ptr"), slot))
                    value = (value - before).call("fmuladd", DAMPING, before)
                code.store_lanes("double", value.name, self.word(nests.OUT, "ptr"), slot)
                if kind == "greedy":
                    self._store_choice(best.choice, slot, report)
            report.finish()
        return self.compiled()

    def site(self, site: Site) -> Routine:
        code, layout = self.code, self.layouts[site]

        def fill(place: str, known: Known) -> None:
            value = self._worth(site.segment.substituted(known))
            if any(other.segment.terms for other in self.plan.sites):  # else it is a mean of states' values
                report.note_size(value)
            code.store_lanes("double", value.name, self.table(site), place)

        with code.across(None, layout.width, "0", "0"):
            report = _Report(self, with_changes=False)
            if site in self.plan.cached:
                with self.at(layout, self.word(nests.SLOT), "-1"):
                    fill(code.compute(f"mul i64 {self.cache_line(site, self.word(nests.SLOT))}, {layout.width}"), {})
            else:
                for slot, known in self.each_vector(layout, self.plan.interior(site)):
                    fill(slot, known)
            report.finish()
        return self.compiled()

    # Choices

    def is_done_singly(self, kind: Kind) -> bool:
        """Whether the states go one at a time, even where the table has lanes."""
        return kind == "policy" and not self.plan.has_few_choices

    def decide(self, best: Best, kind: Kind, slot: str, known: Known) -> None:
        if self.is_done_singly(kind):
            self.follow(best, slot)
        else:
            self.choose(best, self._chosen(slot) if kind == "policy" else None, known)

    def _offer(self, best: Best, segment: Segment, choice: Expr) -> None:
        best.offer(self._worth(segment), self._as_i32(choice))

    def _as_i32(self, choice: Expr) -> str:
        return self.code.compute(
            f"trunc {self.code.vector('i64')} {self.code.wide(choice)} to {self.code.vector('i32')}"
        )

    def choose(self, best: Best, chosen: str | None, known: Known) -> None:
        """Offers every choice, or in each lane only the `chosen` one."""
        code = self.code
        for option in (option.substituted(known) for option in self.plan.options):
            with code.narrowed(best.none_yet) if option.action.fallback and chosen is None else ExitStack():
                if chosen is None:
                    self.offer_all(best, option)
                else:
                    self._offer_chosen(best, option, chosen)

    def offer_all(self, best: Best, option: Option) -> None:
        if option.lane:
            self.offer_in_lanes(best, option)
        else:
            with self.choices(option, self._needs(option.segment, self.code.lane)):
                self._offer(best, option.segment, option.choice)

    def offer_in_lanes(self, best: Best, option: Option) -> str:
        """Returns the option's own best choice."""
        code, width = self.code, width_of(option.lane)
        with code.across(None, width, "0", "0"):
            lanes = Best(code, -math.inf)
        with self.choices(option, self._needs(option.segment, option.lane)):
            self._offer(lanes, option.segment, option.choice)
        with code.across(None, width, "0", "0"):
            value, choice = lanes.of_all_lanes()
        with code.when(code.compute(f"icmp ne i32 {choice}, {NONE_YET}")):
            best.offer(Reals(code, code.splat("double", value)), code.splat("i32", choice))
        return choice

    def _offer_chosen(self, best: Best, option: Option, chosen: str) -> None:
        code = self.code
        with self.choices(Option(option.action, option.segment, option.choice), ()):
            same = code.compute(f"icmp eq {code.vector('i32')} {chosen}, {self._as_i32(option.choice)}")
            with code.narrowed(same):
                self._offer(best, option.segment, option.choice)

    def follow(self, best: Best, slot: str) -> None:
        """Goes straight to the choice of one state."""
        code, chosen, firsts = self.code, symbol("chosen", -1, NONE_YET), self.plan.firsts
        code.bind(
            chosen, code.compute(f"sext i32 {code.compute(f'bitcast <1 x i32> {self._chosen(slot)} to i32')} to i64")
        )
        for number, option in enumerate(self.plan.actions):
            with code.where(apply("le", firsts[number], chosen) & apply("lt", chosen, firsts[number + 1])):
                rest = code.value(chosen - firsts[number])
                for parameter, radix in reversed(
                    list(zip(option.action.parameters, radices(option.action), strict=True))
                ):
                    code.bind(parameter.index, code.compute(f"urem i64 {rest}, {radix}"))
                    rest = code.compute(f"udiv i64 {rest}, {radix}")
                self._offer(best, option.segment, chosen)

    @property
    def _policy_kind(self) -> str:
        return f"i{8 * policy_type(self.plan).itemsize}"

    def _chosen(self, slot: str) -> str:
        code, kind = self.code, self._policy_kind
        stored = code.load_lanes(kind, self.word(nests.POLICY, "ptr"), slot)
        return stored if kind == "i32" else code.compute(f"sext {code.vector(kind)} {stored} to {code.vector('i32')}")

    def _store_choice(self, choice: str, slot: str, report: _Report) -> None:
        code, kind = self.code, self._policy_kind
        if report.with_changes:
            report.note_switches(code.compute(f"icmp ne {code.vector('i32')} {choice}, {self._chosen(slot)}"))
        narrow = (
            choice if kind == "i32" else code.compute(f"trunc {code.vector('i32')} {choice} to {code.vector(kind)}")
        )
        code.store_lanes(kind, narrow, self.word(nests.POLICY, "ptr"), slot)

    # Outcomes

    def _needs(self, segment: Segment, lane: Expr | None, may_be_listed: bool = True) -> Sequence[Expr]:
        listed = self.listings.listed(self, segment, lane) if may_be_listed else None
        return self.needs(segment, listed and listed.listing, _rewards)

    def _worth(self, segment: Segment) -> Reals:
        reward, later = self._expected(segment)
        if segment.site:
            return reward + later
        return later.call("fmuladd", self.plan.discount, reward) if self.plan.discount else reward

    def _expected(self, segment: Segment) -> tuple[Reals, Reals]:
        """The reward, and the value of where the segment leads."""
        code, (now, later) = self.code, split(segment, 0)
        reward = code.reals(_total(now))
        if not segment.draws:
            return reward, self._next_value(segment)
        rewards, values = _Sum(code, reward), _Sum(code, code.reals(NOTHING))
        if listed := self.listings.listed(self, segment, code.lane):
            if later.terms:
                rewards.add(1.0, listed.facts(REWARD))
            if segment.stop is not FALSE:
                values.add(listed.facts(STOPPING), self._end_value())
            target = self.target(segment, listed.listing)
            code.hoist([target.slot])
            sums = [values, *(_Sum(code, code.reals(NOTHING)) for _ in range(code.width <= 2 * register_lanes()))]
            for which, probability in listed.each_entry(len(sums)):
                sums[which].add(Reals(code, code.splat("double", probability)), self._read(target))
            for other in sums[1:]:
                values.add(1.0, other.total)
        else:
            if listed := self.listings.rewards(self, segment):
                rewards.add(1.0, listed.facts(REWARD))
                later = replace(later, terms=())
            for weight, rest in self.outcomes(later, self._needs(later, code.lane, may_be_listed=False)):
                earned, value = self._expected(rest)
                if any(not (amount.is_constant and amount.data == 0) for _, amount in rest.terms):
                    rewards.add(code.reals(weight), earned)
                values.add(code.reals(weight), value)
        return rewards.total, values.total

    def _end_value(self) -> Reals:
        return Reals(self.code, self.code.read("double", self.word(nests.VALUES, "ptr"), constant(END)))

    def _next_value(self, segment: Segment) -> Reals:
        if segment.stop is TRUE:
            return self._end_value()
        value = self._read(self.target(segment))
        return value if segment.stop is FALSE else self._end_value().where(self.code.wide(segment.stop), value)

    def _read(self, target: Target) -> Reals:
        code, site = self.code, target.site
        if site in self.plan.cached:
            return Reals(code, self._fetch(target))
        table = self.table(site) if site else self.word(nests.VALUES, "ptr")
        return Reals(code, code.remembered((target, code.width), lambda: code.read("double", table, target.slot)))

    def _fetch(self, target: Target) -> str:
        """From a site's cache, which is filled first if it lacks the node."""
        assert target.site
        code, site, vector = self.code, target.site, self.code.vector("double")
        result = code.cell(vector, "zeroinitializer")
        for first, within, lane in self.cached_vectors(target):
            line, tags = self.cache_line(site, first), self.table(site, tags=True)
            with code.when(code.compute(f"icmp ne i64 {code.load('i64', tags, line)}, {first}"), RARELY):
                self.call_site(self.site_routine(site), first, "-1")
                code.store("i64", first, tags, line)
            values = code.row("double", self.table(site), line, self.layouts[site].width)
            if within is None:
                code.store(vector, code.load_lanes("double", values, 0), result)
            elif lane is None:
                code.store(vector, code.splat("double", code.load("double", values, within)), result)
            else:
                code.store("double", code.load("double", values, within), result, lane)
        return code.load(vector, result)


def _rewards(segment: Segment) -> list[Expr]:
    return [_total(split(segment, 0)[0]), *(amount for _, amount in segment.terms)]


def _total(segment: Segment) -> Expr:
    return sum((amount for _, amount in segment.terms), NOTHING)


class _Sum:
    """Of weighted vectors. A lane that has become inactive since the start gets nothing added, not even 0 * inf."""

    def __init__(self, code: VectorFunction, start: Reals) -> None:
        self.code, self._mask, self._cell = code, code.mask, code.cell(code.vector("double"), start.name)

    @property
    def total(self) -> Reals:
        return Reals(self.code, self.code.load(self.code.vector("double"), self._cell))

    def add(self, weight: Reals | float, value: Reals) -> None:
        code, before = self.code, self.total
        after = value.call("fmuladd", weight, before)
        after = after if code.mask == self._mask else after.where(code.mask, before)
        code.store(code.vector("double"), after.name, self._cell)


class _Report:
    """Gathers, lane by lane, what a sweep did, and at the end adds it to the frame."""

    def __init__(self, nest: Nest, with_changes: bool) -> None:
        self.nest, self.code, self.with_changes = nest, nest.code, with_changes
        starts = {nests.LOWEST: math.inf, nests.HIGHEST: -math.inf, nests.LARGEST: 0.0}
        vector = self.code.vector("double")
        self._cells = {word: self.code.cell(vector, self.code.wide(constant(start))) for word, start in starts.items()}
        self._switched = self.code.cell("i64", 0)
        self._used: dict[int, str] = {}

    def note_state(self, value: Reals, slot: str) -> None:
        self.note_size(value)
        if self.with_changes:
            change = value - Reals(self.code, self.code.load_lanes("double", self.nest.word(nests.VALUES, "ptr"), slot))
            self._keep(nests.LOWEST, "olt", change)
            self._keep(nests.HIGHEST, "ogt", change)

    def note_size(self, value: Reals) -> None:
        self._keep(nests.LARGEST, "ogt", value.call("fmuladd", 0.0, value.call("fabs")))  # NaN if it is infinite

    def note_switches(self, differs: str) -> None:
        bits = self.code.bits(self.code.active(differs))
        self.code.increase("i64", self._switched, self.code.call("i64", "llvm.ctpop.i64", ("i64", bits)))

    def _keep(self, word: int, relation: str, value: Reals) -> None:
        code, vector = self.code, self.code.vector("double")
        kept = Reals(code, code.load(vector, self._cells[word]))
        extreme = value.where(value.test(relation, kept), kept)
        code.store(vector, extreme.where(code.mask, kept).name, self._cells[word])
        self._used[word] = relation

    def finish(self) -> None:
        code = self.code
        for word, relation in self._used.items():
            lanes = code.load(code.vector("double"), self._cells[word])
            self.nest.keep_extreme(
                word, relation, code.reduced("fmin" if relation == "olt" else "fmax", "double", lanes)
            )
        if self.with_changes:
            code.increase("i64", self.nest.place(nests.SWITCHED), code.load("i64", self._switched))
