"""A model never changes, whatever becomes of what it was made from or of what it hands out."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import mdplang
from mdplang import Model

PAYING = """
param n = 1
param v = [1, 2]
param file = "d.csv"
state x: 0..1 = 0
action go:
    reward n * v[x] * csv(file, "a")[0]
    stop
maximize reward
"""
CHAIN = "dtmc\nconst double p;\nmodule m\ns : [0..2];\n[] s=0 -> p : (s'=1) + 1-p : (s'=2);\nendmodule\n"
TABLE = "state,action,next_state,probability,reward\na,go,a,1,3\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.mdp").write_text(PAYING)
    Path("d.csv").write_text("a\n10\n")


def value(model):
    return pytest.approx(model.solve().value)


@pytest.mark.parametrize("fate", ["edited", "edited in secret", "deleted", "left behind"])
def test_files_changed_after_loading(fate, monkeypatch):
    Path("c.pm").write_text(CHAIN)
    Path("c.props").write_text("P=? [F s=1]")
    Path("t.csv").write_text(TABLE)
    mdplang.load("t.csv", discount=0.5).export("t.npz")
    text, typed = mdplang.load("m.mdp"), mdplang.loads(PAYING)
    chain = mdplang.load("c.pm", properties="c.props", p=0.25)
    tables = [mdplang.load(name, discount=0.5) for name in ("t.csv", "t.npz")]
    for path in list(Path().iterdir()):
        before = path.stat()
        if fate == "deleted":
            path.unlink()
        elif fate.startswith("edited"):
            path.write_bytes(path.read_bytes().translate(bytes.maketrans(b"13", b"24")))
        if fate == "edited in secret":
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    if fate == "left behind":
        monkeypatch.chdir("..")
    for model in text, typed:
        assert (value(model.at(x=1)), value(model.replace(n=3))) == (20, 30)
        assert model.sweep({"n": [2]}).points[0].value == pytest.approx(20)
    assert value(chain.replace(p=0.75)) == 0.75
    assert [value(table.replace(discount=0.75)) for table in tables] == [12, 12]


def test_loading_again_sees_the_change_and_another_file_is_read_when_it_is_named():
    model = mdplang.load("m.mdp")
    Path("d.csv").write_text("a\n20\n")
    Path("e.csv").write_text("a\n30\n")
    other = model.replace(file="e.csv")
    Path("e.csv").unlink()
    assert (value(mdplang.load("m.mdp")), value(other.at(x=1)), value(other.replace(file="d.csv"))) == (20, 60, 10)


def test_an_error_names_the_file_and_not_its_copy():
    Path("d.csv").write_text("a,b\n1,\n2,3\n")
    model = mdplang.loads(PAYING.replace('"a"', "column") + 'param column = "a"')
    Path("d.csv").unlink()
    with pytest.raises(mdplang.ModelError) as caught:
        model.replace(column="c")
    assert str(Path("d.csv").absolute()) in str(caught.value) and "mdplang-" not in str(caught.value)


@pytest.mark.parametrize("kind", [list, np.array])
def test_parameters_changed_after_loading(kind):
    first, second, start = kind([3, 4]), kind([5, 6]), {"x": 1}
    model = mdplang.load("m.mdp", v=first, at=start)
    other = model.replace(v=second)
    first[1] = second[1] = start["x"] = 0
    model.parameters["v"][1] = 0
    assert (value(model.replace(n=2)), value(other.replace(n=2)), model.parameters["v"]) == (80, 120, [3, 4])


@pytest.mark.parametrize("layout", ["dense", "sparse", "lists", "quantecon"])
def test_arrays_changed_after_loading(layout):
    P, R = np.array([[[1.0, 0], [0, 1]]]), np.array([[1.0], [2]])
    P = {"sparse": [sparse.csr_array(P[0])], "lists": P.tolist(), "quantecon": P.reshape(2, 1, 2)}.get(layout, P)
    model = Model.from_quantecon(R, P, discount=0.5) if layout == "quantecon" else Model.from_arrays(P, R, discount=0.5)
    R[:] = 7
    (P[0].data if layout == "sparse" else P[0][0])[0] = 0.25
    assert list(model.solve().values) == pytest.approx([2, 4])
    assert value(model.at(state=1).replace(objective="minimize cost", discount=0.75)) == 8


def test_an_environment_changed_after_loading():
    environment = pytest.importorskip("gymnasium").make("FrozenLake-v1", is_slippery=False)
    model = Model.from_gymnasium(environment, discount=0.9)
    environment.unwrapped.P[14][2][0] = (1.0, 15, 100.0, True)
    assert value(model.replace(discount=0.5)) == 0.5**5  # the goal is six steps away


def test_functions_that_change_their_answers():
    pay = [1]
    model = Model.from_functions(0, lambda s: ["go"], lambda s, a: [(1, 1, pay[0] + s)], discount=0.5)
    assert value(model.replace(objective="minimize cost")) == 3
    pay[0] = 100
    for same in model, pickle.loads(pickle.dumps(model)):
        assert (value(same.at(state=1)), value(same.replace(discount=0.75)), value(same.replace(horizon=2))) == (
            4,
            7,
            2,
        )
        with pytest.raises(mdplang.UsageError, match="from_functions"):
            same.replace(objective="minimize cost")


def test_a_problem_is_generated_once_for_the_same_arguments():
    from mdplang.testing import check_problem

    calls = []

    def fickle(size: int = 1):
        calls.append(size)
        return PAYING.replace("param n = 1", f"param n = {len(calls)}")

    model = check_problem(fickle).model
    assert (value(model.at(x=1)), value(model.replace(size=2)), calls) == (20, 20, [1, 2])


def test_what_is_handed_out_cannot_change_the_model():
    P, R = np.array([[[0.5, 0.5], [0.5, 0.5]]]), np.array([[1.0], [3]])
    model = Model.from_arrays(P, R, objective="maximize average reward", at={"state": 0})
    solution, compiled = model.solve(), model.compile()
    for array in solution.values, solution.actions, solution.bias, compiled.process.reward, compiled.states.keys:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    for is_sparse in True, False:
        for layout in "pymdptoolbox", "quantecon":
            for part in model.to_arrays(layout, is_sparse):
                for array in part if isinstance(part, list) else [part]:
                    if sparse.issparse(array) or isinstance(array, np.ndarray):
                        (array.data if sparse.issparse(array) else array)[...] = 0
    table = solution.to_pandas()
    table.loc[:, "value"] = 0.0
    assert (value(model), solution.value_at(1)) == (2, pytest.approx(2))


def test_a_variable_named_twice():
    model = mdplang.load("m.mdp")
    for ask in model.at, model.solve().action:
        with pytest.raises(mdplang.UsageError, match="`x` is given twice"):
            ask({"x": 0}, x=1)
