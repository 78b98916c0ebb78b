"""Properties that are more than one objective. The values are worked out by hand."""

import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdplang
from mdplang.cli import main
from tests.prism.models import load, models

KILN = """
mdp
module kiln
  heat : [0..2];
  [stoke] heat<2 -> 0.5 : (heat'=heat+1) + 0.5 : true;
  [bank] heat<2 -> 0.1 : (heat'=heat+1) + 0.9 : true;
  [rest] heat=2 -> true;
endmodule
rewards "heat" true : heat; endrewards
rewards "fuel" [stoke] true : 2; [bank] true : 1; endrewards
"""
FORK = """
dtmc
const double p;
module fork
  x : [0..3];
  [] x=0 -> p : (x'=1) + 1-p : (x'=2);
  [] x=2 -> 1/3 : (x'=0) + 1/3 : (x'=3) + 1/3 : true;
endmodule
rewards true : 0.1; endrewards
"""
CHOICE = """
mdp
module choice
  x : [0..3];
  [sure] x=0 -> (x'=1);
  [risk] x=0 -> 0.5 : (x'=2) + 0.5 : (x'=3);
  [wait] x=0 -> true;
  [] x=1 | x=2 -> (x'=3);
endmodule
rewards [sure] true : 3; [risk] true : 1; endrewards
"""
RACE = """
ctmc
module race
  x : [0..3];
  [] x=0 -> 1 : (x'=1);
  [go] x=0 -> 3 : (x'=2);
  [] x=2 -> 2 : (x'=3);
  [] x=3 -> 5 : (x'=2);
endmodule
rewards x=0 : 2; x=2 : 7; [go] true : 1; endrewards
"""
LONG = "dtmc module m x : [0..6000]; [] x<6000 -> 0.5 : (x'=x+1) + 0.5 : true; endmodule"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Pmax=? [G<=2 heat<2]", "0.99"),
        ("Pmin=? [G[1,2] heat=0]", "0.25"),
        ("Pmin=? [G heat<2]", "0"),
        ("Pmin=? [X heat=1]", "0.1"),
        ("Pmax=? [heat=0 & X X heat=2]", "0.25"),
        ("Pmax=? [heat=1 | !(F<=2 heat=2)]", "0.99"),
        ("Pmax=? [heat=0 W<=1 false]", "0.9"),
        ("Pmax=? [heat=1 R<=2 heat=0]", "0.81"),
        ("Pmax=? [heat=0]", "1"),
        ("Pmax=? [F<=1 P>=0.1 [X heat=2]]", "0.5"),
        ("Pmax=? [F<=1 P>0.1 [X heat=2]]", "0"),
        ('Pmax=? [F^{rew{"fuel"}<=3} heat=2]', "0.059"),
        ('Pmax=? [F{"fuel"}<3 heat=2]', "0.01"),
        ('Pmin=? [heat=0 U{"fuel"}>=2 heat=1]', "0.9"),
        ('Pmin=? [G{"fuel"}<=2 heat<2]', "0.99"),
        ("Rmax=? [I=2]", "1"),
        ("Rmax=? [X X true]", "0.5"),
        ('R{"fuel"}min=? [!(X heat=2)]', "1"),
        ('R{"fuel"}min=? [heat=0 U heat=1]', "4"),
        ('R{"fuel"}max=? [!(G heat<2)]', "20"),
        ('R{"fuel"}max=? [X F heat=0 | heat=1]', "2"),
        ('R{"fuel"}min=? [X X (heat<2 U heat=2)]', "8"),
        ('filter(sum, R{"fuel"}min=? [heat=1 | F heat=2])', "8"),
        ("Rmax=? [C{discount=0.5}<=3]", "0.5"),
        ("Rmax=? [F{discount=0.5} heat=2]", "20/33"),
        ("1 - 2 * Pmin=? [X heat=1]", "0.8"),
        ("Rmax=? [F heat=2] / Rmin=? [F heat=2]", "5"),
        ("pow(Pmax=? [F<=2 heat=2], 1/2)", "0.5"),
        ("floor(4 * Pmax=? [F<=2 heat=2])", "1"),
        ("filter(avg, Rmin=? [F heat=2])", "4/3"),
        ("filter(+, heat / 10)", "0.3"),
        ("filter(count, P>0 [X heat=2])", "2"),
        ("filter(first, Pmax=? [X heat=2], heat>0)", "0.5"),
        ("filter(sum, heat, filter(argmax, Pmin=? [X heat=2]))", "2"),
        ("Pmax=? [X heat=2 {heat=1}]", "0.5"),
        ("Pmax=? [X heat=2 {heat>0}{max}]", "1"),
        ("LRAmax=? [P>=1 [X heat=2]]", "1"),
        ("2^3 + heat", "8"),
    ],
)
def test_numbers(tmp_path, question, expected):
    result = load(tmp_path, KILN, question).solve()
    assert result.lower <= Fraction(expected) <= result.upper
    assert result.upper - result.lower <= 1e-6 * Fraction(expected)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("E [G heat=0]", True),
        ("P>0 [G heat=0]", False),
        ("A [F heat=2]", False),
        ("P>=1 [F heat=2]", True),
        ("A [G E [F heat=2]]", True),
        ("A [X heat<2] & !E [F<=1 heat=2]", True),
        ("A [heat=0 W heat=1]", True),
        ("A [heat=0 U heat=1]", False),
        ("<<*>> P>=0.25 [F<=2 heat=2]", True),
        ("[[*]] P>=0.25 [F<=2 heat=2]", False),
        ("P>=0.01 [F<=2 heat=2]", True),
        ("P>0.01 [F<=2 heat=2]", False),
        ('P<=0.059 [F{"fuel"}<=3 heat=2]', True),
        ('P<0.059 [F{"fuel"}<=3 heat=2]', False),
        ("R<=10 [F heat=2]", True),
        ("R<10 [F heat=2]", False),
        ("R>=2 [S]", True),
        ("P>=(1<2 ? 0.01 : 0.5) [F<=2 heat=2]", True),
        ('R{"fuel"}<=10 [!(heat=0 W heat=2)]', True),
        ('R{"fuel"}<10 [!(heat=0 W heat=2)]', False),
        ("filter(forall, heat=0 | pow(2, heat-1) > 0)", True),
    ],
)
def test_verdicts(tmp_path, question, expected):
    assert load(tmp_path, KILN, question).solve().value is expected


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("P{} [X x=2]", "0.0001"),  # in doubles, 1-p is less
        ("P{} [F<=1 x=2]", "0.0001"),
        ("P{} [F x=3]", "1/19999"),
        ("P{} [G x<3]", "19998/19999"),
        ("S{} [x=3]", "1/19999"),
        ("R{} [C<=3]", "0.3"),
        ("R{} [Cdiscount=0.7]", "1/3"),
    ],
)
def test_a_threshold_that_equals_the_value(tmp_path, question, value):
    verdicts = [
        load(tmp_path, FORK, question.format(sign + value), p=0.9999).solve().value for sign in ("<", "<=", ">=")
    ]
    assert verdicts == [False, True, True]


