"""Finds the states that the start can reach, and when, by pushing sets of them forward."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from mdplang.arrays.states import check_size
from mdplang.compiler.factoring import Site
from mdplang.generated.errors import FaultAt, Unsuitable
from mdplang.generated.loops import nests, series
from mdplang.generated.loops.layout import WORD
from mdplang.generated.loops.machine import Machine
from mdplang.generated.loops.marks import Marks
from mdplang.generated.loops.nests import Routine
from mdplang.generated.loops.outcomes import Outcomes
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.pushes import Push, reads_time
from mdplang.generated.loops.regions import NOWHERE, Region
from mdplang.support import progress

REPORTED_STEPS = 64  # between reports of progress, while steps are small
MOST_KEPT_WORDS = 1 << 27  # in the regions of all steps together
MOST_SCANNED_WORDS, SCANNED_FOR_A_STATE = 1 << 37, 64_000  # each step scans the table; past both, storing is quicker
FEW_PUSHES = 3_000  # after so many, a model whose steps are thin is better stored
SERIES_CYCLES = 1e9  # so that Ctrl-C is heard


@dataclass(frozen=True)
class Reach:
    firsts: list[Region]  # for each step, the states that no earlier step reaches. Later steps find none
    exact: list[Region] | None  # the states that each step reaches, if those were needed. Later steps reach none
    drift: float  # bounds the error of one draw's weighted sum, relative to the sizes of its terms
    can_end: bool
    radius: int | None  # for a stencil: bounds how many slots lie between a state and one that it leads to


@dataclass
class _Tally:
    states: int = 0
    pushes: int = 0
    pushed: int = 0  # states, in all the pushes
    kept: int = 0  # words

    def add(self, region: Region, is_kept: bool) -> None:
        self.pushes += 1
        self.pushed += region.size
        self.kept += len(region.words) * is_kept


class Search:
    def __init__(
        self,
        plan: Plan,
        outcomes: Outcomes,
        threads: int,
        max_states: int | None,
        codes: Callable[[np.ndarray], list[np.ndarray]],
        thin: float = 0.0,
    ) -> None:
        """`codes` gives those of the model's variables, from slots.
        The search gives up on a model whose steps go on changing, and have fewer states than `thin` on average."""
        self.plan, self.max_states, self.codes, self.thin = plan, max_states, codes, thin
        self.machine = machine = Machine(plan, threads)
        self.words = plan.layouts[None].words
        self._tables = [None, *(site for site in plan.sites if site not in plan.cached)]
        self._marks = Marks([plan.layouts[site] for site in self._tables], threads)
        self._pushed = {site: np.zeros(plan.layouts[site].words, np.uint32) for site in self._tables if site}
        self._last_stages: list[tuple[Routine, Region]] = []
        self._caches = {
            site: np.zeros((threads, nests.cache_lines(plan.layouts[site])), np.int64) for site in plan.cached
        }
        machine.point(nests.OUT, self._marks.of_table(0))
        for site in plan.sites:
            is_cached = site in plan.cached
            machine.set_table(site, self._caches[site] if is_cached else self._marks.of_table(self._tables.index(site)))

        @cache
        def site_routine(site: Site) -> Routine:
            return Push(plan, outcomes, site_routine).site(site)

        self._site_routine = site_routine
        self._routine = cache(lambda at_horizon: Push(plan, outcomes, site_routine).states(at_horizon))

    def reach(self, start: Region) -> Reach:
        model = self.plan.model
        is_exact = model.reads_time or self.plan.is_ordered
        firsts, exact = self._walk(start, is_exact)
        if model.time and not self._ends_soundly(firsts, exact):
            if not is_exact:  # a fault of the final value counts only in a state that can occur at the horizon
                firsts, exact = self._walk(start, is_exact=True)
            assert exact is not None
            if not self._ends_soundly(firsts, exact):
                raise self._fault(exact, at_horizon=True)
        drift, radius = self.machine.found[:, [nests.DRIFT, nests.RADIUS]].max(axis=0).tolist()
        can_end = bool(self.machine.frames[:, nests.ENDS].any())
        return Reach(firsts, exact, drift, can_end, int(radius) + WORD if self.plan.is_stencil else None)

    def _walk(self, start: Region, is_exact: bool) -> tuple[list[Region], list[Region] | None]:
        """Pushes all the states of each step if `is_exact`, and otherwise only the new ones."""
        horizon, seen = self.plan.model.program.objective.horizon, np.zeros(self.words, np.uint32)
        firsts: list[Region] = []
        steps: list[Region] = []
        cycles, tally, region = _CycleWatch(self.words), _Tally(), start
        while True:
            new = region.without(seen)
            region = region if is_exact else new
            if not len(region.words):
                break
            if len(new.words):
                new.add_to(seen)
                tally.states += new.size
                firsts += [*[NOWHERE] * (len(steps) - len(firsts)), new]
            tally.add(region, is_kept=not steps or region is not steps[-1])
            steps.append(region)
            self._check_limits(tally)
            if len(steps) - 1 == horizon:
                break
            if self.plan.is_ordered and cycles.proves_one(region):
                raise Unsuitable("a run can return to a state, and this objective then needs the model's graph")
            if (reached := self._push(region, len(steps) - 1, is_fresh=is_exact or len(steps) == 1)) is None:
                raise self._fault(steps)
            if not (is_exact and reached.same_as(region)):
                region = reached
            elif horizon is not None:
                steps += [region] * self._pushes_alike(horizon - len(steps))
        return firsts, steps if is_exact else None

    def _pushes_alike(self, most: int) -> int:
        """How many of the next pushes, up to `most`, are known to reach the same states as the last one did."""
        machine = self.machine
        if not self._reads_time:
            return most
        if not machine.has_short_steps:
            return 0
        steps, marks = min(most, int(SERIES_CYCLES / self.plan.cycles)), self._marks.rows[0]
        stages = series.listed(self._last_stages)
        return series.pushes_alike(machine.frames[0], machine.counter, stages, steps, marks, marks.copy())

    @cached_property
    def _reads_time(self) -> bool:
        return reads_time(self.plan)

    def _check_limits(self, tally: _Tally) -> None:
        check_size(tally.states, self.max_states)
        if tally.kept > MOST_KEPT_WORDS:
            raise Unsuitable("the sets of states at its steps are too many to keep")
        is_thin = tally.pushes > FEW_PUSHES and tally.pushed < self.thin * tally.pushes
        if is_thin or tally.pushes * self.words > max(MOST_SCANNED_WORDS, SCANNED_FOR_A_STATE * tally.states):
            raise Unsuitable("its runs are long, and each step reaches few of the combinations of its variables")
        if tally.pushes % REPORTED_STEPS == 0:
            progress.report(f"exploring: {tally.states:,} states so far")

    def _ends_soundly(self, firsts: list[Region], exact: list[Region] | None) -> bool:
        horizon = self.plan.model.program.objective.horizon
        assert horizon is not None
        if exact is not None and len(exact) <= horizon:
            return True
        last = union(firsts, self.words) if exact is None else exact[horizon]
        return self._push(last, horizon, is_fresh=True, at_horizon=True) is not None

    def _push(self, region: Region, step: int, is_fresh: bool, at_horizon: bool = False) -> Region | None:
        """The states one step on, or None at a fault. Unless `is_fresh`, sites' nodes are not pushed a second time."""
        machine = self.machine
        machine.set_step(step)
        if is_fresh:
            machine.empty_caches()
            for bits in self._pushed.values():
                bits.fill(0)
        doing = f"exploring step {step + 1:,}"
        is_sound = machine.run(self._routine(at_horizon), region, None, doing)
        self._last_stages = [(self._routine(at_horizon), region)]
        for site in reversed(self.plan.tables_after(self.plan.segments(at_horizon))):
            nodes = self._marks.collect(self._tables.index(site)).without(self._pushed[site])
            nodes.add_to(self._pushed[site])
            is_sound = is_sound and machine.run(self._site_routine(site), nodes, site, doing)
            self._last_stages.append((self._site_routine(site), nodes))
        reached = self._marks.collect(0)
        return reached if is_sound else None

    def _fault(self, steps: Sequence[Region], at_horizon: bool = False) -> FaultAt:
        """For a faulty state among those of the last step."""
        step = len(steps) - 1
        slot = _first(steps[step], lambda region: self._push(region, step, True, at_horizon) is None)

        def leads_to(slot: int, step: int, region: Region) -> bool:
            reached = self._push(region, step, is_fresh=True)
            return (
                reached is not None
                and slot in Region(*(part[reached.words == slot // WORD] for part in reached)).slots()
            )

        def codes_of(slot: int) -> list[int]:
            return [int(column[0]) for column in self.codes(np.array([slot]))]

        def way() -> list[list[int]]:
            slots = [slot]
            for earlier in reversed(range(step)):
                slots.append(_first(steps[earlier], partial(leads_to, slots[-1], earlier)))
            return [codes_of(each) for each in reversed(slots)]

        return FaultAt(codes_of(slot), step, way)


def union(regions: Sequence[Region], words: int) -> Region:
    bits = np.zeros(words, np.uint32)
    for region in regions:
        region.add_to(bits)
    return Region.of_bits(bits)


def _first(region: Region, has_one: Callable[[Region], bool]) -> int:
    """The first slot with some property, by bisection. `has_one` tells whether a part of the region has such a one."""
    slots = region.slots()
    while len(slots) > 1:
        lower, upper = np.array_split(slots, 2)
        slots = lower if has_one(Region.of_slots(lower)) else upper
    return int(slots[0])


class _CycleWatch:
    """If all the states of one step occur again later, each state since has a predecessor among them: a cycle.
    With a cycle, that is so of every late enough step, so it is enough to watch steps 1, 2, 4, 8 and so on."""

    def __init__(self, words: int) -> None:
        self._later, self._steps = np.zeros(words, np.uint32), 0
        self._watched: Region | None = None

    def proves_one(self, region: Region) -> bool:
        if self._watched is not None:
            region.add_to(self._later)
            self._watched = self._watched.without(self._later)
            self._later[region.words] = 0
            if not len(self._watched.words):
                return True
        self._steps += 1
        if self._steps.bit_count() == 1:
            self._watched = region
        return False
