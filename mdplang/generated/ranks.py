"""Shares the stages of each sweep among MPI ranks.

Every rank holds all the tables and runs the same solver. In a stage each computes a run of the region's words, and
then all gather what was written. No value depends on who computes it, so the bits are those of one process.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from mdplang.generated.loops.layout import WORD
from mdplang.generated.loops.regions import Region
from mdplang.solvers.operator import Change

SHARED_CYCLES = 1e6  # a shorter stage is done by every rank, as an exchange would take longer
CYCLES_PER_SLOT = 8  # likewise a stage that computes a value faster than one can be sent
SPARSE = 2  # a region that spans this many times its own words is packed before it is sent

current_ranks: ContextVar[Ranks | None] = ContextVar("ranks", default=None)


class Ranks:
    def __init__(self, mpi: Any) -> None:
        """`mpi` is mpi4py's `MPI` module."""
        self.mpi, self.world = mpi, mpi.COMM_WORLD
        self.rank, self.size = self.world.Get_rank(), self.world.Get_size()
        self.sweeps = self.bytes = 0  # that were shared, and that each rank had after gathering
        self._cuts: dict[Hashable, np.ndarray] = {}

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """All ranks must make the same sweeps in the block."""
        token = current_ranks.set(self)
        try:
            yield
        finally:
            current_ranks.reset(token)

    def is_worth_it(self, cycles: float, region: Region) -> bool:
        """Whether to share a stage that takes so many cycles for each word. All ranks agree on it."""
        return self.size > 1 and cycles * len(region.words) > SHARED_CYCLES and cycles > CYCLES_PER_SLOT * WORD

    def share(
        self, stage: Hashable, run: Callable[[Region], Change], region: Region, tables: Sequence[np.ndarray]
    ) -> Change:
        """`run` computes part of a region into the tables. Returns what all the parts changed."""
        shares = self._cuts.get(stage, np.linspace(0, 1, self.size + 1))
        cuts = np.rint(shares * len(region.words)).astype(np.int64)
        own, began = slice(cuts[self.rank], cuts[self.rank + 1]), time.perf_counter()
        change = run(Region(region.words[own], region.masks[own]))
        found = np.empty((self.size, len(change) + 1))
        self.world.Allgather(np.array([*change, time.perf_counter() - began]), found)
        lowest, highest, largest, switched, seconds = found.T
        self._cuts[stage] = (shares + _balanced(shares, seconds)) / 2  # half way, as timings are noisy
        for table in tables:
            self._gather(table.reshape(-1, WORD), region.words, cuts)
        return Change(float(lowest.min()), float(highest.max()), float(largest.max()), int(switched.sum()))

    def _gather(self, rows: np.ndarray, words: np.ndarray, cuts: np.ndarray) -> None:
        """The slots of a region's words that are not in it are the same on all ranks, so they may be sent too."""
        end = int(words[-1]) + 1
        if end - int(words[0]) <= SPARSE * len(words):
            self._all_gather(rows, np.append(words, end)[cuts])
            return
        packed, own = np.empty((len(words), WORD), rows.dtype), slice(cuts[self.rank], cuts[self.rank + 1])
        packed[own] = rows[words[own]]
        self._all_gather(packed, cuts)
        rows[words] = packed

    def _all_gather(self, rows: np.ndarray, bounds: np.ndarray) -> None:
        """Each rank has the rows from its own bound to the next. They are counted in rows, as counts have 32 bits."""
        row = self.mpi.BYTE.Create_contiguous(rows.strides[0]).Commit()
        self.world.Allgatherv(self.mpi.IN_PLACE, [rows, (np.diff(bounds).tolist(), bounds[:-1].tolist()), row])
        row.Free()
        self.bytes += int(bounds[-1] - bounds[0]) * rows.strides[0]


def _balanced(shares: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Where to cut so that the parts take equally long, if each took its time evenly."""
    spent = np.append(0.0, np.cumsum(seconds + 1e-9))
    return np.interp(np.linspace(0, spent[-1], len(shares)), spent, shares)
