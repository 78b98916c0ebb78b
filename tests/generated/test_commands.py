"""Every command gives on the generated engine what it gives on the stored one, and does not store the model."""

import csv
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import mdplang
from mdplang.generated import solving
from mdplang.generated.model import GeneratedModel
from mdplang.output.text import solution as report
from mdplang.output.text.text import as_text
from mdplang.pipeline import engines
from mdplang.solvers import lazy
from mdplang.solvers.proofs import horizon
from tests.cli.conftest import run  # noqa: F401

SHOP = """
state stock: 0..9 = 2
state keen: bool = false
action fill(level in stock..9) when level - stock <= 4:
    wanted ~ binomial(5, 0.7 if keen else 0.3)
    reward 3.1 * min(wanted, level) - 1.3 * (level - stock) - 0.21 * level - (0.9 if level > stock else 0) {more}
    track lost = max(wanted - level, 0)
    stock' = max(level - wanted, 0)
    keen' ~ bernoulli(0.4)
policy topped = fill(min(stock + 2, 9))
"""
DICE = """
state total: 0..30 = 0
action roll(sides in 2..5):
    pips ~ uniform(1..sides)
    cost 1 + 0.13 * sides
    track rolls = 1
    total' = total + pips
terminal when total > 20
policy topped = roll(3)
"""
MODELS = {
    "discounted": SHOP.format(more="") + "maximize reward\ndiscount 0.9",
    "average": SHOP.format(more="") + "maximize average reward",
    "horizon": SHOP.format(more="") + "maximize reward\nhorizon 4",
    "timed": SHOP.format(more="- 0.1 * time * level") + "maximize reward\nhorizon 4",
    "until": DICE + "minimize cost until total >= 20",
    "probability": DICE + "maximize probability of total == 20",
}
each_model = pytest.mark.parametrize("kind", MODELS)


@pytest.fixture
def unstored(monkeypatch):
    monkeypatch.setattr(GeneratedModel, "stored", property(lambda model: pytest.fail("the model was stored")))


def assert_alike(found, wanted):
    if isinstance(wanted, dict):
        own = {"engine", "choices", "entries", "method", "iterations", "seconds", "largest_error", "bias_error"}
        assert found.keys() == wanted.keys()
        for key in wanted.keys() - own - {"shares_error"}:
            assert_alike(found[key], wanted[key])
    elif isinstance(wanted, list):
        assert len(found) == len(wanted)
        for pair in zip(found, wanted, strict=True):
            assert_alike(*pair)
    else:
        assert found == (pytest.approx(wanted, rel=1e-5, abs=1e-5) if isinstance(wanted, float) else wanted)


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        rows = [[float(cell) if re.fullmatch(r"-?\d.*", cell) else cell for cell in row] for row in csv.reader(file)]
    return [rows[0], *sorted(rows[1:])]


@each_model
def test_commands(run, unstored, kind):  # noqa: F811
    Path("m.mdp").write_text(MODELS[kind], encoding="utf-8")
    for command in (
        "solve m.mdp --q --measures --json -o {}.csv",
        "explain m.mdp --json",
        "simulate m.mdp --runs 50 --json",
        "evaluate m.mdp --policy topped --json",
    ):
        stored, generated = (run(f"{command.format(name)} --engine {name}") for name in ("stored", "generated"))
        assert generated.status == 0, generated.err
        assert generated.json.get("engine", "generated") == "generated"
        assert_alike(generated.json, stored.json)
    assert_alike(table("generated.csv"), table("stored.csv"))
    again = run("evaluate m.mdp --policy stored.csv --gap --no-measures --engine generated --json").json
    assert again["gap"]["value"] == pytest.approx(0, abs=1e-4)


@each_model
def test_storing_keeps_the_numbers_of_states(kind):
    model = mdplang.loads(MODELS[kind])
    generated = model.solve(engine="generated")
    stored = model.solve(engine="stored")
    assert (generated.to_dict()["engine"], stored.to_dict()["engine"]) == ("generated", "stored")
    assert np.allclose(generated.values, stored.values, atol=1e-4)
    assert model.evaluate(generated, engine="stored").value == pytest.approx(stored.value, rel=1e-5)
    alone = mdplang.loads(MODELS[kind]).evaluate("random")
    assert model.evaluate("random", engine="generated").value == pytest.approx(alone.value, rel=1e-5)


