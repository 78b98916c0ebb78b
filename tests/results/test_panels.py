import json
import pickle

import numpy as np
import pandas
import pytest

import mdplang


@pytest.mark.parametrize("policy", [None, "half", "random"])
def test_rows_obey_the_model(life, policy):
    simulation = life.simulate(300, policy=policy, seed=2)
    panel = simulation.to_pandas()
    assert list(panel)[:7] == ["run", "time", "wealth", "sky", "action", "kept", "reward"]
    assert panel["run"].tolist() == np.repeat(range(300), 5).tolist() and panel["time"].tolist() == [*range(5)] * 300
    steps, ends = panel[panel["time"] < 4], panel[panel["time"] == 4]
    assert steps["action"].tolist() == [f"save({kept:.0f})" for kept in steps["kept"]]
    np.testing.assert_allclose(steps["reward"], np.sqrt(steps["wealth"] - steps["kept"]) * (1 + steps["time"]))
    assert set(panel["wealth"].shift(-1)[steps.index] - steps["kept"]) == {0, 1}
    assert (steps["eaten"] == steps["wealth"] - steps["kept"]).all()
    assert ends["action"].isna().all() and (ends["reward"] == 3 * ends["wealth"]).all()
    np.testing.assert_allclose(panel.groupby("run")["reward"].sum(), simulation.totals)


def test_costs_and_runs_of_different_lengths_over_several_blocks():
    text = (
        "state run: 0..1 = 0\naction go(n in 1..2):\n    run' ~ uniform(0..1)\n    cost n\nminimize cost until run == 1"
    )
    simulation = mdplang.loads(text).simulate(40_000, policy="random", steps=3)
    panel = simulation.to_pandas()
    assert list(panel) == ["(run)", "time", "run", "action", "n", "cost"]
    runs = panel.groupby("(run)")
    np.testing.assert_array_equal(runs["cost"].sum(), simulation.totals)
    np.testing.assert_array_equal(runs["action"].count(), simulation.lengths)
    assert (panel["n"].fillna(0) == panel["cost"]).all()
    assert (runs["run"].last() == 0).sum() == simulation.cut_off > 0


def test_an_average_with_a_random_policy(machine):
    simulation = machine("maximize average reward").simulate(200, policy="coin", steps=50)
    panel = simulation.to_pandas()
    assert len(panel) == 200 * 50 and panel["broken"].dtype == bool
    assert panel["effort"].mean() == pytest.approx(1.75, abs=0.03)
    assert (panel["reward"] == -panel["effort"].fillna(-2)).all()
    pandas.testing.assert_frame_equal(pickle.loads(pickle.dumps(simulation)).to_pandas(), panel)


def test_arrays():
    model = mdplang.Model.from_arrays(
        np.array([[[0, 1], [1, 0]]], float), np.array([1.0, 5.0]), horizon=3, at={"state": 0}
    )
    panel = pickle.loads(pickle.dumps(model.simulate(2))).to_pandas()
    assert panel["state"].tolist() == [0, 1, 0, 1] * 2 and panel["reward"].tolist() == [1, 5, 1, 0] * 2


def test_the_command(run, life):
    assert "Wrote lives.csv." in run("simulate m.mdp --runs 20 -o lives.csv", life.source).lines
    pandas.testing.assert_frame_equal(pandas.read_csv("lives.csv"), life.simulate(20).to_pandas(), check_dtype=False)
    assert run("simulate car_rental --steps 2 -o one.json --policy random").status == 0
    with open("one.json") as file:
        assert [(row["run"], row["time"], len(row["cars"])) for row in json.load(file)] == [(0, 0, 2), (0, 1, 2)]
    assert run("simulate m.mdp -o lives.py").status == run("simulate m.mdp -o no/lives.csv").status == 2


@pytest.mark.parametrize("objective, worst", [("maximize reward", 0), ("minimize reward", 9), ("minimize cost", 0)])
def test_the_worst_tail(objective, worst):
    text = f"state x: 0..0 = 0\naction go:\n    n ~ uniform(0..9)\n    reward n\n{objective}\nhorizon 1"
    simulation = mdplang.loads(text).simulate(20_000)
    assert simulation.worst_mean() == simulation.to_dict()["worst_mean"] == worst
    assert abs(abs(simulation.worst_mean(0.25)) - worst) == pytest.approx((0 + 1 + 2 / 2) / 2.5, abs=0.05)
    assert simulation.worst_mean(1) == pytest.approx(simulation.mean)
    with pytest.raises(mdplang.UsageError, match="0.05"):
        simulation.worst_mean(5)


def test_a_track_as_the_objective(machine):
    panel = machine("minimize down\ndiscount 0.9").simulate(50, steps=5).to_pandas()
    assert list(panel)[-3:] == ["action", "effort", "down"] and (panel["down"] == panel["broken"]).all()
