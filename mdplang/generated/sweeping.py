"""Runs a plan's sweeps: compiles each kind when it is first needed, and keeps the sites' tables."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from mdplang.compiler.factoring import Site
from mdplang.generated.loops import nests, series
from mdplang.generated.loops.backups import Backup, Kind, policy_type
from mdplang.generated.loops.guesses import Guess
from mdplang.generated.loops.layout import WORD
from mdplang.generated.loops.machine import Machine, aligned_zeros
from mdplang.generated.loops.nests import Routine
from mdplang.generated.loops.outcomes import Outcomes
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.regions import Region
from mdplang.generated.loops.stencils import Stencil
from mdplang.generated.ranks import current_ranks
from mdplang.solvers.operator import Change

Stage = tuple[Routine, Site | None, Region | None]  # the states' stage has neither a site nor a region of its own


class Vectors(NamedTuple):
    values: np.ndarray
    out: np.ndarray
    policy: np.ndarray

    @property
    def swapped(self) -> Vectors:
        return Vectors(self.out, self.values, self.policy)


class Sweeper:
    def __init__(self, plan: Plan, outcomes: Outcomes, threads: int, radius: int | None) -> None:
        """`radius` is that of a stencil."""
        self.plan, self.machine, self._radius = plan, Machine(plan, threads), radius
        self._tables: dict[Site, np.ndarray] = {}
        for site in plan.sites:
            layout = plan.layouts[site]
            if site in plan.cached:
                caches = aligned_zeros(threads * nests.cache_lines(layout) * layout.width)
                self._tables[site] = caches.reshape(threads, -1)
            else:
                self._tables[site] = aligned_zeros(WORD * layout.words)
            self.machine.set_table(site, self._tables[site])

        @cache
        def site_routine(site: Site) -> Routine:
            return Backup(plan, outcomes, site_routine).site(site)

        @cache
        def stages(kind: Kind, guesses: bool) -> list[Stage]:
            sites = plan.tables_after(plan.segments(at_horizon=kind == "final"))
            early = [(site_routine(site), site, Region.whole(plan.layouts[site].words)) for site in sites]
            return [*early, ((Guess if guesses else Backup)(plan, outcomes, site_routine).states(kind), None, None)]

        self._stages = stages

    def sweep(self, kind: Kind, vectors: Vectors, region: Region, time: int | None, guesses: bool = False) -> Change:
        machine, ranks, largest = self.machine, current_ranks.get(), 0.0
        self._prepare(vectors, time)
        for routine, site, nodes in self._stages(kind, guesses):
            run, nodes = partial(self._stage, routine, site), region if nodes is None else nodes
            if ranks and ranks.is_worth_it(machine.cycles(site), nodes):
                written = [self._tables[site]] if site else vectors[1:] if kind == "greedy" else [vectors.out]
                change = ranks.share((kind, site), run, nodes, written)
                ranks.sweeps += site is None
            else:
                change = run(nodes)
            largest = max(largest, change.largest)
        return change._replace(largest=largest)

    def sweep_values(self, vectors: Vectors, region: Region, time: int | None, count: int) -> float:
        """From one vector to the other and back, keeping no choices. Returns the largest size of a finite value."""
        largest, done = 0.0, 0
        if count > 1 and (at_once := self._at_once(region)):
            self._prepare(vectors, time)
            done = count // 2 * 2
            largest = self._found(partial(at_once, done)).largest
        for back in range(done, count):
            largest = max(largest, self.sweep("values", vectors, region, time and time - back).largest)
            vectors = vectors.swapped
        return largest

    def _at_once(self, region: Region) -> Callable[[int], None] | None:
        """A way to make an even number of sweeps that is quicker than one by one, if there is any."""
        machine, ranks, stages = self.machine, current_ranks.get(), self._stages("values", False)
        if ranks and ranks.is_worth_it(machine.cycles(None), region):
            return None
        if machine.has_short_steps:
            listed = series.listed((routine, nodes or region) for routine, _, nodes in stages)
            return partial(series.sweep_back, machine.frames[0], machine.counter, listed)
        if self._radius is None or not self.plan.is_stencil:
            return None
        stencil = Stencil(machine, stages[0][0], self._radius, region)
        return stencil.run if stencil.is_worth_it else None

    def _prepare(self, vectors: Vectors, time: int | None) -> None:
        assert set(map(len, vectors)) == {WORD * self.plan.layouts[None].words}
        assert vectors.policy.dtype == policy_type(self.plan)
        for word, array in zip((nests.VALUES, nests.OUT, nests.POLICY), vectors, strict=True):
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
