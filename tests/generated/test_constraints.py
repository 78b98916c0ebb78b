"""`subject to` and `frontier` on the generated engine, against the linear program and the stored engine."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import mdplang
from mdplang.pipeline import engines
from tests.cli.conftest import run  # noqa: F401
from tests.constraints.test_linear_program import Table
from tests.generated.test_commands import MODELS, unstored  # noqa: F401

SEEDS = range(int(os.environ.get("EXAMPLES", 1)))
EVER = MODELS["horizon"] + "\ntrack empty = ever(stock == 0)"
LIMITED = {kind: (text, "lost" if "lost" in text else "rolls") for kind, text in MODELS.items()}
LIMITED["until"] = MODELS["until"].replace("0.13 * sides", "0.4 * sides * sides"), "rolls"
LIMITED["ever"] = EVER, "empty"


def limited(kind):
    """With a limit that binds, as it is part of the way from one end of the trade-off to the other."""
    text, track = LIMITED[kind]
    corners = mdplang.loads(text).frontier(track, tolerance=0.1).corners
    return f"{text}\nsubject to {track} <= {0.63 * corners[0].measure + 0.37 * corners[-1].measure}", track


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["horizon", "discounted"][: len(SEEDS)])
def test_against_the_linear_program(unstored, kind, seed):  # noqa: F811
    table = Table(kind, seed)
    limits = [limit for limit in table.limits(lambda: table.dice.uniform(0, 0.9)) if limit[2]]
    solution, optimum = table.model(limits).solve(engine="generated"), table.value(limits)
    assert solution.lower - 1e-7 <= optimum <= solution.upper + 1e-7
    assert solution.upper - solution.lower <= 2e-6 * abs(optimum)
    assert len(set(solution.answer.policy.lotteries.cells)) <= len(limits)
    earned = table.model(limits).evaluate(solution, engine="stored")
    assert earned.value == pytest.approx(optimum, rel=2e-6)
    assert all(limit.met for limit in earned.constraints)


@pytest.mark.parametrize("kind", LIMITED if len(SEEDS) > 1 else ["average", "timed", "probability", "ever"])
def test_commands(run, unstored, kind):  # noqa: F811
    text, track = limited(kind)
    Path("m.mdp").write_text(text, encoding="utf-8")
    wanted = run("solve m.mdp --json --engine stored").json
    measures = "" if kind == "ever" else "--measures"  # which would store the model
    solved = run(f"solve m.mdp --q {measures} --json -o p.csv --engine generated")
    assert solved.status == 0, solved.err
    (limit,), (other,) = solved.json["constraints"], wanted["constraints"]
    assert solved.json["engine"] == "generated" and limit["met"]
    assert (solved.json["value"], limit["value"]) == pytest.approx((wanted["value"], other["value"]), rel=3e-6)
    assert limit["price"] == pytest.approx(other["price"], rel=0.02) and limit["price"] > 0
    if measures:
        assert solved.json["measures"][track]["value"] == pytest.approx(limit["value"], rel=3e-6)
    again = run("evaluate m.mdp --policy p.csv --json --engine stored").json
    assert again["value"] == pytest.approx(wanted["value"], rel=3e-6) and again["constraints"][0]["met"]


@pytest.mark.parametrize("kind", ["discounted", "timed"][: len(SEEDS)])
def test_the_random_policy_is_explained_simulated_and_pickled(unstored, kind):  # noqa: F811
    model = mdplang.loads(limited(kind)[0])
    solution = model.solve(engine="generated")
    assert solution.answer.is_random and "subject to" in str(solution) and "fill" in str(solution.explain())
    assert model.simulate(policy=solution, runs=4000, seed=1).mean == pytest.approx(solution.value, rel=0.05)
    assert model.evaluate(solution, engine="generated").constraints[0].met
    assert pickle.loads(pickle.dumps(solution)).q() == solution.q()


def test_frontier(unstored):  # noqa: F811
    wanted = mdplang.loads(MODELS["discounted"]).frontier("lost", engine="stored")
    found = mdplang.loads(MODELS["discounted"]).frontier("lost", tolerance=0.01, engine="generated")
    line = np.array([(corner.measure, corner.value) for corner in reversed(wanted.corners)]).T
    for corner in found.corners:
        assert corner.value == pytest.approx(np.interp(corner.measure, *line), rel=1e-3)
    assert len(found.corners) > 2
    assert found.solution(1).value == pytest.approx(found.corners[1].value, rel=1e-5)


def test_a_limit_that_cannot_be_met(unstored):  # noqa: F811
    messages = []
    for engine in ("stored", "generated"):
        with pytest.raises(mdplang.ModelError, match="the least that `rolls` can be") as raised:
            mdplang.loads(MODELS["until"] + "\nsubject to rolls <= 1").solve(engine=engine)
        messages.append(float(raised.value.message.split()[-1]))
    assert messages[1] == pytest.approx(messages[0], rel=1e-5)


TWO_LOOPS = """
state s: 0..2 = 0
action go(to in 1..2) when s == 0:
    s' = to
action stay when s > 0:
    reward s
    track noise = s - 1
maximize average reward
subject to noise <= 0.25
"""


def test_auto_picks_by_size_and_stores_what_sweeps_cannot_prove(monkeypatch):
    monkeypatch.setattr(engines, "FIRST_LOOK", 0)
    monkeypatch.setattr(engines, "SMALL", 0)
    monkeypatch.setattr(engines, "_is_better_generated", lambda *sizes: True)
    large = "state a: 0..99 = 0\nstate b: 0..99 = 0\naction go(n in 1..2):\n    reward n\n    track used = n - 1\n"
    large += "    a' ~ uniform(0..99)\n    b' = a\nmaximize reward\ndiscount 0.5\nsubject to used <= 0.5"
    solution = mdplang.loads(large).solve()
    assert solution.to_dict()["engine"] == "generated" and solution.value == pytest.approx(2.5)
    model = mdplang.loads(TWO_LOOPS)
    with pytest.raises(mdplang.LimitError, match="the generated engine proves no bounds here"):
        model.solve(engine="generated")
    assert model.compile(engine="auto").engine == "generated" and model.solve().value == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (MODELS["horizon"] + "\nsubject to lost <= 0", "a limit of exactly 0"),
        (EVER + "\ndiscount 0.9\nsubject to empty <= 0.5", "`ever` with a discount"),
    ],
)
def test_refusals(text, reason):
    with pytest.raises(mdplang.UsageError, match=reason):
        mdplang.loads(text).solve(engine="generated")
