"""The search that the proofs are handed: a method, run on a stored process."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.budget import Budget
from mdplang.solvers.iteration import MARGIN, run_discounted, run_undiscounted, sweep_limit
from mdplang.solvers.methods import AUTO, Method, adaptive_policy_iteration, value_iteration
from mdplang.solvers.proofs.accuracy import Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search, Solver
from mdplang.solvers.proofs.contraction import Iterate
from mdplang.solvers.proofs.rounding import largest_finite
from mdplang.solvers.search.flows import FlowSolver
from mdplang.solvers.search.krylov import quick_potential
from mdplang.solvers.search.stored import ComponentSolver
from mdplang.support.diagnostics import LimitError

CHEAP_MARGIN = 1e-5  # the share of the tolerance that a cheap model aims for
PATIENCE = 2_000  # iterations, and ten more for each state, in which a named method must halve its changes
LAST_RESORT_ENTRIES = 500_000_000  # as a last resort, the sweeps for the states may read only so many in all


def last_resort_patience(process: Process, method: Method) -> int:
    """In place of `PATIENCE`, for a method that nobody asked for."""
    if method.sweeps is None:
        return 50 + math.isqrt(process.states)
    return (PATIENCE + min(10 * process.states, LAST_RESORT_ENTRIES // max(process.entries, 1))) // method.sweeps


@dataclass
class StoredSearch(Search):
    budget: Budget
    method: Method = AUTO
    is_last_resort: bool = False

    @property
    def is_auto(self) -> bool:
        return self.method is AUTO

    def as_auto(self) -> Search:
        return StoredSearch(self.budget)

    def solver(self, process: Process, discount: float, fixed: np.ndarray | None = None) -> Solver:
        return ComponentSolver(process, discount, self.budget, fixed)

    def flows(self, chain: Process) -> FlowSolver:
        return FlowSolver(chain)

    def converge(
        self, solver: Solver, values: np.ndarray, policy: np.ndarray, relative: float, absolute: float, cold: bool
    ) -> bool:
        if self.method.iterations is None:
            return solver.converge(values, policy, relative, absolute, cold)
        patience = PATIENCE + 10 * solver.states
        if self.is_last_resort:
            patience = last_resort_patience(solver.process, self.method)
        iterate = Iterate(solver, values, policy)
        iterate.relative, iterate.absolute, iterate.cold = relative, absolute, cold
        try:
            return run_undiscounted(self.method.iterations, iterate, self.budget, patience)
        except LimitError:
            if np.isfinite(iterate.values).all():
                raise
            return False  # an overflow, which the caller finds in the values
        finally:
            values[:] = iterate.values

    def discounted(self, solver: Solver, target: Target) -> Iterate:
        if self.method.iterations is value_iteration and target.epsilon is not None:
            self.budget.sweep_limit = sweep_limit(largest_finite(solver.reward), solver.discount, target.epsilon)
        iterate = self.first_iterate(solver)
        run_discounted(self.method, iterate, target, self.budget, CHEAP_MARGIN if solver.cheap else MARGIN)
        return iterate

    def first_iterate(self, solver: Solver) -> Iterate:
        return Iterate(solver)

    def while_quick(self, iterate: Iterate, goal: Callable[[], float]) -> bool:
        return adaptive_policy_iteration(iterate, goal, self.budget)

    def quick_potential(
        self, operator: StoredOperator, duration: np.ndarray, goal: Callable[[float], float]
    ) -> tuple[float, np.ndarray] | None:
        return quick_potential(operator, duration, goal, self.budget)
