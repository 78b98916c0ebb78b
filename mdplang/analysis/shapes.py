"""A solution as arrays with an axis for each variable, and then one for the time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.arrays import Label, Variable
from mdplang.support.diagnostics import LimitError
from mdplang.support.native import require_memory

MOST_AXES = 63  # NumPy's limit on indices

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Some states, the step of each, and what the array holds there."""


def axes_of(answer: Answer) -> list[Variable]:
    """The time runs over the decisions, as in a solution's table."""
    axes = list(answer.variables)
    if answer.compiled.objective.horizon is not None:
        time = axes.pop()
        axes.append(Variable(time.name, time.low, time.low + answer.steps[-1]))
    return axes


def values_array(answer: Answer) -> np.ndarray:
    return _filled(answer, axes_of(answer), ((rows.states, rows.steps, rows.values + 0.0) for rows in answer.batches()))


def states_array(answer: Answer, amounts: np.ndarray) -> np.ndarray:
    """From a number for each of the first states. It has no axis for the time."""
    states = np.arange(len(amounts))
    return _filled(answer, answer.compiled.states.variables, iter([(states, states, amounts)]))


def actions_array(answer: Answer, part: Callable[[Label], Any]) -> np.ndarray:
    """Some part of the likeliest action: reals if it is always a number or a bool, and otherwise objects."""
    numbers = _filled(answer, axes_of(answer), _likeliest(answer))
    exists = ~np.isnan(numbers)
    used, places = np.unique(numbers[exists], return_inverse=True)
    parts = [part(answer.compiled.labels[int(number)]) for number in used]
    if all(isinstance(each, int | float) for each in parts):
        numbers[exists] = np.array(parts, float)[places]
        return numbers
    objects = np.full(numbers.shape, np.nan, object)
    objects[exists] = np.fromiter(parts, object)[places]
    return objects


def _likeliest(answer: Answer) -> Iterator[Cells]:
    """The label numbers of the actions."""
    for period in answer.periods():
        states, steps = answer.compiled.listed(period)
        yield states, steps, answer.compiled.labels_of(states, answer.stages(period).choice, steps)


def _filled(answer: Answer, axes: Sequence[Variable], parts: Iterator[Cells]) -> np.ndarray:
    shape, space = [axis.high - axis.low + 1 for axis in axes], answer.compiled.states
    hint = "`to_pandas()` has a row for each state that there is, and no others"
    if len(shape) > MOST_AXES or math.prod(shape) >= 2**60:
        raise LimitError("the variables have too many combinations for one array", hint=hint)
    require_memory(8 * math.prod(shape), "an array over all the variables' values", hint)
    array = np.full(shape, np.nan)
    for states, steps, cells in parts:
        flat = np.zeros(len(states), np.int64)
        for position, (axis, length) in enumerate(zip(axes, shape, strict=True)):
            is_time = position == len(space.variables)
            flat = flat * length + (steps if is_time else space.codes(position, states) - axis.low)
        array.reshape(-1)[flat] = cells
    return array
