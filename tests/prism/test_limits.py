"""Nesting has no limit, as nothing recurses. Size has limits, which are tested before the work is done."""

import pytest

from mdplang.compiler.assembly import Module
from mdplang.frontends.prism import scope
from mdplang.support.diagnostics import LimitError, ModelError
from tests.prism.models import load

DEPTH = 3000


def with_guard(guard, definitions=""):
    return f"dtmc {definitions} module m x : [0..2]; [] {guard} -> (x'=1); endmodule"


def chain(word, step, length=DEPTH):
    return " ".join(f"{word} f{n + 1} = {step.format(f'f{n}')};" for n in range(length))


DEEP = {
    "brackets": with_guard("(" * DEPTH + "x=0" + ")" * DEPTH),
    "negations": with_guard("!" * 2 * DEPTH + "x=0"),
    "sum": with_guard("+".join("x" * DEPTH) + "=0"),
    "alternatives": with_guard("|".join(f"x*{n}=x" for n in range(DEPTH))),
    "conditionals": with_guard("".join(f"x*x={n % 4 + 1} ? x>{n} : " for n in range(DEPTH)) + "true"),
    "constants": with_guard(f"x+{DEPTH}=f{DEPTH}", "const f0 = 0;" + chain("const", "{0}+1")),
    "formulas": with_guard(f"f{DEPTH}=0", "formula f0 = x;" + chain("formula", "min({0}+x, 5)")),
    "doubling": with_guard("f200>0", "formula f0 = 1/(2-x);" + chain("formula", "x=0 ? {0} : max({0}, x)", 200)),
    "system": with_guard("x=0") + " system " + "(" * DEPTH + "m" + ")" * DEPTH + " endsystem",
}


@pytest.mark.parametrize("name", DEEP)
def test_deep_nesting(tmp_path, name):
    assert load(tmp_path, DEEP[name], "P=? [F x=1]").solve().value == 1


def copies(count, renaming="x=x{0}"):
    return "".join(f"module m{n} = m [{renaming.format(n)}] endmodule\n" for n in range(count))


PAIRS = " || ".join(f"(m{n} ||| m{n + 1})" for n in range(0, 60, 2))
LARGE = {
    "200,000 commands": "module m x : bool;" + "[] true -> true;" * 3000 + "endmodule " + copies(100),
    "more than 200,000": "module m x : bool;" + "[]x->true;" * 200_001 + "a mistake that is never reached",
    "2,000 variables": "module m endmodule " + "".join(f"global x{n} : bool;" for n in range(2001)),
    "1,000 modules": "module m x : bool; endmodule " + copies(1000),
    "composition has more": f"module m x : bool; [a] x -> true; endmodule {copies(60)} system m || {PAIRS} endsystem",
    "20,000,000 characters": "//" + "x" * 20_000_000,
    "10,000,000 operators": f"formula f = {'+'.join('x' * 6000)}; module m x : [0..1]; [] f>0 -> true; endmodule "
    + copies(900),
}


@pytest.mark.parametrize("words", LARGE)
def test_size(tmp_path, words, monkeypatch):
    monkeypatch.delattr(scope, "operate")  # the refusal comes before any expression is translated
    with pytest.raises(ModelError if "characters" in words else LimitError, match=words):
        load(tmp_path, LARGE[words], "Pmax=? [F true]")


def test_a_long_row_of_draws_does_not_stall_the_optimiser(tmp_path, monkeypatch):
    monkeypatch.setattr(Module, "seconds_to_optimise", 0.0)
    coin = "mdp module m x : bool; [] true -> 0.5 : (x'=true) + 0.5 : (x'=false); endmodule "
    with pytest.raises(LimitError, match="more than 100,000 states"):
        load(tmp_path, coin + copies(400), "Pmax=? [F false]").compile(max_states=100_000)
