"""Reads a transition table, in either of two shapes.

A *long* table has a row for each state, action and next state. A *wide* one has a row for each state and action, and
a column of probabilities for each next state. Without an action column, the table is a Markov chain.

An empty next state ends the run. With an empty action too, the state is terminal and the reward is its value. Rows
with neither state nor action give the start.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Label, Start, StateSpace
from mdplang.arrays.runs import bounds_of
from mdplang.formats.assembly import Listing, assemble, checked_start
from mdplang.formats.headings import Headings
from mdplang.formats.naming import EMPTY, lookalikes, named_states, states_in
from mdplang.formats.questions import goal_states
from mdplang.formats.rows import Rows, expected
from mdplang.ir.objectives import parse_objective
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean
from mdplang.support.tables import Table, Text
from mdplang.support.tables.cells import folded

ONLY_ACTION = "step"  # of a Markov chain
SLACK = 1e-3  # of a sum of probabilities, in telling what a column is; the sum itself is checked later
USUAL_OBJECTIVES = {"rewardtominimize": "minimize reward", "costtomaximize": "maximize cost"}


class _Columns(NamedTuple):
    """Their positions in the table."""

    state: int
    action: int | None
    target: int | None  # this and `probability` are None in a wide table
    probability: int | None
    next_states: dict[int, str]  # of a wide table


class _Entries(NamedTuple):
    """The transitions as the table gives them. A state or target may be `EMPTY`, and a probability NaN."""

    states: StateSpace
    state: np.ndarray
    target: np.ndarray
    probability: np.ndarray
    row: np.ndarray | slice  # of the table

    def first_row(self, marked: np.ndarray) -> int:
        first = int(np.argmax(marked))
        return first if isinstance(self.row, slice) else int(self.row[first])


def read_transitions(path: Path, overrides: Overrides) -> CompiledModel:
    headings = Headings(path, overrides.columns)
    columns = _find_columns(headings)
    if overrides.objective is None and overrides.discount is None and overrides.horizon is None:
        raise UsageError(
            f"{path} is a table of transitions, which holds no objective",
            hint='give --discount (1 for none), --horizon, or --objective, as in "minimize cost until STATE"',
        )
    usual = next((USUAL_OBJECTIVES[n] for n in map(folded, headings.table.names) if n in USUAL_OBJECTIVES), None)
    overrides = replace(overrides, objective=overrides.objective or usual, columns=None)
    return assemble(_listing(headings, columns, overrides.objective), overrides)


def _find_columns(headings: Headings) -> _Columns:
    """A state may be called `a`, `p` or `done`, so the headings that are states are looked for first."""
    targets, probabilities = headings.candidates("next_state"), headings.candidates("probability")
    for state in () if targets and probabilities else headings.candidates("state")[:1] + headings.free()[:1]:
        next_states = headings.naming(set(headings.table.text(state).words) - {""})
        next_states.pop(state, None)
        if next_states and next_states.keys() >= {*targets, *probabilities}:
            headings.claim(state, *next_states)
            return _Columns(state, headings.take("action"), None, None, next_states)
    found = {role: headings.take(role) for role in ("state", "action", "next_state", "probability")}
    source, action, target, probability = found.values()
    if source is None or target is None or probability is None:
        raise headings.missing(found)
    return _Columns(source, action, target, probability, {})


def _listing(headings: Headings, columns: _Columns, asked: str | None) -> Listing:
    table = headings.table
    parsed = parse_objective(asked) if asked else None
    summed = parsed.name if parsed else ""
    done_columns = headings.candidates("done")  # even if the objective counts them
    amount_columns, goal_column = _amount_columns(headings, summed), headings.take("goal")
    headings.claim(*done_columns)
    goal = parsed and parsed.goal
    if goal_column is not None and not goal:
        message = "the table marks a goal, but the objective has none"
        hint = 'give one such as --objective "minimize cost until goal" or "maximize probability of goal"'
        raise table.error(message, None, goal_column, hint)

    entries = _wide(headings, columns) if columns.target is None else _long(table, columns)
    states, state, target, probability, row = entries
    labels, label = _actions(table, columns, entries)
    acting = np.bincount(state[(label != ENDED) & (state != EMPTY)], minlength=len(states)) > 0
    _check_blanks(table, columns, entries, label, acting)
    start = _start(table, columns, entries)
    probability[np.isnan(probability)] = 1.0
    amounts = {name: _amounts(table, column, entries, label) for name, column in amount_columns.items()}
    sets = {}
    if goal_column is not None:
        sets["goal"] = np.bincount(state[table.flags(goal_column)[row] & (state != EMPTY)], minlength=len(states)) > 0
    notes = lookalikes("states", states.variables[0].values or ()) + lookalikes("actions", map(str, labels))
    notes += headings.unused()
    if columns.next_states and (unentered := {*table.text(columns.state).words} - {"", *columns.next_states.values()}):
        notes.append(f"the state `{min(unentered)}` has no column, so nothing leads to it")

    def error(at: int, action: int | None, message: str, hint: str | None) -> ModelError:
        marked = target == at if action is None else (state == at) & (label == action)
        fault = table.error(message, entries.first_row(marked), columns.target if action is None else None, hint)
        fault.notes += tuple(notes)
        return fault

    following = np.where(target == EMPTY, len(states), target)
    implied = np.empty(0, np.int64)  # states that need no row, because every transition into them is `done`
    if done_columns:
        done = np.logical_or.reduce([table.flags(column) for column in done_columns])[row] & (target != EMPTY)
        goes_on = acting & ~goal_states(goal, states, sets) if goal else acting
        following[done & goes_on[target]] = len(states)
        implied = np.setdiff1d(target[done], np.append(state, target[~done]))
    pair = np.multiply(state, len(labels), dtype=np.int64) + label
    if len(implied):
        pair, following = np.append(pair, implied * len(labels)), np.append(following, [len(states)] * len(implied))
        probability = np.append(probability, np.ones(len(implied)))
        amounts = {name: np.append(amount, np.zeros(len(implied))) for name, amount in amounts.items()}
    order, first, pairs = _choices(pair)
    rows = Rows.sparse(first, following[order], probability[order], can_end=True)
    amounts = {name: amount[order] for name, amount in amounts.items()}
    return Listing(
        states,
        labels,
        first_choice=bounds_of(np.bincount(pairs // len(labels), minlength=len(states))),
        label=pairs % len(labels),
        blocks=[rows],
        amounts={name: expected(first, rows.probability, amount) for name, amount in amounts.items()},
        start=start,
        sets=sets,
        error=error,
        how_to_end="if the run ends there, add a row that holds only that state; otherwise check its spelling",
        notes=notes,
        by_transition={name: [amount] for name, amount in amounts.items()},
    )


def _amount_columns(headings: Headings, summed: str | None) -> dict[str, int]:
    """The column that the objective adds up, by its name. `summed` is empty if there is no objective yet."""
    if summed is None:  # a probability, which its own `reward` column only restates
        headings.claim(*headings.candidates("reward") if headings.candidates("goal") else ())
        return {}
    if summed and (column := headings.take(summed)) is not None:
        return {summed: column}
    table, usual = headings.table, ("reward", "cost") if summed in ("", "reward", "cost") else ()
    found = {name: column for name in usual if (column := headings.take(name)) is not None}
    if len(found) > 1:
        hint = 'name one, as in --objective "minimize cost"'
        raise table.error("the table has both a reward and a cost", None, found["cost"], hint)
    if not found:
        others = [name for column in headings.free() if (name := table.names[column])]
        hint = did_you_mean(summed, others) or 'name a column of numbers, as in --objective "maximize HEADING"'
        raise table.error(f"there is no column `{summed or 'reward'}` to add up", hint=hint)
    return found


def _long(table: Table, columns: _Columns) -> _Entries:
    assert columns.target is not None
    assert columns.probability is not None
    found = states_in(table, columns.state, columns.target)
    return _Entries(*found, _reals(table, columns.probability), slice(None))


def _wide(headings: Headings, columns: _Columns) -> _Entries:
    """An empty cell is 0. A row of them is one entry with no next state."""
    table, next_states = headings.table, dict(columns.next_states)
    shares = {column: _reals(table, column) for column in next_states}
    lacking = 1 - np.nansum([*shares.values()], axis=0)
    others = _columns_holding(headings, lacking)
    headings.claim(*others)
    shares |= others
    next_states |= {column: table.names[column] for column in others}
    matrix = np.column_stack([*shares.values()])
    blank = np.isnan(matrix).all(axis=1)
    given = ~np.isnan(matrix) & (matrix != 0)
    given[~given.any(axis=1), 0] = True  # so that a row of zeros is checked too
    row, place = np.nonzero(given)
    words = [*next_states.values(), ""]
    if len(set(words)) < len(words):
        raise table.error("two columns name the same next state", hint="remove or rename one of them")
    codes, names = table.text(columns.state)
    following = Text(np.where(blank[row], len(words) - 1, place), words)
    probability = np.where(blank[row], np.nan, np.nan_to_num(matrix[row, place], posinf=np.inf, neginf=-np.inf))
    return _Entries(*named_states(table, columns.state, Text(codes[row], names), following), probability, row)


def _columns_holding(headings: Headings, lacking: np.ndarray) -> dict[int, np.ndarray]:
    """Finds the columns of states that have no row of their own, such as a goal.

    They are the unknown columns that, added together, hold just the probability that each row is `lacking`.
    """
    found = {}
    for column in headings.unknown():
        with suppress(ModelError):  # a column of text
            if not ((shares := _reals(headings.table, column)) > lacking + SLACK).any():
                found[column] = shares
    held = np.nansum([np.zeros(len(lacking)), *found.values()], axis=0)
    is_empty_row = (lacking == 1) & (held == 0)
    return found if held.any() and (is_empty_row | (abs(held - lacking) <= SLACK)).all() else {}


def _actions(table: Table, columns: _Columns, entries: _Entries) -> tuple[list[Label], np.ndarray]:
    """The labels, and each entry's."""
    if columns.action is None:
        moves = (entries.state != EMPTY) & ((entries.target != EMPTY) | ~np.isnan(entries.probability))
        return [Label(""), Label(ONLY_ACTION)], moves.astype(np.int32)
    codes, actions = table.text(columns.action)
    named = np.array([bool(action) for action in actions])
    labels = [Label(""), *(Label(action) for action in actions if action)]
    return labels, (np.cumsum(named) * named).astype(np.int32)[codes[entries.row]]


