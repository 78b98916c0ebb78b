"""Keeps a model and its solutions from changing: what comes in is copied, and what goes out cannot be written to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from mdplang.arrays import CompiledModel, StateSpace

Held = TypeVar("Held")


def copied(value: Any) -> Any:
    """A value that later changes to this one do not reach."""
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    try:
        return deepcopy(value)
    except (TypeError, RecursionError):  # a view or a generator; anything else is for the reader to refuse
        if isinstance(value, Mapping):
            return copied(dict(value))
        return list(value) if isinstance(value, Iterable) else value


def read_only(value: Held) -> Held:
    """The value itself, after locking every array in it."""
    parts: Iterable[Any] = ()
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, CompiledModel) and value.engine == "generated":
        parts = [value.start]  # reading its fields would store it
    elif isinstance(value, StateSpace):
        parts = [value.keys]
    elif is_dataclass(value):
        parts = (getattr(value, field.name) for field in fields(value))
    elif isinstance(value, tuple | dict):
        parts = value.values() if isinstance(value, dict) else value
    for part in parts:
        read_only(part)
    return value
