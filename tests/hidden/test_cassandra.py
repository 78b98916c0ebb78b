"""Cassandra's format: each way to write a line, errors, limits, damaged files, and exports read back."""

import json
import os
import random
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mdplang
from mdplang.cli import main
from mdplang.support.diagnostics import Error, ModelError, UsageError
from tests.hidden.oracle import tiny

PLAIN = """# A lamp that may be on.
discount: 0.5
values: reward
states: off on
actions: wait flip
observations: dark lit
start: 0.25 0.75
T: wait
1 0
0 1
T: flip
0.5 0.5
0.5 0.5
O: *
1.0 0.0
0.2 0.8
R: wait : on : * : * 4
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("cassandra") / "lamp.pomdp"

    def load(text, **options):
        path.write_bytes(text.encode())
        return mdplang.load(path, **options)

    return load


def dense(model):
    """The joint probabilities, the rewards and the start."""
    model = model.compile_hidden()
    first, target, observation, probability = model.outcomes
    joint = np.zeros((4, 2, 2))
    np.add.at(joint, (np.repeat(np.arange(4), np.diff(first)), target, observation), probability)
    return joint.reshape(2, 2, 2, 2), model.reward.reshape(2, 2), np.bincount(model.start.target, model.start[-1], 2)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("# A", "\ufeff# A"),
        ("discount: 0.5\nvalues: reward", "values : reward discount\t:5e-1"),
        ("wait\n1 0\n0 1", "wait identity"),
        ("wait\n1 0\n0 1", "* : * : * 0.5 T:0:0 1 0 T:wait:on:off 0 T : 0 : 1 : 1 +1"),
        ("flip\n0.5 0.5\n0.5 0.5", "flip uniform"),
        ("flip\n0.5 0.5\n0.5 0.5", "flip : * uniform # in a row"),
        ("flip\n0.5 0.5\n0.5 0.5", "flip : * 0.49999 0.49999"),
        ("O: *\n1.0 0.0\n0.2 0.8", "O: * uniform O: * : off 1 0 O: * : on : dark .2 O: * : 1 : 1 .8"),
        (": * : * 4", ": on 0 5"),
        (": * : * 4", "9 9 20 0"),
        ("R: wait", "R: * : * : * : * - 7 R: * : * : * : * 0 R: wait"),
    ],
)
def test_ways_to_write_one_model(load, old, new):
    joint, reward, start = dense(load(PLAIN.replace(old, new)))
    moves = np.stack([np.eye(2), np.full((2, 2), 0.5)], axis=1)
    assert joint == pytest.approx(moves[..., None] * np.array([[1, 0], [0.2, 0.8]]))
    assert reward == pytest.approx(np.array([[0, 0], [4, 0]]))
    assert start.tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("line", "on"),
    [("", 0.5), ("start: uniform", 0.5), ("start: on", 1), ("start: 0", 0), ("start: 0 1", 1)]
    + [("start include: on off", 0.5), ("start exclude: off", 1), ("start: .1 .9", 0.9)],
)
def test_starts_and_resets(load, line, on):
    joint, _, start = dense(load(PLAIN.replace("start: 0.25 0.75", line) + "T: flip : off reset"))
    assert start[1] == pytest.approx(on) == joint[0, 1, 1].sum()


def test_costs_and_options(load):
    costly = PLAIN.replace("reward", "cost").replace("wait : on", "* : on")
    assert load(costly, horizon=2).solve().value == pytest.approx(3 + 0.5 * 2)
    assert load(costly, horizon=2, discount=1, objective="maximize cost").solve().value == pytest.approx(6)
    assert load(PLAIN, at={"state": "on"}).solve().value == pytest.approx(8)
    with pytest.raises(UsageError, match="discount below 1, or a horizon"):
        load(PLAIN, discount=1).solve()


def test_a_file_without_observations_is_an_mdp(load):
    text = "discount: 0.5 states: 2 actions: 1 start: 0 T: 0 : * : 1 1 R: 0 0 2 9 6"
    assert load(text).solve().value == pytest.approx(2 + 6)


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("0.5\nvalues", "1.5\nvalues", 2, "cannot be 1.5"),
        ("reward", "profit", 3, "`reward` or `cost`"),
        ("off on", "on on", 4, "a new name"),
        ("off on", "1e9", 4, "from 1 to 1,000,000"),
        ("off on\nactions: wait flip", "1000000\nactions: 1000", 5, "more than 20,000,000"),
        ("0.25 0.75", "0.25 0.7", 7, "sum to 0.95"),
        ("start: 0.25 0.75", "start exclude: *", 7, "sum to 0"),
        ("T: flip", "T: flop", 11, "did you mean `flip`"),
        ("T: flip", "T: wait", 5, "no line gives .*`T: flip : off`"),
        ("0.2 0.8", "0.2 0.7", 14, "`O: wait : on` sum to 0.9"),
        ("0.2 0.8", "0.2", 17, "needs 2 numbers"),
        ("0.2 0.8", "0.2 0.8 0", 16, "too many numbers"),
        ("0.2 0.8", "-0.2 1.2", 16, "cannot be -0.2"),
        ("* 4", "* 1e999", 17, "cannot be 1e999"),
        ("* 4", "2 4", 17, "numbered 0 to 1"),
        ("observations: dark lit", "", 14, "`observations:` is missing"),
    ],
)
def test_errors_have_their_line(load, old, new, line, said):
    with pytest.raises(ModelError, match=said) as error:
        load(PLAIN.replace(old, new))
    assert error.value.span.line == line


def test_a_short_file_cannot_ask_for_much(load):
    with pytest.raises(Error, match="more than 20,000,000"):
        load("discount: 0.5 states: 1000000 actions: 1 T: * uniform")


WORDS = re.findall(r"[^\s:]+|:", PLAIN.partition("\n")[2])
SPARE = [
    *WORDS,
    "uniform",
    "identity",
    "reset",
    "include",
    "exclude",
    "-",
    "#",
    "nan",
    "1e308",
    "9" * 30,
    "é",
    "\0",
    "²",
]


@given(st.integers(0, 2**32))
def test_a_damaged_file_is_solved_or_refused(load, seed):
    dice = random.Random(seed)
    for _ in range(10):
        words = list(WORDS)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(words) + 1)
            words[at : at + dice.choice([0, 1, 1, 1, 2, 9])] = dice.choices(SPARE, k=dice.choice([0, 1, 1, 2]))
        try:
            solution = load(" ".join(words), horizon=2).solve()
        except Error as error:
            assert str(error)
        else:
            assert solution.lower is None or solution.lower <= solution.upper


@pytest.mark.parametrize("hide", [True, False])
@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 6))))
def test_an_export_keeps_the_value(tmp_path, capsys, seed, hide):
    model = tiny(seed)
    start = [(chance, (0, state[1]), None) for chance, state, _ in model.start]
    model = replace(model, start=start, final=model.final if not hide else dict.fromkeys(model.final, 0))
    (tmp_path / "a.mdp").write_text(model.text(3, hide))
    assert main(["export", str(tmp_path / "a.mdp"), "-o", str(tmp_path / "a.pomdp"), "--json"]) == 0
    command = json.loads(capsys.readouterr().out)["command"]
    assert main([*shlex.split(command)[1:], "--json"]) == 0
    value = model.optimum(3) if hide else mdplang.load(tmp_path / "a.mdp").solve().value
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(float(value), rel=2e-6, abs=1e-7)


def test_a_file_is_written_as_it_was_read(load, tmp_path):
    load(PLAIN).export(tmp_path / "again.pomdp")
    for ours, theirs in zip(dense(mdplang.load(tmp_path / "again.pomdp")), dense(load(PLAIN)), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-15)
    assert "states: off on\n" in (tmp_path / "again.pomdp").read_text()
    with pytest.raises(UsageError, match="hidden state"):
        load(PLAIN).export(tmp_path / "lamp.csv")