def _check_blanks(table: Table, columns: _Columns, entries: _Entries, label: np.ndarray, acting: np.ndarray) -> None:
    state, hint = entries.state, "name it in every row of a transition"
    starting = (label == ENDED) & (entries.target != EMPTY)
    _refuse(table, entries, (state == EMPTY) & ~starting, columns.state, "state", hint)
    _refuse(table, entries, (state != EMPTY) & starting, columns.action, "action", hint)
    terminal = (label == ENDED) & (state != EMPTY) & acting[state]
    column, what = (columns.target, "next state") if columns.action is None else (columns.action, "action")
    _refuse(table, entries, terminal, column, what, "a state that has actions is not terminal")
    _refuse(table, entries, np.isnan(entries.probability) & (label != ENDED), columns.probability, "probability")


def _start(table: Table, columns: _Columns, entries: _Entries) -> Start | None:
    """The start that the rows without a state give. If they have no probabilities, each is a start of its own."""
    starting = entries.state == EMPTY
    starts, which = np.unique(entries.target[starting], return_inverse=True)
    if not len(starts):
        return None
    blank = np.isnan(shares := entries.probability[starting])
    start = Start(starts, None if blank.all() else np.bincount(which, np.where(blank, 1.0, shares)))
    try:
        checked_start(start, len(entries.states))
    except ModelError as error:
        raise table.error(error.message, entries.first_row(starting), columns.probability) from None
    return start


