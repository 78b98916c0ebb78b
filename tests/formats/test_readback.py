"""An export gives the model's value in the tool that it is for, or is refused."""

import json
import shlex
from random import Random

import numpy as np
import pytest
from mdptoolbox.mdp import FiniteHorizon

import mdplang
from mdplang import Model, ModelError, UsageError
from mdplang.cli import main
from mdplang.formats.readback import readback
from mdplang.testing.random_models import _model
from mdplang.testing.strategies import KINDS, random_problem

RISK = """
state x: 0..2 = 0
action a: x' ~ {1: 0.3, 2: 0.7}
action b: x' ~ {1: 0.6, 2: 0.4}
terminal when x == 2
minimize probability of x == 1
"""
WAIT = """
state x: 0..2 = 0
action wait: nothing
action go:
    cost 5
    x' = 2
minimize cost until x == 2
"""
CHOICE = "state x: 0..1 = 0\naction low: reward 1\naction high: reward 3\n"
MODELS = {
    RISK: 0.3,
    RISK + "horizon 2": 0.3,
    WAIT: 5,
    WAIT.replace("minimize cost", "maximize reward"): -5,
    CHOICE + "minimize reward\ndiscount 0.5": 2,
    CHOICE + "maximize cost\nhorizon 3": -3,
    CHOICE + "minimize average reward": 1,
}


def solved_models(count, infinite=False):
    for seed in range(count):
        model = _model(*random_problem(Random(seed), KINDS[seed % len(KINDS)], infinite))
        try:
            yield model, model.solve()
        except ModelError:  # the sum has no value
            continue


def close(value):
    return pytest.approx(value, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".npz", ".umb"])
@pytest.mark.parametrize(("text", "value"), MODELS.items(), ids=range(len(MODELS)))
def test_the_printed_command_gives_the_value(tmp_path, capsys, suffix, text, value):
    (tmp_path / "m.mdp").write_text(text)
    main(["export", str(tmp_path / "m.mdp"), "-o", str(tmp_path / f"my model{suffix}")])
    (command,) = [line for line in capsys.readouterr().out.splitlines() if "mdplang solve" in line]
    main([*shlex.split(command)[1:], "--json"])
    assert json.loads(capsys.readouterr().out)["value"] == close(value)


@pytest.mark.parametrize("text", [RISK, WAIT])
def test_a_table_with_a_goal_is_not_solved_without_it(tmp_path, text):
    mdplang.loads(text).export(tmp_path / "m.csv")
    with pytest.raises(ModelError, match="marks a goal"):
        mdplang.load(tmp_path / "m.csv", discount=1)


@pytest.mark.parametrize(("line", "value"), [("minimize reward", 2), ("maximize cost", -2), ("minimize cost", -6)])
def test_a_table_remembers_which_way_to_optimise(tmp_path, line, value):
    mdplang.loads(f"{CHOICE}{line}\ndiscount 0.5").export(tmp_path / "m.csv")
    assert mdplang.load(tmp_path / "m.csv", discount=0.5).solve().value == close(value)


@pytest.mark.parametrize("suffix", [".csv", ".umb"])
def test_random_models_read_back(tmp_path, suffix):
    path, refused = tmp_path / f"m{suffix}", 0
    for model, solution in solved_models(140, infinite=True):
        try:
            model.export(path)
        except UsageError:
            refused += 1
            continue
        words = shlex.split(readback(model.compile(), str(path)).command)[3:]
        again = mdplang.load(path, objective=words[1], discount=float(words[3]) if words[2:] else None)
        starts = again.compile().process.start.states
        if solution.value is None:
            assert again.solve().values[starts] == close(solution.values[model.compile().process.start.states])
        else:
            assert again.solve().value == close(solution.value)
    assert refused < 14


def test_storm_gives_the_value_by_the_printed_property(tmp_path):
    stormpy = pytest.importorskip("stormpy")
    path, asked = tmp_path / "m.umb", 0
    for model, solution in solved_models(140):
        query = readback(model.compile(), str(path)).storm_property
        if query and solution.value is not None and model.compile().objective.discount:
            model.export(path)
            built, asked = stormpy.build_model_from_umb(path), asked + 1
            (start,) = built.initial_states
            value = stormpy.model_checking(built, stormpy.parse_properties(query)[0])[start]
            assert float(value) == pytest.approx(solution.value, rel=1e-3, abs=1e-3), query
    assert asked > 50


@pytest.mark.parametrize("layout", ["pymdptoolbox", "quantecon"])
def test_random_models_as_arrays(layout):
    refused = 0
    for model, solution in solved_models(140, infinite=True):
        try:
            arrays = model.to_arrays(layout)
        except UsageError:
            refused += 1
            continue
        options = {"objective": arrays.objective, "discount": arrays.discount}
        if layout == "quantecon":
            pairs = {"s_indices": arrays.s_indices, "a_indices": arrays.a_indices}
            again = Model.from_quantecon(arrays.R, arrays.P, **pairs, **options)
        else:
            again = Model.from_arrays(*arrays, **options)
        starts = model.compile().process.start.states
        assert arrays.sign * again.solve().values[starts] == close(solution.values[starts])
    assert refused < 20


@pytest.mark.parametrize(("text", "value"), [(RISK, 0.3), (WAIT, 5)])
def test_pymdptoolbox_gives_the_value(text, value):
    arrays = mdplang.loads(text).to_arrays(sparse=False)
    solver = FiniteHorizon(*arrays, arrays.discount, 10)
    solver.run()
    assert arrays.sign * arrays.start @ solver.V[:, 0] == close(value)


def test_arrays_refuse_what_they_would_get_wrong():
    with pytest.raises(UsageError, match="loops for ever"):
        mdplang.loads(WAIT.replace("nothing", "x' = 1 - x")).to_arrays()
    ditch = mdplang.loads(WAIT.replace("nothing", "x' = 1") + "terminal when x == 1")
    assert np.isneginf(ditch.to_arrays().R).all(axis=1).sum() == 1
    with pytest.raises(UsageError, match="NaN"):
        ditch.to_arrays(sparse=False)
