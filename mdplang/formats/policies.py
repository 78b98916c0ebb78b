"""Reads a policy from a table as `--output` writes it, also after a spreadsheet has had its way with it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mdplang.analysis.lookup import Domain, coordinates, is_staged, own_name, state_at
from mdplang.analysis.policies import UNSAID, Actions, Policy, blank
from mdplang.arrays import CompiledModel, Variable, show_value
from mdplang.support.diagnostics import ModelError, UsageError
from mdplang.support.tables import Table, read_table
from mdplang.support.tables.cells import number_in

ABSENT = -1  # in place of a row or a state


def read_policy(compiled: CompiledModel, path: str | os.PathLike[str]) -> Policy:
    """Other columns are ignored, and so are rows for other states. With no `time`, a row holds at every time."""
    if Path(path).suffix.lower() == ".json":
        raise UsageError(f"cannot read a policy from {path}", hint="write the policy as a .csv file")
    variables = coordinates(compiled)
    heading = own_name("action", variables)
    table = read_table(path, expect=[heading, *(variable.title for variable in variables)])
    column = table.require(heading)
    if compiled.objective.horizon is not None and table.position(variables[-1].title) is None:
        variables = variables[:-1]
    actions, text = Actions(compiled), table.text(column)
    labels = np.array([actions.number(word) for word in text.words], np.int32)[text.codes]

    row_at = blank(compiled, by_time=len(variables) > len(compiled.states.variables))
    used = np.zeros(table.rows, bool)
    for cells in _cells(compiled, table, variables):
        rows = np.flatnonzero(cells != ABSENT)
        cells, used[rows] = cells[rows], True
        row_at.reshape(-1)[cells] = rows
        if len(clashes := np.flatnonzero(labels[rows] != labels[row_at.reshape(-1)[cells]])):
            raise _clash(compiled, table, column, int(cells[clashes[0]]), int(rows[clashes[0]]), row_at)

    def fault(state: int, step: int) -> ModelError:
        row, place = int(row_at[state] if row_at.ndim == 1 else row_at[step, state]), state_at(compiled, state, step)
        if row == ABSENT:
            return ModelError(f"{path} has no row for the state {place}, which its policy reaches", hint="add the row")
        word = text.words[text.codes[row]]
        what = f"`{word}` is not available" if word else "no action is given"
        return table.error(f"{what} in the state {place}", row, column, actions.hint(state, word))

    unused = table.rows - int(used.sum())
    notes = (f"{unused:,} of the {table.rows:,} rows of {path} are for states that this model does not have",)
    wanted = np.where(row_at == ABSENT, np.int32(UNSAID), labels[row_at])
    return Policy(str(path), actions.choices(wanted), fault, notes if unused else ())


def _cells(compiled: CompiledModel, table: Table, variables: tuple[Variable, ...]) -> Iterable[np.ndarray]:
    """Each row's place in the flattened policy. A row has several if the states hold the time and it does not."""
    codes, states = [_codes(table, variable) for variable in variables], compiled.states

    def find(columns: list[np.ndarray]) -> np.ndarray:
        return states.find(columns) if columns else np.zeros(table.rows, np.int64)

    if len(variables) < len(states.variables):
        time = states.variables[-1]
        return (find([*codes, np.full(table.rows, now)]) for now in range(time.low, time.high))
    if len(variables) == len(states.variables) or not is_staged(compiled):
        return [find(codes)]
    found, steps = find(codes[:-1]), codes[-1] - compiled.first_time
    inside = (found >= 0) & (steps >= 0) & (steps < (compiled.objective.horizon or 1))
    return [np.where(inside, steps * len(states) + found, ABSENT)]


def _clash(compiled: CompiledModel, table: Table, column: int, cell: int, row: int, row_at: np.ndarray) -> ModelError:
    step, state = divmod(cell, compiled.process.states)
    other = table.error("", int(row_at.reshape(-1)[cell])).span
    where = f"line {other.line}" if other else "another row"
    hint = "keep one row for each state"
    if compiled.objective.horizon is None and table.position("time") is not None:
        hint = "the table is for a horizon, and the model has none: give --horizon"
    place = state_at(compiled, state, step)
    return table.error(f"{where} gives another action for the state {place}", row, column, hint)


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


def _loosely(word: str) -> str:
    return word.casefold().replace(" ", "")


def _rounded_from(domain: Domain, number: float) -> int | None:
    """The code of the listed number that rounds to this one, if no other is nearly as close."""
    if (code := domain.code(number)) is not None or not domain.numbers:
        return code
    (distance, code), *others = domain.closest(number)
    decimals = len(np.format_float_positional(float(number)).partition(".")[2])
    clear = not others or 2 * distance < others[0][0]
    return code if clear and distance <= 0.500001 * 10.0**-decimals else None
