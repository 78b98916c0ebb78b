"""How often a chain visits its nodes: the equations "what flows in flows out".

They are solved by following the flow, if that settles soon; else by Gauss-Seidel sweeps, which BiCGStab speeds up.
Factorisation is cheap on just the long, thin chains that defeat those, and very dear on others. So it starts only once
iterating has cost as much as it would, or has stopped making progress.
"""

from __future__ import annotations

from functools import cached_property
from itertools import islice

import numpy as np

from mdplang.arrays import Graph, Process
from mdplang.arrays.runs import owners
from mdplang.solvers.budget import Stall, settles
from mdplang.solvers.proofs.contraction import DAMPING
from mdplang.solvers.proofs.flows import Flows, busiest, send
from mdplang.solvers.proofs.rounding import EPSILON
from mdplang.solvers.search.krylov import LinearMap, bicgstab
from mdplang.support.native import kernel

MOST_DENSE_NODES = 500
FOLLOWING_STEPS = 60
KRYLOV_STEPS = 100
RELAXING_STEPS = 30  # before each run of BiCGStab, which goes wild while flow still drifts across the chain
IDLE_ROUNDS = 8  # of both, in which the imbalance must halve
ROUND_FLOPS = 3_000  # a factorisation does about this many in the time that a round spends on one entry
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

        if settles(follow, FOLLOWING_STEPS) or self._iterated(flow, entering, inside):
            return self._visits(flow) * passing
        return self._factorised(passing, start, self._visits(flow) * passing)

    def stationary(self, label: np.ndarray) -> np.ndarray:
        own = label[: self.chain.states]
        moves = (own >= 0) & (self.leaving[: len(own)] > 0)
        flow, total = moves.astype(float), max(int(moves.sum()), 1)

        def follow() -> float:
            change = self._step(flow) - flow
            np.add(flow, DAMPING * change, out=flow)
            return np.abs(change).sum() / (BALANCED * total)

        is_solved = settles(follow, FOLLOWING_STEPS) or self._iterated(flow, np.zeros(len(own)), moves)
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

    def _iterated(self, flow: np.ndarray, entering: np.ndarray, inside: np.ndarray) -> bool:
        """Improves the `flow` out of the states `inside`, in place. False if it is better to factorise."""
        if self.is_small:
            return False

        def imbalance(x: np.ndarray) -> np.ndarray:
            return (entering + self._step(x) - x) * inside

        def excess(x: np.ndarray) -> float:
            return np.abs(imbalance(x)).sum() / (BALANCED * x.sum())

        def relaxed(surplus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The flow that Gauss-Seidel adds to pass a surplus on, and the surplus that is left."""
            added, left = np.zeros(len(flow)), np.zeros(self.chain.nodes)
            left[: len(flow)] = surplus
            _relax(self.graph, inside, self.stay, added, left)
            return added, left[: len(flow)] * inside

        stall, spent, now = Stall(IDLE_ROUNDS), 0, excess(flow)
        while True:
            for _ in range(RELAXING_STEPS if now > 1e9 else 1):
                flow += DAMPING * relaxed(imbalance(flow))[0]
            now = excess(np.abs(flow, out=flow))
            correction = _bicgstab(lambda x: x - relaxed(x)[1], imbalance(flow), BALANCED * flow.sum() / 4)
            corrected = np.abs(flow + relaxed(correction)[0])
            if (after := excess(corrected)) < now:
                flow[:], now = corrected, after
            progressed = stall.record(now)
            if now <= (1 if progressed else 10):
                return True
            spent += ROUND_FLOPS * self.chain.entries
            if stall.stalled or (spent > self._separator**3 and now > 1e4) or spent > 3 * self._separator**3:
                return now <= 1e3

    @cached_property
    def _separator(self) -> int:
        """About how many nodes it takes to cut the chain in two. Factorising costs about the cube of that.

        States are numbered outward from the start, so this counts the nodes that are entered across a number."""
        graph, states, nodes = self.graph, self.chain.states, self.chain.nodes
        source, place = owners(graph.first_entry[graph.first_row]), np.arange(nodes)
        place[states:] = states
        for _ in self.chain.layers:  # a chance node stands with the first state that leads to it
            np.minimum.at(place, graph.target, np.where(graph.target > states, place[source], nodes))
        first, last = place.copy(), place.copy()
        np.minimum.at(first, graph.target, place[source])
        np.maximum.at(last, graph.target, place[source])
        return int(np.cumsum(np.bincount(first, minlength=nodes) - np.bincount(last, minlength=nodes)).max())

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
    best, least = np.zeros(len(right)), np.abs(right).sum()
    enough = max(enough, 1e-10 * least)
    for solution, residual in islice(bicgstab(left, right), KRYLOV_STEPS):
        if (size := np.abs(residual).sum()) < least:
            best, least = solution.copy(), size
        if not size > enough:
            break
    return best


@kernel
def _through(graph: Graph, flow: np.ndarray, stay: np.ndarray, inward: np.ndarray) -> None:
    for state in range(len(flow)):
        send(graph, state, flow[state] * stay[state], inward)
    for node in range(len(inward) - 1, len(flow), -1):
        send(graph, node, inward[node] * stay[node], inward)


@kernel
def _relax(graph: Graph, inside: np.ndarray, stay: np.ndarray, added: np.ndarray, surplus: np.ndarray) -> None:
    """Each state in turn sends its surplus on: up the numbers and then down, as the chain may drift either way."""
    states = len(added)
    for backward in range(2):
        for turn in range(states):
            state = states - 1 - turn if backward == 1 else turn
            if inside[state]:
                added[state] += surplus[state]
                send(graph, state, surplus[state] * stay[state], surplus)
                surplus[state] = 0.0
        for node in range(len(surplus) - 1, states, -1):
            send(graph, node, surplus[node] * stay[node], surplus)
            surplus[node] = 0.0
