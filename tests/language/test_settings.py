"""A value from outside the model counts as it was meant, or is refused."""

import enum

import numpy as np
import pytest

import mdplang
from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import ModelError, UsageError

ONE_STATE = "state x: 0..1 = 0\nmaximize reward\n"
MODES = ONE_STATE + "enum Mode: fast, slow\nenum Sky: sunny, rainy\nlet usual = fast\naction wait\nhorizon 1\n"


@pytest.mark.parametrize("default", ["fast", '"fast"', "usual", "Mode[0]", "[fast] * 2", "{fast: 1}", "Mode"])
@pytest.mark.parametrize("given", [Written("fats"), Written('"fats"'), "fats", ["slow", "fats"], {"fats": 2}])
def test_a_param_of_an_enum_takes_no_other_string(default, given):
    with pytest.raises(UsageError, match="(?s)`mode` cannot be `fats`.*did you mean `fast`"):
        mdplang.loads(f"{MODES}param mode = {default}", mode=given)


def test_a_param_of_an_enum_takes_its_members():
    text = MODES + "param mode = fast\nreward 1 if mode == fast else 2"
    assert mdplang.loads(text, mode=Written("slow")).solve().value == 2
    assert mdplang.loads(text, mode=enum.Enum("Mode", {"FAST": "fast"}, type=str).FAST).solve().value == 1
    with pytest.raises(UsageError, match="cannot be `sunny`"):
        mdplang.loads(text, mode=Written("sunny"))


@pytest.mark.parametrize(
    "default", ['"plain"', '[fast, "plain"]', '{fast: "a", slow: "b"}[usual]', "1 if usual == fast else 2"]
)
def test_other_params_take_any_string(default):
    assert mdplang.loads(f"{MODES}param mode = {default}", mode="fats").parameters == {"mode": "fats"}


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ('sky == "suny"', "never `suny`"),
        ("sky in [fast]", "never `fast`"),
        ("sky < rainy", "ordered by spelling"),
        ("sum(s < rainy for s in Sky)", "ordered by spelling"),
    ],
)
def test_a_constant_of_an_enum_is_compared_as_a_variable_is(test, message):
    with pytest.raises(ModelError, match=message):
        mdplang.loads(f"{MODES}param sky = sunny\nreward {test}")


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("discount 1 / g", {"discount": 0.9}),
        ("let d = 1 / g\ndiscount d", {"discount": 0.9}),
        ("horizon g", {"horizon": 3}),
    ],
)
def test_an_option_does_not_overrule_a_param_that_is_set(line, option):
    model = mdplang.loads(f"{ONE_STATE}param g = 2\naction a: reward 1\n{line}", **option)
    assert model.solve().value == pytest.approx(option.get("horizon", 10))
    with pytest.raises(UsageError, match="`g` is set"):
        model.replace(g=4)
    with pytest.raises(UsageError, match="`g` is set"):
        model.sweep({"g": [3, 4]})


def test_at_does_not_overrule_a_param_of_the_same_command():
    text = "param first = 0\nstate x: 0..3 = first\naction a: reward x\nmaximize reward\nhorizon 1"
    with pytest.raises(UsageError, match="`first` is set"):
        mdplang.loads(text, first=Written("2"), at={"x": Written("3")})
    assert mdplang.loads(text, first=2).at(x=3).solve().value == 3


@pytest.mark.parametrize(
    ("lines", "option"),
    [
        ("let T = 5\nhorizon T\nreward T - time", {"horizon": 8}),
        ("let T = 5\nlet last = T - 1\nhorizon T + 1\nreward time == last", {"horizon": 8}),
        ("let prices = [1, 2]\nhorizon len(prices)\nreward prices[time]", {"horizon": 1}),
        ("let beta = 0.5\ndiscount beta\nreward 1 - beta", {"discount": 0.9}),
    ],
)
def test_an_option_does_not_replace_a_constant_that_is_used_elsewhere(lines, option):
    with pytest.raises(UsageError, match="also uses elsewhere"):
        mdplang.loads(f"{ONE_STATE}action wait\n{lines}", **option)


def test_an_option_replaces_a_constant_that_is_not():
    text = ONE_STATE + "let twice(n) = 2 * n\nlet T = 5\nhorizon twice(T)\naction a: reward twice(1)"
    assert mdplang.loads(text, horizon=3).solve().value == 6


def parameter(given):
    return mdplang.loads(ONE_STATE + "param v = 0\naction wait", v=given).parameters["v"]


def test_a_data_frame_is_its_rows():
    pandas = pytest.importorskip("pandas")
    assert parameter(pandas.DataFrame([[10, 20, 30]])) == [[10, 20, 30]]
    assert repr(parameter(pandas.DataFrame({"n": [1, 2], "p": [0.5, 1.0]}))) == "[[1, 0.5], [2, 1.0]]"
    assert parameter(pandas.Series([4, 5], index=[7, 8])) == [4, 5]


class Shelf:
    """Going through it gives its labels."""

    __len__, __iter__, __contains__ = (lambda self: 1), (lambda self: iter("a")), (lambda self, item: False)


@pytest.mark.parametrize("given", [Shelf(), {1, 2}, bytearray(b"ab"), None, [1j], np.array([0], "datetime64[ns]")])
def test_an_object_of_an_unknown_type_is_refused(given):
    with pytest.raises(ModelError, match="is not a value"):
        parameter(given)


def column(folder, data, call):
    (folder / "demand.csv").write_bytes(data)
    (folder / "model.mdp").write_text(f"{ONE_STATE}param v = {call}\naction wait")
    return mdplang.load(folder / "model.mdp").parameters["v"]


@pytest.mark.parametrize("call", ['csv("demand.csv", "demand")', 'csv("demand.csv")'])
@pytest.mark.parametrize(
    ("data", "line"),
    [
        (b"demand\n1\n\n3\n", 3),
        (b"demand\r\n1\r\n2\r\n \r\n3", 4),
        (b'demand\n1\n""\n3\n', 3),
        (b"demand,\n1,\n,\n3,\n", 3),
        (b"demand\n\n3\n", 2),
        (b"demand\nlow\n\nhigh\n", 3),
    ],
)
def test_a_blank_in_a_single_column_is_an_error_at_its_line(tmp_path, data, line, call):
    with pytest.raises(ModelError, match=f"demand.csv:{line}:1: error: a value is missing"):
        column(tmp_path, data, call)


@pytest.mark.parametrize(
    "data", [b"\ndemand\n1\n3\n\n \n", b"demand\r1\r3\r", b"demand\r\r\n1\r\r\n3\r\r\n", b"Sales\n\ndemand\n1\n3"]
)
def test_blank_lines_around_a_single_column_make_no_difference(tmp_path, data):
    assert column(tmp_path, data, 'csv("demand.csv", "demand")') == [1, 3]
