import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdplang.arrays import Graph, Process, Start
from mdplang.arrays.flatten import flatten, outcomes
from mdplang.support.diagnostics import LimitError


def process_of(states, choices, layers):
    """From rows of (target, probability): the same number of choices for each state, then layers of chance nodes."""
    rows = [*choices, *(row for layer in layers for row in layer)]
    sizes = [len(choices) // states] * states + [0] + [1] * (len(rows) - len(choices))
    target, probability = zip(*(entry for row in rows for entry in row), strict=True)
    bounds = (np.cumsum([0, *counts], dtype=np.uint32) for counts in (sizes, map(len, rows)))
    graph = Graph(*bounds, np.array(target, np.uint32), np.array(probability))
    ends = tuple((states + 1 + np.cumsum([len(layer) for layer in layers], dtype=int)).tolist())
    return Process(graph, states, np.zeros(len(choices)), Start(np.zeros(1, np.uint32)), ends)


@given(st.integers(0, 2**32), st.integers(1, 6), st.lists(st.integers(1, 4), max_size=4))
def test_agrees_with_matrix_products(seed, states, widths):
    chance, spread, layers = np.random.default_rng(seed), np.eye(states + 1), []

    def rows(count):
        drawn = [
            list(zip(chance.integers(len(spread), size=3), chance.dirichlet([1] * 3), strict=True))
            for _ in range(count)
        ]
        return drawn, np.array([sum(share * spread[node] for node, share in row) for row in drawn])

    for width in widths:
        layer, flat = rows(width)
        layers, spread = [*layers, layer], np.vstack([spread, flat])
    choices, expected = rows(2 * states)
    process = process_of(states, choices, layers)
    graph = flatten(process)
    assert np.array_equal(graph.target, expected.nonzero()[1])
    assert np.array_equal(np.diff(graph.first_entry), np.count_nonzero(expected, axis=1))
    assert graph.probability == pytest.approx(expected[expected > 0])
    for (target, probability), row in zip(outcomes(process, [1, 0]), expected[[1, 0]], strict=True):
        assert np.bincount(target, probability, states + 1) == pytest.approx(row)


def test_a_huge_matrix_is_refused_but_its_rows_can_be_had():
    states = 200_000
    process = process_of(states, [[(states + 1, 1.0)]] * states, [[[(state, 1 / states) for state in range(states)]]])
    with pytest.raises(LimitError, match="40,000,000,000 transitions"):
        flatten(process)
    [(target, probability)] = outcomes(process, [7])
    assert len(target) == states
    assert probability.sum() == pytest.approx(1)
