"""States by name: variables, and their values packed into 64-bit words."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays.keys import KeyTable
from mdplang.support.diagnostics import LimitError

BOOLEANS = (False, True)


def show_value(value: Any) -> str:
    """A value as a model would spell it."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{value + 0.0:.12g}"
    if isinstance(value, list):
        return f"[{', '.join(map(show_value, value))}]"
    return str(value)


@dataclass(frozen=True)
class Variable:
    """A scalar, or one element of an array. It is stored as a *code* in `low..high`: its value, or with `values` the
    position of its value there."""

    name: str
    low: int
    high: int
    values: Sequence[Hashable] | None = None
    element: int | None = None

    @property
    def title(self) -> str:
        return self.name if self.element is None else f"{self.name}[{self.element}]"

    def value(self, code: int) -> Any:
        return int(code) if self.values is None else self.values[code]


class Field(NamedTuple):
    """Where a code, less its lowest value, sits in a key."""

    word: int
    shift: int
    bits: int
    low: int


def lay_out(ranges: Iterable[tuple[int, int]]) -> list[Field]:
    """Packs ranges into words, in order. No field straddles two words."""
    fields, word, shift = [], 0, 0
    for low, high in ranges:
        bits = (high - low).bit_length()
        if shift + bits > 64:
            word, shift = word + 1, 0
        fields.append(Field(word, shift if bits else 0, bits, low))
        shift += bits
    return fields


def key_words(fields: Sequence[Field]) -> int:
    return fields[-1].word + 1 if fields else 1


def key_bits(fields: Sequence[Field]) -> int:
    """How many bits, from the lowest of the first word, a key can use."""
    return max((64 * field.word + field.shift + field.bits for field in fields), default=0)


def unpack(keys: np.ndarray, field: Field) -> np.ndarray:
    codes = keys[..., field.word] >> field.shift
    return (codes & ((1 << field.bits) - 1) if field.bits < 64 else codes) + field.low


def pack(codes: Sequence[np.ndarray], fields: Sequence[Field], count: int) -> np.ndarray:
    keys = np.zeros((count, key_words(fields)), np.int64)
    for column, field in zip(codes, fields, strict=True):
        keys[:, field.word] |= (np.asarray(column, np.int64) - field.low) << field.shift
    return keys


class StateSpace:
    """The states of a model, in order. The time is not among their variables."""

    def __init__(self, variables: Sequence[Variable], keys: np.ndarray) -> None:
        self.variables = tuple(variables)
        self.fields = lay_out((variable.low, variable.high) for variable in variables)
        self.keys = keys  # int64, a row of words for each state

    @classmethod
    def numbered(cls, count: int, values: Sequence[Hashable] | None = None) -> StateSpace:
        """States with one variable, `state`: their number, or their entry in `values`."""
        return cls([Variable("state", 0, count - 1, values)], np.arange(count, dtype=np.int64).reshape(-1, 1))

    def __len__(self) -> int:
        return len(self.keys)

    def keys_of(self, states: Any) -> np.ndarray:
        """Those of one state or of some. A model that is not stored computes only these."""
        return self.keys[states]

    def codes(self, position: int, states: Any = slice(None)) -> np.ndarray:
        """The codes of the variable at `position`, in all states or in some."""
        return unpack(self.keys_of(states), self.fields[position])

    def values(self, state: int) -> dict[str, Any]:
        """A state's values by name; an array is a list."""
        key = self.keys_of(state)
        return named_values(self.variables, [int(unpack(key, field)) for field in self.fields])

    def describe(self, state: int) -> str:
        return describe(self.values(state))

    def find(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        """The states with these codes, given as a column for each variable; -1 where there is none."""
        count = len(codes[0]) if codes else 1
        found = self.find_keys(pack(codes, self.fields, count))
        for column, variable in zip(codes, self.variables, strict=True):
            found[(np.asarray(column) < variable.low) | (np.asarray(column) > variable.high)] = -1
        return found

    def find_keys(self, keys: np.ndarray) -> np.ndarray:
        return self._table.find(keys)

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable.of(self.keys, key_bits(self.fields))


def named_values(variables: Sequence[Variable], codes: Sequence[int]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable, code in zip(variables, codes, strict=True):
        if variable.element is None:
            values[variable.name] = variable.value(code)
        else:
            values.setdefault(variable.name, []).append(variable.value(code))
    return values


def describe(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={show_value(value)}" for name, value in values.items()) or "the only state"


def check_size(states: int, max_states: int | None) -> None:
    if max_states is not None and states > max_states:
        raise LimitError(f"the model has more than {max_states:,} states", hint="raise --max-states")
