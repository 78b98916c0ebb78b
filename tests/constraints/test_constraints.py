"""Constrained models that can be worked out by hand, through the API and the commands."""

import json
import math
import pickle

import pytest

import mdplang
from mdplang.cli import main

LOOPS = """
state side: 0..1 = 0
action stay:
    reward side
    track noise = side
action cross:
    side' = 1 - side
    reward -5
    track noise = 1
maximize average reward
subject to noise <= 0.25
"""

RING = """
state x: 0..3 = 1
state y: bool = false
action go(fast in bool):
    cost 5 + 2 * y if fast else 3 + x
    track used = 1 if fast else 0
    y' ~ bernoulli(0.7 if y else 0.3)
    chance:
        0.8 if fast else 0.3: x' = (x + 1) % 4
        0.1: x' = max(x - 1, 0)
        else: nothing
minimize cost
discount 0.8
subject to used <= 0.3
"""

COINS = """
state heads: bool = false
action toss(fair in bool):
    heads' ~ bernoulli(0.5 if fair else 0)
    reward 1 if fair else 0
track lucky = ever(heads)
maximize reward
horizon 3
"""


def test_a_draw_at_the_start(tmp_path):
    """Crossing loses, so a quarter of the runs must cross once and stay, and the others never."""
    model = mdplang.loads(LOOPS)
    solution = model.solve()
    assert solution.value == pytest.approx(0.25) and solution.constraints[0].price == pytest.approx(1)
    assert sorted(solution.answer.plans) == pytest.approx([0.25, 0.75]) and "at the start" in str(solution)
    runs = model.simulate(2000, steps=50)
    assert runs.lower <= 0.25 <= runs.upper
    solution.save(tmp_path / "policy.csv")
    for policy in pickle.loads(pickle.dumps(solution)), tmp_path / "policy.csv":
        again = model.evaluate(policy)
        assert again.value == pytest.approx(0.25) and again.constraints[0].met


def test_waiting_for_ever_must_be_drawn_too():
    text = "state s: 0..1 = 0\naction wait\naction go:\n s' = 1\n track fuel = 4\nmaximize probability of s == 1\n"
    assert mdplang.loads(text + "subject to fuel <= 1").solve().value == pytest.approx(0.25)


def test_a_policy_that_never_ends_does_not_count():
    """Trying may get stuck for ever. Paying wins with chance 0.2 and counts two steps, and quitting counts one."""
    model = mdplang.loads("""
state s: 0..2 = 0
action try when s == 0: s' ~ uniform(1..2)
action pay when s == 0:
    track steps = 1
    chance:
        0.2: s' = 1
        else: stop
action quit when s == 0: stop
action stuck when s == 2
track steps = 1
maximize probability of s == 1
subject to steps <= 1.5
""")
    assert model.solve().value == pytest.approx(0.1)


@pytest.mark.parametrize("discount", [1, 0.5])
def test_ever_counts_the_last_state_and_has_no_discount(discount):
    model = mdplang.loads(COINS, discount=discount)
    solution, runs = model.solve(), model.simulate(4000).measures["lucky"]
    assert solution.states == 2 and solution.measures()["lucky"].value == pytest.approx(7 / 8)
    assert runs.lower <= 7 / 8 <= runs.upper < 1


@pytest.mark.parametrize("discount", [1, 0.5])
def test_a_limit_on_ever_lets_the_policy_remember(discount):
    """It is best to risk the first toss with chance 1/2, and to go on tossing only after heads."""
    solution = mdplang.loads(COINS + "subject to lucky <= 0.25", discount=discount).solve()
    assert solution.value == pytest.approx(0.5 + 0.25 * (discount + discount**2))
    assert solution.probabilities() == pytest.approx({"toss(false)": 0.5, "toss(true)": 0.5})
    assert solution.action(heads=False, was_lucky=True, time=2) == "toss(true)"


def test_ever_at_the_goal_and_as_the_objective():
    text = "state x: 0..2 = 0\naction go: x' ~ uniform(x + 1..2)\ntrack mid = ever(x == 1)\ntrack end = ever(x == 2)\n"
    model = mdplang.loads(text + "terminal when x == 2\nminimize cost")
    model.solve()
    measures = model.replace(objective="minimize cost until x == 1").evaluate("random").measures()
    assert (measures["mid"].value, measures["end"].value) == pytest.approx((0.5, 0.5))
    assert mdplang.loads(COINS, objective="maximize lucky").solve().value == pytest.approx(7 / 8)


def test_the_new_words_are_still_names():
    text = "let ever(x) = 2 * x\nstate subject: 0..1 = 1\nlet to = 3\naction a\ntrack t = ever(subject + to)\n"
    assert mdplang.loads(text + "maximize t\nhorizon 2").solve().value == 16


