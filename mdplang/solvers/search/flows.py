"""How often a chain visits its nodes: the equations "what flows in flows out".

They are solved by following the flow, if that settles soon; else by BiCGStab; else by factorisation, which is cheap
on just the long, thin chains that defeat the other two.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.arrays.runs import owners
from mdplang.solvers.budget import settles
from mdplang.solvers.proofs.contraction import DAMPING
from mdplang.solvers.proofs.flows import Flows, busiest, send
from mdplang.solvers.proofs.rounding import EPSILON
from mdplang.support.native import kernel

LinearMap = Callable[[np.ndarray], np.ndarray]

MOST_DENSE_NODES = 500
FOLLOWING_STEPS = 60
KRYLOV_STEPS = 150
BALANCED = 8 * EPSILON  # of the whole flow, the share that may go astray


class FlowSolver(Flows):
    def __init__(self, chain: Process) -> None:
        super().__init__(chain)
        self.stay = np.divide(1, self.leaving, where=self.leaving > 0, out=np.zeros(chain.nodes))
        self.is_small = chain.nodes <= MOST_DENSE_NODES

    def visits(self, passing: np.ndarray, start: np.ndarray) -> np.ndarray:
        inside = passing[: self.chain.states]
        entering = start[: len(inside)] * inside
        flow, moving = np.zeros(len(inside)), entering.copy()

        def follow() -> float:
            np.add(flow, moving, out=flow)
            np.multiply(self._step(moving), inside, out=moving)
            return moving.sum() / EPSILON

        def balance(x: np.ndarray) -> np.ndarray:
            return x - self._step(x) * inside

        if settles(follow, FOLLOWING_STEPS) or self._krylov(balance, lambda x: entering - balance(x), flow):
            return self._visits(flow) * passing
        return self._factorised(passing, start, self._visits(flow) * passing)

    def stationary(self, label: np.ndarray) -> np.ndarray:
        own = label[: self.chain.states]
        moves = (own >= 0) & (self.leaving[: len(own)] > 0)
        flow, total = moves.astype(float), max(int(moves.sum()), 1)
        sizes = np.bincount(own + 1)[own + 1]

        def follow() -> float:
            change = self._step(flow) - flow
            np.add(flow, DAMPING * change, out=flow)
            return np.abs(change).sum() / (BALANCED * total)

        def balance(x: np.ndarray) -> np.ndarray:  # with each class's mean added, which fixes its scale
            return x - self._step(x) + moves * np.bincount(own + 1, x)[own + 1] / sizes

        is_solved = settles(follow, FOLLOWING_STEPS) or self._krylov(balance, lambda x: self._step(x) - x, flow)
        weight = np.where(self.leaving > 0, self._visits(flow), label >= 0)
        for _ in range(0 if is_solved else 3):  # again if the anchors turn out to be rarely visited
            anchors, others, fixed = busiest(weight, own), label >= 0, np.zeros(len(weight))
            others[anchors], fixed[anchors] = False, 1.0
            guess = np.where(others, weight / weight[anchors][label], 0.0)
            weight = fixed + self._factorised(others, self.onward(fixed), guess)
            if weight[: len(own)].max() < 100:
                break
        return weight

    def _through(self, flow: np.ndarray) -> np.ndarray:
        """From what flows out of each state, what flows into each node within one step."""
        inward = np.zeros(self.chain.nodes)
        _through(self.graph, flow, self.stay, inward)
        return inward

    def _step(self, flow: np.ndarray) -> np.ndarray:
        return self._through(flow)[: len(flow)]

    def _visits(self, flow: np.ndarray) -> np.ndarray:
        visits = self._through(flow)
        visits[: len(flow)] = flow
        return visits * self.stay

    def _krylov(self, left: LinearMap, residual_of: LinearMap, flow: np.ndarray) -> bool:
        """Corrects `flow` in place, by solving `left(correction) == residual`. If that fails, it is unchanged."""
        found, before = flow, np.inf
        while not self.is_small:
            residual, enough = residual_of(found), BALANCED * np.abs(found).sum()
            size = np.abs(residual).sum()
            stalls = not size < 0.01 * before
            if size <= enough * (10 if stalls else 1) < np.inf:
                np.abs(found, out=flow)
                return True
            if stalls:
                break
            found, before = found + _bicgstab(left, residual, max(1e-10 * size, enough / 4)), size
        return False

    def _factorised(self, among: np.ndarray, entering: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The visits to some nodes (a mask) that balance their flows. Where rounding forbids that, the guess."""
        graph, size, place = self.graph, np.count_nonzero(among), np.cumsum(among) - 1
        source = owners(graph.first_entry[graph.first_row])
        kept = among[source] & among[graph.target] & (source != graph.target)
        cells = (place[graph.target[kept]], place[source[kept]])
        probability = graph.probability[kept]
        visits = np.zeros(len(among))
        try:
            if size <= MOST_DENSE_NODES:
                balance = np.diag(self.leaving[among])
                np.subtract.at(balance, cells, probability)
                visits[among] = np.linalg.solve(balance, entering[among])
            else:
                from scipy.sparse import csc_array, diags_array, linalg

                balance = (diags_array(self.leaving[among]) - csc_array((probability, cells), (size, size))).tocsc()
                visits[among] = linalg.splu(balance, "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(entering[among])
        except (np.linalg.LinAlgError, RuntimeError):
            return guess
        return np.abs(visits) if np.isfinite(visits).all() else guess


def _bicgstab(left: LinearMap, right: np.ndarray, enough: float) -> np.ndarray:
    """SciPy's would cost its import, and its products run on BLAS threads, whose number changes the result."""

    def dot(one: np.ndarray, other: np.ndarray) -> float:
        return np.einsum("i,i", one, other)

    solution = np.zeros(len(right))
    residual = right
    direction = right
    alignment = dot(right, right)
    for _ in range(KRYLOV_STEPS):
        image = left(direction)
        length = alignment / dot(right, image)
        solution, residual = solution + length * direction, residual - length * image
        if not np.abs(residual).sum() > enough:
            break
        pushed = left(residual)
        damping = dot(pushed, residual) / dot(pushed, pushed)
        solution, residual = solution + damping * residual, residual - damping * pushed
        earlier, alignment = alignment, dot(right, residual)
        direction = residual + alignment * length / (earlier * damping) * (direction - damping * image)
    return solution


@kernel
def _through(graph: Graph, flow: np.ndarray, stay: np.ndarray, inward: np.ndarray) -> None:
    for state in range(len(flow)):
        send(graph, state, flow[state] * stay[state], inward)
    for node in range(len(inward) - 1, len(flow), -1):
        send(graph, node, inward[node] * stay[node], inward)
