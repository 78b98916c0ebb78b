"""Compares the solvers with the oracle."""

import math
from dataclasses import replace

import numpy as np
import pytest

from mdplang import solvers
from mdplang.arrays import Criterion, Policy
from tests.solvers import oracle


def signed(result, objective):
    sides = (result.lower, result.upper) if objective.maximize else (result.upper, result.lower)
    return [(objective.sign * side).tolist() for side in (result.values, *sides)]


def uniform(process):
    rows = [(state, choice) for state in range(process.states) for choice in range(len(process.choices_of(state)))]
    return Policy.randomised(np.zeros(process.states), *np.array(rows).T, np.ones(len(rows)))


def policy_of(result, objective):
    if objective.horizon is None:
        return result.choice
    stages = [result.stages(range(time, time + 1)).choice for time in range(objective.horizon)]
    return np.array(stages, np.int32).reshape(objective.horizon, len(result.choice))


def check_values(result, objective, expected, may_give_up=False):
    assert may_give_up or result.shortfall is None
    largest = max((abs(value) for value in expected if abs(value) < math.inf), default=0)
    for value, lower, upper, truth in zip(*signed(result, objective), expected, strict=True):
        assert lower <= truth <= upper
        assert lower <= value <= upper
        if abs(truth) == math.inf:
            assert lower == upper
        elif not may_give_up:
            assert upper - lower <= max(1.001e-6 * largest, 1e-9)
    if objective.criterion is Criterion.PROBABILITY and not (objective.horizon and result.shortfall):
        assert (result.upper == 0).tolist() == [truth == 0 for truth in expected]
        assert (result.lower == 1).tolist() == [abs(truth) == 1 for truth in expected]


def check_against_oracle(process, objective, settings=None, may_give_up=False):
    """The values, the bounds, the policy, its evaluation and the reasons for infinities are all right."""
    try:
        expected = oracle.optimum(process, objective)
    except oracle.Undefined:
        with pytest.raises(solvers.NoValue):
            solvers.solve(process, objective, settings)
        return
    result = solvers.solve(process, objective, settings)
    check_values(result, objective, expected, may_give_up)
    for state, truth in enumerate(expected):
        assert (result.why_infinite(state) is not None) == (abs(truth) == math.inf)
    policy = policy_of(result, objective)
    unattained = objective.criterion is Criterion.UNTIL and objective.missed_goal < 0
    if objective.horizon is None:
        assert (policy < 0).tolist() == [unattained and truth == math.inf for truth in expected]
    earned = oracle.earned(process, objective, policy.clip(0))
    for state, lower in enumerate(signed(result, objective)[1]):
        assert (unattained and lower == math.inf) or earned[state] >= lower
    if policy.size and policy.min() >= 0:
        check_values(
            solvers.evaluate(process, objective, Policy.deterministic(policy), settings), objective, earned, may_give_up
        )
        best = solvers.choices(process, objective, result, np.arange(process.states)).best
        if objective.criterion is not Criterion.AVERAGE:
            assert best[process.graph.first_row[: process.states] + result.choice].all()


def ill_conditioned(process, objective, random):
    """The same problem with rare outcomes, rewards of very different sizes, and perhaps a discount near 1."""
    graph, reward = process.graph, process.reward
    probability = graph.probability.copy()
    for first, last in zip(graph.first_entry.tolist(), graph.first_entry[1:].tolist(), strict=False):
        if random.random() < 0.6:
            probability[first:last] = rare = 2.0 ** -random.choice([4, 10, 20])
            probability[random.randrange(first, last)] = 1 - rare * (last - first - 1)
    if objective.criterion is not Criterion.PROBABILITY:
        reward = reward * [2.0 ** random.choice([0, 0, 0, -10, 10]) for _ in reward]
    if 0 < objective.discount < 1 and random.random() < 0.3:
        objective = replace(objective, discount=1 - 2.0**-20)
    return replace(process, graph=graph._replace(probability=probability), reward=reward), objective
