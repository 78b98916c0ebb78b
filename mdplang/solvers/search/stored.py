"""Solves v = T v on a stored process: policy iteration, one strongly connected component after another.

A component's values depend only on its own and on those of components that it leads to, so those go first. Within one,
Gauss-Seidel sweeps choose the policy, and the linear equations v = T_pi v are then solved for its values.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.budget import Budget, Stall
from mdplang.solvers.proofs.candidates import Factors, Solver
from mdplang.solvers.proofs.components import ALL_ROWS, Order, decomposed
from mdplang.solvers.proofs.rounding import TINY
from mdplang.solvers.search import evaluation, relaxation
from mdplang.solvers.search.carriers import carriers_last
from mdplang.solvers.search.equations import Equations
from mdplang.solvers.search.evaluation import DIRECT, FIRST_DROP, Workspace
from mdplang.solvers.search.krylov import quick_totals
from mdplang.solvers.search.relaxation import BURST_COST
from mdplang.support.native import require_memory

BATCH_NODES = 1 << 14  # small components are solved together, in batches that fit in the processor's cache
HALVED_NODES = 1 << 16  # a larger component is swept by two threads
ROUGH = 1e-3  # while the policy still changes, its residuals need only shrink this much
SEARCH_STEPS = 14  # about what splitting and solving a batch costs, in sweeps, once it misses the cache
WHOLE = 0.85  # a component is not worth splitting if a policy leaves this share of it in one piece
CRAWL = 16  # rounds, after which a policy that still changes may be doing so a few states at a time
NOISY = 8  # rounds, after which a value of the wrong sign is more than a rough start
DIRECT_NODES = 50_000  # in a larger batch a direct solve may be so dear that it waits until the other kind has failed
NEARLY = 1e3  # a batch that misses its accuracy by no more than this has only met rounding
FAILURES = 3  # solves that fail or gain nothing, after which a batch is given up
IDLE_ROUNDS = 50  # and the root of its size: rounds in which a batch must halve its changes
IDLE_DIRECT_ROUNDS = 25  # on a cheap model with direct solves, where long numbers then do better
RISE = 1e-9  # under a discount, values that rise by this share of their sum in those rounds are progress too
MOST_SWEEPS_PER_SOLVE = 600
MIXING = 5  # weights for each state that are too large to drop: such a chain is dear to eliminate, and may mix quickly


class ComponentSolver(Solver):
    def __init__(self, process: Process, discount: float, budget: Budget, fixed: np.ndarray | None = None) -> None:
        super().__init__(process, discount, budget, fixed)
        self._drop, self._steps = FIRST_DROP, 0.0  # as the last evaluation left them
        self._is_chain = process.choices == process.states  # its one policy has the components of `order`
        self._direct = False  # direct solves have been asked for
        self._counted = 0  # rounds that count as iterations already
        self._whole: set[int] = set()  # batches that are not worth splitting, by their first node
        self._work: Workspace | None = None
        self._factoring: Workspace | None = None

    @cached_property
    def batches(self) -> list[Order]:
        return self.order.batches(BATCH_NODES)

    @cached_property
    def _may_mix(self) -> bool:
        if not self._is_chain or self.discount < 1 or self.cheap:
            return False
        return bool(np.count_nonzero(self.graph.probability > FIRST_DROP) >= MIXING * self.states)

    @property
    def sweeps_per_solve(self) -> float:
        """Solving is quick on chains that hardly branch, and takes one pass where there is no cycle."""
        return min(8 * self.branching**3, MOST_SWEEPS_PER_SOLVE)

    def _equations(
        self, values: np.ndarray, policy: np.ndarray, relative: float, absolute: np.ndarray | float
    ) -> Equations:
        self.fill_chance_nodes(values)
        slack = np.atleast_1d(np.asarray(absolute, float))
        return Equations(self.graph, self.reward, self.discount, values, policy, relative, slack, self.budget.stop)

    def gauss_seidel(self, values: np.ndarray, policy: np.ndarray, relative: float, absolute: float) -> float:
        equations = self._equations(values, policy, relative, absolute)
        return max(relaxation.relax(equations, batch, 0, 1, 1)[0] for batch in self.batches)

    def evaluate(self, values: np.ndarray, policy: np.ndarray, relative: float, absolute: float) -> None:
        equations = self._equations(values, policy, relative, absolute)
        for batch in self.batches:
            self._evaluate(equations, batch, 0.0)

    def factorise(self, nodes: np.ndarray, policy: np.ndarray, leaving: np.ndarray) -> Factors | None:
        if self._factoring is None or len(self._factoring.matrix.leak) != len(nodes):
            self._factoring = Workspace.allocated(self.process.nodes, len(nodes), self.process.entries, direct=True)
        equations = self._equations(self.zeros(), policy, 0.0, 0.0)
        fits = evaluation.eliminate(equations, Order.single(nodes), self._factoring, leaving)
        return self._factoring.factors if fits else None

    def converge(
        self, values: np.ndarray, policy: np.ndarray, relative: float, absolute: np.ndarray | float, cold: bool = False
    ) -> bool:
        """A batch that fails starts again with direct solves, which later ones keep."""
        if self._may_mix and self._converges_at_once(values, relative, absolute):
            return True
        equations = self._equations(values, policy, relative, absolute)
        converged, sign = True, _sign(equations)
        self._counted = 0
        self.is_exact = len(self.order.first) > len(self.order.nodes)  # there is no cycle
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

    def _converges_at_once(self, values: np.ndarray, relative: float, absolute: np.ndarray | float) -> bool:
        """Tries all of a chain's states together. If that is slow, it is not tried again."""
        fixed = np.zeros(self.states, bool) if self.fixed is None else self.by_state(self.fixed)
        slack = self.by_state(np.atleast_1d(absolute))
        self._may_mix = self.budget.spend() and quick_totals(
            self, fixed, self.by_state(values), relative, slack, self.budget
        )
        self.fill_chance_nodes(values)
        return self._may_mix

    def _settle(self, equations: Equations, batch: Order, cold: bool, sign: float) -> float:
        """Policy iteration on one batch. Returns the last change over what is allowed."""
        rough = 0.0 if self.small or self._is_chain else ROUGH
        noisy_rounds = NOISY if len(batch.nodes) <= DIRECT_NODES else math.inf
        stall = Stall(IDLE_DIRECT_ROUNDS if self._direct and self.cheap else IDLE_ROUNDS + math.isqrt(len(batch.nodes)))
        excess, failures, rounds = math.inf, 0, 0
        height = math.inf  # the sum of the values when the changes last shrank
        if cold and len(batch.first) <= len(batch.nodes):
            self._evaluate(equations, batch, 10 * rough)
        while not stall.stalled and failures < FAILURES and not equations.stop[0]:
            if rounds == self._counted and not self.budget.spend():  # an iteration is a round of every batch
                break
            excess, switched = self._relax(equations, batch, rounds)
            rounds += 1
            self._counted = max(self._counted, rounds)
            if excess == math.inf and not np.isfinite(equations.values[batch.nodes]).all():
                break
            if (excess <= 1 or rounds >= noisy_rounds) and self._is_drowned(equations, batch, sign):
                return math.inf
            if excess <= 1:
                break
            if switched and rounds >= CRAWL and rounds.bit_count() == 1 and self._is_dominant(batch):
                self._head_for_the_best(equations, batch)
            solved = self._evaluate(equations, batch, rough if switched else 0.0)
            progressed = stall.record(excess)
            if not solved or not (switched or progressed):
                failures += 1
            if self.discount < 1 and (stall.idle == 1 or stall.stalled):
                earlier, height = height, float(equations.values[batch.nodes].sum())
                if stall.stalled and height - earlier > RISE * abs(height):  # a few states a round still improve
                    stall.idle = 1
        return excess

    def _is_drowned(self, equations: Equations, batch: Order, sign: float) -> bool:
        """Krylov steps err by a share of the largest value, times the length of a run. Where that is more than some
        values, they get the wrong `sign`, and the policy follows the noise."""
        return bool(sign and not self._direct and np.any(sign * equations.values[batch.nodes] < -TINY))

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
        """Gauss-Seidel sweeps. The more steps the last solve took, the more are spent on choosing the next policy."""
        least, most = int(self._steps / BURST_COST), 3 if self.small else 24
        if self._is_dominant(batch) and len(batch.nodes) > HALVED_NODES:
            if int(batch.nodes[0]) not in self._whole:  # the search that would follow runs on one thread
                least = max(least, int(2 * SEARCH_STEPS / BURST_COST))
            return relaxation.relax_in_halves(equations, batch, phase, least, most, self.budget.threads)
        return relaxation.relax(equations, batch, phase, least, most)

    def _evaluate(self, equations: Equations, batch: Order, reduction: float) -> bool:
        """Moves the values to those of the policy, which is first mended where it would never end."""
        name, order = int(batch.nodes[0]), batch
        while True:
            whole = name in self._whole
            if not whole:
                if not self._is_chain:
                    order = decomposed(self.process.graph, batch.nodes, self._marks, ALL_ROWS, equations.policy)
                if len(batch.first) == 2 and not self.small and order.largest >= WHOLE * len(batch.nodes):
                    self._whole.add(name)
            order, passing = carriers_last(self.process, order, equations.policy)
            work, wary = self._workspace(order, equations.policy), whole and self.escape is not None
            trapped, failed, self._drop, self._steps = evaluation.evaluate(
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
        size, entries = evaluation.measure(self.process.graph, policy, order)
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
