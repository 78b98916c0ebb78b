"""Solves a policy's linear equations v = r + g P v, one component after another, successors first.

This file gathers each component's matrix and chooses how finely to eliminate it. `elimination` does the arithmetic.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Graph
from mdplang.solvers.proofs.candidates import Factors
from mdplang.solvers.proofs.components import Order
from mdplang.solvers.proofs.rounding import EPSILON, TIE
from mdplang.solvers.search.elimination import Matrix, Vectors, bicgstab, factor, substitute
from mdplang.solvers.search.equations import Equations, allowance, residual, row_of
from mdplang.support.native import kernel, roomy

EXACT_NODES = 150  # components with up to this many carriers are eliminated in full
FIRST_DROP = 0.01  # weights up to this are left out of an elimination, until that proves too crude
DIRECT = -1.0  # in place of a drop
FRUGAL_FILL = 4  # and until then its factors may have only this many times the entries of the matrix
DRAINING_PASSES = 8  # to show that every node has a way out, before searching for one that has none
DIRECT_FILL = 20_000_000  # entries that a full elimination may always take, at up to 500 for each node
KRYLOV_STEPS = 40  # before trying a finer elimination
QUICK = 1e-4  # unless the first of those runs shrinks the residuals this much: a second then costs less
IDLE_SOLVES = 4  # in which the residuals must shrink by `PROGRESS`; a kernel cannot use `Stall`
PROGRESS = 0.1


@roomy
class Workspace(NamedTuple):
    place: np.ndarray  # of each node in its component, counted from 1; 0 outside the one being solved
    closed: np.ndarray  # for each place in the order
    matrix: Matrix
    factors: Factors
    vectors: Vectors

    @classmethod
    def allocated(cls, nodes: int, size: int, entries: int, direct: bool) -> Workspace:
        """For components of up to `size` of the `nodes`, with up to `entries` each."""
        ample = min(500 * size, DIRECT_FILL) if direct else min(200 * size, 20 * size + 20_000_000)
        fill = min(size * size, max(2 * entries, ample), 2**32 - 1)

        def indices(count: int = size + 1) -> np.ndarray:
            return np.empty(count, np.uint32)

        def reals(count: int = size) -> np.ndarray:
            return np.zeros(count)

        return cls(
            np.zeros(nodes, np.int32),
            np.zeros(nodes, bool),
            Matrix(indices(), indices(entries), reals(entries), reals()),
            Factors(indices(), indices(), indices(fill), reals(fill), reals(), reals(), reals(), indices(), indices()),
            Vectors(*(reals() for _ in Vectors._fields)),
        )


@kernel
def measure(graph: Graph, policy: np.ndarray, order: Order) -> tuple[int, int]:
    """The most nodes, and the most entries, that a component of several nodes has under the policy."""
    size = entries = 0
    for component in range(len(order.first) - 1):
        first, last, count = order.first[component], order.first[component + 1], 0
        for place in range(first, last if last - first > 1 else first):
            node = order.nodes[place]
            row = policy[node] if node < len(policy) else graph.first_row[node]
            count += graph.first_entry[row + 1] - graph.first_entry[row]
        size, entries = max(size, last - first), max(entries, count)
    return size, entries


@kernel
def evaluate(
    equations: Equations, order: Order, passing: np.ndarray, work: Workspace, reduction: float, drop: float, wary: bool
) -> tuple[int, int, float, float]:
    """Solves for the values of the policy, whose components are in `order`, until residuals are allowed or have shrunk
    by `reduction`. With `wary`, a component may be several in truth. Marks as `closed` the nodes of components that
    may have no way out. Returns how many those are, how many others defeated it, the `drop` that served, and
    the Krylov steps for each node. `passing` is as `carriers_last` gives it. A `drop` of `DIRECT` asks for a direct
    solve, and is returned for as long as there is room for that."""
    trapped = failed = krylov_steps = 0
    for component in range(len(order.first) - 1):
        first = order.first[component]
        size = order.first[component + 1] - first
        if size == 1:
            node = order.nodes[first]
            change, _, leaving = residual(equations, node, row_of(equations, node))
            equations.values[node] += change if leaving > 0 else 0.0
            leaks = leaving > 0
        else:
            leaks = _gather(equations, order, first, size, work) and (
                not wary or _drains(work.matrix, size, work.closed)
            )
            if (
                leaks
                and drop == DIRECT
                and not _solve_directly(equations, order, first, size, passing[component], work)
            ):
                drop = FIRST_DROP
            if leaks and drop != DIRECT:
                solved, drop, steps = _solve(equations, order, first, size, passing[component], work, reduction, drop)
                failed, krylov_steps = failed + (not solved), krylov_steps + steps * size
        trapped += not leaks
        for place in range(first, first + size):
            work.closed[place] = not leaks
    return trapped, failed, drop, krylov_steps / len(order.nodes)


def _drains(matrix: Matrix, size: int, closed: np.ndarray) -> bool:
    """Whether a few passes find a way out from every node."""
    left = size
    for place in range(size):
        closed[place] = True
    for step in range(DRAINING_PASSES * size):
        place = step % size if step // size % 2 == 0 else size - 1 - step % size
        if closed[place]:
            stuck = matrix.leak[place] == 0
            for entry in range(matrix.first[place], matrix.first[place + 1]):
                stuck &= closed[matrix.column[entry]]
            closed[place], left = stuck, left - (not stuck)
            if left == 0:
                break
    return left == 0


def _gather(equations: Equations, order: Order, first: int, size: int, work: Workspace) -> bool:
    """Copies a component's weights to the matrix. False if nothing leaks from it."""
    graph, matrix, used, leaks = equations.graph, work.matrix, 0, False
    for place in range(size):
        work.place[order.nodes[first + place]] = place + 1
    for place in range(size):
        node = order.nodes[first + place]
        row = row_of(equations, node)
        discount = equations.discount if node < len(equations.policy) else 1.0
        matrix.first[place], leak, inside = used, 1 - discount, 0.0
        for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
            column = work.place[graph.target[entry]] - 1
            weight = discount * graph.probability[entry]
            if column < 0:
                leak += weight
            elif column != place:
                matrix.column[used], matrix.weight[used] = column, weight
                used, inside = used + 1, inside + weight
        for entry in range(matrix.first[place], used):
            matrix.weight[entry] /= leak + inside
        matrix.leak[place] = leak / (leak + inside)
        leaks |= leak > 0
    matrix.first[size] = used
    for place in range(size):
        work.place[order.nodes[first + place]] = 0
    return leaks


