"""State variables that a question adds to a model: whether something has happened yet, and a draw at the start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mdplang.arrays import Criterion, Variable
from mdplang.arrays.states import BOOLEANS
from mdplang.ir.expressions import ZERO, Expr, apply, constant, pick, select, symbol
from mdplang.ir.program import Draw, Program, Step, after_action, now
from mdplang.support.diagnostics import ModelError, Span

LEAST_WEIGHT = 1e-200  # of the last step; `ever` is divided by it


def with_ever(program: Program, name: str, holds: Expr) -> Program:
    """The program with a track that is 1 in each state where something holds, the last included."""

    def marking(step: Step) -> Step:
        return replace(step, tracks=(*step.tracks, (name, select(holds, 1.0, 0.0))))

    return replace(
        program,
        transition=marking(program.transition_step),
        endings=tuple(replace(ending, step=marking(ending.step)) for ending in program.endings),
        final=marking(program.final or Step()) if program.time else None,
        evers={**program.evers, name: holds},
        unreduced=program.unreduced and with_ever(program.unreduced, name, holds),
    )


def remembering(program: Program, name: str, span: Span | None = None) -> Program:
    """Makes an `ever` a plain sum: a new variable says whether it held in an earlier state, so that it counts once."""
    objective, holds = program.objective, program.evers[name]
    hint = "add a horizon, or ask for a total; `--measures` reports it under any objective"
    if objective.criterion is Criterion.AVERAGE:
        raise ModelError("`ever` cannot be limited or optimised together with an average", span, hint)
    if objective.discount < 1 and objective.horizon is None:
        raise ModelError("`ever` cannot be limited or optimised with a discount but no horizon", span, hint)
    if objective.discount ** (objective.horizon or 0) < LEAST_WEIGHT:
        raise ModelError("`ever` cannot be limited with a discount that leaves the last steps no weight", span)
    variable = Variable(_unused(f"was_{name}", program), 0, 1, BOOLEANS)
    before = apply("eq", now(variable), 1)

    def once(step: Step) -> Step:
        tracks = ((track, select(before, 0.0, term) if track == name else term) for track, term in step.tracks)
        return replace(step, tracks=tuple(tracks))

    program = _with_variable(program.with_steps(once), variable, ZERO, select(before | holds, 1, 0))
    unreduced = program.unreduced and remembering(program.unreduced, name, span)
    return replace(program, remembered=(*program.remembered, name), unreduced=unreduced)


def with_plan(program: Program, shares: Sequence[float]) -> Program:
    """The program with a variable that is drawn at the start, from 1 up, and never changes."""
    variable, start = Variable(plan_name(program), 1, len(shares)), program.start
    index = symbol("plan#", 0, len(shares) - 1)
    draw = Draw(index, constant(len(shares)), pick(index, [constant(float(share)) for share in shares]))
    start = replace(start, step=replace(start.step, draws=(*start.step.draws, draw)))
    unreduced = program.unreduced and with_plan(program.unreduced, shares)
    program = replace(program, start=start, random_start=True, unreduced=unreduced)
    return _with_variable(program, variable, index + 1, now(variable))


def plan_name(program: Program) -> str:
    return _unused("plan", program)


def _with_variable(program: Program, variable: Variable, first: Expr, following: Expr) -> Program:
    def giving(step: Step, code: Expr) -> Step:
        return replace(step, next=(*step.next, code))

    return replace(
        program,
        variables=(*program.variables, variable),
        start=replace(program.start, step=giving(program.start.step, first)),
        actions=tuple(replace(action, step=giving(action.step, following)) for action in program.actions),
        transition=program.transition and giving(program.transition, after_action(variable)),
    )


def _unused(name: str, program: Program) -> str:
    while any(variable.name == name for variable in program.variables):
        name += "_"
    return name
