"""Several errors in one run, warnings, and hints for common mistakes."""

import pickle
import warnings
from pathlib import Path

import pytest

import mdplang
from mdplang.support.diagnostics import ModelError, ModelWarning

TOP = "state x: 0..10 = 0\ndiscount 0.9\nmaximize reward\n"
STEP = "action up:\n    x' = min(x + 2, 10)\n    reward x\n"

PROBLEMS = sorted((Path(__file__).parents[2] / "problems").glob("*.mdp"))


def error_of(text):
    with pytest.raises(ModelError) as caught:
        mdplang.loads(text).compile()
    return caught.value


@pytest.mark.parametrize(
    "text",
    [
        TOP + "action a:\n    x' = 1 2  #!\n    reward x\n    reward 3 x  #!\naction b when x = 1  #!\n",
        "param n 3  #!\nlet y = (1 +  #!\n" + TOP + "action a: reward x ^ 2  #!\n",
        '"""Text\nstate of the art\naction at once"""\nparam n 3  #!\n' + TOP + STEP,
        TOP + "action a:\n    if x > 1  #!\n        reward 1\n    else:\n        reward 2\n",
        TOP + 'action a:\n    x\' = y  #!\n    reward z  #!\n    reward y\n    reward x + "a"  #!\n',
        TOP + 'action a:\n    reward x + "a"  #!\n    x\' = 0.5  #!\n    reward typo  #!\n',
        TOP + 'action a:\n    let y = x + "a"  #!\n    reward y\n    x\' = y\n    reward not 3  #!\n',
        TOP + "action a:\n    y = 3  #!\n    reward y\n",
        TOP + "action a:\n    x' = 1\n    reward x' + typo  #!\n    x' = 2\n",
        TOP + "action a:\n    reward why  #!\n    let y = 1 2  #!\n    reward y + zed  #!\n",
        "param n 3  #!\nstat y: 0..n  #!\n" + TOP + "action a:\n    y' = n\n    reward typo  #!\n",
        TOP + "acton a:  #!\n    reward 1\naction b: reward typo  #!\npolicy p = a\n",
        TOP + "action a when typo  #!\naction b\npolicy p = a\n",
        "param n = 1\nparam n = 2  #!\n" + TOP + "action a: reward typo  #!\n",
        "param n = -1\nrequire n > 0  #!\nstate y: 0..n = 0\n" + TOP + STEP,
        "horizon typo  #!\nfinal reward time\n" + TOP + STEP,
        "state x: 0..9 = 0\nminimize cost until typo  #!\naction a: cost x + [1]  #!\n",
        "state x: 0..9 = 0\ntrack t = typo  #!\nminimize t\nsubject to t <= 1\ndiscount 0.9\naction a\n",
    ],
)
def test_each_marked_line_has_one_error_and_no_other_has(text):
    error = pickle.loads(pickle.dumps(error_of(text)))
    marked = [number for number, line in enumerate(text.splitlines(), 1) if "#!" in line]
    assert [each.span.line for each in error.errors] == marked
    assert str(error).count(": error: ") == len(marked) == 1 + len(error.others)


def test_at_most_twenty_errors():
    assert len(error_of(TOP + "".join(f"action a{n}: reward y{n}\n" for n in range(50))).errors) == 20
    assert len(error_of("param 1\n" * 50).errors) == 20


def test_errors_as_data(run):
    ran = run("check m.mdp --json", TOP + "action a:\n    reward why\n    reward zed\n")
    places = [(each["file"], each["line"], each["column"], each["length"]) for each in ran.json["errors"]]
    assert (ran.status, places) == (1, [("m.mdp", 5, 12, 3), ("m.mdp", 6, 12, 3)])


def test_a_notebook_shows_only_the_message():
    error = error_of(TOP + "action a: reward why\n")
    assert "\n".join(error._render_traceback_()) == str(error)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (TOP + "action a: x' ~ {0.8: x + 1, 0.2: x}\n", "each outcome first"),
        (TOP + "P(s2 | s1, a) = 0.3\n", "draw the next state"),
        ("import numpy as np\nx = np.zeros(3)\n", "not Python"),
        (TOP.replace("0..10", "[0, 10]") + STEP, "write `0..10`"),
        (TOP.replace("0..10 = 0", "[0, 10] = 5") + STEP, "write `0..10`"),
        (TOP + STEP + "track t = x\nrequire t <= 3\n", "subject to t <="),
    ],
)
def test_hints(text, hint):
    error = error_of(text)
    assert hint in error.hint
    assert not error.others


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("param gamma = 0.9\nhorizon 3\n" + TOP.replace("discount 0.9\n", "") + STEP, "add the line `discount gamma`"),
        (TOP + STEP + "    if x == 11: reward 5\n", "m.mdp:7:17: warning: this reward is never earned"),
        (TOP + STEP.replace("reward x", "reward x % 2"), "no reward is ever earned"),
        (TOP + STEP + "    if x == 3: reward 5\n", "m.mdp:7:16: warning: this reward is never earned"),
        (TOP + STEP + "terminal when x == 7: reward 5\n", "m.mdp:7:23: warning: this reward is never earned"),
        (TOP + STEP + "action odd when x == 3: reward 1\n", "`odd` is never available"),
        (TOP + STEP + "action far when x > 10: reward 1\n", "`far` is never available"),
        ("state x: 0..10 = 0\nmaximize probability of x == 3\naction up: x' = min(x + 2, 10)\n", "cannot be reached"),
    ],
)
def test_warnings(run, text, said):
    ran = run("solve m.mdp --json", text)
    assert (ran.status, ran.err.count("warning:")) == (0, 1)
    assert said in ran.err
    assert "warning" not in str(ran.json)


def test_what_a_parameter_or_an_option_rules_out_is_meant(run):
    switched = "param on = false\n" + TOP + STEP + "    if on and x > 1: reward 1\naction b when on\n"
    assert run("check m.mdp", switched).err == ""
    assert run("check m.mdp --at x=4", TOP + STEP + "action first when x == 0\n").err == ""


@pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.stem)
def test_bundled_problems_raise_no_warning(path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ModelWarning)
        model = mdplang.load(path)
        assert model.program.warnings == ()
        if path.stem != "yahtzee":  # too large to explore in a quick test
            model.compile_hidden() if model.has_hidden_state else model.compile()
