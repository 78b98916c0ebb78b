from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from mdplang import Model, ModelError, solvers
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.testing import check_problem, models


def choice(*, pay: float = 1.0, discount: float = 0.5):
    return Model.from_arrays([np.eye(2)] * 2, [[0, pay], [0, pay]], discount=discount)


@given(models(["discounted", "probability", "average", "horizon", "horizon probability"]))
def test_sound_models_pass(model):
    assert check_problem(model).model.name == "random"


@pytest.mark.parametrize("name", ["blackjack", "inventory", "maze", "queue", "secretary"])
def test_bundled_problems_pass(name):
    solution = check_problem(name)
    assert solution.lower <= solution.value <= solution.upper


def test_a_function_need_not_be_installed():
    assert check_problem(choice, pay=3).values == pytest.approx([6, 6])


def test_an_invalid_model_fails():
    model = choice()
    probability = model.compile().process.graph.probability
    probability.flags.writeable = True
    probability[0] = 0.5
    with pytest.raises(ModelError, match="sum to 0.5"):
        check_problem(model.compile)


def test_a_paying_loop_does_not_converge():
    with pytest.raises(AssertionError, match="infinite"):
        check_problem(choice, discount=1)


@pytest.mark.parametrize(("factor", "said"), [(0.9, "does not contract by 0.5"), (-0.5, "not monotone")])
def test_a_wrong_operator_is_caught(monkeypatch, factor, said):
    monkeypatch.setattr(StoredOperator, "greedy_sweep", lambda self, values, out, _: np.multiply(factor, values, out))
    with pytest.raises(AssertionError, match=said):
        check_problem(choice)


def test_a_wrong_policy_is_caught(monkeypatch):
    solve = solvers.solve
    monkeypatch.setattr(
        solvers, "solve", lambda *given, **named: replace(solve(*given, **named), choice=np.zeros(2, np.int32))
    )
    with pytest.raises(AssertionError, match="does not earn"):
        check_problem(choice)
