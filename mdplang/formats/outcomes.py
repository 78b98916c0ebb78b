"""Each transition's own reward, where a source has it. Solvers need only the means, but a simulation pays these."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mdplang.arrays import Process
from mdplang.formats.rows import Rows
from mdplang.support.native import kernel, require_memory


def transition_rewards(
    process: Process, blocks: Sequence[Rows], amounts: Sequence[np.ndarray], sign: float
) -> np.ndarray | None:
    """The reward of each of the process's entries, or None if no choice's reward depends on where it leads.

    The process was gathered from `blocks`. `amounts` has an array for each of the first few blocks, with an amount
    for each entry, and `sign` turns an amount into a reward.
    """
    pairs = [(rows, np.ascontiguousarray(own, np.float64)) for rows, own in zip(blocks, amounts, strict=False)]
    if not any(_varies(rows, own) for rows, own in pairs):
        return None
    require_memory(8 * process.entries, f"the rewards of {process.entries:,} transitions")
    first_entry = process.graph.first_entry
    rewards = np.repeat(process.reward, np.diff(first_entry))
    for rows, own in pairs:
        _place(rows, own, sign, first_entry, rewards)
    return rewards


@kernel
def _varies(rows: Rows, amount: np.ndarray) -> int:
    """1 if two possible outcomes of one row have different amounts, and otherwise 0."""
    for row in range(len(rows.choice)):
        is_first, usual = True, 0.0
        for entry in range(rows.first[row], rows.first[row + 1]):
            if rows.probability[entry] > 0.0:
                if not is_first and amount[entry] != usual:
                    return 1
                is_first, usual = False, amount[entry]
    return 0


@kernel
def _place(rows: Rows, amount: np.ndarray, sign: float, first_entry: np.ndarray, rewards: np.ndarray) -> None:
    """Copies the amounts into `rewards`. Like `gather`, it skips rows with no choice and entries that cannot happen."""
    for row in range(len(rows.choice)):
        if rows.choice[row] < 0:
            continue
        place = int(first_entry[rows.choice[row]])
        for entry in range(rows.first[row], rows.first[row + 1]):
            if rows.probability[entry] > 0.0:
                rewards[place] = sign * amount[entry] + 0.0
                place += 1
