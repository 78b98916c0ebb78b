"""Finds near-optimal values and a policy for every objective without a horizon.

The process must be *stopping*: it has a discount below 1, or every state can reach the end for sure and every loop
loses. Choices with reward -inf are never taken, and every state needs another, unless its value is fixed.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.budget import Budget
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.components import ALL_ROWS, NO_POLICY, Order, decomposed, sequence
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.rounding import TIE, TINY
from mdplang.solvers.search import relaxation
from mdplang.solvers.search.carriers import carriers_last
from mdplang.solvers.search.relaxation import DIRECT, FIRST_DROP, Equations, Workspace
from mdplang.support.native import require_memory

SMALL_ENTRIES = 3_000  # a model this small is solved to rounding, as that costs nothing
CHEAP_ENTRIES = 300_000  # up to here, digits beyond the tolerance are nearly free, and they reveal ties
BATCH_NODES = 1 << 14  # small components are solved together, in batches that fit in the processor's cache
HALVED_NODES = 1 << 16  # a larger component is swept by two threads
ROUGH = 1e-3  # while the policy still changes, its residuals need only shrink this much
SEARCH_STEPS = 14  # about what splitting and solving a batch costs, in sweeps, once it misses the cache
WHOLE = 0.85  # a component is not worth splitting if a policy leaves this share of it in one piece
CRAWL = 16  # rounds, after which a policy that still changes may be doing so a few states at a time
NOISY = 8  # rounds, after which a value of the wrong sign is more than a rough start
DIRECT_NODES = 50_000  # in a larger batch a direct solve may be so dear that it waits until the other kind has failed
NEARLY = 1e3  # a batch that misses its accuracy by no more than this has only met rounding
PATIENCE = 2_000  # sweeps, and ten more for each state, in which a named method must halve its changes
PATIENT_ENTRIES = 500_000_000  # the sweeps for the states may read only so many in all
EVALUATION_SWEEPS = 20  # between the improvements of modified policy iteration


def patience(process: Process, method: str) -> int:
    """How many iterations a named method may take to halve its changes."""
    sweeps = PATIENCE + min(10 * process.states, PATIENT_ENTRIES // max(process.entries, 1))
    if method == "policy-iteration":
        return 50 + math.isqrt(process.states)
    return sweeps // EVALUATION_SWEEPS if method == "modified-policy-iteration" else sweeps


class ComponentSolver(StoredOperator):
    def __init__(self, process: Process, discount: float, budget: Budget, fixed: np.ndarray | None = None) -> None:
        """The `fixed` nodes keep the values that they are given. Only `auto` can have any."""
        super().__init__(process, discount, budget.threads)
        self.budget, self.fixed = budget, fixed
        self.escape: np.ndarray | None = None  # a policy that surely ends, where others may not
        self.analysis = GraphAnalysis(process, budget.threads)
        self.small = process.entries <= SMALL_ENTRIES
        self.cheap = process.entries <= CHEAP_ENTRIES
        self._marks = np.zeros(process.nodes, np.int32)
        self._drop, self._steps = FIRST_DROP, 0.0  # as the last evaluation left them
        self._direct = False  # direct solves have been asked for
        self._counted = 0  # rounds that count as iterations already
        self._whole: set[int] = set()  # batches, by their first node
        self._work: Workspace | None = None

    @cached_property
    def batches(self) -> list[Order]:
        require_memory(40 * self.process.nodes, "ordering the states")
        nodes, rows = sequence(self.process), self.analysis.rows(self.process.reward > -math.inf)
        if self.fixed is not None:
            nodes = nodes[~self.fixed[nodes]]
        return decomposed(self.process.graph, nodes, self._marks, rows, NO_POLICY).batches(BATCH_NODES)

    def equations(
        self, reward: np.ndarray, values: np.ndarray, policy: np.ndarray, relative: float, absolute: np.ndarray | float
    ) -> Equations:
        slack, stop = np.atleast_1d(np.asarray(absolute, float)), self.budget.stop
        return Equations(self.process.graph, reward, self.discount, values, policy, relative, slack, stop)

    def converge(
        self,
        reward: np.ndarray,
        values: np.ndarray,
        policy: np.ndarray,
        relative: float,
        absolute: np.ndarray | float,
        method: str = "auto",
        cold: bool = False,
    ) -> bool:
        """Improves `values` and `policy` in place until the Bellman residuals are within `relative` times the value
        plus `absolute`. False if it gives up first. `cold` says that only the policy is worth starting from."""
        equations = self.equations(reward, values, policy, relative, absolute)
        if method == "auto":
            return self._policy_iteration(equations, cold)
        if cold and method == "policy-iteration":
            self.evaluate(equations)
        best, since, finished, limit = math.inf, 0, 0, patience(self.process, method)
        while self.budget.spend():
            before = values.copy() if since == limit else None
            if (excess := self.textbook_step(equations, method)) <= 1:
                return True
            if before is not None:  # along a chain the changes stay as large, but one state after another is finished
                finished, earlier, since = int(np.sum((values == before) & (values != 0))), finished, 0
                if finished < earlier + limit // 2:
                    break
            best, since = (excess, 0) if excess < 0.5 * best else (best, since + 1)
        return False

    def _policy_iteration(self, equations: Equations, cold: bool) -> bool:
        """One batch after another, successors first. Gauss-Seidel sweeps choose the policy, and finish the components
        that they can. Solving for the policy's values does what would take them long; the more steps that takes, the
        more sweeps are spent on choosing the next policy. A batch that fails starts again with direct solves,
        which later ones keep."""
        self.fill_chance_nodes(equations.values)
        converged, sign = True, _sign(equations)
        self._counted = 0
        for batch in self.batches:
            excess = self._settle(equations, batch, cold, sign)
            if excess > NEARLY and not (self.budget.exhausted or self._direct):
                self._direct, self._drop, self._work = True, DIRECT, None
                equations.values[batch.nodes] = 0.0
                excess = self._settle(equations, batch, cold, sign)
            if excess == math.inf and not np.isfinite(equations.values[batch.nodes]).all():
                return False
            converged &= excess <= 1
        return converged

    def _settle(self, equations: Equations, batch: Order, cold: bool, sign: float) -> float:
        """Returns the last change over what is allowed. Krylov steps err by a share of the largest value, times the
        length of a run. Where that drowns some values, they get the wrong `sign`, and the policy follows the noise."""
        rough, best, idle, failures, rounds = 0.0 if self.small else ROUGH, math.inf, 0, 0, 0
        excess, noisy = math.inf, NOISY if len(batch.nodes) <= DIRECT_NODES else math.inf
        most_idle = 25 if self._direct and self.cheap else 50 + math.isqrt(len(batch.nodes))  # long numbers do better
        if cold and len(batch.first) <= len(batch.nodes):
            self._evaluate(equations, batch, 10 * rough)
        while idle < most_idle and failures < 3 and not equations.stop[0]:
            if rounds == self._counted and not self.budget.spend():  # an iteration is a round of every batch
                break
            excess, switched = self._relax(equations, batch, rounds)
            rounds, self._counted = rounds + 1, max(self._counted, rounds + 1)
            if excess == math.inf and not np.isfinite(equations.values[batch.nodes]).all():
                break
            if (
                sign
                and not self._direct
                and (excess <= 1 or rounds >= noisy)
                and np.any(sign * equations.values[batch.nodes] < -TINY)
            ):
                return math.inf
            if excess <= 1:
                break
            if switched and rounds >= CRAWL and rounds.bit_count() == 1 and self._is_dominant(batch):
                self._head_for_the_best(equations, batch)
            solved = self._evaluate(equations, batch, rough if switched else 0.0)
            failures += not solved or (not switched and excess > 0.5 * best)
            best, idle = (excess, 0) if excess < 0.5 * best else (best, idle + 1)
        return excess

    def _is_dominant(self, batch: Order) -> bool:
        """It is one component, and large enough to pay for a pass over the whole process."""
        return len(batch.first) == 2 and len(batch.nodes) > self.process.nodes // 16

    def _head_for_the_best(self, equations: Equations, batch: Order) -> None:
        """News of a distant prize spreads only a few states a round among those that would rather give up. So this
        tries the policy that heads for the best state from everywhere, and keeps it where it does better."""
        analysis, states = self.analysis, batch.nodes[batch.nodes < self.process.states]
        inside, best = analysis.nodes(), analysis.nodes()
        inside[batch.nodes], best[states[np.argmax(equations.values[states])]] = True, True
        policy = analysis.toward(
            best, analysis.rows(equations.reward > -math.inf) & inside[analysis.owner], equations.policy
        ).copy()
        analysis.release()
        trial = equations._replace(values=equations.values.copy(), policy=policy)
        self._whole.clear()
        if self._evaluate(trial, batch, ROUGH):
            better = trial.values > equations.values
            np.copyto(equations.values, trial.values, where=better)
            np.copyto(equations.policy, trial.policy, where=better[: len(policy)])
        self._whole.clear()

    def _relax(self, equations: Equations, batch: Order, phase: int) -> tuple[float, int]:
        least, most = int(self._steps), 8 if self.small else 60
        if self._is_dominant(batch) and len(batch.nodes) > HALVED_NODES:
            if int(batch.nodes[0]) not in self._whole:  # the search that would follow runs on one thread
                least = max(least, 2 * SEARCH_STEPS)
            return relaxation.relax_in_halves(equations, batch, phase, least, most, self.budget.threads)
        return relaxation.relax(equations, batch, phase, least, most)

    def textbook_step(self, equations: Equations, method: str) -> float:
        """One iteration of a named method. Returns the largest change over what is allowed."""
        if method == "gauss-seidel":
            return self.gauss_seidel(equations)
        states, before = self.process.states, equations.values.copy()
        self.sweep(equations.reward, before, equations.values, equations.policy)
        after = equations.values[:states]
        allowed = equations.absolute[:states] + (equations.relative + 4 * TIE) * np.abs(after) + 1e-300
        excess = float(np.max(np.abs(after - before[:states]) / allowed))
        if method == "policy-iteration" and excess > 1:
            self.evaluate(equations)
        elif method == "modified-policy-iteration":
            for _ in range(EVALUATION_SWEEPS):
                self.sweep(equations.reward, equations.values.copy(), equations.values, equations.policy, follow=True)
        return excess

    def gauss_seidel(self, equations: Equations) -> float:
        """One sweep. Returns the largest change over what is allowed."""
        self.fill_chance_nodes(equations.values)
        return max(relaxation.relax(equations, batch, 0, 1, 1)[0] for batch in self.batches)

    def evaluate(self, equations: Equations) -> None:
        """Gives every node its value under the policy."""
        self.fill_chance_nodes(equations.values)
        for batch in self.batches:
            self._evaluate(equations, batch, 0.0)

    def _evaluate(self, equations: Equations, batch: Order, reduction: float) -> bool:
        """Moves the values to those of the policy, which is first mended where it would never end."""
        name, order = int(batch.nodes[0]), batch
        while True:
            whole = name in self._whole
            if not whole:
                order = decomposed(self.process.graph, batch.nodes, self._marks, ALL_ROWS, equations.policy)
                if len(batch.first) == 2 and not self.small and order.largest >= WHOLE * len(batch.nodes):
                    self._whole.add(name)
            order, passing = carriers_last(self.process, order, equations.policy)
            work, wary = self._workspace(order, equations.policy), whole and self.escape is not None
            trapped, failed, self._drop, self._steps = relaxation.evaluate(
                equations, order, passing, work, reduction, self._drop, wary
            )
            if name not in self._whole and len(batch.nodes) > 16 * BATCH_NODES:
                self._steps += SEARCH_STEPS
            if not trapped or self.escape is None:
                return not (trapped or failed)
            self._whole.discard(name)
            if not whole:
                stuck = order.nodes[work.closed[: len(order.nodes)] & (order.nodes < self.process.states)]
                if np.array_equal(equations.policy[stuck], self.escape[stuck]):
                    return False
                equations.policy[stuck] = self.escape[stuck]

    def _workspace(self, order: Order, policy: np.ndarray) -> Workspace:
        """Room to solve the components. It is kept, as fresh pages are slow; those never touched cost nothing."""
        size, entries = relaxation.measure(self.process.graph, policy, order)
        if self._work is None or len(self._work.matrix.leak) < size or len(self._work.matrix.weight) < entries:
            if self._work is not None:
                size, entries = max(size, len(self._work.matrix.leak)), max(entries, len(self._work.matrix.weight))
            self._work = None
            require_memory(130 * size + 36 * entries, "solving for a policy's values")
            self._work = Workspace.allocated(self.process.nodes, size + size // 4, entries + entries // 4, self._direct)
        return self._work


def _sign(equations: Equations) -> float:
    """The sign of every value, if rewards and values so far have only one, and the accuracy is relative; else 0."""
    if equations.absolute.any():
        return 0.0
    if equations.reward.max() <= 0 and equations.values.max() <= 0:
        return -1.0
    return float(
        equations.values.min() >= 0 and equations.reward.min(initial=0, where=equations.reward > -math.inf) >= 0
    )
