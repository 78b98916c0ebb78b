"""Tables of points, policies side by side, breakpoints and tuning, on models whose answers are known."""

import json
import math

import pandas as pd
import pytest

import mdplang
from mdplang.cli import main
from mdplang.sweeps import breakpoints

# Selling earns `price` times the grade once. Keeping for ever earns 4 * rent.
ASSET = """
param rent = 1.0
param price = 2.0
param grades = 3
state grade: 1..grades = 1
action keep:
    reward rent
    track kept = 1
action sell:
    reward price * grade
    stop
action improve when grade < grades:
    cost 100
    grade' = grade + 1
maximize reward
discount 0.75
policy always_keep = keep
policy always_sell = sell
"""
ROWS = {"rent": [0.0, 1.0, 2.0, 0.25], "price": [2.0, 2.0, 9.0, 3.0]}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "asset.mdp").write_text(ASSET)
    return lambda *words: (main(list(words)), "".join(capsys.readouterr()))


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda rows: pd.DataFrame(rows).to_dict("records")])
def test_each_row_is_a_point(form):
    sweep = mdplang.loads(ASSET).sweep(points=form(ROWS))
    assert [point.value for point in sweep.points] == pytest.approx([2, 4, 9, 3])
    assert not any(point.changes for point in sweep.points)
    [summary] = sweep.summary([0, 0.5, 1])
    assert summary.lower <= 4.5 <= summary.upper and summary.points == 4
    assert summary.quantiles == pytest.approx({0: 2, 0.5: 3.5, 1: 9})


def test_a_table_keeps_its_integers_and_crosses_with_a_grid():
    table = pd.DataFrame({"grades": [1, 2], "price": [2.0, 6.0]})
    sweep = mdplang.loads(ASSET).sweep({"rent": [0, 1]}, points=table)
    assert [point.value for point in sweep.points] == pytest.approx([2, 4, 6, 6])
    assert [bool(point.changes) for point in sweep.points] == [False, True, False, False]
    assert [(each.where, each.mean) for each in sweep.summary()] == [({"rent": 0}, 4), ({"rent": 1}, pytest.approx(5))]


def test_policies_of_every_kind_side_by_side(tmp_path):
    model = mdplang.loads(ASSET)
    model.solve().save(tmp_path / "plan.csv")  # keeps at grade 1
    policies = ["optimal", "always_sell", model.solve(), tmp_path / "plan.csv", lambda state: "keep"]
    sweep = model.sweep(pd.DataFrame(ROWS), policy=policies, measures=True)
    table = sweep.to_pandas()
    values = table.value.to_numpy().reshape(4, 5).T
    assert values[0] == pytest.approx([2, 4, 9, 3]) and values[1] == pytest.approx(ROWS["price"])
    assert all(row == pytest.approx([0, 4, 8, 1]) for row in values[2:])
    assert list(table.policy[:5]) == ["optimal", "always_sell", "a solution's", "plan.csv", "<lambda>()"]
    assert (table.kept_lower[2::5] <= 4).all() and (table.kept_upper[2::5] >= 4).all()
    means = {(each.where["policy"], each.quantity): each.mean for each in sweep.summary()}
    assert means["optimal", "kept"] == pytest.approx(1) and means["plan.csv", "value"] == pytest.approx(3.25)


def test_the_command_resumes_each_policy_and_is_the_same_in_workers(run, tmp_path):
    pd.DataFrame(ROWS).to_csv("rows.csv")  # with its index
    words = ["sweep", "asset.mdp", "--points", "rows.csv", "--policy", "optimal", "--policy", "always_keep", "--json"]
    alone = json.loads(run(*words, "-o", "out.csv")[1])
    assert [each["mean"] for each in alone["summary"]] == pytest.approx([4.5, 3.25])
    assert json.loads(run(*words, "--workers", "2")[1]) == alone
    more = json.loads(run(*words, "--policy", "always_sell", "-o", "out.csv")[1])
    assert (more["resumed"], len(more["points"])) == (8, 12)
    assert "Summary" in run(*words[:-1])[1]


def test_a_summary_of_infinite_and_failed_points():
    model = mdplang.loads("param r = 1\nrequire r >= 0\nstate x: 0..1 = 0\naction go: reward r\nmaximize reward")
    sweep = model.sweep(points={"r": [0, 0, 0, 1, -1]})
    [summary] = sweep.summary([0.5, 1])
    assert (summary.points, summary.mean, summary.quantiles) == (4, math.inf, {0.5: 0, 1: math.inf})
    assert "leaves out" in str(sweep)


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("rent,price\n1,2\n3,\n", [], "rows.csv:3"),
        ("rnt\n1\n", [], "no parameter `rnt`"),
        ("rent\n", [], "no rows"),
        ("rent\n1\n", ["--set", "rent=2"], "given twice"),
        ("rent\n1\n", ["--vary", "rent=2"], "given twice"),
        ("rent\n1\n", ["-o", "rows.csv"], "overwritten"),
        ("rent\n1\n", ["--plot", "p.png"], "--plot does not work"),
        ("rent\n1\n", ["--breakpoints", "rent=0..1"], "--points does not work"),
    ],
)
def test_wrong_points(run, tmp_path, text, words, message):
    (tmp_path / "rows.csv").write_text(text)
    status, printed = run("sweep", "asset.mdp", "--points", "rows.csv", *words)
    assert status and message in printed


