"""Arrays that grow while a search fills them, and shrink while it is packaged."""

from __future__ import annotations

import math

import numpy as np

from mdplang.arrays.process import MOST_INDICES
from mdplang.support.native import available_memory
from mdplang.support.ulimit import address_space

LARGE_ARRAY = 1 << 18  # items; an array that outgrows this gets a share of all the memory
MIDDLING_ARRAY = 1 << 14  # items; one that outgrows this lies on huge pages, which are far quicker to touch first
HUGE_PAGE = 1 << 21  # bytes


def grown(array: np.ndarray, used: int, needed: int) -> np.ndarray:
    """An array with room for `needed` items. Pages never written cost nothing, so large steps save copying."""
    if needed <= len(array):
        return array
    room, size = 16 * needed, array.itemsize * math.prod(array.shape[1:])
    if needed > MIDDLING_ARRAY:
        room = max(room, 8 * HUGE_PAGE // size)
    if needed > LARGE_ARRAY:
        room = min(max(room, available_memory() // (32 * size)), needed + needed // 4 + address_space() // (64 * size))
    try:
        spare = HUGE_PAGE // size if needed > MIDDLING_ARRAY else 0
        larger = np.empty((min(room, MOST_INDICES + 2) + spare, *array.shape[1:]), array.dtype)
        larger = larger[-larger.ctypes.data % HUGE_PAGE // size if spare else 0 :]
    except MemoryError:
        larger = np.empty((needed + needed // 2, *array.shape[1:]), array.dtype)
    larger[: min(used, len(array))] = array[:used]
    return larger


def shrunk(array: np.ndarray, length: int) -> np.ndarray:
    """The start of an array from `grown`. The rest is freed, and no older view of it may be used again."""
    owner = array if array.base is None else array.base
    skipped = (array.ctypes.data - owner.ctypes.data) // array.itemsize
    owner.resize(skipped + length, refcheck=False)
    return owner[skipped:]
