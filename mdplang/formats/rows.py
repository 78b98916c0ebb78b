"""Copies distributions from someone else's arrays into ours, checking them on the way, in one pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays.process import MOST_INDICES
from mdplang.arrays.runs import bounds_of
from mdplang.formats.rounding import ROUNDING, allowance, precision_of, rescaling_notes
from mdplang.support.diagnostics import LimitError, ModelError
from mdplang.support.native import default_threads, in_parallel, kernel, require_memory

EXACT = 1e-14  # a sum this close to 1 would come no closer by scaling
ENTRIES_AT_ONCE = 1 << 17  # about what a core's cache holds

Blame = Callable[[int, str, str | None], ModelError]
"""Makes the error for a choice from a message and a hint."""


class Rows(NamedTuple):
    """Distributions in compressed rows, and the choice that each belongs to."""

    first: np.ndarray  # uint32, for each row and one past the last
    target: np.ndarray  # uint32, for each entry; if `dense`, for each column
    probability: np.ndarray
    choice: np.ndarray  # int32, for each row; -1 leaves it out
    dense: bool
    can_end: bool  # a target may be one past the last state, which ends the run
    precision: float  # of the type that the probabilities came in

    @classmethod
    def sparse(cls, first: Any, target: Any, probability: Any, choice: Any = None, can_end: bool = False) -> Rows:
        """From arrays of any integer and real types. Without `choice`, the rows are the choices."""
        first = np.asarray(first)
        require_bounds(first, min(len(target), len(probability)), "the rows of the transition matrix")
        require_size(int(first[-1]))
        choice = np.arange(len(first) - 1, dtype=np.int32) if choice is None else np.ascontiguousarray(choice, np.int32)
        doubles = np.ascontiguousarray(probability, np.float64)
        return cls(_narrowed(first), _narrowed(target), doubles, choice, False, can_end, precision_of(probability))

    @classmethod
    def full(cls, matrix: np.ndarray, choice: np.ndarray) -> Rows:
        require_size(matrix.size)
        count, width = matrix.shape
        first, target = np.arange(count + 1, dtype=np.uint32) * np.uint32(width), np.arange(width, dtype=np.uint32)
        probability = np.ascontiguousarray(matrix, np.float64).reshape(-1)
        return cls(
            first, target, probability, np.ascontiguousarray(choice, np.int32), True, False, precision_of(matrix)
        )

    def sizes(self) -> np.ndarray:
        """At least the number of positive entries in each row. Zeros are counted only if a sample has any."""
        if self.dense and not self.probability[:: len(self.probability) // 1000 | 1].all():
            return np.count_nonzero(self.probability.reshape(len(self.choice), -1), axis=1)
        return np.diff(self.first)


def require_bounds(first: np.ndarray, items: int, what: str) -> None:
    if first.ndim != 1 or not len(first) or first[0] != 0 or first[-1] > items or (first[1:] < first[:-1]).any():
        raise ModelError(f"{what} are damaged: their bounds must ascend from 0 to {items:,}")


def require_size(entries: int) -> None:
    if entries > MOST_INDICES:
        raise LimitError(f"the model has {entries:,} transitions, and the limit is {MOST_INDICES:,}")


def _narrowed(indices: Any) -> np.ndarray:
    """The indices as uint32. One that is out of range stays out of range, and does not wrap round to a valid one."""
    indices = np.ascontiguousarray(indices)
    if indices.dtype in (np.int32, np.uint32):
        return indices.view(np.uint32)
    narrow = np.empty(len(indices), np.uint32)
    return np.clip(indices.astype(np.int64, copy=False), -1, MOST_INDICES + 1, out=narrow, casting="unsafe")


def expected(bounds: np.ndarray, probability: np.ndarray, amount: np.ndarray) -> np.ndarray:
    """Each row's mean of an amount given for each entry. What cannot happen does not count, even if infinite."""
    means = np.empty(len(bounds) - 1)
    _weigh(_narrowed(bounds), probability, np.ascontiguousarray(amount, np.float64), means)
    return means


@kernel
def _weigh(bounds: np.ndarray, probability: np.ndarray, amount: np.ndarray, means: np.ndarray) -> None:
    for row in range(len(means)):
        weighted, total = 0.0, 0.0
        for entry in range(bounds[row], bounds[row + 1]):
            if probability[entry] > 0.0:
                weighted += probability[entry] * amount[entry]
                total += probability[entry]
        means[row] = weighted / total if total > 0.0 else 0.0


