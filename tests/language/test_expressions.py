"""Operators and functions. Each is computed twice: while translating, and by machine code from the state."""

import math

import numpy as np
import pytest

from mdplang.frontends.language import constant_value
from mdplang.support.diagnostics import ModelError
from tests.language.models import program, values

DEFINITIONS = """
enum Sky: sun, rain, snow
let rows = [[1], [2, 3], [], [4, 5, 6]]
let roads = {sun: [rain, snow], rain: [sun], snow: []}
let costs = {sun: {0: 1.5, 1: 2}, rain: {1: 4, 0: 3}, snow: {0: 5, 1: 6}}
let plan = ["S.#", ".#G"]
let twice(n) = 2 * n
let apply_rule(xs, n) = [twice(item) + n for item in xs]
"""

# Each expression, and its values at x = 0, 1, 2, 3.
CASES = {
    "2 + 3 * x ** 2": lambda x: 2 + 3 * x**2,
    "-x ** 2": lambda x: -(x**2),
    "2 ** x ** 2": lambda x: 2 ** (x**2),
    "2.0 ** -x": lambda x: 2.0**-x,
    "x ** 0.5": math.sqrt,
    "0 ** x": lambda x: 0**x,
    "(-2) ** (60 + x)": lambda x: (-2) ** (60 + x),
    "10 - x - 1": lambda x: 9 - x,
    "12 / (x + 1) / 2": lambda x: 6 / (x + 1),
    "(x - 2) // 2 + (x - 2) % 2 / 10": lambda x: (x - 2) // 2 + (x - 2) % 2 / 10,
    "x // -2 + x % -3 / 10": lambda x: x // -2 + x % -3 / 10,
    "(x - 1.5) // 0.7 + (x - 1.5) % 0.7": lambda x: (x - 1.5) // 0.7 + (x - 1.5) % 0.7,
    "x // 0.1": lambda x: x // 0.1,
    "x % inf + x // inf": lambda x: x % math.inf + x // math.inf,
    "1_000 * x + .5 + 1. + 1e1": lambda x: 1000 * x + 11.5,
    "0 < x <= 2": lambda x: 0 < x <= 2,
    "not x == 1 or x == 1 and false": lambda x: x != 1,
    "(x > 0) + (x > 1) * true": lambda x: (x > 0) + (x > 1),
    "1 if x == 0 else 2 if x == 1 else 3": [1, 2, 3, 3],
    "6 / x if x > 0 else -1": [-1, 6, 3, 2],
    "x == 0 or 6 / x > 2": [1, 1, 1, 0],
    "x > 0 and 6 / x > 2": [0, 1, 1, 0],
    "0 < x < 6 / x": [0, 1, 1, 0],
    "x + 1 in 1 + 1..2 + 1": [0, 1, 1, 0],
    "x / 2 not in 0..1": [0, 1, 0, 1],
    "len(2..x)": [0, 0, 1, 2],
    "x * 0.1 == 0.3": [0, 0, 0, 0],
    "round(x + 0.5)": [0, 2, 2, 4],
    "floor(-x / 2) + 10 * ceil(x / 2)": lambda x: math.floor(-x / 2) + 10 * math.ceil(x / 2),
    "abs(x - 2) + 10 * sign(x - 1.0)": [-8, 1, 10, 11],
    "clamp(x, 0.5, 2)": [0.5, 1, 2, 2],
    "sqrt(x) + exp(x) + sin(pi * x / 4) + cos(x)": lambda x: x**0.5 + np.exp(x) + np.sin(np.pi * x / 4) + np.cos(x),
    "log(x)": [-math.inf, 0, math.log(2), math.log(3)],
    "min(x, 2, inf) + max(-inf, x)": [0, 2, 4, 5],
    "min([inf, x]) + max([-inf, x])": [0, 2, 4, 6],
    "([5, 6] + [x, 8])[x]": [5, 6, 2, 8],
    "([0] * 2 + 2 * [7])[x]": [0, 0, 7, 7],
    "sum([5, 6, 7, 8][1..x])": [0, 6, 13, 21],
    "[5, 6, 7, 8, 9][x..x + 1] == [6, 7]": [0, 1, 0, 0],
    "[x, 1] != [1]": [1, 1, 1, 1],
    "sorted([2, x, 1])[1]": [1, 1, 2, 2],
    "sorted([[2, 0], [x, 1]])[0][1]": [1, 1, 0, 0],
    "max([[2, 0], [x, 1]])[1]": [0, 0, 1, 1],
    "min([abs(x - i), i] for i in [1, 3])[1]": [1, 1, 1, 3],
    "(x, 1) in [(0, 1), (2, 1)] and x in (0, 1,)": [1, 0, 0, 0],
    "[1, -2, 3.5, 4e1, 5, 6, 7, 008,][x] + 7 // [1, 2, 3, 4, 5, 6, 7, 8][x]": [8, 1, 5.5, 41],
    "index([3, 1, 0, 2, 1], x)": [2, 1, 3, 0],
    "index([i for i in 0..5 if i != x], 4)": [3, 3, 3, 3],
    "nearest([0.4, 2.5, 1.1], x)": [0.4, 1.1, 2.5, 2.5],
    "nearest(1..2, x + 0.2)": [1, 1, 2, 2],
    "product(i for i in 1..x)": [1, 1, 2, 6],
    "sum(i * j for i in 0..x for j in 0..i if j != 1)": [0, 0, 4, 19],
    "sum(6 / i for i in 0..x if i > 0)": [0, 6, 9, 11],
    "all(i < 2 for i in 1..x) + 2 * any(i == 3 for i in 0..x)": [1, 1, 0, 2],
    "all(i < x and [1, 1, 1][i] == 1 for i in 0..5)": [0, 0, 0, 0],
    "max(i % 3 for i in 0..x)": [0, 1, 2, 2],
    "len(rows[x]) + sum(rows[x])": [2, 7, 0, 18],
    "rows[x][len(rows[x]) - 1] if x != 2 else 0": [1, 3, 0, 6],
    "len(roads[Sky[x % 3]]) + (rain in roads[Sky[x % 3]])": [3, 1, 0, 3],
    "costs[Sky[x % 3]][x % 2]": [1.5, 4, 5, 2],
    "sum(costs[sky][x % 2] for sky in costs)": [9.5, 12, 9.5, 12],
    "{0.5: 1, 1.5: 2}[x % 2 + 0.5] + {true: 10, false: 20}[x > 1]": [21, 22, 11, 12],
    "{i * i: i for i in 0..50}[x * x]": [0, 1, 2, 3],
    "{[i, j]: i - j for i in 0..3 for j in 0..1}[[x, 1]]": [-1, 0, 1, 2],
    "x * 10 ** 9 in {10 ** 9: 0, 3 * 10 ** 9: 0}": [0, 1, 0, 1],
    "plan[x % 2][x % 3] == '#'": [0, 1, 1, 0],
    'plan[x // 2][x % 3] in "SG"': [1, 0, 1, 0],
    'len(plan[0]) + sum(cell == "." for cell in plan[x % 2]) + index(plan[1], "G")': [6, 6, 6, 6],
    'Sky[x % 3] == "rain"': [0, 1, 0, 0],
    "sum(apply_rule([1, x], x))": [2, 6, 10, 14],
    "reversed([x, 5, 7, 2 * x])[x] + reversed(1..4)[x]": [4, 10, 7, 4],
    "linspace(0, 1, 5)[x]": [0, 0.25, 0.5, 0.75],
}


