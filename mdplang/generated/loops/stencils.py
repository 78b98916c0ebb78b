"""Makes many sweeps in one pass over memory, where each state leads only to states that lie near it.

Such a sweep is a *stencil*, and it is so cheap that it waits for memory. But a state's value two sweeps on needs only
its neighbours' values one sweep on. So the sweeps can follow each other through the table, each one *radius* behind
the one before, while those values are still in the processor's cache.

Threads take *tiles* of the table. Each sweep of a tile is a radius shorter at both ends than the one before, so that
no tile needs another. Then they fill the gaps that this leaves between the tiles. The bits are those of single sweeps.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdplang.compiler.assembly import invoke
from mdplang.generated.loops import nests
from mdplang.generated.loops.layout import WORD
from mdplang.generated.loops.machine import Machine
from mdplang.generated.loops.nests import Nest, Routine
from mdplang.generated.loops.regions import Region
from mdplang.support.native import in_parallel

WORD_BYTES = 2 * 8 * WORD  # of the two vectors of values
CACHE_BYTES = 1 << 22  # that a thread may count on
FEW_SWEEPS = 12  # that a pass takes even so, as the cache may well be larger
SHORTEST_RUN = 512  # words, that one call of the sweep's routine computes
TILES = 2  # for each thread


class Tile(NamedTuple):
    """Sweep j of a pass computes the region's words from `first + j * first_moves` to `last + j * last_moves`."""

    first: int
    last: int
    first_moves: int
    last_moves: int


class Pass(NamedTuple):
    sweeps: int
    radius: int  # in words
    run: int  # likewise


class Stencil:
    def __init__(self, machine: Machine, sweep: Routine, radius: int) -> None:
        """No state is further than `radius` slots from one that it leads to."""
        self.machine, self.radius, self._sweep = machine, radius // WORD + 2, sweep
        self._driver = _driver(sweep)

    def run(self, values: np.ndarray, spare: np.ndarray, region: Region, sweeps: int, step: int | None) -> None:
        """An even number of sweeps, from `values` back into them. The first is for `step`, and the next for the
        step before."""
        machine, radius, words = self.machine, self.radius, len(region.words)
        for word, array in zip(
            (nests.VALUES, nests.OUT, nests.WORDS, nests.MASKS), (values, spare, *region), strict=True
        ):
            machine.point(word, array)
        most = max(CACHE_BYTES // (WORD_BYTES * radius), FEW_SWEEPS)
        threads = min(machine.threads_for(machine.cycles(None) * words * min(most, sweeps)), words // (4 * radius)) or 1
        length = (most if threads == 1 else min(most, words // (2 * radius * threads))) // 2 * 2
        for done in range(0, sweeps, length):
            machine.set_step(None if step is None else step - done)
            self._pass(Pass(min(length, sweeps - done), radius, max(radius, SHORTEST_RUN)), words, threads)

    def _pass(self, each: Pass, words: int, threads: int) -> None:
        radius = each.radius
        count = 1 if threads == 1 else threads * min(words // (2 * radius * each.sweeps * threads), TILES)
        cuts = [words * tile // count for tile in range(count + 1)]
        tiles = [Tile(first, last, radius * (first > 0), -radius * (last < words)) for first, last in pairwise(cuts)]
        for phase in (tiles, [Tile(cut, cut, -radius, radius) for cut in cuts[1:-1]]):
            self._share(each, phase, threads)

    def _share(self, each: Pass, tiles: list[Tile], threads: int) -> None:
        left = iter(tiles)

        def work(thread: int) -> None:
            frame = self.machine.frames[thread]
            for tile in left:
                frame[nests.PASS : nests.TABLES] = *tile, *each
                invoke(self._driver.address, frame)

        in_parallel(work, range(min(threads, len(tiles))))


def _driver(sweep: Routine) -> Routine:
    """Makes a pass through one tile, and leaves the frame as it was, but for what the sweeps found."""
    nest = Nest(None, {})
    code = nest.code
    first, last, first_moves, last_moves, sweeps, radius, run = map(nest.word, range(nests.PASS, nests.TABLES))
    before = {word: nest.word(word) for word in (nests.COUNTER, nests.TIME, nests.VALUES, nests.OUT)}
    counter = code.cell("i64")
    code.store("ptr", counter, nest.place(nests.COUNTER))
    code.store("i64", run, nest.place(nests.BATCH))

    def moved(start: str, turns: str, stride: str, op: str = "add") -> str:
        return code.compute(f"{op} i64 {start}, {code.compute(f'mul i64 {turns}, {stride}')}")

    # The first sweep goes past the end until the last, which lags behind it, has got there too.
    way = moved(code.compute(f"sub i64 {last}, {first}"), sweeps, code.compute(f"add i64 {radius}, {last_moves}"))
    turns = code.compute(f"add i64 {code.compute(f'sdiv i64 {way}, {run}')}, 1")
    with code.loop(turns) as turn, code.loop(sweeps) as number:
        low = moved(moved(first, turn, run), number, radius, "sub")
        high = code.compute(f"add i64 {low}, {run}")
        low = code.call("i64", "llvm.smax.i64", ("i64", low), ("i64", moved(first, number, first_moves)))
        high = code.call("i64", "llvm.smin.i64", ("i64", high), ("i64", moved(last, number, last_moves)))
        with code.when(code.compute(f"icmp slt i64 {low}, {high}")):
            code.store("i64", low, counter)
            code.store("i64", high, nest.place(nests.LAST))
            code.store("i64", moved(before[nests.TIME], number, "1", "sub"), nest.place(nests.TIME))
            is_odd = code.compute(f"trunc i64 {number} to i1")
            for word, other in ((nests.VALUES, nests.OUT), (nests.OUT, nests.VALUES)):
                table = code.compute(f"select i1 {is_odd}, i64 {before[other]}, i64 {before[word]}")
                code.store("i64", table, nest.place(word))
            nest.call(sweep)
    for word, value in before.items():
        code.store("i64", value, nest.place(word))
    return nest.compiled()
