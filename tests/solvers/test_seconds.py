"""`--seconds`: when the time is up, the policy earns the value that is stated. The clock here counts its readings."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import mdplang
from mdplang.cli import main
from mdplang.solvers import budget

CASES = [
    ("forest", {}, {"method": "value-iteration"}),
    ("forest", {"ages": 30}, {"engine": "generated"}),
    ("gridworld", {}, {"method": "gauss-seidel"}),
    ("inventory", {"horizon": float("inf"), "discount": 0.9}, {"method": "value-iteration"}),
    ("queue", {}, {}),
    ("gambler", {}, {"method": "value-iteration"}),
    ("bus", {}, {}),
]


@pytest.mark.parametrize(("name", "parameters", "options"), CASES)
@pytest.mark.parametrize("readings", [0.5, 8])
def test_the_policy_earns_the_stated_values(name, parameters, options, readings, monkeypatch):
    best = mdplang.load(name, **parameters).solve()
    model = mdplang.load(name, **parameters)
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    early = model.solve(seconds=readings, **options)
    assert early.answer.result.is_accepted or readings > 1
    earned, sign = model.evaluate(early), best.answer.compiled.objective.sign
    assert np.all(sign * (earned.values - early.values) >= -1e-5 * np.abs(earned.values).max())
    if early.value is not None:
        assert early.lower <= best.upper and best.lower <= early.upper


def test_the_command_succeeds_and_writes(tmp_path, capsys):
    assert main(["solve", "queue", "--seconds", "1e-9", "-o", str(tmp_path / "queue.csv")]) == 0
    assert "the time ran out" in capsys.readouterr().out and (tmp_path / "queue.csv").exists()


def test_a_limit_is_met_however_short_the_time():
    """Each unit of effort earns its square root, so the best is 2 at every step, which earns 2 * sqrt(2)."""
    text = "state x: 0..1 = 0\naction work(n in 0..9):\n    reward sqrt(n)\n    track effort = n\n"
    early = mdplang.loads(text + "maximize reward\ndiscount 0.5\nsubject to effort <= 4\n").solve(seconds=1e-9)
    assert early.constraints[0].met and early.value == early.lower < 2 * 2**0.5 < early.upper
    assert early.model.evaluate(early).upper >= early.value and "the time ran out" in str(early)


def test_unfinished_backward_induction_has_no_policy():
    with pytest.raises(mdplang.LimitError, match="the time ran out"):
        mdplang.load("forest", horizon=50).solve(seconds=1e-9)


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "3"])
def test_a_wrong_time(seconds):
    with pytest.raises(mdplang.UsageError, match="positive number"):
        mdplang.load("forest").solve(seconds=seconds)
