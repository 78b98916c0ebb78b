"""Makes many sweeps in one pass over memory, where each state leads only to states that lie near it.

Such a sweep is a *stencil*, and it is so cheap that it waits for memory. But a state's value two sweeps on needs only
its neighbours' values one sweep on. So the sweeps can follow each other through the table, each one *radius* behind
the one before, while those values are still in the processor's cache.

Threads take *tiles* of the table. Each sweep of a tile is a radius shorter at both ends than the one before, so that
no tile needs another. Then they fill the gaps that this leaves between the tiles. The bits are those of single sweeps.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdplang.generated.loops import nests, series
from mdplang.generated.loops.layout import WORD
from mdplang.generated.loops.machine import Machine
from mdplang.generated.loops.nests import Routine
from mdplang.generated.loops.regions import Region
from mdplang.support.native import in_parallel, kernel

WORD_BYTES = 2 * 8 * WORD  # of the two vectors of values
CACHE_BYTES = 1 << 22  # that a thread may count on
FEW_SWEEPS = 12  # that a pass takes even so, as the cache may well be larger
SHORTEST_RUN = 512  # words, that one call of the sweep's routine computes
ENOUGH_THREADS = 8  # so many, working in their caches, outrun any number that wait for memory
TILES = 2  # for each thread


class Tile(NamedTuple):
    """Sweep j of a pass computes the region's words from `first + j * first_moves` to `last + j * last_moves`."""

    first: int
    last: int
    first_moves: int
    last_moves: int


class Stencil:
    def __init__(self, machine: Machine, sweep: Routine, radius: int, region: Region) -> None:
        """No state is further than `radius` slots from one that it leads to."""
        self.machine, self.sweep, self.radius, self.region = machine, sweep, radius // WORD + 2, region
        words = len(region.words)
        wanted = machine.threads_for(machine.cycles(None) * words * FEW_SWEEPS)
        self.threads = min(wanted, words // (4 * self.radius))  # a tile must last for two sweeps
        self.is_worth_it = self.threads >= min(wanted, ENOUGH_THREADS)

    def run(self, sweeps: int) -> None:
        """An even number of sweeps, as in `series.sweep_back`."""
        words, length = len(self.region.words), max(CACHE_BYTES // (WORD_BYTES * self.radius), FEW_SWEEPS)
        if self.threads > 1:
            length = min(length, words // (2 * self.radius * self.threads))
        length -= length % 2
        self.machine.set_region(self.region)
        for done in range(0, sweeps, length):
            self._pass(min(length, sweeps - done), words, self.threads)
            self.machine.frames[:, nests.TIME] -= length

    def _pass(self, sweeps: int, words: int, threads: int) -> None:
        radius = self.radius
        count = 1 if threads == 1 else threads * min(words // (2 * radius * sweeps * threads), TILES)
        cuts = [words * tile // count for tile in range(count + 1)]
        tiles = [Tile(first, last, radius * (first > 0), -radius * (last < words)) for first, last in pairwise(cuts)]
        gaps = [Tile(cut, cut, -radius, radius) for cut in cuts[1:-1]]
        for phase in (tiles, gaps):
            in_parallel(partial(self._work, iter(phase), sweeps), range(min(threads, len(phase))))

    def _work(self, tiles: Iterator[Tile], sweeps: int, thread: int) -> None:
        frame, counter, run = self.machine.frames[thread], np.zeros(1, np.int64), max(self.radius, SHORTEST_RUN)
        for tile in tiles:
            _sweep_tile(self.sweep.address, frame, counter, tile, sweeps, self.radius, run)


@kernel
def _sweep_tile(
    address: int, frame: np.ndarray, counter: np.ndarray, tile: Tile, sweeps: int, radius: int, run: int
) -> None:
    """The sweeps take turns at a `run` of words each. Their number is even, so a round leaves the frame as it was."""
    for front in range(tile.first, tile.last + sweeps * (tile.last_moves + radius), run):
        for sweep in range(sweeps):
            first = max(front - sweep * radius, tile.first + sweep * tile.first_moves)
            last = min(front + run - sweep * radius, tile.last + sweep * tile.last_moves)
            if first < last:
                series.run(address, frame, counter, first, last)
            series.turn_back(frame)
        frame[nests.TIME] += sweeps
