"""Takes many short steps in one call, on one thread. Starting each from Python would take longer than the step."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from mdplang.generated.loops import nests
from mdplang.generated.loops.nests import Routine
from mdplang.generated.loops.regions import Region
from mdplang.support.native import kernel
from mdplang.support.native.intrinsics import address_of, call

ADDRESS, WORDS, MASKS, COUNT = range(4)


def listed(stages: Iterable[tuple[Routine, Region]]) -> np.ndarray:
    """A row for each stage of a step. The caller keeps the regions alive."""
    rows = [(routine.address, *(part.ctypes.data for part in region), len(region.words)) for routine, region in stages]
    return np.array(rows, np.int64)


@kernel
def sweep_back(frame: np.ndarray, counter: np.ndarray, stages: np.ndarray, steps: int) -> None:
    """Each step is for the time before the last one's, and reads the values that it wrote."""
    for _ in range(steps):
        _step(frame, counter, stages)
        turn_back(frame)


def turn_back(frame: np.ndarray) -> None:
    frame[nests.VALUES], frame[nests.OUT] = frame[nests.OUT], frame[nests.VALUES]
    frame[nests.TIME] -= 1


@kernel
def pushes_alike(
    frame: np.ndarray, counter: np.ndarray, stages: np.ndarray, steps: int, marks: np.ndarray, first: np.ndarray
) -> int:
    """How many of the next `steps` pushes set just the marks that the one at the frame's time does, with no fault.
    `first` is room for a copy of the marks, which are left cleared."""
    for step in range(steps + 1):
        is_alike = _step(frame, counter, stages)
        for place in range(len(marks)):
            if step == 0:
                first[place] = marks[place]
            if marks[place] != first[place]:
                is_alike = False
            marks[place] = 0
        if not is_alike:
            return max(step - 1, 0)
        frame[nests.TIME] += 1
    return steps


def _step(frame: np.ndarray, counter: np.ndarray, stages: np.ndarray) -> bool:
    for stage in range(stages.shape[0]):
        frame[nests.WORDS], frame[nests.MASKS] = stages[stage, WORDS], stages[stage, MASKS]
        if not run(stages[stage, ADDRESS], frame, counter, 0, stages[stage, COUNT]):
            return False
    return True


def run(address: int, frame: np.ndarray, counter: np.ndarray, first: int, last: int) -> bool:
    """Inside a kernel, runs a routine on some words of the frame's region. False if it met a fault."""
    counter[0], frame[nests.COUNTER] = first, address_of(counter)
    frame[nests.LAST], frame[nests.BATCH] = last, last - first + 1
    return call(address, frame) == nests.DONE
