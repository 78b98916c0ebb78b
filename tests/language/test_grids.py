"""A grid variable equals the constant that it is shown as. Each truth is worked out with exact fractions."""

import operator
from fractions import Fraction

import pytest

import mdplang
from mdplang.support.diagnostics import ModelError
from tests.language.models import steps, values

TENTHS = [Fraction(n, 10) for n in range(-3, 11)]
GRIDS = ["linspace(-0.3, 1, 14)", "[0.1 * i - 0.3 for i in 0..13]", "[1 - 0.1 * i for i in 0..13]"]
RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def in_tenths(found):
    return {Fraction(round(point * 10), 10): value for point, value in found.items()}


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("sign", RELATIONS)
def test_every_relation_with_every_point(grid, sign):
    holds = getattr(operator, RELATIONS[sign])
    bits = " + ".join(
        f"{2**at} * (p {sign} {float(c)}) + {2 ** (at + 20)} * ({float(c)} {sign} p)" for at, c in enumerate(TENTHS)
    )
    expected = {
        p: sum(2**at * holds(p, c) + 2 ** (at + 20) * holds(c, p) for at, c in enumerate(TENTHS)) for p in TENTHS
    }
    assert in_tenths(values(bits, f"state p: {grid}")) == expected


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(
    "test",
    [
        "p == 0.1 * 7",
        "p == target",
        "is_target(p)",
        "p in [0.7]",
        "p in targets",
        "0.7 in [p]",
        "[p, 1] == [0.7, 1]",
        "0.7 <= p <= 0.7",
        "p + 0.1 == 0.8",
        "p <= 0.7 and clamp(1, p, 0.7) == p",
        "p * 10 in 7..7",
        "index([i / 10 for i in -3..10], p) == 10",
        "{i / 10: i for i in -3..10}[p] == 7",
        "{[i / 10, 0]: i for i in -3..10}[[p, 0]] == 7",
        "any(p == t for t in targets)",
    ],
)
def test_ways_to_ask_for_one_point(grid, test):
    declarations = f"state p: {grid}\nparam target = 0.7\nlet targets = [0.7, 0.75]\nlet is_target(a) = a == 0.7"
    assert in_tenths(values(test, declarations)) == {p: p == Fraction(7, 10) for p in TENTHS}


def test_arrays_and_two_grids():
    declarations = "state ps[2]: [0.1 * i for i in 6..7]\nstate q: [0.6, 0.7]\nstate at: 0..1"
    for (ps, q, at), found in values("(ps[at] == 0.7) + 2 * (ps[0] == q) + 4 * (max(ps) <= 0.6)", declarations).items():
        assert found == (ps[at] > 0.65) + 2 * (abs(ps[0] - q) < 0.05) + 4 * (max(ps) < 0.65)


@pytest.mark.parametrize(("assignment", "chance"), [("= 0.7", 1), ("+= 0.7", 1), ("~ uniform([0.3, 0.7])", 0.5)])
def test_next_values(assignment, chance):
    found = steps("state p: [0.1 * i for i in 0..10] = 0\nterminal when p > 0", f"p' {assignment}\nreward p' == 0.7")
    assert found[0][0] == chance


def test_the_goal_is_a_point():
    text = "state p: linspace(0, 1, 11) = 0\naction up: p' = min(p + 0.1, 1)\nmaximize probability of p == 0.7"
    assert mdplang.loads(text).solve().value == 1


@pytest.mark.parametrize(
    "test", ["p == 0.3333", "p == 0.333333333333", "p == 1 / 3", "0 < p <= 0.3333", "p in [0.3333]"]
)
def test_a_point_as_reports_shorten_it(test):
    assert list(values(test, "state p: [0, 1 / 3, 1]").values()) == [0, 1, 0]


@pytest.mark.parametrize(
    ("grid", "test"),
    [("[0, 1e-18, 1]", "p > 0"), ("[1 - 1e-15, 1, 2]", "p >= 1"), ("[0.4, 0.50004, 1]", "p > 0.5")],
)
def test_close_numbers_stay_apart(grid, test):
    assert list(values(test, f"state p: {grid}").values()) == [0, 1, 1]


def test_other_reals_are_compared_exactly():
    assert values("(x * 0.1 == 0.3) + (p < 0)", "state x: 2..3 = 3\nstate p: [0.1, 0.2] = 0.1") == {(3, 0.1): 0}


@pytest.mark.parametrize(
    "test",
    [
        "p == 0.75",
        "0.75 != p",
        "p == 3 / 4",
        "p == -0.1",
        "p == off",
        "p in [0.7, 0.75]",
        "ps[at] == 0.75",
        "ps == [0, 0.75]",
        "p' == 0.75",
    ],
)
def test_a_constant_off_the_grid_is_an_error(test):
    grid = "linspace(0, 1, 11) = 0"
    text = (
        f"state p: {grid}\nstate ps[2]: {grid}\nstate at: 0..1\nparam off = 0.75\ntransition: p' += 0.1\nreward {test}"
    )
    with pytest.raises(ModelError, match="`ps?` is never -?0"):
        steps(text, "nothing")
