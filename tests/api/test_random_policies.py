import json
import pickle

import pytest

import mdplang

# Each step earns what is bet, and a bet of 2 breaks the machine, which takes a step to mend.
MACHINE = """
param p = 0.25
state broken: bool = false
action bet(size in 1..2) when not broken:
    reward size
    broken' = size == 2
action mend when broken:
    broken' = false
track down = broken
policy mixed = mend if broken else {bet(1): 1 - p, bet(2): p}
"""
FOR_EVER, TWICE = MACHINE + "discount 0.5\nmaximize reward\n", MACHINE + "horizon 2\nmaximize reward\n"
TABLE = "broken,action,probability\nfalse,bet(1),0.75\nfalse,bet(2),0.25\n"


def discounted(p):
    """The solution of v = 1 + p + (1 - p) v / 2 + p v / 4."""
    return (1 + p) / (0.5 + p / 4)


@pytest.fixture(scope="module")
def model():
    return mdplang.loads(FOR_EVER)


def table(tmp_path, text):
    (path := tmp_path / "policy.csv").write_text(text)
    return path


def test_every_form_of_a_random_policy_has_its_value(model, tmp_path):
    rule = model.evaluate("mixed")
    forms = [table(tmp_path, TABLE), lambda s: "mend" if s.broken else {"bet(1)": 0.75, ("bet", 2): 0.25}]
    for policy in ["mixed", *forms, rule, rule.probabilities, pickle.loads(pickle.dumps(rule))]:
        solution = model.evaluate(policy)
        assert solution.value == pytest.approx(discounted(0.25))
        assert solution.probabilities() == {"bet(1)": 0.75, "bet(2)": 0.25}
        assert (solution.action(), solution.probabilities(broken=True)) == ("bet(1)", {"mend": 1})
        simulation = model.simulate(4000, policy=policy, confidence=0.9999)
        assert simulation.lower < discounted(0.25) < simulation.upper
    assert rule.gap().headline[0] == pytest.approx(discounted(1) - discounted(0.25), abs=1e-5)


def test_a_random_policy_runs_on_arrays():
    model = mdplang.Model.from_arrays([[[1.0]], [[1.0]]], [[0.0, 1.0]], discount=0.5)
    simulation = model.simulate(4000, policy=lambda state: {0: 0.9, 1: 0.1}, confidence=0.9999)
    assert simulation.lower < 0.2 < simulation.upper < 0.25


def test_shares_measures_and_sweeps_follow_the_probabilities():
    model = mdplang.loads(MACHINE + "maximize average reward")
    solution = model.evaluate("mixed")
    assert solution.shares() == pytest.approx([0.8, 0.2])
    assert solution.measures()["down"].value == pytest.approx(0.2)
    points = mdplang.loads(FOR_EVER).sweep({"p": [0, 0.1, 0.2]}, policy="mixed", workers=1).points
    assert [point.value for point in points] == pytest.approx([discounted(p) for p in (0, 0.1, 0.2)])
    assert points[2].changes["p"].after == "{bet(1): 0.8, bet(2): 0.2}"


@pytest.mark.parametrize("more", ["", "reward time * time - time\n"])
def test_probabilities_may_depend_on_time(more, tmp_path):
    rule = "policy rising = mend if broken else {bet(1): 0.75 - time / 2, bet(2): 0.25 + time / 2}\n"
    model = mdplang.loads(TWICE + rule + more)
    solution = model.evaluate("rising")
    solution.save(path := tmp_path / "policy.csv")
    for policy in "rising", path, solution, solution.probabilities:
        again = model.evaluate(policy)
        assert again.value == pytest.approx(1.25 + 0.75 * 1.75)
        assert again.probabilities(time=1) == {"bet(1)": 0.25, "bet(2)": 0.75}
        assert (again.action(time=0), again.action(time=1)) == ("bet(1)", "bet(2)")
        assert again.measures()["down"].value == pytest.approx(0.25)
    assert model.evaluate(table(tmp_path, TABLE)).value == pytest.approx(1.25 + 0.75 * 1.25)


def test_a_distribution_may_have_as_many_actions_as_the_state_allows():
    text = "state n: 0..40 = 40\naction take(k in 1..n) when n > 0:\n    n' = n - k\ncost 1\nterminal when n == 0\n"
    solution = mdplang.loads(text + "minimize cost\npolicy any = {take(k): 1 / n for k in 1..n}").evaluate("any")
    assert solution.value == pytest.approx(sum(1 / k for k in range(1, 41)))


