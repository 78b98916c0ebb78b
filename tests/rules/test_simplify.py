"""Simple rules: they find the forms that theory predicts, and their `policy` lines earn what is claimed."""

import json
import math

import numpy as np
import pytest

import mdplang
from mdplang.api import outlines
from mdplang.cli import main
from mdplang.support.diagnostics import LimitError, UsageError

SHOP = """
state stock: 0..30 = 0
action order(units in 0..30 - stock):
    stock' = stock + units
    cost 20 if units > 0 else 0
transition:
    demand ~ binomial(8, 0.5)
    cost max(stock - demand, 0) + 9 * max(demand - stock, 0)
    stock' = max(stock - demand, 0)
minimize cost
discount 0.95
"""

WALK = """
enum Wind: calm, gusty
state place: 0..9 = 0
state wind: Wind = calm
state load: [0.25, 1.0 / 3, 2.5] = 0.25
action walk(pace in [0.1, 1.0 / 3], way in ["the road", "field"]) when place < 9:
    cost pace * load + (way == "field" and wind == gusty)
    slips ~ bernoulli(pace / (3 if wind == calm else 1))
    place' = max(place - 2, 0) if slips else min(place + (3 if pace > 0.2 else 1) + (way == "field"), 9)
    wind' ~ uniform(Wind)
    load' ~ uniform([0.25, 1.0 / 3, 2.5])
    if slips and place == 1:
        stop
action rest:
    cost 0.5 * (place < 9)
"""

MACHINES = """
state wear[3]: 0..4 = 0
action fix(which[3] in bool):
    cost 5 * sum(which) + sum(wear[i] * wear[i] * (not which[i]) for i in 0..2)
    for i in 0..2:
        more ~ bernoulli(0.3)
        wear'[i] = 0 if which[i] else min(wear[i] + more, 4)
minimize average cost
"""


def check_pasted(text, found, **options):
    """The line is read as part of the model, and loses what was claimed."""
    model = mdplang.loads(f"{text}\n{found.line}\n", **options)
    pasted = model.evaluate(found.line.split()[1])
    assert pasted.value == pytest.approx(found.value, rel=1e-5, abs=1e-9)
    slack = 2e-6 * max(abs(pasted.value), 1)
    assert found.loss_bounds[0] - slack <= abs(model.solve().value - pasted.value) <= found.loss_bounds[1] + slack
    return pasted


def best_s_and_S():
    """Tries every pair, by a linear solve that does not use mdplang."""
    chances = [math.comb(8, demand) / 256 for demand in range(9)]

    def cost(s, S):
        matrix, costs = np.eye(31), np.zeros(31)
        for stock in range(31):
            level = S if stock < s else stock
            costs[stock] = 20 * (level > stock)
            for demand, chance in enumerate(chances):
                costs[stock] += chance * (max(level - demand, 0) + 9 * max(demand - level, 0))
                matrix[stock, max(level - demand, 0)] -= 0.95 * chance
        return np.linalg.solve(matrix, costs)[0]

    return min((cost(s, S), s, S) for S in range(1, 31) for s in range(1, min(S, 10) + 1))


@pytest.mark.parametrize("engine", ["stored", "generated"])
def test_rediscovers_s_and_S(engine):
    cost, s, S = best_s_and_S()
    found = mdplang.loads(SHOP).simplify(engine=engine)
    assert dict(found.rules) == {f"stock < {s}": f"order({S} - stock)", f"stock >= {s}": "order(0)"}
    assert found.value == pytest.approx(cost, rel=1e-5)
    assert found.loss_bounds[0] == 0


def test_rediscovers_hold_at_20():
    """A roll adds 20/6 on average and loses the pot with chance 1/6, so it breaks even at 20 (Neller and Presser)."""
    found = mdplang.load("pig").simplify(loss="1%")
    assert dict(found.rules) == {"pot >= 20": "hold", "pot < 20": "roll"}
    assert found.value == pytest.approx(mdplang.load("pig").evaluate("threshold").value)


def test_rediscovers_bold_play():
    """Dubins and Savage's rule. Staking nothing ties with it, but never reaches the goal."""
    found = mdplang.load("gambler").simplify(2)
    assert {action for _, action in found.rules} == {"stake(capital)", "stake(100 - capital)"}


@pytest.mark.parametrize(
    ("objective", "engine"),
    [
        ("minimize cost\ndiscount 0.9", "stored"),
        ("minimize cost\nhorizon 6", "stored"),
        ("minimize cost\nhorizon 6", "generated"),
        ("minimize cost", "stored"),
        ("minimize average cost", "stored"),
        ("minimize average cost", "generated"),
        ("maximize probability of place == 9", "stored"),
        ("maximize probability of place == 9\nhorizon 4", "stored"),
    ],
)
def test_the_line_earns_what_is_claimed(objective, engine):
    found = mdplang.loads(WALK + objective).simplify(3, engine=engine)
    assert found.leaves <= 3
    assert [each.loss for each in found.sizes] == sorted((each.loss for each in found.sizes), reverse=True)
    check_pasted(WALK + objective, found)


def test_the_rules_say_what_the_line_does():
    text = WALK + "minimize cost\ndiscount 0.9"
    found = mdplang.loads(text).simplify(6)
    assert found.leaves > 3
    pasted = check_pasted(text, found)
    listed = "".join(f"{action} if {condition} else " for condition, action in reversed(found.rules))
    assert list(mdplang.loads(f"{text}\npolicy p = {listed}rest").evaluate("p").actions) == list(pasted.actions)


