"""A draw that is made afresh at each step multiplies the states, but not the unknowns."""

import numpy as np
import pytest

import mdplang
from mdplang.solvers.proofs.components import Order, sequence
from mdplang.solvers.search.carriers import carriers_last

WEARING = """
param top = 89
param n = 200
param ending = 0.0
state x: 0..top = 0
state e: 0..n - 1 = 0
action keep: cost 0.0025 * x
action replace:
    cost 15 - 10 * e / n
    x' = 0
transition:
    d ~ {0: 0.35, 1: 0.64, 2: 0.01}
    x' = min(x + d, top)
    e' ~ uniform(0..n - 1)
    over ~ bernoulli(ending)
    if over:
        stop
"""


def least_cost(top, n, discount):
    """Policy iteration on the mean cost from each x, before e is seen."""
    wear, price = np.zeros((top + 1, top + 1)), 15 - 10 * np.arange(n) / n
    for x in range(top + 1):
        for step, chance in enumerate((0.35, 0.64, 0.01)):
            wear[x, min(x + step, top)] += discount * chance
    running, mean = 0.0025 * np.arange(top + 1), np.zeros(top + 1)
    for _ in range(40):
        replaces = price + wear[0] @ mean < (running + wear @ mean)[:, None]
        share = replaces.mean(axis=1)
        moves = (1 - share)[:, None] * wear + share[:, None] * wear[0]
        mean = np.linalg.solve(np.eye(top + 1) - moves, (1 - share) * running + replaces @ price / n)
    return wear[0] @ mean


@pytest.mark.parametrize(("top", "n"), [(89, 200), (400, 120)])
@pytest.mark.parametrize(("objective", "ending"), [("minimize cost\ndiscount 0.9999", 0.0), ("minimize cost", 1e-4)])
def test_a_wide_draw_and_a_long_run(top, n, objective, ending):
    solution = mdplang.loads(WEARING + objective, top=top, n=n, ending=ending).solve(max_iterations=40)
    assert solution.value == pytest.approx(least_cost(top, n, 0.9999), rel=1e-6)


def test_a_wide_draw_and_an_average():
    solution = mdplang.loads(WEARING + "minimize average cost").solve(max_iterations=100)
    assert solution.value == pytest.approx(1e-8 * least_cost(89, 200, 1 - 1e-8), rel=1e-5)


def test_there_are_as_many_carriers_as_levels_of_wear():
    process = mdplang.loads(WEARING + "minimize cost\ndiscount 0.5", top=9, n=20).compile().process
    nodes = sequence(process)
    keep = process.graph.first_row[: process.states]
    order, passing = carriers_last(process, Order(nodes, np.array([0, len(nodes)], np.uint32)), keep)
    assert sorted(order.nodes) == sorted(nodes) and len(nodes) - passing[0] == 10
