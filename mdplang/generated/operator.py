"""The Bellman operator as machine code that is written for one model, and stores only values.

A vector of values is the states' table: `loops.layout` gives each combination of the variables a slot. Only the slots
of reachable states are ever written, and no reachable state reads another.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from mdplang.arrays import Start, StateSpace
from mdplang.arrays.states import unpack
from mdplang.compiler.composition import Composed
from mdplang.compiler.everywhere import from_everywhere
from mdplang.compiler.expansion import Expander
from mdplang.compiler.exploration import Exploration
from mdplang.compiler.factoring import Site
from mdplang.generated.errors import Unsuitable
from mdplang.generated.groups import Grouped
from mdplang.generated.loops import nests, series
from mdplang.generated.loops.backups import Backup, Kind, policy_type
from mdplang.generated.loops.guesses import Guess, is_worth_guessing
from mdplang.generated.loops.layout import END, WORD, combinations
from mdplang.generated.loops.machine import Machine, aligned_zeros, sparse_zeros
from mdplang.generated.loops.nests import Routine
from mdplang.generated.loops.outcomes import Outcomes
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.reach import Search
from mdplang.generated.loops.regions import Region
from mdplang.generated.loops.stencils import Stencil
from mdplang.generated.ranks import current_ranks
from mdplang.generated.reached import Coding, Reached
from mdplang.ir.program import Program
from mdplang.solvers.horizon import Amounts, HorizonOperator, Stride
from mdplang.solvers.operator import Change, StridingOperator
from mdplang.solvers.proofs.rounding import EPSILON, TIE, overflow
from mdplang.support.native.machine import ALWAYS_AVAILABLE, available_memory

LONG_HORIZON = 20_000  # from here it pays to test whether the values have become steady
LARGE_TABLE = 1 << 22  # slots
SHORTEST_STRIDE, MOST_STEPS = 8, 10_000  # steps
STRIDE_CYCLES = 2e10  # so that progress is shown
THIN_STEP = 2_000  # entries, which take as long to store as a step takes to start
GUESS_COST = 60.0  # in sweeps under a policy
NEAR_OVERFLOW = 1e290


def generate(
    program: Program, threads: int, max_states: int | None = None, begun: Exploration | None = None
) -> GeneratedOperator:
    """Plans the loops, and finds the reachable states. Raises `Unsuitable` or `FaultAt`.
    If storing the model has `begun`, this gives up where that would be quicker."""
    if begun and not program.all_states:
        exploration, start = begun, begun.start
    else:
        exploration = Exploration(Expander(Composed(program)), max_states, threads)
        start = exploration.find_start()
    keys = exploration.search.states.keys[: len(start.states)]
    if program.all_states:  # the other states come after the starts, and the search begins in them too
        everywhere = from_everywhere(exploration.expander.model, max_states, threads)
        count = len(everywhere.find_start().states)
        others = everywhere.search.states.keys[:count]
        keys = np.concatenate([keys, others[StateSpace(program.variables, keys).find_keys(others) < 0]])
    codes = [unpack(keys, field) for field in exploration.expander.model.fields[: len(program.variables)]]
    grouped = Grouped(program, codes)
    plan = Plan(grouped.program)
    coding, outcomes = Coding(program, grouped, plan.layouts[None]), Outcomes(plan)
    tables = 1 if plan.is_ordered else 2
    if (size := 8 * tables * WORD * coding.layout.words) > ALWAYS_AVAILABLE and size > available_memory():
        raise Unsuitable(f"a value for each combination of its variables needs {size / 2**30:,.1f} GiB of memory")
    slots = coding.slots(codes)
    thin = THIN_STEP / max(begun.entries_per_state, 1) if begun else 0.0
    reach = Search(plan, outcomes, threads, max_states, coding.codes, thin).reach(Region.of_slots(slots))
    if program.all_states and program.time and reach.exact is not None:
        raise Unsuitable("with --all-states, its states must be the same at every time")
    reached = Reached(coding, reach, start, slots, has_horizon=program.time is not None)
    if not plan.suits(reached.count):
        plan = Plan(grouped.program, None, coding.layout, reached.count)
        outcomes = Outcomes(plan)
    return GeneratedOperator(plan, outcomes, reached, threads)


def _not_overflowing(largest: float) -> float:
    if largest > NEAR_OVERFLOW:
        raise overflow()
    return largest


class GeneratedOperator(HorizonOperator, StridingOperator):
    """It has a `horizon` only if the program does."""

    _guesses = False

    def __init__(self, plan: Plan, outcomes: Outcomes, reached: Reached, threads: int) -> None:
        self.plan, self.reached, self.threads = plan, reached, threads
        self.states, self.discount = reached.count, plan.discount
        self.horizon = plan.model.program.objective.horizon or 0
        self.stationary = reached.reach.exact is None and self.horizon >= LONG_HORIZON
        self.slots = WORD * plan.layouts[None].words
        self._is_sparse = self.slots > LARGE_TABLE and self.states < self.slots / 2
        self.machine = Machine(plan, threads)
        has_strides = plan.has_few_choices or self.machine.has_short_steps
        self._most_steps = min(int(STRIDE_CYCLES / plan.cycles), MOST_STEPS) if has_strides else 0
        self.longest_stride = self._most_steps if plan.has_few_choices else 0  # else a policy's sweeps are cheaper
        self._tables: dict[Site, np.ndarray] = {}
        for site in plan.sites:
            layout = plan.layouts[site]
            if site in plan.cached:
                self._tables[site] = aligned_zeros(threads * nests.cache_lines(layout) * layout.width).reshape(
                    threads, -1
                )
            else:
                self._tables[site] = aligned_zeros(WORD * layout.words)
            self.machine.set_table(site, self._tables[site])

        @cache
        def site_routine(site: Site) -> Routine:
            return Backup(plan, outcomes, site_routine).site(site)

        @cache
        def stages(kind: Kind, writer: type[Backup] = Backup) -> list[tuple[Routine, Site | None, Region | None]]:
            sites = plan.tables_after(plan.segments(at_horizon=kind == "final"))
            early = [(site_routine(site), site, Region.whole(plan.layouts[site].words)) for site in sites]
            return [*early, (writer(plan, outcomes, site_routine).states(kind), None, None)]

        self._stages = stages

    def earning(self, weights: Mapping[str, float], from_above: bool = False) -> GeneratedOperator:
        """This operator with a weighted sum of named rewards, more being better.

        `OWN_REWARD` is signed so already. If it is named, even with the weight 0, a missed goal counts too.
        """
        plan = Plan(self.plan.model.program, weights, self.plan.layouts[None], self.states, from_above)
        outcomes = Outcomes(plan)
        return type(self)(plan, outcomes, self.reached, self.threads)

    def guessing(self) -> GeneratedOperator | None:
        if self._guesses or not is_worth_guessing(self.plan):
            return None
        guessing = copy(self)
        guessing._guesses = True
        return guessing

    # The states

    @property
    def start(self) -> Start:
        return self.reached.start

    @property
    def depth(self) -> int | None:
        """The most decisions that a run takes, where that was needed for want of a discount or a horizon."""
        return len(self.reached.reach.exact or ()) if self.plan.is_ordered else None

    def keys(self, states: Any) -> np.ndarray:
        return self.reached.keys(states)

    def find(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        return self.reached.find(codes)

    def count_at(self, step: int) -> int:
        return self.reached.count_at(step)

    def states_at(self, step: int) -> np.ndarray:
        return self.reached.states_at(step)

    def exist(self, states: np.ndarray, step: int) -> np.ndarray:
        return self.reached.positions(states, step) >= 0

    def positions(self, states: np.ndarray, step: int) -> np.ndarray:
        return self.reached.positions(states, step)

    def place(self, time: int) -> np.ndarray:
        return self.reached.slots_at(time)

    # Vectors

    def zeros(self) -> np.ndarray:
        return sparse_zeros(self.slots, np.dtype(float)) if self._is_sparse else aligned_zeros(self.slots)

    def first_policy(self) -> np.ndarray:
        return (sparse_zeros if self._is_sparse else np.zeros)(self.slots, policy_type(self.plan))

    def padded(self, values: np.ndarray) -> np.ndarray:
        table = self.zeros()
        table[self.reached.slots] = values
        return table

    def padded_policy(self, choices: np.ndarray) -> np.ndarray:
        table = self.first_policy()
        table[self.reached.slots] = choices
        return table

    def by_state(self, array: np.ndarray) -> np.ndarray:
        return self.at_states(array, slice(None))

    def at_states(self, array: np.ndarray, states: np.ndarray | slice) -> np.ndarray:
        found = array.take(self.reached.slots_of(states))
        return found if array.dtype == np.float64 else found.astype(np.int32, copy=False)

    def choices(self, policy: np.ndarray, times: range) -> np.ndarray:
        return policy.take(self.place(times.start)).astype(np.int32, copy=False)

    # Sweeps

    def greedy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self._sweep("greedy", values, out, policy, self.reached.region_at(time), time)

    def policy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self._sweep("policy", values, out, policy, self.reached.region_at(time), time)

    def stride(
        self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, time: int, most: int, signs: bool
    ) -> Stride | None:
        """Only the last sweep keeps its choices, which with few of them is a good part of the work."""
        steps = min(most, self._most_steps) // 2 * 2  # even, so as to end in `values`
        if signs or steps < SHORTEST_STRIDE:
            return None
        largest, end = 0.0, time - steps
        while time > end + 2:
            region, alike = self.reached.region_for_steps(time - 1, time - end - 2)
            largest = max(largest, self._value_sweeps(values, spare, policy, region, time - 1, alike))
            values, spare = (spare, values) if alike % 2 else (values, spare)
            time -= alike
        for step in (end + 1, end):
            kind: Kind = "greedy" if step == end else "values"
            largest = max(largest, self._sweep(kind, values, spare, policy, self.reached.region_at(step), step).largest)
            values, spare = spare, values
        is_steady = self.stationary and np.array_equal(values[self.place(end)], spare[self.place(end)])
        return Stride(steps, largest, is_steady)

    def run_ahead(self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, sweeps: int) -> None:
        self._value_sweeps(values, spare, policy, self.reached.everything, None, sweeps)

    def _value_sweeps(
        self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, region: Region, time: int | None, count: int
    ) -> float:
        """From one vector to the other and back, keeping no choices. Returns the largest size of a finite value."""
        machine, ranks, largest, done = self.machine, current_ranks.get(), 0.0, 0
        is_shared = ranks and ranks.is_worth_it(machine.cycles(None), region)
        if count > 1 and not is_shared and (machine.has_short_steps or self._stencil):
            self._prepare(values, spare, policy, time)
            done = count // 2 * 2
            largest = self._found(partial(self._sweeps_at_once, region, done)).largest
        for back in range(done, count):
            largest = max(largest, self._sweep("values", values, spare, policy, region, time and time - back).largest)
            values, spare = spare, values
        return _not_overflowing(largest)

    def _sweeps_at_once(self, region: Region, count: int) -> None:
        if self._stencil:
            self._stencil.run(region, count)
        else:
            stages = series.listed((routine, nodes or region) for routine, _, nodes in self._stages("values"))
            series.sweep_back(self.machine.frames[0], self.machine.counter, stages, count)

    @cached_property
    def _stencil(self) -> Stencil | None:
        radius = self.reached.reach.radius
        if radius is None or not self.plan.is_stencil:
            return None
        [(routine, _, _)] = self._stages("values")
        return Stencil(self.machine, routine, radius)

    def final_values(self, shift: float = 0.0) -> np.ndarray:
        values = self.zeros()
        self._sweep("final", values, values, self.first_policy(), self.reached.region_at(self.horizon), self.horizon)
        if shift:
            values[self.place(self.horizon)] += shift
            values[END] = shift
        return values

    def acyclic_values(self, policy: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, float]:
        """The values where no run returns to a state: those of `policy`, or else the best, with their policy.
        Each state is done once, after all that it leads to. Also returns the largest size of a finite value."""
        kind: Kind = "greedy" if policy is None else "policy"
        values, policy = self.zeros(), self.first_policy() if policy is None else policy
        changes = [
            self._sweep(kind, values, values, policy, region, None) for region in self.reached.successors_first()
        ]
        return values, policy, max(change.largest for change in changes)

    def _sweep(
        self, kind: Kind, values: np.ndarray, out: np.ndarray, policy: np.ndarray, region: Region, time: int | None
    ) -> Change:
        machine = self.machine
        self._prepare(values, out, policy, time)
        ranks, largest = current_ranks.get(), 0.0
        for routine, site, nodes in (
            self._stages(kind, Guess) if self._guesses and kind == "greedy" else self._stages(kind)
        ):
            run, nodes = partial(self._stage, routine, site), region if nodes is None else nodes
            if ranks and ranks.is_worth_it(machine.cycles(site), nodes):
                written = [self._tables[site]] if site else [out, policy] if kind == "greedy" else [out]
                change = ranks.share((kind, site), run, nodes, written)
                ranks.sweeps += site is None
            else:
                change = run(nodes)
            largest = max(largest, change.largest)
        return change._replace(largest=_not_overflowing(largest))

    def _prepare(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None) -> None:
        assert len(values) == len(out) == len(policy) == self.slots and policy.dtype == policy_type(self.plan)
        for word, array in ((nests.VALUES, values), (nests.OUT, out), (nests.POLICY, policy)):
            self.machine.point(word, array)
        self.machine.set_step(time)
        self.machine.empty_caches()

    def _stage(self, routine: Routine, site: Site | None, region: Region) -> Change:
        return self._found(partial(self.machine.run, routine, region, site, "solving, in one sweep"))

    def _found(self, run: Callable[[], object]) -> Change:
        machine = self.machine
        machine.found[:, nests.LOWEST : nests.SWITCHED + 1] = math.inf, -math.inf, 0.0, 0.0
        run()
        lowest, highest, largest = machine.found[:, nests.LOWEST : nests.LARGEST + 1].T.tolist()
        return Change(min(lowest), max(highest), max(largest), int(machine.frames[:, nests.SWITCHED].sum()))

    # What the bounds and the methods need to know

    @cached_property
    def rounding(self) -> float:
        """Each draw on the way adds its drift. A tie is broken among lanes, and again among actions."""
        draws = max(sum(len(segment.draws) + 1 for segment in chain) for chain in self.plan.chains())
        return draws * (self.reached.reach.drift + 2 * EPSILON) + 6 * TIE

    @property
    def can_end(self) -> bool:
        return self.reached.reach.can_end

    @property
    def cost_ratio(self) -> float:
        plan = self.plan
        if plan.has_few_choices or self._guesses:
            return GUESS_COST if self._guesses else 1.0
        sites = sum(
            plan.site_cycles[site] * combinations(site.inputs) for site in plan.sites if site not in plan.cached
        )
        return max(plan.cycles / (sites + plan.scalar_cycles * combinations(plan.state)), 1.0)

    @cached_property
    def amounts(self) -> Amounts:
        """From the ranges. Only one of the infinities is a legal reward, and a sweep itself refuses to overflow."""
        least, greatest = self.plan.reward_range()
        if self.plan.model.program.objective.reward_sign > 0:
            return Amounts(least, min(greatest, sys.float_info.max), NEAR_OVERFLOW)
        return Amounts(max(least, -sys.float_info.max), greatest, NEAR_OVERFLOW)