def test_splits_by_the_value_lost():
    """`often` is best in nine states of ten, but gains little there."""
    text = """
state x: 0..9 = 0
action often: reward 0.01 if x < 9 else -100
action seldom: nothing
transition: x' ~ uniform(0..9)
maximize average reward
"""
    found = mdplang.loads(text).simplify(1)
    assert found.rules == [("always", "seldom")]
    assert found.loss == pytest.approx(0.009)


def test_reads_definitions_and_time():
    text = """
state a: 0..9 = 0
state b: 0..9 = 0
let lead = a - b
let ratio = 1 / (b - 3)
action yes: reward 1 if lead >= 2 and time >= 3 else -1
action no: nothing
transition:
    a' ~ uniform(0..9)
    b' ~ uniform(1..9)
maximize reward
horizon 5
policy simple = no
"""
    found = mdplang.loads(text).simplify(loss=0)
    assert found.leaves == 3
    assert [set(when.split(" and ")) for when, action in found.rules if action == "yes"] == [{"lead >= 2", "time >= 3"}]
    check_pasted(text, found)


def test_a_rule_for_each_item():
    """The machines are independent and alike, so one threshold is optimal for each."""
    found = mdplang.loads(MACHINES).simplify(1)
    assert found.rules[0][1].startswith("fix([wear[i] >= ")
    assert found.loss_bounds[0] == 0
    check_pasted(MACHINES, found)


def test_serves_states_that_the_sample_missed():
    text = """
state x: 0..39999 = 0
let closed = x == 31234
action go when not closed: reward 1
action wait: nothing
transition: x' = (x + 1) % 40000
maximize reward
discount 0.5
"""
    found = mdplang.loads(text).simplify(2)
    assert check_pasted(text, found).action(x=31234) == "wait"


def test_several_starts_count_alike():
    text = "state x: 0..3\naction a: reward x\naction b: reward 1\ntransition: stop\nmaximize reward"
    assert mdplang.loads(text).simplify(1).loss == pytest.approx(1 / 4)


def test_a_loss_out_of_reach(capsys):
    with pytest.raises(LimitError, match="loses at most 0.1%") as raised:
        mdplang.load("pig").simplify(2, loss="0.1%")
    assert raised.value.partial.leaves == 2
    assert main(["simplify", "inventory", "--leaves", "1", "--loss", "0"]) != 0
    assert "policy simple = order(0)" in capsys.readouterr().out


def test_json(capsys):
    assert main(["simplify", "blackjack", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["leaves"] == len(data["rules"]) == 2
    assert data["loss"]["lower"] == 0
    assert data["value"] == pytest.approx(data["optimum"]["value"])


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (lambda: mdplang.Model.from_arrays(np.ones((1, 1, 1)), np.ones(1), discount=0.5), {}, "came as arrays"),
        (lambda: mdplang.loads("mdp module m x: bool; [] true -> true; endmodule", format="prism"), {}, "language"),
        (lambda: mdplang.loads(SHOP + "choice logit(1)"), {}, "choice logit"),
        (lambda: mdplang.loads(SHOP + "track t = stock\nsubject to t <= 99"), {}, "subject to"),
        (
            lambda: mdplang.loads("hidden state x: bool = true\naction a: reward x\nmaximize reward\nhorizon 2"),
            {},
            "hid",
        ),
        (lambda: mdplang.loads("state x: bool = true\naction a: reward 1\nmaximize reward"), {}, "infinite"),
        (lambda: mdplang.loads("state x: bool = true\naction a: nothing\nminimize cost until x"), {}, "no decision"),
        (lambda: mdplang.loads(SHOP), {"leaves": 0}, "whole number"),
        (lambda: mdplang.loads(SHOP), {"loss": "-1%"}, "such as 1%"),
        (lambda: mdplang.loads(SHOP), {"loss": "little"}, "such as 1%"),
    ],
)
def test_refusals(model, options, words):
    with pytest.raises(UsageError, match=words):
        model().simplify(**options)


def test_no_action_is_available_everywhere():
    text = "state x: bool = true\naction a when x: x' = false\naction b when not x: x' = true\nmaximize average reward"
    with pytest.raises(LimitError, match="available actions"):
        mdplang.loads(text).simplify(1)
    assert mdplang.loads(text).simplify(2).leaves == 2


def test_reports_show_rules(tmp_path):
    solution = mdplang.loads(MACHINES).report(tmp_path / "page.html")
    for shown in (str(solution), (tmp_path / "page.html").read_text("utf-8")):
        assert "fix([wear[i] " in shown
        assert "cannot tell these rules from the optimum" in shown
    assert "more rows" not in str(solution)


@pytest.mark.parametrize("option", [["--json"], ["--rows", "0"], ["--rows", "3"], ["--q"]])
def test_other_reports_fit_nothing(option, monkeypatch):
    monkeypatch.setattr(outlines, "outline", lambda *_: pytest.fail("rules were fitted"))
    assert main(["solve", "sysadmin", *option]) == 0


@pytest.mark.parametrize("limit", ["SMALL", "MOST_LOST"])
def test_reports_fall_back_to_rows(limit, monkeypatch):
    solution = mdplang.load("sysadmin").solve()
    assert "These rules lose" in str(solution)
    monkeypatch.setattr(outlines, limit, 0)
    solution.seconds = 0.0
    assert "more rows" in str(solution)
