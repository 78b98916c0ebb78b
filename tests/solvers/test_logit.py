"""The soft Bellman operator of `choice logit`, and the answers that rest on it."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import mdplang
from mdplang import solvers
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.logit import Residual

seeds, scales, discounts = st.integers(0, 10**6), st.floats(0.01, 10), st.sampled_from([0.0, 0.5, 0.9])
ACTIONS = 3
TWO = "state x: 0..0 = 0\naction a: cost 1\naction b: cost 2\nparam s = 0.5\nchoice logit(s)\nminimize cost\n"


def random_model(seed, discount, states=6):
    random = np.random.default_rng(seed)
    P, R = random.dirichlet(np.full(states, 0.3), (ACTIONS, states)), random.normal(0, 3, (states, ACTIONS))
    return P, R, mdplang.Model.from_arrays(P, R, discount=discount).compile()


def soft_sweep(P, R, discount, scale, values):
    return scale * logsumexp((R + discount * (P @ values).T) / scale, axis=1)


@given(seeds, scales, discounts)
def test_the_operator_contracts(seed, scale, discount):
    P, R, compiled = random_model(seed, discount)
    operator, pair = StoredOperator(compiled.process, discount, 1), np.random.default_rng(seed).normal(0, 20, (2, 6))
    swept = np.array([values + Residual(operator, scale, values).soft.values for values in pair])
    assert swept[0] == pytest.approx(soft_sweep(P, R, discount, scale, pair[0]), abs=1e-9)
    assert np.abs(swept[0] - swept[1]).max() <= discount * np.abs(pair[0] - pair[1]).max() + 1e-9


@given(seeds, scales, discounts, st.sampled_from([1e-6, 1e-2, 10]))
def test_the_bounds_hold_for_any_candidate(seed, scale, discount, noise):
    P, R, compiled = random_model(seed, discount)
    exact = np.zeros(6)
    for _ in range(330):
        q = (R + discount * (P @ exact).T) / scale
        exact = scale * np.logaddexp.reduce(q, axis=1)
    candidate = exact + np.random.default_rng(seed).normal(0, noise, 6)
    lower, upper = Residual(StoredOperator(compiled.process, discount, 1), scale, candidate).bounds()
    assert np.all((lower <= exact + 1e-11) & (exact - 1e-11 <= upper))


@given(seeds, st.sampled_from([1, 1e-2, 1e-5, 1e-300]), st.sampled_from([0.5, 0.999]))
def test_values_tend_to_the_plain_ones_as_the_scale_falls(seed, scale, discount):
    compiled = random_model(seed, discount)[2]
    plain = solvers.solve(compiled.process, compiled.objective)
    soft = solvers.solve(compiled.process, replace(compiled.objective, logit=scale))
    assert soft.shortfall is None
    assert np.all(
        (plain.lower <= soft.upper) & (soft.lower <= plain.upper + scale * math.log(ACTIONS) / (1 - discount))
    )


@pytest.mark.parametrize("discount", [0.9, 0.9999, 0.9999999])
def test_few_steps_are_needed_at_any_discount(discount):
    P, R, compiled = random_model(1, discount, states=60)
    result = solvers.solve(compiled.process, replace(compiled.objective, logit=2.0))
    assert result.shortfall is None and result.iterations <= 6
    assert soft_sweep(P, R, discount, 2.0, result.values) == pytest.approx(result.values, abs=1e-6)


def test_a_cost_turns_the_signs():
    solution, each = mdplang.loads(TWO + "discount 0.9").solve(), -0.5 * math.log(math.exp(-2) + math.exp(-4))
    assert solution.lower <= 10 * each <= solution.upper
    assert solution.probabilities()["a"] == pytest.approx(1 / (1 + math.exp(-2)))
    assert list(solution.actions) == ["a"]
    assert "-0.5 x log(sum of exp(-Q / 0.5))" in repr(solution.explain())
    assert mdplang.loads(TWO + "discount 0.9", s=0).solve().value == pytest.approx(10)


@pytest.mark.parametrize("policy", [None, "random", "rule"])
def test_a_simulation_estimates_the_value(policy):
    model = mdplang.loads(TWO + "horizon 4\npolicy rule = {a: 0.25, b: 0.75}")
    solution = model.evaluate(policy) if policy else model.solve()
    simulation = model.simulate(20_000, policy=policy, confidence=0.9999)
    assert simulation.lower <= solution.value <= simulation.upper
    if policy == "rule":
        assert solution.value == pytest.approx(4 * (1.75 + 0.5 * (0.25 * math.log(0.25) + 0.75 * math.log(0.75))))


def test_a_huge_penalty_does_not_widen_the_bounds():
    solution = mdplang.loads(TWO + "horizon 3\naction c: cost 1e15").solve()
    assert pickle.loads(pickle.dumps(solution)).value_at(time=2) == pytest.approx(solution.value / 3)
    assert solution.upper - solution.lower < 1e-9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO, "needs a sum with a discount below 1 or a horizon"),
        (TWO.replace("minimize", "minimize average"), "needs a sum"),
        (TWO.replace("0.5", "-1") + "horizon 2", "cannot be -1"),
        (TWO.replace("cost 1", "duration 2") + "discount 0.9", "does not work with `race` or `duration`"),
        (TWO + "discount 0.9 - x / 2", "does not work with a discount that reads the state"),
        (TWO + "horizon 2\nchoice logit(1)", "only one `choice`"),
    ],
)
def test_refusals_have_a_line(text, message):
    with pytest.raises(mdplang.ModelError, match=message) as raised:
        mdplang.loads(text)
    assert raised.value.span.line >= 5


def test_what_would_lose_the_shocks_is_refused(tmp_path):
    model = mdplang.loads(TWO + "discount 0.9")
    for attempt in lambda: model.export(tmp_path / "m.npz"), lambda: model.solve(method="gauss-seidel"):
        with pytest.raises(mdplang.UsageError, match="choice logit"):
            attempt()


def test_the_new_words_are_still_names():
    text = "param logit = 2\nstate choice: 0..1 = 1\naction go: reward logit * choice\nmaximize reward\nhorizon 1"
    assert mdplang.loads(text).solve().value == 2
