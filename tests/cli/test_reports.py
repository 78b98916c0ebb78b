import pytest

import mdplang
from mdplang.output.text.blocks import WIDTH
from mdplang.support.diagnostics import display_width
from mdplang.support.files import bundled


def following(lines, title, count):
    first = next(number for number, line in enumerate(lines) if line.startswith(title)) + 1
    return lines[first : first + count]


def test_one_variable_gives_rules(run):
    lines = run("solve blackjack").lines
    assert following(lines, "Policy", 2) == ["total 0..7: draw", "total 8..10: pass"]
    assert "action draw" in lines and any(line.startswith("value 17.3577") for line in lines)


def test_an_argument_that_follows_the_variable_is_a_formula(run):
    model = "state stock: 0..9\naction order(n in 0..9): cost abs(n - max(7 - stock, 0))\nminimize cost\ndiscount 0"
    assert following(run("solve m.mdp", model).lines, "Policy", 2) == [
        "stock 0..6: order(7 - stock)",
        "stock 7..9: order(0)",
    ]


def test_two_variables_give_grids_with_y_upward(run):
    lines = run("solve gridworld").lines
    assert following(lines, "Policy", 4) == [
        "y \\ x 1 2 3 4",
        "3 right right right -",
        "2 up up -",
        "1 up right up left",
    ]
    assert following(lines, "Values", 2)[1] == "3 0.6206 0.7340 0.8600 1.0000"


def test_y_runs_downward_where_the_action_down_raises_it(run):
    model = "state x: 0..1\nstate y: 0..1\naction down: y' = 1\nreward x + 2 * y\nmaximize reward\ndiscount 0"
    assert following(run("solve m.mdp", model).lines, "Values", 3)[1:] == ["0 0 1", "1 2 3"]


def test_times_with_the_same_policy_are_merged(run):
    assert following(run("solve secretary").lines, "Policy", 1)[0].split()[3] == "0..6"  # let 7 of 20 go by


def test_a_large_grid_of_thresholds_is_shown_row_by_row(run):
    model = "state a: 0..199\nstate b: 0..199\naction low: reward a - b\naction high\nmaximize reward\ndiscount 0"
    assert following(run("solve m.mdp", model).lines, "Policy", 3)[2] == "10 0..10: low 11..199: high"


def test_more_variables_give_the_first_rows_and_how_to_get_the_rest(run):
    assert "--output" in run("solve sysadmin").out
    assert sum(line.startswith("[") for line in run("solve sysadmin --rows 40").lines) == 40


def test_q_values_mark_the_best_and_ties(run):
    assert "9 12.4200 17.1000*" in run("solve blackjack --q").lines
    assert [line[:3] for line in run("solve gridworld --q").lines if line.endswith(" tie")] == ["1 1"]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("action go: reward 1\nmaximize reward", "loop through s=0"),
        ("action go:\n    cost 1\n    s' ~ uniform(1..2) if s == 0 else {s: 1}\nminimize cost until s == 2", "s=1"),
        ("action spin: cost -1\naction leave: s' = 2\nminimize cost until s == 2", "no policy attains"),
    ],
)
def test_an_infinite_value_is_explained(run, rest, words):
    text = " ".join(run("solve m.mdp", f"state s: 0..2 = 0\n{rest}").lines)
    assert words in text.partition("because")[2]


def test_an_average_shows_gain_and_bias(run):
    lines = run("solve queue").lines
    assert any(line.startswith("gain 19.4246") and line.endswith("per step") for line in lines)
    assert any(line.startswith("Bias") for line in lines)


@pytest.mark.parametrize("options", ["", "--q", "--rows 3", "--json"])
def test_names_cannot_drive_the_terminal(run, options):
    model = '"""\x1b[2J"""\nstate s: ["\x1b[31m", "\x9b\x07"]\naction go(to in ["\u202e", s]): s\' = s\nmaximize reward'
    ran = run(f"solve m.mdp {options}", model)
    assert ran.status == 0 and ran.out.replace("\n", "").isprintable()


