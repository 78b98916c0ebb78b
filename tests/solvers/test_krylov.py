"""A large chain that branches widely is first tried all at once, by BiCGStab around sweeps."""

from dataclasses import replace

import numpy as np
import pytest

from mdplang import solvers
from mdplang.arrays import Criterion, Objective
from mdplang.solvers.proofs import candidates
from mdplang.solvers.search import stored
from mdplang.testing.strategies import process_of
from tests.prism.models import load


@pytest.fixture
def attempts(monkeypatch):
    """Whether each attempt succeeded. Every model counts as large."""
    outcomes, attempt = [], stored.quick_totals
    monkeypatch.setattr(candidates, "CHEAP_ENTRIES", -1)
    monkeypatch.setattr(stored, "quick_totals", lambda *given: outcomes.append(attempt(*given)) or outcomes[-1])
    return outcomes


def ruin(goal, up):
    """A gambler who starts with 3, and who also turns a dial that changes nothing."""
    moves = [
        f"{chance}/4 : (x'=x{sign}1) & (dial'=mod(dial+x+{turn}, 11))"
        for sign, chance in (("+", up), ("-", f"(1-{up})"))
        for turn in range(4)
    ]
    return f"dtmc module m x : [0..{goal}] init 3; dial : [0..10]; [] x>0 & x<{goal} -> {' + '.join(moves)}; endmodule"


def test_the_length_of_a_fair_game_on_one_thread_and_on_two(tmp_path, attempts):
    one, two = (load(tmp_path, ruin(12, 0.5), "T=? [F x=0 | x=12]").solve(threads=threads) for threads in (1, 2))
    assert attempts and all(attempts)
    assert one.value == pytest.approx(3 * 9) and one.value == two.value


def test_a_tiny_chance_keeps_its_digits(tmp_path, attempts):
    value = load(tmp_path, ruin(300, 0.25), "P=? [F x=300]").solve().value
    assert attempts
    assert value == pytest.approx((3**3 - 1) / (3**300 - 1), rel=1e-6, abs=0)


def test_a_long_game_is_left_to_elimination(tmp_path, attempts):
    assert load(tmp_path, ruin(3000, 0.5), "T=? [F x=0 | x=3000]").solve().value == pytest.approx(3 * 2997)
    assert attempts == [False]


def test_a_step_that_takes_no_time_in_an_uncompiled_kernel(as_if_large, interpreted):
    """A round earns 1 + 5, and lasts 0 + 2."""
    ring = replace(process_of([[(1.0, [(1, 1.0)])], [(5.0, [(0, 1.0)])]]), duration=np.array([0.0, 2.0]))
    assert solvers.solve(ring, Objective(Criterion.AVERAGE)).headline == pytest.approx((3, 3, 3))
