"""Arrays that kernels fill, and that grow between two rounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from mdplang.support.native import require_memory

Pool = TypeVar("Pool", bound=Any)

SPARE = 2  # times what is asked for must be free, as the certificate needs memory too


def grown(pool: Pool, names: Sequence[str], used: int, wanted: int) -> Pool:
    """The named tuple, with room in the named arrays for `wanted` more items than they use."""
    old = {name: getattr(pool, name) for name in names}
    if all(len(array) > used + wanted for array in old.values()):
        return pool
    size = int(used + 2 * wanted + used // 2 + 1)
    require_memory(SPARE * size * sum(array.itemsize for array in old.values()), "the search over beliefs")
    new = {name: np.zeros(size, array.dtype) for name, array in old.items()}
    for name, array in old.items():
        new[name][: min(used + 1, len(array))] = array[: used + 1]
    return pool._replace(**new)


def random(seed: np.ndarray) -> float:
    """The next number in (0, 1) of Park and Miller's generator."""
    seed[0] = seed[0] * 48271 % 2147483647
    return seed[0] / 2147483647
