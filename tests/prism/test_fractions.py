"""The values in fractions lie within the bounds from doubles. The two share no arithmetic, and no solver."""

import numpy as np
from hypothesis import given, note
from hypothesis import strategies as st

from mdplang.checking.doubles import InDoubles
from mdplang.checking.fractions import InFractions
from mdplang.checking.results import Checker
from mdplang.solvers import Settings
from tests.prism.models import load, models, nested_models


@given(st.one_of(models(), nested_models()))
def test_random_models(tmp_path, case):
    text, question = case
    note(f"{text}\n{question}")
    properties = load(tmp_path, text, question).properties
    checker, plan = Checker(properties, Settings(), None), properties.asked.plan()
    doubles = InDoubles(checker.program, checker.explored, plan, Settings(), None)
    fractions = InFractions(properties.written(), checker.program, checker.explored, plan)
    _, lower, upper = doubles.value(plan.result, doubles.everywhere)
    exact = fractions.value(plan.result, fractions.everywhere).value.astype(float)
    assert np.all((lower - 1e-13 <= exact) & (exact <= upper + 1e-13))
