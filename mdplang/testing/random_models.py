"""The random processes of `strategies`, as models with numbered states and actions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mdplang.api.model import Model
from mdplang.arrays import ENDED, CompiledModel, Objective, Process, StateSpace
from mdplang.arrays.runs import owners, places
from mdplang.formats.assembly import overridden
from mdplang.formats.matrices import numbered_labels
from mdplang.ir.overrides import Overrides
from mdplang.pipeline.origins import Data
from mdplang.support.extras import import_extra

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def models(kinds: Sequence[str] = ("discounted",)) -> SearchStrategy[Model]:
    """Models of a few states with finite rewards, rich in loops, ties and mixed signs.

    The kinds of objective are in `strategies.KINDS`. A `total` or `until` model may have an infinite value, or none.
    """
    import_extra("hypothesis", "testing", "a strategy")
    from mdplang.testing import strategies

    return strategies.problems(kinds, infinite=False).map(lambda problem: _model(*problem))


def _model(process: Process, objective: Objective) -> Model:
    first_choice = process.graph.first_row[: process.states + 1]
    label = (places(np.diff(first_choice)) + 1).astype(np.uint32)
    if process.goal is not None:
        label[process.goal[owners(first_choice)]] = ENDED
    states, labels = StateSpace.numbered(process.states), numbered_labels(int(label.max()))
    compiled = CompiledModel(process, objective, states, labels, label)
    return Model(Data("random", overridden, (compiled,)), Overrides())
