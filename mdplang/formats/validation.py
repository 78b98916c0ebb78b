"""Checks a model that a file or other code put together, so that no kernel reads past an array on its account."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Criterion, Graph, Objective, StateSpace
from mdplang.arrays.keys import count_distinct
from mdplang.arrays.process import MOST_INDICES
from mdplang.arrays.runs import owners
from mdplang.arrays.states import key_words, pack
from mdplang.formats.assembly import checked_start
from mdplang.formats.questions import check_options
from mdplang.formats.rows import Rows, gather, require_bounds
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import Error, ModelError, UsageError


@contextmanager
def untrusted(path: Path, kind: str) -> Iterator[None]:
    """Blames the file for whatever goes wrong in decoding it: damage shows as nearly any exception."""
    try:
        yield
    except Error as problem:
        if str(path) not in problem.message:
            problem.notes += (f"in {path}",)
        raise
    except KeyError as problem:
        raise ModelError(f"{path} is damaged: it has no {problem}") from None
    except Exception as problem:
        if isinstance(problem, OSError) and problem.filename:
            raise ModelError(f"cannot read {path}: {problem.strerror}") from None
        detail = str(problem).partition("\n")[0].rstrip(":")[:200]
        raise ModelError(f"{path} is not {kind}, or is damaged: {detail}") from None


def validate(compiled: CompiledModel) -> CompiledModel:
    """Raises `ModelError` at the first fault. Returns the model with the rounding in its probabilities scaled away."""
    _check_shapes(compiled)
    _check_states(compiled.states)
    _check_objective(compiled.objective)
    process, graph = compiled.process, compiled.process.graph
    node = owners(graph.first_row)

    def blame(row: int, message: str, hint: str | None = None) -> ModelError:
        if row >= process.choices:
            return ModelError(f"{message}, in the chance node {node[row]}", hint=hint)
        action = compiled.labels[compiled.label[row]]
        return ModelError(f"{message}, for the action `{action}` in {compiled.states.describe(node[row])}", hint=hint)

    entries, rescaled = gather([Rows.sparse(*graph[1:])], len(node), process.nodes, blame)
    if np.isnan(process.reward).any():
        raise blame(int(np.argmax(np.isnan(process.reward))), "the reward is nan")
    pairs = np.sort(node[: process.choices] * len(compiled.labels) + compiled.label)
    _require((pairs[1:] != pairs[:-1]).all(), "a state has the same action twice")
    start, rescaled_start = checked_start(process.start, process.states)
    process = replace(process, graph=Graph(graph.first_row, *entries), start=start)
    compiled = replace(compiled, process=process, notes=[*compiled.notes, *rescaled, *rescaled_start])
    _check_order(compiled, node)
    return compiled


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ModelError(f"the model is not valid: {fault}")


def _require_array(name: str, array: Any, dtype: Any, *shape: int) -> None:
    fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.flags.c_contiguous and array.shape == shape
    _require(fits, f"`{name}` must be a contiguous {np.dtype(dtype)} array of the shape {shape}")


def _check_shapes(compiled: CompiledModel) -> None:
    process, objective, graph = compiled.process, compiled.objective, compiled.process.graph
    count, ends = process.states, (process.states + 1, *process.layers)
    _require(count > 0 and list(ends) == sorted(ends), "it needs a state, and its layers must ascend")
    _require_array("first_row", graph.first_row, np.uint32, ends[-1] + 1)
    require_bounds(graph.first_row, len(graph.first_entry) - 1, "the choices of the states")
    _require_array("first_entry", graph.first_entry, np.uint32, int(graph.first_row[-1]) + 1)
    _require_array("target", graph.target, np.uint32, int(graph.first_entry[-1]))
    _require_array("probability", graph.probability, np.float64, process.entries)
    _require_array("reward", process.reward, np.float64, process.choices)
    _require_array("label", compiled.label, np.uint32, process.choices)
    _require_array("keys", compiled.states.keys, np.int64, count, key_words(compiled.states.fields))
    rows = np.diff(graph.first_row)
    if not rows[:count].all():
        raise ModelError(f"there is no action in {compiled.states.describe(int(np.argmin(rows[:count])))}")
    _require(rows[count] == 0 and (rows[count + 1 :] == 1).all(), "the end node has no row, and a chance node has one")
    _require(compiled.label.max() < len(compiled.labels), "an action has no name")
    _require(0 <= compiled.first_time <= MOST_INDICES, "its first time is out of range")
    if process.goal is not None or objective.criterion in (Criterion.UNTIL, Criterion.PROBABILITY):
        _require_array("goal", process.goal, bool, count)
    if process.final is not None or (objective.horizon is not None and not process.timed):
        _require_array("final", process.final, np.float64, count)
        _require(not np.isnan(np.asarray(process.final)).any(), "a final value is nan")


def _check_states(states: StateSpace) -> None:
    columns = [states.codes(position) for position in range(len(states.variables))]
    for variable, codes in zip(states.variables, columns, strict=True):
        _require(isinstance(variable.name, str), "a variable has no name")
        inside = -(2**63) <= variable.low <= codes.min() and codes.max() <= variable.high < 2**63
        _require(inside, f"`{variable.title}` leaves its domain")
        whole = variable.values is None or 0 <= variable.low <= variable.high < len(variable.values)
        _require(whole, f"`{variable.title}` lacks some of its values")
    _require(np.array_equal(pack(columns, states.fields, len(states)), states.keys), "a key has stray bits")
    _require(count_distinct(states.keys) == len(states), "two states are the same")


def _check_objective(objective: Objective) -> None:
    units = ["probability"] if objective.criterion is Criterion.PROBABILITY else ["reward", "cost"]
    _require(objective.unit in units and objective.over_starts in (None, "min", "max"), "its objective is unknown")
    if threshold := objective.threshold:
        _require(threshold.relation in ("<", "<=", ">", ">=") and not np.isnan(threshold.bound), "its bound is unknown")
    _require(objective.discount is not None, "it has no discount")
    try:
        check_options(Overrides(discount=objective.discount, horizon=objective.horizon), objective.criterion)
    except UsageError as wrong:
        _require(False, wrong.message)


def _check_order(compiled: CompiledModel, node: np.ndarray) -> None:
    """What solvers take for granted about where rows lead."""
    process, graph = compiled.process, compiled.process.graph
    rows = np.flatnonzero(compiled.label == ENDED)
    alone = (np.diff(graph.first_row)[node[rows]] == 1) & (np.diff(graph.first_entry)[rows] == 1)
    _require(alone.all() and (graph.target[graph.first_entry[rows]] == process.end).all(), "an ended state goes on")
    _require(process.goal is None or compiled.ended[process.goal].all(), "the run does not end at a goal")
    highest = np.maximum.reduceat(graph.target, graph.first_entry[:-1])
    for begin, end in zip((process.states + 1, *process.layers), process.layers, strict=False):
        _require((highest[graph.first_row[begin] : graph.first_row[end]] < begin).all(), "a layer leads to a later one")
    if compiled.objective.criterion is Criterion.PROBABILITY:
        prizes = np.asarray(process.goal)[node[: process.choices]] * compiled.objective.sign
        _require(np.array_equal(process.reward, prizes), "a probability needs a reward of 1 at the goal, and no other")
    if process.timed:
        _check_times(compiled, node)
    if process.reached is not None:
        reached = np.asarray(process.reached)
        _require(reached.ndim == 1 and len(reached) and reached.dtype.kind in "iu", "`reached` must list counts")
        ascends = (reached[1:] >= reached[:-1]).all() and reached[-1] <= process.states
        _require(ascends and process.start.states.max() < reached[0], "`reached` must ascend from the start states")
        if not process.layers and not process.timed:
            named = np.where(graph.target == process.end, 0, graph.target)
            furthest = np.maximum.accumulate(named)[graph.first_entry[graph.first_row[reached]] - 1]
            _require((furthest[:-1] < reached[1:]).all(), "a step leads past the states that `reached` counts")


def _check_times(compiled: CompiledModel, node: np.ndarray) -> None:
    """The states of a timed model, whose last variable is still the time."""
    process, graph, horizon = compiled.process, compiled.process.graph, compiled.objective.horizon
    _require(horizon is not None and compiled.states.variables, "a timed model needs a horizon")
    _require(process.final is None, "a timed model has no `final`")
    steps = compiled.states.codes(-1) - compiled.first_time
    if not process.layers:
        onward = graph.target != process.end
        before = np.repeat(steps[node], np.diff(graph.first_entry))[onward]
        _require((steps[graph.target[onward]] == before + 1).all(), "a step does not move the time on")
    in_order = np.isin(np.diff(steps), (0, 1)).all() and not steps[process.start.states].any() and steps[0] == 0
    _require(in_order and steps[-1] <= horizon, "its states must be in order of time, from the start to the horizon")
    _require(compiled.ended[steps == horizon].all(), "a run goes on at the horizon")
