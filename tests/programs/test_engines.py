"""The generated engine says of random programs what a naive enumeration says."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, assume, event, given, settings
from hypothesis import strategies as st

import mdplang
from mdplang import solvers
from mdplang.arrays import Variable
from mdplang.compiler import compile_program, factoring
from mdplang.generated.building import Unsuitable, build
from mdplang.generated.loops import interior
from mdplang.generated.solving import solve
from mdplang.ir.expressions import apply, constant
from mdplang.ir.program import Ending, Guard, now
from mdplang.pipeline import engines
from tests.programs.comparison import check_optimum, check_rule, doubtful, load
from tests.programs.declarations import OBJECTIVES, programs
from tests.programs.enumeration import Process
from tests.programs.expressions import FAULTS
from tests.programs.statements import TooLarge

FEWER = 8  # each program here is compiled to optimised vector code, which takes a while


def refusal(program, engine):
    with pytest.raises(mdplang.Error) as raised:
        load(program).compile(engine=engine)
    return raised.value


def check_fault(process, patch):
    """Near the start the words are the stored engine's. Further off, the path is as short, and ends at a fault."""
    stored, generated = refusal(process.program, "stored"), refusal(process.program, "generated")
    if "generated engine cannot" in generated.message:
        return
    assert (generated.message, generated.notes) == (stored.message, stored.notes)
    patch.setattr(engines, "FIRST_LOOK", -1)
    far = refusal(process.program, "generated")
    assert isinstance(far, mdplang.ModelError) and any(note.startswith("path:") for note in far.notes)
    if "twice" not in far.message + stored.message:  # that fault is looked for last
        assert sum("->" in note for note in far.notes) == sum("->" in note for note in stored.notes)


@pytest.mark.parametrize("objective", OBJECTIVES)
@settings(phases=[Phase.generate], max_examples=settings().max_examples // FEWER)
@doubtful
@given(data=st.data(), inline=st.sampled_from([factoring.INLINE_OUTCOMES, 3, 1]))
def test_programs(objective, data, inline):
    program = data.draw(programs(objective))
    try:
        process = Process(program)
    except (TooLarge, *FAULTS):
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(factoring, "INLINE_OUTCOMES", inline)
        patch.setattr(interior, "LEAST_SLOTS", 0)
        patch.setattr(interior, "LEAST_SHARE", 0)
        if process.faults:
            event("a fault")
            check_fault(process, patch)
            return
        model = load(program)
        try:
            model.compile(engine="generated")
        except mdplang.UsageError as error:
            assert "generated engine cannot" in error.message
            event(error.message)
            return
        event("generated")
        check_optimum(process, model, {})  # the model stays with its engine, and stores what that cannot certify
        for name, rule in program.policies.items():
            check_rule(process, model, name, rule, {})


def with_clock(program):
    """The run ends after three steps, so it has no cycles."""
    clock = Variable("clock?", 0, 3)
    tick = apply("min", now(clock) + 1, 3)

    def ticking(step):
        return replace(step, next=(*step.next, tick)) if step.next else step

    start = replace(program.start, step=replace(program.start.step, next=(*program.start.step.next, constant(0))))
    program = program.with_steps(ticking)
    endings = (*program.endings, Ending(Guard(apply("eq", now(clock), 3))))
    return replace(program, variables=(*program.variables, clock), start=start, endings=endings)


@pytest.mark.parametrize("objective", ["total", "until", "probability"])
@settings(phases=[Phase.generate], max_examples=settings().max_examples // FEWER)
@doubtful
@given(data=st.data())
def test_programs_with_no_cycles(objective, data):
    """Few random programs have none by luck. The stored engine, which the enumeration checks, is the judge."""
    try:
        program = with_clock(load(data.draw(programs(objective))).program)
        assume(not engines.refusal(program) and program.time is None)
        stored = compile_program(program, max_states=5000)
        wanted = solvers.solve(stored.process, stored.objective)
        generated = build(program, None, 1, None)
        found = solve(generated, solvers.Settings(engine="generated"))
    except (mdplang.Error, solvers.NoValue, Unsuitable):
        return
    states = generated.states.find_keys(stored.states.keys)
    event("generated")
    assert sorted(states) == list(range(len(generated.states)))
    assert np.all((found.lower[states] <= wanted.upper + 1e-9) & (wanted.lower - 1e-9 <= found.upper[states]))
    assert found.values[states] == pytest.approx(wanted.values, rel=1e-5, abs=1e-5)
