"""What the PRISM manual says that a model means, on models small enough to work out."""

import math

import pytest

import mdplang
from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import UsageError
from tests.prism.models import QUEUE, at_starts, load

COIN = """dtmc
module coin
  x : [0..1];
  [] x=0 -> 0.5 : (x'=1) + 0.5 : true;
endmodule
rewards "a" true : 1; endrewards
rewards "b" [] true : 3; x=1 : 10; endrewards
"""


def actions(model):
    return set(model.solve().q())


@pytest.mark.parametrize(
    "truth",
    [
        "22/7 > 3.14 & 1+2*3 = 7 & 7-2-1 = 4 & 8/2/2 = 2 & 2*3^2 = 18",
        "round(-1.5) = -1 & round(2.5) = 3 & floor(-0.5) = -1 & ceil(13.5) = 14 & func(floor, 13.5) = 13",
        "mod(-one, 3) = 2 & mod(1977, 100*one) = 77 & pow(2*one, 8) = 256 & pow(9.0, one/2) = 3",
        "log(8*one, 2) > 2.999999 & log(8, 2) < 3.000001 & min(3, one, 2) = 1 & max(one, 2.5) = 2.5",
        "!one=2 & (true | false & false) & (false <=> false | false) & (false => false <=> false)",
        "(false => true => false) & (one=0 => false => false) & (1 < 2 = true)",
        "2^3^2 = 512 & (2*one)^3^2 = 512 & -2^2 = 4 & 2^-1.0 = 0.5",
        "true = !false & !(true = !false & false) & (false != !one=2) & !!true",
        "one/0 > 1e308 & -1/(one-1) < -1e308 & 1/(one/0) = 0 & pow(one-1.0, -1) > 1e308 & log(2, one) > 1e308",
        "!(0/(one-1) >= 0) & !(0/(one-1) < 0) & 0/(one-1) != 0/(one-1)",
        "(one=0 ? 1 : one=1 ? 2 : 3) = 2 & 1e2 = 100 & .5 = 0.5 & 3--one = 4",
        "(one=1 | 1/(one-1) > 0) & !(one=0 & mod(1, one-1) = 0) & (one=1 ? 1 : 1/(one-1)) = 1",
    ],
)
def test_operators(tmp_path, truth):
    text = "dtmc module m one : [0..9] init 1; endmodule"
    assert load(tmp_path, text, f"P=? [F {truth}]").solve().value == 1
    assert load(tmp_path, text, f"P=? [F !({truth})]").solve().value == 0


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("P=? [F<=2 x=1]", 3 / 4),
        ("P=? [F<2 x=1]", 1 / 2),
        ("P=? [F<=0 x=0]", 1),
        ("P=? [F>=3 x=0]", 1 / 8),
        ("P=? [F>3 x=0]", 1 / 16),
        ("P=? [F=2 x=1]", 3 / 4),
        ("P=? [x=0 U>=2 x=1]", 1 / 2),
        ('P=? [F<=1 "deadlock"]', 1 / 2),
        ('P=? [F=1 "init"]', 1 / 2),
        ("R=? [F x=1]", 2),
        ("R=? [F false]", math.inf),
        ("R{2}=? [F x=1]", 6),
        ('R{"b"}=? [C<=2]', 3 + 3 / 2 + 10 / 2),
        ('R{"b"}=? [S]', 10),  # a deadlock's self-loop is no `[]` command
        ("R=? [Cdiscount=0.75]", 4),
        ("S=? [x=1]", 1),
        ("T=? [F x=1]", 2),
    ],
)
def test_properties_of_a_coin(tmp_path, question, expected):
    assert load(tmp_path, COIN, question).solve().value == pytest.approx(expected)


def test_a_threshold_of_one_is_decided_by_the_graph(tmp_path):
    text = "dtmc module m x : [0..2]; [] x=0 -> 1e-30 : (x'=2) + 1-1e-30 : (x'=1); endmodule"
    verdicts = {"P>=1 [F x=1]": False, "P<1 [F x=1]": True, "P>0 [F x=2]": True, "P>=1 [F x>0]": True}
    assert {question: load(tmp_path, text, question).solve().value for question in verdicts} == verdicts


def test_a_threshold_of_one_within_a_step_bound(tmp_path):
    tenths = " + ".join(f"0.1 : (x'={n})" for n in range(1, 11))  # which add up to less than 1 in floating point
    text = f"dtmc module m x : [0..11]; [] x=0 -> {tenths}; [] x>0 -> 1e-30 : true + 1-1e-30 : (x'=11); endmodule"
    verdicts = {"P>=1 [F<=1 x>0]": True, "P>=1 [F<=2 x=11]": False, "P>0 [F<=1 x=11]": False, "P>0 [F=20 x=1]": True}
    assert {question: load(tmp_path, text, question).solve().value for question in verdicts} == verdicts