@pytest.mark.parametrize("high", [2, 1.9])  # with 2, solves fall exactly on the breakpoints
def test_breakpoints(high):
    found = mdplang.loads(ASSET).breakpoints("rent", 0, high)
    assert [point.at for point in found.points] == pytest.approx([0.5, 1, 1.5], abs=1e-5)
    assert [point.change for point in found.points] == [(1, f"grade={n}", "sell", "keep") for n in (1, 2, 3)]


def test_breakpoints_of_a_whole_number_and_of_a_search_cut_short(run, monkeypatch):
    # Waiting for the prize of 10 pays while 10 * 0.9^steps > 5, which is up to 6 steps.
    text = "param steps = 1\nstate x: 0..steps = 0\naction wait when x < steps: x' = x + 1\n"
    text += "action take:\n    reward 10 if x == steps else 5 if x == 0 else 0\n    stop\nmaximize reward\ndiscount 0.9"
    points = mdplang.loads(text).breakpoints("steps", 1, 9).points
    assert [point[:2] for point in points if point.change.state == "x=0"] == [(6, 7)]
    monkeypatch.setattr(breakpoints, "MOST_SOLVES", 40)
    status, printed = run("sweep", "asset.mdp", "--breakpoints", "rent=0..1.9", "--json")
    found = json.loads(printed)
    assert not status and "cut short" in found["notes"][0]
    assert all(it["low"] <= true <= it["high"] for it, true in zip(found["points"], [0.5, 1, 1.5], strict=True))


@pytest.mark.parametrize("line", ["subject to kept <= 2", "choice logit(1)"])
def test_a_policy_that_changes_smoothly_has_no_breakpoints(line):
    with pytest.raises(mdplang.UsageError, match="do not work with"):
        mdplang.loads(ASSET + line).breakpoints("rent", 0, 2)


def test_tuning_does_not_ignore_a_constraint():
    with pytest.raises(mdplang.UsageError, match="subject to"):
        mdplang.loads(ASSET + "subject to kept <= 2").tune("always_keep", "rent")


STOCK = """
param s = 0
param S = 3
state stock: 0..20 = 0
action order(units in 0..20 - stock):
    cost 20 if units > 0 else 0
    stock' = stock + units
transition:
    demand ~ {0: 1/4, 1: 1/4, 2: 1/4, 4: 1/4}
    cost max(stock - demand, 0) + 12 * max(demand - stock, 0)
    stock' = max(stock - demand, 0)
minimize cost
discount 0.95
policy refill = order(S - stock) if stock <= s else order(0)
"""


@pytest.mark.parametrize("over", [{"s": (0, 3), "S": (2, 12)}, {"s": (-30, 30), "S": (0, 40)}])
def test_the_best_s_S_rule_is_optimal(over):
    tuning = mdplang.loads(STOCK).tune("refill", over, max_evaluations=300)
    assert tuning.gap.headline[2] < 1e-6
    assert tuning.is_exhaustive == (over["s"] == (0, 3)) == (not tuning.failed)
    assert mdplang.loads(STOCK).evaluate("refill").gap().headline[1] > 1


def test_tuning_a_real_and_an_integer_beyond_the_first_ranges(run, tmp_path):
    # The rule earns p (1 - p) - (n - 17)^2, and the optimum earns 1.
    text = "param p = 0.1\nparam n = 3\nstate x: 0..2 = 0\n"
    text += "action guess(k in 0..30) when x == 0:\n    cost (k - 17) ** 2\n    x' = 1\n"
    text += "action heads when x > 0:\n    x' = 2\n    if x == 2: stop\n"
    text += "action tails when x > 0:\n    reward 1 if x == 2 else 0\n    stop\n"
    text += "maximize reward\npolicy rule = guess(n) if x == 0 else {heads: p, tails: 1 - p}\n"
    (tmp_path / "coin.mdp").write_text(text)
    found = json.loads(run("tune", "coin.mdp", "--policy", "rule", "--over", "p=0..1", "--set", "n=17", "--json")[1])
    assert found["parameters"] == pytest.approx({"p": 0.5}, abs=1e-3)
    assert (found["value"], found["gap"]["value"]) == pytest.approx((0.25, 0.75), abs=1e-6)
    assert "n=17" in run("tune", "coin.mdp", "--policy", "rule", "--over", "n")[1]
    both = mdplang.loads(text).tune("rule", {"p": (0, 1), "n": (10, 20)}, max_evaluations=150)
    assert both.parameters == pytest.approx({"p": 0.5, "n": 17}, abs=1e-2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--policy", "always_kep", "--over", "rent"], "always_keep"),
        (["--policy", "always_keep", "--over", "rnt"], "no parameter `rnt`"),
        (["--policy", "always_keep", "--over", "rent=2..1"], "a larger one"),
        (["--policy", "always_keep", "--over", "rent=2"], "NAME=LOW..HIGH"),
        (["--policy", "always_keep", "--over", "rent,rent"], "twice"),
        (["--policy", "always_keep", "--over", "grades=-5..-1"], "asset.mdp:5"),
        (["--policy", "always_keep", "--over", "rent", "--method", "magic"], "no method"),
    ],
)
def test_wrong_tuning(run, words, message):
    status, printed = run("tune", "asset.mdp", *words)
    assert status and message in printed