def test_a_pickle_answers_as_its_solution_does(unstored):
    solution = mdplang.loads(MODELS["timed"]).solve(engine="generated")
    copy = pickle.loads(pickle.dumps(solution))
    assert copy.q(stock=1, keen=True, time=2) == solution.q(stock=1, keen=True, time=2)


def test_reports_leave_out_a_costly_bias(monkeypatch, unstored):
    monkeypatch.setattr(solving, "BIAS_UNASKED", 0)
    solution = mdplang.loads(MODELS["average"]).solve(engine="generated")
    assert "The bias is left out" in str(solution) and "bias" not in solution.to_dict()
    assert solution.bias[0] == pytest.approx(mdplang.loads(MODELS["average"]).solve().bias[0], abs=1e-5)


def test_a_giant_solution_is_read_only_where_it_is_shown(monkeypatch, unstored):
    monkeypatch.setattr(lazy, "LAZY_FROM", 0)
    for name, value in {"MANY_STATES": 0, "MOST_STATES_SHOWN": 0, "FIRST_STATES": 5}.items():
        monkeypatch.setattr(report, name, value)
    solution, stored = (mdplang.loads(MODELS["until"]).solve(engine=name) for name in ("generated", "stored"))
    assert "... and more rows." in as_text(solution.blocks(rows=3))
    assert "--rows N" in str(solution) and solution.to_dict()["action"] == stored.action()
    assert solution.q(total=7) == pytest.approx(stored.q(total=7))
    result = solution.answer.result
    assert not any("_whole" in vars(side) for side in (result.values, result.lower, result.upper, result.choice))
    assert sorted(solution.values) == pytest.approx(sorted(stored.values))


@pytest.mark.parametrize("engine", ["generated", "stored"])
def test_a_horizon_too_long_to_keep_is_simulated_all_the_same(monkeypatch, engine):
    model = mdplang.loads(MODELS["horizon"], horizon=37)
    kept = model.simulate(20, engine=engine).totals
    monkeypatch.setattr(horizon.Horizon, "_may_keep_all", False)
    monkeypatch.setattr("mdplang.solvers.unstored.REMEMBERED_ROWS", 0)
    assert np.array_equal(model.simulate(20, engine=engine).totals, kept)


TWO_GAINS = """
state side: 0..2 = 0
action go(to in 1..2) when side == 0:
    side' = to
action stay when side > 0:
    reward side
maximize average reward
"""
RUIN = """
state x: 0..1 = 0
action go:
    reward -inf if x == 1 else 1
    x' ~ uniform(0..1)
maximize reward
discount 0.5
"""


@pytest.mark.parametrize(("text", "reason", "value"), [(TWO_GAINS, "gain may differ", 2), (RUIN, "infinite", -np.inf)])
def test_what_sweeps_cannot_certify(text, reason, value):
    model = mdplang.loads(text)
    with pytest.raises(mdplang.LimitError, match=reason):
        model.solve(engine="generated")
    solution = model.solve()
    assert (solution.answer.compiled.engine, solution.to_dict()["engine"]) == ("generated", "stored")
    assert solution.value == pytest.approx(value)


WIDE = """
state x: 0..{most} = 0
action go(to in 0..{choices}) when to <= x + 500:
    reward -abs(to - 7) {more}
    x' = (x + to) % {most}
maximize reward
discount 0.5
"""


@pytest.mark.parametrize(
    ("most", "choices", "engine"), [(9999, 999, "generated"), (999, 1999, "stored"), (10**6, 1, "stored")]
)
def test_the_sizes_pick_the_engine(most, choices, engine):
    assert mdplang.loads(WIDE.format(most=most, choices=choices, more="")).compile(engine="auto").engine == engine


