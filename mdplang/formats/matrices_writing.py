"""A model as the arrays of pymdptoolbox or QuantEcon, which maximize a sum and know no goal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Criterion, Objective
from mdplang.arrays.runs import owners
from mdplang.formats.exporting import (
    numbered_actions,
    refuse_infinite_gain,
    state_names,
    with_means,
    with_sink,
    with_time,
)
from mdplang.solvers.objectives import solve
from mdplang.support.diagnostics import ModelError, UsageError
from mdplang.support.native import require_memory

LAYOUTS = ("pymdptoolbox", "quantecon")


@dataclass(frozen=True)
class Arrays(Sequence[Any]):
    """A model as arrays, with rewards signed so that more is better.

    As a sequence it is `P, R` in pymdptoolbox's layout, and the arguments of `DiscreteDP` in QuantEcon's.
    """

    P: Any
    R: np.ndarray
    discount: float
    sign: float  # times a value of the arrays, gives the model's: -1 if it minimizes
    objective: str  # what to solve the arrays for: "maximize reward" or "maximize average reward"
    start: np.ndarray | None  # the probability of starting in each state; None if there are several starts
    actions: list[str]
    s_indices: np.ndarray | None
    a_indices: np.ndarray | None
    _names: Callable[[], list[str]] = field(repr=False)

    @property
    def states(self) -> list[str]:
        return self._names()

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: Any) -> Any:
        return self._members[index]

    @property
    def _members(self) -> tuple[Any, ...]:
        if self.s_indices is None:
            return self.P, self.R
        return self.R, self.P, self.discount, self.s_indices, self.a_indices


def to_arrays(compiled: CompiledModel, layout: str = "pymdptoolbox", sparse: bool = True) -> Arrays:
    """A horizon becomes part of the state, and runs that end go to a last state, `end`, that earns 0 for ever.

    In pymdptoolbox's layout an unavailable action stays in its state and has the reward -inf.
    """
    import scipy.sparse

    if layout not in LAYOUTS:
        raise UsageError(f"there is no layout `{layout}`", hint="the layouts are `pymdptoolbox` and `quantecon`")
    compiled = with_time(with_means(compiled))
    if compiled.objective.criterion is Criterion.UNTIL:
        compiled = _until_as_sum(compiled)
    refuse_infinite_gain(compiled, 1.0, "arrays")
    process = compiled.process
    graph, reward, label = with_sink(compiled)
    count, state = len(graph.first_row) - 1, owners(graph.first_row)
    action, names = numbered_actions(compiled, label)
    if not sparse and (lost := np.maximum.reduceat(reward, graph.first_row[:-1]) == -np.inf).any():
        where = compiled.states.describe(int(np.argmax(lost)))
        message = f"dense arrays cannot hold the infinite value of {where}: times a probability of 0, it is NaN"
        raise UsageError(message, hint="use `sparse=True`")
    rows = len(state) if layout == "quantecon" else count * len(names)
    hint = 'use `layout="quantecon"` and `sparse=True`, which hold only what there is'
    require_memory(rows * (64 if sparse else 8 * count), f"a matrix of {rows:,} x {count:,}", hint)
    P = scipy.sparse.csr_matrix(
        (graph.probability, graph.target, graph.first_entry), shape=(len(state), count), copy=True
    )
    start = None
    if process.start.probability is not None or len(process.start.states) == 1:
        start = np.bincount(process.start.states, process.start.probability, count).astype(np.float64)

    def named() -> list[str]:
        return [*state_names(compiled.states), "end"][:count]

    objective = compiled.objective
    summed = "average reward" if objective.criterion is Criterion.AVERAGE else "reward"
    shared = objective.discount, objective.sign, f"maximize {summed}", start, names
    if layout == "quantecon":
        return Arrays(P if sparse else P.toarray(), reward.copy(), *shared, state, action, named)
    R = np.full((count, len(names)), -np.inf)
    R[state, action] = reward
    return Arrays(_by_action(P, state, action, len(names), sparse), R, *shared, None, None, named)


def _by_action(pairs: Any, state: np.ndarray, action: np.ndarray, actions: int, sparse: bool) -> Any:
    """From a row for each state-action pair to a matrix for each action, in which an unavailable one stays put."""
    import scipy.sparse

    count = pairs.shape[1]
    rows = scipy.sparse.vstack([pairs, scipy.sparse.identity(count, format="csr")], format="csr")
    source = np.tile(len(state) + np.arange(count), (actions, 1))
    source[action, state] = np.arange(len(state))
    return [rows[own] for own in source] if sparse else rows[source.reshape(-1)].toarray().reshape(-1, count, count)


def _until_as_sum(compiled: CompiledModel) -> CompiledModel:
    """Turns an `until` objective into a total reward, by giving each choice that misses the goal the value of a miss.

    A run that loops for ever may still make the two differ. Where it might, both are solved, and a difference is
    refused.
    """
    process, objective, graph = compiled.process, compiled.objective, compiled.process.graph
    assert process.goal is not None
    state = owners(graph.first_row)
    last = graph.target[graph.first_entry[1:] - 1]  # the last target of each choice
    misses = (last == process.end) & ~process.goal[state]
    misses |= (last == state) & (np.diff(graph.first_entry) == 1) & (process.reward == 0)  # a free self-loop
    summed = replace(process, reward=np.where(misses, objective.missed_goal, process.reward), goal=None)
    if objective.missed_goal < 0 and (summed.reward[compiled.label != ENDED] < 0).all():
        return replace(compiled, process=summed)  # every step costs, so an endless run already totals -inf

    wanted = solve(process, replace(objective, threshold=None))
    lower, upper = np.sort([objective.sign * wanted.lower, objective.sign * wanted.upper], axis=0)
    summed = replace(summed, reward=np.where(upper[state] == -np.inf, -np.inf, summed.reward))
    try:
        total = solve(summed, Objective())
        differs = (total.lower > upper) | (total.upper < lower)
        is_known = not (wanted.shortfall or total.shortfall)
    except ModelError:  # the sum has no value
        differs, is_known = np.zeros(process.states, bool), False
    if differs.any() or not is_known:
        where = f" from {compiled.states.describe(int(np.argmax(differs)))}" if differs.any() else ""
        raise UsageError(
            f"arrays cannot hold the objective `{objective}`: they have no goal, and a run{where} that loops for ever "
            "would count as what it earns, not as a miss",
            hint="export to .umb, .csv or .npz, which keep the goal",
        )
    return replace(compiled, process=summed)
