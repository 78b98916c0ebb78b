"""Models too large for the oracle, against linear programming and closed forms."""

import _thread
import threading
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

from mdplang import solvers
from mdplang.arrays import Criterion, Objective, Policy
from mdplang.solvers import budget
from mdplang.solvers.proofs import backups, graphs, precise
from mdplang.solvers.search import stored
from mdplang.testing.strategies import process_of

OBJECTIVES = {
    "discounted": Objective(discount=0.9),
    "patient": Objective(discount=0.9999),
    "total": Objective(),
    "average": Objective(Criterion.AVERAGE),
}


def ring(reach, branching, ends, states=700, seed=0):
    """States on a circle, with three costly choices that move at most `reach` places, and two chance nodes."""
    random = np.random.default_rng([reach, branching, seed])

    def row(state, chance):
        targets = (state + random.integers(-reach, reach + 1, branching)) % states
        if chance and state % 100 < 2:
            targets[0] = states + 1 + state % 2
        return list(zip(targets.tolist(), random.dirichlet(np.full(branching, 3)), strict=True))

    choices = [
        [(-random.uniform(0.1, 1), row(s, True)) for _ in range(2)] + [(-2.0, [((s + 1) % states, 1.0)])]
        for s in range(states)
    ]
    if ends:
        choices[-1] = [(0.0, [(states, 1.0)])]
    return process_of(choices, [row(5, False), row(300, False)])


def by_linear_programming(process, objective):
    graph, states, choices = process.graph, process.states, process.choices
    rows = sparse.csr_array(
        (graph.probability, graph.target, graph.first_entry), (len(graph.first_entry) - 1, process.nodes)
    )
    onward = rows[:choices, :states] + rows[:choices, states + 1 :] @ rows[choices:, :states]
    own = sparse.eye_array(states, format="csr")[np.repeat(np.arange(states), np.diff(graph.first_row[: states + 1]))]
    matrix, cost = objective.discount * onward - own, np.ones(states)
    if objective.criterion is Criterion.AVERAGE:
        matrix, cost = sparse.hstack([-np.ones((choices, 1)), matrix]), np.arange(states + 1) == 0
    best = linprog(cost, matrix, -process.reward, bounds=(None, None)).x
    return np.full(states, best[0]) if objective.criterion is Criterion.AVERAGE else best


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize(("reach", "branching"), [(2, 1), (3, 3), (350, 2)])
def test_against_linear_programming(as_if_large, name, reach, branching):
    objective, process = OBJECTIVES[name], ring(reach, branching, ends=name == "total")
    expected, result = by_linear_programming(process, objective), solvers.solve(process, objective)
    slack = 1e-8 * np.abs(expected).max()
    assert result.shortfall is None
    assert np.all(result.lower - slack <= expected) and np.all(expected <= result.upper + slack)
    assert solvers.evaluate(process, objective, Policy.deterministic(result.choice)).values == pytest.approx(
        expected, abs=200 * slack
    )


@pytest.mark.parametrize("objective", [*OBJECTIVES.values(), Objective(horizon=30)], ids=str)
def test_threads_change_nothing(as_if_large, monkeypatch, objective):
    monkeypatch.setattr(backups, "ENTRIES_PER_THREAD", 1)
    process = ring(20, 4, ends=objective == Objective())
    one, many = (solvers.solve(process, objective, solvers.Settings(threads=threads)) for threads in (1, 3))
    for field in "values", "lower", "upper", "choice":
        assert np.array_equal(getattr(one, field), getattr(many, field))


def test_machine_code_gives_the_same_bits(compiled, request):
    process = ring(3, 3, ends=True, states=400)
    fast = solvers.solve(process, Objective())
    request.getfixturevalue("interpreted")
    slow = solvers.solve(process, Objective())
    assert np.array_equal(fast.lower, slow.lower) and np.array_equal(fast.choice, slow.choice)


