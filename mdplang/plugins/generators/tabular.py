"""Problems that are nothing but their tables of transitions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.arrays.process import MOST_INDICES
from mdplang.plugins.generators.parameters import real, seed_of, whole
from mdplang.support.diagnostics import UsageError
from mdplang.support.native import require_memory

if TYPE_CHECKING:
    from mdplang.arrays import CompiledModel


def garnet(
    *, states: int = 1000, actions: int = 4, branching: int = 5, discount: float = 0.95, seed: int = 0
) -> CompiledModel:
    """A Garnet: a random MDP in which every action leads to `branching` different states.

    Next states, their probabilities, and rewards from 0 to 1 are all drawn uniformly. It starts in state 0.
    """
    from mdplang.formats.matrices import from_pairs
    from mdplang.formats.rows import Rows
    from mdplang.ir.overrides import Overrides

    states, actions = whole("states", states, 1, MOST_INDICES), whole("actions", actions, 1, 1_000_000)
    branching, discount = whole("branching", branching, 1, states), real("discount", discount, 0, 1)
    chance, choices = np.random.default_rng(seed_of(seed)), states * actions
    require_memory(choices * (24 * branching + 80), f"a Garnet of {choices * branching:,} transitions")
    target = _distinct(chance, choices, branching, states)
    probability = chance.standard_exponential((choices, branching))
    probability /= (probability @ np.ones(branching))[:, None]
    rows = Rows.sparse(np.arange(choices + 1) * branching, target.reshape(-1), probability.reshape(-1))
    return from_pairs([rows], chance.random((states, actions)), Overrides(discount=discount, at={"state": 0}))


def _distinct(chance: np.random.Generator, rows: int, size: int, limit: int) -> np.ndarray:
    """Rows of `size` different numbers below `limit`, each set equally likely."""
    if size > 32:
        return np.array([chance.choice(limit, size, replace=False, shuffle=False) for _ in range(rows)], np.uint32)
    columns: list[np.ndarray] = []
    for top in range(limit - size, limit):  # Floyd's sampling, on all rows at once
        drawn = chance.integers(top + 1, size=rows, dtype=np.uint32)
        for earlier in columns:
            drawn[drawn == earlier] = top
        columns.append(drawn)
    return np.column_stack(columns)


def gymnasium(*, env: str = "FrozenLake-v1", slippery: bool | None = None, discount: float = 0.99) -> CompiledModel:
    """One of Gymnasium's tabular environments: FrozenLake, FrozenLake8x8, Taxi or CliffWalking.

    `env` is an id, or a name for its latest version. `slippery` sets the environment's `is_slippery`.
    """
    from mdplang.formats.environments import from_gymnasium, make, snapshot_of
    from mdplang.ir.overrides import Overrides

    if not isinstance(env, str) or slippery not in (None, True, False):
        raise UsageError("`env` must be the name of an environment, and `slippery` must be true or false")
    options: dict[str, Any] = {} if slippery is None else {"is_slippery": slippery}
    return from_gymnasium(snapshot_of(make(env, **options)), Overrides(discount=real("discount", discount, 0, 1)))
