import itertools

import numpy as np
import pytest

from mdplang.analysis.sweeps import Change, Point, SweepData

sweep_picture = pytest.importorskip("mdplang.output.pictures.sweeps").sweep_picture
pytestmark = pytest.mark.filterwarnings("error")


def drawn(point, **varied):
    """`point` gives the fields of a point from its parameters."""
    settings = [dict(zip(varied, values, strict=True)) for values in itertools.product(*varied.values())]
    picture = sweep_picture(SweepData("m", "total reward", varied, [Point(s, **point(**s)) for s in settings]), "m")
    picture.render("svg")
    return picture


def test_changes_failures_and_infinities_are_marked():
    def point(a):
        if a == 4:
            return {"error": "broken"}
        return {"value": np.inf if a == 5 else 10.0 * a, "changes": {"a": Change(1)} if a == 2 else {}}

    picture = drawn(point, a=range(6))
    marked = {line.get_marker(): list(line.get_xdata()) for line in picture.axes[0].lines}
    assert (marked["D"], marked["^"]) == ([2], [5])
    assert picture.axes[0].collections[-1].get_segments()[0][:, 0].tolist() == [4, 4]
    assert "1 failed" in picture.caption


def test_the_longest_parameter_runs_across_and_others_give_curves_and_panels():
    picture = drawn(lambda a, b, c: {"value": a + 10 * b + 100 * (c == "$y")}, a=range(5), c=["x", "$y"], b=[1, 2, 3])
    assert [panel.get_title("left") for panel in picture.axes] == ["c=x", "c=$y"]
    assert [list(line.get_ydata()) for line in picture.axes[1].lines] == [
        [100 + 10 * b + a for a in range(5)] for b in (1, 2, 3)
    ]


def test_a_heat_map_has_a_border_where_the_policy_changes():
    picture = drawn(
        lambda a, b: {"value": a * b, "changes": {"a": Change(1)} if a == 3 else {}}, b=range(8), a=range(9)
    )
    (panel,) = picture.axes
    assert {text.get_position(): text.get_text() for text in panel.texts}[8, 7] == "56"
    assert {x for segment in panel.collections[-1].get_segments() for x, _ in segment} == {2.5}


def test_measures_get_panels():
    _, measure = drawn(lambda a: {"value": 0.0, "measures": {"waste": a / 2}}, a=[2, 4]).axes
    assert (measure.get_ylabel(), list(measure.lines[0].get_ydata())) == ("waste", [1, 2])


def test_without_a_single_value_the_changes_are_counted():
    picture = drawn(lambda a: {"changes": {"a": Change(7)} if a else {}}, a=[False, True])
    assert list(picture.axes[0].lines[0].get_ydata()) == [0, 7]


@pytest.mark.parametrize("varied", [{"a": [[1, 2]]}, {"a": range(8), "b": range(8)}])
def test_every_point_may_fail(varied):
    assert "failed" in drawn(lambda **_: {"error": "broken"}, **varied).caption
