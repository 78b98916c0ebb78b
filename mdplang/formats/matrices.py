"""Transition and reward arrays as pymdptoolbox and QuantEcon lay them out, in and out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mdplang.arrays import CompiledModel, Criterion, Label, StateSpace
from mdplang.arrays.runs import bounds_of, owners
from mdplang.diagnostics import ModelError, UsageError
from mdplang.formats.assembly import UNNAMED, Listing, assemble
from mdplang.formats.exporting import numbered_actions, state_names, with_sink, with_time
from mdplang.formats.rounding import SINGLE, precision_of
from mdplang.formats.rows import Rows, expected, require_size
from mdplang.ir.overrides import Overrides
from mdplang.native import require_memory

LAYOUTS = ("pymdptoolbox", "quantecon")
OTHER_LAYOUT = "for QuantEcon's layouts, which put the state first, use `from_quantecon`"


def from_arrays(P: Any, R: Any, overrides: Overrides) -> CompiledModel:
    """`P[a][s, t]` is the probability of going from `s` to `t` by `a`; `R` is `R[s]`, `R[s, a]` or `R[a][s, t]`."""
    matrices = _matrices(P, "P")
    if matrices is None or len({*(size for matrix in matrices for size in matrix.shape)}) != 1:
        shapes = _array(P, "P").shape if matrices is None else (len(matrices), *matrices[-1].shape)
        raise ModelError(f"P must be A x S x S, or A matrices of S x S, but is {_shape(shapes)}", hint=OTHER_LAYOUT)
    actions, count = len(matrices), matrices[0].shape[0]
    require_size(count * actions)
    blocks = [_rows(one, np.arange(a, count * actions, actions, dtype=np.int32)) for a, one in enumerate(matrices)]
    by_transition = _matrices(R, "R")
    if by_transition is None:
        reward = _array(R.toarray() if _is_sparse(R) else R, "R")
        shape, allowed = reward.shape, [(count,), (count, actions)]
    else:
        odd = [matrix for matrix in by_transition if matrix.shape != (count, count)]
        shape, allowed = (len(by_transition), *(odd or by_transition)[0].shape), [(actions, count, count)]
    if shape not in allowed:
        raise ModelError(
            f"R must be S, S x A or A x S x S, with {count} states and {actions} actions, but is {_shape(shape)}",
            hint="transpose it" if shape == (actions, count) else None,
        )
    if by_transition is not None:
        reward = np.column_stack([_mean(*pair) for pair in zip(blocks, by_transition, strict=True)])
    return from_pairs(blocks, np.broadcast_to(reward.reshape(count, -1), (count, actions)), overrides)


def from_quantecon(R: Any, Q: Any, overrides: Overrides, s_indices: Any = None, a_indices: Any = None) -> CompiledModel:
    """`R[s, a]` and `Q[s, a, t]`; or `R[i]` and `Q[i, t]` for the pair `s_indices[i]`, `a_indices[i]`; or, in place
    of `R`, a `DiscreteDP`."""
    if Q is None and hasattr(R, "beta"):
        if overrides.discount is None and overrides.objective is None:
            overrides = replace(overrides, discount=R.beta)
        return from_quantecon(R.R, R.Q, overrides, R.s_indices, R.a_indices)
    reward, Q = _array(R, "R"), Q if _is_sparse(Q) else _array(Q, "Q")
    shapes = f"but R is {_shape(reward.shape)} and Q is {_shape(Q.shape)}"
    if s_indices is None and a_indices is None:
        if reward.ndim != 2 or Q.shape != (*reward.shape, len(reward)) or not reward.size:
            hint = "give `s_indices` and `a_indices` for state-action pairs; use `from_arrays` for A x S x S"
            raise ModelError(f"R must be S x A and Q must be S x A x S, {shapes}", hint=hint)
        rows = _rows(Q.reshape(reward.size, -1), np.arange(reward.size))
        return from_pairs([rows], reward, overrides)
    if reward.ndim != 1 or Q.ndim != 2 or Q.shape[0] != len(reward) or 0 in Q.shape:
        raise ModelError(f"for L state-action pairs R must be L and Q must be L x S, {shapes}")
    state = _indices(s_indices, "s_indices", len(reward), Q.shape[1])
    action = _indices(a_indices, "a_indices", len(reward), max(len(reward), 1 << 20))
    pair, choice = state * (int(action.max()) + 1) + action, np.arange(len(reward))
    if not (pair[1:] > pair[:-1]).all():
        order = np.argsort(pair, kind="stable")
        state, action, reward, choice = state[order], action[order], reward[order], np.argsort(order)
        if len(twice := np.flatnonzero(np.diff(pair[order]) == 0)):
            raise ModelError(f"the pair of state {state[twice[0]]} and action {action[twice[0]]} is listed twice")
    return _assemble(
        bounds_of(np.bincount(state, minlength=Q.shape[1])), action + 1, [_rows(Q, choice)], reward, overrides
    )


def from_pairs(blocks: list[Rows], reward: np.ndarray, overrides: Overrides) -> CompiledModel:
    """Every state has every action: `reward` is S x A, and the choices are in that order."""
    count, actions = reward.shape
    label = np.tile(np.arange(1, actions + 1, dtype=np.uint32), count)
    return _assemble(
        np.arange(0, reward.size + 1, actions, dtype=np.uint32), label, blocks, reward.reshape(-1), overrides
    )


def _assemble(
    first_choice: np.ndarray, label: np.ndarray, blocks: list[Rows], reward: np.ndarray, overrides: Overrides
) -> CompiledModel:
    if overrides.discount is None and overrides.horizon is None and overrides.objective is None:
        raise UsageError("arrays hold no objective", hint="give `discount` (1 for none), `horizon` or `objective`")
    states, labels = StateSpace.numbered(len(first_choice) - 1), numbered_labels(int(label.max()))
    return assemble(Listing(states, labels, first_choice, label, blocks, {UNNAMED: reward}), overrides)


def numbered_labels(actions: int) -> list[Label]:
    return [Label(""), *(Label(str(action)) for action in range(actions))]


def _is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def _shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) or "one value"


def _array(value: Any, name: str) -> np.ndarray:
    if _is_sparse(value):
        raise ModelError(f"{name} cannot be one sparse matrix", hint=f"give one for each action; {OTHER_LAYOUT}")
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise ModelError(
            f"{name} has masked entries", hint="fill them in; a reward of -inf makes an action unavailable"
        )
    try:
        if value is None or np.iscomplexobj(value):
            raise TypeError
        return np.asarray(value, np.float64 if precision_of(value) < SINGLE else None)  # the type tells the rounding
    except (TypeError, ValueError):
        raise ModelError(f"{name} must be an array of real numbers, with rows of equal length") from None


def _matrices(value: Any, name: str) -> list[Any] | None:
    """One matrix for each action, if that is what `value` holds."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim and value.dtype == object):
        if not len(value) or not (_is_sparse(value[0]) or _array(value[0], name).ndim == 2):
            return None
    elif getattr(value, "ndim", 0) != 3 or not value.shape[0]:
        return None
    matrices = [matrix if _is_sparse(matrix) else _array(matrix, name) for matrix in value]
    if any(matrix.ndim != 2 or 0 in matrix.shape for matrix in matrices):
        raise ModelError(f"{name} must hold a matrix of S x S for each action, with at least one state")
    return matrices


