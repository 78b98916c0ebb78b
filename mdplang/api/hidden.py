"""The solution of a model with hidden state."""

from __future__ import annotations

import time
from typing import Any

from mdplang.analysis.hidden import HiddenAnswer, optimum
from mdplang.output.text.blocks import Block
from mdplang.output.text.hidden import hidden_data, hidden_summary
from mdplang.output.text.listings import heading
from mdplang.output.text.reported import Reported
from mdplang.pipeline.base import BaseModel
from mdplang.solvers.result import Settings


class HiddenSolution(Reported):
    """What `Model.solve` returns for a model with hidden state.

    `lower` and `upper` enclose the optimum. `value` is the worse of the two, which the policy is proved to earn.
    """

    def __init__(self, model: BaseModel, answer: HiddenAnswer, seconds: float) -> None:
        self.model, self.answer, self.seconds = model, answer, seconds
        self.value, self.lower, self.upper = answer.headline

    @classmethod
    def of(cls, model: BaseModel, settings: Settings, seconds: float | None, max_states: int | None) -> HiddenSolution:
        began = time.perf_counter()
        answer = optimum(model.compile_hidden(max_states=max_states, threads=settings.threads), settings, seconds)
        solution = cls(model, answer, time.perf_counter() - began)
        if error := answer.shortfall():
            error.partial = solution
            raise error
        return solution

    def action(self) -> str | None:
        """The first action; None if it depends on what is seen at the start."""
        return self.answer.first_action

    def blocks(self) -> list[Block]:
        return [heading(self.model.name, self.model.description), hidden_summary(self.answer, self.seconds)]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return hidden_data(self.answer, self.model.parameters, self.seconds)