def gather(
    blocks: Sequence[Rows], choices: int, states: int, blame: Blame
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], list[str]]:
    """Copies the blocks into a graph's `first_entry`, `target` and `probability`. Also returns notes for the user.

    Zeros are dropped, and a row that rounding left a little off is scaled to sum to 1. The blocks are not changed,
    and share no memory with the result.
    """
    first_entry = np.zeros(choices + 1, np.uint32)
    for block in blocks:
        first_entry[block.choice + 1] = block.sizes()
    first_entry[0] = 0  # rows that are left out have the choice -1, so their sizes landed here
    entries = int(first_entry.sum(dtype=np.int64))
    require_size(max(entries, choices))
    require_memory(12 * entries, f"a model of {entries:,} transitions")
    np.cumsum(first_entry, out=first_entry)
    target, probability = np.empty(entries, np.uint32), np.empty(entries)
    parts = 1 + sum(len(block.probability) for block in blocks) // ENTRIES_AT_ONCE

    def copy(share: np.ndarray) -> tuple[int, float]:
        """The blocks' rows interleave in the result, so a part of each is copied while that place is in the cache."""
        zeros, worst = 0, np.zeros(1)
        for part, block in product(share.tolist(), blocks):
            rows, limit = len(block.choice), states + block.can_end
            begin, end = rows * part // parts, rows * (part + 1) // parts
            faulty, spare = _copy(block, begin, end, limit, first_entry, target, probability, worst)
            if faulty >= 0:
                raise blame(int(block.choice[faulty]), *_fault(block, faulty, limit))
            zeros += spare
        return zeros, worst[0]

    shares = np.array_split(np.arange(parts), min(parts, default_threads()))
    zeros, worst = zip(*in_parallel(copy, shares), strict=True)
    if any(zeros):
        kept = probability > 0
        first_entry = bounds_of(np.add.reduceat(kept, first_entry[:-1], dtype=np.int64)).astype(np.uint32)
        target, probability = target[kept], probability[kept]
    return (first_entry, target, probability), rescaling_notes(max(worst))


@kernel
def _copy(
    rows: Rows,
    begin: int,
    end: int,
    limit: int,
    first_entry: np.ndarray,
    target: np.ndarray,
    probability: np.ndarray,
    worst: np.ndarray,
) -> tuple[int, int]:
    """Returns the first faulty row or -1, and how many entries were left as zeros. `worst` keeps the largest error."""
    spare = 0
    for row in range(begin, end):
        choice = rows.choice[row]
        if choice < 0:
            continue
        place, total = first_entry[choice] + 0, 0.0
        skipped = rows.first[row] * rows.dense  # dense rows all share one row of targets
        for entry in range(rows.first[row], rows.first[row + 1]):
            share, node = rows.probability[entry], rows.target[max(entry - skipped, 0)]
            if share > 0.0 and node < limit:
                target[place], probability[place] = node, share
                total += share
                place += 1
            elif node >= limit or not share >= -ROUNDING:
                return row, 0
        if not abs(total - 1.0) <= ROUNDING:
            if abs(total - 1.0) > allowance(probability, first_entry[choice] + 0, place, rows.precision):
                return row, 0
            worst[0] = max(worst[0], abs(total - 1.0))
        if abs(total - 1.0) > EXACT:
            for kept in range(first_entry[choice], place):
                probability[kept] /= total
        for unused in range(place, first_entry[choice + 1]):
            probability[unused] = 0.0
            spare += 1
    return -1, spare


def _fault(rows: Rows, row: int, limit: int) -> tuple[str, str | None]:
    """A message and a hint for a row that `_copy` refused."""
    shares = rows.probability[rows.first[row] : rows.first[row + 1]]
    if not rows.dense and (rows.target[rows.first[row] : rows.first[row + 1]] >= limit).any():
        return "a next state is not one of the model's states", None
    if len(wrong := shares[~((shares >= -ROUNDING) & (shares <= 1 + ROUNDING))]):
        return f"a probability is {wrong[0]:.12g}, which is not between 0 and 1", None
    total = shares[shares > 0].sum()
    hint = "give them to at least six decimals or as fractions, or divide them by their sum"
    return f"the probabilities sum to {total:.12g}, not 1", hint if abs(total - 1) < 0.02 else None