@pytest.mark.parametrize("question", ["P=? [F {}]", "P>0 [{}]", "P>0 [X {}]", "E [{} & X true]"])
def test_a_large_model_fails_loudly_at_a_threshold_that_equals_the_value(tmp_path, question):
    with pytest.raises(mdplang.LimitError, match="cannot decide a nested threshold"):
        load(tmp_path, LONG, question.format("P>=0.5 [X x=1]")).solve()
    assert load(tmp_path, LONG, question.format("P>=0.4 [X x=1]")).solve().value == 1


def test_a_limit_on_iterations_decides_nothing_wrongly(tmp_path):
    assert load(tmp_path, KILN, "P<=0 [G<=50 heat=2] & true").solve(max_iterations=1).value is True
    assert load(tmp_path, KILN, "P<=0 [F<=50 heat>2] & true").solve(max_iterations=1).value is True


def test_each_reward_has_its_own_counter(tmp_path):
    fuel = load(tmp_path, KILN, 'Pmax=? [F{"fuel"}>=1 heat=0]')
    assert fuel.solve().value == pytest.approx(0.9)
    assert fuel.replace(property='Pmax=? [F{"heat"}>=1 heat=0]').solve().value == 0


def test_tiny_probabilities_keep_their_digits(tmp_path):
    assert load(tmp_path, LONG, "P=? [G<=100 x=0]").solve().value == pytest.approx(0.5**100, rel=1e-9, abs=0)
    assert load(tmp_path, LONG, "P>0 [G<=2000 x=0]").solve().value is True


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("multi(P>=0.5 [F x=1], P>=0.25 [F x=2])", True),
        ("multi(P>=0.5 [F x=1], P>=0.26 [F x=2])", False),
        ("multi(Pmax=? [F x=1], P>=0.4 [F x=2])", 0.2),
        ("multi(Pmax=? [G x!=2], P<=0.3 [F x=1])", 1),
        ("multi(Pmin=? [G x!=2], P>=0.3 [F x=1])", 0.65),
        ("multi(Rmin=? [C], P>=0.5 [F x=1], P>=0.1 [F x=2])", 1.7),
        ("multi(Pmax=? [F<=1 x=1], R<=1.5 [C<=1])", 0.5),
        ("multi(Pmax=? [F x=3], P>=0.4 [F<=1 x=1])", 1),
        ("multi(Pmax=? [F<=1 x=3], P>=0.4 [x=0 U[1,2] x=1])", 0.3),
        ("multi(Pmin=? [!(F x=2)], P>=0.3 [F x=1], P>=1 [x=0])", 0.65),
        ("multi(P>=0.1 [x=3])", False),
        ("multi(Rmin=? [C], P>=0.9 [F x=1], P>=0.1 [F x=2])", math.nan),
    ],
)
def test_several_objectives(tmp_path, question, expected):
    assert load(tmp_path, CHOICE, question).solve().value == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("multi(R{1}<=9 [C], R{2}<=9 [C])", False),
        ("multi(Pmax=? [F x=1], R{1}<=9 [C], R{2}<=9 [C])", math.nan),
        ("multi(R{1}min=? [C], R{2}<=9 [C])", math.inf),
        ("multi(Pmax=? [F x=1], R{1}<=9 [C])", 0),
    ],
)
def test_objectives_of_which_one_must_be_infinite(tmp_path, question, expected):
    text = "mdp module m x : [0..2]; [] x=0 -> (x'=1); [] x=0 -> (x'=2); endmodule"
    text += " rewards x=1 : 1; endrewards rewards x=2 : 1; endrewards"
    assert load(tmp_path, text, question).solve().value == pytest.approx(expected, nan_ok=True)


