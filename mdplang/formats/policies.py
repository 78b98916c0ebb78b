"""Reads a policy from a table as `--output` writes it, also after a spreadsheet has had its way with it."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from mdplang.analysis.arguments import Arguments
from mdplang.analysis.lookup import Domain, coordinates, own_name, state_at
from mdplang.analysis.policies import UNSAID, Actions
from mdplang.arrays import ENDED, CompiledModel, Policy, Variable, show_value
from mdplang.arrays.policy import Picks
from mdplang.arrays.runs import places
from mdplang.formats.rounding import ROUNDING, allowance, rescaling_notes
from mdplang.ir.program import Program
from mdplang.support.diagnostics import ModelError, UsageError
from mdplang.support.tables import Table, read_table
from mdplang.support.tables.cells import number_in


def read_policy(compiled: CompiledModel, path: str | os.PathLike[str], program: Program | None = None) -> Policy:
    """Other columns are ignored, and so are rows for other states. With no `time`, a row holds at every time."""
    if Path(path).suffix.lower() in (".json", ".py"):
        raise UsageError(f"cannot read a policy from {path}", hint="write the policy as a .csv file")
    table = _PolicyTable(compiled, path)
    table.check_arguments(Arguments(program))
    policy = compiled.tabulate(table.decide, table.has_time)
    return replace(policy, name=str(path), notes=tuple(table.notes), fault=table.fault)


class _PolicyTable:
    """The rows that belong to the model's states are kept in `rows`, sorted by their `keys`: the time and the state."""

    def __init__(self, compiled: CompiledModel, path: str | os.PathLike[str]) -> None:
        self.compiled, self.path, self.actions = compiled, path, Actions(compiled)
        variables = coordinates(compiled)
        heading = own_name("action", variables)
        self.table = table = read_table(path, expect=[heading, *(variable.title for variable in variables)])
        self.action_column = table.require(heading)
        self.text = table.text(self.action_column)
        self.labels = np.array([self.actions.number(word) for word in self.text.words], np.int32)[self.text.codes]
        self.has_time = compiled.objective.horizon is not None and table.position(variables[-1].title) is not None

        self.states, self.steps = places_in(table, compiled, self.has_time)
        rows = np.flatnonzero(self.states >= 0)
        keys = self._key(self.states[rows], self.steps[rows])
        order = np.argsort(keys, kind="stable")
        self.rows, self.keys = rows[order], keys[order]
        self.notes = []
        if unused := table.rows - len(rows):
            self.notes.append(
                f"{unused:,} of the {table.rows:,} rows of {path} are for states that this model does not have"
            )

        column = table.position(own_name("probability", variables))
        if column is None or column in [table.position(variable.title) for variable in variables]:
            self.probabilities = None
            self._refuse_clashes()
        else:
            self.probabilities = self._checked_probabilities(column)

    def check_arguments(self, arguments: Arguments) -> None:
        """The action's own column decides, so an edit to a parameter's column alone would be lost."""
        rows = self.rows[self.labels[self.rows] > ENDED]
        for name in (name for name in arguments.names if name in self.table.names):
            cells = self.table.text(column := self.table.names.index(name))
            pairs = self.labels[rows].astype(np.int64) * len(cells.words) + cells.codes[rows]
            for row in np.sort(rows[np.unique(pairs, return_index=True)[1]]).tolist():
                word, label = cells.words[cells.codes[row]], self.compiled.labels[self.labels[row]]
                if word and (value := arguments.value(name, label)) is not None and not _stands_for(word, value):
                    hint = f"make the two agree, or remove the column `{name}`"
                    raise self.table.error(f"`{name}` is {word}, but the action is `{label}`", row, column, hint)

    def decide(self, states: np.ndarray, steps: np.ndarray) -> Picks:
        positions, rows = self._rows_of(states, steps)
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return self.actions.picks(states, steps, positions, self.labels[rows], probabilities)

    def fault(self, state: int, step: int) -> ModelError:
        place = state_at(self.compiled, state, step)
        for row in self._rows_of(np.array([state]), step)[1].tolist():
            word = self.text.words[self.text.codes[row]]
            is_possible = self.probabilities is None or self.probabilities[row] > 0
            if is_possible and not self.actions.is_available(word, state, step):
                what = f"`{word}` is not available" if word else "no action is given"
                hint = self.actions.hint(state, step, word)
                return self.table.error(f"{what} in the state {place}", row, self.action_column, hint)
        return ModelError(f"{self.path} has no row for the state {place}, which its policy reaches", hint="add the row")

    def _key(self, states: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        return states.astype(np.int64) + (steps * len(self.compiled.states) if self.has_time else 0)

    def _rows_of(self, states: np.ndarray, steps: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The rows for some states, and the position of each row's state among them."""
        keys = self._key(states, steps)
        first = np.searchsorted(self.keys, keys)
        counts = np.searchsorted(self.keys, keys, "right") - first
        return np.repeat(np.arange(len(states)), counts), self.rows[np.repeat(first, counts) + places(counts)]

    def _refuse_clashes(self) -> None:
        clashes = np.flatnonzero((np.diff(self.keys) == 0) & (np.diff(self.labels[self.rows]) != 0))
        if len(clashes):
            row, other = self.rows[clashes[0] : clashes[0] + 2].tolist()
            span = self.table.error("", other).span
            where = f"line {span.line}" if span else "another row"
            hint = "keep one row for each state, or add a column `probability`"
            raise self._error(f"{where} gives another action for", row, self.action_column, hint)

    def _checked_probabilities(self, column: int) -> np.ndarray:
        """An empty cell is 1. A state's probabilities must sum to 1, but for rounding."""
        probabilities = self.table.numbers(column, empty=1.0).astype(float)
        if len(bad := np.flatnonzero(~((probabilities >= 0) & (probabilities <= 1 + ROUNDING)))):
            message = f"a probability cannot be {show_value(float(probabilities[bad[0]]))}"
            raise self.table.error(message, bad[0], column, "it is a number from 0 to 1")
        if len(bad := np.flatnonzero((self.labels == UNSAID) & (probabilities > 0) & (probabilities < 1))):
            raise self.table.error("this probability has no action", bad[0], self.action_column, "name one")
        ordered = probabilities[self.rows]
        bounds = np.flatnonzero(np.diff(self.keys, prepend=-1, append=-1))
        sums = np.add.reduceat(ordered, bounds[:-1])
        for group in np.flatnonzero(np.abs(sums - 1) > ROUNDING).tolist():
            begin, end = bounds[group : group + 2].tolist()
            if abs(sums[group] - 1) > allowance(ordered, begin, end, float(np.finfo(float).eps)):
                message = f"the probabilities sum to {sums[group]:.12g} for"
                raise self._error(message, int(self.rows[begin]), column, "a state's rows must sum to 1")
        self.notes += rescaling_notes(float(np.abs(sums - 1).max(initial=0)), f"probabilities in {self.path}")
        return probabilities

    def _error(self, opening: str, row: int, column: int, hint: str) -> ModelError:
        """About all the rows for one row's state."""
        if self.compiled.objective.horizon is None and self.table.position("time") is not None:
            hint = "the table is for a horizon, and the model has none: give --horizon"
        place = state_at(self.compiled, int(self.states[row]), int(self.steps[row]))
        return self.table.error(f"{opening} the state {place}", row, column, hint)


def places_in(table: Table, compiled: CompiledModel, has_time: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row's state, or -1 if the model has none such; and its step, or 0 if the table has no time."""
    variables = coordinates(compiled)
    own = variables if compiled.objective.horizon is None else variables[:-1]
    columns = [_codes(table, variable) for variable in own]
    steps = _codes(table, variables[-1]) - compiled.first_time if has_time else np.zeros(table.rows, np.int64)
    states = compiled.states.find(columns) if columns else np.zeros(table.rows, np.int64)
    inside = (steps >= 0) & (steps <= (compiled.objective.horizon or 0))
    return np.where(inside, states, -1), steps


def _codes(table: Table, variable: Variable) -> np.ndarray:
    position, domain = table.require(variable.title), Domain(variable)
    if variable.values is None:
        numbers = table.numbers(position)
        if numbers.dtype.kind == "f" and len(odd := np.flatnonzero((numbers != numbers.round()) | np.isinf(numbers))):
            message = f"`{variable.title}` cannot be {show_value(float(numbers[odd[0]]))}"
            raise table.error(message, odd[0], position, domain.hint(None))
        return numbers.astype(np.int64, copy=False)
    text = table.text(position)
    exact = {show_value(value): code for code, value in enumerate(variable.values)}
    loose: dict[str, int | None] = {}
    if not exact.keys() >= set(text.words):
        for word, code in exact.items():
            loose[_loosely(word)] = None if _loosely(word) in loose else code
    codes = [exact.get(word, loose.get(_loosely(word))) for word in text.words]
    for index, word in enumerate(text.words):
        if codes[index] is None:
            number = number_in(word)
            codes[index] = None if number is None else _rounded_from(domain, number)
            if codes[index] is None:
                message = f"`{variable.title}` cannot be `{word}`" if word else f"`{variable.title}` is missing"
                hint = domain.hint(word if number is None else number)
                raise table.error(message, int(np.argmax(text.codes == index)), position, hint)
    return np.array(codes, np.int64)[text.codes]


def _stands_for(word: str, value: object) -> bool:
    """Whether a cell gives this value, perhaps rounded."""
    if isinstance(value, int | float) and (number := number_in(word)) is not None:
        return math.isclose(number, value) or _is_rounded(number, abs(number - value))
    return _loosely(word) == _loosely(show_value(value))


def _is_rounded(number: float, distance: float) -> bool:
    """Whether a value so far from the number could be shown as it, with as many decimals as it has."""
    decimals = len(np.format_float_positional(float(number)).partition(".")[2])
    return distance <= 0.500001 * 10.0**-decimals


def _loosely(word: str) -> str:
    return word.casefold().replace(" ", "")


def _rounded_from(domain: Domain, number: float) -> int | None:
    """The code of the listed number that rounds to this one, if no other is nearly as close."""
    if (code := domain.code(number)) is not None or not domain.numbers:
        return code
    (distance, code), *others = domain.closest(number)
    clear = not others or 2 * distance < others[0][0]
    return code if clear and _is_rounded(number, distance) else None
