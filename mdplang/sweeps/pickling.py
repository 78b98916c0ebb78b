"""Pickles what is sent to a worker, and refuses what the worker could not make again."""

from __future__ import annotations

import io
import pickle
import sys
from types import FunctionType
from typing import Any

from mdplang.support.diagnostics import UsageError

ON_WORKERS = {"mdplang", "numpy", "scipy", "pandas", *sys.stdlib_module_names} - {"__main__"}


class Unsendable(UsageError):
    """A job holds an object that a worker could not make again."""


def pickled(value: Any) -> bytes:
    """For a worker, which never imports the user's own modules."""
    try:
        _Pickler(file := io.BytesIO()).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError) as problem:
        hint = "give numbers, strings, lists and arrays, and a policy as a name, a table or a solution"
        raise Unsendable(f"this sweep cannot be sent to a worker: {problem}", hint=hint) from None
    return file.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__.partition(".")[0] not in ON_WORKERS:
            raise pickle.PicklingError(f"it holds `{value.__qualname__}`, from {value.__module__}")
        return NotImplemented
