"""Text, declarations, statements and options, each against what it must mean."""

import math
import unicodedata
from textwrap import dedent

import pytest

import mdplang
from mdplang.cli.assignments import split_assignments
from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import ModelError, UsageError
from tests.language.models import choices, program, steps, values

CLIMB = """\
# a comment
state x: 0..2 = 0
action climb when x < 2:
    if x == 0:  # another
        reward (1 +
  2)

      # and a third
    x' = x + 1
terminal when x == 2: reward 10
maximize reward
"""


def value(text, **parameters):
    return mdplang.loads(dedent(text), **parameters).solve().value


@pytest.mark.parametrize(
    "text",
    [
        CLIMB,
        "\ufeff" + CLIMB,
        CLIMB.replace("\n", "\r\n"),
        CLIMB.replace("\n", "  \n"),
        CLIMB.replace("    ", "\t"),
        CLIMB.replace(" ", "\N{NO-BREAK SPACE}"),
        CLIMB.replace(" ", "\N{IDEOGRAPHIC SPACE}"),
        CLIMB.rstrip(),
        '"""Two\nlines."""\n' + CLIMB,
        "maximize reward\n" + CLIMB.removesuffix("maximize reward\n"),
    ],
)
def test_a_file_as_people_save_it(text, tmp_path):
    (path := tmp_path / "climb.mdp").write_bytes(text.encode())
    assert mdplang.load(path).solve().value == pytest.approx(13)


KEYWORDS = """param let enum state require start action when transition terminal final discount horizon policy until
    average probability of maximize minimize reward cost elif chance stop nothing track"""


@pytest.mark.parametrize(
    "word", [*KEYWORDS.split(), "點數", "ставка", "μ", "मूल्य", "orange", "iffy", "gamma", "time", "pi"]
)
def test_any_word_is_a_name(word):
    model = """
        state W: 0..1 = 0
        action W when W == 0:
            W' = W + 1
            chance:
                W + 1: reward W'
            cost W
            track W = W
        reward W' - W
        policy W = W
        maximize reward until W == 1
    """
    assert choices(model.replace("W", word))[0] == {word: (2, {1: 1})}
    local = "let W = [1]\nW[0] += 1\nW = W[0]\nif W > 0: W += 1\nW ~ {W: 1}\nreward W"
    assert steps("state x: 0..0", local.replace("W", word))[0][0] == 3


def test_names_are_the_same_however_accents_are_composed():
    assert values(unicodedata.normalize("NFD", "café"), "state café: 1..1") == {1: 1}


def test_domains():
    model = """
        enum Sky: sun, rain
        state a: bool = true
        state b: -2..-1 = -1
        state c: [0.3, 0.1] = 0.1 + 0.2
        state d: ["x y", "z"] = "x y"
        state e: Sky = rain
        state f[2]: [10, 5] = [5, 10]
        state g[0]: 0..1 = 0
        state h[2]: 0..1 = 1
        action wait: reward c == 0.3
    """
    state = (True, -1, 0.3, "x y", "rain", (5, 10), (1, 1))
    assert choices(model) == {state: {"wait": (1, {state: 1})}}


def test_variables_with_no_initial_value_start_everywhere_that_require_allows():
    found = choices("state x: 0..2\nstate y[2]: bool\nstate z: 0..1 = 1\nrequire x == sum(y)\naction wait")
    assert found.keys() == {(a + b, (a, b), 1) for a in (False, True) for b in (False, True)}


def test_initial_values_may_read_each_other_in_any_order():
    assert list(choices("state a: 0..9 = b + c\nstate b: 0..9 = 2 * c\nstate c: 1..2\naction wait")) == [
        (3, 2, 1),
        (6, 4, 2),
    ]


def test_a_measure_may_be_tracked_in_a_block_and_on_every_step():
    made = program("state x: 0..1\naction go: track moves = 1\ntrack level = x'\nmaximize reward")
    assert [name for step in (made.actions[0].step, made.transition) for name, _ in step.tracks] == ["moves", "level"]


def test_a_random_start_runs_on_the_initial_values():
    model = """
        state x: 0..9 = 2
        state y: 0..9 = 0
        start:
            x' ~ uniform(x..3)
            y' = x' + x
        terminal when true: reward 10 * x + y
        maximize reward
    """
    assert value(model) == pytest.approx((24 + 35) / 2)
    assert value(model, at={"x": 1, "y": 2}) == 12


