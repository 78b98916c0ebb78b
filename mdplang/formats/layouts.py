"""Hints for a transition array that is laid out in another way than its reader takes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

ACTION_FIRST = ("action", "state", "next state")
STATE_FIRST = ("state", "action", "next state")
UNAVAILABLE = "if the action is not available there, give it the reward -inf"


def transposing(array: np.ndarray, name: str, axes: Sequence[str]) -> str | None:
    """A hint that lists each transposition after which the array has these axes, and rows that sum to 1 or 0."""
    ways = []
    for order in list(permutations(range(3)))[1:] if array.ndim == 3 else ():
        turned = array.transpose(order)
        if order[2] == 2 and turned.shape == array.shape:  # the same rows, so the same fault
            continue
        if turned.shape[axes.index("state")] == turned.shape[2] and _are_sums_of_rows(turned.sum(axis=2)):
            own = ", ".join(axes[order.index(axis)] for axis in range(3))
            ways.append(f"if it is {name}[{own}], give `np.transpose({name}, {order})`")
    return "; ".join(ways) or None


def transposing_each(matrices: Sequence[Any], name: str) -> str | None:
    """As `transposing`, for a list with one matrix for each action. The matrices may be sparse."""
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return transposing(np.array(matrices), name, ACTION_FIRST)
    if _are_sums_of_rows(np.concatenate([np.asarray(matrix.sum(axis=0)).reshape(-1) for matrix in matrices])):
        return f"its columns sum to 1, so transpose each matrix: `[matrix.T for matrix in {name}]`"
    return None


def _are_sums_of_rows(sums: np.ndarray) -> bool:
    ones = np.abs(sums - 1) < 1e-3
    return bool(ones.any() and (ones | (sums == 0)).all())