def test_reports_show_the_lottery(model, tmp_path):
    solution, lottery = model.evaluate("mixed"), "{bet(1): 0.75, bet(2): 0.25}"
    assert f"broken false: {lottery}" in str(solution)
    assert f"draws its action from {lottery}, so it can be improved" in str(solution.explain())
    assert solution.to_dict()["probabilities"] == solution.explain().to_dict()["probabilities"]
    rows = [["bet(1)", 0.75], ["bet(2)", 0.25], ["mend", 1]]
    assert solution.to_pandas()[["action", "probability"]].values.tolist() == rows
    solution.save(path := tmp_path / "policy.json")
    assert [[row["action"], row["probability"]] for row in json.loads(path.read_text())] == rows
    assert "probability" not in model.replace(p=0).evaluate("mixed").to_pandas()


def test_the_page_shows_a_named_random_policy(model, tmp_path):
    model.report(path := tmp_path / "page.html")
    assert "{bet(1): 0.75, bet(2): 0.25}" in path.read_text(encoding="utf-8")


def test_lotteries_by_time_work_with_chance_nodes():
    """A flip earns 1 on average, so the value is the sum of the chances to flip."""
    text = "state a: 0..30 = 0\nstate b: 0..30 = 0\naction flip:\n    a' ~ uniform(0..30)\naction rest:\n    a' = 0\n"
    text += "transition:\n    b' ~ uniform(0..30)\nreward a' / 15\nhorizon 4\nmaximize reward\n"
    model = mdplang.loads(text + "policy p = {flip: time / 4, rest: 1 - time / 4}")
    assert model.compile().process.layers
    assert model.evaluate("p").value == pytest.approx(1.5)


def test_a_picture_of_many_lotteries_says_that_it_draws_the_likeliest():
    text = "state n: 0..9 = 0\naction go(k in 0..1):\n    n' = min(n + k, 9)\nreward n\ndiscount 0.5\nmaximize reward\n"
    model = mdplang.loads(text + "policy many = {go(0): n / 10 + 0.01, go(1): 0.99 - n / 10}")
    assert "likeliest" in model.evaluate("many").plot().caption
    assert "likeliest" not in model.evaluate(lambda state: {"go(0)": 0.2, "go(1)": 0.8}).plot().caption


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{bet(1): 0.5, bet(2): 0.4}", "sum to 0.9"),
        ("{bet(1): 1.5, bet(2): -0.5}", "1.5"),
        ("mend if broken else {bet(1): 0.5 + broken, bet(2): 0.25}", "sum to 0.75"),
        ("{bet(1): 0.999999999999, mend: 1e-12}", "picks mend, which is not available"),
        ("{1: 0.5, 2: 0.5}", "expected an action"),
        ('{bet(1): "often"}', "expected a probability"),
    ],
)
@pytest.mark.parametrize("use", [mdplang.Model.evaluate, lambda model, name: model.simulate(policy=name)])
def test_a_bad_rule_is_refused_at_its_line(rule, message, use):
    with pytest.raises(mdplang.ModelError, match=message) as caught:
        use(mdplang.loads(f"{FOR_EVER}policy bad = {rule}"), "bad")
    assert caught.value.span.line == FOR_EVER.count("\n") + 1


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("0.25", "0.2", "sum to 0.95 for the state broken=false", 2),
        ("0.25", "-0.25", "cannot be -0.25", 3),
        ("0.25", "often", "often", 3),
        ("bet(2)", "mend", "`mend` is not available", 3),
        ("bet(2)", "", "has no action", 3),
    ],
)
def test_a_bad_table_is_refused_at_its_row(model, tmp_path, old, new, message, line):
    with pytest.raises(mdplang.ModelError, match=message) as caught:
        model.evaluate(table(tmp_path, TABLE.replace(old, new)))
    assert caught.value.span.line == line


def test_a_table_may_round_and_list_impossible_actions(model, tmp_path):
    text = TABLE.replace("0.75", "0.666666").replace("0.25", "0.333333") + "false,mend,0\ntrue,mend,\n"
    assert model.evaluate(table(tmp_path, text)).value == pytest.approx(discounted(1 / 3))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bet(1)": 0.5}, "sum to 0.5"),
        ({"bet(1)": float("nan")}, "probability nan"),
        ({"bet(1)": "all"}, "probability 'all'"),
        ({"bet(1)": 0.5, "mend": 0.5}, "picks `mend`, which is not available,"),
    ],
)
def test_a_bad_function_is_refused_with_its_state(model, given, message):
    with pytest.raises(mdplang.ModelError, match=f"{message} in the state broken=false"):
        model.evaluate(lambda state: given)
