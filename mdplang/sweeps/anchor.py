"""Warm starts for a sweep. Every point begins at the optimum of one and the same point, the *anchor*.

The last point's optimum would be nearer, but a point's digits would then depend on which worker it went to. Each
worker solves the anchor for itself, when a point first needs it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mdplang.arrays import CompiledModel, Variable
from mdplang.pipeline.base import BaseModel
from mdplang.solvers.search.warm import Guess
from mdplang.support.diagnostics import Error

FEWEST_POINTS = 6  # with fewer, one more solve does not pay
ENTRIES = range(10_000, 1 << 24)  # a smaller model gains nothing, and a larger would keep each worker waiting


class Anchor:
    def __init__(self, read: Callable[[], BaseModel], options: Mapping[str, Any]) -> None:
        """`options` are those of `Model.solve`."""
        self._read, self._options = read, options
        self._guesses: dict[int, Guess | None] = {}  # by the number of states

    def guess_for(self, compiled: CompiledModel) -> Guess | None:
        if compiled.process.entries not in ENTRIES:
            return None
        if (states := len(compiled.states)) not in self._guesses:
            try:
                self._guesses[states] = self._optimum(compiled)
            except (Error, MemoryError):  # the anchor's own row reports it
                self._guesses[states] = None
        return self._guesses[states]

    def _optimum(self, like: CompiledModel) -> Guess | None:
        """None unless the anchor has as many states. Exploring stops as soon as it has more."""
        model, states = self._read(), len(like.states)
        if model.program and _ranges(model.program.variables) != _ranges(like.states.variables):
            return None
        compiled = model.compile(max_states=states, threads=self._options.get("threads"))
        if len(compiled.states) < states:
            return None
        result = model.answer(**{**self._options, "measures": False}).result
        return Guess(result.values, result.choice)


def _ranges(variables: Iterable[Variable]) -> list[tuple[int, int]]:
    return [(variable.low, variable.high) for variable in variables]