def test_a_model_that_reaches_little_of_its_ranges_stays_stored(monkeypatch):
    monkeypatch.setattr(engines, "_is_better_generated", lambda *sizes: True)
    monkeypatch.setattr(engines, "FIRST_LOOK", -1)
    text = "state x: 0..{} = 0\naction go:\n    x' = (x + 1) % 900\nmaximize reward\nhorizon 900"
    picked = [mdplang.loads(text.format(most)).compile(engine="auto").engine for most in (899, 10**6)]
    assert picked == ["generated", "stored"]


@pytest.mark.parametrize(
    "fault",
    ["action go when x == 11:\n    x' = 0", "action far when x == 11:\n    x' = x + 99"],
    ids=["twice", "range"],
)
def test_a_fault_beyond_what_is_explored_has_the_same_words(monkeypatch, fault):
    text = f"state x: 0..20 = 0\naction go:\n    x' = min(x + 1, 20)\n{fault}\nmaximize reward\ndiscount 0.5"
    monkeypatch.setattr(engines, "FIRST_LOOK", -1)
    words = []
    for engine in "stored", "generated":
        with pytest.raises(mdplang.ModelError) as raised:
            mdplang.loads(text).solve(engine=engine)
        words.append(str(raised.value))
    assert words[0] == words[1] and "more steps" in words[0]


def test_options_of_the_solver(run, unstored):  # noqa: F811
    run("check m.mdp", MODELS["discounted"])
    exact = run("solve m.mdp --json").json["value"]
    for method in "value-iteration", "policy-iteration", "modified-policy-iteration":
        data = run(f"solve m.mdp --engine generated --method {method} --trace --json").json
        assert data["lower"] <= exact <= data["upper"] and len(data["trace"]) == data["iterations"]
    cut = run("solve m.mdp --engine generated --max-iterations 1 --json")
    assert "limit of 1 iteration" in cut.err and cut.json["lower"] <= exact <= cut.json["upper"]
    assert (
        "needs a model whose transitions are stored" in run("solve m.mdp --engine generated --method gauss-seidel").err
    )
    assert "no faults found" in run("check m.mdp --engine generated").out


def test_the_engine_is_not_picked_while_the_starts_are_listed(monkeypatch):
    monkeypatch.setattr(engines, "FIRST_LOOK", 100)
    monkeypatch.setattr(engines, "SMALL", 0)
    text = "state x: 0..2999\naction go:\n    reward 1\n    x' = min(x + 1, 2999)\nmaximize reward\ndiscount 0.5"
    assert mdplang.loads(text).solve().values == pytest.approx(np.full(3000, 2.0))


def test_a_model_that_reads_time_is_copied_only_if_its_steps_are_thin_and_keep_changing(monkeypatch):
    monkeypatch.setattr(engines, "FIRST_LOOK", 100)
    monkeypatch.setattr("mdplang.generated.loops.reach.FEW_PUSHES", 50)
    text = """
state x: 0..9 = 0
action go:
    reward x * (time >= 500)
    moves ~ bernoulli({})
    x' = (x + moves) % 10
maximize reward
horizon 1000
"""
    steady, changing = (mdplang.loads(text.format(p)).solve() for p in ("0.25 + time / 2000", "1"))
    assert [each.to_dict()["engine"] for each in (steady, changing)] == ["generated", "stored"]
    assert [steady.value, changing.value] == pytest.approx([4.5 * 500] * 2, rel=1e-6)


def test_steps_that_repeat_are_still_checked_one_by_one():
    text = """
state x: 0..9 = 0
action go:
    up ~ bernoulli(0.5 if time < 700 else {})
    x' = clamp(x + 2 * up - 1, 0, 9)
    reward x
maximize reward
horizon 1000
"""
    model = mdplang.loads(text.format(0)).compile(engine="generated")
    assert [model.count(range(step, step + 1)) for step in (9, 700, 701, 704, 1000)] == [10, 10, 9, 6, 1]
    with pytest.raises(mdplang.ModelError, match="time ?= ?700|700"):
        mdplang.loads(text.format(1.5)).solve(engine="generated")
