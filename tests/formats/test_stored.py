"""Files that users stored with release 0.1.0. They are never rewritten, and must open whole in every release."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import mdplang
from mdplang.arrays.timeline import by_node

STORED = Path(__file__).parent / "stored"

ARCHIVES = {
    "blackjack": (17.3577795968, "draw"),
    "blackjack_duel": (0.212850302997, None),
    "gambler": (0.4, None),
    "inventory": (4.1875, "order(3)"),
    "maze": (71.90484366979, None),
    "queue": (19.42465753425, None),
    "secretary": (0.38420888000028863, None),
}
POLICIES = {
    "car_rental": (421.4140633965, {"at": {"cars": [0, 0]}}),
    "inventory": (4.1875, {}),
    "secretary": (0.38420888000028863, {}),
}


def test_every_stored_file_is_tried():
    names = {f"{name}.npz" for name in ARCHIVES} | {f"{name}_policy.csv" for name in POLICIES}
    assert {path.name for path in STORED.iterdir()} == names


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_has_its_value(name):
    value, action = ARCHIVES[name]
    solution = mdplang.load(STORED / f"{name}.npz").solve()
    assert solution.value == pytest.approx(value, rel=2e-6)
    assert action in (None, str(solution.answer.first_action))


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_opens_whole(name):
    compiled = by_node(mdplang.load(STORED / f"{name}.npz").compile())
    process, stored = compiled.process, dict(np.load(STORED / f"{name}.npz"))
    description = json.loads(stored.pop("description").tobytes())
    assert stored.pop("mdplang_version") == 1
    held = vars(process) | process.graph._asdict() | {"action": compiled.label, "keys": compiled.states.keys}
    held |= {"start": process.start.states, "start_probability": process.start.probability}
    for key, array in stored.items():
        np.testing.assert_allclose(held[key], array, rtol=1e-14, err_msg=key)
    assert [[label.name, list(label.arguments)] for label in compiled.labels] == description["actions"]
    assert (compiled.first_time, process.timed) == (description["first_time"], description["timed"])
    objective = vars(compiled.objective) | {"criterion": compiled.objective.criterion.value}
    assert description["objective"].items() <= objective.items()
    for variable, described in zip(compiled.states.variables, description["variables"], strict=True):
        assert {key: getattr(variable, key) for key in described} == described


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_table_opens_whole(name):
    value, options = POLICIES[name]
    path = STORED / f"{name}_policy.csv"
    solution = mdplang.load(name, **options).evaluate(path)
    assert solution.value == pytest.approx(value, rel=2e-6)
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            if row["action"]:
                assert str(solution.action(state_in(row))) == row["action"]


def state_in(row):
    """The columns before `action` and `value`."""
    state = {}
    for heading, cell in row.items():
        if heading in ("action", "value"):
            return state
        name, is_element, _ = heading.partition("[")
        state[name] = [*state.get(name, []), json.loads(cell)] if is_element else json.loads(cell)