def test_a_long_fair_walk_with_free_loops(compiled):
    """Each pair of states is an end component, which a plain search finds only after the pair above it."""
    size = 3000
    walk = [
        [(0.0, [(s ^ 1, 1.0)]), (0.0, [(s + 2 if s // 2 < size - 1 else 2 * size, 0.5), (s - 2, 0.5)])]
        for s in range(2, 2 * size)
    ]
    choices = [[(0.0, [(0, 1.0)])]] * 2 + walk + [[(1.0, [(2 * size + 1, 1.0)])]]
    process = replace(process_of(choices), goal=np.arange(2 * size + 1) == 2 * size)
    result = solvers.solve(process, Objective(Criterion.PROBABILITY))
    assert result.values == pytest.approx(np.arange(2 * size + 1) // 2 / size, abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_end_components_and_certainty_by_their_definitions(compiled, monkeypatch, seed):
    monkeypatch.setattr(graphs, "PLAIN_ROUNDS", 0)
    process = ring(2, 2, ends=False, states=400, seed=seed)
    analysis, graph, random = graphs.GraphAnalysis(process, 1), process.graph, np.random.default_rng(seed)
    allowed = analysis.rows(random.random(process.choices) < 0.85)
    row_of = np.repeat(np.arange(len(allowed)), np.diff(graph.first_entry))
    source = analysis.owner[row_of]

    def keeping(rows, entries):
        return rows & (np.bincount(row_of, ~entries) == 0)

    def edges(rows):
        used = rows[row_of]
        return sparse.csr_array((np.ones(used.sum()), (source[used], graph.target[used])), (process.nodes,) * 2)

    rows, before = allowed, None
    while not np.array_equal(rows, before):
        label = connected_components(edges(rows), connection="strong")[1]
        rows, before = keeping(rows, label[source] == label[graph.target]), rows
    assert np.array_equal(analysis.end_components(allowed).rows, rows)

    seeds = analysis.nodes(random.random(process.states) < 0.03)
    rows, before = allowed, None
    while not np.array_equal(rows, before):
        able = np.isfinite(sparse.csgraph.dijkstra(edges(rows).T, indices=np.flatnonzero(seeds), min_only=True))
        rows, before = keeping(rows, able[graph.target]), rows
    assert np.array_equal(analysis.almost_surely(seeds, allowed), able)


def test_ctrl_c_is_heard_while_a_kernel_runs(monkeypatch):
    heard, stopped = threading.Event(), threading.Event()

    def endless(equations, *rest):
        _thread.interrupt_main()
        if heard.wait(60) and equations.stop[0]:
            stopped.set()
        return 2.0, 0

    monkeypatch.setattr(budget, "LONG_ENTRIES", 0)
    monkeypatch.setattr(stored.relaxation, "relax", endless)
    with pytest.raises(KeyboardInterrupt):
        solvers.solve(ring(2, 1, ends=True, states=400), Objective())
    heard.set()
    assert stopped.wait(60)


def test_a_distant_prize_is_found_in_few_rounds(compiled):
    """Each state may quit for nothing, or pay 1 to drift towards the prize: 5 steps a place, less 10 at the wall."""
    size = 20_000
    walk = [[(0.0, [(size + 1, 1.0)]), (-1.0, [(s + 1, 0.6), (max(s - 1, 0), 0.4)])] for s in range(size)]
    result = solvers.solve(process_of([*walk, [(1e6, [(size + 1, 1.0)])]]), Objective())
    assert result.shortfall is None and result.iterations < 40
    assert result.values[0] == pytest.approx(1e6 - 5 * size + 10)


def test_steps_that_are_tiny_beside_the_values(compiled, monkeypatch):
    """A fair walk that seldom moves lasts s (size - s) / moving steps from s, a number that doubles cannot hold."""
    monkeypatch.setattr(precise, "MOST_ENTRIES", 0)
    size, moving = 30_000, 3 * 2.0**-16
    walk = [[(1.0, [(s - 1, moving / 2), (s, 1 - moving), (s + 1, moving / 2)])] for s in range(1, size)]
    end = [(0.0, [(size + 1, 1.0)])]
    result = solvers.solve(process_of([end, *walk, end]), Objective(), solvers.Settings(tolerance=1e-9))
    assert result.shortfall is None
    for s in range(size + 1):
        assert float(result.lower[s]) <= s * (size - s) / Fraction(moving) <= float(result.upper[s])
