"""`Model.iterate`, `--trace` and the page's slider, against sweeps worked by hand and Russell and Norvig's figures."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import mdplang
from mdplang.cli import main
from mdplang.support.diagnostics import UsageError

BOOK = {(1, 3): 0.812, (2, 3): 0.868, (3, 3): 0.918, (1, 2): 0.762, (3, 2): 0.660}
BOOK |= {(1, 1): 0.705, (2, 1): 0.655, (3, 1): 0.611, (4, 1): 0.388}
METHODS = ["value-iteration", "gauss-seidel", "policy-iteration", "modified-policy-iteration"]
WALK = "state n: 0..2 = 0\naction wait:\n    cost 1\naction go:\n    cost 1\n    n' ~ {n: 0.5, n + 1: 0.5}\n"


@pytest.fixture(scope="module")
def world():
    return mdplang.load("russell_norvig")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_reaches_the_book_and_never_understates_its_error(world, method):
    steps = list(world.iterate(method))
    assert [step.number for step in steps] == list(range(len(steps)))
    assert {(x, y): round(steps[-1].value_at(x=x, y=y), 3) for x, y in BOOK} == BOOK
    assert steps[-1].action(x=3, y=1) == "move(left)" and steps[-1].error < 1e-6
    for step in steps:
        assert all(abs(step.value_at(x=x, y=y) - best) <= step.error + 5e-4 for (x, y), best in BOOK.items())
        assert step.lower <= 0.7054 and step.upper >= 0.7053 and step.to_dict()["largest_error"] == step.error


def test_the_first_sweeps(world):
    _, first, second = world.iterate(max_iterations=2)
    beside_the_exit = -0.04 + 0.8 * 1 + 0.2 * -0.04
    assert first.q(x=3, y=3)["move(right)"] == pytest.approx(beside_the_exit)
    assert second.value_at(x=3, y=3) == pytest.approx(beside_the_exit) == second.change - 0.04
    assert "0.752" in str(second) and "step 2" in second._repr_html_() and "±" not in str(second.explain(x=3, y=3))
    assert pickle.loads(pickle.dumps(second)).value == pytest.approx(-0.08)


@pytest.mark.parametrize("start", [0, "random", lambda state: "move(up)"])
def test_policy_iteration_shows_what_each_policy_earns(world, start):
    steps = list(world.iterate("policy-iteration", start=start))
    for step in steps[0 if start else 1 :]:
        assert step.values == pytest.approx(world.evaluate(step).values, abs=1e-6)
    assert np.diff([step.values for step in steps[1:]], axis=0).min(initial=0) > -1e-9
    assert round(steps[-1].value, 3) == 0.705


def test_costs_from_a_chosen_start():
    model = mdplang.loads(WALK + "minimize cost until n == 2\n")
    assert list(model.iterate(start=[10, 4, 0], max_iterations=1))[1].values.tolist() == [8, 3, 0]
    assert list(model.iterate("policy-iteration"))[-1].value == pytest.approx(4)
    assert next(model.iterate(start=model.replace().solve())).value == pytest.approx(4)
    for start, message in ([1, 2], "each of 3 states"), (np.nan, "no finite"), (lambda state: "wait", "no finite"):
        with pytest.raises(UsageError, match=message):
            model.iterate(start=start)


def test_free_loops_and_absorbing_states(world):
    assert list(world.replace(step_reward=0).iterate("policy-iteration"))[-1].value == pytest.approx(1)
    P, R = np.array([[[0.5, 0.5], [0, 1]]]), np.array([1.0, 0])
    for reward in R, 0 * R:
        *_, last = mdplang.Model.from_arrays(P, reward, discount=1).iterate("policy-iteration")
        assert last.values == pytest.approx(2 * reward)


def test_a_wrong_fixed_point_keeps_its_error():
    *_, last = mdplang.loads(WALK.replace("cost 1", "cost 0", 1) + "minimize cost until n == 2\n").iterate()
    assert (last.value, last.change) == (0, 0) and last.error >= 4


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("minimize cost\nhorizon 3", "horizon"),
        ("minimize average cost", "average"),
        ("minimize cost\ndiscount 0.5\nchoice logit(1)", "logit"),
        ("minimize cost", "infinite"),
        ("action quit:\n    stop\nminimize cost until n == 2", "short of the goal"),
    ],
)
def test_refusals(text, name):
    with pytest.raises(UsageError, match=f"steps cannot be shown.*{name}"):
        mdplang.loads(WALK.replace("n + 1", "min(n + 1, 2)") + text + "\n").iterate()


def test_hidden_state_is_refused():
    with pytest.raises(UsageError, match="hidden state"):
        mdplang.load("tiger").iterate()


@pytest.mark.parametrize("discount", ["1", "0.99"])
def test_trace_shows_grids_and_policies(capsys, discount):
    command = ["solve", "russell_norvig", "--discount", discount, "--trace", "--method"]
    assert main([*command, "value-iteration"]) == 0
    assert re.search(r"Sweep 1\. Values\n.*\n +3 +-0.04 +-0.04 +-0.04 +1.00\n", capsys.readouterr().out)
    assert main([*command, "policy-iteration"]) == 0
    assert re.search(r"Sweep 2\. Policy.*\n.*\n +3 +right +right +right", capsys.readouterr().out)


@pytest.mark.parametrize(
    "command, cause",
    [
        ("bus", "choice logit"),
        ("racing --horizon 3 --method value-iteration", "a horizon"),
        ("admission --method policy-iteration", "a long-run average"),
        ("blackjack", "--method value-iteration"),
    ],
)
def test_a_trace_that_cannot_be_shown_is_refused(capsys, command, cause):
    assert main(["solve", *command.split(), "--trace"]) == 2
    out, err = capsys.readouterr()
    assert cause in err and not out


def test_the_slider_has_each_step_and_keeps_text_as_text(tmp_path):
    (tmp_path / "m.csv").write_text("state,action,next_state,probability,reward\n<b>,<i>,<b>,1,1\n<u>,go,<b>,1,0\n")
    mdplang.load(tmp_path / "m.csv", discount=0.5).report(tmp_path / "m.html")
    section = re.search('<section id="steps">.*?</section>', (tmp_path / "m.html").read_text("utf-8"), re.S)[0]
    assert section.count('type="range"') == 2 and "1.75" in section
    assert "&lt;i&gt;" in section and not re.search("<[biu]>", section)


def test_the_notebook_prints_what_it_shows(capsys):
    notebook = json.loads((Path(__file__).parents[2] / "examples" / "value_iteration.ipynb").read_text("utf-8"))
    namespace, cells = {}, [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    for cell in cells:
        exec("".join(cell["source"]), namespace)
        assert capsys.readouterr().out == "".join("".join(output.get("text", "")) for output in cell["outputs"])


def test_simulating_a_step_estimates_what_its_policy_earns():
    """After one sweep the start still has the value 0, though every run gets to the goal."""
    model = mdplang.loads("state n: 0..5 = 0\naction go: n' ~ {n: 0.5, n + 1: 0.5}\nmaximize probability of n == 5")
    _, step = model.iterate(max_iterations=1)
    runs = model.simulate(20, policy=step)
    assert (step.value, runs.mean, runs.exact) == (0, 1, 1)
