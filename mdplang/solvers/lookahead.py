"""What each choice is worth, given a solution: its Q-value, r + g * sum of p * v.

The bounds on v give bounds on Q. A choice counts as best if its upper bound reaches the lower bound of every other.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mdplang.arrays import Criterion, Graph, Objective, Process
from mdplang.arrays.runs import runs
from mdplang.solvers.proofs.backups import StoredOperator, mean
from mdplang.solvers.result import Choices, Result
from mdplang.support.native import default_threads, kernel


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


def rivals(
    process: Process, objective: Objective, result: Result, states: np.ndarray, slack: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The choices that may be as good as the policy's own, or are within a state's `slack` of its value: each one's
    position in `states`, and its row. This is far quicker than `choices`, but is not for a horizon or an average."""
    operator, sign = StoredOperator(process, objective.discount, default_threads()), objective.sign
    lower, upper = (result.lower, result.upper) if objective.maximize else (result.upper, result.lower)
    sides = [_padded(operator, objective, sign * side) for side in (result.values, lower, upper)]
    for side in sides:
        operator.fill_chance_nodes(side)
        if objective.discount == 0:
            side[:] = 0.0  # even if infinite
    states, value = states.astype(np.int64), sign * result.values[states]
    first = process.graph.first_row[states].astype(np.int64)
    with np.errstate(invalid="ignore"):
        near, noise = value - slack, 2e-14 * np.nan_to_num(np.abs(value), posinf=0)
    own, found = first + result.choice[states], np.zeros(process.choices, np.bool_)
    _mark_rivals(process.graph, process.reward, operator.discount, tuple(sides), (states, own), (near, noise), found)
    rows, order = np.flatnonzero(found), np.argsort(first)
    return order[np.searchsorted(first[order], rows, "right") - 1], rows


@kernel
def _mark_rivals(graph: Graph, reward: Any, discount: float, sides: Any, policy: Any, margins: Any, found: Any) -> None:
    (values, lower, upper), (states, own), (near, noise) = sides, policy, margins
    for at, state in enumerate(states):
        least = reward[own[at]] + discount * mean(graph, own[at], lower) - noise[at]
        for row in range(graph.first_row[state], graph.first_row[state + 1]):
            high = reward[row] + discount * mean(graph, row, upper)
            if high >= least or (high > near[at] and reward[row] + discount * mean(graph, row, values) > near[at]):
                found[row] = row != own[at]


def _padded(operator: StoredOperator, objective: Objective, values: np.ndarray, sign: float = 1.0) -> np.ndarray:
    padded = operator.zeros()
    padded[: len(values)] = values
    if objective.criterion is Criterion.UNTIL:
        padded[operator.process.end] = sign * objective.missed_goal
    return padded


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
        padded = _padded(self.operator, self.objective, values, sign)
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
