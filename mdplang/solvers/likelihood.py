"""The likelihood of observed choices under `choice logit`, and how it changes with the model.

Let a small change in the model move each Q-value by D while the values stand still. The values then move by the
discounted sum of the mean D along the policy's chain, so a score costs one linear solve and no new fixed point.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.arrays import Objective, Process
from mdplang.arrays.runs import runs
from mdplang.solvers.budget import Budget
from mdplang.solvers.logit import FixedPoint, backward, chain_of, discounted_sums, fixed_point
from mdplang.solvers.proofs.accuracy import Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.rounding import EPSILON, largest_finite
from mdplang.solvers.search.strategy import StoredSearch
from mdplang.support.diagnostics import LimitError

SCORE_ACCURACY = 1e-8
MOST_RESIDUAL = 1e-6  # as a share of the scale: with more, the probabilities are too rough to compare
NOISE = 100 * EPSILON  # as a share of the values: a smaller change in Q is rounding


class Problem(NamedTuple):
    process: Process
    objective: Objective


class Observed(NamedTuple):
    """The distinct situations in the data, in order of step, and the choices made in them."""

    nodes: np.ndarray
    steps: np.ndarray
    sizes: np.ndarray  # how many choices each situation has
    counts: np.ndarray  # for each choice of one situation after another: how often it was made


class Likelihood:
    """Of one problem. `near` is that of a similar problem, whose solution is a good start."""

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, observed: Observed, threads: int, near: Likelihood | None = None) -> None:
        self.problem, self.observed, self.search = problem, observed, StoredSearch(Budget(threads))
        self._rows = runs(problem.process.graph.first_row, observed.nodes)[0]
        self._fixed: FixedPoint | None = None
        if problem.objective.horizon is None:
            guess = near._fixed.solved.bounds.values if near and near._fixed else None
            self._fixed = fixed = fixed_point(*problem, Target(problem.process.start), self.search, guess)
            if not np.abs(fixed.soft.values).max() <= MOST_RESIDUAL * problem.objective.logit:
                raise LimitError("floating-point numbers cannot give the probabilities: the values dwarf the shocks")
            self.log_probabilities = fixed.soft.log_probabilities[self._rows]
            self._size = largest_finite(fixed.solved.bounds.values)
        else:
            self.log_probabilities, self._size = self._by_induction(problem)
        made = observed.counts > 0
        self.value = float(observed.counts[made] @ self.log_probabilities[made])

    @property
    def expected_counts(self) -> np.ndarray:
        """How often the model expects each choice to be made in the observed situations."""
        sizes = self.observed.sizes
        seen = np.add.reduceat(self.observed.counts, np.cumsum(sizes) - sizes)
        return np.repeat(seen, sizes) * np.exp(self.log_probabilities)

    @np.errstate(all="ignore")
    def changes(self, pairs: list[tuple[Problem, Problem]]) -> np.ndarray:
        """A column for each pair of problems close to this one: how the log-probabilities change from its first to
        its second. It is 0 if that is only rounding."""
        if self._fixed:
            chain = chain_of(self.problem.process, self._fixed.soft)
            columns = [self._through_fixed_point(self._fixed, chain, *pair) for pair in pairs]
        else:  # an induction for each costs no more than one for the derivative would
            columns = [self._by_induction(second)[0] - self._by_induction(first)[0] for first, second in pairs]
        changes = np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0)
        changes[np.isinf(self.log_probabilities)] = 0.0
        return changes * (np.abs(changes).max(axis=0) > NOISE * (1 + self._size / self.problem.objective.logit))

    def _through_fixed_point(self, fixed: FixedPoint, chain: Process, first: Problem, second: Problem) -> np.ndarray:
        soft, values = fixed.soft, np.nan_to_num(fixed.solved.bounds.values, posinf=0, neginf=0)
        direct = second.process.reward - first.process.reward
        direct += self._later(second, values) - self._later(first, values)
        direct -= (second.objective.logit - first.objective.logit) * soft.log_probabilities
        moved = discounted_sums(
            chain, self.problem.objective.discount, _finite(soft.mean(direct)), SCORE_ACCURACY, self.search
        )
        q = direct + self._later(self.problem, moved)
        return (q - soft.spread(soft.mean(q)))[self._rows] / soft.scale

    def _later(self, problem: Problem, values: np.ndarray) -> np.ndarray:
        operator = StoredOperator(problem.process, problem.objective.discount, self.search.threads)
        return operator.discount * operator.expected(operator.padded(values))

    def _by_induction(self, problem: Problem) -> tuple[np.ndarray, float]:
        """The log-probabilities, and the largest size of a value."""
        steps = np.repeat(self.observed.steps, self.observed.sizes)
        logs, size, process = np.empty(len(steps)), 0.0, problem.process
        for time, soft, _ in backward(*problem, self.search):
            now = slice(*np.searchsorted(steps, [time, time + 1]))
            logs[now] = soft.log_probabilities[self._rows[now] - process.graph.first_row[process.nodes_at(time).start]]
            size = max(size, largest_finite(soft.values))
        return logs, size


def _finite(amounts: np.ndarray) -> np.ndarray:
    """A state whose value is infinite has no say in the others'."""
    return np.where(np.isfinite(amounts), amounts, 0.0)
