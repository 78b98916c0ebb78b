"""Transition and reward arrays as pymdptoolbox and QuantEcon lay them out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdplang.arrays import CompiledModel, Criterion, Label, StateSpace
from mdplang.arrays.runs import bounds_of, owners
from mdplang.formats.assembly import UNNAMED, Listing, assemble
from mdplang.formats.finals import final_among, with_final
from mdplang.formats.layouts import STATE_FIRST, UNAVAILABLE, transposing, transposing_each
from mdplang.formats.rounding import SINGLE, precision_of
from mdplang.formats.rows import Rows, expected, require_size
from mdplang.ir.objectives import parse_objective
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, UsageError

OTHER_LAYOUT = "for QuantEcon's layouts, which put the state first, use `from_quantecon`"


def from_arrays(P: Any, R: Any, overrides: Overrides) -> CompiledModel:
    """`P[a][s, t]` is the probability of going from `s` to `t` by `a`; `R` is `R[s]`, `R[s, a]` or `R[a][s, t]`."""
    matrices = _matrices(P, "P")
    if matrices is None or len({*(size for matrix in matrices for size in matrix.shape)}) != 1:
        raise _wrong_shape(P, matrices)
    actions, count = len(matrices), matrices[0].shape[0]
    require_size(count * actions)
    blocks = [_rows(one, np.arange(a, count * actions, actions, dtype=np.int32)) for a, one in enumerate(matrices)]
    by_transition = _matrices(R, "R")
    if by_transition is None:
        reward = real_array(R.toarray() if _is_sparse(R) else R, "R")
        shape, allowed = reward.shape, [(count,), (count, actions)]
    else:
        odd = [matrix for matrix in by_transition if matrix.shape != (count, count)]
        shape, allowed = (len(by_transition), *(odd or by_transition)[0].shape), [(actions, count, count)]
    if shape not in allowed:
        turns = {
            (actions, count): "R",
            (count, count, actions): "R, (2, 0, 1)",
            (count, actions, count): "R, (1, 0, 2)",
        }
        raise ModelError(
            f"R must be S, S x A or A x S x S, with {count} states and {actions} actions, but is {_shape(shape)}",
            hint=f"transpose it: `np.transpose({turns[shape]})`" if shape in turns else None,
        )
    amounts = []
    if by_transition is not None:
        amounts = [_by_entry(*pair) for pair in zip(blocks, by_transition, strict=True)]
        means = [expected(rows.first, rows.probability, own) for rows, own in zip(blocks, amounts, strict=True)]
        reward = np.column_stack(means)
    listing = _product(blocks, np.broadcast_to(reward.reshape(count, -1), (count, actions)), amounts)
    return _assemble(_hinting(listing, lambda: transposing_each(matrices, "P")), overrides)


def _wrong_shape(P: Any, matrices: list[Any] | None) -> ModelError:
    shape = real_array(P, "P").shape if matrices is None else (len(matrices), *matrices[-1].shape)
    hints = [OTHER_LAYOUT] if len(shape) != 3 or shape[0] == shape[2] else []
    if len(shape) == 2 and shape[0] == shape[1]:
        hints = ["for a Markov chain, which has one action, give `[P]`"]
    elif matrices and len({matrix.shape for matrix in matrices}) == 1 and (turn := transposing_each(matrices, "P")):
        hints.insert(0, turn)
    message = f"P must be A x S x S, or A matrices of S x S, but is {_shape(shape)}"
    return ModelError(message, hint="; ".join(hints) or None)


def from_quantecon(R: Any, Q: Any, overrides: Overrides, s_indices: Any = None, a_indices: Any = None) -> CompiledModel:
    """`R[s, a]` and `Q[s, a, t]`; or `R[i]` and `Q[i, t]` for the pair `s_indices[i]`, `a_indices[i]`; or, in place
    of `R`, a `DiscreteDP`."""
    notes = []
    if Q is None and hasattr(R, "beta"):
        criterion = parse_objective(overrides.objective or "maximize reward").objective.criterion
        if criterion is not Criterion.SUM:
            notes = [f"an objective with `{criterion.value}` has no discount, so beta = {R.beta:g} is not used"]
        elif overrides.discount is None:
            overrides = replace(overrides, discount=R.beta)
        R, Q, s_indices, a_indices = R.R, R.Q, R.s_indices, R.a_indices
    reward = real_array(R, "R")
    Q = Q if _is_sparse(Q) else real_array(Q, "Q")
    shapes = f"but R is {_shape(reward.shape)} and Q is {_shape(Q.shape)}"
    if s_indices is None and a_indices is None:
        if reward.ndim != 2 or Q.shape != (*reward.shape, len(reward)) or not reward.size:
            hint = "give `s_indices` and `a_indices` for state-action pairs; use `from_arrays` for A x S x S"
            hint = transposing(Q, "Q", STATE_FIRST) or hint
            raise ModelError(f"R must be S x A and Q must be S x A x S, {shapes}", hint=hint)
        listing = state_first(Q, reward, "Q")
    elif reward.ndim != 1 or Q.ndim != 2 or Q.shape[0] != len(reward) or 0 in Q.shape:
        raise ModelError(f"for L state-action pairs R must be L and Q must be L x S, {shapes}")
    else:
        listing = _hinting(_listed_pairs(Q, reward, s_indices, a_indices), lambda: None)
    return _assemble(replace(listing, notes=notes), overrides)


def from_pairs(blocks: list[Rows], reward: np.ndarray, overrides: Overrides) -> CompiledModel:
    """Every state has every action: `reward` is S x A, and the choices are in that order."""
    return _assemble(_product(blocks, reward), overrides)


def state_first(P: np.ndarray, reward: np.ndarray, name: str) -> Listing:
    """From `P[s, a, t]`, which the user knows by `name`, and `reward[s, a]` or `reward[s, a, t]`."""
    count, actions, _ = P.shape
    rows, amounts = Rows.full(P.reshape(count * actions, -1), np.arange(count * actions)), []
    if reward.ndim == 3:
        amounts = [reward.reshape(-1)]
        reward = expected(rows.first, rows.probability, amounts[0]).reshape(count, actions)
    return _hinting(_product([rows], reward, amounts), lambda: transposing(P, name, STATE_FIRST))


def _listed_pairs(Q: Any, reward: np.ndarray, s_indices: Any, a_indices: Any) -> Listing:
    state = _indices(s_indices, "s_indices", len(reward), Q.shape[1])
    action = _indices(a_indices, "a_indices", len(reward), max(len(reward), 1 << 20))
    pair = state * (int(action.max()) + 1) + action  # one number, which sorts by state and then by action
    choice = np.arange(len(reward))
    if not (pair[1:] > pair[:-1]).all():
        order = np.argsort(pair, kind="stable")
        state, action, reward, choice = state[order], action[order], reward[order], np.argsort(order)
        if len(twice := np.flatnonzero(np.diff(pair[order]) == 0)):
            raise ModelError(f"the pair of state {state[twice[0]]} and action {action[twice[0]]} is listed twice")
    return _listing(bounds_of(np.bincount(state, minlength=Q.shape[1])), action + 1, [_rows(Q, choice)], reward)


def _product(blocks: list[Rows], reward: np.ndarray, by_transition: Sequence[np.ndarray] = ()) -> Listing:
    """A listing in which every state has every action. `reward` is S x A."""
    count, actions = reward.shape
    label = np.tile(np.arange(1, actions + 1, dtype=np.uint32), count)
    listing = _listing(np.arange(0, reward.size + 1, actions, dtype=np.uint32), label, blocks, reward.reshape(-1))
    return replace(listing, by_transition={UNNAMED: by_transition})


def _listing(first_choice: np.ndarray, label: np.ndarray, blocks: list[Rows], reward: np.ndarray) -> Listing:
    states, labels = StateSpace.numbered(len(first_choice) - 1), numbered_labels(int(label.max()))
    return Listing(states, labels, first_choice, label, blocks, {UNNAMED: reward})


def _hinting(listing: Listing, transposition: Callable[[], str | None]) -> Listing:
    """The listing, with a hint at the likely cause added to the error for a row that does not sum to 1."""

    def error(state: int, label: int | None, message: str, hint: str | None) -> ModelError:
        if message.startswith("the probabilities sum"):
            hints = [UNAVAILABLE if "sum to 0," in message else hint, transposition()]
            hint = "; ".join(filter(None, hints)) or None
        return ModelError(message, hint=hint)

    return replace(listing, error=error)


def _assemble(listing: Listing, overrides: Overrides) -> CompiledModel:
    final, overrides = final_among(overrides)
    if overrides.discount is None and overrides.horizon is None and overrides.objective is None:
        raise UsageError("arrays hold no objective", hint="give `discount` (1 for none), `horizon` or `objective`")
    return with_final(assemble(listing, overrides), final)


def numbered_labels(actions: int) -> list[Label]:
    return [Label(""), *(Label(str(action)) for action in range(actions))]


def _is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def _shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) or "one value"


def real_array(value: Any, name: str) -> np.ndarray:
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
        if not len(value) or not (_is_sparse(value[0]) or real_array(value[0], name).ndim == 2):
            return None
    elif getattr(value, "ndim", 0) != 3 or not value.shape[0]:
        return None
    matrices = [matrix if _is_sparse(matrix) else real_array(matrix, name) for matrix in value]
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
    return Rows.sparse(matrix.indptr, matrix.indices, real_array(matrix.data, "a sparse matrix"), choice)


def _by_entry(rows: Rows, reward: Any) -> np.ndarray:
    """The reward of each entry, from a matrix of them."""
    if rows.dense:
        return (reward.toarray() if _is_sparse(reward) else reward).reshape(-1)
    places = owners(rows.first), np.minimum(rows.target[: rows.first[-1]], reward.shape[1] - 1)
    return np.asarray((reward.tocsr() if _is_sparse(reward) else reward)[places]).reshape(-1)
