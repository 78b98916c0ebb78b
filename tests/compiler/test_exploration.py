"""What exploration promises beyond the arrays' meaning: order, size, limits, and the way to a fault."""

import math

import numpy as np
import pytest

import mdplang
from mdplang.compiler import exploration


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("sysadmin", {"computers": 10}), ("savings", {"points": 100, "levels": 40}), ("perishable", {"life": 4})],
)
def test_the_arrays_do_not_depend_on_the_threads(name, parameters):
    one, three = (mdplang.load(name, **parameters).compile(threads=threads) for threads in (1, 3))
    assert one.process.entries > 2 * exploration.BATCH_ROOM  # or no work was shared
    for a, b in zip(*([c.states.keys, c.label, c.process.reward, *c.process.graph] for c in (one, three)), strict=True):
        np.testing.assert_array_equal(a, b)


def test_a_post_decision_state_is_stored_once():
    points, levels = 30, 20
    process = mdplang.load("savings", points=points, levels=levels).compile().process
    assert process.entries <= process.choices + points * levels * levels


def test_independent_draws_are_split():
    computers = 10
    process = mdplang.load("sysadmin", computers=computers).compile().process
    assert process.entries < process.choices * 2**computers / 20  # the flat matrix is dense


def test_a_state_wider_than_a_word():
    model = mdplang.loads(
        "state belt[130]: bool = false\n"
        "action advance(admit in bool) when not admit or sum(belt) < 2:\n"
        "    belt' = [admit] + belt[0..128]\n"
        "maximize reward"
    )
    assert len(model.compile().states) == sum(math.comb(130, parcels) for parcels in range(3))


def test_a_fault_behind_shared_draws_names_them():
    model = mdplang.loads(
        "state x: 0..40 = 0\n"
        "action go(n in 0..9): x' = min(n, 1)\n"
        "transition:\n"
        "    a ~ uniform(0..19)\n"
        "    b ~ uniform(0..19)\n"
        "    x' = x + 2 * (a + b == 38) * 20\n"
        "maximize reward"
    )
    with pytest.raises(mdplang.ModelError, match=r"(?s)would be 41.*x=0.*go\(1\).*a=19, b=19"):
        model.compile()


@pytest.mark.parametrize("threads", [1, 3])
def test_the_path_to_a_fault_is_a_shortest_one(threads):
    model = mdplang.loads(
        "state x: 0..999 = 0\nstate y: 0..999 = 0\n"
        "action right(n in 1..20) when x + n <= 999: x' = x + n\n"
        "action up(n in 1..20) when y + n <= 999: y' = y + n\n"
        "reward 1 / (abs(x - 200) + abs(y - 200))\n"
        "maximize reward"
    )
    with pytest.raises(mdplang.ModelError, match=r"(?s)state:  x=200, y=200.*\.\.\. 13 more steps"):
        model.compile(threads=threads)  # 20 steps pass 21 states, of which 8 are shown


def test_a_fault_in_final_counts_only_at_the_horizon():
    text = "state x: 0..3 = 0\naction go: x' = x + 1\nfinal reward 6 / x\nmaximize reward\nhorizon {}"
    assert mdplang.loads(text.format(3)).solve().value == pytest.approx(2)
    with pytest.raises(mdplang.ModelError, match="division by zero"):
        mdplang.loads(text.format(0)).solve()


def test_a_model_is_refused_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(exploration, "available_memory", lambda: 100 << 20)
    with pytest.raises(mdplang.LimitError, match="does not fit in memory"):
        mdplang.load("forest", ages=10**12).compile()


def test_a_step_with_too_many_outcomes(monkeypatch):
    monkeypatch.setattr(exploration, "MOST_STEP_OUTCOMES", 1 << 12)
    with pytest.raises(mdplang.LimitError, match="more than 4,096 choices or outcomes"):
        mdplang.loads("state x: 0..9 = 0\naction go(a in 0..99, b in 0..99)\nmaximize reward").compile()


def test_too_many_candidates_are_refused_before_they_are_tried():
    with pytest.raises(mdplang.LimitError, match="too many values of the parameters"):
        mdplang.loads("state x: 0..9 = 0\naction go(a in 0..10**15) when a == x\nmaximize reward").compile()


def test_the_draws_of_a_terminal_state_are_factored_too():
    text = (
        "state x: 0..1\naction wait\nterminal when x == 1:\n    let total = 0\n"
        "    for i in 1..30:\n        die ~ uniform(1..6)\n        total += die\n    reward {}\nmaximize reward"
    )
    assert mdplang.loads(text.format("total ** 2"), at={"x": 1}).solve().value == pytest.approx(105**2 + 30 * 35 / 12)
    with pytest.raises(mdplang.ModelError, match=r"(?s)division by zero.*x=1.*die=6"):
        mdplang.loads(text.format("1 / (180 - total)")).compile()


def test_loops_whose_lengths_depend_on_the_state_share_a_limit():
    text = "state n: 0..10**6\naction go:\n    reward sum(sum(max(i, j) for j in 1..n) for i in 1..n)\n    stop\n"
    assert mdplang.loads(text + "maximize reward", at={"n": 100}).solve().value == 100 * 101 * 399 / 6
    with pytest.raises(mdplang.LimitError, match="over 100,000,000 turns in the state n=1000000"):
        mdplang.loads(text + "maximize reward", at={"n": 10**6}).compile()
