"""Many questions on one exploration. The values are worked out by hand."""

import math
import pickle

import numpy as np
import pytest

import mdplang
from mdplang import compiler, solvers
from mdplang.arrays import OWN_REWARD, Criterion, Objective
from mdplang.arrays.questions import pose
from mdplang.cli import main
from mdplang.compiler.exploration import Exploration

# A step is sure and costs 3. A leap costs 1, and is wasted half of the time.
LADDER = """
param top = 4
state x: 0..top = 0
let high = x >= 2
action step:
    cost 3
    x' = min(x + 1, top)
action leap:
    cost 1
    up ~ bernoulli(0.5)
    x' = min(x + up, top)
    track wasted = 1 - up
track low = 1 if x == 0 else 0
minimize cost
discount 0.5
"""
WALK = """
dtmc
module walk
  x : [0..3] init 1;
  [] x > 0 & x < 3 -> (x' = x - 1);
  [] x > 0 & x < 3 -> (x' = x + 1);
endmodule
label "won" = x = 3;
rewards "steps" true : 1; endrewards
rewards "height" true : x; endrewards
rewards "broken" true : 1 / (x - 2); endrewards
"""


@pytest.fixture
def explorations(monkeypatch):
    """Has an item for each search from the start."""
    made, find_start = [], Exploration.find_start
    monkeypatch.setattr(Exploration, "find_start", lambda self: made.append(self) or find_start(self))
    return made


@pytest.mark.parametrize(
    ("text", "value", "states"),
    [
        ("maximize wasted", 1, 5),  # 1/2 at every step, with the model's discount
        ("minimize wasted", 0, 5),
        ("maximize average wasted", 0.5, 5),
        ("minimize cost until high", 4, 3),  # two leaps for each rung
        ("maximize wasted until x == top", 4, 5),
        ("minimize low until(x > 2)", 1, 4),
        ("minimize probability of x == 1", 1, 2),
        ("minimize cost until x > top", math.inf, 5),
    ],
)
def test_another_question_needs_no_other_exploration(text, value, states, explorations):
    model = mdplang.loads(LADDER)
    assert model.solve().value == pytest.approx(2)
    again = model.replace(objective=text).solve()
    assert len(explorations) == 1
    alone = mdplang.loads(LADDER, objective=text).solve()
    assert (again.value, again.states) == (alone.value, alone.states) == (pytest.approx(value), states)


def test_measures_need_no_other_exploration(explorations):
    solution = pickle.loads(pickle.dumps(mdplang.loads(LADDER).solve()))
    assert solution.measures()["wasted"].value == pytest.approx(1)
    assert solution.measures()["low"].value == pytest.approx(1 / (1 - 0.5 * 0.5))
    assert len(explorations) == 1


def test_an_exploration_that_stopped_covers_only_earlier_goals(explorations):
    model = mdplang.loads(LADDER, objective="minimize cost until x >= 3")
    assert model.solve().value == pytest.approx(6)
    assert model.replace(objective="minimize cost until high").solve().value == pytest.approx(4)
    assert len(explorations) == 1
    assert model.replace(objective="minimize cost until x == 4").solve().value == pytest.approx(8)
    assert model.replace(top=3, objective="minimize cost until x == top").solve().value == pytest.approx(6)
    assert len(explorations) == 3


def test_a_goal_can_make_the_way_to_a_state_as_long_as_the_horizon(explorations):
    text = """
state x: 0..5 = 0
action short: x' = [1, 3, 4, 5, 3, 5][x]
action long: x' = [2, 3, 4, 5, 3, 5][x]
cost 1
final cost x
track steps = 1
horizon 3
minimize cost
"""
    model = mdplang.loads(text)
    assert model.solve().states == 6
    solution = model.replace(objective="minimize probability of x == 1").solve()
    assert (solution.value, solution.states, len(explorations)) == (0, 5, 1)
    assert solution.measures()["steps"].value == 3
    assert model.replace(objective="minimize cost until x == 5").solve().value == pytest.approx(3)  # with no horizon


