"""`ctmc` models, against closed forms."""

import pytest

import mdplang

REPAIR = """
ctmc
module machine
  x : [0..2];
  [fail] x=0 -> 1 : (x'=1) + 0.5 : (x'=2);
  [] x=0 -> 1 : (x'=1);
  [mend] x>0 -> 3/x : (x'=0);
endmodule
module crew
  tired : bool;
  [mend] true -> 1 : (tired'=true);
  [mend] true -> 3 : (tired'=false);
endmodule
rewards "mends" [mend] true : 1; endrewards
rewards "mixed" x=0 : 2; [fail] true : 10; endrewards
"""
UP = 1 / (1 + 2 / 12 + 0.5 / 6)  # x leaves 0 at the rates 2 and 0.5, and comes back at 3 * 4 and 1.5 * 4


@pytest.mark.parametrize(
    ("asked", "value"),
    [
        ("S=? [x=0]", UP),
        ("S=? [tired]", 1 / 4),
        ('R{"mends"}=? [S]', 2.5 * UP),
        ('R{"mixed"}=? [S]', (2 + 15) * UP),
        ('R{"mixed"}=? [F x>0]', (2 + 15) / 2.5),
        ("T=? [F x>0]", 1 / 2.5),
        ("P=? [x=0 U x=2]", 0.2),
        ("P=? [X x=2]", 0.2),
        ("1 - S=? [P>0.1 [X x=2]]", 1 - UP),
        ('2 * R{"mends"}=? [S]', 5 * UP),
        ("2 * T=? [F x>0]", 2 / 2.5),
    ],
)
def test_rates_multiply_and_add(tmp_path, asked, value):
    (tmp_path / "repair.sm").write_text(REPAIR)
    assert mdplang.load(tmp_path / "repair.sm", property=asked).solve().value == pytest.approx(value)


def test_a_deadlock_lasts_for_ever(tmp_path):
    (tmp_path / "once.sm").write_text("ctmc module m x : [0..2]; [] x=0 -> 1e-6 : (x'=1) + 3e-6 : (x'=2); endmodule")
    assert mdplang.load(tmp_path / "once.sm", property="S=? [x=2]").solve().value == pytest.approx(0.75)


@pytest.mark.parametrize(
    "asked",
    [
        "P=? [F<=1 x=1]",
        "P=? [G<=1 x=0]",
        "P>0 [x=0 U[1,2] x=1] | true",
        "R=? [C<=2]",
        "R=? [I=2]",
        "R=? [Cdiscount=0.5]",
    ],
)
def test_time_bounds_are_refused(tmp_path, asked):
    (tmp_path / "repair.sm").write_text(REPAIR)
    with pytest.raises(mdplang.Error, match="on a `ctmc` are not supported"):
        mdplang.load(tmp_path / "repair.sm", property=asked).solve()


def test_a_large_chain_that_mixes_quickly(tmp_path):
    """Fifteen switches, which are independent. Switch k is on for the share k / (k + 2) of the time."""
    modules = [f"module m{k} x{k} : bool; [] true -> (x{k} ? 2 : {k}) : (x{k}'=!x{k}); endmodule" for k in range(1, 16)]
    (tmp_path / "switches.sm").write_text("\n".join(["ctmc", *modules]))
    solution = mdplang.load(tmp_path / "switches.sm", property="S=? [x1 & x6]").solve()
    assert solution.lower <= 1 / 3 * 6 / 8 <= solution.upper


def test_an_export_needs_a_property_that_it_keeps(tmp_path):
    (tmp_path / "repair.sm").write_text(REPAIR)
    with pytest.raises(mdplang.UsageError, match="lose its rates"):
        mdplang.load(tmp_path / "repair.sm").export(tmp_path / "jumps.npz")
    mdplang.load(tmp_path / "repair.sm", property="T=? [F x>0]").export(tmp_path / "jumps.npz")
    assert mdplang.load(tmp_path / "jumps.npz").solve().value == pytest.approx(1 / 2.5)
