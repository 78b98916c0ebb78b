"""The limits of floating-point numbers.

The result of one operation on doubles is the exact result times 1 + e, plus u, where |e| <= EPSILON / 2 and
|u| <= EPSILON * TINY / 2. Every allowance for rounding in this folder is built from that.
"""

from __future__ import annotations

import math
import sys

import numpy as np

from mdplang.support.diagnostics import LimitError

EPSILON = sys.float_info.epsilon
TINY = sys.float_info.min
SMALLEST = EPSILON * TINY  # the least positive double, and more than one operation can lose to underflow
TIE = 16 * EPSILON  # numbers this close, relative to their terms, are equal as far as rounding can tell
UNDERFLOW = 1e-305  # a bound this close to its value is as close as doubles allow


def largest_finite(numbers: np.ndarray) -> float:
    largest = max(float(numbers.max(initial=0)), -float(numbers.min(initial=0)))
    return largest if math.isfinite(largest) else float(np.abs(numbers).max(initial=0, where=np.isfinite(numbers)))


def outward(numbers: np.ndarray, direction: float, relative: float = EPSILON) -> np.ndarray:
    """Numbers moved up or down by a share of their size: by default, past the rounding of one operation."""
    factor = np.copysign(relative, numbers)
    factor *= direction
    factor += 1
    return np.multiply(numbers, factor, out=factor)


def overflow() -> LimitError:
    return LimitError("the values are too large for floating-point numbers", hint="scale the rewards down")