def test_action_parameters():
    model = """
        enum Way: up, down
        state x: 0..2 = 2
        action ship(a in 1..x, b in a..2) when a + b != 3: reward 10 * a + b
        action keep(dice[2] in bool) when dice[0]: reward sum(dice)
        action move(way in Way, by in {up: [0.5], down: []}[way])
        action jump(to in [[0, 1], [2, 3]]): reward to[1]
        action never(n in 1..0)
    """
    assert {label: reward for label, (reward, _) in choices(model)[2].items()} == {
        "ship(1, 1)": 11,
        "ship(2, 2)": 22,
        "keep([true, false])": 1,
        "keep([true, true])": 2,
        "move(up, 0.5)": 0,
        "jump([0, 1])": 1,
        "jump([2, 3])": 3,
    }


def test_what_x_means_in_the_action_the_transition_and_the_reward():
    model = """
        state x: 0..9 = 1
        let double = 2 * x
        action go:
            x' = 2
            reward double + 10 * double'
        transition:
            x' = x + 1
            reward 100 * double + 1000 * double'
        reward 10000 * double + 100000 * double'
    """
    assert choices(model)[1] == {"go": (626442, {3: 1})}


def test_stop_skips_the_rest_and_the_transition_but_not_the_rewards_of_the_step():
    model = """
        state x: 0..9 = 1
        action sell:
            x' = 2
            chance:
                0.25: stop
                else: nothing
            reward 4
            x' += 1
        transition:
            reward 40
            x' = 1
        reward 100 * x'
    """
    assert choices(model)[1] == {"sell": (0.25 * 200 + 0.75 * 144, {None: 0.25, 1: 0.75})}


def test_a_next_value_need_be_in_its_domain_only_at_the_end():
    assert steps("state x: 0..1", "x' = x + 5\nx' = x' - 5")[1] == (0, {1: 1})
    assert steps("state x: [0.5, 1]", "x' = x + 5\nx' -= 5")[1] == (0, {1: 1})


def test_a_loop_may_set_an_element_that_a_later_line_changes():
    block = "for i in 0..2: ages'[i] = min(ages[i] + 1, 3)\nages'[0] = 0"
    assert steps("state ages[3]: 0..3 = 1", block)[1, 1, 1][1] == {(0, 2, 2): 1}


def test_a_copied_string_has_the_domain_of_its_new_variable():
    declarations = 'state a: ["x", "y"] = "x"\nstate b: ["x", "y", "z"] = "z"'
    assert steps(declarations, "b' = a\nreward b' == \"z\"")["x", "z"] == (0, {("x", "x"): 1})


def test_next_values_are_simultaneous():
    assert steps("state a: 0..1 = 0\nstate b: 0..1 = 1", "a' = b\nb' = a")[0, 1][1] == {(1, 0): 1}


def test_locals_change_from_inner_blocks_and_end_with_their_own():
    block = """
        let total = 0
        let seen = []
        for i in [1, 2, 3]:
            let square = i * i
            if i <= x:
                total += square
                seen = seen + [i]
        let square = 100
        reward total + square * len(seen)
    """
    assert {x: reward for x, (reward, _) in steps("state x: 0..3", block).items()} == {0: 0, 1: 101, 2: 205, 3: 314}


def test_an_arm_of_probability_zero_has_no_faults():
    block = "chance:\n    x / 2: x' = x - 1\n    1 - x / 2: x' = x + 1"
    assert steps("state x: 0..2", block) == {0: (0, {1: 1}), 1: (0, {0: 0.5, 2: 0.5}), 2: (0, {1: 1})}


def test_a_remainder_that_is_only_rounding_never_happens():
    block = "chance:\n" + "    0.1: nothing\n" * 10 + "    else: x' = 5"
    assert steps("state x: 0..0", block)[0][1] == pytest.approx({0: 1})


def test_minus_infinity_is_a_reward():
    assert values("-inf if x == 0 else 1", "state x: 0..1") == {0: -math.inf, 1: 1}
    assert steps("state x: 0..0", "n ~ uniform(0..1)\nreward max(log(n), -1) + min(n * 2 - inf, 0)")[0][0] == -math.inf


