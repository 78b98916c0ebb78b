"""The routines that push reachability one step forward, as bits, and look for faults on the way.

They also measure what the bounds need: whether a run can end, and how far a draw's weights may be from summing to 1.
For a stencil they measure how far apart a state and the next may lie.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from mdplang.compiler.assembly import literal
from mdplang.compiler.composition import conditions
from mdplang.compiler.factoring import Segment, Site, split
from mdplang.generated.loops import nests
from mdplang.generated.loops.elementary import Reals
from mdplang.generated.loops.layout import WORD
from mdplang.generated.loops.marks import BLOCK, first_flag
from mdplang.generated.loops.nests import FAULT, Nest, Routine, Target
from mdplang.generated.loops.outcomes import DRIFT, STOPPING, Outcomes
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.vectors import RARELY
from mdplang.ir.expressions import FALSE, Expr, any_of, apply, constant, convert, substitute, symbol
from mdplang.ir.interpreter import postorder
from mdplang.ir.operations import REAL

NEAR_POLE = 1e-30


class Push(Nest):
    """In its frame a table is a bit for each slot, and a cache line is the lanes that have been pushed already."""

    def __init__(self, plan: Plan, outcomes: Outcomes, site_routine: Callable[[Site], Routine]) -> None:
        super().__init__(plan.model.time, plan.layouts)
        self.plan, self.listings, self.site_routine = plan, outcomes, site_routine

    def states(self, at_horizon: bool) -> Routine:
        plan = self.plan
        for slot, _ in self.each_vector(self.layouts[None]):
            self._own_slot = slot
            with ExitStack() as blocks:
                self.check(conditions(plan.model.program.checks))
                for segment in self.endings([*plan.endings, *[plan.final] * at_horizon], blocks, {}):
                    self._follow(segment)
                if not at_horizon:
                    self._try_actions()
        return self.compiled()

    def site(self, site: Site) -> Routine:
        if site in self.plan.cached:
            with self.at(self.layouts[site], self.word(nests.SLOT), self.word(nests.LANES)):
                self._follow(site.segment)
        else:
            for _ in self.each_vector(self.layouts[site]):
                self._follow(site.segment)
        return self.compiled()

    def fail_if(self, condition: str) -> None:
        self.leave_if(condition, FAULT)

    def check(self, faults: Iterable[Expr]) -> None:
        code, faults = self.code, list(faults)
        if (suspect := any_of(map(_suspicion, faults))) is not FALSE:
            with code.where(suspect), code.where(any_of(faults)):
                self.fail_if("true")

    def _try_actions(self) -> None:
        code, masks = self.code, self.code.vector("i1")
        lacking = code.cell(masks, code.mask)  # the states that have no choice so far
        for option in self.plan.options:
            with ExitStack() as blocks:
                if option.action.fallback:
                    blocks.enter_context(code.narrowed(code.load(masks, lacking)))
                blocks.enter_context(self.choices(option, self._needs(option.segment, option.lane or code.lane)))
                if option.lane:
                    code.store(masks, "zeroinitializer", lacking)
                else:
                    code.store(
                        masks, code.choose(code.mask, "i1", "zeroinitializer", code.load(masks, lacking)), lacking
                    )
                self._follow(option.segment)
        self.fail_if(code.any(code.load(masks, lacking)))

    def _needs(self, segment: Segment, lane: Expr | None) -> Sequence[Expr]:
        listed = self.listings.listed(self, segment, lane)
        return self.needs(segment, listed and listed.listing, lambda part: map(_suspicion, part.faults))

    def _follow(self, segment: Segment) -> None:
        code, (now, later) = self.code, split(segment, 0)
        self.check(now.faults)
        if not segment.draws:
            with code.where(segment.stop):
                code.store("i64", 1, self.place(nests.ENDS))
            with code.where(~segment.stop):
                self._mark(self.target(segment))
        elif listed := self.listings.listed(self, segment, code.lane):
            drift = listed.fact(DRIFT)
            self.fail_if(code.compute(f"fcmp uge double {drift}, {literal(math.inf, REAL)}"))
            self.keep_extreme(nests.DRIFT, "ogt", drift)
            with code.when(code.compute(f"fcmp ogt double {listed.fact(STOPPING)}, 0.0")):
                code.store("i64", 1, self.place(nests.ENDS))
            target = self.target(segment, listed.listing)
            code.hoist([target.slot])
            for _ in listed.each_entry():
                self._mark(target)
        else:
            self._follow_draw(later)

    def _follow_draw(self, segment: Segment) -> None:
        code, vector = self.code, self.code.vector("double")
        excess = code.cell(vector, code.wide(constant(-1.0)))
        for weight, rest in self.outcomes(segment, self._needs(segment, code.lane)):
            before = Reals(code, code.load(vector, excess))
            code.store(vector, (before + code.reals(weight)).where(code.mask, before).name, excess)
            self._follow(rest)
        rounding = code.reals(convert(segment.draws[0].count, REAL) * (2 * sys.float_info.epsilon))
        drift = (Reals(code, code.load(vector, excess)).call("fabs") + rounding).where(code.mask, 0.0)
        self.keep_extreme(nests.DRIFT, "ogt", code.reduced("fmax", "double", drift.name))

    def _mark(self, target: Target) -> None:
        code = self.code
        if target.site in self.plan.cached:
            self._push_now(target)
            return

        def along(first: str, slope: int) -> None:
            self._set(target.site, first, code.bits(code.mask) if slope else "1")

        def one_by_one(slots: str) -> None:
            array = code.spilled("i64", slots)
            with code.each_bit(code.bits(code.mask)) as lane:
                self._set(target.site, code.load("i64", array, lane), "1")

        if code.varies(target.slot):
            code.by_contiguity(target.slot, along, one_by_one)
        else:
            self._set(target.site, code.value(target.slot), "1")

    def _set(self, site: Site | None, slot: str, bits: str) -> None:
        """Most bits are set many times, and a load is cheaper than a store that overlaps the last one."""
        code, marks = self.code, self.table(site) if site else self.word(nests.OUT, "ptr")
        if self.plan.is_stencil:
            way = code.compute(f"sitofp i64 {code.compute(f'sub i64 {slot}, {self._own_slot}')} to double")
            self.keep_extreme(nests.RADIUS, "ogt", code.compute(f"call double @llvm.fabs.f64(double {way})"))
        place = code.element("i8", marks, code.compute(f"lshr i64 {slot}, 3"))
        old = code.compute(f"load i64, ptr {place}, align 1")
        shifted = code.compute(f"shl i64 {bits}, {code.compute(f'and i64 {slot}, 7')}")
        new = code.compute(f"or i64 {old}, {shifted}")
        with code.when(code.compute(f"icmp ne i64 {new}, {old}"), RARELY):
            code.lines.append(f"store i64 {new}, ptr {place}, align 1")
            flags = code.element("i32", marks, first_flag(self.layouts[site]))
            code.store("i32", 1, flags, code.compute(f"udiv i64 {slot}, {BLOCK * WORD}"))

    def _push_now(self, target: Target) -> None:
        """A cached site has no table to mark, so its nodes are pushed at once, unless they are known to have been."""
        assert target.site
        code, site = self.code, target.site
        for first, within, _ in self.cached_vectors(target):
            line, tags = self.cache_line(site, first), self.table(site, tags=True)
            wanted = code.bits(code.mask) if within is None else code.compute(f"shl i64 1, {within}")
            is_known = code.compute(f"icmp eq i64 {code.load('i64', tags, line)}, {first}")
            pushed = code.compute(f"select i1 {is_known}, i64 {code.load('i64', self.table(site), line)}, i64 0")
            new = code.compute(f"and i64 {wanted}, {code.compute(f'xor i64 {pushed}, -1')}")
            with code.when(code.compute(f"icmp ne i64 {new}, 0"), RARELY):
                code.store("i64", first, tags, line)
                code.store("i64", code.compute(f"or i64 {pushed}, {new}"), self.table(site), line)
                self.fail_if(code.compute(f"icmp ne i64 {self.call_site(self.site_routine(site), first, new)}, 0"))


def reads_time(plan: Plan) -> bool:
    """Whether two pushes of the same states, at different times, may differ. Often only the rewards read the time."""
    guards = [ending.guard for ending, _ in plan.endings]
    for action in (option.action for option in plan.options):
        guards += [action.guard, *(parameter.guard for parameter in action.parameters)]
    faults = [*conditions(plan.model.program.checks), *(check.fails for guard in guards for check in guard.checks)]
    used = [guard.holds for guard in guards]
    used += [parameter.count for option in plan.options for parameter in option.action.parameters]
    for segment in [*plan.segments(at_horizon=False), *(site.segment for site in plan.sites)]:
        faults += segment.faults
        used += replace(segment, terms=(), faults=()).expressions()
    return any(plan.model.time in expr.symbols for expr in [*used, *map(_suspicion, faults)])


def _suspicion(fault: Expr) -> Expr:
    """A condition that holds wherever the fault does, and may be far cheaper.

    The test that a reward is a number would repeat its logarithms and powers. But if the ranges show that it is one
    wherever their arguments are well above 0, then those are all that need a look.
    """
    known: dict[Expr, Expr] = {}
    near_pole: list[Expr] = []
    for expr in postorder([fault]):
        if expr.op in ("log", "pow") and expr.type is REAL:
            [base] = substitute(expr.args[:1], known)
            if -math.inf < base.low < NEAR_POLE < base.high:
                known[expr.args[0]] = symbol(f"base#{len(near_pole)}", NEAR_POLE, base.high, REAL)
                near_pole.append(apply("lt", expr.args[0], NEAR_POLE))
    return any_of(near_pole) if near_pole and substitute([fault], known)[0] is FALSE else fault
