"""What a kernel can do beyond plain Python. `translator/library.py` holds the machine version of each."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

_Routine = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


def address_of(array: Any) -> int:
    return np.frombuffer(array, np.uint8).ctypes.data  # ctypes alone refuses an array that is read-only


def call(address: int, frame: Any) -> int:
    """Calls the native function `int64 f(int64 *frame)`."""
    return _Routine(address)(address_of(frame))


def prefetch(array: Any, index: int) -> None:
    """Asks the processor to start fetching `array[index]`. Any index is safe."""
