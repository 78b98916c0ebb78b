"""How far from 1 a sum of probabilities may be. Every reader scales such a row to sum to 1, and says so."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mdplang.support.native import kernel

ROUNDING = 1e-9  # of double precision, which needs no note
SINGLE = 2.0**-23  # the precision of float32
MOST_CUT_OFF = 1e-3  # however many short decimals a row has


def precision_of(numbers: Any) -> float:
    """The relative precision of the type that an array has, or that of a double."""
    dtype = getattr(numbers, "dtype", None)
    return float(np.finfo(dtype if dtype in (np.float16, np.float32) else np.float64).eps)


@kernel
def allowance(probability: np.ndarray, begin: int, end: int, precision: float) -> float:
    """How far from 1 these entries may sum, if they were rounded to six or more decimals or to single precision.

    The allowance depends on the digits that each entry has. A lone 0.999999 is refused, as it lacks a rare outcome.
    """
    units, others = 0.0, -1
    for entry in range(begin, end):
        share = probability[entry]
        if 0.0 < share < 2.0:
            others += 1
            for scale in (1e6, 1e7, 1e8):  # single precision covers any later place
                if abs(share * scale - math.floor(share * scale + 0.5)) <= 2 * precision * share * scale:
                    units += 1 / scale
                    break
    cut_off = min(0.999 * units, MOST_CUT_OFF)  # each entry is off by less than a unit of its last place
    return max(cut_off, 2 * SINGLE * math.sqrt(max(others, 0)), ROUNDING) + precision


def rescaling_notes(worst: float, what: str = "rows of probabilities") -> list[str]:
    """A note that probabilities were rescaled, if that is worth saying. `worst` is how far from 1 a sum was."""
    if worst <= ROUNDING:
        return []
    return [f"{what} were rescaled to sum to 1; rounding had left them off by up to {worst:.2g}"]
