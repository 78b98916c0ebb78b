"""On random programs, arrays, distributions, panels and deployed modules say what a naive enumeration says."""

import runpy
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, reject, settings

from mdplang.arrays import Label
from tests.programs.comparison import answered, doubtful, label_of, load, mixture, named, near
from tests.programs.declarations import WIDE, programs
from tests.programs.enumeration import END, Process, State
from tests.programs.expressions import FAULTS
from tests.programs.statements import TooLarge
from tests.programs.values import objective_values

STEPS = 3
FEWER = settings(
    max_examples=settings().max_examples // 3 + 1, phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False
)


class Everywhere(Process):
    def _starts(self):
        horizon = self.program.horizon
        times = [None] if horizon is None else range(horizon + 1)
        cells = product(product(*(variable.values for variable in self.program.variables)), times)
        return dict.fromkeys(filter(self._is_allowed, (State(*cell) for cell in cells)))


def enumerated(kind, program):
    try:
        process = kind(program)
    except (TooLarge, *FAULTS):
        reject()
    if process.faults:
        reject()
    return process


@FEWER
@doubtful
@given(program=programs())
def test_results(program):
    process, model = enumerated(Process, program), load(program)
    mixed = {
        state: {"random": mixture(list(choices.values()), [1] * len(choices))}
        for state, choices in process.choices.items()
    }
    check_panel(process, model)
    if solution := answered(process, mixed, lambda: model.evaluate("random")):
        check_distributions(process, solution, mixed)
        check_module(process, solution)


@FEWER
@doubtful
@given(program=programs())
def test_all_states(program):
    enumerated(Process, program)
    if WIDE in program.variables:
        reject()
    process = enumerated(Everywhere, program)
    if solution := answered(process, process.choices, load(program).replace(all_states=True).solve):
        optimum = objective_values(program, process.choices)
        assert solution.states == len({state.values for state in optimum})
        for state, value in optimum.items():
            assert solution.value_at(named(process, state)) == near(value, optimum.values())


def check_distributions(process, solution, mixed):
    shares = {state: 1 / len(process.starts) if p is None else p for state, p in process.starts.items()}
    last = STEPS if process.program.horizon is None else process.program.horizon
    means = solution.means_by_time(last)
    for time in range(last + 1):
        expected, following = np.zeros(solution.states), defaultdict(float)
        for state, share in shares.items():
            expected[solution.index(named(process, state))] = share
            for target, p in mixed[state]["random"].outcomes.items():
                following[target] += share * p
        assert solution.distribution(time) == pytest.approx(expected)
        for name, found in means.items():
            terms = [share * mixed[state]["random"].amounts.get(name, 0) for state, share in shares.items()]
            assert found[time] == near(sum(terms), terms)
        shares = {state: share for state, share in following.items() if state is not END and share}


def check_module(process, solution):
    with tempfile.TemporaryDirectory() as folder:
        solution.save(Path(folder, "policy.py"))
        probabilities = runpy.run_path(str(Path(folder, "policy.py")))["probabilities"]
    for state, choices in process.choices.items():
        if state.time is None or state.time < process.program.horizon:
            expected = {} if process.has_ended(state) else dict.fromkeys(choices, 1 / len(choices))
            found = {label_of(action): p for action, p in probabilities(**named(process, state)).items()}
            assert found == pytest.approx(expected)


def check_panel(process, model):
    """Each row's action is one of its state's, and can lead to the next row's state."""
    panel = model.simulate(10, policy="random", steps=STEPS).to_pandas()
    titles = [variable.title for variable in model.program.variables]
    known = {(tuple(flat(state.values)), state.time): state for state in process.choices}
    outcomes = process.starts
    for row in panel.to_dict("records"):
        state = known[tuple(row[title] for title in titles), None if process.program.horizon is None else row["time"]]
        assert state in (outcomes if row["time"] else process.starts)
        assert isinstance(row["action"], str) != process.has_ended(state)
        if not process.has_ended(state):
            spelt = {
                str(Label(name, tuple(map(listed, given)))): (name, given) for name, given in process.choices[state]
            }
            outcomes = process.choices[state][spelt[row["action"]]].outcomes


def flat(values):
    return [item for value in values for item in (value if isinstance(value, tuple) else [value])]


def listed(value):
    return list(value) if isinstance(value, tuple) else value