def test_a_threshold_holds_under_every_policy_unless_it_names_a_direction(tmp_path):
    text = "mdp module m x : [0..2]; [] x=0 -> (x'=1); [] x=0 -> (x'=2); endmodule"
    verdicts = {"P>0.5": False, "P<0.5": False, "Pmax>0.5": True, "Pmin<0.5": True}
    assert {asked: load(tmp_path, text, f"{asked} [F x=1]").solve().value for asked in verdicts} == verdicts


def test_a_chain_picks_evenly_among_combinations_of_commands(tmp_path):
    text = """dtmc
    module a x : [0..3]; [go] x=0 -> (x'=1); [go] x=0 -> (x'=2); [] x=0 -> (x'=3); endmodule
    module b [go] true -> true; [go] true -> true; endmodule"""
    assert load(tmp_path, text, "P=? [F x=3]").solve().value == pytest.approx(1 / 5)


def test_actions_lead_to_their_commands(tmp_path):
    text = """mdp
    module a x : [0..3];
      [go] x=0 -> (x'=1);
      [go] x<2 -> (x'=2);
      [] x=0 -> (x'=3);
      [wait] x=0 -> true; [wait] x=1 -> true;
      [] true -> true; [] true -> true;
    endmodule
    module b = a [x=y, go=run] endmodule"""
    found = {action for action in actions(load(tmp_path, text, "Pmax=? [F x=3]")) if "b:" not in action}
    assert found == {"go(a:3)", "go(a:4)", "a:5", "wait", "a:7:7", "a:7:24"}


def test_deadlocks_are_counted(tmp_path):
    text = "mdp module m x : [0..3]; [] x=0 -> 0.5 : (x'=1) + 0.5 : (x'=2); endmodule"
    assert list(load(tmp_path, text, "Pmax=? [F x=3]").compile().notes) == ["2 deadlock states became self-loops"]


def test_with_no_property_a_model_is_explored_but_not_solved(tmp_path):
    model = load(tmp_path, COIN, None)
    assert model.compile().process.states == 2
    with pytest.raises(UsageError, match="needs a property"):
        model.solve()


def test_renaming_swaps_names_at_once_and_reaches_into_formulas(tmp_path):
    text = """dtmc
    const A = 1; const B = 2; const D = 3;
    formula below = x<A;
    module c = b [y=z, B=D] endmodule
    module b = a [x=y, y=x, A=B] endmodule
    module a x : [0..A]; [] below & y>=0 -> (x'=x+1); endmodule"""
    assert load(tmp_path, text, "T=? [F x=1 & y=2 & z=3]").solve().value == pytest.approx(6)


@pytest.mark.parametrize(
    ("composition", "expected"),
    [
        ("p || q || r", {"a", "b"}),
        ("p ||| q ||| r", {"a(p:2)", "a(q:3)", "a(r:4)", "b"}),
        ("(p ||| q) |[a]| r", {"a(p:2, r:4)", "a(q:3, r:4)", "b"}),
        ("(p || q) |[a, b]| r", {"a"}),
        ("p ||| q || r", {"a(p:2)", "a(q:3, r:4)", "b"}),
        ("p || q ||| r", {"a(p:2, q:3)", "a(r:4)", "b"}),
        ("p || q |[b]| r", {"a(p:2, q:3)", "a(p:2, r:4)"}),
        ("r |[b]| p |[a]| q", {"a(r:4, q:3)", "a(p:2, q:3)"}),
        ("(p || q) / {a} || r", {"a(p:2, q:3)", "a(r:4)", "b"}),
        ("p {a<-b} || q {a<-c} || r", {"a", "b", "c"}),
    ],
)
def test_system_blocks(tmp_path, composition, expected):
    text = f"""mdp
    module p x : bool; [a] !x -> (x'=true); endmodule
    module q y : bool; [a] !y -> (y'=true); endmodule
    module r z : bool; [a] !z -> (z'=true);
      [b] true -> true; endmodule
    system {composition} endsystem"""
    assert actions(load(tmp_path, text, "Pmax=? [F x & y & z]")) == expected


def test_many_synchronised_modules_are_one_action(tmp_path):
    commands = " ".join(f"[go] x0!={n} & x0+x1>={n} -> (x0'={n});" for n in range(10))
    copies = "".join(f"module m{n} = m0 [x0=x{n}, x1=x{(n + 1) % 30}] endmodule\n" for n in range(1, 30))
    model = load(tmp_path, f"mdp module m0 x0 : [0..9]; {commands} endmodule {copies}", "Pmax=? [F x0=1]")
    assert [action.name for action in model.program.actions] == ["go", "deadlock"]
    assert model.solve().value == 0


