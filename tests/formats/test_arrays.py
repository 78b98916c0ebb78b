import itertools
import re

import mdptoolbox.example
import mdptoolbox.mdp
import numpy as np
import pytest
import scipy.sparse as sp
from quantecon.markov import DiscreteDP, backward_induction, random_discrete_dp

from mdplang import Model, ModelError, UsageError

STAY = np.array([np.eye(2)] * 2)


def values(model):
    return model.solve(tolerance=1e-10).values


def random_arrays(seed, states=6, actions=3):
    chance = np.random.default_rng(seed)
    P = chance.random((actions, states, states)) * (chance.random((actions, states, states)) < 0.5) + np.eye(states)
    return P / P.sum(2, keepdims=True), chance.normal(size=(actions, states, states))


def toolbox(P, R, discount):
    solver = mdptoolbox.mdp.PolicyIteration(P, R, discount)
    solver.run()
    return solver.V


@pytest.mark.parametrize("sparse", [False, True])
def test_pymdptoolbox_forest(sparse):
    solution = Model.from_arrays(*mdptoolbox.example.forest(is_sparse=sparse), discount=0.9).solve()
    assert solution.values == pytest.approx([26.244, 29.484, 33.484])
    assert [str(solution.action(state)) for state in range(3)] == ["0"] * 3


@pytest.mark.parametrize("states", [3, 6])  # with as many states as actions, the shapes say nothing
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.ndarray.tolist, sp.csr_matrix, sp.coo_array])
def test_each_form_of_reward_agrees_with_pymdptoolbox(form, states):
    P, R = random_arrays(1, states)
    given_P, given_R = ([form(matrix) for matrix in stack] for stack in (P, R))
    by_state, by_pair = (np.broadcast_to(part, R.shape) for part in (R[:1, :, :1], R[:, :, :1]))
    for ours, theirs in (R[0, :, 0], by_state), (R[:, :, 0].T, by_pair), (R, R), (given_R, R):
        assert values(Model.from_arrays(given_P, ours, discount=0.8)) == pytest.approx(toolbox(P, theirs, 0.8))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", [{}, {"sa_pair": True}, {"sparse": True}])
def test_quantecon_agrees_both_ways(layout, seed):
    problem = random_discrete_dp(12, 4, beta=0.9, k=3, random_state=seed, **layout)
    expected = problem.solve().v
    model = Model.from_quantecon(problem)
    assert values(model) == pytest.approx(expected)
    assert DiscreteDP(*model.to_arrays("quantecon")).solve().v == pytest.approx(expected)
    assert toolbox(*model.to_arrays(sparse=False), 0.9) == pytest.approx(expected)


def test_a_horizon_agrees_with_backward_induction():
    problem = random_discrete_dp(5, 2, beta=0.9, random_state=0)
    expected = backward_induction(problem, 4)[0][0]
    model = Model.from_quantecon(problem, horizon=4)
    assert values(model) == pytest.approx(expected)
    assert DiscreteDP(*model.to_arrays("quantecon")).solve().v[:5] == pytest.approx(expected)


def test_puterman_example_with_an_unavailable_action():
    expected = [(5 - 5.5 * 0.95) / ((1 - 0.5 * 0.95) * (1 - 0.95)), -20]  # Markov Decision Processes, section 6.2
    product = Model.from_quantecon([[5, 10], [-1, -np.inf]], [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]], discount=0.95)
    pairs = Model.from_quantecon(
        [-1, 10, 5], [[0, 1], [0, 1], [0.5, 0.5]], s_indices=[1, 0, 0], a_indices=[0, 1, 0], discount=0.95
    )
    assert values(product) == pytest.approx(expected)
    assert values(pairs) == pytest.approx(expected)
    assert pairs.to_arrays().R.tolist() == [[5, 10], [-1, -np.inf]]


def test_costs_are_minimized():
    P, R = random_arrays(2)
    model = Model.from_arrays(P, R, discount=0.5, objective="minimize cost")
    assert values(model) == pytest.approx(-np.array(toolbox(P, -R, 0.5)))


def test_a_large_model_stays_sparse_and_is_checked_to_its_last_row():
    count = 200_000
    P = [sp.identity(count, format="csr"), sp.identity(count, format="csr")[np.roll(np.arange(count), -1)]]
    R = np.column_stack([np.arange(count) % 2, np.zeros(count)])
    model = Model.from_arrays(P, R, discount=0.5)
    assert np.allclose(values(model), 1 + np.arange(count) % 2)
    assert all((ours != theirs).nnz == 0 for ours, theirs in zip(model.to_arrays().P, P, strict=True))
    P[1].data[-1] = 0.5
    with pytest.raises(ModelError, match="sum to 0.5, not 1, for the action `1` in state=199999"):
        Model.from_arrays(P, R, discount=0.5)


def test_the_callers_arrays_are_neither_changed_nor_kept():
    P, R = STAY * (1 + 1e-10), np.ones((2, 2))
    model = Model.from_arrays(P, R, discount=0.5, objective="minimize cost")
    assert (P == STAY * (1 + 1e-10)).all() and (R == 1).all()
    P[:], R[:] = np.nan, np.nan
    assert values(model) == pytest.approx([2, 2], rel=1e-12)


def out_of_range(index):
    matrix = sp.identity(2, format="csr")
    matrix.indices[1] = index
    return [matrix]


