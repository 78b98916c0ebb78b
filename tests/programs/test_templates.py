"""Once a few values of a real parameter have been read, the next come from a template. Nothing else may change."""

import math
import pickle
from unittest.mock import patch

import pytest

import mdplang
from mdplang.frontends import language
from tests.programs.test_reuse import outcome, practised


def untranslated():
    return patch.object(language, "translate", side_effect=AssertionError)


MODEL = """
param p = 0.3
{declared}
state x: {domain} = 0
action go:
    {body}
maximize reward
discount 0.5
"""


@pytest.mark.parametrize(
    ("declared", "domain", "body", "same", "others"),
    [
        ("", "0..floor(10 * p)", "reward x\n    x' = floor(10 * p)", 0.35, [0.55, 0.0, -1.0]),  # a size
        ("", "0..1", "reward 1 if p < 0.5 else 1 / x", 0.4, [0.5, math.nan]),  # a branch, with a fault behind it
        ("", "0..1", "reward x\n    chance:\n        p: x' = 1\n        else: x' = 0", 0.9, [0.0, 1.0, 1.5, -0.5]),
        ("", "0..1", "reward x\n    x' ~ categorical([[1 - p, p], [p, 1 - p]][x])", 0.25, [0.0, 1.0, 1.5]),
        ("", "0..1", "reward x\n    x' ~ bernoulli(p)", 0.25, [0.0, 1.0, 1.5]),
        ("", "0..3", "reward x\n    x' = ceil(p * (x + 1))", 0.31, [0.7, 1.0, 0.0]),  # a range check
        ("", "0..3", "d ~ uniform(0..3)\n    x' = d\n    reward p * (d + x) + log(p)", 2.0, [0.0, -1.0, 1e200]),
        ("let xs = [log(p + t) for t in 0..60]", "0..60", "reward xs[x] / sum(xs)\n    x' = 7", 0.9, [0.0, -7.5]),
        ("require p < 1", "0..1", "reward p", 0.9, [1.0]),
        ("param q = 1 / p", "0..1", "reward q", 0.9, [0.0]),
    ],
)
def test_what_a_parameter_may_reach(declared, domain, body, same, others):
    text = MODEL.format(declared=declared, domain=domain, body=body)
    model = practised(mdplang.loads(text), p=0.32)
    with untranslated():
        model.replace(p=same)
    for value in (same, *others):
        makers = lambda value=value: model.replace(p=value), lambda value=value: mdplang.loads(text, p=value)
        assert outcome(makers[0])[0] == outcome(makers[1])[0]


def test_a_value_that_python_reads_is_translated_each_time():
    text = MODEL.format(declared="let grid = linspace(0, p, 3)", domain="0..1", body="reward grid[1]")
    assert practised(mdplang.loads(text), p=0.3).replace(p=0.5).solve().value == pytest.approx(0.5)


def test_a_point_of_a_grid_is_still_meant():
    text = "param p = 0.9\nstate x: linspace(0, 1, 4) = 1 / 3\naction go: reward x <= p\nmaximize reward\ndiscount 0.5"
    assert practised(mdplang.loads(text), p=0.9).replace(p=0.3333).solve().value == pytest.approx(2)


def test_other_overrides_are_not_lost():
    model = practised(mdplang.load("queue"), arrival=0.25)
    assert len(model.replace(arrival=0.3, capacity=5).compile().states) == 6
    assert model.replace(arrival=0).solve().value == pytest.approx(5)


def test_a_filled_template_has_every_feature():
    model = practised(mdplang.load("queue", capacity=5), arrival=0.25)
    with untranslated():
        filled = model.replace(arrival=0.3)
    fresh = mdplang.load("queue", capacity=5, arrival=0.3)
    assert filled.parameters == fresh.parameters
    assert filled.simulate(seed=1, runs=5, steps=20).to_dict() == fresh.simulate(seed=1, runs=5, steps=20).to_dict()
    assert filled.evaluate("medium").value == fresh.evaluate("medium").value
    assert pickle.loads(pickle.dumps(filled)).solve().value == fresh.solve().value
    line = "policy quick = serve(3) if arrival > 0.28 else serve(1)"
    assert filled.program.vocabulary.rule(line).cases == fresh.program.vocabulary.rule(line).cases
