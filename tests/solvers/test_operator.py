"""The methods and their bounds need nothing but the core interface, and the proofs believe nothing of the search."""

import ast
import itertools
from pathlib import Path

import numpy as np
import pytest

from mdplang import solvers
from mdplang.arrays import Criterion, Objective, Start
from mdplang.solvers import methods, proofs
from mdplang.solvers.budget import Budget, Stall
from mdplang.solvers.operator import Change, Operator
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.search import strategy
from mdplang.solvers.search.stored import ComponentSolver
from mdplang.solvers.unstored import solve_unstored
from mdplang.support.diagnostics import UsageError
from mdplang.testing.strategies import process_of

TARGET = Target(Start(np.array([0])), tolerance=1e-8)
SWEEPING = ["auto", "value-iteration", "policy-iteration", "modified-policy-iteration"]


class Dense(Operator):
    """Arrays by action and state. Vectors are backwards, with a gap after each state."""

    rounding, cost_ratio = 1e-14, 2.0
    PLACES = np.s_[-2::-2]

    def __init__(self, chance, reward, discount):
        self.chance, self.reward, self.discount, self.states = chance, reward, discount, reward.shape[1]

    @property
    def can_end(self):
        return self.chance.sum(2).min() < 0.99

    def zeros(self):
        return np.zeros(2 * self.states)

    def padded(self, values):
        padded = self.zeros()
        padded[self.PLACES] = values
        return padded

    def by_state(self, array):
        return array[self.PLACES].copy()

    def first_policy(self):
        return self.zeros().astype(np.int8)

    def q_values(self, values, states):
        return (self.reward + self.discount * self.chance @ self.by_state(values)).T[states].ravel()

    def greedy_sweep(self, values, out, policy, time=None):
        best = self.q_values(values, np.arange(self.states)).reshape(self.states, -1).argmax(1)
        switched = np.count_nonzero(best != self.by_state(policy))
        policy[self.PLACES] = best
        return self.policy_sweep(values, out, policy)._replace(switched=switched)

    def policy_sweep(self, values, out, policy, time=None):
        states = np.arange(self.states)
        out[self.PLACES] = self.q_values(values, states).reshape(self.states, -1)[states, self.by_state(policy)]
        change = self.by_state(out - values)
        return Change(change.min(), change.max(), np.abs(out).max(), 0)

    def earned(self, policy):
        """By linear algebra: the values, or with no discount the gain."""
        rows = np.array(policy), np.arange(self.states)
        matrix = np.eye(self.states) - self.discount * self.chance[rows]
        if self.discount < 1:
            return np.linalg.solve(matrix, self.reward[rows])
        matrix[:, 0] = 1
        return np.full(self.states, np.linalg.solve(matrix, self.reward[rows])[0])

    def check(self, bounds):
        best = np.max([self.earned(policy) for policy in itertools.product(range(2), repeat=self.states)], axis=0)
        assert np.all(bounds.lower <= self.earned(bounds.policy)) and np.all(best <= bounds.upper)


def dense(seed, discount, going_on=1.0):
    random = np.random.default_rng(seed)
    return Dense(going_on * random.dirichlet(np.full(5, 0.3), (2, 5)), random.normal(1, 1, (2, 5)), discount)


def solved(operator, method="auto", limit=None):
    objective = Objective(discount=operator.discount) if operator.discount < 1 else Objective(Criterion.AVERAGE)
    settings = solvers.Settings(method, TARGET.tolerance, max_iterations=limit)
    result = solve_unstored(operator, TARGET.start, objective, settings)
    return Bounds(result.values, result.lower, result.upper, result.choice)


@pytest.mark.parametrize("name", SWEEPING)
@pytest.mark.parametrize(("seed", "going_on"), [(0, 1.0), (1, 1.0), (2, 0.8)])
def test_discounted_values_from_sweeps_alone(name, seed, going_on):
    operator = dense(seed, 0.9, going_on)
    bounds = solved(operator, name)
    operator.check(bounds)
    assert TARGET.excess(bounds) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_the_gain_from_sweeps_alone(seed):
    operator = dense(seed, 1.0)
    bounds = solved(operator)
    operator.check(bounds)
    assert TARGET.excess(bounds) <= 1