@pytest.mark.parametrize("text", CASES)
def test_folding_and_machine_code_are_right(text):
    expected = [float(value) for value in (map(CASES[text], range(4)) if callable(CASES[text]) else CASES[text])]
    folded = program(f"{DEFINITIONS}\nparam all_four = [{text} for x in 0..3]\nmaximize reward").parameters["all_four"]
    assert list(map(float, folded)) == pytest.approx(expected, rel=1e-14)
    assert values(text, DEFINITIONS + "state x: 0..3") == pytest.approx(dict(enumerate(expected)), rel=1e-14)


@pytest.mark.parametrize("n", [1, 32, 33, 512, 513, 3000])
def test_lists_mean_the_same_at_every_length(n):
    declarations = f"state x: 0..3\nlet n = {n}\nlet squares = [i * i for i in 0..n - 1]"
    parts = {
        "sum(squares) + squares[(n - 1) * x // 3]": lambda x: sum(i * i for i in range(n)) + ((n - 1) * x // 3) ** 2,
        "len([s for s in squares if s % 4 == x])": lambda x: sum(i * i % 4 == x for i in range(n)),
        "max((i + x) % 7 - i / n for i in 1..n)": lambda x: max((i + x) % 7 - i / n for i in range(1, n + 1)),
        "[i + x for i in 1..n][n - 1] + (x in squares)": lambda x: n + x + (x < min(n, 2)),
        "sum(sum(j for j in 0..x) for i in 1..n)": lambda x: n * x * (x + 1) // 2,
        "[[i, x] for i in 1..n][x % n][0]": lambda x: x % n + 1,
    }
    for text, function in parts.items():
        assert values(text, declarations) == pytest.approx({x: function(x) for x in range(4)}), text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 / (x - 3)", "division by zero"),
        ("1 // (x - 3)", "division by zero"),
        ("1.0 % (x - 3)", "division by zero"),
        ("2 ** (2 - x)", "negative power"),
        ("(2 - x) ** 0.5", "not a real number"),
        ("sqrt(2 - x)", "not a real number"),
        ("log(2 - x)", "not a real number"),
        ("2 ** (60 + x)", "overflows"),
        ("9223372036854775805 + x", "overflows"),
        ("-9223372036854775806 - x", "overflows"),
        ("4000000000000000000 * x", "overflows"),
        ("product(1..18 + x)", "overflows"),
        ("sum(x * 4 * 10 ** 15 for i in 1..1000)", "overflows"),
        ("floor(4e18 * x)", "64-bit"),
        ("[1, 2, 3][x]", "out of range"),
        ("[1, 2, 3][2 - x]", "out of range"),
        ("sum([1, 2, 3][1..x])", "out of range"),
        ("sum([1, 2, 3][i] for i in 0..x)", "out of range"),
        ("sum(1 / (i + x - 1003) for i in 1..1000)", "division by zero"),
        ("{0: 1, 1: 1, 2: 1}[x]", "no key 3"),
        ("{x: 1, 3: 2}[3]", "key twice"),
        ("index([0, 1, 2], x)", "not in the list"),
        ("max(x..2)", "empty"),
        ("clamp(1, x, 2)", "nothing lies between"),
    ],
)
def test_faults_arise_only_where_they_should(text, message):
    values(text, "state x: 0..2")
    with pytest.raises(ModelError, match=message):
        values(text)
    with pytest.raises(ModelError, match=message):
        constant_value(f"[{text} for x in [3]]")


def test_tauchen_agrees_with_quantecon():
    chain = pytest.importorskip("quantecon").tauchen(7, 0.9, 0.1)
    assert constant_value("tauchen_grid(7, 0.9, 0.1)") == pytest.approx(chain.state_values)
    assert np.array(constant_value("tauchen_matrix(7, 0.9, 0.1)")) == pytest.approx(chain.P, abs=1e-14)


def test_csv_gives_columns_and_rows(tmp_path):
    (tmp_path / "towns.csv").write_text("town,price\nAyr,1.5\nEly,2\n")
    (tmp_path / "matrix.csv").write_text("0.5,0.5\n0,1\n")
    text = """
        param prices = csv("towns.csv", "price")
        param towns = csv("towns.csv")
        param matrix = csv("matrix.csv")
        maximize reward
    """
    assert program(text, tmp_path).parameters == {
        "prices": [1.5, 2],
        "towns": [["Ayr", 1.5], ["Ely", 2]],
        "matrix": [[0.5, 0.5], [0, 1]],
    }
