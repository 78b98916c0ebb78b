"""Models of 200 to 20,000 states under every objective, against sparse direct solves and closed forms."""

import os
from decimal import Decimal

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

import mdplang
from mdplang import solvers
from mdplang.arrays import Criterion
from mdplang.solvers.proofs import certificates
from mdplang.solvers.search.stored import ComponentSolver
from tests.solvers.families import FAMILIES, OBJECTIVES, chain, problem

ROUNDS = int(os.environ.get("EXAMPLES", 0)) // (len(FAMILIES) * len(OBJECTIVES))
SIZES = (200, 700, 2_000, 6_000, 20_000)
CASES = [(seed, SIZES[seed % len(SIZES)]) for seed in range(ROUNDS)] or [(0, 200), (1, 700)]


def directly(matrix, reward, objective):
    """A policy's values, and how far a solve in doubles may be from them."""
    size, average = len(reward), objective.criterion is Criterion.AVERAGE
    if average:  # the reward between two visits to the middle state, over the time between them
        matrix = matrix @ sparse.diags_array(1.0 * (np.arange(size) != size // 2))
    try:
        solve = splu(sparse.csc_array(sparse.eye_array(size) - objective.discount * matrix), diag_pivot_thresh=0).solve
    except RuntimeError:
        return np.zeros(size), np.inf
    values, steps = solve(reward), solve(np.ones(size))
    if not 0.5 < steps.min() <= steps.max() < 1e11:
        return np.zeros(size), np.inf
    doubt = 1e-14 * solve(np.abs(reward) + np.abs(values)) + 1e-300
    if average:
        return np.full(size, values[size // 2] / steps[size // 2]), 1e-14 * steps.max() + doubt[size // 2] / steps[
            size // 2
        ]
    return values, doubt


def check(family, name, seed, size):
    """The policy earns its bound, and neither it nor its improvements earn more than the other. Returns whether the
    solver succeeded, and whether doubles were enough to check it."""
    (process, matrices, rewards), objective = problem(family, name, seed, size), OBJECTIVES[name]
    try:
        result = solvers.solve(process, objective)
    except mdplang.LimitError:
        assert name == "dearest until"  # its values can pass 1e308
        return False, False
    lower, upper = (result.lower, result.upper) if objective.maximize else (-result.upper, -result.lower)
    states, stacked = np.arange(process.states), sparse.vstack(matrices, format="csr")

    def worth(values):
        return rewards + objective.discount * (stacked @ values).reshape(rewards.shape)

    if objective.horizon:
        values = np.zeros(process.states)
        for _ in range(objective.horizon):
            values = worth(values).max(0)
        assert np.all(lower - 1e-12 <= values) and np.all(values <= upper + 1e-12)
        return result.shortfall is None, True
    choice, checked = result.choice, False
    for improvements in range(3):
        values, doubt = directly(stacked[choice * process.states + states], rewards[choice, states], objective)
        assert np.all(values - doubt <= upper)
        assert improvements or np.all(values + doubt >= lower)
        checked |= bool(np.all(doubt < np.inf))
        choice = worth(values).argmax(0)
    return result.shortfall is None, checked


def test_auto_is_right_and_seldom_gives_up(compiled):
    outcomes = {
        (family.__name__, name, *case): check(family, name, *case)
        for case in CASES
        for family in FAMILIES
        for name in OBJECTIVES
    }
    given_up = [case for case, (solved, _) in outcomes.items() if not solved]
    assert len(given_up) < 0.02 * len(outcomes), given_up
    assert sum(checked for _, checked in outcomes.values()) > 0.75 * len(outcomes)


def test_an_average_whose_policy_improves_a_few_states_at_a_time(compiled):
    solved, _ = check(chain, "average", 3, 6_000)
    assert solved


def queue(size, rates, objective):
    return mdplang.loads(f"""
state jobs: 0..{size} = 1
action serve(rate in {rates}):
    cost 1
    chance:
        0.25: jobs' = jobs + 1
        rate: jobs' = jobs - 1
        else: nothing
terminal when jobs == 0 or jobs == {size}
{objective}
""")


@pytest.mark.parametrize("size", [100, 1000, 5000, 20_000])
@pytest.mark.parametrize(
    ("sense", "rates"), [("minimize", [0.125, 0.375, 0.5]), ("maximize", [0.625, 0.5, 0.75])], ids=["least", "most"]
)
def test_chances_that_are_tiny_or_underflow(compiled, size, sense, rates):
    """The gambler's ruin, at odds of 2 to 1."""
    solution = queue(size, rates, f"{sense} probability of jobs == {size}").solve()
    assert Decimal(solution.lower) <= 1 / (Decimal(2) ** size - 1) <= Decimal(solution.upper)
    assert solution.upper - solution.lower <= max(1e-6 * solution.value, 1e-305)


@pytest.mark.parametrize("size", [100, 900])
def test_runs_that_last_for_ages(compiled, monkeypatch, size):
    """A walk that is twice as likely to step away from its goal. From `size` - k it takes 4 (2^(k + 1) - 1) steps to
    come one place nearer."""
    monkeypatch.setattr(certificates, "precise_bounds", lambda *arguments: [])
    solution = mdplang.loads(f"""
state x: 0..{size} = {size}
action walk:
    cost 1
    x' ~ {{max(x - 1, 0): 0.25, min(x + 1, {size}): 0.5, x: 0.25}}
minimize cost until x == 0
""").solve()
    assert solution.lower <= sum(4 * (2 ** (k + 1) - 1) for k in range(size)) <= solution.upper


def test_a_named_method_takes_over(monkeypatch):
    monkeypatch.setattr(certificates, "_rescued", lambda engine, best, *rest: best)
    converge = ComponentSolver.converge
    monkeypatch.setattr(ComponentSolver, "converge", lambda self, *given: self.fixed is None and converge(self, *given))
    process, objective = problem(chain, "least likely", 1, 200)[0], OBJECTIVES["least likely"]
    result = solvers.solve(process, objective)
    assert (result.shortfall, result.method) == (None, "gauss-seidel")


def test_the_tolerance_in_the_hint_works():
    model = queue(30, [0.375], "minimize cost")
    with pytest.raises(mdplang.LimitError, match="floating-point") as caught:
        model.solve(tolerance=1e-18)
    model.solve(tolerance=float(str(caught.value).split("--tolerance ")[1].split()[0]))
