"""Writes rows of states, with whatever goes with them, as CSV, as JSON or as a data frame."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.arrays import Variable, show_value
from mdplang.support.diagnostics import UsageError
from mdplang.support.extras import import_extra
from mdplang.support.files import replacing
from mdplang.support.tables import Column, Piece, Text, Words, write_rows, write_table

SUFFIXES = (".csv", ".tsv", ".json")

Spell = Callable[[Any], Any]
"""Gives a format's word for a value, or for None."""


class Sheet(ABC):
    names: list[str]  # of the columns
    variables: Sequence[Variable]  # those among them, so that JSON can make a list of an array's elements

    @abstractmethod
    def batches(self, spell: Spell) -> Iterator[list[Column]]:
        """The columns of some rows at a time."""

    def write(self, path: str | os.PathLike[str]) -> None:
        check_suffix(path)
        if Path(path).suffix.lower() == ".json":
            self._write_json(path)
        else:
            write_table(path, self.names, self.batches(_as_cell))

    def data_frame(self) -> Any:
        pandas = import_extra("pandas", "pandas", "`to_pandas`")
        by_column = zip(*self.batches(lambda value: value), strict=True)
        cells = [_series(pandas, parts) for parts in by_column]
        return pandas.DataFrame(dict(zip(self.names, cells, strict=True)), copy=False)

    def _write_json(self, path: str | os.PathLike[str]) -> None:
        """A list of objects, one on each line. Array variables are lists, and infinities are `"inf"` and `"-inf"`."""
        openings, is_first = self._json_openings(), True
        with replacing(path) as draft, open(draft, "wb") as file:
            file.write(b"[")
            for cells in self.batches(_as_json):
                commas = np.zeros(len(cells[0].codes if isinstance(cells[0], Text) else cells[0]), np.int8)
                if not len(commas):
                    continue
                commas[0], is_first = -1 if is_first else 0, False
                pieces: list[Piece] = [Text(commas, [",\n"])]
                for opening, column in zip(openings, cells, strict=True):
                    pieces += [opening, *_json_cells(column)]
                write_rows(file, [*pieces, "}"])
            file.write(b"]\n")

    def _json_openings(self) -> list[str]:
        """The text before each cell of a row."""
        elements = {variable.title: (variable.name, variable.element) for variable in self.variables}
        openings, closing = [], "{"
        for name, element in (elements.get(title, (title, None)) for title in self.names):
            openings.append(", " if element else f"{closing}{json.dumps(name)}: {'[' * (element == 0)}")
            closing = ", " if element is None else "], "
        return openings


def check_suffix(path: str | os.PathLike[str], suffixes: Sequence[str] = SUFFIXES) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise UsageError(f"cannot tell how to write {path}", hint=f"end its name with one of {', '.join(suffixes)}")


def decoder(variable: Variable, spell: Spell) -> Callable[[np.ndarray], Column]:
    """Turns a variable's codes into its column."""
    values = variable.values
    if values is None:
        return lambda codes: codes
    if any(isinstance(value, float) for value in values) and all(isinstance(value, int | float) for value in values):
        return np.array(values, float).take
    words = [spell(value) for value in values]
    return lambda codes: Text(codes, words)


def _as_cell(value: Any) -> str:
    if isinstance(value, float):
        return repr(value + 0.0)  # with all its digits
    return "" if value is None else show_value(value)


def _as_json(value: Any) -> str:
    return json.dumps(str(value) if isinstance(value, float) and np.isinf(value) else value, default=str)


def _json_cells(column: Column) -> list[Piece]:
    if isinstance(column, Text):
        return [Text(column.codes, Words.of(column.words))]
    if np.isfinite(column).all():
        return [column]
    quotes = Text(np.isfinite(column).view(np.int8), ['"', ""])
    return [quotes, column, quotes]


def _series(pandas: Any, parts: Sequence[Any]) -> Any:
    """One column from its batches. Its type comes from the words that occur, so whole numbers stay whole."""
    if not isinstance(parts[0], Text):
        return np.concatenate(parts)
    words: list[Any] = []
    codes = []
    for part in parts:
        occurs = np.bincount(part.codes, minlength=1) > 0
        codes.append(len(words) + (np.cumsum(occurs) - 1)[part.codes])
        words += [part.words[code] for code in np.flatnonzero(occurs).tolist()]
    return pandas.Series(words).take(np.concatenate(codes)).reset_index(drop=True)
