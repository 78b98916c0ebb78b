"""Checks on a generator's parameters."""

from __future__ import annotations

import math
import numbers
from typing import Any

from mdplang.support.diagnostics import UsageError


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise UsageError(f"`{name}` must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def real(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    number = math.nan if isinstance(value, bool) or not isinstance(value, numbers.Real) else float(value)
    if not (math.isfinite(number) and low <= number <= high):
        wanted = f"a number from {low:g} to {high:g}" if math.isfinite(high) else "a finite number"
        raise UsageError(f"`{name}` must be {wanted}, not {value!r}")
    return number


def seed_of(value: Any) -> int:
    return whole("seed", value, 0, 2**63 - 1)
