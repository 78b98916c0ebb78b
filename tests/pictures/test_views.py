"""Which slice is shown."""

import numpy as np
import pytest

import mdplang
from mdplang.ir.overrides import Written
from mdplang.output.pictures import view as views
from mdplang.output.pictures.request import Request
from mdplang.output.pictures.view import View

SEVERAL = """
state idle: 0..9
state a: 0..9
state flag: bool
state b: [0.5, 2.0, 1.0, 1.5, 2.5, 3.0, 3.5, 4.0, 4.5]
state ws[2]: ["dry", "wet"]
action low: reward a + b < 6
action high: reward a + b >= 6
maximize reward
discount 0.5
"""


def view_of(model, axes=(), **fix):
    answer = model.solve().answer
    return View(answer, Request.of(answer.variables, axes, fix))


def titles(view):
    return [axis.title for axis in view.axes]


@pytest.fixture(scope="module")
def several():
    return mdplang.loads(SEVERAL)


def test_the_axes_are_the_variables_that_settle_the_action(several):
    view = view_of(several)
    assert titles(view) == ["a", "b"] and len(view.rows.states) == 90
    assert all(f"{name}=" in view.captions[0] for name in ("idle", "flag", "ws[0]", "ws[1]"))
    assert view.axes[1].centres.tolist() == [n / 2 for n in range(1, 10)]


def test_values_are_fixed_as_they_are_typed(several):
    view = view_of(several, "a", b=Written("1.1"), flag=Written("true"), ws=Written('[wet, "dry"]'), idle=Written("7"))
    assert view.captions == ["Shown where idle=7, flag=true, b=1, ws[0]=wet, ws[1]=dry."]
    states = [view.answer.compiled.states.values(state) for state in view.rows.states]
    assert sorted(states, key=str) == [
        {"idle": 7, "a": a, "flag": True, "b": 1, "ws": ["wet", "dry"]} for a in range(10)
    ]


def test_an_array_or_an_element_names_axes(several):
    assert titles(view_of(several, "ws")) == ["ws[0]", "ws[1]"]
    assert titles(view_of(several, ["ws[1]", "a"])) == ["ws[1]", "a"]


@pytest.mark.parametrize(
    "axes, fix, message",
    [
        ("flg", {}, "did you mean `flag`"),
        ("a,b,idle", {}, "one axis, or two"),
        ("a,a", {}, "one axis, or two"),
        ("a", {"a": 1}, "both an axis and fixed"),
        ((), {"a": 10}, "its domain is 0..9"),
        ((), {"b": 99.0}, "`b` cannot be 99"),
        ((), {"ws": ["dry"]}, "takes 2 values, not 1"),
        ((), {"ws": Written("[dry, wte]")}, "did you mean `wet`"),
    ],
)
def test_wrong_requests(several, axes, fix, message):
    with pytest.raises(mdplang.UsageError, match=message):
        view_of(several, axes, **fix)


def test_a_slice_that_is_never_reached():
    with pytest.raises(mdplang.UsageError, match="no state with pot=1 is reached"):
        view_of(mdplang.load("pig", goal=20), pot=1)


def test_a_column_that_is_never_reached_keeps_its_place():
    assert view_of(mdplang.load("pig", goal=20)).axes[1].centres[:3].tolist() == [0, 1, 2]


def test_times_are_thinned_and_keep_their_values(monkeypatch):
    monkeypatch.setattr(views, "MOST_TIMES", 10)
    view = view_of(mdplang.loads("state x: 0..2\naction a: reward x\nmaximize reward\nhorizon 100"))
    time, x = (axis.centres[axis.places] for axis in view.axes)
    assert set(time) == set(range(0, 100, 10)) and "10 of the 100 times" in view.captions[0]
    assert view.rows.values == pytest.approx(x * (100 - time))


@pytest.mark.parametrize("reward", ["x", "x + 0 * time"])
@pytest.mark.parametrize("time", [0, 4, 6])
def test_one_time(reward, time):
    view = view_of(
        mdplang.loads(f"state x: 0..2\naction a: reward {reward}\nmaximize reward\nhorizon 6"), "x", time=time
    )
    assert np.sort(view.rows.values) == pytest.approx(np.arange(3) * (6 - time))


def test_states_that_are_only_numbered_get_no_axis():
    assert not view_of(mdplang.load("garnet", states=500)).axes
    assert view_of(mdplang.load("forest", ages=500)).axes
