"""`--all-states` gives the same table on both engines."""

from pathlib import Path

import pytest

import mdplang
from tests.cli.conftest import run  # noqa: F401
from tests.generated.test_commands import MODELS, assert_alike, table, unstored  # noqa: F401

SPARE = "state spare: 0..3 = 1\nrequire spare != 2\n"  # it never changes, so two thirds of the states are not reached


@pytest.mark.parametrize("kind", ["discounted", "horizon", "probability"])
def test_tables(run, unstored, kind):  # noqa: F811
    Path("m.mdp").write_text(SPARE + MODELS[kind], encoding="utf-8")
    command = "solve m.mdp --all-states --json -o {0}.csv --engine {0}"
    stored, generated = (run(command.format(name)) for name in ("stored", "generated"))
    assert generated.status == 0, generated.err
    assert generated.json["states"] == 3 * (31 if kind == "probability" else 20)
    assert_alike(generated.json, stored.json)
    assert_alike(table("generated.csv"), table("stored.csv"))


def test_storing_it_afterwards():
    model = mdplang.loads(SPARE + MODELS["horizon"], all_states=True)
    assert model.solve(engine="generated").values == pytest.approx(model.solve(engine="stored").values)


def test_a_fault_that_the_start_cannot_reach():
    text = "state s: 0..2 = 1\naction stay:\n    reward 1 / s\nmaximize reward\ndiscount 0.5"
    with pytest.raises(mdplang.ModelError) as raised:
        mdplang.loads(text, all_states=True).solve(engine="generated")
    assert "with --all-states every state counts" in raised.value.notes[-1]


def test_a_model_that_reads_the_time_is_refused():
    with pytest.raises(mdplang.UsageError, match="reads `time`, with --all-states"):
        mdplang.loads(MODELS["timed"], all_states=True).solve(engine="generated")
