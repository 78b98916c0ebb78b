"""Sweeps that guess the best choice only save time: no bound and no policy comes from them."""

import numpy as np
import pytest

import mdplang
from mdplang.generated.loops import guesses

MODEL = """
state x: 0..299
state good: bool
action rest when x > 250:
    reward 3
action move(far in bool, to in 0..299, fast in bool) when {allowed}:
    reward {earned} - 0.1 * far + 0.05 * fast * good
    x' = to
    good' ~ bernoulli(0.3 + 0.4 * far)
{objective}
"""
SHAPES = {
    "one peak": ("to <= x + 20", "sqrt(x + 21 - to)"),
    "needles": ("true", "5 * (to == (7 * x + 3) % 300) + sin(to)"),
    "few allowed": ("to == (x + 8) % 300 or to == 113", "to / 100"),
}


@pytest.fixture(autouse=True)
def always_guessing(monkeypatch):
    monkeypatch.setattr(guesses, "LONG_STATE", 0)
    monkeypatch.setattr(guesses, "LONG_SWEEP", 0)


def model(shape, objective="maximize reward\ndiscount 0.9"):
    allowed, earned = SHAPES[shape]
    return mdplang.loads(MODEL.format(allowed=allowed, earned=earned, objective=objective))


@pytest.mark.parametrize(
    ("shape", "objective"),
    [*((shape, "maximize reward\ndiscount 0.9") for shape in SHAPES), ("needles", "maximize average reward")],
)
def test_the_result_is_right_whether_or_not_the_guesses_are(shape, objective):
    ours, theirs = (model(shape, objective).solve(engine=engine) for engine in ("generated", "stored"))
    allowed = ours.answer.largest_error + theirs.answer.largest_error
    assert np.abs(ours.array("value") - theirs.array("value")).max() <= allowed


@pytest.mark.parametrize(("shape", "is_exact"), [("one peak", True), ("needles", False)])
def test_a_guess_finds_a_single_peak_and_never_overshoots(shape, is_exact):
    operator = model(shape).compile(engine="generated").operator
    x = operator.reached.coding.codes(operator.reached.slots)[0]
    values, guessed, best = operator.padded(3 * np.sqrt(x)), operator.zeros(), operator.zeros()
    operator.guessing().greedy_sweep(values, guessed, operator.first_policy())
    operator.greedy_sweep(values, best, operator.first_policy())
    assert np.all(guessed <= best + 1e-12) and np.allclose(guessed, best, rtol=1e-12) == is_exact
