"""Models, results and errors cross to other processes and back."""

import copy
import multiprocessing
import pickle
from functools import partial
from operator import methodcaller

import numpy as np
import pytest

import mdplang

WAITING = """
param pay = 1
state x: 0..1 = 0
action wait(n in 1..2):
    reward n * pay * (x + 1)
    track steps = 1
    x' = 1 - x
"""


@pytest.fixture(scope="module")
def elsewhere():
    """Calls a function in a fresh process. A result that cannot be unpickled would hang the pool, hence the limit."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield lambda function, *arguments: pool.apply_async(function, arguments).get(100)


def test_a_model_travels_without_its_files(elsewhere, tmp_path):
    (path := tmp_path / "m.mdp").write_text(WAITING.replace("= 1\n", '= csv("d.csv")[0][0]\n', 1) + "maximize reward")
    (tmp_path / "d.csv").write_text("5\n")
    model = mdplang.load(path, discount=0.5)
    for file in list(tmp_path.iterdir()):
        file.unlink()
    solution = elsewhere(methodcaller("solve"), model)
    assert solution.value == pytest.approx((10 + 0.5 * 20) / 0.75)
    assert (solution.action().name, solution.action().arguments) == ("wait", (2,))
    assert solution.measures()["steps"].value == pytest.approx(2)
    assert solution.model.replace(pay=1).evaluate(solution).value == pytest.approx(4 / 0.75)
    assert not solution.values.flags.writeable


def test_a_solution_keeps_its_later_times_its_bias_and_its_reasons(elsewhere):
    def solved(objective, **options):
        return elsewhere(methodcaller("solve"), mdplang.loads(WAITING + objective, **options))

    staged = solved("maximize reward", horizon=3)
    assert (staged.value, staged.value_at(x=1, time=1)) == pytest.approx((8, 6))
    assert elsewhere(methodcaller("q", x=1, time=1), staged) == pytest.approx({"wait(1)": 4, "wait(2)": 6})
    average = solved("maximize average reward")
    assert (average.value, average.bias[1] - average.bias[0]) == pytest.approx((3, 1))
    assert "round the loop" in solved("maximize reward").to_dict()["infinite"]


@pytest.mark.parametrize(
    "make",
    [
        partial(mdplang.load, "gridworld"),
        partial(mdplang.load, "garnet"),
        partial(mdplang.Model.from_arrays, np.ones((1, 1, 1)), [1], discount=0.5),
        partial(
            mdplang.Model.from_functions, 0, lambda s: "ab", lambda s, a: [(1, 0, 1)], horizon=2, final=lambda s: 1
        ),
    ],
)
def test_every_kind_of_model(elsewhere, make):
    model = make()
    there, here = elsewhere(methodcaller("solve"), model), model.solve()
    assert list(there.actions) == list(here.actions) and there.values == pytest.approx(here.values)
    assert elsewhere(methodcaller("solve"), model).value == pytest.approx(copy.deepcopy(here).value)  # now explored


def test_every_other_result(elsewhere):
    model = mdplang.loads(WAITING + "maximize reward", horizon=3)
    solution, timid = model.solve(), model.evaluate(lambda state: "wait(1)")
    assert elsewhere(methodcaller("gap"), timid).largest(1)[0].loss == pytest.approx(4)
    assert list(elsewhere(methodcaller("measures"), solution)["steps"].values) == pytest.approx([3])
    results = [solution.explain(), solution.state(0), model.run_once(), model.simulate(5), model.sweep({"pay": [1]})]
    assert elsewhere(str, results) == str(results)
    assert str(elsewhere(list, results)) == str(results)


def test_errors(elsewhere):
    with pytest.raises(mdplang.LimitError) as limit:
        elsewhere(methodcaller("solve", method="value-iteration", max_iterations=3), mdplang.load("forest"))
    assert limit.value.partial.lower <= 26.244 <= limit.value.partial.upper and limit.value.hint
    for kind, wrong in [
        (mdplang.ModelError, partial(mdplang.loads, "state x: 0..")),
        (mdplang.UsageError, partial(mdplang.load, "gambler", gaol=3)),  # whose notes and hint are added later
    ]:
        with pytest.raises(kind) as here:
            wrong()
        with pytest.raises(kind) as there:
            elsewhere(wrong)
        assert str(there.value) == str(here.value) == str(pickle.loads(pickle.dumps(here.value)))
