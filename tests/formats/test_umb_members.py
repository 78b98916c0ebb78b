"""UMB files that are put together by hand, as the format's specification allows them."""

import io
import json
import tarfile

import numpy as np
import pytest

import mdplang
from mdplang import ModelError

DOUBLE = {"type": "double"}


def rationals(size, *pairs):
    return b"".join(term.to_bytes(size // 16, "little", signed=True) for pair in pairs for term in pair)


def write(path, rewards, members, probability=DOUBLE):
    """State 0 stays with the probability 3/4, and otherwise goes to state 1 for good."""
    system = {"time": "discrete", "#players": 1, "#states": 2, "#initial-states": 1, "#choices": 2, "#branches": 3}
    system |= {"#choice-actions": 0, "#observations": 0, "branch-probability-type": probability}
    annotations = {"rewards": rewards, "aps": {"never": {"applies-to": ["states"], "type": {"type": "bool"}}}}
    index = {"format-version": 1, "transition-system": system, "annotations": annotations}
    usual = {
        "index.json": json.dumps(index).encode(),
        "state-is-initial.bin": np.array([1], "<u8"),
        "choice-to-branches.bin": np.array([0, 2, 3], "<u8"),
        "branch-to-target.bin": np.array([0, 1, 1], "<u8"),
        "branch-to-probability.bin": np.array([0.75, 0.25, 1]),
    }
    with tarfile.open(path, "w") as tar:
        for name, content in (usual | members).items():
            member = tarfile.TarInfo(name)
            member.size = len(bytes(content))
            tar.addfile(member, io.BytesIO(bytes(content)))
    return path


def value(path, objective):
    return mdplang.load(path, objective=objective).solve().value


STEPS = {"steps": {"applies-to": ["states", "choices", "branches"], "type": DOUBLE}}
ONE_A_STEP = {"annotations/rewards/steps/states/values.bin": np.array([1.0, 0])}


def test_an_absent_member_is_all_zeros(tmp_path):
    path = write(tmp_path / "a.umb", STEPS, ONE_A_STEP)
    assert value(path, "minimize steps until 1") == pytest.approx(4)
    assert value(path, "maximize probability of never") == 0
    assert value(write(path, STEPS, {}), "minimize steps until 1") == 0


@pytest.mark.parametrize("damage", ["cut", "header"])
def test_a_lost_member_is_not_taken_for_zeros(tmp_path, damage):
    whole = (path := write(tmp_path / "a.umb", STEPS, ONE_A_STEP)).read_bytes()
    at = whole.index(b"annotations/rewards/steps")
    path.write_bytes(whole[:at] if damage == "cut" else whole[:at] + b"x" + whole[at + 1 :])
    with pytest.raises(ModelError, match="damaged"):
        value(path, "minimize steps until 1")


@pytest.mark.parametrize("size", [128, 256, 384, 4096])
def test_rationals_of_any_size(tmp_path, size):
    kind, big = {"type": "rational", "size": size}, 1 << size // 2 - 5
    members = {
        "branch-to-probability.bin": rationals(size, (3 * big, 4 * big), (1, 4), (1, 1)),
        "annotations/rewards/gain/states/values.bin": rationals(size, (-big, 2 * big), (0, 1)),
    }
    path = write(tmp_path / "a.umb", {"gain": {"applies-to": ["states"], "type": kind}}, members, kind)
    assert value(path, "maximize gain") == pytest.approx(-2)


@pytest.mark.parametrize("odd", [{"type": {"type": "double-interval"}}, {"type": DOUBLE, "probability-type": DOUBLE}])
def test_a_kind_of_reward_matters_only_if_it_is_used(tmp_path, odd):
    members = ONE_A_STEP | {"annotations/rewards/odd/states/values.bin": np.ones(4)}
    path = write(tmp_path / "a.umb", STEPS | {"odd": {"applies-to": ["states"], **odd}}, members)
    assert value(path, "minimize steps until 1") == pytest.approx(4)
    assert value(path, "maximize probability of 1") == pytest.approx(1)
    with pytest.raises(ModelError, match="interval|random"):
        value(path, "minimize odd until 1")


def test_a_simulation_pays_each_branch_its_own_reward(tmp_path):
    members = ONE_A_STEP | {"annotations/rewards/steps/branches/values.bin": np.array([0.0, 100, 0])}
    model = mdplang.load(write(tmp_path / "a.umb", STEPS, members), objective="maximize steps", horizon=1)
    assert model.solve().value == pytest.approx(26)
    env = model.to_gymnasium()
    assert {env.reset(seed=seed) and env.step(0)[1] for seed in range(30)} == {1, 101}
