"""Words the faults of a generated model as exploring does, and looks for the one that its loops cannot see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mdplang.arrays import Label
from mdplang.arrays.flatten import outcomes
from mdplang.arrays.states import pack
from mdplang.compiler import frame
from mdplang.compiler.composition import Composed
from mdplang.compiler.everywhere import EVERY_STATE_COUNTS
from mdplang.compiler.expansion import Expander
from mdplang.compiler.faults import Replay, path_lines
from mdplang.compiler.vicinity import one_step
from mdplang.generated.errors import FaultAt, Unsuitable
from mdplang.generated.generation import generate
from mdplang.generated.labels import repeating
from mdplang.generated.model import GeneratedModel
from mdplang.ir.expressions import all_of, apply
from mdplang.ir.program import Check, Program, now
from mdplang.support.diagnostics import Error


def worded(program: Program, fault: FaultAt) -> Exception:
    """Expanding the state raises the error. Its path then comes from the fault."""
    expander = Expander(Composed(program, timed=True))

    def key(codes: Sequence[int], step: int) -> np.ndarray:
        columns = [*codes, *([program.time.low + step] if program.time else [])]
        return pack([np.array([code]) for code in columns], expander.model.fields, 1)

    try:
        one_step(expander, key(fault.codes, fault.step))
    except Error as error:
        way = [key(codes, step) for step, codes in enumerate(fault.way())]
        path = (
            path_lines(
                len(way),
                lambda at: Replay(expander.model, way[at][0], frame.IN_STATE).state,
                lambda at: _leading(expander, way[at - 1], way[at]),
            )
            if way
            else []
        )
        if error.notes and error.notes[-1].startswith("path:"):
            error.notes = (*error.notes[:-1], *path)
        if program.all_states:
            error.notes += (EVERY_STATE_COUNTS,)
        return error
    return Unsuitable("its code meets a fault that the program does not have")


def _leading(expander: Expander, source: np.ndarray, target: np.ndarray) -> Label:
    """The first action that can lead from one state to another."""
    process, keys, label_keys, _ = one_step(expander, source)
    [node] = np.flatnonzero((keys == target).all(axis=1))
    choices = process.choices_of(0)
    first = next(choice for choice, (targets, _) in enumerate(outcomes(process, choices)) if node in targets)
    return expander.labels.label(label_keys[first])


def refuse_repeated_actions(model: GeneratedModel) -> None:
    """Raises `FaultAt` for the first state that has the same action twice."""
    if not model.label_table.may_repeat:
        return
    steps = range(1 if model.objective.horizon is None else model.objective.horizon)
    for step in steps if model.timed else steps[-1:]:
        states = np.sort(model.states_at(step))
        for part, found in model.lister.in_parts(model.states.keys_of(states), step):
            if len(faulty := repeating(model.label_table.numbers(found.label_keys), found.passed)):
                state = int(states[part][faulty[0]])
                raise FaultAt(_codes(model, state), step, partial(_way_to, model, state, step))


def _codes(model: GeneratedModel, state: int) -> list[int]:
    return [int(model.states.codes(position, state)) for position in range(len(model.states.variables))]


def _way_to(model: GeneratedModel, state: int, step: int) -> Sequence[Sequence[int]]:
    """The operator finds a way to a fault, so it is given the program with one at that state."""
    program, codes = model.program, _codes(model, state)
    here = [apply("eq", now(variable), code) for variable, code in zip(program.variables, codes, strict=True)]
    here += [apply("eq", now(program.time), program.time.low + step)] if model.timed and program.time else []
    try:
        generate(replace(program, checks=(*program.checks, Check(all_of(here), None, ""))), model.threads)
    except FaultAt as fault:
        return fault.way()
    return []