def test_a_pareto_curve(tmp_path):
    points = load(tmp_path, CHOICE, "multi(Rmin=? [C], Pmin=? [G x=0 | x=3])").solve().points
    assert np.array(points) == pytest.approx(np.array([(0, 1), (1, 0.5), (3, 0)]), abs=1e-6)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("P=? [X x=2]", 3 / 4),
        ("P=? [x<2 W false]", 1 / 4),
        ("E [G x=0] ? 1 : 0", 0),
        ("1 * T=? [F x>0]", 1 / 4),
        ("1 * R=? [F x>0]", 2 / 4 + 3 / 4),
        ("1 * S=? [x=2]", 3 / 4 * 5 / 7),
        ("R=? [S] + S=? [P>=1 [X x=2]]", 3 / 4 * 5 / 7 * 7 + 3 / 4 * 2 / 7),
    ],
)
def test_in_continuous_time(tmp_path, question, expected):
    assert load(tmp_path, RACE, question).solve().value == pytest.approx(expected)


@pytest.mark.parametrize("question", ["P=? [G<=1 x=0]", "R=? [I=1]", "P=? [F{1}<=2 x=1]", "R=? [F{discount=0.5} x=1]"])
def test_bounds_in_continuous_time_are_refused(tmp_path, question):
    with pytest.raises(mdplang.ModelError, match="on a `ctmc` are not supported"):
        load(tmp_path, RACE, question)


