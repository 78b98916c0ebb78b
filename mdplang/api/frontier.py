"""`Model.frontier`."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from typing import Any

from mdplang.analysis import frontier as analysis
from mdplang.analysis.solving import check_settings
from mdplang.api.solution import Solution
from mdplang.output.pictures import require_matplotlib
from mdplang.output.text.blocks import Block
from mdplang.output.text.frontier import frontier_blocks, frontier_data
from mdplang.output.text.reported import Reported
from mdplang.pipeline.base import BaseModel, require_certified
from mdplang.pipeline.reading import refuse_overwriting
from mdplang.solvers import Settings
from mdplang.support.diagnostics import UsageError


@dataclass(repr=False, kw_only=True)
class Frontier(analysis.Frontier, Reported):
    """The best trade-offs: `corners`, each with a `value`, a `measure` and the `price` of going on to the next."""

    model: BaseModel

    def solution(self, corner: int) -> Solution:
        """The policy of a corner, counted from 0, with its values."""
        if not -len(self.corners) <= corner < len(self.corners):
            raise UsageError(f"there is no corner {corner}", hint=f"they go from 0 to {len(self.corners) - 1}")
        began = time.perf_counter()
        solution = Solution(self.model, self.answers[corner](), time.perf_counter() - began)
        require_certified(solution.answer, partial=solution)
        return solution

    def plot(self, path: str | os.PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Draws the line, as a Matplotlib figure or in `ax`; and writes it, if given a `.png`, `.svg` or `.pdf`."""
        require_matplotlib()
        from mdplang.output.pictures.frontier import frontier_picture

        if path is not None:
            refuse_overwriting(path, self.model.inputs)
        return frontier_picture(self, ax).delivered(path, ax)

    def blocks(self, rows: int | None = None) -> list[Block]:
        return frontier_blocks(self, rows)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return frontier_data(self)


def frontier(model: BaseModel, against: str, more: bool | None, max_states: int | None, settings: Settings) -> Frontier:
    check_settings(settings)
    if (program := analysis.prepared(model.program, against)) is not model.program:
        model = model.with_program(program)
    compiled = model.compile(max_states=max_states, threads=settings.threads, engine=settings.engine)
    return Frontier(**vars(analysis.frontier(model.name, program, compiled, against, more, settings)), model=model)
