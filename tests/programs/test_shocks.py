"""Random programs under `choice logit`."""

import pytest
from hypothesis import Phase, assume, given, reject, settings
from hypothesis import strategies as st

from tests.programs.comparison import check_values, doubtful, label_of, load, named
from tests.programs.declarations import programs
from tests.programs.enumeration import Process
from tests.programs.expressions import FAULTS
from tests.programs.shocks import soft_values, with_shocks
from tests.programs.statements import TooLarge


@pytest.mark.parametrize("objective", ["horizon", "discounted"])
@settings(
    max_examples=settings.default.max_examples // 2, phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False
)
@doubtful
@given(data=st.data(), scale=st.sampled_from([1, 0.05, 8]))
def test_programs_with_shocks(objective, data, scale):
    program = with_shocks(data.draw(programs(objective)), scale)
    try:
        process = Process(program)
    except (TooLarge, *FAULTS):
        reject()
    assume(not process.faults)
    model = load(program)
    solution, (values, probabilities) = model.solve(), soft_values(process, scale)
    check_values(process, solution, values)
    for state, expected in probabilities.items():
        if not process.has_ended(state):
            found = {label_of(action): p for action, p in solution.probabilities(named(process, state)).items()}
            assert [found.get(label, 0) for label in process.choices[state]] == pytest.approx(expected, abs=1e-5)
    check_values(process, model.evaluate(solution), values)
    check_values(process, model.evaluate("random"), soft_values(process, scale, at_random=True)[0])