def _indices(value: Any, name: str, length: int, limit: int) -> np.ndarray:
    indices = np.asarray(value)
    if indices.shape != (length,) or indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= limit:
        raise ModelError(f"`{name}` must hold {length} integers, one for each reward, from 0 to {limit - 1}")
    return indices.astype(np.int64, copy=False)


def _rows(matrix: Any, choice: np.ndarray) -> Rows:
    if not _is_sparse(matrix):
        return Rows.full(matrix, choice)
    matrix = matrix.tocsr()
    return Rows.sparse(matrix.indptr, matrix.indices, _array(matrix.data, "a sparse matrix"), choice)


def _mean(rows: Rows, reward: Any) -> np.ndarray:
    """The expected reward of each row, from a reward for each transition."""
    if rows.dense:
        amounts = (reward.toarray() if _is_sparse(reward) else reward).reshape(-1)
    else:
        places = owners(rows.first), np.minimum(rows.target[: rows.first[-1]], reward.shape[1] - 1)
        amounts = np.asarray((reward.tocsr() if _is_sparse(reward) else reward)[places]).reshape(-1)
    return expected(rows.first, rows.probability, amounts)


@dataclass(frozen=True)
class Arrays(Sequence[Any]):
    """A model as arrays, with rewards signed so that more is better.

    As a sequence it is `P, R` in pymdptoolbox's layout, and the arguments of `DiscreteDP` in QuantEcon's.
    """

    P: Any
    R: np.ndarray
    discount: float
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
    compiled = with_time(compiled)
    process = compiled.process
    graph, reward, label = with_sink(compiled)
    count, state = len(graph.first_row) - 1, owners(graph.first_row)
    action, names = numbered_actions(compiled, label)
    if compiled.objective.criterion is Criterion.UNTIL and process.goal is not None:
        ends = graph.target[graph.first_entry[1:] - 1] == process.end
        reward = np.where(ends & ~np.append(process.goal, True)[state], compiled.objective.missed_goal, reward)
    rows = len(state) if layout == "quantecon" else count * len(names)
    hint = 'use `layout="quantecon"` and `sparse=True`, which hold only what there is'
    require_memory(rows * (64 if sparse else 8 * count), f"a matrix of {rows:,} x {count:,}", hint)
    P = scipy.sparse.csr_matrix((graph.probability, graph.target, graph.first_entry), shape=(len(state), count))
    start = None
    if process.start.probability is not None or len(process.start.states) == 1:
        start = np.bincount(process.start.states, process.start.probability, count).astype(np.float64)

    def named() -> list[str]:
        return [*state_names(compiled.states), "end"][:count]

    discount = compiled.objective.discount
    if layout == "quantecon":
        return Arrays(P if sparse else P.toarray(), reward.copy(), discount, start, names, state, action, named)
    R = np.full((count, len(names)), -np.inf)
    R[state, action] = reward
    return Arrays(_by_action(P, state, action, len(names), sparse), R, discount, start, names, None, None, named)


def _by_action(pairs: Any, state: np.ndarray, action: np.ndarray, actions: int, sparse: bool) -> Any:
    """From a row for each state-action pair to a matrix for each action, in which an unavailable one stays put."""
    import scipy.sparse

    count = pairs.shape[1]
    rows = scipy.sparse.vstack([pairs, scipy.sparse.identity(count, format="csr")], format="csr")
    source = np.tile(len(state) + np.arange(count), (actions, 1))
    source[action, state] = np.arange(len(state))
    return [rows[own] for own in source] if sparse else rows[source.reshape(-1)].toarray().reshape(-1, count, count)
