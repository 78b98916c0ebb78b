"""Gives a model's warnings, through Python's `warnings`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from mdplang.arrays import CompiledModel
from mdplang.arrays.explored import ENDED
from mdplang.ir.program import Doubts, Program
from mdplang.support.diagnostics import ModelWarning

BATCH = 1 << 14  # choices; the first batch usually shows every action, and a reward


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
    process, unseen = compiled.process, dict(doubts.actions)
    for labels in _batches(compiled.label):
        if not unseen:
            break
        for label in np.flatnonzero(np.bincount(labels[labels != ENDED].astype(np.intp))).tolist():
            unseen.pop(compiled.labels[label].name, None)
    yield from unseen.values()
    if doubts.goal and process.goal is not None and not process.goal.any():
        yield doubts.goal
    elif doubts.reward and not unseen:
        earns = any(rewards.any() for rewards in _batches(process.reward))
        if not (earns or (process.final is not None and process.final.any())):
            yield doubts.reward


def _batches(array: np.ndarray) -> Iterator[np.ndarray]:
    return (array[first : first + BATCH] for first in range(0, len(array), BATCH))
