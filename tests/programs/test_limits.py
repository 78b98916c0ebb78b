"""On random programs, `subject to` and `ever` give what the linear program over occupation measures does."""

import math
from functools import partial

import pytest
from hypothesis import Phase, assume, given, reject, settings
from hypothesis import strategies as st

from tests.programs.comparison import doubtful, load, mixture
from tests.programs.declarations import programs
from tests.programs.enumeration import Process
from tests.programs.expressions import FAULTS, spelt
from tests.programs.limits import EVER, greatest, remembering, with_limits
from tests.programs.statements import REWARD, TooLarge


@pytest.mark.parametrize("objective", ["horizon", "discounted", "average"])
@settings(phases=[Phase.generate], max_examples=max(settings().max_examples // 8, 1))
@doubtful
@given(data=st.data())
def test_limits(objective, data):
    program = data.draw(programs(objective))
    try:
        process = Process(program)
    except (TooLarge, *FAULTS):
        reject()
    amounts = [choice.amounts for own in process.choices.values() for choice in own.values()]
    assume(not process.faults and all(math.isfinite(x) for each in amounts for x in each.values()))
    assume(program.variables and program.discount and (len(process.starts) == 1 or all(process.starts.values())))

    name, value = program.variables[0].name, data.draw(st.sampled_from(list(process.choices))).values[0]
    condition = f"{name} == {spelt(value)}"

    def holds(state):
        return state.values[0] == value

    undiscounted = remembering(process.starts, process.choices, holds, lambda s: program.discount ** -(s.time or 0))
    best = partial(greatest, *undiscounted, discount=program.discount, average=objective == "average")
    tracks = sorted({name for each in amounts for name in each} - {REWARD}) + [EVER] * (objective == "horizon")
    limits = []
    for track in tracks:  # each lies between the least and the most that the limits before it allow
        least, most = -best({track: -1}, limits), best({track: 1}, limits)
        if most - least > 1e-4:
            limits.append((track, data.draw(st.sampled_from(["<=", ">="])), float(0.6 * least + 0.4 * most)))

    model = load(with_limits(program, condition, limits))
    solution = model.solve()
    optimum = program.sign * best({REWARD: program.sign * program.unit}, limits)
    assert solution.lower - 1e-7 * (1 + abs(optimum)) <= optimum <= solution.upper + 1e-7 * (1 + abs(optimum))
    for limit in solution.constraints:
        assert limit.met and solution.measures()[limit.name].value == pytest.approx(limit.value, rel=1e-5, abs=1e-8)

    if objective == "horizon":
        mixed = {state: {"": mixture(list(own.values()), [1] * len(own))} for state, own in process.choices.items()}
        chance = greatest(*remembering(process.starts, mixed, holds), {EVER: 1})
        assert model.evaluate("random").measures()[EVER].value == pytest.approx(chance, rel=1e-5, abs=1e-9)