@pytest.mark.parametrize(
    ("P", "R", "said"),
    [
        (np.ones((3, 2, 3)) / 3, np.ones((3, 2)), "use `from_quantecon`"),
        (np.ones((2, 3, 3)) / 3, np.ones((2, 3)), "transpose it"),
        (np.eye(2), [1, 1], r"give `\[P\]`"),
        ([[[0.5, 0.5], [0, 0]], np.eye(2)], [1, 1], "give it the reward -inf"),
        ([sp.csr_matrix([[0.5, 0.25], [0.5, 0.75]])], [1, 1], "columns sum to 1"),
        (sp.identity(2), [1, 1], "cannot be one sparse matrix"),
        ([], [], "P must be A x S x S"),
        (None, [1], "real numbers"),
        ([[[1, 0], [1]]], [1, 1], "equal length"),
        (STAY * 1j, [1, 1], "real numbers"),
        (STAY * 0.9, [1, 1], "sum to 0.9"),
        ([[[1.5, -0.5], [0, 1]]], [1, 1], "not between 0 and 1"),
        ([[[np.nan, 1], [0, 1]]], [1, 1], "a probability is nan"),
        (STAY, [1, np.nan], "the reward is nan, for the action `0` in state=1"),
        (STAY, [np.inf, 1], "the reward is inf"),
        (out_of_range(2), [1, 1], "not one of the model's states"),
        (out_of_range(-1), [1, 1], "not one of the model's states"),
        (out_of_range(-9), np.ones((1, 2, 2)), "not one of the model's states"),
    ],
)
def test_faults_are_named(P, R, said):
    with pytest.raises(ModelError, match=said):
        Model.from_arrays(P, R, discount=0.9)


@pytest.mark.parametrize(
    ("states", "actions", "said"),
    [([0, 0], [1, 1], "listed twice"), ([0, 2], [0, 0], "`s_indices` must"), ([0, 0], [0, 1], "no action in state=1")],
)
def test_faulty_pairs(states, actions, said):
    with pytest.raises(ModelError, match=said):
        Model.from_quantecon([1, 1], np.eye(2), s_indices=states, a_indices=actions, discount=0.9)


@pytest.mark.parametrize(
    "options",
    [{}, {"discount": 1.5}, {"horizon": -1}, {"discont": 0.9}, {"objective": "win"}, {"discount": 0.5, "at": {"x": 0}}],
)
def test_wrong_options(options):
    with pytest.raises(UsageError):
        Model.from_arrays(STAY, [1, 1], **options)


def test_exported_arrays_index_like_a_tuple():
    arrays = Model.from_arrays([[[1.0]]], [2.0], discount=0.5).to_arrays()
    assert len(arrays) == 2 and arrays[0] is arrays.P and arrays[-1] is arrays.R


def test_a_mask_is_not_ignored():
    with pytest.raises(ModelError, match="R has masked entries"):
        Model.from_arrays([[[1.0]], [[1.0]]], np.ma.array([[1, 9]], mask=[[False, True]]), discount=0.5)


@pytest.mark.parametrize(
    ("order", "states"),  # with as many states as actions, swapping the two gives another valid model
    [((1, 0, 2), 4), *itertools.product([(0, 2, 1), (1, 2, 0), (2, 0, 1), (2, 1, 0)], [3, 4])],
)
def test_a_hint_gives_the_transposition_that_mends_a_layout(order, states):
    P = random_arrays(3, states)[0]
    for read, right in (
        (lambda P: Model.from_arrays(P, np.ones(states), discount=0.5), P),
        (lambda Q: Model.from_quantecon(np.ones((states, 3)), Q, discount=0.5), P.transpose(1, 0, 2)),
    ):
        with pytest.raises(ModelError, match=re.escape(str(tuple(np.argsort(order).tolist())))):
            read(right.transpose(order))


def test_beta_stays_unless_another_is_given_or_the_objective_has_none():
    problem = DiscreteDP([[1.0]], [[[1.0]]], 0.75)
    assert values(Model.from_quantecon(problem, objective="maximize reward")) == pytest.approx([4])
    assert values(Model.from_quantecon(problem).replace(objective="minimize reward")) == pytest.approx([4])
    assert values(Model.from_quantecon(problem, objective="maximize reward", horizon=2)) == pytest.approx([1.75])
    assert values(Model.from_quantecon(problem, objective="maximize reward", discount=0.5)) == pytest.approx([2])
    average = Model.from_quantecon(problem, objective="maximize average reward")
    assert values(average) == pytest.approx([1])
    assert "beta = 0.75" in average.compile().notes[0]


@pytest.mark.parametrize("objective", ["maximize reward", "minimize cost", "minimize reward"])
def test_final_values_are_in_the_objectives_unit(objective):
    model = Model.from_arrays([[[1, 0], [0.25, 0.75]]], [0, 0], horizon=2, final=[0, 1], objective=objective)
    assert values(model) == pytest.approx([0, 0.75**2])
    assert values(model.replace(horizon=3)) == pytest.approx([0, 0.75**3])
    assert model.at(state=1).solve().value == pytest.approx(0.75**2)


def test_v_term_agrees_with_backward_induction():
    problem, last = random_discrete_dp(5, 2, beta=0.9, random_state=0), np.arange(5.0)
    expected = backward_induction(problem, 4, last)[0][0]
    assert values(Model.from_quantecon(problem, horizon=4, v_term=last)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"discount": 0.5, "final": [0, 1]}, "need a `horizon`"),
        ({"horizon": 1, "final": [0, 1], "objective": "maximize probability of 1"}, "adds up"),
        ({"horizon": 1, "final": [0, 1, 2]}, "must be 2 real numbers"),
        ({"horizon": 1, "final": [0, np.nan]}, "final value is nan in state=1"),
        ({"horizon": 1, "final": [0, 1], "v_term": [0, 1]}, "only one"),
    ],
)
def test_wrong_final_values(options, said):
    with pytest.raises(ModelError, match=said):
        Model.from_arrays(STAY, [1, 1], **options)
