"""What is drawn, read back from the figure."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import mdplang
from mdplang.support.files import bundled

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error")

from matplotlib.image import imread  # noqa: E402
from matplotlib.quiver import Quiver  # noqa: E402

COMPASS = """
state x: 0..{last}
state y: 0..{last}
action go(aim in ["left", "up", "right", "down"]):  # each name is a lie
    x' = clamp(x + {{"left": 1, "up": -1, "right": 0, "down": 0}}[aim], 0, {last})
    y' = clamp(y + {{"left": 0, "up": 0, "right": -1, "down": 1}}[aim], 0, {last})
cost 1
minimize cost until x == {last} // 2 and y == {last} // 2
"""
STUCK = """
state x: 0..5
state y: 0..{top}
action go when x > 1: x' = x + 1
action stay
cost 1
minimize cost until x == 5
"""


def legend(picture):
    return [text.get_text() for box in picture.legends for text in box.get_texts()]


def cells(panel):
    return {text.get_position(): text.get_text() for text in panel.texts}


def arrows(picture):
    found = [artist for artist in picture.axes[-1].collections if isinstance(artist, Quiver)]
    return {(x, y): (u, v) for q in found for x, y, u, v in zip(q.X, q.Y, q.U, q.V, strict=True)}


def lightness(colours):
    return np.asarray(colours)[..., :3] @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("name", sorted({path.stem for path in bundled("problems").glob("*.mdp")} - {"rocksample"}))
def test_every_problem_has_a_labelled_picture(name):
    """RockSample has more than two hidden values, so it has none."""
    picture = mdplang.load(name).solve().plot()
    picture.savefig(file := io.BytesIO(), dpi=72)
    pixels = imread(io.BytesIO(file.getvalue()))
    assert picture.axes[0].get_ylabel() and picture.axes[-1].get_xlabel()
    assert all(np.all(edge == 1) for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))  # nothing is cut off


def test_a_curve_has_the_values_and_the_regions():
    picture = mdplang.load("blackjack").solve().plot()
    (panel,) = picture.axes
    x, y = panel.lines[0].get_data()
    assert x.tolist() == list(range(16))
    assert y[8:] == pytest.approx([1.9 * 8, 1.9 * 9, 1.9 * 10, 0, 0, 0, 0, 0])
    bands = panel.images[0].get_array()[0]
    assert np.flatnonzero(np.any(bands[1:] != bands[:-1], axis=1)).tolist() == [7, 10]
    assert legend(picture) == ["draw", "pass", "the run has ended"]
    assert "where playing=true" in picture.caption


def test_a_map_has_each_value_in_its_cell_and_a_gap_for_the_wall():
    picture = mdplang.load("gridworld").solve().plot()
    written = cells(picture.axes[0])
    assert [written[place] for place in [(4, 3), (4, 2), (3, 3)]] == ["1.000", "−1.000", "0.860"]  # 0.9 - 0.04
    assert np.argwhere(picture.axes[1].images[0].get_array()[..., 3] == 0).tolist() == [[1, 1]]
    assert "not reached" in legend(picture)


def test_arrows_follow_what_actions_do_and_not_their_names():
    picture = mdplang.loads(COMPASS.format(last=4)).solve().plot()
    found = arrows(picture)
    assert [found[place] for place in [(0, 2), (4, 2), (2, 0), (2, 4)]] == [(1, 0), (-1, 0), (0, 1), (0, -1)]
    assert len(found) == 24
    assert "→ go(left)" in legend(picture)


def test_arrows_turn_with_the_axes():
    assert arrows(mdplang.loads(COMPASS.format(last=4)).solve().plot(axes="y,x"))[2, 0] == (0, 1)


def test_rows_count_downward():
    text = (
        COMPASS.format(last=4).replace(" x", " col").replace("(x", "(col").replace(" y", " row").replace("(y", "(row")
    )
    picture = mdplang.loads(text).solve().plot()
    assert picture.axes[-1].yaxis_inverted() and picture.axes[-1].get_ylabel() == "row"
    assert arrows(picture)[2, 0] == (0, -1)


def test_arrows_on_ice_where_slipping_is_as_likely_as_not():
    names = legend(mdplang.load("gridworld", slip=1 / 3).solve().plot())
    assert {"↑ move(up)", "← move(left)"} <= set(names)


def test_a_large_map_has_few_arrows_which_point_at_the_goal():
    picture = mdplang.loads(COMPASS.format(last=99)).solve().plot()
    found = arrows(picture)
    assert len(found) == 400 and "mean move" in picture.caption
    assert all((49 - x) * u + (49 - y) * v > 0 for (x, y), (u, v) in found.items())


@pytest.mark.parametrize("name", ["car_rental", "tandem", "pig"])
def test_no_arrows_for_what_is_not_a_move(name):
    assert not arrows(mdplang.load(name).solve().plot())


def test_arguments_are_those_that_sutton_and_barto_print():
    written = cells(mdplang.load("car_rental").solve().plot().axes[1])
    assert [written[place] for place in [(20, 0), (0, 20), (10, 10)]] == ["5", "−4", "0"]


def test_a_larger_argument_is_darker_whatever_the_order_declared():
    text = "state a: 0..9\nstate b: 0..9\naction set(n in [3, 9, 0, 7, 1, 8, 2, 6, 4, 5]): cost abs(n - a)\n"
    panel = mdplang.loads(text + "minimize cost\ndiscount 0.5").solve().plot().axes[1]
    assert np.all(np.diff(lightness(panel.images[0].get_array()[0])) < 0)


def test_each_argument_gets_a_panel():
    text = "state a: 0..4\nstate b: 0..4\naction ship(i in 0..4, j in 0..4): cost abs(i - a) + abs(j - b)\n"
    _, first, second = mdplang.loads(text + "minimize cost\ndiscount 0.5").solve().plot().axes
    assert (cells(first)[1, 3], cells(second)[1, 3]) == ("1", "3")


def test_an_action_keeps_its_colour_under_another_policy():
    model = mdplang.load("blackjack")
    pictures = model.solve().plot(), model.evaluate(lambda state: "pass" if state.total else "draw").plot()
    only_passing = model.at(total=9).evaluate(lambda state: "pass").plot(axes="total")
    colours = {
        tuple(picture.axes[0].images[0].get_array()[0][place])
        for picture, place in zip([*pictures, only_passing], [9, 3, 0], strict=True)
    }
    assert len(colours) == 1


def test_time_is_an_axis_with_puterman_s_values():
    values, policy = mdplang.load("inventory").solve().plot().axes
    assert (policy.get_xlabel(), policy.get_ylabel()) == ("time", "stock")
    assert [cells(policy)[time, 0] for time in range(3)] == ["3", "2", "0"]
    assert [cells(values)[2, stock] for stock in range(4)] == ["0.00", "5.00", "6.00", "5.00"]


def test_a_bool_gives_two_curves():
    picture = mdplang.load("secretary").solve().plot()
    time, value = picture.axes[0].lines[1].get_data()
    assert value[10:] == pytest.approx((time[10:] + 1) / 20)
    assert legend(picture)[:2] == ["best_so_far=false", "best_so_far=true"]


def test_a_gain_that_is_level_is_only_stated():
    picture = mdplang.load("queue").solve().plot()
    assert [panel.get_title("left") for panel in picture.axes] == ["Bias"]
    assert "gain is 19.42" in picture.caption


def test_a_gain_that_differs_is_drawn():
    gain, bias = mdplang.loads("state x: 0..3\naction stay: reward 2 * x\nmaximize average reward").solve().plot().axes
    assert gain.lines[0].get_ydata() == pytest.approx([0, 2, 4, 6])
    assert bias.get_title("left") == "Bias"


def test_infinite_values_are_marked_and_leave_the_scale_alone():
    curve = mdplang.loads(STUCK.format(top=0)).solve().plot()
    assert [line.get_xdata().tolist() for line in curve.axes[0].lines if line.get_marker() == "^"] == [[0, 1]]
    assert curve.axes[0].get_ylim()[1] < 4
    heat = mdplang.loads(STUCK.format(top=5)).solve().plot()
    assert [cells(heat.axes[0])[x, 0] for x in range(6)] == ["∞", "∞", "3", "2", "1", "0"]
    assert "value +∞" in legend(curve) and "value +∞" in legend(heat)


def test_words_get_bars():
    (panel,) = mdplang.load("racing").solve().plot().axes
    assert [label.get_text() for label in panel.get_xticklabels()] == ["cool", "warm", "overheated"]
    assert [bar.get_height() for bar in panel.patches] == pytest.approx([15.5, 14.5, 0], abs=1e-4)


def test_many_small_variables_are_ranked():
    values, policy = mdplang.load("sysadmin").solve().plot().axes
    assert np.all(np.diff(values.lines[0].get_ydata()) >= 0)
    assert sum(bar.get_width() for bar in policy.patches) == 2**6 - 1  # the computer just rebooted is up


def test_the_random_policy_has_no_policy_panel():
    assert len(mdplang.load("gridworld").evaluate("random").plot().axes) == 1


def test_arrays():
    P, R = np.array([np.eye(3), np.eye(3)]), np.array([[1.0, 0], [0, 2], [3, 0]])
    picture = mdplang.Model.from_arrays(P, R, discount=0.5).solve().plot()
    assert picture.axes[0].lines[0].get_ydata() == pytest.approx([2, 4, 6])
    assert legend(picture) == ["action 0", "action 1"]


def test_prism(tmp_path):
    (tmp_path / "walk.prism").write_text(
        "mdp module m x:[0..4] init 2; [a] x>0 & x<4 -> 0.5:(x'=x+1) + 0.5:(x'=x-1); endmodule"
    )
    (panel,) = mdplang.load(tmp_path / "walk.prism", property="Pmax=? [F x=4]").solve().plot().axes
    assert panel.get_ylabel() == "probability"
    assert panel.lines[0].get_ydata() == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=1e-5)


def test_a_long_curve_is_thinned_but_keeps_a_spike():
    text = "state x: 0..99999\naction stay: reward 1000 if x == 54321 else x / 1000\nmaximize reward\ndiscount 0.5"
    heights = mdplang.loads(text).solve().plot().axes[0].lines[0].get_ydata()
    assert len(heights) < 4_000 and heights.max() == pytest.approx(2000)


def test_convergence_stays_under_the_a_priori_bound():
    model = mdplang.loads("action a: reward 1\nmaximize reward\ndiscount 0.5")
    picture = model.solve(method="value-iteration", epsilon=1e-3, trace=True).plot_convergence()
    promise, bound, change, epsilon = (np.array(line.get_ydata()) for line in picture.axes[0].lines)
    assert change == pytest.approx(0.5 ** np.arange(len(change)))
    assert promise == pytest.approx(change) and bound == pytest.approx(change)  # here the theory is exact
    assert bound[-1] < epsilon[0] <= bound[-2]
    with pytest.raises(mdplang.UsageError, match="no convergence"):
        model.solve().plot_convergence()


@pytest.mark.parametrize("axes", ["w", "w,n", "n,w"])
def test_names_are_never_formulas_or_markup(axes):
    names = ["$\\frac{$", "_hidden", "<b>&amp;", "$x^2$"]
    listed = str(names).replace("'", '"')
    text = (
        f"state w: {listed}\nstate n: 0..9\naction _go(to in {listed}): reward to == w\nmaximize reward\ndiscount 0.5"
    )
    svg = ElementTree.fromstring(mdplang.loads(text).solve().plot(axes=axes).render("svg"))
    assert {*names, *(f"_go({name})" for name in names)} <= {node.text for node in svg.findall(".//{*}text")}


def test_files_are_reproducible(tmp_path):
    solution = mdplang.load("gridworld").solve()
    for suffix, magic in (".png", b"\x89PNG"), (".svg", b"<?xml"), (".PDF", b"%PDF"):
        for name in "ab":
            solution.plot(tmp_path / f"{name}{suffix}")
        assert (tmp_path / f"a{suffix}").read_bytes().startswith(magic)
        assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"b{suffix}").read_bytes()


def test_matplotlib_is_left_as_it_was(tmp_path):
    script = """
import sys, matplotlib, mdplang
before = list(dict.items(matplotlib.rcParams))  # reading them the usual way would choose a backend
mdplang.load("savings", points=30, levels=15).solve().plot(sys.argv[1])
assert "matplotlib.pyplot" not in sys.modules
assert list(dict.items(matplotlib.rcParams)) == before
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.svg"], check=True)


def test_no_arrows_for_wear_and_stock():
    picture = (
        mdplang.loads("""
state wear: 0..9 = 0
state spares: 0..5 = 0
action run(buy in [0, 2]):
    wear' = min(wear + 1, 9) if buy == 0 else wear
    spares' = min(spares + buy, 5)
    cost wear + buy
action swap when spares > 0:
    wear' = 0
    spares' = spares - 1
    cost 4
minimize average cost
""")
        .solve()
        .plot()
    )
    assert not arrows(picture)
