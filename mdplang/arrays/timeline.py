"""Takes the time out of a timed model's states, and puts it back for what needs a name for each node of the graph."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.arrays.compiled import CompiledModel
from mdplang.arrays.keys import numbered
from mdplang.arrays.states import StateSpace, Variable, key_bits, key_words, lay_out, pack


def without_time(compiled: CompiledModel) -> CompiledModel:
    """From a model as it is explored or stored, where a timed graph's states have the time as their last variable."""
    if not compiled.process.timed:
        return compiled
    states, time = compiled.states, compiled.states.fields[-1]
    steps = states.codes(-1) - compiled.first_time
    keys = states.keys.copy()
    keys[:, time.word] -= (states.codes(-1) - time.low) << time.shift
    fields = states.fields[:-1]
    distinct, copy_of = numbered(np.ascontiguousarray(keys[:, : key_words(fields)]), key_bits(fields))
    process = replace(compiled.process, copy_of=copy_of, reached=np.cumsum(np.bincount(steps)))
    return replace(compiled, process=process, states=StateSpace(states.variables[:-1], distinct))


def by_node(compiled: CompiledModel) -> CompiledModel:
    """The inverse of `without_time`: the model has one state for each of its graph's."""
    process = compiled.process
    if process.copy_of is None:
        return compiled
    states = at_times(compiled, *process.located(np.arange(process.states)))
    return replace(compiled, process=replace(process, copy_of=None), states=states)


def at_times(compiled: CompiledModel, states: np.ndarray, steps: np.ndarray) -> StateSpace:
    """Some states, each with a time as its last variable."""
    first = compiled.first_time
    time = Variable("time", first, first + (compiled.objective.horizon or 0))
    return extended(compiled.states, states, time, first + steps)


def extended(states: StateSpace, picked: np.ndarray, variable: Variable, codes: np.ndarray) -> StateSpace:
    """Some states, with one more variable."""
    variables = [*states.variables, variable]
    columns = [*(states.codes(position, picked) for position in range(len(states.variables))), codes]
    return StateSpace(variables, pack(columns, lay_out((one.low, one.high) for one in variables), len(picked)))