def test_wide_characters_line_up(run):
    model = 'state 點數: ["晴れ", "b"]\naction 進む: reward 1\nmaximize reward\ndiscount 0.5'
    table = following(run("solve m.mdp --rows 2", model).out.splitlines(), "States", 3)
    assert len({display_width(line) for line in table}) == 1


@pytest.mark.parametrize(
    "name", ["car_rental", "gambler", "inventory", "maze", "perishable", "pig", "snakes", "tandem"]
)
def test_a_report_fits_a_page(run, name):
    ran = run(f"solve {bundled('problems') / name}.mdp")
    assert ran.status == 0 and len(ran.lines) < 70
    assert max(map(display_width, ran.out.splitlines())) <= WIDTH


def test_reals_in_actions_are_cut_short_but_stay_distinct(run):
    model = "state k: linspace(0, 1, 4) = 0\naction go(to in {}):\n    reward to\n    k' = 1 / 3\n"
    model += "discount 0.5\nmaximize reward\n"
    for command in "solve m.mdp --q", "explain m.mdp", "evaluate m.mdp --policy random --gap":
        lines = run(command, model.format("[1 / 3, 2 / 3]")).lines
        tables = "\n".join(line for line in lines if not line.startswith("action go"))
        assert "go(0.6667)" in tables and "0.333333333333" not in tables and "0.666666666667" not in tables
    assert "always go(0.66668)" in run("solve m.mdp", model.format("[2 / 3, 2 / 3 + 1e-5]")).lines


def test_a_third_variable_with_few_values_gets_a_policy_for_each(run):
    """Acting pays x - y if the sky is sunny, and -1 if not; a tie goes to `wait`."""
    model = """
enum Sky: sunny, rainy
state x: 0..4
state y: 0..4
state sky: Sky
action wait
action act: reward x - y if sky == sunny else -1
discount 0.5
maximize reward"""
    lines = run("solve m.mdp", model).lines
    sunny, rainy = (lines.index(f"Policy, where sky={sky}") for sky in ("sunny", "rainy"))
    assert "2 wait wait wait act act" in lines[sunny:rainy]
    assert lines[rainy + 1] == "always wait"


COUNTERS = """
state n[4]: 0..3 = 0
action add(i in 0..3):
    reward {}
    n'[i] = (n[i] + 1) % 4
maximize {}
"""


@pytest.mark.parametrize(("reward", "shown"), [("i", "always add(3)"), ("n[i] * (i + 1)", "... and more rows.")])
def test_a_large_report_looks_at_every_state_only_if_the_first_show_a_pattern(monkeypatch, reward, shown):
    monkeypatch.setattr("mdplang.output.text.solution.MANY_STATES", 0)
    monkeypatch.setattr("mdplang.output.text.solution.FIRST_STATES", 100)
    monkeypatch.setattr("mdplang.api.outlines.SMALL", 0)
    assert shown in str(mdplang.loads(COUNTERS.format(reward, "reward\ndiscount 0.9")).solve())


def test_a_large_report_leaves_out_the_bias_but_its_data_has_it(monkeypatch):
    monkeypatch.setattr("mdplang.solvers.objectives.BIAS_ENTRIES", 0)
    solution = mdplang.loads(COUNTERS.format("n[i] * (i + 1)", "average reward")).solve()
    assert "The bias is left out" in str(solution)
    assert solution.to_dict()["bias"] == solution.bias[0]


def test_a_tiny_value_is_not_listed_as_zero(run):
    model = """
state s: 0..2 = 0
action go:
    s' ~ {1: 3e-8, 2: 1 - 3e-8} if s == 0 else {2: 1}
    reward s
terminal when s == 2
maximize reward
"""
    assert "0 go 3e-08" in run("solve m.mdp --rows 2", model).lines


def test_shares_that_are_left_out_are_mentioned(run):
    model = "state s: 0..1 = 0\naction go:\n    reward 1\n    duration 2\n    s' = 1 - s\nmaximize reward\ndiscount 0.5"
    assert "The long-run shares are left out" in run("solve m.mdp --measures", model).out
