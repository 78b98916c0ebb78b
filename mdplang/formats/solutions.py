"""The whole solution as a table: a row for each state and time, with its variables, `action` and `value`.

A random policy has a row for each action that it may take, with its `probability`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.analysis.answer import Answer, Rows
from mdplang.analysis.lookup import own_name
from mdplang.arrays import ENDED, Variable, show_value
from mdplang.support.diagnostics import UsageError
from mdplang.support.extras import import_extra
from mdplang.support.files import replacing
from mdplang.support.tables import Column, Piece, Text, Words, write_rows, write_table

SUFFIXES = (".csv", ".tsv", ".json")


def check_suffix(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise UsageError(f"cannot tell how to write {path}", hint=f"end its name with one of {', '.join(SUFFIXES)}")


def write_solution(answer: Answer, path: str | os.PathLike[str]) -> None:
    check_suffix(path)
    if Path(path).suffix.lower() == ".json":
        _write_json(answer, path)
    else:
        columns = _Columns(answer, lambda value: "" if value is None else show_value(value))
        write_table(path, columns.names, map(columns.of, answer.batches()))


def data_frame(answer: Answer) -> Any:
    pandas = import_extra("pandas", "pandas", "`to_pandas`")
    columns = _Columns(answer, lambda value: value)
    cells = [
        pandas.Series(list(column.words)).take(column.codes).reset_index(drop=True)
        if isinstance(column, Text)
        else column
        for column in columns.of(Rows.joined(answer.batches()))
    ]
    return pandas.DataFrame(dict(zip(columns.names, cells, strict=True)))


class _Columns:
    """Turns rows into columns. `spell` gives the word for an action, for None, or for a listed value."""

    def __init__(self, answer: Answer, spell: Callable[[Any], Any]) -> None:
        self.answer = answer
        extras = ["action", "probability", "value"] if answer.is_random else ["action", "value"]
        extras += [] if answer.result.bias is None else ["bias"]
        self.names = [variable.title for variable in answer.variables]
        self.names += [own_name(word, answer.variables) for word in extras]
        self.listed = [_listed(variable, spell) for variable in answer.variables]
        self.actions = [spell(None if n == ENDED else str(label)) for n, label in enumerate(answer.compiled.labels)]

    def of(self, rows: Rows) -> list[Column]:
        probabilities: list[Column] = []
        if self.answer.is_random:
            positions, labels, chances = self.answer.distribution(rows.states, rows.steps)
            rows, probabilities = rows.take(positions)._replace(labels=labels), [chances]
        columns: list[Column] = []
        for position, listed in enumerate(self.listed):
            codes = self.answer.codes(rows, position)
            if isinstance(listed, list):
                columns.append(Text(codes, listed))
            else:
                columns.append(codes if listed is None else listed[codes])
        columns += [Text(rows.labels, self.actions), *probabilities, rows.values + 0.0]
        bias = self.answer.result.bias
        return columns if bias is None else [*columns, bias[rows.states]]


def _listed(variable: Variable, spell: Callable[[Any], Any]) -> np.ndarray | list[str] | None:
    """Reals stay numbers, so that all their digits are written."""
    if variable.values is None:
        return None
    if any(isinstance(v, float) for v in variable.values) and all(isinstance(v, int | float) for v in variable.values):
        return np.array(variable.values, float)
    return [spell(value) for value in variable.values]


def _write_json(answer: Answer, path: str | os.PathLike[str]) -> None:
    """A list of objects, one on each line. Array variables are lists, and infinities are `"inf"` and `"-inf"`."""
    columns = _Columns(answer, lambda value: json.dumps(value, default=str))
    openings = _json_openings(answer.variables, columns.names[len(answer.variables) :])
    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(b"[")
        is_first = True
        for rows in filter(lambda rows: len(rows.states), answer.batches()):
            cells = columns.of(rows)
            commas = np.zeros(np.size(cells[-1]), np.int8)  # type: ignore[arg-type]
            commas[0], is_first = -1 if is_first else 0, False
            pieces: list[Piece] = [Text(commas, [",\n"])]
            for opening, column in zip(openings, cells, strict=True):
                pieces += [opening, *_json_cells(column)]
            write_rows(file, [*pieces, "}"])
        file.write(b"]\n")


def _json_cells(column: Column) -> list[Piece]:
    if isinstance(column, Text):
        return [Text(column.codes, Words.of(column.words))]
    if np.isfinite(column).all():
        return [column]
    quotes = Text(np.isfinite(column).view(np.int8), ['"', ""])
    return [quotes, column, quotes]


def _json_openings(variables: Sequence[Variable], extras: Sequence[str]) -> list[str]:
    """The text before each cell of a row."""
    openings: list[str] = []
    closing = "{"
    for name, element in [(v.name, v.element) for v in variables] + [(name, None) for name in extras]:
        openings.append(", " if element else f"{closing}{json.dumps(name)}: {'[' * (element == 0)}")
        closing = ", " if element is None else "], "
    return openings
