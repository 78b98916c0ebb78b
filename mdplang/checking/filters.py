"""PRISM's filters: from the values in some states to one value, or for `argmin` and `argmax` to a set of states."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from mdplang.arrays import StateSpace
from mdplang.checking.enclosures import Enclosure
from mdplang.ir.properties import Filter
from mdplang.support.diagnostics import ModelError

_MONOTONE: dict[str, Any] = {
    "min": np.min,
    "max": np.max,
    "forall": np.all,
    "exists": np.any,
    "count": np.count_nonzero,
}


def in_order(states: np.ndarray, space: StateSpace) -> np.ndarray:
    """Sorted by the variables' values, as PRISM numbers them."""
    columns = [space.codes(position, states) for position in reversed(range(len(space.variables)))]
    return states[np.lexsort(columns)] if columns else states


def filtered(asked: Filter, values: Enclosure, states: np.ndarray, space: StateSpace) -> Enclosure:
    """`values` has those of all states, and the result has one for all, or one for each."""
    among = values.at(states)
    match asked.operator:
        case "sum" | "avg":
            return _total(among, len(states) if asked.operator == "avg" else 1, asked)
        case "state" if len(states) > 1:
            hint = "narrow the condition, or use a filter such as `min` or `avg`"
            raise ModelError(
                f"this filter needs exactly one state, but {len(states):,} meet its condition", asked.span, hint
            )
        case "state" | "first":
            return values.at(in_order(states, space)[:1])
        case "argmin" | "argmax":
            best = _among_least(among if asked.operator == "argmin" else Enclosure(-among[0], -among[2], -among[1]))
            return best.each(lambda side: np.isin(np.arange(len(space)), states[side]))
    return among.each(lambda side: np.array([_MONOTONE[asked.operator](side)]))


def _total(among: Enclosure, divisor: int, asked: Filter) -> Enclosure:
    if among.value.dtype == object:
        return Enclosure.of(np.array([among.value.sum() / divisor], object))
    if among.value.dtype.kind == "i":
        sums = [sum(side.tolist()) for side in among]
        if abs(sums[0]) >= 2**63:
            raise ModelError("this sum does not fit in 64 bits", asked.span, "multiply by 1.0 to add doubles")
        return Enclosure(*(np.array([max(min(total, 2**63 - 1), -(2**63))]) for total in sums))
    sides = []
    for side, direction in zip(among, (0, -1, 1), strict=True):
        if not math.isfinite(np.abs(side).sum()):
            sides.append(side.sum())
            continue
        total = math.fsum(side)
        is_exact = total % divisor == 0 and abs(total) < 2**53 and bool((side == np.floor(side)).all())
        error = 0 if is_exact else 2 * sys.float_info.epsilon * abs(total / divisor) + math.ulp(0)
        sides.append(total / divisor + direction * error)
    return Enclosure(*(np.array([side]) for side in sides))


def _among_least(among: Enclosure) -> Enclosure:
    may = among.lower <= among.upper.min()
    must = may if may.sum() == 1 else among.upper <= among.lower.min()
    return Enclosure(among.value == among.value.min(), must, may)
