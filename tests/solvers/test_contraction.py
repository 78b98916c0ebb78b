"""The textbook's theorems about a discounted Bellman operator hold for ours."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdplang import solvers
from mdplang.arrays import Objective
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.testing.strategies import process_of, processes
from tests.solvers import oracle

ROUNDING = 1e-11
discounts = st.sampled_from([0.0, 0.3, 0.5, 0.9, 0.97])
epsilons = st.sampled_from([2.0, 0.1, 1e-3, 1e-7])
vectors = st.lists(st.floats(-100, 100), min_size=5, max_size=5).map(np.array)


def swept(process, discount, values):
    """The new values and the greedy policy, from the operator that the solvers use."""
    operator = StoredOperator(process, discount, 1)
    out, policy = operator.zeros(), operator.first_policy()
    operator.greedy_sweep(operator.padded(values[: process.states]), out, policy)
    return operator.by_state(out), policy - operator.first_policy()


def textbook(process, discount, epsilon):
    settings = solvers.Settings("value-iteration", epsilon=epsilon, trace=True)
    return solvers.solve(process, Objective(discount=discount), settings)


def exact(process, discount):
    return np.array(oracle.optimum(process, Objective(discount=discount)), float)


@given(processes(), discounts, vectors, vectors)
def test_the_operator_contracts(process, discount, u, v):
    apart = np.abs(swept(process, discount, u)[0] - swept(process, discount, v)[0]).max()
    assert apart <= discount * np.abs(u - v)[: process.states].max() + ROUNDING


@given(processes(), discounts, vectors, vectors)
def test_the_operator_is_monotone(process, discount, u, more):
    assert np.all(swept(process, discount, u)[0] <= swept(process, discount, u + np.abs(more))[0])


@given(processes(), discounts, vectors, st.floats(0, 100))
def test_a_constant_comes_out_discounted(process, discount, u, constant):
    plain, raised = swept(process, discount, u)[0], swept(process, discount, u + constant)[0]
    assert np.all(plain <= raised) and np.all(raised <= plain + discount * constant + ROUNDING)


@given(processes(), discounts, vectors)
def test_the_forms_of_the_backup_agree(process, discount, u):
    operator, u = StoredOperator(process, discount, 1), u[: process.states]
    values, (new, greedy) = operator.padded(u), swept(process, discount, u)
    worth = operator.q_values(values, np.arange(process.states))
    advantages = operator.advantages(process.reward, values)
    followed = operator.zeros()
    operator.policy_sweep(values, followed, operator.first_policy() + greedy)
    assert np.maximum.reduceat(worth, operator.first_policy()) == pytest.approx(new, abs=ROUNDING)
    assert np.maximum.reduceat(advantages, operator.first_policy()) + u == pytest.approx(new, abs=ROUNDING)
    assert operator.by_state(followed) == pytest.approx(new, abs=ROUNDING)


@given(processes(), discounts)
def test_values_are_within_the_geometric_sum(process, discount):
    values = solvers.solve(process, Objective(discount=discount)).values
    assert np.abs(values).max() <= np.abs(process.reward).max() / (1 - discount) + ROUNDING


@given(processes(), discounts, epsilons)
def test_the_stopping_rule_keeps_its_promises(process, discount, epsilon):
    result, truth = textbook(process, discount, epsilon), exact(process, discount)
    assert np.abs(result.values - truth).max() <= epsilon
    largest = np.abs(process.reward).max()
    needed = math.log(epsilon * (1 - discount) / (2 * largest), discount) if largest and discount else 1
    assert len(result.sweeps) == result.iterations <= result.sweep_limit == max(1, math.ceil(needed))
    greedy = oracle.earned(process, Objective(discount=discount), swept(process, discount, result.values)[1])
    assert np.max(truth - np.array(greedy, float)) <= 2 * epsilon * discount / (1 - discount) + ROUNDING


@given(processes(), st.sampled_from([0.5, 0.9]), st.sampled_from([0.3, 0.003]))
def test_value_iteration_is_the_textbook_s(process, discount, epsilon):
    choices, g = oracle.flat_choices(process), Fraction(discount)
    values, sweeps = [0] * process.states, textbook(process, discount, epsilon).sweeps
    for sweep in sweeps:
        before = [*values, 0]
        values = [max(r + g * sum(p * before[t] for t, p in row.items()) for r, row in own) for own in choices]
        change = max(abs(new - old) for new, old in zip(values, before, strict=False))
        assert sweep.values == pytest.approx(np.array(values, float), abs=ROUNDING)
        assert sweep.change == pytest.approx(change, abs=ROUNDING)
        assert (change < epsilon * (1 - g) / g) == (sweep is sweeps[-1])


def test_value_iteration_sets_aside_what_is_worth_minus_infinity():
    stay, trap = (1.0, [(0, 1.0)]), (5.0, [(1, 1.0)])
    result = textbook(process_of([[trap, stay], [(-math.inf, [(1, 1.0)])]]), 0.5, 0.01)
    assert result.values.tolist() == [2 - 2**-7, -math.inf]
    assert result.sweeps[0].values.tolist() == [1, -math.inf]
    assert (result.choice[0], result.iterations, result.sweep_limit) == (1, 8, 9)


@given(processes(), discounts)
def test_all_methods_agree(process, discount):
    truth = exact(process, discount)
    for method in solvers.METHODS:
        result = solvers.solve(process, Objective(discount=discount), solvers.Settings(method))
        assert result.values == pytest.approx(truth, abs=1e-6 * np.abs(truth).max() + ROUNDING)
