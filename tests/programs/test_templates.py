"""Once a few values of a real parameter have been read, the next come from a template. Nothing else may change."""

import math
import pickle
from unittest.mock import patch

import pytest
from hypothesis import event, given, reject
from hypothesis import strategies as st

import mdplang
from mdplang.frontends import language, prism
from tests.prism.models import load, models
from tests.programs.test_reuse import REAL, outcome, practised


def untranslated(front_end=language):
    return patch.object(front_end, "translate", side_effect=AssertionError)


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


@pytest.mark.parametrize(("test", "p"), [("x <= p", 0.3333), ("x * p <= 0.3333", 1.0), ("2 * x * p <= 0.3333", 0.5)])
def test_a_point_of_a_grid_is_still_meant(test, p):
    text = f"param p = 0.9\nstate x: linspace(0, 1, 4) = 1 / 3\naction go: reward {test}\nmaximize reward\ndiscount 0.5"
    assert practised(mdplang.loads(text), p=0.9).replace(p=p).solve().value == pytest.approx(2)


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


RUIN = """{kind}
const double p;
const double q = 1 - p;
module ruin
    x: [0..4] init 2;
    [] x > 0 & x < 4 -> p: (x'=x+1) + q: (x'=x-1);
endmodule
label "rich" = x > 10 * p;
rewards "steps" true: p; endrewards
rewards "wealth" true: x * p; endrewards
"""


@pytest.mark.parametrize("kind", ["mdp", "dtmc", "ctmc"])
@pytest.mark.parametrize("asked", ["Pmax=? [F x=4]", 'R{"steps"}min=? [F x=0 | x=4]'])
def test_a_prism_constant(kind, asked, tmp_path):
    (path := tmp_path / "ruin.prism").write_text(RUIN.format(kind=kind))
    model = practised(mdplang.load(path, p=0.32, property=asked), p=0.32)
    with untranslated(prism):
        filled = model.replace(p=0.35)
        value = filled.solve().value
    ends = 0.35**2 + 0.65**2  # the chance that two steps end the game
    assert value == pytest.approx(0.35**2 / ends if asked.startswith("P") else 0.35 * 2 / ends)
    fresh = mdplang.load(path, p=0.35, property=asked).program
    assert filled.program.structures['"wealth"']() == fresh.structures['"wealth"']()
    for p in (0.35, 0.9, 0.0, 1.0, 1.5, math.inf):
        makers = lambda p=p: model.replace(p=p), lambda p=p: mdplang.load(path, p=p, property=asked)
        assert outcome(makers[0])[0] == outcome(makers[1])[0]


def test_a_model_whose_steps_take_time():
    model = practised(mdplang.load("admission"), service=1.1)
    with untranslated():
        filled = model.replace(service=1.5)
    assert filled.solve().value == mdplang.load("admission", service=1.5).solve().value


@given(models(), st.randoms(use_true_random=True))
def test_random_prism_models(tmp_path, case, random):
    text, question = case
    if not (reals := list(REAL.finditer(text))):
        reject()
    real = random.choice(reals)
    text = f"{text[: real.start()]}open{text[real.end() :]}\nconst double open;"
    model = practised(load(tmp_path, text, question, open=float(real[0])), open=float(real[0]))
    event("a template" if model._reader._pattern else "no template")
    value = random.choice([float(real[0]) * (1 + 1e-12), float(real[0]) * 0.9, 0.0])
    fresh = outcome(lambda: load(tmp_path, text, question, open=value))
    assert outcome(lambda: model.replace(open=value))[0] == fresh[0]
