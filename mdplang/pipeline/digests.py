"""A short text that stands for some data, and is the same in any process."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from mdplang.arrays import CompiledModel

SCALARS = frozenset([bool, int, float, str])


def digest(value: Any) -> str:
    whole = hashlib.sha256()
    for part in _parts(value):
        whole.update(part.encode(errors="backslashreplace") if isinstance(part, str) else part)
    return whole.hexdigest()


def _parts(value: Any) -> Iterator[Any]:
    """Texts and buffers. The `repr` of an array or a table would leave most of it out."""
    if isinstance(value, CompiledModel):
        names = [(one.title, one.low, list(one.values or ())) for one in value.states.variables]
        value = [
            value.process,
            value.objective,
            value.first_time,
            [*value.labels],
            value.label,
            names,
            value.states.keys,
        ]
    yield f"<{type(value).__name__}>"
    if isinstance(value, bytes):
        yield from (f"{len(value)}:", value)
    elif isinstance(value, list | tuple) and not SCALARS.issuperset(map(type, value)):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, Mapping):
        yield from _parts(list(value.items()))
    elif is_dataclass(value):
        yield from _parts([getattr(value, field.name) for field in fields(value)])
    elif hasattr(value, "tocsr"):
        matrix = value.tocsr()
        yield from _parts([matrix.shape, matrix.indptr, matrix.indices, matrix.data])
    elif hasattr(value, "to_numpy"):  # pandas, whose labels may have a meaning too
        yield from _parts([value.to_numpy(), [list(axis) for axis in getattr(value, "axes", ())]])
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
        yield f"{array.dtype}{array.shape}"
        yield from _parts(array.tolist()) if array.dtype.kind not in "biuf" else [np.ascontiguousarray(array).data]
    else:
        yield repr(value)
    yield "</>"
