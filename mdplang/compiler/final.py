"""What the `final` block earns and tracks in each state, for a model whose states do not hold the time."""

from __future__ import annotations

import numpy as np

from mdplang.compiler.expansion import CANCELLED, CHANCES, HORIZON, TO_CHANCE, Expander, Fault
from mdplang.compiler.exploration import BATCH_ROOM

OUTCOMES = "the outcomes of the `final` block"


class FinalFault(Fault):
    """The value at the horizon has a fault in some state, which may not be one that can occur there."""


def final_amounts(expander: Expander, keys: np.ndarray, function: int = HORIZON) -> np.ndarray:
    """The expected amounts of each node, by channel. They include those of the chance nodes that follow it."""
    amounts, source, probability, targets = _expanded(expander, keys, function)
    if len(targets) == 0:
        return amounts
    distinct, target = np.unique(targets, axis=0, return_inverse=True)
    later = probability[:, None] * final_amounts(expander, distinct, CHANCES)[target.ravel()]
    size = np.abs(amounts)
    np.add.at(amounts, source, later)
    np.add.at(size, source, np.abs(later))
    return np.where(np.abs(amounts) < CANCELLED * size, 0.0, amounts)


def _expanded(expander: Expander, keys: np.ndarray, function: int) -> list[np.ndarray]:
    """The amounts of each node's one row; and the node, probability and key of each entry that has a chance node."""
    done, parts = 0, []
    try:
        for batch, count in expander.expand_all(function, np.ascontiguousarray(keys), BATCH_ROOM, OUTCOMES):
            ends = batch.entries_end[:count]
            onward = np.flatnonzero(batch.leads[: ends[-1]] == TO_CHANCE)
            source = done + np.searchsorted(ends, onward, side="right")
            targets = batch.key[onward, : expander.chance_words]
            parts.append((batch.amounts[:count].copy(), source, batch.probability[onward], targets))
            done += count
    except Fault:
        raise FinalFault from None
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
