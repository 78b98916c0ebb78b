"""Models of our own, solved by us and by Storm."""

import re

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from tests.prism.models import QUEUE, at_starts, load, models, nested_models, storm

pytest.importorskip("stormpy")


@given(models())
def test_random_models(tmp_path, case):
    text, question = case
    note(f"{text}\n{question}")
    ours, theirs = load(tmp_path, text, question).solve(tolerance=1e-9), storm(tmp_path, question)
    if "=?" in question:
        assert at_starts(ours) == pytest.approx(np.sort(theirs), rel=1e-5, abs=1e-7)
    else:
        assert ours.value == all(theirs)


@given(nested_models())
def test_random_plans(tmp_path, case):
    text, question = case
    note(f"{text}\n{question}")
    ours = load(tmp_path, text, f'filter(print, {question}, "init")').solve(tolerance=1e-9)
    values = sorted(line["value"] for line in ours.printed)
    assert values == pytest.approx(np.sort(storm(tmp_path, question)), rel=1e-5, abs=1e-6)


@settings(max_examples=max(settings().max_examples // 3, 1))
@given(models(), st.sampled_from(["min", "max"]), st.sampled_from(["!f0", "g=0", "!f0 | g=0"]), st.integers(0, 2))
def test_a_reward_over_until(tmp_path, case, way, allowed, goal):
    """Storm has no such reward, so it gets a model that is stuck where the left side fails."""
    operator = f'R{{"r"}}{way * case[0].startswith("mdp")}=?'
    ours = load(tmp_path, case[0], f'filter(print, {operator} [{allowed} U x0={goal}], "init")').solve(tolerance=1e-9)
    (tmp_path / "model.prism").write_text(re.sub(" ->", f" & ({allowed}) ->", case[0]))
    theirs = storm(tmp_path, f"{operator} [F x0={goal}]")
    assert sorted(line["value"] for line in ours.printed) == pytest.approx(np.sort(theirs), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    "question",
    [
        "Pmax=? [F<=6 lost]",
        'Pmax=? [!"empty" U<7 lost]',
        "Pmax=? [F[3,5] q=2 & !awake]",
        "Pmax=? [awake U[2,9] full & !ready]",
        'R{"waiting"}min=? [F lost]',
        'R{"waiting"}max=? [F lost]',
        "Rmin=? [F full]",
        "Rmax=? [C<=9]",
        "Rmax=? [Cdiscount=0.5]",
        "Rmax=? [LRA]",
        "Rmin=? [C]",
        "Tmin=? [F lost & !ready]",
        "LRAmax=? [q=1 & !awake]",
        "Rmax=? [I=4]",
        "Pmin=? [G !lost]",
        "P>=1 [F lost]",
        "P<1 [F<=30 lost]",
        "P<=0.1 [F<=4 lost]",
    ],
)
def test_each_kind_of_property(tmp_path, question):
    ours = load(tmp_path, QUEUE, question, N=3).solve().value
    assert [ours] == pytest.approx(storm(tmp_path, question, "N=3"), rel=1e-5)
