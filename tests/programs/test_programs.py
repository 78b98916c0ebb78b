"""On random programs from all of the language, mdplang says what a naive enumeration says."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mdplang.compiler import factoring
from tests.programs.comparison import compare, compare_other_question, doubtful
from tests.programs.declarations import OBJECTIVES, programs

# Small thresholds make small programs take every path through the compiler.
thresholds = st.fixed_dictionaries(
    {
        "INLINE_OUTCOMES": st.sampled_from([factoring.INLINE_OUTCOMES, 3, 1]),
        "COPIED_TRANSITION": st.sampled_from([factoring.COPIED_TRANSITION, 0]),
    }
)


@pytest.mark.parametrize("objective", OBJECTIVES)
@settings(phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False)  # the rest is slow, and says little
@doubtful
@given(data=st.data(), thresholds=thresholds)
def test_programs(objective, data, thresholds):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in thresholds.items():
            patch.setattr(factoring, name, value)
        compare(data.draw(programs(objective)))


@settings(phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False)
@doubtful
@given(program=programs(), thresholds=thresholds)
def test_another_objective(program, thresholds):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in thresholds.items():
            patch.setattr(factoring, name, value)
        compare_other_question(program)


@pytest.mark.parametrize("objective", [*OBJECTIVES, None])
@settings(phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False, max_examples=settings().max_examples // 6)
@doubtful
@given(data=st.data())
def test_time(objective, data):
    (compare if objective else compare_other_question)(data.draw(programs(objective, timed=True)))