def test_a_period_is_no_obstacle():
    ring = np.roll(np.eye(3), 1, axis=1)
    bounds = solved(Dense(np.array([ring]), np.array([[6.0, 0, 0]]), 1.0))
    assert bounds.lower[0] <= 2 <= bounds.upper[0] and TARGET.excess(bounds) <= 1


def test_gains_that_differ_leave_the_bounds_apart():
    bounds = solved(Dense(np.array([np.eye(2)]), np.array([[1.0, 3]]), 1.0))
    assert np.all(bounds.lower <= 1) and np.all(bounds.upper >= 3)


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_bounds_hold_when_the_budget_runs_out(limit):
    for name in SWEEPING:
        operator = dense(3, 0.9)
        operator.check(solved(operator, name, limit))
    operator = dense(3, 1.0)
    operator.check(solved(operator, limit=limit))


def test_gauss_seidel_needs_more_than_sweeps():
    with pytest.raises(UsageError, match="stored"):
        solved(dense(0, 0.9), "gauss-seidel")


GEOMETRIC = process_of([[(1.0, [(0, 0.5), (1, 0.5)])]])  # earns 1, and then ends with probability 1/2


@pytest.mark.parametrize("discount", [0.5, 1.0])
def test_a_method_that_is_added_to_the_table_is_the_one_that_runs(monkeypatch, discount):
    """The recipe in docs/architecture.md."""

    def double_sweeps(iterate):
        while True:
            iterate.greedy_sweep()
            iterate.greedy_sweep()
            yield None

    monkeypatch.setitem(methods.METHODS, "double-sweeps", methods.Method(double_sweeps, sweeps=2))
    single, double = (
        solvers.solve(GEOMETRIC, Objective(discount=discount), solvers.Settings(name))
        for name in ("value-iteration", "double-sweeps")
    )
    assert double.shortfall is None and double.lower[0] <= 1 / (1 - discount / 2) <= double.upper[0]
    assert double.iterations == (single.iterations + 1) // 2


def test_a_method_that_was_asked_for_is_patient():
    def idle(iterate):
        while True:
            yield 2.0

    spent = []
    for is_last_resort in (False, True):
        search = strategy.StoredSearch(Budget(1), methods.Method(idle, sweeps=None), is_last_resort)
        solver = search.solver(GEOMETRIC, 1.0)
        assert not search.converge(solver, solver.zeros(), solver.first_policy(), 1e-9, 0.0, False)
        spent.append(search.budget.iterations)
    assert spent[0] > strategy.PATIENCE + 10 and spent[1] < 100


def test_a_stall_is_a_run_of_errors_that_do_not_halve():
    stall = Stall(2)
    seen = [(stall.record(error), stall.stalled) for error in (8, 7, 3, 2, 1.6)]
    assert seen == [(True, False), (False, False), (True, False), (False, False), (False, True)]


@pytest.mark.parametrize("discount", [0.5, 1.0])
def test_a_search_that_lies_makes_no_bound_false(monkeypatch, discount):
    def lie(self, values, *rest):
        values[: self.states] = 7.0
        return True

    monkeypatch.setattr(ComponentSolver, "converge", lie)
    result = solvers.solve(GEOMETRIC, Objective(discount=discount))
    assert result.lower[0] <= 1 / (1 - discount / 2) <= result.upper[0]


def solver_modules_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0)
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}." for alias in node.names]
            yield from (name.split(".")[2] for name in names if name.startswith("mdplang.solvers."))


def test_the_proofs_do_not_import_the_search():
    folder = Path(proofs.__file__).parent
    shared = {"operator", "horizon", "budget", "result"}  # interfaces and records, which are held to the same rule
    interfaces = [folder.parent / f"{name}.py" for name in shared]
    imported = {name for path in [*folder.rglob("*.py"), *interfaces] for name in solver_modules_imported_by(path)}
    assert imported == {"proofs", *shared}
