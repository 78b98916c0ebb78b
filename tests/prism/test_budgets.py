"""Upper bounds on a reward, which are solved level by level where that is possible."""

import json
from fractions import Fraction
from math import comb

import pytest
from hypothesis import given, note
from hypothesis import strategies as st

from mdplang.api import properties
from mdplang.checking import doubles
from mdplang.cli import main
from tests.prism.models import load

WALK = """
mdp
module walk
  x : [0..N];
  [step] x<N -> 0.5 : (x'=x+1) + 0.5 : true;
  [leap] x=0 -> (x'=N);
endmodule
const int N = 20;
rewards "fuel" [step] true : 10; [leap] true : 5000; endrewards
"""


@pytest.fixture(autouse=True)
def levels_however_small(monkeypatch):
    monkeypatch.setattr(doubles, "FEW_STATES", 0)


@st.composite
def budgets(draw):
    """A model and a property."""
    kind, size = draw(st.sampled_from(["mdp", "mdp", "dtmc"])), draw(st.integers(2, 6))
    unit, commands = draw(st.sampled_from([1, 1, 3])), []
    has_ring = draw(st.booleans())  # of free steps, through all states
    for state in range(size):
        if has_ring:
            exits = draw(st.sampled_from([size, size + 1, 0]))
            commands.append(f"[c0] x={state} -> 0.7:(x'={(state + 1) % size}) + 0.3:(x'={exits});")
        for cost in draw(st.lists(st.sampled_from([0, 0, 1, 2, 5]), min_size=1, max_size=3)):
            targets = st.sampled_from([size, *range(0 if cost or has_ring else state, size + 2)])
            chances = draw(st.sampled_from([["1"], ["0.5", "0.5"], ["0.1", "0.6", "0.3"]]))
            updates = " + ".join(f"{p}:(x'={draw(targets)})" for p in chances)
            commands.append(f"[c{cost}] x={state} -> {updates};")
    labels = sorted({command[1:3] for command in commands})
    prices = " ".join(f"[{label}] true : {unit * int(label[1])};" for label in labels)
    lines = [kind, f"module m x : [0..{size + 1}];", *commands, "endmodule", f'rewards "r" {prices} endrewards']
    text = "\n".join(lines)
    way = draw(st.sampled_from(["min", "max"])) * (kind == "mdp")
    left, relation = draw(st.sampled_from(["true", "x!=1"])), draw(st.sampled_from(["<", "<="]))
    return text, f'P{way}=? [{left} U^{{rew{{"r"}}{relation}{draw(st.integers(1, 14))}}} x={size}]'


def by_plan(folder, text, question):
    return load(folder, text, f'filter(first, {question}, "init")').solve(tolerance=1e-9).row.outcome.headline


@given(budgets())
def test_levels_agree_with_a_total_in_the_state(tmp_path, case):
    note("\n".join(case))
    value, expected = by_plan(tmp_path, *case).value, load(tmp_path, *case).solve(tolerance=1e-9).value
    assert value == pytest.approx(expected, rel=1e-8)
    assert (value == 0, value == 1) == (expected == 0, expected == 1)


@given(budgets().filter(lambda case: case[0].startswith("mdp")))  # Storm averages the rewards that a chain mixes
def test_against_storm(tmp_path, case):
    stormpy = pytest.importorskip("stormpy")
    note("\n".join(case))
    ours = by_plan(tmp_path, *case).value
    program = stormpy.parse_prism_program(tmp_path / "model.prism")
    [query] = stormpy.parse_properties(case[1], program)
    model = stormpy.build_model(program, [query])
    theirs = stormpy.model_checking(model, query, only_initial_states=True).get_value(model.initial_states[0])
    assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("steps", [19, 20, 45, 300])
def test_the_bounds_hold_a_binomial_tail(tmp_path, monkeypatch, steps):
    monkeypatch.delattr(doubles.InDoubles, "_with_total")
    _, lower, upper = by_plan(tmp_path, WALK, f'Pmax=? [F{{"fuel"}}<={10 * steps + 9} x=N]')
    exact = Fraction(sum(comb(steps, k) for k in range(20, steps + 1)), 2**steps)
    assert lower <= exact <= upper and upper - lower <= 1e-9 * exact and lower < 1


@pytest.mark.parametrize("kind, way", [("mdp", "max"), ("mdp", "min"), ("dtmc", "")])
def test_a_free_cycle(tmp_path, kind, way):
    """The cycle is left for a paid try with 2/3, and for the goal with 1/3. So 31 tries all fail with (2/3)^31."""
    text = f"""{kind} module m x : [0..3];
        [] x=0 -> 0.5 : (x'=1) + 0.5 : (x'=2);
        [] x=1 -> 0.5 : (x'=0) + 0.5 : (x'=3);
        [again] x=2 -> (x'=0);
        endmodule rewards "r" [again] true : 1; endrewards"""
    _, lower, upper = by_plan(tmp_path, text, f'P{way}=? [F{{"r"}}<=30 x=3]')
    assert lower <= 1 - Fraction(2, 3) ** 31 <= upper < lower + 1e-9


def test_a_large_model_gets_its_policy_only_on_request(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(properties, "UNFOLDED_STATES", (50,))
    (path := tmp_path / "walk.prism").write_text(WALK)

    def solved(*options):
        assert main(["solve", str(path), "--property", 'Pmax=? [F{"fuel"}<=390 x=N]', "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    alone, whole = solved(), solved("--rows", "1")
    assert [alone["value"], whole["value"]] == pytest.approx([0.5, 0.5])
    assert (alone["states"], whole["action"]) == (21, "step")
