"""Checks a problem for validity, contraction and convergence."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mdplang.api.model import Model, load
from mdplang.api.solution import Solution
from mdplang.arrays import CompiledModel
from mdplang.arrays.timeline import by_node
from mdplang.formats.validation import validate
from mdplang.ir.overrides import Overrides
from mdplang.pipeline.origins import Problem
from mdplang.plugins.registry import Offer, Plugin
from mdplang.solvers.operator import Operator
from mdplang.solvers.proofs.backups import StoredOperator

PAIRS = 5  # of random value functions
ROUNDING = 1e-9


def check_problem(problem: str | os.PathLike[str] | Model | Callable[..., Any], /, **params: Any) -> Solution:
    """Checks a problem, given as a name, a path, a `Model`, or a plugin's function that need not be installed.

    - Validity: every reachable state is explored and checked. A fault raises `ModelError`.
    - Contraction: the Bellman operator is monotone, and shrinks distances by the discount.
    - Convergence: the value at the start is finite, a second method agrees with it, and the policy earns it.

    The last two raise `AssertionError`. Returns the solution, for checks of your own.
    """
    if isinstance(problem, Model):
        model = problem.replace(**params)
    elif callable(problem):
        model = Model(Problem(Offer(problem, Plugin(problem.__module__, ""))), Overrides(params))
    else:
        model = load(problem, **params)
    _check_contraction(validate(by_node(model.compile())))
    solution = model.solve()
    _check_convergence(solution)
    return solution


def _check_contraction(compiled: CompiledModel) -> None:
    discount, chance = compiled.objective.discount, np.random.default_rng(0)
    finite = np.isfinite(compiled.process.reward)
    process = replace(compiled.process, reward=np.where(finite, compiled.process.reward, 0.0))
    size = np.abs(process.reward).max() or 1.0
    operator = StoredOperator(process, discount, threads=1)
    for _ in range(PAIRS):
        lower = size * chance.normal(size=process.states)
        upper = lower + size * chance.random(process.states)
        before, after = _swept(operator, lower), _swept(operator, upper)
        rise, most = after - before, discount * (upper - lower).max()
        _expect(compiled, rise >= -ROUNDING * size, "the Bellman operator is not monotone")
        _expect(compiled, rise <= most + ROUNDING * size, f"the Bellman operator does not contract by {discount:g}")


def _swept(operator: Operator, values: np.ndarray) -> np.ndarray:
    out = operator.zeros()
    operator.greedy_sweep(operator.padded(values), out, operator.first_policy())
    return operator.by_state(out)


def _check_convergence(solution: Solution) -> None:
    model, compiled, result = solution.model, solution.answer.compiled, solution.answer.result
    settled = np.ones(len(result.values), bool)
    settled[compiled.process.start.states] = np.isfinite(result.values[compiled.process.start.states])
    _expect(compiled, settled, "the value is infinite, so value iteration cannot converge")
    second = "policy-iteration" if compiled.objective.horizon is None else "value-iteration"
    for other, fault in (
        (model.solve(method=second), f"`{second}` gives another value"),
        (model.evaluate(solution), "the policy does not earn the value"),
    ):
        bounds = other.answer.result
        overlap = (bounds.lower <= result.upper) & (result.lower <= bounds.upper)
        _expect(compiled, overlap | np.isinf(result.values), fault)


def _expect(compiled: CompiledModel, holds: np.ndarray, fault: str) -> None:
    if not holds.all():
        raise AssertionError(f"{fault}, in {compiled.states.describe(int(np.argmin(holds)))}")
