"""Numbers keys in the order in which they are first seen: an open-addressing hash table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.support.native import kernel

SCRAMBLE = 0x2545F4914F6CDD1D


class KeyTable(NamedTuple):
    keys: np.ndarray  # int64, a row of words for each number; rows past the last number are spare
    slots: np.ndarray  # uint32, a power of two of them: a key's number plus 1, or 0
    direct: bool  # there is a slot for every possible key, so a key is its own slot
    room: int  # how many keys it can hold

    @classmethod
    def of(cls, keys: np.ndarray, bits: int, used: int | None = None, room: int = 0) -> KeyTable:
        """A table of the first `used` keys, which are distinct and `bits` wide, with slots for `room` keys."""
        used = len(keys) if used is None else used
        wanted = max(2 * max(used, room) - 1, 15).bit_length()
        direct = bits <= min(wanted + (3 if wanted < 16 else 5), max(wanted + 1, 26), 31)  # sparse slots cost memory
        table = cls._over(keys, np.zeros(1 << (bits if direct else wanted), np.uint32), direct)
        if used:
            _fill(table, used)
        return table

    @classmethod
    def _over(cls, keys: np.ndarray, slots: np.ndarray, direct: bool) -> KeyTable:
        return cls(keys, slots, direct, len(keys) if direct else min(len(keys), len(slots) // 2))

    def enlarged(self, keys: np.ndarray, bits: int, used: int, room: int) -> KeyTable:
        """The table over a longer copy of its keys, with room for at least `room`."""
        if self.direct or room <= len(self.slots) // 2:
            return self._over(keys, self.slots, self.direct)
        return KeyTable.of(keys, bits, used, 2 * room if room < 1 << 20 else room)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key, or -1."""
        if self.direct:
            return self.slots[keys[:, 0] & (len(self.slots) - 1)].astype(np.int64) - 1
        found = np.empty(len(keys), np.int64)
        _find(self, np.ascontiguousarray(keys), found)
        return found


def count_distinct(keys: np.ndarray) -> int:
    ordered = np.sort(keys, axis=0) if keys.shape[1] == 1 else keys[np.lexsort(keys.T)]
    return 1 + int(np.any(ordered[1:] != ordered[:-1], axis=1).sum())


def numbered(keys: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, in the order in which they are first seen, and the number of each key among them."""
    room = min(len(keys), 1 << bits)
    table = KeyTable.of(np.empty((room, keys.shape[1]), np.int64), bits, used=0, room=room)
    numbers = np.empty(len(keys), np.int64)
    count = _number(table, keys, numbers)
    return table.keys[:count].copy(), numbers


def home(table: KeyTable, keys: np.ndarray, row: int) -> int:
    """The first slot to try for `keys[row]`."""
    if table.direct:
        return keys[row, 0] & (len(table.slots) - 1)
    mixed = 0
    for word in range(table.keys.shape[1]):
        mixed = (mixed ^ keys[row, word]) * SCRAMBLE
        mixed ^= (mixed >> 32) & 0xFFFFFFFF
    return (mixed * SCRAMBLE >> 32) & (len(table.slots) - 1)


def slot_of(table: KeyTable, keys: np.ndarray, row: int) -> int:
    """The slot that holds `keys[row]`, or the empty one where it belongs."""
    slot = home(table, keys, row)
    while not table.direct and table.slots[slot] != 0:
        held, differs = table.slots[slot] - 1, 0
        for word in range(table.keys.shape[1]):
            differs |= table.keys[held, word] ^ keys[row, word]
        if differs == 0:
            break
        slot = (slot + 1) & (len(table.slots) - 1)
    return slot


def intern(table: KeyTable, keys: np.ndarray, row: int, used: int) -> int:
    """The number of `keys[row]`. A new key gets the number `used`."""
    slot = slot_of(table, keys, row)
    if table.slots[slot] == 0:
        table.slots[slot] = used + 1
        for word in range(table.keys.shape[1]):
            table.keys[used, word] = keys[row, word]
    return table.slots[slot] - 1


@kernel
def _fill(table: KeyTable, used: int) -> None:
    for number in range(used):
        slot = home(table, table.keys, number)
        while table.slots[slot] != 0:
            slot = (slot + 1) & (len(table.slots) - 1)
        table.slots[slot] = number + 1


@kernel
def _find(table: KeyTable, keys: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(found)):
        found[row] = table.slots[slot_of(table, keys, row)] - 1


@kernel
def _number(table: KeyTable, keys: np.ndarray, numbers: np.ndarray) -> int:
    used = 0
    for row in range(len(keys)):
        numbers[row] = intern(table, keys, row, used)
        used += numbers[row] == used
    return used
