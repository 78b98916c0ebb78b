"""What each choice is worth, given a solution: its Q-value, r + g * sum of p * v.

The bounds on v give bounds on Q. A choice counts as best if its upper bound reaches the lower bound of every other.
"""

from __future__ import annotations

import math

import numpy as np

from mdplang.arrays import Criterion, Objective, Process
from mdplang.arrays.runs import runs
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.result import Choices, Result
from mdplang.support.native import default_threads


@np.errstate(all="ignore")
def choices(process: Process, objective: Objective, result: Result, states: np.ndarray, time: int = 0) -> Choices:
    """What each choice of the states is worth if the result's policy takes over after it. With an average objective
    that is the bias, and a choice is best only if it also keeps the gain."""
    step, sign = _Lookahead(process, objective, np.asarray(states, np.int64).reshape(-1)), objective.sign
    if result.stages is not None:
        later = values_after(process, objective, result, time)
        worth = step.worth(sign * later)
        return Choices(sign * worth + 0.0, step.tied(worth, 1e-12 * step.size(sign * later)))
    lower, upper = (result.lower, result.upper) if objective.maximize else (result.upper, result.lower)
    if result.bias is None:
        worth, low, high = (step.worth(side, sign) for side in (result.values, lower, upper))
        best = step.tied(high, 1e-14 * step.size(result.values), low)
        return Choices(sign * worth + 0.0, best)
    gain, low, high = (step.later(side, sign) for side in (result.values, lower, upper))
    keeps = step.tied(high + np.where(np.isinf(step.reward), step.reward, 0), 1e-14 * np.abs(gain), low)
    worth = step.worth(result.bias, sign) - gain * step.duration
    worth = np.where(np.isinf(gain), gain, worth)
    doubt = np.nan_to_num(high - low) * step.duration + 1e-9 * step.size(result.bias) + (result.bias_error or 0.0)
    return Choices(sign * worth + 0.0, keeps & step.tied(np.where(keeps, worth, -math.inf), doubt))


def values_after(process: Process, objective: Objective, result: Result, time: int) -> np.ndarray:
    """The values that a decision looks ahead to, by the graph's states. With an average objective they are the bias."""
    if result.stages is None:
        return result.values if result.bias is None else result.bias
    horizon = objective.horizon or 0
    following = min(time + 1, horizon)
    return result.stages(range(horizon + 1) if process.timed else range(following, following + 1)).values


class _Lookahead:
    """The choices of some states. It costs in proportion to their entries, and to those of the chance nodes."""

    def __init__(self, process: Process, objective: Objective, states: np.ndarray) -> None:
        self.process, self.objective = process, objective
        rows, self.counts = runs(process.graph.first_row, states)
        self.reward = process.reward[rows]
        self.duration = 1.0 if process.duration is None else process.lasting[rows]
        self.arrived = (
            np.zeros(len(rows), bool) if process.goal is None else np.repeat(process.goal[states], self.counts)
        )
        self.operator = StoredOperator(process, objective.discount, default_threads())
        self.expected = self.operator.expectation(rows)

    def later(self, values: np.ndarray, sign: float = 1.0) -> np.ndarray:
        """The discounted mean of `sign` times the values that each choice leads to."""
        if self.objective.discount == 0 or not len(self.reward):
            return np.zeros(len(self.reward))
        padded = self.operator.zeros()
        padded[: len(values)] = values
        if self.objective.criterion is Criterion.UNTIL:
            padded[self.process.end] = sign * self.objective.missed_goal
        return np.where(self.arrived, 0.0, sign * self.objective.discount * self.expected(padded))

    def worth(self, values: np.ndarray, sign: float = 1.0) -> np.ndarray:
        return self.reward + self.later(values, sign)

    def size(self, values: np.ndarray) -> np.ndarray:
        """Of the terms of each choice's worth, where they are finite."""
        return np.nan_to_num(np.abs(self.reward) + np.abs(self.later(np.abs(values))), posinf=0)

    def best(self, worth: np.ndarray) -> np.ndarray:
        return np.fmax.reduceat(worth, np.cumsum(self.counts) - self.counts) if len(worth) else worth

    def tied(self, high: np.ndarray, doubt: np.ndarray, low: np.ndarray | None = None) -> np.ndarray:
        """The choices that may be worth as much as any other of their state surely is."""
        doubt = np.nan_to_num(doubt, posinf=0)
        return high + doubt >= np.repeat(self.best((high if low is None else low) - doubt), self.counts)
