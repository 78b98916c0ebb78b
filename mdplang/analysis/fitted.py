"""How often each action was taken in the data, against how often a fitted model expects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdplang.analysis.lookup import Action, coordinates
from mdplang.arrays import CompiledModel, show_value
from mdplang.solvers.likelihood import Likelihood

MOST_GROUPS = 8  # into which one variable's values are put


class Group(NamedTuple):
    """Some rows of the data, and each action's share of them."""

    where: str  # "all", or such as "mileage 0..9"
    rows: int
    observed: dict[Action, float]
    fitted: dict[Action, float]


def groups(compiled: CompiledModel, states: np.ndarray, likelihood: Likelihood) -> Iterator[Group]:
    """All the rows, and then ranges of each variable that varies. `states` are those of the observed situations."""
    observed = likelihood.observed
    labels, kinds = np.unique(compiled.offered(states, observed.steps)[0], return_inverse=True)
    actions = [Action.of(compiled.labels[label]) for label in labels]
    expected = likelihood.expected_counts

    def group(where: str, situations: np.ndarray) -> Group:
        chosen = np.repeat(situations, observed.sizes)
        rows = int(observed.counts[chosen].sum())
        shares = (np.bincount(kinds, amounts * chosen) / rows for amounts in (observed.counts, expected))
        return Group(where, rows, *(dict(zip(actions, share.tolist(), strict=True)) for share in shares))

    yield group("all", np.ones(len(states), bool))
    for position, variable in enumerate(coordinates(compiled)):
        is_time = position == len(compiled.states.variables)
        codes = observed.steps + compiled.first_time if is_time else compiled.states.codes(position, states)
        levels = np.unique(codes)
        for part in np.array_split(levels, min(len(levels), MOST_GROUPS)) if len(levels) > 1 else ():
            ends = dict.fromkeys(part[[0, -1]].tolist())
            span = "..".join(show_value(variable.values[code] if variable.values else code) for code in ends)
            yield group(f"{variable.title} {span}", np.isin(codes, part))
