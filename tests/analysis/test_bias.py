"""The bias and the shares, against h = ((I - P + L)^-1 - L) r, where L is the chain's limit."""

import numpy as np
import pytest

import mdplang
from mdplang import solvers
from mdplang.arrays import Criterion, Objective, Policy
from mdplang.solvers.proofs import bias, recurrence
from mdplang.testing.strategies import process_of


def limit_of(moves):
    limit = (np.eye(len(moves)) + moves) / 2
    for _ in range(40):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    return limit


def chain(shape, size, random):
    """Its last node is the end."""
    moves = np.zeros((size + 1, size + 1))
    for state in range(size):
        if shape == "mixing":
            targets = random.integers(size, size=6)
        elif shape == "walk":
            targets = np.clip(state + np.array([-1, 1]), 0, size - 1)
        elif shape == "periodic":
            targets = 2 * random.integers(size // 2, size=6) + 1 - state % 2
        elif shape == "clusters":
            targets = 2 * random.integers(size // 2, size=6) + (state + (state < 2) * np.arange(6)) % 2
        elif state < size // 2:  # "classes": these lead to two of them, and to the end
            targets = random.integers(size + 1, size=4)
        else:
            targets = size - 1 - 2 * random.integers(size // 4, size=4) - (size - 1 - state) % 2
        np.add.at(moves[state], targets, random.dirichlet(np.full(len(targets), 200)))
    moves[size, size] = 1
    return moves


@pytest.mark.parametrize("size", [12, 520])
@pytest.mark.parametrize("shape", ["mixing", "walk", "periodic", "clusters", "classes"])
def test_the_bounds_hold_and_are_tight(shape, size):
    random = np.random.default_rng(size)
    moves, reward = chain(shape, size, random), np.append(random.normal(size=size), 0)
    process = process_of([[(reward[s], [(t, moves[s, t]) for t in np.flatnonzero(moves[s])])] for s in range(size)])
    limit = limit_of(moves)
    exact = (np.linalg.solve(np.eye(size + 1) - moves + limit, reward) - limit @ reward)[:size]
    result, largest = solvers.solve(process, Objective(Criterion.AVERAGE)), np.abs(exact).max()
    assert np.abs(result.bias - exact).max() <= result.bias_error + 1e-12 * largest
    assert result.bias_error < 1e-6 * largest
    shares = solvers.long_run_shares(process, Policy.deterministic(np.zeros(process.states)))
    assert np.abs(shares.values - limit[0, :size]).sum() <= shares.error < 1e-6


FLIP = "state x: 0..1 = 0\naction go:\n    reward x\n    x' ~ bernoulli(0.25 + 0.5 * x)\nmaximize average reward"


def test_the_bound_does_not_trust_the_potential(monkeypatch):
    solution = mdplang.loads(FLIP).solve()
    assert np.abs(solution.bias - [-1, 1]).max() <= solution.bias_error < 1e-12
    found = bias._potential
    monkeypatch.setattr(bias, "_potential", lambda *given: found(*given) * 1.00001)
    solution = mdplang.loads(FLIP).solve()
    assert 9e-6 < np.abs(solution.bias - [-1, 1]).max() <= solution.bias_error == solution.to_dict()["bias_error"]


def test_a_bias_that_cannot_be_proven_is_not_given(monkeypatch):
    monkeypatch.setattr(recurrence.Classes, "longest_wait", lambda *_: 1e30)
    solution = mdplang.loads(FLIP).solve()
    assert "The bias is left out" in str(solution) and "The bias is left out" in str(solution.explain())
    assert solution.to_dict()["bias"] is None
    with pytest.raises(mdplang.LimitError, match="bias to be proven"):
        _ = solution.bias


def test_what_is_not_printed_is_not_computed(run, monkeypatch):
    monkeypatch.delattr(recurrence.Classes, "__init__")
    assert run("solve m.mdp --rows 0 --measures", FLIP).status == 0
    assert run("evaluate m.mdp --policy random --rows 0", FLIP).status == 0


def test_the_measures_of_a_sweep_have_bounds():
    text = FLIP.replace("0.25", "p").replace("reward x", "reward x\n    track high = x")
    sweep = mdplang.loads(f"param p = 0.1\n{text}").sweep({"p": [0.125, 0.25]}, measures=True)
    table = sweep.to_pandas()
    assert all(table.high_lower <= [0.25, 0.5]) and all(table.high_upper >= [0.25, 0.5])
    assert all(table.high_upper - table.high_lower < 1e-6)
