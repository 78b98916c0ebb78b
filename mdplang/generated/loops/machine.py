"""Runs routines over regions, on several threads. No result depends on how many."""

from __future__ import annotations

import math
import mmap
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial

import numpy as np

from mdplang.compiler.assembly import invoke
from mdplang.compiler.factoring import Site
from mdplang.generated.loops import nests
from mdplang.generated.loops.layout import WORD, combinations
from mdplang.generated.loops.nests import Routine
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.regions import Region
from mdplang.support import progress
from mdplang.support.native import in_parallel
from mdplang.support.native.machine import workers

# In cycles, as the plan estimates them.
SHARED_CYCLES = 4e5  # less work is not worth waking a thread for
WATCHED_CYCLES = 1e9  # with more, this thread only shows progress and listens for Ctrl-C
BATCH_CYCLES = 2e8
BATCHES = 16  # for each thread, at least, so that they finish together
CACHE_LINE = 8  # doubles


def aligned_zeros(count: int) -> np.ndarray:
    """Doubles that start on a cache line, so that no vector of a padded table straddles two."""
    room = np.zeros(count + CACHE_LINE)
    first = -room.ctypes.data // 8 % CACHE_LINE
    return room[first : first + count]


def sparse_zeros(count: int, kind: np.dtype) -> np.ndarray:
    """For a table of which much is never used. NumPy asks for huge pages, and one slot would cost a whole one."""
    return np.frombuffer(mmap.mmap(-1, count * kind.itemsize, access=mmap.ACCESS_COPY), kind)


class Machine:
    """A frame for each thread, with the addresses of the sites' tables."""

    def __init__(self, plan: Plan, threads: int) -> None:
        self.plan, self.threads = plan, threads
        self.frames = np.zeros((threads, nests.TABLES + 2 * len(plan.sites) + 2 * CACHE_LINE), np.int64)
        self.found = self.frames.view(np.float64)
        self.counter = np.zeros(1, np.int64)
        self._tags = {
            site: np.zeros((threads, nests.cache_lines(plan.layouts[site])), np.int64) for site in plan.cached
        }
        self._is_stale = False
        for site, tags in self._tags.items():
            self.point(nests.TABLES + 2 * site.number + 1, tags)

    def point(self, word: int, array: np.ndarray) -> None:
        """Gives all threads the address of an array, or of their own row of it. The caller keeps it alive."""
        own = array.strides[0] * np.arange(self.threads) if array.ndim == 2 else 0
        self.frames[:, word] = array.__array_interface__["data"][0] + own

    def set_table(self, site: Site, table: np.ndarray) -> None:
        self.point(nests.TABLES + 2 * site.number, table)

    def set_region(self, region: Region) -> None:
        self.point(nests.WORDS, region.words)
        self.point(nests.MASKS, region.masks)

    def set_step(self, step: int | None) -> None:
        if time := self.plan.model.time:
            self.frames[:, nests.TIME] = time.low + (step or 0)

    def empty_caches(self) -> None:
        if self._is_stale:
            for tags in self._tags.values():
                tags.fill(0)

    def cycles(self, site: Site | None) -> float:
        """About how many it takes to compute a word of the states, or of a site."""
        return WORD * (self.plan.site_cycles[site] if site else self.plan.cycles / combinations(self.plan.state))

    def threads_for(self, cycles: float) -> int:
        return max(min(self.threads, int(cycles / SHARED_CYCLES)), 1)

    @property
    def has_short_steps(self) -> bool:
        """Whether they suit `series`, which has one thread and empties no caches."""
        return self.plan.cycles < 2 * SHARED_CYCLES and not self.plan.cached

    def run(self, routine: Routine, region: Region, site: Site | None, doing: str) -> bool:
        """On a region of the states, or of a site. False if the routine met a fault."""
        each, count = self.cycles(site), len(region.words)
        threads = self.threads_for(each * count)
        self.set_region(region)
        self.point(nests.COUNTER, self.counter)  # a stencil gives each thread a counter of its own
        self.frames[:, nests.BATCH] = math.ceil(min(count / (threads * BATCHES), BATCH_CYCLES / each)) or 1
        self._is_stale = True
        work = partial(self._work, routine)
        return self.share(work, range(count), threads, doing if each * count > WATCHED_CYCLES else None)

    def share(self, work: Callable[[int], bool], part: range, threads: int, doing: str | None) -> bool:
        """Has the threads work through a part of the region's words. If that is long, says what they are `doing`."""
        self.counter[0], self.frames[:, nests.LAST] = part.start, part.stop
        if doing is None:
            return all(in_parallel(work, range(threads)))
        running = [workers().submit(work, thread) for thread in range(threads)]
        try:
            while wait(running, 0.5).not_done:
                progress.report(f"{doing}: {min((self.counter[0] - part.start) / len(part), 1):.0%}")
        finally:
            self._stop()
            wait(running)
        return all(each.result() for each in running)

    def _work(self, routine: Routine, thread: int) -> bool:
        is_sound = invoke(routine.address, self.frames[thread]) == nests.DONE
        if not is_sound:
            self._stop()
        return is_sound

    def _stop(self) -> None:
        self.counter[0] = 1 << 62
