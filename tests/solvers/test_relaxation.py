"""The sweeps of `auto`."""

import numpy as np

from mdplang.arrays import Graph
from mdplang.solvers.search.equations import Equations
from mdplang.solvers.search.relaxation import skim


def test_a_skim_keeps_the_solution_of_rows_with_a_leak():
    """Two states lead to each other, and each has a leak of weight 1/2 besides. So 1 + (0 - v) / 2 = 0."""
    graph = Graph(
        *(np.array(each, np.uint32) for each in ([0, 1, 2, 2], [0, 2, 4], [1, 2, 0, 2])), np.array([1, 0.5] * 2)
    )
    values, both = np.array([2.0, 2.0, 0.0]), np.arange(2, dtype=np.uint32)
    skim(Equations(graph, np.ones(2), 1.0, values, both, 0.0, np.zeros(1), np.zeros(1, bool)), both, False)
    assert values.tolist() == [2, 2, 0]
