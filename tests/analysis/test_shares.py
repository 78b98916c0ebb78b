import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import mdplang
from mdplang import solvers
from mdplang.arrays import Policy
from mdplang.solvers.search import flows
from mdplang.testing.strategies import process_of


def shares_of_chain(chain):
    return solvers.long_run_shares(chain, Policy.deterministic(np.zeros(chain.states)))


def birth_and_death(count, up):
    """Its shares are in proportion to the powers of up / (1 - up)."""
    return process_of([[(0, [(min(n + 1, count - 1), up), (max(n - 1, 0), 1 - up)])] for n in range(count)])


def distance(found, exact):
    return sum(abs(Fraction(share) - truth) for share, truth in zip(found.values.tolist(), exact, strict=True))


@pytest.mark.parametrize(("count", "up"), [(2, 0.25), (60, 0.375), (60, 0.625), (700, 0.5)])
def test_the_bound_holds_and_is_tight(count, up):
    weights = [(Fraction(up) / Fraction(1 - up)) ** n for n in range(count)]
    found = shares_of_chain(birth_and_death(count, up))
    assert distance(found, [weight / sum(weights) for weight in weights]) <= found.error < 1e-7


def test_the_bound_does_not_trust_the_solution(monkeypatch):
    monkeypatch.setattr(flows.FlowSolver, "stationary", lambda *_: np.array([0.751, 0.249, 0]))
    found = shares_of_chain(birth_and_death(2, 0.25))
    assert distance(found, [Fraction(3, 4), Fraction(1, 4)]) <= found.error < 0.02


def test_states_that_are_hardly_ever_left():
    rare = 1e-20
    rows = [[(0, 1.0), (1, rare), (3, 3 * rare)], [(1, 1.0), (2, rare)], [(2, 1.0), (1, 4 * rare)], [(3, 1.0)]]
    found = shares_of_chain(process_of([[(0, row)] for row in rows]))
    assert distance(found, [0, Fraction(1, 5), Fraction(1, 20), Fraction(3, 4)]) <= found.error < 1e-9


def test_shares_that_cannot_be_proven_say_so(run):
    text = "state x: 0..3 = 0\naction go:\n    far ~ bernoulli(1e-20 * (1 + x))\n"
    text += "    x' = (x + 2) % 4 if far else x + 1 - 2 * (x % 2)\nmaximize reward\ndiscount 0.5"
    assert "shares are left out" in run("solve m.mdp --measures", text).lines[-1]
    assert run("solve m.mdp --measures --json", text).json["shares"] is None
    with pytest.raises(mdplang.LimitError, match="shares may be off"):
        mdplang.loads(text).solve().shares()
    assert run("solve queue --measures --json").json["shares_error"] < 1e-9


def test_a_small_model_needs_no_scipy():
    code = "import sys, mdplang; mdplang.load('queue').solve().shares(); sys.exit('scipy.sparse' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("states", [30, 800])
def test_a_chain_that_mixes_quickly_agrees_with_a_direct_solve(states):
    P = np.random.default_rng(1).dirichlet(np.full(states, 0.5), states)
    exact = np.linalg.lstsq(np.vstack([P.T - np.eye(states), np.ones(states)]), np.eye(states + 1)[-1])[0]
    found = shares_of_chain(mdplang.Model.from_arrays([P], P[0], discount=0.5).compile().process)
    assert np.abs(found.values - exact).sum() <= found.error < 1e-7


def test_a_drifting_chain_in_three_dimensions_is_not_factorised(monkeypatch):
    """Three independent queues, so the shares are a product of geometric ones."""
    monkeypatch.delattr(flows.FlowSolver, "_factorised")
    text = "state x[3]: 0..19 = 0\naction go:\n    chance:\n"
    for i in range(3):
        text += f"        1 / 9: x'[{i}] = min(x[{i}] + 1, 19)\n        2 / 9: x'[{i}] = max(x[{i}] - 1, 0)\n"
    solution = mdplang.loads(text + "cost sum(x)\nminimize average cost").solve()
    assert solution.shares()[0] == pytest.approx((2 - 0.5**19) ** -3, abs=1e-9)
    assert solution.bias_error < 1e-3
