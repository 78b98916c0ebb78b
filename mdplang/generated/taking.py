"""The graph of some given choices alone, for following a policy without storing the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.states import pack
from mdplang.compiler.composition import Composed
from mdplang.compiler.expansion import Expander
from mdplang.compiler.vicinity import one_step
from mdplang.generated.model import GeneratedModel
from mdplang.generated.storing import following_choice, numbers_in


class Taken(NamedTuple):
    process: Process  # row i is the i-th of the choices
    states: np.ndarray  # the model's state for each of the graph's
    amounts: list[np.ndarray]  # for each track, and each of the choices


class Taker:
    def __init__(self, model: GeneratedModel, tracks: Sequence[str]) -> None:
        self.model = model
        composed = Composed(following_choice(model.program), measures=bool(tracks), timed=True)
        self._expander, self._channels = Expander(composed), [1 + composed.measures.index(name) for name in tracks]

    def take(self, states: np.ndarray, choices: np.ndarray, step: int) -> Taken:
        """One step from each state. A state may occur more than once, with different choices."""
        model, composed = self.model, self._expander.model
        codes = [model.states.codes(position, states) for position in range(len(model.states.variables))]
        codes.append(choices if step == model.objective.horizon else model.numbered(states, choices, step))
        if composed.timed:
            codes.append(np.full(len(states), model.first_time + step))
        found = one_step(self._expander, pack(codes, composed.fields, len(states)), model.threads)
        amounts = [found.amounts[:, channel] for channel in self._channels]
        return Taken(found.process, numbers_in(model.states, composed.variables, found.keys), amounts)
