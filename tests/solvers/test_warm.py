"""A warm start changes how long a solve takes, and nothing that is promised of it."""

import math

import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

import mdplang
from mdplang import solvers
from mdplang.solvers.lookahead import rivals
from mdplang.solvers.result import NoValue
from mdplang.solvers.search.warm import Guess
from mdplang.testing.strategies import problems
from tests.solvers import oracle
from tests.solvers.checks import check_values, signed

ENDLESS = ["discounted", "total", "until", "probability", "average"]


def check_any_guess(process, objective, random):
    try:
        expected = oracle.optimum(process, objective)
    except oracle.Undefined:
        reject()
    size = random.choice([0, 1, 1e9, 1e308, math.inf, math.nan])
    values = np.array([size * random.uniform(-1, 1) for _ in expected])
    guess = Guess(values, np.array([random.randint(-1, 4) for _ in expected], np.int32))
    result = solvers.solve(process, objective, start=guess)
    check_values(result, objective, expected)
    earned = oracle.earned(process, objective, result.choice.clip(0))
    for state, lower in enumerate(signed(result, objective)[1]):
        assert result.choice[state] < 0 or earned[state] >= lower


@given(problems(ENDLESS), st.randoms(use_true_random=True))
def test_any_guess_gives_the_optimum(problem, random):
    check_any_guess(*problem, random)


@given(problem=problems(ENDLESS), random=st.randoms(use_true_random=True))
def test_any_guess_gives_the_optimum_of_a_large_model(as_if_large, problem, random):
    check_any_guess(*problem, random)


@given(problems(ENDLESS[:-1]))
def test_a_sweep_finds_the_ties_that_q_values_show(problem):
    process, objective = problem
    try:
        result = solvers.solve(process, objective)
    except NoValue:
        reject()
    is_goal = np.zeros(process.states, bool) if process.goal is None else process.goal
    states = np.flatnonzero((result.choice >= 0) & ~is_goal[: process.states])[::-1]
    rows = np.array([row for state in states for row in range(*process.graph.first_row[state : state + 2])], int)
    position = np.repeat(np.arange(len(states)), np.diff(process.graph.first_row)[states])
    worth, best = solvers.choices(process, objective, result, states)
    with np.errstate(invalid="ignore"):
        tied = best | (np.abs(worth - result.values[states][position]) < 0.123)
    tied &= rows != (process.graph.first_row[states] + result.choice[states])[position]
    found = rivals(process, objective, result, states, np.full(len(states), 0.123))
    assert set(zip(*found, strict=True)) == set(zip(position[tied], rows[tied], strict=True))


@pytest.mark.parametrize(
    ("name", "sizes"), [("savings", {"points": 60, "levels": 5}), ("savings", {"points": 9, "levels": 2})]
)
def test_a_good_guess_saves_iterations_of_auto_alone(name, sizes):
    compiled = mdplang.load(name, **sizes).compile()
    problem = compiled.process, compiled.objective
    cold = solvers.solve(*problem)
    assert solvers.solve(*problem, start=cold).iterations < cold.iterations
    textbook = solvers.Settings("policy-iteration")
    assert solvers.solve(*problem, textbook, cold).iterations == solvers.solve(*problem, textbook).iterations
