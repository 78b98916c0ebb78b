"""Solves the equations of one component of a policy's chain: BiCGStab around an incomplete Gaussian elimination.

These functions are parts of a kernel. Node i's equation is x[i] = b[i] + sum of weight * x[column], scaled so that its
weights and its `leak` (what is discounted away or leaves the component) sum to 1. A pivot is found as the sum of what
is left of a row, so nothing cancels, however rare the exits (Grassmann, Taksar and Heyman's rule).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.solvers.proofs.candidates import Factors

LUMPED = 0.97  # the share of a dropped weight that is assumed to lead to a node like the row's own


class Matrix(NamedTuple):
    first: np.ndarray
    column: np.ndarray
    weight: np.ndarray
    leak: np.ndarray


class Vectors(NamedTuple):
    solution: np.ndarray
    residual: np.ndarray
    allowed: np.ndarray  # how small each residual must get
    shadow: np.ndarray
    direction: np.ndarray
    image: np.ndarray
    step: np.ndarray
    pushed: np.ndarray


def factor(matrix: Matrix, size: int, passing: int, drop: float, room: int, into: Factors) -> bool:
    """Eliminates the nodes in turn, neglecting weights up to `drop`. False if the factors have over `room` entries.
    None of the first `passing` nodes leads to a later one of them. Weights on those are all kept, as they add up."""
    row, used, fits = into.row, 0, True
    for node in range(size):
        into.first[node] = used
        earlier = later = 0
        for entry in range(matrix.first[node], matrix.first[node + 1]):
            earlier, later = _add(into, node, matrix.column[entry], matrix.weight[entry], earlier, later)
        leak, dropped = matrix.leak[node], 0.0
        while earlier > 0:
            least = earlier - 1
            for place in range(earlier - 2, -1, -1):
                if into.earlier[least] < passing:  # these can go in any order
                    break
                least = place if into.earlier[place] < into.earlier[least] else least
            column, earlier = into.earlier[least], earlier - 1
            into.earlier[least] = into.earlier[earlier]
            weight, row[column] = row[column], 0.0
            fits &= used < room
            if (weight <= drop and column >= passing) or not fits:
                dropped += weight
                continue
            into.column[used], into.weight[used] = column, weight
            used += 1
            leak += weight * into.leak[column]
            for entry in range(into.middle[column], into.first[column + 1]):
                earlier, later = _add(into, node, into.column[entry], weight * into.weight[entry], earlier, later)
        into.middle[node], kept = used, 0.0
        for place in range(later):
            column = into.later[place]
            weight, row[column] = row[column], 0.0
            fits &= used < room
            if weight <= drop or not fits:
                dropped += weight
                continue
            into.column[used], into.weight[used] = column, weight
            used, kept = used + 1, kept + weight
        if not fits:
            return False
        leak += (1 - LUMPED) * dropped
        inverse = 1 / max(leak + kept, 1e-300)
        for entry in range(into.middle[node], used):
            into.weight[entry] *= inverse
        into.leak[node], into.inverse[node], into.first[node + 1] = leak * inverse, inverse, used
    return True


def _add(into: Factors, node: int, column: int, weight: float, earlier: int, later: int) -> tuple[int, int]:
    if column != node and weight > 0:
        if into.row[column] == 0:
            if column < node:
                into.earlier[earlier] = column
                earlier += 1
            else:
                into.later[later] = column
                later += 1
        into.row[column] += weight
    return earlier, later


def substitute(factors: Factors, size: int, right: np.ndarray, out: np.ndarray) -> None:
    for node in range(size):
        total = right[node]
        for entry in range(factors.first[node], factors.middle[node]):
            total += factors.weight[entry] * out[factors.column[entry]]
        out[node] = total * factors.inverse[node]
    for back in range(size):
        node = size - 1 - back
        total = out[node]
        for entry in range(factors.middle[node], factors.first[node + 1]):
            total += factors.weight[entry] * out[factors.column[entry]]
        out[node] = total


def multiply(matrix: Matrix, size: int, vector: np.ndarray, out: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """Writes the left sides of the equations to `out`; returns its products with `other` and with itself."""
    across = square = 0.0
    for node in range(size):
        total = matrix.leak[node] * vector[node]
        for entry in range(matrix.first[node], matrix.first[node + 1]):
            total += matrix.weight[entry] * (vector[node] - vector[matrix.column[entry]])
        out[node] = total
        across, square = across + total * other[node], square + total * total
    return across, square


def bicgstab(matrix: Matrix, factors: Factors, size: int, vectors: Vectors, steps: int, stop: np.ndarray) -> int:
    """Adds to the solution until the residual is within what is allowed, for at most `steps`. Returns how many."""
    alignment = 0.0
    for node in range(size):
        vectors.direction[node] = vectors.residual[node]
        vectors.shadow[node] = vectors.residual[node]
        alignment += vectors.residual[node] * vectors.shadow[node]
    for taken in range(1, steps + 1):
        substitute(factors, size, vectors.direction, vectors.step)
        across, _ = multiply(matrix, size, vectors.step, vectors.image, vectors.shadow)
        if stop[0] or not 0 < abs(across) < math.inf:
            return taken
        length = alignment / across
        if _advance(vectors, size, length, vectors.image)[0]:
            return taken
        substitute(factors, size, vectors.residual, vectors.step)
        across, square = multiply(matrix, size, vectors.step, vectors.pushed, vectors.residual)
        if not 0 < square < math.inf or across == 0:
            return taken
        damping = across / square
        finished, aligned = _advance(vectors, size, damping, vectors.pushed)
        if finished or alignment * damping == 0:
            return taken
        kept, alignment = aligned * length / (alignment * damping), aligned
        for node in range(size):
            vectors.direction[node] = vectors.residual[node] + kept * (
                vectors.direction[node] - damping * vectors.image[node]
            )
    return steps


def _advance(vectors: Vectors, size: int, length: float, image: np.ndarray) -> tuple[bool, float]:
    finished, alignment = True, 0.0
    for node in range(size):
        vectors.solution[node] += length * vectors.step[node]
        vectors.residual[node] -= length * image[node]
        finished &= abs(vectors.residual[node]) <= vectors.allowed[node]
        alignment += vectors.residual[node] * vectors.shadow[node]
    return finished, alignment
