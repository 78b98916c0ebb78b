import math

import numpy as np
import pytest

import mdplang

# Each step is the last with probability 1/4.
COIN = """
state done: bool = false
action toss:
    track tosses = 1
    done' ~ bernoulli(1/4)
    cost 3
terminal when done:
    track endings = 1
"""


def test_the_queue_length_of_the_textbook(run):
    data = run("solve queue --measures --json").json
    length = data["measures"]["queue_length"]
    assert length["value"] == pytest.approx(1.7328767123, abs=1e-9)
    assert length["lower"] <= length["value"] <= length["upper"] <= length["lower"] + 1e-6
    assert sum(row["state"]["jobs"] * row["share"] for row in data["shares"]) == pytest.approx(1.7328767123)
    assert "measures" not in run("solve queue --json").json


def test_evaluate_gives_the_geometric_law_of_a_single_server(run):
    data = run("evaluate queue --policy medium --json").json  # the load is 1/2
    assert data["measures"]["queue_length"]["value"] == pytest.approx(1)
    assert [row["share"] for row in data["shares"][:4]] == pytest.approx([1 / 2, 1 / 4, 1 / 8, 1 / 16])
    assert "jobs=1 25.000%" in run("evaluate queue --policy medium").lines
    assert "measures" not in run("evaluate queue --policy medium --no-measures --json").json


@pytest.mark.parametrize(
    ("objective", "tosses", "endings"),
    [
        ("minimize cost", 4, 1),
        ("maximize cost\ndiscount 0.8", 1 / (1 - 0.6), 0.2 / (1 - 0.6)),
        ("minimize cost\nhorizon 2", 1.75, 1 - 0.75**2),
        ("minimize cost\nhorizon 2\ncost time", 1.75, 1 - 0.75**2),
        ("minimize cost\nhorizon 0", 0, 0),
        ("minimize cost until done", 4, 0),
        ("minimize probability of done", 4, 0),
        ("maximize probability of done\nhorizon 2", 1.75, 0),
        ("minimize average cost", 0, 0),
    ],
)
@pytest.mark.parametrize("policy", [None, "random"])
def test_measures_follow_the_objectives_criterion(objective, tosses, endings, policy):
    model = mdplang.loads(COIN + objective)
    solution = model.evaluate(policy) if policy else model.solve()
    for name, expected in ("tosses", tosses), ("endings", endings):
        measure = solution.measures()[name]
        assert measure.lower - 1e-15 <= expected <= measure.upper + 1e-15
        assert measure.value == pytest.approx(expected)
    assert solution.shares() is None


def test_a_policy_that_depends_on_time_is_followed():
    text = mdplang.load("inventory").source.replace("cost stock", "cost stock\n    track earned = -stock")
    text = text.replace("    reward 8", "    track earned = 8 * min(demand, stock)\n    reward 8")
    text = text.replace("    cost 4", "    track earned = -4 - 2 * units if units > 0 else 0\n    cost 4")
    assert mdplang.loads(text).solve().measures()["earned"].value == pytest.approx(67 / 16)  # Puterman, section 4.6.1


def test_measuring_afterwards_matches_measuring_at_once():
    late, early = (mdplang.load("car_rental", capacity=6).solve(measures=flag) for flag in (False, True))
    order = [early.index(late.state(number)) for number in range(late.states)]
    assert late.measures()["lost_rentals"].values == pytest.approx(early.measures()["lost_rentals"].values[order])


def test_an_endless_measure_is_infinite_and_one_that_never_settles_is_an_error(run):
    text = "state x: bool = false\naction flip:\n    x' = not x\n    track t = AMOUNT\nmaximize reward"
    assert mdplang.loads(text.replace("AMOUNT", "1")).solve().measures()["t"].value == math.inf
    ran = run("solve m.mdp --measures", text.replace("AMOUNT", "1 if x else -1"))
    assert ran.status == 1 and "value 0" in ran.lines and "the measure `t` has no value" in ran.err


def test_shares_of_arrays_and_of_a_prism_chain(chain):
    model = mdplang.Model.from_arrays(np.array([[[0.9, 0.1], [0.3, 0.7]]]), np.zeros(2), discount=0.9)
    assert model.solve().shares() == pytest.approx([0.75, 0.25])
    solution = mdplang.load(chain, back=0.5, property="P=? [F s=1]").solve()
    assert solution.shares()[solution.index(s=3)] == pytest.approx(1 / 3)
    assert solution.measures() == {}


def test_a_random_start_between_both_infinities_has_no_value():
    text = (
        "state x: bool = false\nstart:\n    x' ~ bernoulli(0.5)\naction a:\n    reward 1 if x else -1\nmaximize reward"
    )
    with pytest.raises(mdplang.ModelError, match="gamble"):
        mdplang.loads(text).solve()


def test_a_horizon_of_zero_measures_only_the_final_block():
    text = "state x: 0..1 = 1\naction go:\n    track load = time + 5\nfinal:\n    track load = 2 * x\n"
    assert mdplang.loads(text + "maximize reward\nhorizon 0").solve().measures()["load"].value == 2
