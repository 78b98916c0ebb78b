"""Curves for a second variable, parameters' names, the user's own axes, and slices of the text report."""

import numpy as np
import pytest

import mdplang
from mdplang.cli import main

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error")

from matplotlib.figure import Figure  # noqa: E402

from tests.pictures.test_drawings import arrows, legend  # noqa: E402

# The best action is known: `amount` is a + b, and `on` is whether a > b.
MODEL = """
state a: 0..11
state b: 0..9
action pick(on in bool, amount in 0..20): reward (on == (a > b)) + (amount == a + b)
maximize reward
horizon 3
"""


@pytest.fixture(scope="module")
def solution():
    return mdplang.loads(MODEL).solve()


def titles(panels):
    return [panel.get_title("left") for panel in panels]


def test_a_bool_argument_has_a_panel_and_leaves_the_numbers_theirs(solution):
    picture = solution.plot(axes="a,b")
    assert titles(picture.axes) == ["Value", "Policy: pick(on, _)", "Policy: pick(_, amount)"]
    assert legend(picture) == ["on=false", "on=true"]
    image = picture.axes[1].images[0].get_array()
    assert np.array_equal((image != image[0, 0]).any(axis=2), np.arange(12) > np.arange(10)[:, None])
    assert titles(solution.plot(axes="a", fix={"b": 4}).axes) == titles(picture.axes)


@pytest.mark.parametrize(
    ("curves", "drawn"), [({"b": [7, 2]}, [2, 7]), ("b=0,1,3", [0, 1, 3]), ("b", [0, 2, 4, 7, 9])], ids=str
)
def test_a_curve_for_each_value(solution, curves, drawn):
    picture = solution.plot(curves=curves, show="amount")
    (panel,) = picture.axes
    assert legend(picture) == [f"b={b}" for b in drawn]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("a", "amount")
    assert [line.get_ydata().tolist() for line in panel.lines] == [list(range(b, b + 12)) for b in drawn]


def test_curves_by_time(solution):
    panel = solution.plot(axes="a", curves="time=0,2").axes[0]
    assert [set(line.get_ydata()) for line in panel.lines] == [{6}, {2}]
    assert legend(solution.plot(axes="a", curves="time", show="amount")) == ["time=0", "time=1", "time=2"]


@pytest.mark.parametrize("view", [{"axes": "a,b"}, {"axes": "a", "fix": {"b": 4}}, {"curves": "b"}], ids=str)
def test_drawing_in_the_users_axes(solution, view):
    figure = Figure()
    hosts = figure.subplots(1, 4)
    solution.plot(ax=hosts[:3], **view)
    assert titles(hosts) == ["Value", "Policy: pick(on, _)", "Policy: pick(_, amount)", ""]
    assert [host.get_xlabel() for host in hosts] == ["a", "a", "a", ""]
    assert solution.plot(ax=hosts[3], show="on", **view) is hosts[3]
    assert [text.get_text() for text in hosts[3].get_legend().get_texts()] == ["on=false", "on=true"]
    assert figure.get_size_inches().tolist() == Figure().get_size_inches().tolist()


def test_convergence_and_a_frontier_in_the_users_axes():
    text = "state x: bool = true\naction idle\naction work:\n    reward 1\n    track effort = 2\n"
    text += "maximize reward\ndiscount 0.5"
    model, (left, right) = mdplang.loads(text), Figure().subplots(1, 2)
    model.solve(method="value-iteration", trace=True).plot_convergence(ax=left)
    assert left.get_yscale() == "log" and left.lines and left.get_legend()
    model.frontier("effort", more=False).plot(ax=right)
    assert np.allclose(sorted(right.lines[0].get_xydata().tolist()), [[0, 0], [4, 2]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curves": "b", "axes": "a,b"}, "one axis"),
        ({"curves": "b", "fix": {"b": 1}}, "one axis"),
        ({"curves": {"b": range(9)}}, "at most 8"),
        ({"curves": "b=10"}, "cannot be 10"),
        ({"show": "amont"}, "no panel `amont`"),
        ({"ax": "a"}, "Matplotlib's Axes"),
        ({"ax": Figure().subplots()}, "panels are value, on, amount"),
    ],
)
def test_refusals(solution, options, message):
    with pytest.raises(mdplang.UsageError, match=message):
        solution.plot(**options)


@pytest.mark.parametrize(("names", "are_moves"), [(("x", "y"), True), (("first", "second"), False)])
def test_serving_two_queues_is_not_moving(names, are_moves):
    text = "state {0}: 0..5\nstate {1}: 0..5\naction one when {0} > 0: {0}' -= 1\naction two when {1} > 0: {1}' -= 1\n"
    model = mdplang.loads((text + "cost {0} + 2 * {1}\nminimize cost until {0} + {1} == 0").format(*names))
    assert bool(arrows(model.solve().plot())) == are_moves


def test_a_map_needs_no_particular_names():
    model = mdplang.loads("""
state place[2]: 0..4
action go(i in 0..1, by in [-1, 1]): place'[i] = clamp(place[i] + by, 0, 4)
cost 1
minimize cost until place == [2, 2]
""")
    assert arrows(model.solve().plot())[0, 2] == (1, 0)


def test_fix_slices_the_text_report(tmp_path, capsys):
    (path := tmp_path / "pick.mdp").write_text(MODEL)
    assert main(["solve", str(path), "--fix", "b=4,time=1"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["Shown", "where", "b=4,", "time=1."] in lines
    assert ["a", "3:", "pick(false,", "7)"] in lines and ["a", "11:", "pick(true,", "15)"] in lines
    assert ["value", *["4"] * 12] in [[word.split(".")[0] for word in line] for line in lines]
    assert main(["solve", str(path), "--fix", "b=4", "--json"]) == 2
