"""What the proofs ask of the search, which is handed to them.

Whatever an abstract function here returns is a candidate. It is checked before anything is concluded from it, so a
poor search can make a solve slow or make it fail, but cannot make a bound false. The search must only keep a
candidate's form: it leaves the end node and the fixed nodes alone, gives each state one of its own choices, makes
no number of visits negative, and changes an `Iterate` only through its functions.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.budget import Budget
from mdplang.solvers.operator import SolvingOperator
from mdplang.solvers.proofs.accuracy import Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.components import NO_POLICY, Order, decomposed, sequence
from mdplang.solvers.proofs.contraction import Iterate
from mdplang.solvers.proofs.flows import Flows
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.support.native import require_memory

SMALL_ENTRIES = 3_000  # a model this small is solved to rounding, as that costs nothing
CHEAP_ENTRIES = 300_000  # up to here, digits beyond the tolerance are nearly free, and they reveal ties


class Factors(NamedTuple):
    """Row i holds its multipliers from `first[i]`, then from `middle[i]` its weights on later nodes."""

    first: np.ndarray
    middle: np.ndarray
    column: np.ndarray
    weight: np.ndarray
    leak: np.ndarray
    inverse: np.ndarray  # of the pivot
    row: np.ndarray  # the row being eliminated, spread out; otherwise zeros
    earlier: np.ndarray  # its columns before the diagonal
    later: np.ndarray  # and after


class Solver(StoredOperator, SolvingOperator):
    """The operator of a *stopping* process: it has a discount below 1, or every state can reach the end for sure and
    every loop loses. Choices with reward -inf are never taken, and every state needs another, unless it is fixed."""

    def __init__(self, process: Process, discount: float, budget: Budget, fixed: np.ndarray | None = None) -> None:
        """The `fixed` nodes keep the values that they are given. Only `auto` can have any."""
        super().__init__(process, discount, budget.threads)
        self.budget, self.fixed = budget, fixed
        self.escape: np.ndarray | None = None  # a policy that surely ends, where others may not
        self.is_exact = False  # the search says that its values err only by rounding; a hint for the slack
        self.analysis = GraphAnalysis(process, budget.threads)
        self.small = process.entries <= SMALL_ENTRIES
        self.cheap = process.entries <= CHEAP_ENTRIES
        self._marks = np.zeros(process.nodes, np.int32)  # scratch room for `decomposed`

    @cached_property
    def order(self) -> Order:
        """The nodes that are not fixed, by strongly connected component."""
        require_memory(40 * self.process.nodes, "ordering the states")
        nodes, rows = sequence(self.process), self.analysis.rows(self.process.reward > -math.inf)
        if self.fixed is not None:
            nodes = nodes[~self.fixed[nodes]]
        return decomposed(self.graph, nodes, self._marks, rows, NO_POLICY)

    @abstractmethod
    def factorise(self, nodes: np.ndarray, policy: np.ndarray, leaving: np.ndarray) -> Factors | None:
        """Eliminates the nodes from the policy's equations, in their order. Writes each one's chance of `leaving`, by
        which its equation was divided. None if a node never leaves, or there is no room."""


class Search(ABC):
    """The method that was asked for, and its budget."""

    budget: Budget

    @property
    def threads(self) -> int:
        return self.budget.threads

    @property
    @abstractmethod
    def is_auto(self) -> bool: ...

    @abstractmethod
    def as_auto(self) -> Search:
        """`auto`, on the same budget."""

    @abstractmethod
    def solver(self, process: Process, discount: float, fixed: np.ndarray | None = None) -> Solver: ...

    @abstractmethod
    def flows(self, chain: Process) -> Flows: ...

    @abstractmethod
    def converge(
        self, solver: Solver, values: np.ndarray, policy: np.ndarray, relative: float, absolute: float, cold: bool
    ) -> bool:
        """`SolvingOperator.converge`, by the method that was asked for."""

    @abstractmethod
    def discounted(self, solver: Solver, target: Target) -> Iterate:
        """Iterates until the bounds from the last sweep should meet the target."""

    @abstractmethod
    def while_quick(self, iterate: Iterate, goal: Callable[[], float]) -> bool:
        """Sweeps until the span of the changes is within `goal()`. False as soon as that looks slow."""

    @abstractmethod
    def quick_potential(
        self, operator: StoredOperator, duration: np.ndarray, goal: Callable[[float], float]
    ) -> tuple[float, np.ndarray] | None:
        """A chain's gain for each unit of time and its potential, to within `goal(gain)`. None if that looks slow."""
