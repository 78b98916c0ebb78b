"""Simulations and environments pay the reward that was drawn, not its mean."""

import copy
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

import mdplang
from mdplang import Model, ModelError

BET = "state,action,next_state,probability,reward\n0,bet,1,0.5,100\n0,bet,0,0,7\n0,bet,2,0.5,-98\n1,,,,\n2,,,,\n"
P = np.array([np.eye(3), [[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]]])
R = np.array([np.full((3, 3), -np.inf), [[7, 100, -98], [0, 0, 0], [0, 0, 0]]])
GYM = {0: {0: [(0.5, 1, 100, True), (0.5, 1, -98, True)]}, 1: {0: [(1.0, 1, 0, True)]}}
ASKED = {"horizon": 1, "at": {"state": 0}}


def table(folder, text=BET, **options):
    (folder / "bet.csv").write_text(text)
    return mdplang.load(folder / "bet.csv", **options)


def exported(folder, suffix, **options):
    table(folder, discount=1, at={"state": 0}).export(folder / f"again{suffix}")
    return mdplang.load(folder / f"again{suffix}", **options)


def episodes(env, count=60):
    totals = set()
    for seed in range(count):
        total, ended, _ = 0.0, False, env.reset(seed=seed)
        while not ended:
            _, reward, ended, *_ = env.step(int(np.argmax(env.action_masks())))
            total += reward
        totals.add(total)
    return totals


SOURCES = {
    "table": lambda folder: table(folder, discount=1, at={"state": 0}),
    "table with a horizon": lambda folder: table(folder, **ASKED),
    "table with one target": lambda folder: table(folder, BET.replace("bet,2", "bet,1"), **ASKED),
    "arrays": lambda folder: Model.from_arrays(P, R, **ASKED),
    "sparse": lambda folder: Model.from_arrays([*map(scipy.sparse.csr_matrix, P)], R, **ASKED),
    "gymnasium": lambda folder: Model.from_gymnasium(SimpleNamespace(P=GYM), **ASKED),
    "functions": lambda folder: Model.from_functions(
        0, lambda s: ["bet"], lambda s, a: [(0.5, 1, 100), (0.5, 1, -98)], terminal=bool, discount=1
    ),
    "csv export": lambda folder: exported(folder, ".csv", discount=1),
    "npz export": lambda folder: exported(folder, ".npz"),
    "npz with a new objective": lambda folder: exported(folder, ".npz", objective="minimize reward").replace(
        objective="maximize reward"
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_bet_pays_what_it_offers(tmp_path, source):
    model = SOURCES[source](tmp_path)
    assert model.solve().value == pytest.approx(1)
    assert set(model.simulate(200).totals) == {100, -98}
    assert episodes(model.to_gymnasium()) == {100, -98}


@pytest.mark.parametrize(
    ("objective", "totals"),
    [
        ("minimize reward", {100, -98}),
        ("minimize cost", {-100, 98}),
        ("maximize cost", {-100, 98}),
        ("minimize cost until 1 or 2", {-100, 98}),
        ("maximize probability of 1", {0, 1}),
    ],
)
def test_the_objective_gives_the_sign(tmp_path, objective, totals):
    assert set(table(tmp_path, objective=objective, at={"state": 0}).simulate(200).totals) == totals


def test_an_archive_whose_rewards_disagree_is_refused(tmp_path):
    exported(tmp_path, ".npz")
    arrays = dict(np.load(tmp_path / "again.npz"))
    np.savez(tmp_path / "again.npz", **arrays | {"transition_reward": arrays["transition_reward"] + 1})
    with pytest.raises(ModelError, match="not the mean"):
        mdplang.load(tmp_path / "again.npz")


TOSS = "state n: 0..2 = 0\naction bet:\n    prize ~ {100: 0.5, -98: 0.5}\n    reward prize\n    n' = n + 1\n"


@pytest.mark.parametrize(
    ("rest", "totals"),
    [
        ("terminal when n == 1\nmaximize reward", {100, -98}),
        ("terminal when n == 1\nminimize reward", {-100, 98}),
        ("maximize reward\nhorizon 2", {200, 2, -196}),
        ("    reward time\nmaximize reward\nhorizon 2", {201, 3, -195}),
        (
            "maximize reward\nhorizon 1\nfinal:\n    tip ~ {0: 0.5, 1: 0.5}\n    reward tip",
            {100, 101, -98, -97},
        ),
    ],
)
def test_a_program_pays_its_draws_in_an_environment(rest, totals):
    env = mdplang.loads(TOSS + rest).to_gymnasium()
    for same in env, copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
        assert episodes(same) == totals


def test_a_chain_takes_each_of_its_commands_in_an_environment(tmp_path):
    (tmp_path / "m.pm").write_text(
        "dtmc module m x : [0..1]; [a] x=0 -> (x'=1); [b] x=0 -> (x'=1); endmodule\n"
        "rewards [a] true : 2; [b] true : 6; endrewards"
    )
    model = mdplang.load(tmp_path / "m.pm", property="R=? [F x=1]")
    assert {abs(total) for total in episodes(model.to_gymnasium())} == {2, 6}
