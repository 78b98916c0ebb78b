"""What models that differ only in their parameters can take over from one another."""

from __future__ import annotations

from dataclasses import dataclass, fields, is_dataclass, replace
from enum import Enum
from typing import Any

import numpy as np

from mdplang.ir.program import Program
from mdplang.solvers.search.warm import Guess

UNEXPLORED = ("policies", "vocabulary", "parameters", "warnings", "doubts")  # the fields that exploring never reads


@dataclass
class Latest:
    """The optimum that was last found for a model, or for any that `replace` made from it."""

    guess: Guess | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Latest, ()


def explore_alike(first: Program | None, second: Program | None) -> bool:
    """Whether the programs differ at most in their discounts and their `policy` lines."""
    if first is None or second is None:
        return False
    objective = replace(second.objective, discount=first.objective.discount)
    second = replace(second, objective=objective, **{name: getattr(first, name) for name in UNEXPLORED})
    return _are_same(first.actions, second.actions) and _are_same(first, second)  # most differ in their actions


def _are_same(a: Any, b: Any) -> bool:
    """Stricter than `==`, for which 1 is 1.0 and some fields do not count. Equal expressions are one object."""
    if a is b or type(a) is not type(b):
        return a is b
    if is_dataclass(a):
        return all(_are_same(getattr(a, field.name), getattr(b, field.name)) for field in fields(a))
    if isinstance(a, dict):
        return _are_same(list(a.items()), list(b.items()))
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(_are_same, a, b))
    if isinstance(a, np.ndarray):
        return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
    return isinstance(a, str | int | float | range | Enum) and repr(a) == repr(b)
