"""Many sweeps in one pass, and a loop of its own for a table's interior, change nothing but the speed."""

import numpy as np
import pytest

import mdplang
from mdplang.generated.loops import interior, machine, stencils
from mdplang.generated.sweeping import Sweeper

QUEUES = """
state a: 0..40 = 3
state b: -2..70 = 0
action serve(first in bool):
    cost a + 2 * abs(b) + {rent}
    chance:
        0.3: a' = min(a + 2, 40)
        0.2: b' = min(b + 1, 70)
        else:
            if first and a > 0:
                a' = a - 1
                b' = min(b + 1, 70)
            else:
                b' = max(b - 3, -2)
{objective}
"""
CASES = {
    "discounted": QUEUES.format(rent=0, objective="minimize cost\ndiscount 0.99"),
    "average": QUEUES.format(rent=0, objective="minimize average cost"),
    "horizon": QUEUES.format(rent=0, objective="minimize cost\nhorizon 1501"),
    "time": QUEUES.format(rent="time % 7 * first", objective="minimize cost\nhorizon 1500"),
}


@pytest.mark.parametrize("case", CASES)
def test_tiles_and_interiors_give_the_bits_of_plain_sweeps(case, monkeypatch):
    def solved(threads):
        return mdplang.loads(CASES[case]).solve(engine="generated", threads=threads)

    with monkeypatch.context() as plainly:
        plainly.setattr(Sweeper, "_at_once", lambda *_: None)
        plain = solved(1)
    monkeypatch.setattr(interior, "LEAST_SLOTS", 0)
    monkeypatch.setattr(interior, "LEAST_SHARE", 0.1)
    monkeypatch.setattr(machine, "SHARED_CYCLES", 1)
    monkeypatch.setattr(stencils, "SHORTEST_RUN", 1)
    monkeypatch.setattr(stencils, "CACHE_BYTES", 0)
    monkeypatch.setattr(stencils, "FEW_SWEEPS", 5)
    for threads in (1, 2):
        tiled = solved(threads)
        operator = tiled.model.compile(engine="generated").operator
        assert len(operator.plan.interior(None)) == 2
        assert operator.sweeper._at_once(operator.reached.everything).__self__.threads == threads
        assert np.array_equal(tiled.values, plain.values) and tiled.answer.largest_error == plain.answer.largest_error
    assert plain.value == pytest.approx(mdplang.loads(CASES[case]).solve(engine="stored").value, rel=2e-6)


def test_strides_find_the_average_of_a_periodic_chain():
    text = "state x: 0..5 = 0\naction go:\n    reward x\n    x' = (x + 1) % 6\nmaximize average reward"
    assert mdplang.loads(text).solve(engine="generated").value == pytest.approx(2.5, rel=1e-6)
