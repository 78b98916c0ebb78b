"""Sets of slots, as the words of a table that have any, each with a mask of its members."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.generated.loops.layout import WORD
from mdplang.support.native import kernel


class Region(NamedTuple):
    words: np.ndarray  # uint32, ascending
    masks: np.ndarray  # uint32; the lowest bit is the word's first slot

    @classmethod
    def of_slots(cls, slots: np.ndarray) -> Region:
        bits = np.zeros(int(slots.max(initial=0)) // WORD + 1, np.uint32)
        _set_bits(slots.astype(np.int64, copy=False), bits)
        return cls.of_bits(bits)

    @classmethod
    def of_bits(cls, bits: np.ndarray) -> Region:
        """From a mask for every word of the table."""
        words = np.flatnonzero(bits != 0)
        return cls(words.astype(np.uint32), bits[words])

    @classmethod
    def whole(cls, words: int) -> Region:
        """All of a table of so many words, but for the spare one at each end."""
        return cls(np.arange(1, words - 1, dtype=np.uint32), np.full(words - 2, 2**WORD - 1, np.uint32))

    @property
    def size(self) -> int:
        return int(np.bitwise_count(self.masks).sum(dtype=np.int64))

    def slots(self, out: np.ndarray | None = None) -> np.ndarray:
        out = np.empty(self.size, np.uint32) if out is None else out
        _list_slots(self.words, self.masks, out)
        return out

    def without(self, bits: np.ndarray) -> Region:
        masks = self.masks & ~bits[self.words]
        kept = masks != 0
        return Region(self.words[kept], masks[kept])

    def add_to(self, bits: np.ndarray) -> None:
        bits[self.words] |= self.masks

    def same_as(self, other: Region) -> bool:
        return np.array_equal(self.words, other.words) and np.array_equal(self.masks, other.masks)


NOWHERE = Region(np.zeros(0, np.uint32), np.zeros(0, np.uint32))


@kernel
def _set_bits(slots: np.ndarray, bits: np.ndarray) -> None:
    for slot in slots:
        bits[slot // WORD] |= 1 << slot % WORD


@kernel
def _list_slots(words: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    count = 0
    for place in range(len(words)):
        slot, mask = int(words[place]) * WORD, int(masks[place])
        while mask:
            if mask & 1:
                out[count] = slot
                count += 1
            slot += 1
            mask >>= 1
