"""The bits that pushes set, one for each slot of a table. Each thread has its own.

A step may reach very few of a large table's slots. So each *block* of words also has a flag, which is set with any of
its bits, and only flagged blocks are looked at.
"""

from __future__ import annotations

import numpy as np

from mdplang.generated.loops.layout import Layout
from mdplang.generated.loops.regions import Region
from mdplang.support.native import kernel

BLOCK = 16  # words
SPILL = 2  # bits are set 64 at a time, so they may reach this many words past a block


def first_flag(layout: Layout) -> int:
    """The flags follow the bits, as words too."""
    return layout.words + BLOCK + SPILL


def marks_size(layout: Layout) -> int:
    return first_flag(layout) + layout.words // BLOCK + 1


class Marks:
    """For several tables, in one row for each thread."""

    def __init__(self, layouts: list[Layout], threads: int) -> None:
        self.layouts, self._firsts = layouts, np.cumsum([0, *map(marks_size, layouts)]).tolist()
        self.rows = np.zeros((threads, self._firsts[-1]), np.uint32)
        self._found = np.empty((2, max(layout.words for layout in layouts)), np.uint32)

    def of_table(self, table: int) -> np.ndarray:
        return self.rows[:, self._firsts[table] :]

    def collect(self, table: int) -> Region:
        """What the threads have marked in a table, which is then cleared."""
        first, last = self._firsts[table : table + 2]
        count = _collect(self.rows, first, first + first_flag(self.layouts[table]), last, self._found)
        return Region(*self._found[:, :count].copy())


@kernel
def _collect(rows: np.ndarray, first: int, flags: int, last: int, found: np.ndarray) -> int:
    count = 0
    for block in range(last - flags):
        if _take(rows, flags + block):
            for word in range(block * BLOCK, (block + 1) * BLOCK + SPILL):
                mask = _take(rows, first + word)
                if mask:
                    found[0, count] = word
                    found[1, count] = mask
                    count += 1
    return count


def _take(rows: np.ndarray, place: int) -> int:
    bits = 0
    for thread in range(rows.shape[0]):
        if rows[thread, place]:
            bits |= rows[thread, place]
            rows[thread, place] = 0
    return bits
