import json

import numpy as np
import pandas
import pytest

import mdplang

NAN = np.nan

CLASHING = """
state stock: 0..2 = 0
action buy(Stock in 0..2, probability in [0.1, 1/3], value in ["=a", "b"], xs[2] in -1..0) when Stock != stock:
    stock' = Stock
    reward Stock + probability + xs[0] - xs[1] + (1 if value == "=a" else 0)
action rest(Time in 1..2) when stock == 2:
    reward 5 * Time
maximize reward
discount 0.5
"""


def test_putermans_inventory():
    solution = mdplang.load("inventory").solve()
    values = [[67 / 16, 2, 0], [NAN, 25 / 4, 5], [NAN, 10, 6], [NAN, 21 / 2, 5]]
    np.testing.assert_allclose(solution.array("value"), values)
    np.testing.assert_array_equal(solution.array("units"), [[3, 2, 0], *[[NAN, 0, 0]] * 3])
    actions = solution.array("action")
    assert actions[0, 1].arguments == (2,) and np.isnan(actions[1, 0])
    with pytest.raises(mdplang.UsageError, match="did you mean `units`"):
        solution.array("unit")
    with pytest.raises(mdplang.UsageError, match="each of the 4 states"):
        solution.array([1, 2])


def test_axes_follow_the_declarations(life):
    solution = life.solve()
    data = solution.to_xarray()
    assert data["value"].dims == ("wealth", "sky", "time") and data["value"].shape == (7, 2, 4)
    frame = solution.to_pandas()
    assert int(data["value"].count()) == len(frame)
    for row in frame.itertuples():
        cell = data.sel(wealth=row.wealth, sky=row.sky, time=row.time)
        assert (cell["value"], cell["action"], cell["kept"]) == (row.value, row.action, row.kept)
    last = data.sel(time=3, sky="dry", wealth=2)
    assert last["held"] == 2 and last["bequest"] == pytest.approx(float(last["kept"]) + 0.5)


def test_an_average_and_a_random_policy(machine):
    solution = machine("maximize average reward").evaluate("coin")
    np.testing.assert_array_equal(solution.array("effort"), [[NAN] * 3, [2] * 3])
    np.testing.assert_allclose(solution.array("down"), np.full((2, 3), 1 / 3), 1e-5)
    assert solution.array("bias")[0, 0] == solution.bias[solution.index(broken=False, noise=0)]
    np.testing.assert_allclose(solution.array(solution.distribution()), np.outer([2, 1], [1, 2, 1]) / 12, 1e-5)


def test_too_many_combinations():
    model = mdplang.loads("state xs[40]: 0..9 = 0\naction wait:\n    reward 1\nmaximize reward\ndiscount 0.5")
    with pytest.raises(mdplang.LimitError, match="too many combinations"):
        model.solve().array()


@pytest.mark.parametrize("policy", [None, "random"])
def test_parameters_named_like_other_columns(policy, tmp_path):
    model = mdplang.loads(CLASHING)
    solution = model.evaluate(policy) if policy else model.solve()
    frame = solution.to_pandas()
    assert list(frame)[-6:] == ["action.Stock", "action.probability", "action.value", "xs[0]", "xs[1]", "action.Time"]
    solution.save(tmp_path / "p.csv")
    assert model.evaluate(tmp_path / "p.csv").value == pytest.approx(solution.value)
    if policy is None:
        assert frame.iloc[0].tolist()[-6:-1] == [2, 1 / 3, "=a", 0, -1]
        assert pandas.read_csv(tmp_path / "p.csv")["xs[1]"][0] == -1
        solution.save(tmp_path / "p.json")
        first = json.loads((tmp_path / "p.json").read_text())[0]
        assert (first["action.probability"], first["action.Time"]) == (1 / 3, None)
        assert solution.array("Time")[2] == 2 and solution.array("action.value")[0] == "=a"
        assert np.isnan(solution.array("action.value")[2])
        assert "action.value" in solution.to_xarray()


def test_an_edit_to_a_parameter_alone_is_not_lost(tmp_path):
    model, path = mdplang.load("inventory"), tmp_path / "p.csv"
    frame = model.solve().to_pandas()
    frame.loc[0, "units"] = 1
    frame.to_csv(path, index=False)
    with pytest.raises(mdplang.ModelError, match=r"`units` is 1, but the action is `order\(3\)`"):
        model.evaluate(path)