WALK = "dtmc module m x : [0..4]; b : bool; [] x<4 -> (x'=x+1); endmodule init x>0 & x<4 & !b endinit"


def test_several_initial_states(tmp_path):
    assert list(at_starts(load(tmp_path, WALK, "T=? [F x=4]").solve())) == pytest.approx([1, 2, 3])
    answers = {
        'filter(min, T=? [F x=4], "init")': 1,
        'filter(max, T=? [F x=4], "init")': 3,
        'T=? [F x=4 {"init"}{max}]': 3,
        'filter(forall, T<2.5 [F x=4], "init")': False,
        'filter(exists, T<2.5 [F x=4], "init")': True,
        'filter(exists, T>3.5 [F x=4], "init")': False,
    }
    assert {question: load(tmp_path, WALK, question).solve().value for question in answers} == pytest.approx(answers)
    assert load(tmp_path, WALK, "T=? [F x=4]").at(x=0).solve().value == pytest.approx(4)


def test_an_init_block_is_searched_without_trying_every_state(tmp_path):
    names = [f"x{n}" for n in range(40)]
    text = f"dtmc module m {' '.join(f'{x} : [0..9];' for x in names)} endmodule init {'+'.join(names)}=1 endinit"
    assert load(tmp_path, text, "P=? [F x0=1]").compile().process.states == 40


def test_unbounded_integers_and_names_that_are_keywords_elsewhere(tmp_path):
    text = "dtmc const T = 3; const R = 1; module m time : int; [] time>-T -> (time'=time-R); endmodule"
    assert load(tmp_path, text, "P=? [F<=T time=-T]").solve().value == pytest.approx(1)
    assert load(tmp_path, text, "P=? [F<T time=-T]").solve().value == 0


def test_a_properties_file(tmp_path):
    path = tmp_path / "coin.props"
    path.write_bytes(
        b'\xef\xbb\xbfconst int k;\r\nconst int unused;\r\nlabel "heads" = x=1; // a comment\r\n'
        b'"other": multi(Pmax=? [F x=1], P>=1 [G x=0])\r\n"soon": P=? [ F<=k\r\n "heads" ]\r\nR=? [F "heads"];'
    )
    assert load(tmp_path, COIN, "soon", properties=path, k=Written("1+2")).solve().value == pytest.approx(7 / 8)
    assert load(tmp_path, COIN, "3", properties=path).solve().value == pytest.approx(2)
    assert load(tmp_path, COIN, 'P=? [F "heads"]', properties=path).solve().value == 1


def test_horizon_and_discount_replace_those_of_the_property(tmp_path):
    assert load(tmp_path, COIN, "P=? [F<=9 x=1]", horizon=1).solve().value == pytest.approx(1 / 2)
    assert load(tmp_path, COIN, "R=? [C]", discount=0.9).solve().value == pytest.approx(10)


def test_a_saved_policy_earns_the_value(tmp_path):
    model = load(tmp_path, QUEUE, "Rmin=? [F lost & !ready]", N=3)
    solution = model.solve()
    solution.save(tmp_path / "policy.csv")
    assert model.evaluate(tmp_path / "policy.csv").value == pytest.approx(solution.value, rel=3e-6)
    assert model.evaluate("random").value > 1.01 * solution.value


@pytest.mark.parametrize("suffix", [".nm", ".pm"])
def test_other_suffixes(tmp_path, suffix):
    (path := tmp_path / f"coin{suffix}").write_text(COIN)
    assert mdplang.load(path, property="R=? [F x=1]").solve().value == pytest.approx(2)


def test_a_comment_may_hold_any_byte(tmp_path):
    (model := tmp_path / "coin.pm").write_bytes(b"// Jos\xe9\n/* \xff\x85 */" + COIN.encode())
    (properties := tmp_path / "coin.props").write_bytes(b"// \xe9\nR=? [F x=1]")
    assert mdplang.load(model, properties=properties).solve().value == pytest.approx(2)


def test_a_formula_cannot_be_renamed(tmp_path):
    text = "dtmc formula f = 1; formula g = 2; module a x : [0..2] init f; endmodule module b = a [x=y, f=g] endmodule"
    with pytest.raises(mdplang.ModelError, match="the formula `f` cannot be renamed"):
        load(tmp_path, text, "P=? [F y=2]")


@pytest.mark.parametrize(
    ("question", "option"),
    [
        ("P=? [F<=k x=1]", {"horizon": 5}),
        ("R=? [C<=twice]", {"horizon": 5}),
        ("R=? [Cdiscount=1/k]", {"discount": 0.9}),
    ],
)
def test_an_option_does_not_overrule_a_constant_that_is_set(tmp_path, question, option):
    with pytest.raises(UsageError, match="`k` is set"):
        load(tmp_path, COIN + "const k; const twice = 2*k;", question, k=2, **option)
