"""The generated engine gives the same results, and stores no model to do so."""

import runpy

import numpy as np
import pandas
import pytest

import mdplang
from mdplang.analysis import chains

BROKEN = (1 - 0.25 ** np.arange(6)) / 3


def is_stored(solution):
    return "stored" in vars(solution.answer.compiled)


@pytest.mark.parametrize("objective", ["maximize reward\ndiscount 0.9", "maximize reward\nhorizon 6"])
def test_a_two_state_chain(machine, objective, monkeypatch):
    monkeypatch.setattr(chains, "CHOICES_IN_A_BATCH", 4)
    solution = machine(objective).solve(engine="generated")
    np.testing.assert_allclose(solution.means_by_time(5)["down"], BROKEN, 1e-12)
    expected = np.outer([1 - BROKEN[3], BROKEN[3]], [0.25, 0.5, 0.25])
    np.testing.assert_allclose(solution.array(solution.distribution(time=3)), expected, 1e-12)
    assert not is_stored(solution)


def test_a_model_that_reads_time(life, tmp_path):
    stored, generated = life.solve(engine="stored"), life.solve(engine="generated")
    for name in "value", "kept":
        np.testing.assert_allclose(generated.array(name), stored.array(name))
    for name, means in generated.means_by_time().items():
        np.testing.assert_allclose(means, stored.means_by_time()[name])
    np.testing.assert_allclose(generated.array(generated.distribution(4)), stored.array(stored.distribution(4)))
    pandas.testing.assert_frame_equal(*(life.simulate(50, policy=each).to_pandas() for each in (stored, generated)))
    generated.save(tmp_path / "policy.py")
    action = runpy.run_path(str(tmp_path / "policy.py"))["action"]
    for row in stored.to_pandas().itertuples():
        assert action(wealth=row.wealth, sky=row.sky, time=row.time) == row.action
    assert not is_stored(generated)
    np.testing.assert_allclose(generated.array("eaten"), stored.array("eaten"))


def test_runs_that_end():
    text = "state x: 0..2 = 0\naction go:\n    x' ~ {x: 0.5, x + 1: 0.5}\n    cost 1\n"
    text += "terminal when x == 2: track won = 1\n"
    solution = mdplang.loads(text + "minimize cost\ndiscount 0.5").solve(engine="generated")
    np.testing.assert_allclose(solution.array(solution.distribution(3)), [1 / 8, 3 / 8, 2 / 8])
    np.testing.assert_allclose(solution.means_by_time(3)["won"], [0, 0, 1 / 4, 1 / 4])


def test_the_long_run(machine):
    solution = machine().solve(engine="generated")
    assert solution.long_run_means()["down"].value == pytest.approx(1 / 3)
    np.testing.assert_allclose(solution.array(solution.distribution()).sum(axis=1), [2 / 3, 1 / 3], 1e-5)
    assert not is_stored(solution)


def test_a_random_policy(machine):
    solution = machine().evaluate("coin", engine="generated")
    np.testing.assert_allclose(solution.means_by_time(5)["down"], BROKEN, 1e-12)
