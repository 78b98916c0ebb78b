"""Refuses a model in which a policy could go on for ever while no time passes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.arrays import ENDED, CompiledModel
from mdplang.arrays.explored import DURATION
from mdplang.compiler import compile_program
from mdplang.ir.expressions import all_of, apply
from mdplang.ir.program import Check, Program, now
from mdplang.solvers.proofs.graphs import GraphAnalysis

HINT = "in a model with `race` or `duration`, a step with neither takes no time; give a step on the loop a wait"


def refuse_instant_loops(program: Program, compiled: CompiledModel, threads: int | None) -> None:
    assert compiled.explored
    instant = (compiled.explored.rewards[DURATION].choices == 0) & (compiled.label != ENDED)
    if not instant.any():
        return
    analysis = GraphAnalysis(compiled.process, 1)
    looping = analysis.end_components(analysis.rows(instant)).rows[: len(instant)]
    if not looping.any():
        return
    choice = int(np.argmax(looping))
    label, state = compiled.labels[compiled.label[choice]], analysis.chooser[[choice]]
    codes = (int(compiled.states.codes(position, state)[0]) for position in range(len(program.variables)))
    is_there = all_of(apply("eq", now(variable), code) for variable, code in zip(program.variables, codes, strict=True))
    span = next(action.span for action in program.actions if action.name == label.name)
    fault = Check(is_there, span, f"a policy could loop for ever in no time, by way of {label}", hint=HINT)
    compile_program(replace(program, checks=(fault,)), threads=threads)  # raises it, with the state and a path
    raise fault.error({})
