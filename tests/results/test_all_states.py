import itertools

import numpy as np
import pytest

import mdplang

WALK = """
state x: 0..5 = 3
action down:
    x' = x - 1
    cost 1
terminal when x == 0
"""


def test_putermans_table_has_no_holes(run):
    solution = mdplang.load("inventory", all_states=True).solve()
    np.testing.assert_allclose(solution.array()[:, 0], np.array([67, 129, 194, 227]) / 16)
    assert solution.value == pytest.approx(67 / 16)
    assert run("solve inventory --all-states -o p.csv --json").json["value"] == pytest.approx(67 / 16)
    assert len(open("p.csv").readlines()) == 1 + 4 * 3  # noqa: SIM115


@pytest.mark.parametrize(
    "objective, values",
    [
        ("minimize cost", [0, 1, 2, 3, 4, 5]),
        ("minimize cost until x == 1", [np.inf, 0, 1, 2, 3, 4]),
        ("maximize probability of x == 4", [0, 0, 0, 0, 1, 1]),
        ("minimize average cost", [0] * 6),
    ],
)
def test_every_objective(objective, values):
    first = mdplang.loads(WALK + "minimize cost", all_states=True)
    first.solve()
    for model in mdplang.loads(WALK + objective, all_states=True), first.replace(objective=objective):
        np.testing.assert_allclose(model.solve().array(), values, atol=1e-6)
        assert model.solve().value == pytest.approx(values[3], abs=1e-6)


def test_a_model_that_reads_time_has_every_state_at_every_time(life, tmp_path):
    whole = life.replace(all_states=True).solve()
    values = whole.array()
    for wealth, time in itertools.product(range(7), range(4)):
        assert np.isnan(values[wealth, 1, time]) == (wealth > 3 + time)
    for wealth, time in (3, 0), (5, 2), (6, 3):
        assert values[wealth, 1, time] == pytest.approx(life.at(wealth=wealth, sky="wet", time=time).solve().value)
    assert whole.value == pytest.approx(life.solve().value)
    assert whole.measures()["eaten"].value == pytest.approx(life.solve().measures()["eaten"].value)
    whole.model.export(tmp_path / "m.npz")
    assert mdplang.load(tmp_path / "m.npz").solve().value == pytest.approx(whole.value)


def test_a_random_start_is_kept():
    text = WALK + "start:\n    x' ~ {4: 0.25, 2: 0.75}\nminimize cost"
    solution = mdplang.loads(text, all_states=True).solve()
    assert (solution.states, solution.value) == (6, pytest.approx(2.5))


def test_prism():
    text = "mdp\nmodule m\n x: [0..3] init 1;\n [] x=1 | x=3 -> 0.5:(x'=0) + 0.5:(x'=x-1);\nendmodule"
    model = mdplang.loads(text, format="prism", property="Pmax=? [F x=0]", all_states=True)
    np.testing.assert_allclose(model.solve().array(), [1, 1, 0, 0.5])


def test_refusals(run):
    faulty = run("solve m.mdp --all-states", WALK.replace("0..5", "-1..5") + "minimize cost")
    assert faulty.status == 1 and "x=-1" in faulty.err and "`require`" in faulty.err
    huge = run("solve m.mdp --all-states", "state ys[40]: 0..9 = 0\n" + WALK + "minimize cost")
    assert huge.status == 3 and "combinations" in huge.err
    run("export forest -o f.npz")
    assert "is for .mdp and PRISM" in run("solve f.npz --all-states").err
