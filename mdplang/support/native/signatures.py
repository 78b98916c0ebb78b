"""What a kernel's machine code depends on: the types of its arguments, its code, and the things that it names.

A signature has an item for each argument: `bool`, `int`, `float`, None, `(dtype, dimensions)` for an array, or
`(class, signature)` for a tuple.
"""

from __future__ import annotations

import builtins
import ctypes
from collections import ChainMap
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_ARRAYS = np.ndarray, memoryview  # an uncompiled kernel hands memoryviews to those that it calls
_address_of, _first_byte = ctypes.addressof, ctypes.c_char.from_buffer


def flatten(values: tuple, flat: list[Any]) -> tuple:
    """Appends the C arguments for `values` to `flat`, and returns their signature."""
    types: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is int or kind is float:
            flat.append(value)
            types.append(kind)
        elif isinstance(value, _ARRAYS):
            array: Any = value if kind is np.ndarray else np.asarray(value)
            flags = array.flags
            if not flags.c_contiguous:
                raise TypeError("a kernel needs contiguous arrays")
            # Small models spend much of their time here, and `ctypes.data` is the slower way to an address.
            flat.append(_address_of(_first_byte(array)) if flags.writeable and array.size else array.ctypes.data)
            flat += array.shape
            types.append((array.dtype, array.ndim))
        elif isinstance(value, tuple):
            types.append((kind, flatten(value, flat)))
        elif value is None:
            types.append(None)
        else:
            number = value.item() if isinstance(value, np.generic) else value
            if not isinstance(number, int | float):
                raise TypeError(f"a kernel cannot take a {type(value).__name__}")
            flat.append(number)
            types.append(float if isinstance(number, float) else bool if isinstance(number, bool) else int)
    return tuple(types)


def c_types(signature: tuple) -> list[Any]:
    types: list[Any] = []
    for item in filter(None, signature):
        if not isinstance(item, tuple):
            types.append(ctypes.c_double if item is float else ctypes.c_int64)
        elif isinstance(item[0], np.dtype):
            types += [ctypes.c_void_p] + [ctypes.c_int64] * item[1]
        else:
            types += c_types(item[1])
    return types


def rebuilt(kind: Any, parts: list[Any]) -> tuple:
    """A tuple or named tuple of this class."""
    return tuple(parts) if kind is tuple else kind(*parts)


def outer_names(function: FunctionType) -> Mapping[str, Any]:
    """What the function can name, apart from its own variables."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return ChainMap({name: cell.cell_contents for name, cell in cells}, function.__globals__, vars(builtins))


def fingerprint(thing: Any, names: tuple[str, ...] = (), within: tuple = ()) -> Any:
    """Plain data that changes whenever `thing` would compile differently.

    `names` are those that the function in hand uses, and so all that it can take from a module or a class. `within`
    holds the things that led here, which stops circles.
    """
    if isinstance(thing, int | float | str | np.generic | np.dtype | None):
        return repr(thing)
    if isinstance(thing, tuple):
        return getattr(thing, "_fields", None), [fingerprint(part, names, within) for part in thing]
    if any(thing is outer for outer in within):
        return "again"
    within = (*within, thing)
    if hasattr(thing, "__wrapped__"):
        return fingerprint(thing.__wrapped__, names, within)
    if isinstance(thing, CodeType):
        counts = thing.co_argcount, thing.co_kwonlyargcount, thing.co_flags
        return thing.co_code, thing.co_names, thing.co_varnames, counts, fingerprint(thing.co_consts)
    if isinstance(thing, FunctionType):
        code, outer = thing.__code__, outer_names(thing)
        named = tuple(outer.get(name) for name in code.co_names + code.co_freevars)
        defaults = thing.__defaults__, tuple((thing.__kwdefaults__ or {}).items())
        return fingerprint((code, defaults, named), names + code.co_names, within)
    if isinstance(thing, ModuleType | type):
        fields = getattr(thing, "_fields", None), tuple(getattr(thing, "_field_defaults", {}).items())
        has = vars(thing).get if isinstance(thing, ModuleType) else lambda name: getattr(thing, name, None)
        return thing.__name__, fingerprint((fields, tuple(map(has, names))), names, within)
    return getattr(thing, "__name__", type(thing).__name__)