@pytest.mark.parametrize(
    ("text", "pointed", "message"),
    [
        ("minimize wastd", "wastd", "did you mean `wasted`"),
        ("minimize average x", "x", "track x = x"),
        ("minimize cost until y > 3", "y", "unknown name"),
        ("minimize cost until x + 1", "x + 1", "true or false|bool"),
        ("minimize cost until x >", "", "expected a value"),
        ("minimize cost when x > 3", "when", "expected `until`"),
        ("best cost", "best", "`maximize` or `minimize`"),
    ],
)
def test_errors_point_into_the_text(text, pointed, message):
    with pytest.raises(mdplang.UsageError, match=message) as caught:
        mdplang.loads(LADDER, objective=text)
    assert (caught.value.span.source.text, caught.value.span.text) == (text, pointed)


def test_a_fault_in_a_new_question_counts_only_where_a_run_gets():
    model = mdplang.loads(LADDER + "track odd = -inf if x == 3 else 1")
    model.compile(measures=True)
    assert model.replace(objective="minimize cost until 4 // (3 - x) == 4").solve().value == pytest.approx(4)
    assert model.replace(objective="minimize odd until high").solve().value == pytest.approx(2)
    with pytest.raises(mdplang.ModelError, match="(?s)division by zero.*x=3"):
        model.replace(objective="minimize cost until 4 // (3 - x) == 5").solve()
    with pytest.raises(mdplang.ModelError, match="`odd` would be -inf"):
        model.replace(objective="minimize odd").solve()


def test_a_weighted_sum_and_a_goal_given_as_an_array():
    explored = mdplang.loads(LADDER).compile(measures=True).explored
    objective = Objective(Criterion.UNTIL, maximize=False, unit="cost")
    for price, rung in (0.5, 2.5), (2, 3):  # leaping costs 2 and wastes 1 for each rung
        posed = pose(explored, objective, {OWN_REWARD: -1, "wasted": price}, explored.states.codes(0) == 3)
        assert solvers.solve(posed.process, posed.objective).values[0] == pytest.approx(3 * rung)


def test_prism_properties_share_an_exploration(explorations):
    model = mdplang.loads(WALK, format="prism")
    assert model.compile().explored.rewards.keys() == {'"steps"'}
    expected = {
        'P=? [F "won"]': 1 / 3,
        'P=? [x > 0 U "won"]': 1 / 3,
        'P=? [x = 1 U "won"]': 0,
        'R{"steps"}=? [F x = 0 | "won"]': 2,
        'R{"height"}=? [F x = 0 | "won"]': 8 / 3,  # v1 = 1 + v2 / 2 and v2 = 2 + v1 / 2
        'R{"broken"}=? [F x != 1]': -1,
    }
    assert {text: model.replace(property=text).solve().value for text in expected} == pytest.approx(expected)
    assert len(explorations) == 2  # the last, as its reward has a fault beyond its goal


def test_prism_structures_have_names():
    model = mdplang.loads(WALK, format="prism")
    explored = model.compile().explored
    x = explored.states.codes(0)
    compiler.add_structure(model.program, explored, '"height"')
    assert np.array_equal(explored.rewards['"height"'].choices, x)
    with pytest.raises(mdplang.ModelError, match="x=2"):
        compiler.add_structure(model.program, explored, '"broken"')


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (["solve", "--measures"], "minimize low until x == top"),
        (["check"], "minimize low until x == top"),
        (["evaluate", "--policy", "random"], "minimize low until x == top"),
        (["explain"], "minimize low until x == top"),
        (["simulate", "--runs", "10"], "minimize low until x == top"),
        (["sweep", "--vary", "top=2,3", "--workers", "1"], "total low"),
        (["export", "--output", "ladder.npz"], "ladder.npz"),
    ],
)
def test_the_option_works_with_the_commands(command, shown, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ladder.mdp").write_text(LADDER)
    assert main([command[0], "ladder.mdp", "--objective", "minimize low until x == top", *command[1:]]) == 0
    assert shown in capsys.readouterr().out
    if command[0] == "export":
        assert mdplang.load("ladder.npz").solve().value == pytest.approx(1)


def test_a_goal_that_is_only_a_comment(capsys):
    assert main(["solve", "blackjack", "--objective", "minimize cost until # done"]) == 2
    assert capsys.readouterr().err.startswith("--objective:1:")