def test_infinities(tmp_path):
    assert load(tmp_path, FORK, "R=? [X X x>0]", p=0.5).solve().value == math.inf
    assert load(tmp_path, CHOICE, "Rmin=? [x=0 U x=3]").solve().value == math.inf
    assert load(tmp_path, CHOICE, "Rmin=? [x!=2 U x=3]").solve().value == pytest.approx(3)
    assert load(tmp_path, CHOICE, "Rmin<=3 [x!=2 U x=3] & Rmin>=3 [x!=2 U x=3]").solve().value is True
    assert load(tmp_path, FORK, "1 + 2 * R=? [F x=3]", p=0.5).solve().value == math.inf
    assert load(tmp_path, FORK, "1 / R=? [F x=3]", p=0.5).solve().value == 0


def test_names_that_are_spelt_like_operators(tmp_path):
    text = "dtmc const T = 2; module m X : [0..2]; R : bool; W : bool; [] X<2 -> (X'=X+1); endmodule"
    assert load(tmp_path, text, "P=? [!R & !W U<=T X=2 & T<3] * T=? [F X=T]").solve().value == pytest.approx(2)


def test_several_initial_states_give_a_range(tmp_path):
    result = load(tmp_path, KILN + "init heat<2 endinit", "Pmax=? [X heat=2]").solve()
    assert result.value is None and result.range == pytest.approx((0, 0.5))


def test_a_file(tmp_path, capsys):
    (tmp_path / "kiln.prism").write_text(KILN)
    lines = ['"hot": Pmax=? [F<=2 heat=2]', "Pmax=? [G F heat=2]", '1 - "hot"', '"loop": "loop"', "heat + k"]
    lines += ["filter(printall, Pmax=? [X heat=2])", "const k;"]
    (tmp_path / "kiln.props").write_text("\n".join(lines))
    assert main(["solve", str(tmp_path / "kiln.prism"), "--json", str(tmp_path / "kiln.props")]) == 1
    out, err = capsys.readouterr()
    rows = json.loads(out)["properties"]
    assert [row["value"] for row in rows] == pytest.approx([0.25, None, 0.75, None, None, 0])
    assert [line["value"] for line in rows[-1]["printed"]] == pytest.approx([0, 0.5, 1])
    assert "LTL" in err and "in terms of itself" in err and "`k` has no value" in err

    table = mdplang.load(tmp_path / "kiln.prism", properties=tmp_path / "kiln.props", k=4).solve_properties()
    assert (table["hot"].value, table[4].value) == (0.25, 4) and "LTL" in table[1].error.message
    assert pickle.loads(pickle.dumps(table))["hot"].value == 0.25
    assert "no answer" in str(table)


@settings(max_examples=15)
@given(models(), st.sampled_from(["A [F{} x0=1]", "E [G{} !f0]", "A [x0<2 U{} f0]", "E [g=1 R{} x0>0]"]))
def test_a_long_bound_changes_nothing_in_ctl(tmp_path, case, form):
    """No path needs more steps than there are states, and a bounded one is found by other code."""
    question = f"filter(forall, {form.format('')} = {form.format('<=500')})"
    assert load(tmp_path, case[0], question).solve().value is True


def test_a_sweep(tmp_path):
    sweep = load(tmp_path, FORK, "1 - P=? [X x=1]", p=0.5).sweep({"p": [0.25, 0.5]}, workers=1)
    assert [point.value for point in sweep.points] == pytest.approx([0.75, 0.5])


@pytest.mark.parametrize("command", ["solve --q", "explain", "simulate", "evaluate --policy random", "export -o x.csv"])
def test_what_needs_a_policy_is_refused(tmp_path, capsys, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kiln.prism").write_text(KILN)
    name, *options = command.split()
    assert main([name, "kiln.prism", "--property", "Pmax=? [G<=2 heat<2]", *options]) == 2
    assert "policy" in capsys.readouterr().err


@pytest.mark.parametrize("path, expected", [("C<=1>2?5:3", 3), ("C<=true?5:3", 5), ("I=false?5:3", 1)])
def test_a_reward_path_ends_with_any_expression(tmp_path, path, expected):
    text = "dtmc module m x : bool; [] true -> true; endmodule rewards true : 1; endrewards"
    assert load(tmp_path, text, f"R=? [{path}]").solve().value == expected
