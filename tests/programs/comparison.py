"""Checks what mdplang says of a program against its enumeration, through the public API alone."""

import math
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import event, note, reject

import mdplang
from tests.programs.enumeration import END, Choice
from tests.programs.expressions import FAULTS, spelt
from tests.programs.statements import ELAPSED, REWARD, TooLarge
from tests.programs.values import may_have_no_value, measure_values, objective_values
from tests.programs.waits import process_of

ROUNDING = 1e-9
TOLERANCE = 1e-6
RUNS = 20_000

# A random program often has an action that is never available, or a parameter that nothing reads.
doubtful = pytest.mark.filterwarnings("ignore::mdplang.ModelWarning")


def compare(program, **options):
    """`options` are those of `solve`."""
    try:
        process = process_of(program)
    except TooLarge:
        reject()
    except FAULTS:
        event("a fault in the start")
        with pytest.raises(mdplang.ModelError):
            load(program).compile()
        return
    if process.faults:
        check_fault(process)
        return
    event(f"states: {10 * (len(process.choices) // 10)} or more")
    model = load(program)
    model.compile()
    check_optimum(process, model, options)
    check_random_policy(process, model, options)
    for name, rule in program.policies.items():
        check_rule(process, model, name, rule, options)


def compare_other_question(program):
    """Another objective has the same answer whether or not the model was explored for its own."""
    text, other = program.other_question()
    note(f"objective: {text}")
    try:
        process = process_of(other)
    except (TooLarge, *FAULTS):
        reject()
    explored = load(program)
    with suppress(mdplang.ModelError):  # a fault may lie where the other question never gets
        explored.compile()
    for model in explored.replace(objective=text), load(program).replace(objective=text):
        if process.faults:
            with pytest.raises(mdplang.ModelError):
                model.compile()
        else:
            check_optimum(process, model, {})
    if not process.faults:
        check_random_policy(process, model, {})


def load(program):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"model.mdp": program.text, **program.files}.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return mdplang.load(Path(folder, "model.mdp"), **program.settings)


def check_fault(process):
    """The message names a state that has a fault, and a path to it."""
    event("a fault")
    with pytest.raises(mdplang.ModelError) as raised:
        load(process.program).compile()
    notes = dict(note.split(":", 1) for note in raised.value.notes if ":" in note)
    assert "path" in notes, raised.value
    shown = set(re.findall(r"\w+=(?:\[.*?\]|[^,\s]+)", notes.get("state", raised.value.message)))
    faulty = [{f"{name}={spelt(value)}" for name, value in process.names(state).items()} for state in process.faults]
    assert shown and any(shown <= state for state in faulty), raised.value


def check_optimum(process, model, options):
    program = process.program
    if not (solution := answered(process, process.choices, lambda: model.solve(**options))):
        return
    optimum = objective_values(program, process.choices)
    assert solution.states == len({state.values for state in process.choices})
    check_values(process, solution, optimum)
    taken = {}
    for state, choices in process.choices.items():
        action = solution.action(named(process, state))
        if process.has_ended(state):
            assert action is None
            taken[state] = choices
        else:
            assert list(map(label_of, solution.q(named(process, state)))) == list(choices)
            assert action or math.isinf(optimum[state])
            if action:
                taken[state] = {label_of(action): choices[label_of(action)]}
    taken = closed(taken)
    for state, earned in objective_values(program, taken).items():
        assert earned == near(optimum[state]), f"the policy does not earn the value at {named(process, state)}"
    if len(taken) == len(process.choices):
        check_measures(process, solution, taken)


def check_random_policy(process, model, options):
    mixed = {
        state: choices if process.has_ended(state) else {"random": mixture(list(choices.values()), [1] * len(choices))}
        for state, choices in process.choices.items()
    }
    check_policy(process, mixed, lambda: model.evaluate("random", **options))
    check_simulation(process, model, "random", mixed)


def check_rule(process, model, name, rule, options):
    taken = {}
    for state, choices in process.choices.items():
        if process.has_ended(state):
            taken[state] = choices
            continue
        try:
            drawn = rule(process.names(state))
            taken[state] = {name: mixture([choices[label] for label, _ in drawn], [weight for _, weight in drawn])}
        except FAULTS:
            continue
    if len(taken) == len(process.choices):
        check_policy(process, taken, lambda: model.evaluate(name, **options))
        check_simulation(process, model, name, taken)
    elif not process.starts.keys() <= closed(taken).keys():
        event("a fault in the policy")
        with pytest.raises(mdplang.ModelError):
            model.evaluate(name, **options)


