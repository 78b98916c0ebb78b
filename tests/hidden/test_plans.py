"""Using a policy with hidden state: plans, rules, the agent, explanations and simulations."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import mdplang
from mdplang import ModelError, UsageError
from mdplang.cli import main
from tests.hidden.oracle import tiny
from tests.programs.comparison import doubtful

SEEDS = range(8)


def lead_of(growls):
    """The value of listening until one side leads by so many growls, from the equations of that walk."""
    leads = range(-growls, growls + 1)  # in favour of the true side
    moves, rewards = np.zeros((len(leads), len(leads))), np.full(len(leads), -1.0)
    for place in range(1, len(leads) - 1):
        moves[place, [place - 1, place + 1]] = 0.15, 0.85
    moves[[0, -1], growls], rewards[[0, -1]] = 1, (-100, 10)
    return np.linalg.solve(np.eye(len(leads)) - 0.95 * moves, rewards)[growls]


def holds(result, exact):
    return result.lower - 1e-11 <= exact <= result.upper + 1e-11 and result.upper - result.lower < 1e-3


@pytest.fixture(scope="module")
def tiger():
    return mdplang.load("tiger").solve()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), "".join(capsys.readouterr()))


def test_the_tiger_is_listened_to_until_one_side_leads_by_two(tiger):
    assert holds(tiger, lead_of(2)) and len(tiger.plan) == 1 + 5
    agent = tiger.agent()
    assert [agent.observe(growl=side) for side in ("left", "right", "left")] == ["listen"] * 3
    assert agent.observe("growl=left") == "open(right)" and agent.action.arguments == ("right",)
    assert agent.belief["tiger=left"] == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))
    with pytest.raises(UsageError, match="impossible"):
        agent.observe(growl="left")
    assert agent.observe() == "listen" and agent.belief["tiger=left"] == pytest.approx(0.5)
    with pytest.raises(UsageError, match="does not tell all"):
        agent.observe()


def test_seeing_the_tiger_earns_ten_at_every_step(tiger):
    assert holds(tiger.information.all_seen, 200) and holds(tiger.information.worth, 200 - lead_of(2))


def test_ranges_of_a_last_decision():
    """Opening earns 10 - 110 p, which beats listening up to p = 0.1."""
    (ranges,) = mdplang.load("tiger", horizon=1).solve().ranges
    assert [each.action for each in ranges.ranges] == ["open(right)", "listen", "open(left)"]
    assert list(ranges.beliefs) == pytest.approx([0, 0.1, 0.9, 1])
    assert list(ranges.values) == pytest.approx([10, -1, -1, 10])


BY_HAND = [
    {"next": {"": 1}},
    {"action": "listen", "next": {"growl=left": 2, "growl=right": 3}},
    {"action": "open(right)", "next": {"": 1}},
    {"action": "open(left)", "next": {"": 1}},
]


def plan_file(folder, nodes, version=1):
    path = folder / "plan.json"
    path.write_text(json.dumps({"format": "mdplang plan", "version": version, "nodes": nodes}), "utf-8-sig")
    return path


def test_a_plan_of_version_1_written_by_hand(tiger, tmp_path):
    assert holds(tiger.model.evaluate(plan_file(tmp_path, BY_HAND)), lead_of(1))
    assert holds(mdplang.load("tiger", horizon=2).evaluate(plan_file(tmp_path, BY_HAND)), -1 + 0.95 * -6.5)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"action": "listen", "next": {"growl=left": 2}}, "where node 1 leads when `growl=right` is seen"),
        ({"action": "sing", "next": {}}, "node 1 of the plan takes `sing`"),
        ({"action": "listen", "next": {"growl=left": 4}}, "the nodes are 1 to 3"),
        ({"next": {}}, "needs an `action`"),
        (7, "needs `next`"),
    ],
)
def test_a_faulty_plan(tiger, tmp_path, node, message):
    with pytest.raises(ModelError, match=message):
        tiger.model.evaluate(plan_file(tmp_path, [BY_HAND[0], node, *BY_HAND[2:]]))


def test_a_later_version_is_refused(tiger, tmp_path):
    with pytest.raises(ModelError, match="version 2"):
        tiger.model.evaluate(plan_file(tmp_path, BY_HAND, version=2))


@pytest.mark.parametrize("seed", SEEDS)
@doubtful
def test_saved_plans_explanations_and_agents_against_the_tree_of_beliefs(seed, tmp_path):
    exact = tiny(seed)
    model, best = mdplang.loads(exact.text(3)), exact.optimum(3)
    solution = model.solve()
    solution.save(tmp_path / "whole.json")
    assert holds(model.evaluate(tmp_path / "whole.json"), best)
    assert holds(model.evaluate(plan_file(tmp_path, [node._asdict() for node in solution.plan])), best)

    explained, agent = 0, solution.agent()
    firsts = exact.split([(1, exact.start)])
    for (x, signal), belief in firsts.items():
        agent.reset()
        if len(firsts) > 1:
            agent.observe(x=x, signal=signal)
        total = sum(weight for _, weight in belief)
        chances = {f"y={y}": float(weight / total) for (_, y), weight in belief}
        assert agent.belief == pytest.approx(chances)
        data = solution.explain({f"x={x}, {y}": chance for y, chance in chances.items()}).to_dict()
        explained += float(total) * (data["lower"] + data["upper"]) / 2
    assert explained == pytest.approx(float(best), abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("horizon", [3, None])
@doubtful
def test_the_simulated_mean_agrees_with_the_bound(seed, horizon):
    model = mdplang.loads(tiny(seed, discounts=(0.5, 0.75)).text(horizon))
    solution = model.solve(tolerance=1e-3, seconds=5)
    runs = model.simulate(4000, policy=solution, seed=seed, confidence=0.9999)
    assert runs.lower <= solution.upper and solution.lower <= runs.upper
    for policy in solution, "random":
        once = model.run_once(policy=policy, seed=seed, steps=8)
        assert all(belief[f"y={step.state.y}"] > 0 for step, belief in zip(once.steps, once.beliefs, strict=True))


def test_rules_see_only_what_is_seen(tiger):
    def once(state):
        assert list(state) == ["growl"]
        return {None: "listen", "left": "open(right)", "right": "open(left)"}[state.growl]

    assert holds(tiger.model.evaluate(once), lead_of(1))
    assert holds(tiger.model.evaluate("random"), float(Fraction(-1 - 45 - 45, 3) * 20))


def test_a_machine_that_is_only_run():
    """It is sound at step t with chance 0.95 ** t, and a step costs 4 if it is not."""
    assert holds(mdplang.load("inspection").evaluate(lambda state: "run"), 4 / 0.05 - 4 / (1 - 0.95**2))


def test_a_rover_on_its_only_rock():
    """It checks without error, samples if the rock is good, and leaves."""
    solution = mdplang.load("rocksample", size=1, rocks=[[0, 0]]).solve()
    assert holds(solution, 0.5 * (9.5 + 0.95 * 9.5) + 0.5 * 9.5)


def test_the_commands(run):
    assert run("solve tiger -o plan.json --plot tiger.svg")[0] == 0 and "chance that" in Path("tiger.svg").read_text()
    assert run("solve tiger -o plan.dot")[0] == 0 and Path("plan.dot").read_text().count("->") == 9
    data = json.loads(run("evaluate tiger --policy plan.json --gap --json")[1])
    assert data["value"] == pytest.approx(lead_of(2)) and data["gap"]["upper"] < 1e-4
    assert run("simulate tiger --policy plan.json --runs 2 --steps 3 -o runs.csv")[0] == 0
    assert len(Path("runs.csv").read_text().splitlines()) == 1 + 6


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve tiger --q", "--q does not work with hidden state"),
        ("solve tiger --rows 0", "--rows does not work with hidden state"),
        ("solve tiger -o plan.csv", ".json"),
        ("explain tiger --belief tiger=left", "does not give a state a chance"),
        ("explain tiger --belief tiger=up:1", "cannot be up"),
        ("explain tiger --belief tiger=left:0.5 --belief tiger=right:0.6", "sum to 1.1"),
        ("explain forest --belief age=0:1", "is for a model with hidden state"),
        ("report tiger -o page.html", "`report` does not work with hidden state"),
    ],
)
def test_refusals(run, line, message):
    status, printed = run(line)
    assert status == 2 and message in printed


def test_a_variable_may_have_the_name_of_a_method_of_mappings():
    model = mdplang.loads(mdplang.load("tiger").source.replace("tiger", "items"))
    assert model.evaluate(lambda state: "listen").value == pytest.approx(-1 / 0.05)
    (step,) = model.run_once(policy="random", steps=1).steps
    assert step.state in ({"items": "left"}, {"items": "right"})
