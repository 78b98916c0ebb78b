"""Q-values. Those of a stored model are computed for many states at once."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang import solvers
from mdplang.arrays import CompiledModel
from mdplang.arrays.compiled import Vicinity
from mdplang.solvers.result import Bias, Choices, Result, Stages

BLOCKS = 32  # of states whose Q-values are computed together, as each computation has a cost in all the states
SMALLEST_BLOCK = 1 << 12
MOST_KEPT = 1 << 25


def nearby(compiled: CompiledModel, result: Result, states: np.ndarray, step: int) -> tuple[Vicinity, Result]:
    """A graph with the choices of some states, and the result for that graph's states."""
    near = compiled.around(states, step)
    if compiled.engine == "stored":
        return near, result
    own = near.states_of(np.arange(near.process.states))
    if result.stages is not None:
        exists, values = compiled.exist(own, step + 1), np.zeros(len(own))
        values[exists] = result.stages(range(step + 1, step + 2)).values[compiled.positions(own[exists], step + 1)]
        return near, replace(result, stages=lambda times: Stages(values, np.zeros(0, np.int32)))
    bias = None if result.bias is None else Bias(result.bias[own], result.bias_error or 0.0)
    values, lower, upper = (side[own] for side in (result.values, result.lower, result.upper))
    return near, replace(result, values=values, lower=lower, upper=upper, find_bias=(lambda: bias) if bias else None)


class QValues:
    def __init__(self, compiled: CompiledModel, result: Result) -> None:
        self.compiled, self.result = compiled, result
        self._blocks: dict[tuple[int, int], Choices] = {}

    def of(self, state: int, step: int) -> Choices:
        """One state's. Those of its neighbours in the graph are kept."""
        if self.compiled.engine == "generated":
            near, result = nearby(self.compiled, self.result, np.array([state]), step)
            return solvers.choices(near.process, self.compiled.objective, result, near.nodes, step)
        process, node = self.compiled.process, self.compiled.node(state, step)
        length = max(SMALLEST_BLOCK, process.states // BLOCKS + 1)
        first = node - node % length
        key = first, 0 if process.timed else step
        if key not in self._blocks:
            if len(self._blocks) * process.choices * min(length / process.states, 1) > MOST_KEPT:
                self._blocks.clear()
            nodes = np.arange(first, min(first + length, process.states))
            self._blocks[key] = solvers.choices(process, self.compiled.objective, self.result, nodes, step)
        choices, offset = process.choices_of(node), process.choices_of(first).start
        return Choices(*(column[choices.start - offset : choices.stop - offset] for column in self._blocks[key]))