@pytest.mark.parametrize(("objective", "scale"), [("minimize average cost", 1), ("minimize cost\ndiscount 0.9", None)])
def test_steps_that_take_time(objective, scale):
    """Working costs 3 for each unit of time, and resting nothing. So a limit on rest gives the cost."""
    scale = scale or -1 / math.log(0.9)
    model = mdplang.loads(f"""
state s: 0..1 = 0
action work:
    cost 3 per time
    race:
        2 + s: s' = 1 - s
action rest:
    track idle = 1 per time
    duration 4
    s' = 1 - s
{objective}
subject to idle <= {0.4 * scale}
""")
    solution = model.solve()
    assert solution.value == pytest.approx(3 * 0.6 * scale) and solution.constraints[0].price == pytest.approx(3)
    assert len(set(solution.answer.policy.lotteries.cells)) == 1


def test_many_ties_still_give_few_lotteries():
    """Every step offers the same trades, so the policies that are drawn between differ at every time."""
    solution = mdplang.loads("""
action pick(kind in 0..2):
    reward kind
    track ones = 1 if kind == 1 else 0
    track twos = 1 if kind == 2 else 0
maximize reward
horizon 20
subject to ones <= 6.5
subject to twos <= 4.25
""").solve()
    assert solution.value == pytest.approx(15) and not solution.answer.plans
    assert len(set(solution.answer.policy.lotteries.cells)) <= 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (COINS + "subject to luck <= 1", "no track `luck`"),
        (COINS + "subject to lucky < 1", "takes `<=` or `>=`"),
        (COINS + "subject to lucky <= heads", "constant"),
        (COINS + "subject to lucky <= true", "cannot be true"),
        (COINS + "subject to lucky >= 0.9", "the most that `lucky` can be is 0.875"),
        (COINS + "track lucky = 1", "no other line"),
        (COINS + "track both = 1 + ever(heads)", "whole right side"),
        (COINS + "track both = ever(heads, heads)", "one condition"),
        (COINS + "choice logit(1)\nsubject to lucky <= 1", "choice logit"),
        (COINS.replace("horizon 3", "discount 0.5") + "subject to lucky <= 1", "no horizon"),
        (LOOPS + "track far = ever(side == 1)\nsubject to far <= 1", "average"),
        (LOOPS.replace("0..1 = 0", "0..1"), "2 starts"),
    ],
    ids=lambda each: each[-24:],
)
def test_refusals(text, words):
    with pytest.raises(mdplang.ModelError) as raised:
        mdplang.loads(text).solve()
    assert words in str(raised.value) and raised.value.span


def test_commands(tmp_path, monkeypatch, capsys):
    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    best = json.loads(run("solve repair_shop --json -o best.csv"))
    again = json.loads(run("evaluate repair_shop --policy best.csv --json"))
    assert again["value"] == pytest.approx(best["value"]) and again["constraints"][0]["met"]
    assert "NOT met" in run("evaluate repair_shop --policy best.csv --set most_broken=1.9")
    assert "limits may rule out" in " ".join(run("explain repair_shop").split())
    run("export repair_shop -o model.npz", 2)
    run("frontier repair_shop --against wait", 2)

    corners = json.loads(run("frontier repair_shop --against waiting --tolerance 0.02 --json -o c.csv"))["corners"]
    last = json.loads(run(f"evaluate repair_shop --policy c-{len(corners) - 1}.csv --json"))
    assert (last["value"], last["measures"]["waiting"]["value"]) == pytest.approx(tuple(corners[-1].values())[:2])


def test_a_frontier_against_ever():
    """Tossing until heads for at most n steps has the chance 1 - 2 ** -n, and after heads tossing is free."""
    frontier = mdplang.loads(COINS).frontier("lucky")
    expected = [(3, 7 / 8), (2.75, 3 / 4), (2, 1 / 2), (0, 0)]
    assert [corner[:2] for corner in frontier.corners] == [pytest.approx(point, abs=1e-9) for point in expected]
    assert frontier.solution(2).measures()["lucky"].value == pytest.approx(0.5)
    assert frontier.plot().axes[0].get_xlabel() == "lucky"


def test_a_limit_on_iterations_is_named_as_the_cause():
    model = mdplang.loads(RING)
    with pytest.raises(mdplang.LimitError, match="the limit of 1 iteration was reached"):
        model.solve(max_iterations=1)


def test_a_frontier_of_a_model_that_can_have_no_track(tmp_path, capsys):
    prism, arrays = tmp_path / "m.prism", tmp_path / "m.npz"
    prism.write_text("mdp\nmodule m\nx: [0..1];\n[] true -> (x'=1);\nendmodule\n")
    assert main(["frontier", str(prism), "--property", "Pmax=? [F x=1]", "--against", "r"]) == 2
    assert "multi(" in capsys.readouterr().err
    mdplang.loads(COINS).export(arrays)
    assert main(["frontier", str(arrays), "--against", "lucky"]) == 2
    assert "came as arrays" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["to_arrays", "to_gymnasium"])
def test_limits_are_not_lost_on_the_way_to_another_solver(method):
    with pytest.raises(mdplang.UsageError, match="would lose its limits"):
        getattr(mdplang.loads(RING), method)()
