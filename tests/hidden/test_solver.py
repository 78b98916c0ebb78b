"""The point-based solver against a full search of the belief tree, and its certificate against false claims."""

import os
import signal
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import mdplang
from mdplang.arrays.views import views_of
from mdplang.solvers.beliefs import pools
from mdplang.solvers.proofs import beliefs as proofs
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError
from tests.hidden.oracle import tiny
from tests.programs.comparison import doubtful

SEEDS = range(int(os.environ.get("EXAMPLES", 12)))
TIGER = """
hidden state tiger: 0..1 = 0
start: tiger' ~ uniform(0..1)
action listen:
    cost 1
    observe growl ~ {tiger: 0.85, 1 - tiger: 0.15}
action open(door in 0..1):
    reward -100 if door == tiger else 10
    tiger' ~ uniform(0..1)
maximize reward
discount 0.95
"""


def tiger_value():
    """Of listening until one side leads by two, from the equations for a lead of 0 and of 1."""
    hit, discount = Fraction(85, 100), Fraction(95, 100)
    agree = hit**2 + (1 - hit) ** 2
    prize = (10 * hit**2 - 100 * (1 - hit) ** 2) / agree
    return (-1 - discount + discount**2 * agree * prize) / (1 - discount**2 * (1 - agree) - discount**3 * agree)


def earned(model, solution, horizon):
    hidden, controller = solution.answer.model, solution.answer.found.controller

    def node_after(node, sight, time):
        edges = range(controller.first_edge[node], controller.first_edge[node + 1])
        name = "" if sight[1] is None else f"signal={sight[1]}"
        nodes = [
            controller.successor[edge]
            for edge in edges
            if hidden.states.values(int(np.argmax(hidden.seen == controller.seen[edge])))["x"] == sight[0]
            and hidden.observations[controller.observation[edge]] == name
        ]
        assert len(nodes) == 1 or time == horizon
        return nodes[0]

    return model.earned(horizon, lambda node: int(hidden.labels[controller.label[node]].name[1:]), node_after)


@pytest.mark.parametrize("seed", SEEDS)
@doubtful
def test_a_horizon_against_the_belief_tree(seed):
    model, horizon = tiny(seed), seed % 5
    solution = mdplang.loads(model.text(horizon)).solve()
    assert solution.lower <= model.optimum(horizon) <= solution.upper
    assert solution.upper - solution.lower <= max(1e-6 * abs(solution.value), 1e-7)
    assert solution.value == (solution.lower if model.maximize else solution.upper)
    assert solution.lower <= earned(model, solution, horizon) <= solution.upper


@pytest.mark.parametrize("seed", SEEDS)
@doubtful
def test_a_discount_against_the_belief_tree_at_any_stage(seed):
    model, depth = tiny(seed, discounts=[0.125]), 4
    model = replace(model, drift=0, final=dict.fromkeys(model.final, 0))
    solution = mdplang.loads(model.text(None)).solve(seconds=60, max_iterations=[1, 2, 30][seed % 3])
    tail = 9 * model.discount**depth / (1 - model.discount)
    assert solution.lower - tail <= model.optimum(depth) <= solution.upper + tail
    assert solution.lower - tail <= earned(model, solution, depth) <= solution.upper + tail


@pytest.mark.parametrize("seed", SEEDS)
@doubtful
def test_with_everything_observed_the_value_is_that_of_the_mdp(seed):
    model = tiny(seed, discounts=[0.5, 0.9, 0.99], reveal=True)
    solution, seen = (mdplang.loads(model.text(None, hide)).solve() for hide in (True, False))
    assert solution.lower <= seen.upper and seen.lower <= solution.upper


def test_the_tiger_has_a_plan_of_five_nodes_on_any_number_of_threads():
    one, two = (mdplang.loads(TIGER).solve(threads=threads) for threads in (1, 2))
    assert one.lower <= tiger_value() <= one.upper <= one.lower + 2e-5
    assert (one.action(), one.to_dict()["nodes"]) == ("listen", 5)
    assert (one.lower, one.upper) == (two.lower, two.upper)


def test_the_gap_closes_with_a_discount_near_one():
    """Two of this model's beliefs have the same mean of the squares of their states' numbers, but are not one point."""
    solution = mdplang.loads(tiny(130, discounts=[0.9, 0.99, 0.999]).text(None)).solve(max_iterations=80)
    assert solution.upper - solution.lower <= 1e-6 * solution.value


def test_views_follow_what_is_observed():
    """The room is hidden by name, but always observed. Guessing a fair coin that stays as it is earns nothing."""
    model = mdplang.loads("""
hidden state room: 0..39 = 0
hidden state coin: 0..1 = 0
start: coin' ~ uniform(0..1)
action guess(side in 0..1):
    reward (1 if side == coin else -1) + (room == 0)
    room' = (room + 1) % 40
    observe where = room'
maximize reward
discount 0.5
""")
    assert views_of(model.compile_hidden()).sizes.max() == 2
    solution = model.solve()
    assert solution.lower <= 1 / (1 - Fraction(1, 2**40)) <= solution.upper


@pytest.mark.parametrize("seed", range(4))
def test_false_claims_prove_nothing_false(seed, monkeypatch):
    dice, true_lower, true_upper = np.random.default_rng(seed), proofs.lower_bound, proofs.upper_bound

    def boasting(views, plan, steps):
        return true_lower(views, plan._replace(value=plan.value + 0.5 + dice.random(len(plan.value)) * seed), steps)

    def belittling(views, claims, steps):
        witness = dice.integers(-1, len(claims.view), len(claims.witness)) if seed == 3 else claims.witness
        q = claims.q - 0.5 - dice.random(len(claims.q)) * (seed == 1)
        return true_upper(views, claims._replace(q=q, witness=witness.astype(np.int32)), steps)

    monkeypatch.setattr(proofs, "lower_bound", boasting)
    monkeypatch.setattr(proofs, "upper_bound", belittling)
    solution = mdplang.loads(TIGER).solve(seconds=60, threads=1)
    assert solution.lower <= tiger_value() <= solution.upper


def stopped(model, **options):
    with pytest.raises(LimitError) as stop:
        model.solve(**options)
    assert stop.value.partial.lower <= tiger_value() <= stop.value.partial.upper
    return stop.value


def test_giving_up_names_the_option(monkeypatch):
    monkeypatch.setattr("mdplang.analysis.hidden.PATIENCE", 1e-9)
    assert "--seconds" in stopped(mdplang.loads(TIGER)).hint
    solution = mdplang.loads(TIGER).solve(seconds=1e-9)
    assert solution.value == solution.lower <= tiger_value() <= solution.upper
    assert "gap" in repr(solution)


def test_ctrl_c_gives_the_bounds_so_far():
    def press(status):
        if status.startswith("solving: between"):
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with progress.listening(press):
            assert stopped(mdplang.loads(TIGER)).exit_status == 130
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)


def test_a_full_memory_gives_the_bounds_so_far(monkeypatch):
    def refuse(*_):
        raise LimitError("no room")

    monkeypatch.setattr(pools, "require_memory", refuse)
    assert "memory" in stopped(mdplang.loads(TIGER)).message


def test_a_tolerance_beyond_rounding_fails_loudly():
    assert "rounding" in stopped(mdplang.loads(TIGER), tolerance=1e-17).message
