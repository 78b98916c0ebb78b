"""Every objective against exact arithmetic, on flat and factored arrays."""

from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdplang import solvers
from mdplang.solvers.proofs import precise
from mdplang.testing.strategies import KINDS, problems
from tests.solvers import oracle
from tests.solvers.checks import check_against_oracle, check_values, ill_conditioned, uniform

each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
@given(data=st.data())
def test_interpreted(interpreted, kind, data):
    check_against_oracle(*data.draw(problems([kind])))


@each_kind
@given(data=st.data())
def test_compiled(compiled, kind, data):
    check_against_oracle(*data.draw(problems([kind])))


@each_kind
@given(data=st.data())
def test_the_methods_for_large_models(as_if_large, kind, data):
    check_against_oracle(*data.draw(problems([kind])))


@pytest.mark.parametrize("method", list(solvers.METHODS)[1:])
@given(problems(["discounted", "total", "until", "probability"]))
def test_named_methods(method, problem):
    check_against_oracle(*problem, solvers.Settings(method))


@each_kind
@given(data=st.data(), random=st.randoms(use_true_random=True))
def test_bounds_hold_when_rounding_matters(kind, data, random):
    check_against_oracle(*ill_conditioned(*data.draw(problems([kind])), random), may_give_up=True)


@pytest.mark.parametrize("decimals", [False, True])
@given(problems(["discounted", "total", "until", "probability"]), st.randoms(use_true_random=True))
def test_bounds_hold_with_more_digits_than_doubles_have(decimals, problem, random):
    with patch.object(precise, "MOST_ENTRIES", precise.MOST_ENTRIES * decimals):
        check_against_oracle(*ill_conditioned(*problem, random), solvers.Settings(tolerance=1e-16), may_give_up=True)


@each_kind
@given(data=st.data(), limit=st.integers(1, 3), named=st.booleans())
def test_bounds_hold_when_cut_short(kind, data, limit, named):
    process, objective = data.draw(problems([kind], infinite=False))
    method = "value-iteration" if named and kind != "average" else "auto"
    with suppress(oracle.Undefined):
        expected = oracle.optimum(process, objective)
        result = solvers.solve(process, objective, solvers.Settings(method, max_iterations=limit))
        assert result.iterations <= limit
        check_values(result, objective, expected, may_give_up=result.shortfall is not None)


@given(problems(["discounted", "horizon", "probability"], infinite=False))
def test_the_random_policy(problem):
    process, objective = problem
    mean = [[oracle.mixture(own)] for own in oracle.flat_choices(process)]
    if objective.horizon is None:
        expected = oracle.Chain(mean, [0] * process.states).values(process, objective)
    else:
        expected = oracle.induction(process, objective, mean)[0]
    result = solvers.evaluate(process, objective, uniform(process))
    assert objective.sign * result.values == pytest.approx([float(value) for value in expected], abs=1e-9)
