"""Backward induction on an operator that stores nothing, and what its checkpoints save."""

import numpy as np
import pytest

import mdplang
from mdplang.arrays import Objective, Start
from mdplang.solvers.budget import Budget
from mdplang.solvers.horizon import Amounts, HorizonOperator
from mdplang.solvers.operator import Change
from mdplang.solvers.proofs import induction
from mdplang.solvers.proofs.accuracy import Target
from mdplang.solvers.proofs.horizon import Horizon

UP, DOWN = 17, 4  # choices are opaque


class Walk(HorizonOperator):
    """From 0, each step goes up or down by 1. Going up at time t earns t - 50.5, and the last place is earned too.

    So it is best to go up from time 49 on, and only places with the parity of the time exist.
    """

    discount, rounding, can_end, cost_ratio = 1.0, 1e-15, False, 2.0

    def __init__(self, horizon):
        self.horizon, self.states, self.sweeps = horizon, 2 * horizon + 1, 0

    @property
    def amounts(self):
        return Amounts(-self.states, self.states, self.states**2)

    def place(self, time):
        return self.horizon + np.arange(-time, time + 1, 2)

    def final_values(self, shift=0.0):
        return np.arange(self.states) - float(self.horizon)

    def first_policy(self):
        return np.zeros(self.states, np.int32)

    def greedy_sweep(self, values, out, policy, time=None):
        self.sweeps += 1
        here = self.place(time)
        up, down = time - 50.5 + values[here + 1], values[here - 1]
        out[here], policy[here] = np.maximum(up, down), np.where(up > down, UP, DOWN)
        return Change(-np.inf, np.inf, np.abs(out[here]).max(), 0)

    zeros = padded = by_state = policy_sweep = q_values = None  # backward induction does without them


def exact(time, horizon):
    return np.arange(-time, time + 1, 2) + sum(max(later - 49.5, -1) for later in range(time, horizon))


@pytest.fixture
def solved(monkeypatch):
    monkeypatch.setattr(induction, "LEAST_VALUES_BETWEEN", 0)
    horizon = Horizon(Walk(100), Objective(horizon=100))
    bounds = horizon.solve(Target(Start(np.array([0])), 1e-6), Budget(1))
    assert bounds.lower[0] <= exact(0, 100)[0] <= bounds.upper[0] < bounds.lower[0] + 1e-6
    assert horizon.operator.sweeps == 100
    return horizon


@pytest.mark.parametrize(("times", "keep"), [(range(100), True), (range(100)[::-1], True), (range(100)[::-1], False)])
def test_every_stage_takes_one_more_pass(solved, times, keep):
    for time in times:
        values, choice = solved.stages(range(time, time + 1), keep)
        assert values.tolist() == exact(time, 100).tolist()
        assert choice.tolist() == [UP if time >= 49 else DOWN] * (time + 1)
    assert solved.operator.sweeps <= 201


@pytest.mark.parametrize(("time", "most"), [(1, 1), (37, 10), (100, 0)])
def test_one_stage_takes_few_sweeps(solved, time, most):
    assert solved.stages(range(time, time + 1)).values.tolist() == exact(time, 100).tolist()
    assert solved.operator.sweeps <= 100 + most


@pytest.mark.parametrize("engine", ["stored", "generated"])
def test_a_value_that_underflows_lies_within_its_bounds(engine):
    """It is 2 ** -1100, which is above 0 and below every positive double."""
    text = """
state alive: bool = true
action go:
    alive' ~ bernoulli(0.5 if alive else 0)
final reward 1 if alive else 0
maximize reward
horizon 1100
"""
    result = mdplang.loads(text).solve(engine=engine).to_dict()
    assert result["lower"] <= 0 < result["upper"] < 1e-300


@pytest.mark.parametrize("engine", ["stored", "generated"])
def test_a_cost_that_can_be_avoided_is_exactly_0(engine):
    text = """
state broken: bool = false
action go(fast in bool):
    cost broken
    broken' ~ bernoulli(0.5 if fast or broken else 0)
minimize cost
horizon 50
"""
    result = mdplang.loads(text).solve(engine=engine).to_dict()
    assert result["lower"] == result["upper"] == 0
