"""Values to and from Python's own."""

from __future__ import annotations

from collections.abc import Collection, Mapping, MappingView, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from mdplang.arrays import show_value
from mdplang.frontends.language.limits import check_length
from mdplang.frontends.language.values import PLAIN, Items, Pairs, Series, Value, Word, kind_of, lifted, lowered
from mdplang.ir.expressions import Expr, constant
from mdplang.ir.operations import LARGEST, SMALLEST
from mdplang.ir.templates import Open, ValueNeeded
from mdplang.support.diagnostics import ModelError, Span


def to_python(value: Value) -> Any:
    """A constant in Python's form."""
    value = lowered(value)
    if type(value) in PLAIN:
        return value
    if isinstance(value, Series) and value.length is not None:
        return list(items.items if (items := value.listed()).kinds <= PLAIN else map(to_python, items.items))
    if isinstance(value, Pairs):
        return dict(zip(map(_hashable, to_python(value.keys)), to_python(value.values), strict=True))
    if isinstance(value, Open) and value.is_number:
        raise ValueNeeded
    if isinstance(value, Expr | Word | Series):
        raise ModelError("this must be a constant, but it depends on the state", hint="use a `param` or a number")
    raise ModelError(f"expected a constant, but this is {kind_of(value)}")


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key.items() if isinstance(key, dict) else key)) if isinstance(key, list | dict) else key


def from_python(data: Any, span: Span) -> Value:
    if isinstance(data, Open):
        return data
    if hasattr(data, "__array__"):
        data = _from_array(data, span)
    if isinstance(data, bool | str):
        return lifted(data if isinstance(data, bool) else str.__str__(data))  # the text itself, also of an `Enum`
    if isinstance(data, Integral) and not SMALLEST <= int(data) <= LARGEST:
        raise ModelError("this integer does not fit in 64 bits", span)
    if isinstance(data, Real):
        return constant(int(data) if isinstance(data, Integral) else float(data))
    if isinstance(data, Mapping):
        return Pairs(from_python(list(data), span), from_python(list(data.values()), span), span)
    is_listed = isinstance(data, Sequence | MappingView) and not isinstance(data, bytes | bytearray)
    if is_listed and isinstance(data, Collection):
        check_length(len(data))
        kinds = set(map(type, data))
        plain = kinds <= {float, str, bool} or (kinds == {int} and min(data) >= SMALLEST and max(data) <= LARGEST)
        return Items(data if plain else (from_python(item, span) for item in data))
    hint = "a model's values are numbers, bools, strings, and lists and tables of them"
    raise ModelError(f"a Python {type(data).__name__} is not a value", span, hint)


def _from_array(data: Any, span: Span) -> Any:
    """An array or a column as nested lists, and a data frame as its rows."""
    array = np.asanyarray(data)
    check_length(array.size)
    if array.dtype.kind in "mM":
        raise ModelError("a date or a duration is not a value", span, "convert it to a number, such as of days")
    if hasattr(data, "itertuples"):  # one array would turn a column of integers into reals
        return list(data.itertuples(index=False, name=None))
    return array.tolist()


def spelt(items: Sequence[Any]) -> str:
    """A constant list, shortened for a message."""
    few = items if len(items) <= 8 else [*items[:4], "...", *items[-2:]]
    return f"[{', '.join(map(show_value, few))}]"