def check_policy(process, taken, evaluate):
    if solution := answered(process, taken, evaluate):
        check_values(process, solution, objective_values(process.program, taken))
        check_measures(process, solution, taken)


def check_simulation(process, model, policy, taken):
    """A simulation runs machine code of its own. With a horizon the totals are bounded, and so is the mean's error."""
    program = process.program
    if program.horizon is None or None in process.starts.values() or math.isinf(process.largest):
        return
    simulation = model.simulate(RUNS, policy=policy, threads=1)
    spread = 2 * max(process.largest, 1) * (3 * program.horizon + 1)  # a step has three blocks
    estimates = [(simulation, objective_values(program, taken))]
    estimates += [(estimate, measure_values(program, taken, name)) for name, estimate in simulation.measures.items()]
    for estimate, values in estimates:
        error = 7 * estimate.deviation / math.sqrt(RUNS) + 50 * spread / RUNS  # Bernstein's inequality
        assert estimate.mean == pytest.approx(at_start(process, values), abs=error)


def check_values(process, solution, expected):
    for state, value in expected.items():
        where = named(process, state)
        assert solution.value_at(where) == near(value, expected.values()), f"at {where}"
        if not state.time:
            assert_within(value, *solution.bounds_at(where))
    check_headline(process, solution, expected)


def check_headline(process, found, expected):
    if None not in process.starts.values():
        value = at_start(process, expected)
        assert_within(value, found.lower, found.upper)
        assert found.value == near(value, expected.values())
    elif len(process.starts) > 1:
        assert found.value is None


def check_measures(process, solution, taken):
    names = {name for choices in taken.values() for choice in choices.values() for name in choice.amounts}
    names -= {REWARD, ELAPSED}
    if (measures := answered(process, taken, solution.measures, names)) is None:
        return
    assert names <= measures.keys()
    for name, measure in measures.items():
        expected = measure_values(process.program, taken, name)
        check_headline(process, measure, expected)
        for state in process.starts:
            found = measure.values[solution.index(named(process, state))]
            assert found == near(expected[state], expected.values()), f"{name} at {named(process, state)}"


def answered(process, choices, ask, measures=None):
    """What `ask()` returns, or None if it refuses a sum that may indeed have no value."""
    try:
        return ask()
    except mdplang.ModelError:
        measures = [process.program.measure] if measures is None else measures
        if not any(may_have_no_value(process.program, choices, measure) for measure in measures):
            raise
        event("no value")
        return None


def at_start(process, values):
    return sum(p * values[state] for state, p in process.starts.items())


def closed(taken):
    """The part of a policy that never leads to a state where it has no choice."""
    while True:
        known = {*taken, END}
        kept = {s: own for s, own in taken.items() if all(choice.outcomes.keys() <= known for choice in own.values())}
        if len(kept) == len(taken):
            return kept
        taken = kept


def mixture(choices, weights):
    """The weights are multiples of 1/64, so they scale to whole numbers."""
    weights = [int(64 * weight) for weight in weights]

    def mean(tables):
        keys = dict.fromkeys(key for table in tables for key in table)
        return {
            key: sum(w * t.get(key, 0) for w, t in zip(weights, tables, strict=True)) / sum(weights) for key in keys
        }

    return Choice(mean([choice.amounts for choice in choices]), mean([choice.outcomes for choice in choices]))


def named(process, state):
    return {name: list(value) if isinstance(value, tuple) else value for name, value in process.names(state).items()}


def label_of(action):
    return action.name, tuple(tuple(value) if isinstance(value, list) else value for value in action.arguments)


def near(value, others=()):
    """The tolerance is relative to the largest of the values."""
    scale = max([1, *(abs(other) for other in others if math.isfinite(other))])
    return pytest.approx(value, rel=2 * TOLERANCE, abs=2 * TOLERANCE * scale)


def assert_within(value, lower, upper):
    slack = ROUNDING * (1 + abs(value)) if math.isfinite(value) else 0
    assert lower - slack <= value <= upper + slack
