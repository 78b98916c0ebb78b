"""BiCGStab with no preconditioner, for chains that mix quickly. It needs only products with their matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from mdplang.solvers.budget import Budget, Stall
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.support.native import kernel

LinearMap = Callable[[np.ndarray], np.ndarray]

MOST_STEPS = 400
IDLE_STEPS = 20  # in which the residuals must halve


def bicgstab(left: LinearMap, right: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ever better solutions of `left(x) == right`, with their residuals. Each overwrites the one before.

    SciPy's would cost its import, and its products run on BLAS threads, whose number changes the result.
    """

    def dot(one: np.ndarray, other: np.ndarray) -> float:
        return np.einsum("i,i", one, other)

    solution, residual, direction = np.zeros(len(right)), right.copy(), right.copy()
    alignment = dot(right, right)
    while True:
        image = left(direction)
        length = alignment / dot(right, image)
        _advance(solution, residual, length, direction, image)
        yield solution, residual
        pushed = left(residual)
        damping = dot(pushed, residual) / dot(pushed, pushed)
        _advance(solution, residual, damping, residual, pushed)
        earlier, alignment = alignment, dot(right, residual)
        _turn(direction, residual, alignment * length / (earlier * damping), damping, image)


def quick_potential(
    operator: StoredOperator, duration: np.ndarray, goal: Callable[[float], float], budget: Budget
) -> tuple[float, np.ndarray] | None:
    """The gain g and the potential h of a chain, for which h = r - g t + Ph. None as soon as that looks slow.

    Residuals for each unit of time are to be within `goal(g)`. The first state's h stands for g, which fixes its level.
    """
    mean, values, reward = duration.mean(), operator.zeros(), operator.reward

    def left(potential: np.ndarray) -> np.ndarray:
        values[: len(potential)] = potential
        image = operator.expected(values)
        _balance(image, potential, duration, potential[0] / mean)
        return image

    stall = Stall(IDLE_STEPS)
    for potential, residual in islice(bicgstab(left, reward), MOST_STEPS):
        gain, worst = potential[0] / mean, _worst(residual, duration)
        if worst <= goal(gain):
            return gain, potential
        stall.record(np.einsum("i,i", residual, residual) ** 0.5)
        if stall.stalled or not np.isfinite(gain) or not budget.spend():
            break
    return None


@kernel
def _advance(solution: np.ndarray, residual: np.ndarray, length: float, step: np.ndarray, image: np.ndarray) -> None:
    for place in range(len(solution)):
        solution[place] += length * step[place]
        residual[place] -= length * image[place]


@kernel
def _turn(direction: np.ndarray, residual: np.ndarray, kept: float, damping: float, image: np.ndarray) -> None:
    for place in range(len(direction)):
        direction[place] = residual[place] + kept * (direction[place] - damping * image[place])


@kernel
def _balance(image: np.ndarray, potential: np.ndarray, duration: np.ndarray, gain: float) -> None:
    for place in range(len(image)):
        image[place] = potential[place] - image[place] + gain * duration[place]


@kernel
def _worst(residual: np.ndarray, duration: np.ndarray) -> float:
    worst = 0.0
    for place in range(len(residual)):
        worst = max(worst, abs(residual[place]) / duration[place])
    return worst
