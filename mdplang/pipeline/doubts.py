"""Gives a model's warnings, through Python's `warnings`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from mdplang.arrays import CompiledModel, StateSpace
from mdplang.arrays.explored import ENDED
from mdplang.ir.expressions import Expr
from mdplang.ir.interpreter import evaluate_columns, postorder
from mdplang.ir.program import Doubts, Program, now
from mdplang.support.diagnostics import ModelWarning

BATCH = 1 << 14  # choices; the first batch usually shows every action, and a reward
MOST_STATES, MOST_OPERATIONS = 10_000, 50  # for testing the condition of a reward in every state


def warn_of_text(program: Program | None) -> None:
    _warn(program.warnings if program else ())


def warn_of_states(program: Program, compiled: CompiledModel) -> None:
    """The generated engine stores no choices to look through."""
    if program.doubts and compiled.engine == "stored":
        _warn(_confirmed(program.doubts, compiled))


def _warn(found: Iterable[ModelWarning]) -> None:
    for warning in found:
        warnings.warn(warning, stacklevel=4)


def _confirmed(doubts: Doubts, compiled: CompiledModel) -> Iterator[ModelWarning]:
    process = compiled.process
    chooses = any((labels != ENDED).any() for labels in _batches(compiled.label))
    unseen = dict(doubts.actions) if chooses else {}  # where no run chooses, no action's condition is to blame
    for labels in _batches(compiled.label):
        if not unseen:
            break
        for label in np.flatnonzero(np.bincount(labels[labels != ENDED].astype(np.intp))).tolist():
            unseen.pop(compiled.labels[label].name, None)
    yield from unseen.values()
    if doubts.goal and process.goal is not None and not process.goal.any():
        yield doubts.goal
    elif unseen:
        return  # which explains any reward that is missed
    elif missed := [warning for condition, warning in doubts.earnings if _never_holds(condition, compiled.states)]:
        yield from missed
    elif doubts.reward:
        earns = any(rewards.any() for rewards in _batches(process.reward))
        if not (earns or (process.final is not None and process.final.any())):
            yield doubts.reward


def _never_holds(condition: Expr, states: StateSpace) -> bool:
    """False too where finding out would take time, or needs more than the state."""
    if len(states) > MOST_STATES or not condition.symbols:
        return False
    positions = {now(variable): position for position, variable in enumerate(states.variables)}
    if any(name not in positions for name in condition.symbols):
        return False
    operations = list(islice(postorder([condition]), MOST_OPERATIONS + 1))
    if len(operations) > MOST_OPERATIONS or any(each.op == "reduce" for each in operations):
        return False
    columns = {name: states.codes(positions[name]).astype(np.int64) for name in condition.symbols}
    return not evaluate_columns(condition, columns).any()


def _batches(array: np.ndarray) -> Iterator[np.ndarray]:
    return (array[first : first + BATCH] for first in range(0, len(array), BATCH))