@kernel
def eliminate(equations: Equations, order: Order, work: Workspace, leaving: np.ndarray) -> bool:
    """Factors the policy's equations for all the nodes together, and writes each node's chance of `leaving`, by which
    its equation was divided. False if a node never leaves, or there is no room."""
    size = len(order.nodes)
    for place in range(size):
        leaving[place] = residual(equations, order.nodes[place], row_of(equations, order.nodes[place]))[2]
        if leaving[place] == 0:
            return False
    _gather(equations, order, 0, size, work)
    return factor(work.matrix, size, 0, 0.0, len(work.factors.column), work.factors)


def _solve_directly(equations: Equations, order: Order, first: int, size: int, passing: int, work: Workspace) -> bool:
    """Solves afresh, by a full elimination. With rewards of one sign nothing is subtracted, so every value gets its own
    digits, however small it is and however long the runs. False if there is no room."""
    if not factor(work.matrix, size, passing, 0.0, len(work.factors.column), work.factors):
        return False
    vectors = work.vectors
    for place in range(size):
        equations.values[order.nodes[first + place]] = 0.0
    for place in range(size):
        vectors.residual[place] = residual(
            equations, order.nodes[first + place], row_of(equations, order.nodes[first + place])
        )[0]
    substitute(work.factors, size, vectors.residual, vectors.solution)
    for place in range(size):
        equations.values[order.nodes[first + place]] = vectors.solution[place]
    return True


def _solve(
    equations: Equations,
    order: Order,
    first: int,
    size: int,
    passing: int,
    work: Workspace,
    reduction: float,
    drop: float,
) -> tuple[bool, float, int]:
    """Corrects the values by BiCGStab, with a finer elimination whenever that is slow.
    Returns whether it succeeded, the `drop` that served, and the steps taken."""
    vectors = work.vectors
    enough = -1.0  # the residual that `reduction` asks for, once the first is known
    fresh = False  # the factors are those for `dropping`
    finest = 0.0  # there is no room to drop less than this
    best, idle = math.inf, 0
    is_large = size - passing > EXACT_NODES
    dropping = drop if is_large else 0.0
    steps = 0
    frugal, thrift = dropping >= FIRST_DROP, FRUGAL_FILL * work.matrix.first[size]
    while idle < IDLE_SOLVES and not equations.stop[0]:
        largest = 0.0
        for place in range(size):
            node = order.nodes[first + place]
            change, terms, _ = residual(equations, node, row_of(equations, node))
            vectors.allowed[place] = max(0.5 * allowance(equations, node, terms), enough)
            # Residuals that are only noise would hide those of nodes with much smaller values.
            vectors.residual[place] = change if enough < 0 or abs(change) > EPSILON * terms else 0.0
            largest = max(largest, abs(change) if abs(change) > vectors.allowed[place] else 0.0)
        if not 0 < largest < math.inf:
            return largest == 0, drop, steps
        enough = reduction * largest if enough < 0 else enough
        idle = 0 if largest < PROGRESS * best else idle + 1
        best = min(best, largest)
        while not fresh:
            room = len(work.factors.column)
            fresh = factor(work.matrix, size, passing, dropping, min(room, thrift) if frugal else room, work.factors)
            if not fresh:
                dropping = max(3 * dropping, 1e-9)
                if frugal:
                    drop = dropping
                else:
                    finest = dropping
        for place in range(size):
            vectors.solution[place], vectors.residual[place] = 0.0, vectors.residual[place] / largest
            vectors.allowed[place] = max(max(vectors.allowed[place], enough) / largest, TIE)
        taken = bicgstab(work.matrix, work.factors, size, vectors, KRYLOV_STEPS, equations.stop)
        steps += taken
        left, is_quick = 0.0, True
        for place in range(size):
            left += abs(vectors.residual[place]) + EPSILON * abs(vectors.solution[place])
            is_quick &= abs(vectors.residual[place]) <= QUICK
        if taken == KRYLOV_STEPS and dropping > finest and not (is_quick and frugal and steps == taken):
            dropping = max(finest, dropping / 8 if dropping > 1e-8 else 0.0)
            fresh = False
            idle = 0
            drop = dropping if is_large else drop
            frugal = False
        if left < 1e3 * size or dropping == 0:  # else it diverged
            for place in range(size):
                equations.values[order.nodes[first + place]] += largest * vectors.solution[place]
            if reduction > 0 and taken < KRYLOV_STEPS and is_large:  # the next sweep will check it
                return True, drop, steps
    return False, drop, steps