def _amounts(table: Table, column: int, entries: _Entries, label: np.ndarray) -> np.ndarray:
    values = _reals(table, column)[entries.row]
    empty = np.isnan(values)
    _refuse(table, entries, empty & (label != ENDED), column, table.names[column])
    values[empty] = 0.0
    return values


def _reals(table: Table, column: int) -> np.ndarray:
    return table.numbers(column, empty=np.nan).astype(np.float64, copy=False)


def _refuse(
    table: Table, entries: _Entries, marked: np.ndarray, column: int | None, what: str, hint: str = "fill in every row"
) -> None:
    if marked.any():
        raise table.error(f"the {what} is missing", entries.first_row(marked), column, hint)


def _choices(pair: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray, np.ndarray]:
    """Groups rows by a number for their state and action, leaving out the start's, which is negative.

    Gives the rows in their new order, the groups' bounds in that order, and each group's number.
    """
    starts = int(np.count_nonzero(pair < 0))
    order = slice(starts, None) if (pair[1:] >= pair[:-1]).all() else np.argsort(pair, kind="stable")[starts:]
    pair = pair[order]
    first = np.flatnonzero(np.concatenate([[True], pair[1:] != pair[:-1], [True]])[: len(pair) + 1])
    return order, first, pair[first[:-1]]
