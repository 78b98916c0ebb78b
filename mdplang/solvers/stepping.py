"""A method's iterations one at a time, on the process as it was written, for a reader to follow.

Nothing here is a bound. Values are signed so that more is better, and choices count from 0 within their state.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.budget import Budget
from mdplang.solvers.methods import Method
from mdplang.solvers.proofs.contraction import Answer, Iterate
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.search.stored import ComponentSolver
from mdplang.support.diagnostics import UsageError

ACCURACY = 1e-13  # of a policy's values, relative to their size


class _Watched(Iterate):
    """Policy iteration has moved on to the next policy when it yields, so this keeps the one that it last evaluated."""

    evaluated: tuple[np.ndarray, np.ndarray] | None = None

    def improve(self, step: Callable[[np.ndarray, np.ndarray, float, float], Answer]) -> Answer:
        answer = super().improve(step)
        self.evaluated = self.values.copy(), self.policy.copy()
        return answer


class Stepper:
    def __init__(self, process: Process, discount: float, method: Method, threads: int) -> None:
        self.process, self.method = process, method
        self.evaluates = method.sweeps is None
        self.idle: np.ndarray | None = None
        escape = None
        if self.evaluates and discount == 1:
            self.idle, escape = _way_out(process, threads)
        self.operator = ComponentSolver(process, discount, Budget(threads), self.idle)
        self.operator.escape = escape

    def greedy(self, values: np.ndarray) -> np.ndarray:
        """The choices that look best, if these are the values of the next states."""
        operator = self.operator
        policy = operator.first_policy()
        operator.greedy_sweep(operator.padded(values), operator.zeros(), policy)
        return self._choices(policy)

    def after(self, start: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For ever: a policy with its values if the method evaluates, and otherwise values with their greedy policy."""
        assert self.method.iterations is not None
        operator = self.operator
        iterate = _Watched(operator, operator.padded(start))
        iterate.relative = ACCURACY
        if self.idle is not None:
            iterate.values[np.flatnonzero(self.idle)] = 0.0
        for _ in self.method.iterations(iterate):
            if not self.evaluates:
                values = operator.by_state(iterate.values).copy()
                yield values, self.greedy(values)
            elif iterate.evaluated:
                values, policy = iterate.evaluated
                if operator.escape is not None:
                    operator.escape = policy  # where a tie would close a loop, the old choice stays
                yield operator.by_state(values), self._choices(policy)

    def _choices(self, policy: np.ndarray) -> np.ndarray:
        return (self.operator.by_state(policy) - self.process.graph.first_row[: self.process.states]).astype(np.int32)


def _way_out(process: Process, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes after which nothing can be earned, and a policy that surely gets to them.
    With no discount, only such a policy's equations have one solution."""
    analysis = GraphAnalysis(process, threads)
    idle = ~analysis.reach(analysis.owning(process.reward != 0), analysis.rows()).nodes
    if not analysis.reach(idle, analysis.rows()).nodes[: process.states].all():
        message = "with no discount, policy iteration can be shown only if every run can end"
        raise UsageError(message, hint="use value-iteration, or add a discount")
    return idle, analysis.toward(idle, analysis.rows(), analysis.first_choices()).copy()
