import random
import runpy
import subprocess
import sys

import numpy as np
import pytest

import mdplang


@pytest.fixture
def deploy(tmp_path):
    def deploy(solution):
        solution.save(tmp_path / "policy.py")
        return runpy.run_path(str(tmp_path / "policy.py"))

    return deploy


def test_it_needs_only_python(run):
    assert run("solve inventory -o policy.py").status == 0
    code = "import runpy; a = runpy.run_path('policy.py')['action'](stock=0, time=1); print(a, a.name, a.arguments)"
    printed = subprocess.run([sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True, check=True)
    assert printed.stdout == "order(2) order (2,)\n"
    assert "cannot read a policy" in run("evaluate inventory --policy policy.py").err


@pytest.mark.parametrize("name", ["blackjack", "car_rental", "gambler", "maze", "queue"])
def test_every_state(deploy, name):
    solution = mdplang.load(name).solve()
    action = deploy(solution)["action"]
    assert [action(**solution.state(index)) for index in range(solution.states)] == list(solution.actions)


def test_unknown_states(deploy, life):
    solution = life.solve()
    module = deploy(solution)
    for row in solution.to_pandas().itertuples():
        assert module["action"](wealth=np.int64(row.wealth), sky=row.sky, time=float(row.time)) == row.action
    start = {"wealth": 1, "sky": "dry", "time": 0}
    changes = [{"wealth": each} for each in (2, 9, -1, 0.5, "1", None, float("nan"))]
    for change in [*changes, {"sky": "Dry"}, {"time": 4}, {"age": 1}]:
        with pytest.raises(module["UnknownState"]):
            module["action"](**start | change)
    with pytest.raises(LookupError, match="has the variables"):
        module["action"](wealth=1)


def test_a_random_policy_draws(deploy, machine):
    module = deploy(machine().evaluate("coin"))
    assert module["probabilities"](broken=True, noise=1) == {"repair(1)": 0.25, "repair(2)": 0.75}
    random.seed(0)
    efforts = [module["action"](broken=True, noise=1).arguments[0] for _ in range(2000)]
    assert np.mean(efforts) == pytest.approx(1.75, abs=0.04)


def test_wide_keys_and_reals(deploy):
    text = """
state xs[30]: -2..5 = 5
state level: [0.1, 0.3] = 0.3
action lower(i in [0, 15, 29]) when xs[i] == 5:
    xs'[i] = -2
    reward i
action wait
maximize reward
discount 0.5
"""
    action = deploy(mdplang.loads(text).solve())["action"]
    assert action(xs=[5] * 30, level=0.1 + 0.2) == "lower(29)"
    assert action(xs=np.array([5] * 29 + [-2]), level=0.3) == "lower(15)"
    with pytest.raises(LookupError):
        action(xs=[5] * 30, level=0.29)


def test_names_stay_text(deploy):
    names = ["'); raise SystemExit #", '"""\n\\', "é\u2028{0}"]
    model = mdplang.Model.from_functions(
        names, lambda state: [state + "!"], lambda state, action: [(1.0, state, 1.0)], discount=0.5
    )
    action = deploy(model.solve())["action"]
    assert [action(state=name) for name in names] == [name + "!" for name in names]


def test_one_state(deploy):
    text = "state x: 0..0 = 0\naction go:\n    reward 1\nmaximize reward\ndiscount 0.5"
    assert deploy(mdplang.loads(text).solve())["action"](x=0) == "go"
