"""Reads observed choices: a table with a column for each state variable, and `action`. Other columns are ignored."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.analysis.lookup import coordinates, own_name, state_at
from mdplang.analysis.policies import Actions
from mdplang.arrays import NO_CHOICE, CompiledModel
from mdplang.arrays.runs import bounds_of
from mdplang.formats.policies import places_in
from mdplang.solvers.likelihood import Observed
from mdplang.support.diagnostics import ModelError, UsageError
from mdplang.support.tables import read_table


class Observations:
    """Each row's state, step and choice. A row that the model cannot have produced is an error."""

    def __init__(self, compiled: CompiledModel, path: str | os.PathLike[str]) -> None:
        self.compiled, variables = compiled, coordinates(compiled)
        heading = own_name("action", variables)
        self._table = table = read_table(path, expect=[heading, *(variable.title for variable in variables)])
        self._column = table.require(heading)
        self._text = table.text(self._column)
        self.states, self.steps = places_in(table, compiled, has_time=compiled.objective.horizon is not None)
        self._check_states()
        self.choices = self._choices()

        nodes = compiled.nodes(self.states, self.steps)
        keys = self.steps * compiled.process.states + nodes
        _, first, situation = np.unique(keys, return_index=True, return_inverse=True)
        self.situations = self.states[first], self.steps[first]
        sizes = compiled.choice_counts(*self.situations).astype(np.int64)
        self._places = bounds_of(sizes)[situation] + self.choices  # among the choices of the situations
        self.observed = Observed(nodes[first], self.steps[first], sizes, np.bincount(self._places, None, sizes.sum()))

    def require_possible(self, log_probabilities: np.ndarray) -> None:
        if (is_barred := ~np.isfinite(log_probabilities[self._places])).any():
            row = int(np.argmax(is_barred))
            hint = "an infinite reward or cost rules it out"
            raise self._error(f"`{self._action(row)}` has probability 0", row, hint)

    def _check_states(self) -> None:
        is_known = self.states >= 0
        is_known[is_known] = self.compiled.exist(self.states[is_known], self.steps[is_known])
        if not is_known.all():
            hint = "mend the row, or let the model start in more states, by leaving out a variable's initial value"
            raise self._table.error("the model never reaches this row's state", int(np.argmin(is_known)), hint=hint)
        if (ends := self.compiled.ends(self.states, self.steps)).any():
            raise self._error("no action is chosen, as the run has ended", int(np.argmax(ends)), "remove the row")

    def _choices(self) -> np.ndarray:
        actions, rows = Actions(self.compiled), np.arange(len(self.states))
        labels = np.array([actions.number(word) for word in self._text.words], np.int32)[self._text.codes]
        picks, choices = actions.picks(self.states, self.steps, rows, labels), np.full(len(rows), NO_CHOICE)
        choices[picks.positions] = picks.choices
        if choices.min() == NO_CHOICE:
            word = self._action(row := int(np.argmin(choices)))
            hint = actions.hint(int(self.states[row]), int(self.steps[row]), word)
            raise self._error(f"`{word}` is not available" if word else "no action is given", row, hint)
        return choices

    def _action(self, row: int) -> str:
        return self._text.words[self._text.codes[row]]

    def _error(self, what: str, row: int, hint: str) -> ModelError:
        place = state_at(self.compiled, int(self.states[row]), int(self.steps[row]))
        return self._table.error(f"{what} in the state {place}", row, self._column, hint)


@contextmanager
def as_file(data: Any) -> Iterator[str | os.PathLike[str]]:
    """A path as it is, or a file that holds a `DataFrame`, so that both are read alike. Errors name the frame's row."""
    if isinstance(data, str | os.PathLike):
        yield data
        return
    if not hasattr(data, "to_csv"):
        raise UsageError(f"a {type(data).__name__} is not a table of choices", hint="give a path or a pandas DataFrame")
    if not len(data):
        raise ModelError("the data have no rows")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        data.replace(r"[\r\n]", " ", regex=True).to_csv(path, index=any(data.index.names))  # a line for each row
        try:
            yield path
        except ModelError as fault:
            if not fault.span or fault.span.source.name != str(path):
                raise
            notes = [f"row of the data: {data.index[fault.span.line - 2]}"] if fault.span.line > 1 else []
            raise ModelError(fault.message, hint=fault.hint, notes=notes) from None
