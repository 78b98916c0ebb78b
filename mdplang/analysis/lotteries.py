"""Names the distributions that a random policy draws from, so that reports can treat each as one more action."""

from __future__ import annotations

import numpy as np

from mdplang.arrays import CompiledModel, Label, Policy
from mdplang.arrays.keys import SCRAMBLE

RANDOM = "random"  # the name of the policy, and of any lottery, in which all of a state's actions are equally likely
MOST_ACTIONS_NAMED = 6


class LotteryLabels:
    """Gives each distinct lottery a label number, after those of the model's actions."""

    def __init__(self, compiled: CompiledModel, policy: Policy) -> None:
        self._compiled, self._policy = compiled, policy
        cells, choices, self._probabilities = policy.lotteries
        steps, nodes = np.divmod(cells, policy.choice.shape[1])
        states, steps = compiled.located(nodes, steps)
        self._actions = compiled.labels_of(states, choices, steps)

        first = policy.lotteries.first
        sizes = np.diff(first, append=len(cells))
        is_level = np.minimum.reduceat(self._probabilities, first) == np.maximum.reduceat(self._probabilities, first)
        is_uniform = is_level & (sizes == compiled.choice_counts(states[first], steps[first]))
        hashes = np.add.reduceat(_hashed(_hashed(self._actions) ^ self._probabilities.view(np.int64)), first)
        _, examples, kinds = np.unique(np.where(is_uniform, 0, hashes), return_index=True, return_inverse=True)

        self._cells, self._numbers = cells[first], len(compiled.labels) + kinds
        self._first, self._sizes, self._is_uniform = first[examples], sizes[examples], is_uniform[examples]

    def __len__(self) -> int:
        return len(self._first)

    def relabel(self, labels: np.ndarray, states: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        """The states' label numbers, with that of the lottery wherever there is one."""
        cells = self._policy.cells(self._compiled.nodes(states, steps), steps)
        found = np.searchsorted(self._cells, cells).clip(max=len(self._cells) - 1)
        return np.where(self._cells[found] == cells, self._numbers[found], labels).astype(labels.dtype)

    def label(self, number: int) -> Label:
        """A lottery as a model would write it, with its likeliest action first."""
        kind = number - len(self._compiled.labels)
        if self._is_uniform[kind]:
            return Label(RANDOM)
        rows = self._first[kind] + np.arange(self._sizes[kind])
        named = rows[np.argsort(-self._probabilities[rows], kind="stable")[:MOST_ACTIONS_NAMED]]
        entries = [f"{self._compiled.labels[self._actions[row]]}: {self._probabilities[row]:.6g}" for row in named]
        return Label("{" + ", ".join(entries + ["..."] * (len(rows) > len(named))) + "}")


def _hashed(numbers: np.ndarray) -> np.ndarray:
    scrambled = (numbers.astype(np.int64) + 1) * SCRAMBLE
    return (scrambled ^ (scrambled >> 29)) * SCRAMBLE
