"""On the bundled problems, the factored arrays say what a naive enumeration of the IR says."""

from pathlib import Path

import pytest

from mdplang.compiler import compile_program
from mdplang.frontends import language
from mdplang.ir.overrides import Overrides
from mdplang.support.files import bundled, read_source
from tests.compiler.enumeration import enumerate_program, unfold


def assert_same_model(program):
    expected, found = enumerate_program(program), unfold(compile_program(program))
    assert found.keys() == expected.keys()
    for state, choices in expected.items():
        assert [label for label, _, _ in found[state]] == [label for label, _, _ in choices]
        for (_, reward, outcomes), (_, found_reward, found_outcomes) in zip(choices, found[state], strict=True):
            assert found_reward == pytest.approx(reward, rel=1e-11, abs=1e-11)
            assert found_outcomes == pytest.approx(outcomes, rel=1e-11)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("blackjack_duel", {}),
        ("sysadmin", {"computers": 4}),
        ("perishable", {"max_order": 2, "lead": 2}),
        ("savings", {"points": 9, "levels": 3}),
        ("maze", {"size": 4}),
    ],
)
def test_bundled_problems(name, parameters):
    functions = {function.__name__: function for function in language.CONSTANT_FUNCTIONS}
    source = read_source(bundled("problems") / f"{name}.mdp")
    assert_same_model(language.translate(source, Overrides(parameters), functions, Path()))
