"""Writes a policy as a Python module: the code of `deployed.py`, followed by this policy's data.

Whatever comes from the model is written as a literal, so no name can become code.
"""

from __future__ import annotations

import base64
import math
import os
import zlib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.shapes import axes_of
from mdplang.arrays import ENDED
from mdplang.arrays.states import key_bits
from mdplang.support.files import replacing

DATA_BEGINS = "# The policy's data.\n"


def write_module(answer: Answer, path: str | os.PathLike[str]) -> None:
    code = files("mdplang.formats").joinpath("deployed.py").read_text("utf-8").partition(DATA_BEGINS)[0]
    with replacing(path) as draft, open(draft, "w", encoding="ascii", newline="\n") as file:
        file.write(code + DATA_BEGINS)
        file.writelines(f"{line}\n" for line in _data(answer))


def _data(answer: Answer) -> Iterator[str]:
    fields, has_time = answer.compiled.states.fields, answer.compiled.objective.horizon is not None
    key_bytes = -(-key_bits(fields) // 8)
    yield "VARIABLES = {"
    yield from (f"    {_literal(name)}: {domain}," for name, domain in _domains(answer).items())
    yield "}"
    yield f"_HAS_TIME = {has_time}"
    yield f"_SHIFTS = {[64 * field.word + field.shift for field in fields]}"
    yield f"_KEY_BYTES = {key_bytes}"
    yield f'_DECISION = "{">Id" if answer.is_random else ">I"}"'

    used: set[int] = set()
    yield "_TABLES = {"
    for step in reversed(answer.steps):  # the order in which a solver computes them
        records, labels = _records(answer, step, key_bytes)
        used.update(np.unique(labels).tolist())
        yield f"    {step}: {base64.b64encode(zlib.compress(records.T.tobytes()))!r},"
    yield "}"
    yield "_ACTIONS = {"
    for number in sorted(used - {ENDED}):
        label = answer.compiled.labels[number]
        yield f"    {number}: {_literal((str(label), *label))},"
    yield "}"


def _records(answer: Answer, step: int, key_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    """A row of bytes for each state and action, in the order of the keys; and the actions' label numbers."""
    compiled, rows = answer.compiled, answer.rows(range(step, step + 1), keep=False)
    rows = rows.take((rows.labels != ENDED) | compiled.ends(rows.states, step))  # elsewhere no action is known
    states, labels, chances = rows.states, rows.labels, []
    if answer.is_random:
        positions, labels, probabilities = answer.distribution(rows.states, rows.steps)
        states, chances = states[positions], [_bytes(probabilities, ">f8")]
    keys = compiled.states.keys_of(states).view(np.uint64)
    wide = _bytes(keys[:, ::-1], ">u8")
    records = np.hstack([wide[:, wide.shape[1] - key_bytes :], _bytes(labels, ">u4"), *chances])
    return records[np.lexsort(keys.T)], labels


def _bytes(numbers: np.ndarray, kind: str) -> np.ndarray:
    """A row of bytes for each number, or for each row of numbers."""
    return np.ascontiguousarray(numbers if numbers.ndim == 2 else numbers[:, None], kind).view(np.uint8)


def _domains(answer: Answer) -> dict[str, str]:
    """Each variable's values as Python text: a range or a tuple, or for an array a list of those."""
    variables = axes_of(answer)
    parts: dict[str, list[str]] = {}
    for variable in variables:
        values = variable.values
        domain = range(variable.low, variable.high + 1)
        text = repr(domain) if values is None else _literal(tuple(values[code] for code in domain))
        parts.setdefault(variable.name, []).append(text)
    arrays = {variable.name for variable in variables if variable.element is not None}
    return {name: f"[{', '.join(texts)}]" if name in arrays else texts[0] for name, texts in parts.items()}


def _literal(value: Any) -> str:
    """Python text for a value. One of a kind that has no literal becomes its text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value) if value is None or type(value) in (bool, int, float) else ascii("".join(str(value)))