def test_the_first_terminal_wins_and_earns_no_step_reward():
    model = """
        state x: 0..1 = 1
        terminal when x > 0:
            die ~ uniform(1..6)
            reward die
            cost 1
        terminal when x == 1: reward 100
        reward 1000
        maximize reward
    """
    assert value(model) == pytest.approx(2.5)


TIMED = """
        param steps = 3
        state x: 0..9 = 0
        action go: reward 10 ** time
        transition:
            x' = x + time
        final cost x
        final reward 1000 * time
        maximize reward
        horizon steps
"""


def test_time_counts_the_decisions_made():
    assert value(TIMED) == pytest.approx(111 - 3 + 3000)
    assert value(TIMED, at={"time": 2}) == pytest.approx(100 - 2 + 3000)
    assert value(TIMED, horizon=0) == 0
    assert value(TIMED, horizon=1, discount=0.5) == pytest.approx(1 + 500)


def test_states_beyond_the_horizon_do_not_exist():
    assert value("state x: 0..2 = 0\naction go: x' = x + 1\nreward x'\nmaximize reward\nhorizon 2") == pytest.approx(3)


def test_costs_are_reported_as_costs():
    assert value("state x: 0..0 = 0\naction a: cost 2\naction b: cost 3\nminimize cost\ndiscount 0.5") == pytest.approx(
        4
    )


def test_the_goal_is_tested_before_terminal():
    model = "state x: 0..1 = 0\naction go: x' = 1\ncost 1\nterminal when x == 1: cost 5\n"
    assert value(model + "minimize cost until x == 1") == pytest.approx(1)
    assert value(model + "maximize probability of x == 1") == pytest.approx(1)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("0.5", 0.5),
        ("-inf", -math.inf),
        ("2 * other", 14),
        ("[1, 2]", [1, 2]),
        ("true", True),
        ("rain", "rain"),
        ("fog", "fog"),
        ("[fog, rain]", ["fog", "rain"]),
        ("{fog: 1}", {"fog": 1}),
    ],
)
def test_set(written, expected):
    made = program(
        "enum Sky: sun, rain\nparam p = 0\nparam other = 7\nmaximize reward", parameters={"p": Written(written)}
    )
    assert made.parameters["p"] == expected


def test_set_takes_a_file_name_as_it_is():
    made = program('param file = "a.csv"\nmaximize reward', parameters={"file": Written("data/b-2.csv")})
    assert made.parameters["file"] == "data/b-2.csv"


def test_at_keeps_the_other_initial_values():
    model = "enum S: sun, rain\nstate x: [0, 0.1] = 0\nstate ys[2]: 0..2\nstate sky: S\nstate z: 0..1 = 1\naction wait"
    assert list(choices(model, at=split_assignments("x=0.10000000001,ys=[0,2], sky=rain"))) == [
        (0.1, (0, 2), "rain", 1)
    ]


def test_an_option_does_not_replace_a_parameter_that_is_used_elsewhere():
    model = "param g = 0.5\nstate x: 0..0\naction wait: reward 1\nmaximize reward\ndiscount g\n"
    assert program(model, discount=0.9).objective.discount == 0.9
    with pytest.raises(UsageError, match="--set g="):
        program(model + "reward 1 - g", discount=0.9)


def test_a_parameter_may_rule_out_code_that_would_be_wrong():
    model = """
        param n = 0
        state xs[n]: 0..1 = 0
        state y: 0..1 = 0
        action go:
            y' = 1
            if n > 0: y' = xs[0]
            for i in 0..n - 1: xs'[i] = 1
            reward 1 / n if n > 0 else 5
    """
    assert choices(model)[0] == {"go": (5, {1: 1})}


def test_a_definition_is_a_fault_only_where_it_is_used():
    assert values("ratio if x > 0 else 0", "state x: 0..1\nlet ratio = 1 / x") == {0: 0, 1: 1}
    with pytest.raises(ModelError, match="division by zero"):
        values("ratio", "state x: 0..1\nlet ratio = 1 / x")


def test_policies():
    model = mdplang.loads(
        dedent("""
            enum Sky: sun, rain
            state sky: Sky = rain
            action sun: reward 1
            action order(n in 0..3, s in Sky): reward n
            policy rule = sun if sky == sun else order(1 + 1, sky)
            policy listed = {sun: sun, rain: order(3, sun)}[sky]
            maximize reward
            discount 0.5
        """)
    )
    assert [model.evaluate(name).value for name in model.policies] == pytest.approx([4, 6])
