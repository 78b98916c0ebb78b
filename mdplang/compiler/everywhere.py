"""Explores every state of the variables' domains, and not only those that the start can reach."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdplang.arrays import ExploredModel
from mdplang.compiler.composition import Composed, conditions
from mdplang.compiler.expansion import Expander
from mdplang.compiler.exploration import SMALLER, Exploration
from mdplang.compiler.frame import MOST_CANDIDATES
from mdplang.compiler.packaging import package
from mdplang.ir.expressions import Expr, any_of, apply, constant, substitute, symbol
from mdplang.ir.program import Action, Guard, Parameter, Step, now
from mdplang.support.diagnostics import LimitError, ModelError

EVERY_STATE_COUNTS = "with --all-states every state counts; a `require` leaves out those that make no sense"


def explore_everywhere(
    model: Composed, max_states: int | None, threads: int | None, watch: Callable[[Exploration], None] | None = None
) -> ExploredModel:
    """The search begins in all the states at once. The model's own start is put back afterwards."""
    own = Exploration(Expander(model), max_states, threads)
    start = own.find_start()
    exploration = from_everywhere(model, max_states, threads)
    try:
        exploration.run(watch)
    except ModelError as fault:
        fault.notes += (EVERY_STATE_COUNTS,)
        raise
    explored = package(exploration)
    states = explored.states.find_keys(own.search.states.keys[start.states])
    if states.min() < 0:  # a start breaks a `require`, and exploring from it says so
        Exploration(Expander(model), max_states, threads).run()
    process = replace(explored.process, start=start._replace(states=states.astype(np.uint32)))
    if model.timed:
        process = replace(process, reached=np.cumsum(np.bincount(explored.states.codes(-1) - explored.first_time)))
    return replace(explored, process=process)


def from_everywhere(model: Composed, max_states: int | None, threads: int | None) -> Exploration:
    """An exploration whose starts are all the states."""
    whole = Composed(replace(model.program, random_start=False), timed=model.timed)
    whole.start = _every_state(model)
    return Exploration(Expander(whole), max_states, threads)


def _every_state(model: Composed) -> Action:
    """A start that lists each state where the program's `require`s hold; in a timed model, time after time."""
    if math.prod(variable.high - variable.low + 1 for variable in model.variables) > MOST_CANDIDATES:
        message = f"--all-states tries at most {MOST_CANDIDATES:,} combinations of the variables, and there are more"
        raise LimitError(message, hint=SMALLER)
    outermost_first = (model.variables[-1], *model.variables[:-1]) if model.timed else model.variables
    codes: dict[Expr, Expr] = {}
    parameters = [Parameter(symbol("start#", 0, 0), constant(1))]
    for variable in outermost_first:
        codes[now(variable)] = constant(variable.low)
        if span := variable.high - variable.low:
            parameters.append(Parameter(symbol(f"start#{len(parameters)}", 0, span), constant(span + 1)))
            codes[now(variable)] = apply("add", parameters[-1].index, variable.low)
    step = Step(tuple(codes[name] for name in model.state))
    [is_ruled_out] = substitute([any_of(conditions(model.program.checks))], codes)
    parameters[-1] = replace(parameters[-1], guard=Guard(apply("not", is_ruled_out)))
    return Action("start", step, parameters=tuple(parameters))
