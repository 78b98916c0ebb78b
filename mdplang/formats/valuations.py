"""The values of state variables in a UMB file: for each state a record of bit fields."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from mdplang.arrays import StateSpace, Variable
from mdplang.arrays.keys import count_distinct
from mdplang.arrays.states import BOOLEANS, lay_out, pack

BOOL = {"type": "bool", "size": 1}
DOUBLE = {"type": "double", "size": 64}
LARGEST_RANGE = 1 << 62


def write_valuations(states: StateSpace) -> tuple[dict[str, Any], bytes]:
    """The description for the index, and the records. A value that is not a number is written as its position."""
    fields: list[dict[str, Any]] = []
    columns = []
    for position, variable in enumerate(states.variables or [Variable("state", 0, 0)]):
        column = states.codes(position) if states.variables else np.zeros(1, np.int64)
        kinds = {type(value) for value in variable.values or ()}
        if kinds and kinds <= {bool, int, float} and (values := np.array(variable.values)).dtype != object:
            column = values[column]
        name = re.sub(r"\[(\d+)\]", r"_\1", variable.title)
        if column.dtype == bool:
            fields += [{"name": name, "type": BOOL}, {"padding": 7}]
        elif column.dtype.kind == "f":
            fields.append({"name": name, "type": DOUBLE})
        else:
            lowest = min(int(column.min()), -1 - int(column.max()), -1)  # a signed type that holds this holds them all
            column = column.astype(np.min_scalar_type(lowest))
            fields.append({"name": name, "type": {"type": "int", "size": 8 * column.itemsize}})
        columns.append(column.reshape(-1, 1).view(np.uint8))
    return {"unique": True, "classes": [{"variables": fields}]}, np.hstack(columns).tobytes()


def read_valuations(description: dict[str, Any], data: bytes, count: int) -> StateSpace | None:
    """The states by their variables; None if those do not tell the states apart, or are not plain numbers."""
    if len(description["classes"]) != 1:
        return None
    records = np.frombuffer(data, np.uint8).reshape(count, -1)
    variables, columns, at = [], [], 0
    for field in description["classes"][0]["variables"]:
        if "padding" in field:
            at += field["padding"]
            continue
        kind = field["type"]["type"]
        size = field["type"].get("size", 1 if kind == "bool" else 64)
        if kind not in ("bool", "int", "uint", "double") or not 0 < size <= 64 or field.get("is-optional"):
            return None
        column, name = _field(records, at, size), str(field["name"])
        at += size
        if kind == "bool":
            variable, column = Variable(name, 0, 1, BOOLEANS), column != 0
        elif kind == "double":
            values, column = np.unique(column.view(np.float64), return_inverse=True)
            variable = Variable(name, 0, len(values) - 1, values.tolist())
        else:
            if kind == "int":
                column = (column << (64 - size)) >> (64 - size)  # extends the sign
            column = column + field.get("offset", 0)
            variable = Variable(name, int(column.min()), int(column.max()))
        if variable.high - variable.low >= LARGEST_RANGE:
            return None
        variables.append(variable)
        columns.append(column)
    keys = pack(columns, lay_out((variable.low, variable.high) for variable in variables), count)
    return StateSpace(variables, keys) if variables and count_distinct(keys) == count else None


def _field(records: np.ndarray, at: int, size: int) -> np.ndarray:
    """The `size` bits from bit `at` of each record."""
    value = np.zeros(len(records), np.int64)
    for byte in range(at // 8, (at + size + 7) // 8):
        part, shift = records[:, byte].astype(np.int64), 8 * byte - at
        value |= part << shift if shift >= 0 else part >> -shift
    return value & ((1 << size) - 1) if size < 64 else value
