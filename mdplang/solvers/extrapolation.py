"""Jumps ahead to where an iteration is going, by reduced rank extrapolation.

After a few steps, what is left of the error is mostly a few patterns, each shrinking at its own rate. A weighted mean
of the last vectors can cancel them. The weights are those for which the same mean of the steps is smallest, in a
sample of the states. A jump may fail, so the next sweep judges it.
"""

from __future__ import annotations

import numpy as np

from mdplang.solvers.proofs.contraction import Iterate
from mdplang.support.native import kernel

STEPS = 6  # between jumps
VALUES_A_SWEEP = 20_000  # fresh memory is slow, so the longer the vectors, the more sweeps go by before any is copied
SAMPLE = 1_000  # states
FEWEST_STATES = 500  # a sweep of fewer takes less time than finding the weights
LONGEST_VECTOR = 1 << 22  # copies of a longer one would take too much memory
GOLDEN = 0.6180339887498949  # its multiples spread evenly, and fall in step with no grid
INDEPENDENT = 1e-12  # steps that differ by less, in their squares, count as one
LARGEST_WEIGHT = 1e4  # it multiplies the rounding errors


class Extrapolation:
    def __init__(self, iterate: Iterate) -> None:
        self.iterate, states = iterate, iterate.operator.states
        self._is_on = states >= FEWEST_STATES and len(iterate.values) <= LONGEST_VECTOR
        self._sample = np.sort((np.arange(SAMPLE * self._is_on) * GOLDEN % 1 * states).astype(np.int64))
        self._vectors = np.empty((STEPS, len(iterate.values) * self._is_on))  # after each step
        self._path: list[np.ndarray] = []  # of the sample
        self._before_jump = iterate.change
        self._has_jumped = False
        self._waiting = len(iterate.values) / VALUES_A_SWEEP

    def stop(self) -> None:
        """The steps to come are unlike those so far."""
        self._path = []

    def after_step(self, cost: float = 1.0) -> None:
        """Notes the iterate's values, and now and then replaces them. The step's `cost` is in sweeps."""
        self._waiting -= cost
        if not self._is_on or self._waiting > 0:
            return
        if not self._path:
            self._begin()
            return
        iterate, values = self.iterate, self.iterate.values
        self._vectors[len(self._path) - 1] = values
        self._path.append(iterate.operator.at_states(values, self._sample))
        if len(self._path) > STEPS:
            weights = _weights(np.diff(self._path, axis=0), iterate.operator.can_end)
            if np.abs(weights).sum() < LARGEST_WEIGHT:
                _mix(self._vectors, weights, values)
                self._before_jump, self._has_jumped, iterate.is_greedy = iterate.change, True, False
            self._begin()

    def _begin(self) -> None:
        self._path = [self.iterate.operator.at_states(self.iterate.values, self._sample)]

    def after_sweep(self) -> None:
        """Takes back a jump after which the changes were wider than before."""
        iterate, before = self.iterate, self._before_jump
        if self._has_jumped and iterate.span > before.highest - before.lowest:
            iterate.values[:], iterate.change, iterate.is_greedy = self._vectors[-1], before, False
            self._begin()
        self._has_jumped = False


def _weights(steps: np.ndarray, can_end: bool) -> np.ndarray:
    """Of all the vectors but the last, which has the rest of 1. They are infinite if there are none to be found."""
    if not can_end:  # then a change that all states share does not widen the bounds
        steps = steps - steps.mean(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        steps = steps / np.abs(steps).max()
        steps[:-1] -= steps[-1]
        products = (steps[:-1, None] * steps).sum(axis=2)  # not by BLAS, whose bits depend on its threads
    if not np.isfinite(products).all():
        return np.full(STEPS - 1, np.inf)
    return np.linalg.lstsq(products[:, :-1], -products[:, -1], rcond=INDEPENDENT)[0]


@kernel
def _mix(vectors: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for place in range(len(out)):
        last, shift = vectors[STEPS - 1, place], 0.0
        for step in range(STEPS - 1):
            shift += weights[step] * (vectors[step, place] - last)
        out[place] = last + shift
