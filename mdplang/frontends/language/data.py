"""From data to constants: the columns of a file, and the transitions in a history."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.arrays import show_value
from mdplang.frontends.language.limits import check_length
from mdplang.support.diagnostics import ModelError, did_you_mean
from mdplang.support.files import is_file, parsed_once

if TYPE_CHECKING:
    from mdplang.support.tables import Table

GAP = ""  # in a history: the state was not recorded


class DataFiles:
    """The function `csv`, which remembers the files that it read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.read: dict[str, None] = {}

    def csv(self, file: str, column: Any = None, missing: Any = None) -> list[Any]:
        """`missing` is a list of the cells to leave out, or a table of what to put in their place."""
        if missing is None and isinstance(column, list | dict):
            column, missing = None, column
        if not isinstance(file, str) or not isinstance(column, str | None):
            raise ValueError("the file and the column are named by strings")
        if not is_file(path := self.folder / file):
            hint = did_you_mean(file, [other.name for other in self.folder.glob("*.*")])
            raise ModelError(f"there is no file {path}", hint=hint or "data files are found beside the model")
        self.read[file] = None
        return parsed_once(path, ("csv", column, repr(missing)), lambda kept: _cells(kept, column, missing))


def _cells(path: Path, column: str | None, missing: Any) -> list[Any]:
    """Those of a column, or else each row's."""
    from mdplang.support.tables import read_table

    stand_ins = _stand_ins(missing)
    table = read_table(path, expect=[column]) if column else read_table(path, header=None)
    check_length(table.rows * (1 if column else len(table.names)))
    if column:
        return [value for value in _values(table, column, stand_ins) if value is not None]
    if isinstance(missing, list) and any(name and name in table.names for name in missing):
        raise ValueError("a list here names the cells that mean missing; read each column with its own `csv`")
    columns = (_values(table, position, stand_ins) for position in range(len(table.names)))
    return [list(row) for row in zip(*columns, strict=True) if None not in row]


def _stand_ins(missing: Any) -> dict[Any, Any]:
    """For each cell that means missing, its stand-in, or None if it is to be left out."""
    if missing is None:
        return {}
    if not isinstance(missing, list | dict) or not all(type(cell) in (str, int, float) for cell in missing):
        raise ValueError('missing cells are given as a list, such as ["NA", ""], or as a table, such as {"NA": 0}')
    return missing if isinstance(missing, dict) else dict.fromkeys(missing)


def _values(table: Table, column: str | int, stand_ins: Mapping[Any, Any]) -> list[Any]:
    """A column. The cells that are not missing decide its type."""
    from mdplang.support.tables.cells import number_in

    if not stand_ins:
        return table.values(column)

    def meaning(cell: Any) -> Any:
        """So that -999 is also `-999.0`."""
        return number if isinstance(cell, str) and (number := number_in(cell)) is not None else cell

    known = {meaning(cell): value for cell, value in stand_ins.items()}
    codes, words = table.text(column)
    cells = list(map(meaning, words))
    is_given = np.array([cell not in known for cell in cells])[codes]
    given = iter(table.only(is_given).values(column) if is_given.any() else ())
    return [known[cells[code]] if cells[code] in known else next(given) for code in codes.tolist()]


def transition_counts(history: Any, states: Any, runs: Any = None, actions: Any = None, action: Any = None) -> Any:
    """Row `i`, column `j`: how often `states[j]` comes straight after `states[i]`.

    A step counts only within one run, and only if the earlier of its two rows has that action.
    """
    if not all(isinstance(each, list) for each in (history, states)) or not states:
        raise ValueError("it takes a list that is the history, and then a list of the states")
    check_length(len(states) ** 2)
    places = {repr(state) if isinstance(state, list) else state: place for place, state in enumerate(states)}
    if len(places) < len(states):
        raise ValueError("a state is listed twice")
    places.setdefault(GAP, -1)
    try:
        codes = np.array([places[repr(item) if isinstance(item, list) else item] for item in history], np.int64)
    except KeyError as unknown:
        raise ValueError(f"the history has {show_value(unknown.args[0])}, which is not among the states") from None
    before, after, counted = codes[:-1], codes[1:], np.ones(max(len(codes) - 1, 0), bool)
    if runs is not None:
        runs = _beside(history, runs, "runs")
        counted &= np.array([one == other for one, other in zip(runs, runs[1:], strict=False)], bool)
        if len(runs) - np.count_nonzero(counted) > len(set(map(repr, runs))):
            raise ValueError("the rows of a run are not together; sort the history by run, and then by time")
    if actions is not None:
        if action not in _beside(history, actions, "actions"):
            what = "no action is given" if action is None else f"no row has the action {show_value(action)}"
            raise ValueError(f"{what}; after the list of actions comes the one to count")
        counted &= np.array([taken == action for taken in actions[:-1]], bool)
    counted &= (before >= 0) & (after >= 0)
    size = len(states)
    return np.bincount((before * size + after)[counted], minlength=size * size).reshape(size, size)


def _beside(history: list[Any], column: Any, name: str) -> list[Any]:
    if not isinstance(column, list) or len(column) != len(history):
        raise ValueError(f"the {name} must be a list as long as the history, which has {len(history):,} items")
    return column
