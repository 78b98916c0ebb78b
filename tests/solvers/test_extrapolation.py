"""Jumps cancel the slow patterns of an iteration's error, and one that fails is taken back."""

import numpy as np
import pytest

from mdplang.solvers.extrapolation import STEPS, Extrapolation
from mdplang.solvers.operator import Change
from mdplang.solvers.proofs.contraction import Iterate


class Shrinking:
    """Each state earns 1, and stays with its own probability. So its value is 1 / (1 - that)."""

    can_end = True

    def __init__(self, stays):
        self.stays, self.states = stays, len(stays)

    def zeros(self):
        return np.zeros(self.states)

    first_policy = zeros

    def at_states(self, array, states):
        return array[states]

    def policy_sweep(self, values, out, policy):
        out[:] = 1 + self.stays * values
        return Change((out - values).min(), (out - values).max(), out.max(), 0)


def after_a_jump(stays):
    iterate = Iterate(Shrinking(stays))
    extrapolation = Extrapolation(iterate)
    extrapolation.after_step(cost=1000)
    for _ in range(STEPS):
        iterate.policy_sweep()
        extrapolation.after_step()
    iterate.policy_sweep()
    extrapolation.after_sweep()
    return iterate.values


def test_a_few_rates_are_cancelled_by_one_jump():
    stays = np.tile([0.5, 0.9, 0.99], 400)
    assert after_a_jump(stays) == pytest.approx(1 / (1 - stays), rel=1e-6)


def test_a_jump_that_suits_only_the_sample_is_taken_back():
    stays = np.full(100_000, 0.99)
    stays[1] = 0.5
    stays[np.arange(len(stays)) % 2 == 0] = 0.98
    assert after_a_jump(stays) == pytest.approx((1 - stays**STEPS) / (1 - stays), rel=1e-12)
