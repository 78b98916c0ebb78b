"""What a kernel can do beyond plain Python. `translator/library.py` holds the machine version of each."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np

LANES = 16  # the separate sums of a dot product: the same on every processor, so that the bits are too

_Routine = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


def address_of(array: Any) -> int:
    return np.frombuffer(array, np.uint8).ctypes.data  # ctypes alone refuses an array that is read-only


def call(address: int, frame: Any) -> int:
    """Calls the native function `int64 f(int64 *frame)`."""
    return _Routine(address)(address_of(frame))


def prefetch(array: Any, index: int) -> None:
    """Asks the processor to start fetching `array[index]`. Any index is safe."""


def dot(left: Any, right: Any) -> float:
    """The sum of products of two one-dimensional arrays or slices of floats, as far as the shorter goes.

    A loop that adds floats keeps its order, so it cannot use vector instructions. This does: it keeps LANES sums,
    adds them in pairs, and then adds the terms left over.
    """
    count = min(len(left), len(right))
    whole = count - count % LANES
    sums = [0.0] * LANES
    for place in range(whole):
        sums[place % LANES] += left[place] * right[place]
    while half := len(sums) // 2:
        sums = [sums[lane] + sums[half + lane] for lane in range(half)]
    total = sums[0]
    for place in range(whole, count):
        total += left[place] * right[place]
    return total


def fma(left: float, right: float, addend: float) -> float:
    """`left * right + addend`, rounded once."""
    left, right, addend = float(left), float(right), float(addend)
    if not (math.isfinite(left) and math.isfinite(right)):
        return left * right + addend
    if not math.isfinite(addend):
        return addend
    (a, b), (c, d), (e, f) = left.as_integer_ratio(), right.as_integer_ratio(), addend.as_integer_ratio()
    numerator = a * c * f + e * b * d
    if numerator == 0:
        return left * right + addend  # for the sign of the zero
    try:
        return numerator / (b * d * f)
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf
