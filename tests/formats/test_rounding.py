import numpy as np
import pytest
import scipy.sparse as sp

import mdplang
from mdplang import Model, ModelError


def rescaled(model):
    return any("rescaled" in note for note in model.compile().notes)


def chain(row):
    """Every state has this row, and earns its own number."""
    return Model.from_arrays([[row] * len(row)], np.arange(len(row)), discount=0.5)


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, lambda P: [sp.csr_matrix(P[0])]])
def test_single_precision(form):
    model = Model.from_arrays(form(np.array([[[0.9, 0.1], [0.3, 0.7]]], np.float32)), [1, 0], discount=0.5)
    assert model.solve().values == pytest.approx([13 / 7, 3 / 7], rel=1e-5)
    assert rescaled(model)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_long_rows_normalized_in_their_own_type(dtype):
    P = np.random.default_rng(0).random((100, 100)).astype(dtype)
    P /= P.sum(axis=1, keepdims=True)
    model = Model.from_quantecon(np.ones((100, 1)), P[:, None], discount=0.5)
    assert model.solve().values == pytest.approx(2)


@pytest.mark.parametrize("spelling", ["%.6f", "%.6g", "%.7f", "%.8f", "%.9g"])
def test_rows_printed_to_six_or_more_digits(spelling):
    row = np.random.default_rng(1).dirichlet(np.full(30, 0.5))
    model = chain([float(spelling % share) for share in row])
    assert model.solve().values[0] == pytest.approx(row @ np.arange(30), rel=1e-4)


@pytest.mark.parametrize("sixth", ["0.166667", "0.166666", "16.6667%", "0.16666667"])
def test_a_table_with_a_rounded_die_and_a_rounded_start(tmp_path, sixth):
    rows = [f"{at},throw,{face},{sixth},{face}" for at in range(1, 7) for face in range(1, 7)]
    rows += [f",,{face},{sixth}," for face in range(1, 7)]
    (tmp_path / "die.csv").write_text("\n".join(["state,action,next_state,probability,reward", *rows]))
    model = mdplang.load(tmp_path / "die.csv", discount=0.5)
    assert model.solve().value == pytest.approx(7)
    assert rescaled(model)


def test_an_exact_row_needs_no_note():
    assert not rescaled(chain([0.1, 0.2, 0.7]))


@pytest.mark.parametrize(
    "row",
    [
        [0.333] * 3,
        [0.33333] * 3,
        [0.5, 0.499998],
        [0.999999, 0],
        [1 - 1e-8, 0],
        np.array([0.5, 0.4999], np.float32),
        np.full(300, (1 - 1e-4) / 300 + 1e-11),  # all its digits are there, so it has lost an outcome
    ],
)
def test_what_rounding_cannot_explain_is_refused(row):
    with pytest.raises(ModelError, match="sum to 0.99"):
        chain(row)


def test_a_model_large_enough_for_machine_code():
    P = np.random.default_rng(2).dirichlet(np.ones(700), 700)
    for rounded in P.astype(np.float32), P.round(6):
        assert Model.from_arrays([rounded], np.ones(700), discount=0.5).solve().values == pytest.approx(2)
    P[-1] *= 1 - 1e-4
    with pytest.raises(ModelError, match="in state=699"):
        Model.from_arrays([P], np.ones(700), discount=0.5)
