"""An array that is computed where it is read, for solutions too large to copy."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

LAZY_FROM = 1 << 22  # states


def column(count: int, part: Callable[[np.ndarray | slice], np.ndarray]) -> np.ndarray:
    """A number for each state, from a function that gives those of some states."""
    return part(slice(None)) if count < LAZY_FROM else LazyColumn(count, part)  # type: ignore[return-value]


class LazyColumn(np.lib.mixins.NDArrayOperatorsMixin):
    """Indexing computes only what is asked for. Any other use computes the whole array, once."""

    def __init__(self, count: int, part: Callable[[np.ndarray | slice], np.ndarray]) -> None:
        self._count, self._part = count, part

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, states: Any) -> Any:
        if isinstance(states, slice):
            return self._part(np.arange(*states.indices(self._count)))
        states = np.asarray(states)
        return self._whole[states] if states.dtype == bool else self._part(states.ravel()).reshape(states.shape)[()]

    @cached_property
    def _whole(self) -> np.ndarray:
        return self._part(slice(None))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._whole, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(np.asarray(each) for each in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole, name)

    def __reduce__(self) -> Any:
        return self._whole.__reduce__()
