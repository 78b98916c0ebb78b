"""Reads Cassandra's format. A file with `observations:` is a POMDP, and any other is an MDP."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from mdplang.arrays import CompiledModel, Criterion, Label, Start, StateSpace
from mdplang.arrays.hidden import HiddenModel, Outcomes
from mdplang.arrays.runs import bounds_of, owners, runs
from mdplang.formats.assembly import Listing, assemble
from mdplang.formats.cassandra_syntax import ALL, MOST_CELLS, Parser, Table
from mdplang.formats.questions import check_options, start_at
from mdplang.formats.rounding import MOST_CUT_OFF, rescaling_notes
from mdplang.formats.rows import Rows
from mdplang.ir.objectives import parse_objective
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import LimitError, ModelError, UsageError
from mdplang.support.files import read_source
from mdplang.support.native import require_memory

MOST_CHARACTERS = 100_000_000
CUT_OFF = 1e-4  # that each probability of a row may lack, as files have as few as four decimals

Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]  # bounds, columns and probabilities


def read_cassandra(path: Path, overrides: Overrides) -> HiddenModel | CompiledModel:
    file = Parser(read_source(path, "replace", MOST_CHARACTERS))  # old files have any bytes in their comments
    count, actions = file.counts["states"], file.counts["actions"]
    (first_entry, target, probability), off = _table(file, file.transitions, "T")
    observation = np.zeros(len(target), np.int64)
    if is_hidden := "observations" in file.counts:
        (first_sight, sights, chances), sights_off = _table(file, file.observations, "O")
        rows = target * actions + owners(first_entry) % actions
        require_memory(100 * int(np.diff(first_sight)[rows].sum()), "this model")
        entries, lengths = runs(first_sight, rows)
        first_entry, target, observation = bounds_of(lengths)[first_entry], target.repeat(lengths), sights[entries]
        probability, off = probability.repeat(lengths) * chances[entries], max(off, sights_off)
    outcomes = Outcomes(first_entry, target, observation, probability)
    amounts = _amounts(file, outcomes)
    expected = np.add.reduceat(amounts * probability, outcomes.first_entry[:-1])
    start, start_off = _start(file)

    states = StateSpace.numbered(count, list(file.names["states"]) or None)
    labels = [Label(""), *map(Label, _names(file, "actions"))]
    first_choice, label = np.arange(count + 1) * actions, np.tile(np.arange(1, actions + 1), count)
    notes = rescaling_notes(max(off, start_off))
    asked = parse_objective(overrides.objective or ("minimize cost" if file.unit == "cost" else "maximize reward"))
    objective = asked.objective
    if overrides.discount is None and objective.criterion is Criterion.SUM:
        overrides = replace(overrides, discount=file.discount)
    if not is_hidden:
        blocks = [Rows.sparse(first_entry, target, probability)]
        listing = Listing(states, labels, first_choice, label, blocks, {file.unit: expected}, start, notes=notes)
        return assemble(replace(listing, by_transition={file.unit: [amounts]}), overrides)

    if objective.criterion is not Criterion.SUM or asked.name not in ("reward", "cost"):
        raise UsageError(f"a POMDP file cannot be asked `{overrides.objective}`", hint="ask for its reward or its cost")
    check_options(overrides, objective.criterion)
    horizon = None if overrides.horizon is None else int(overrides.horizon)
    objective = replace(objective, discount=float(overrides.discount or 0), horizon=horizon)
    start = start or Start(np.arange(count), np.full(count, 1 / count))
    start = start_at(overrides.at, states, start) if overrides.at else start
    shares = np.ones(1) if start.probability is None else start.probability
    observations = [*_names(file, "observations"), ""]
    nothing = np.full(len(shares), len(observations) - 1)
    return HiddenModel(
        objective,
        states,
        frozenset(["state"]),
        np.zeros(count, np.int64),
        labels,
        observations,
        first_choice,
        label,
        expected * (-1 if file.unit == "cost" else 1) * objective.reward_sign,
        outcomes,
        Outcomes(np.array([0, len(shares)]), start.states, nothing, shares),
        notes=notes,
    )


def _names(file: Parser, kind: str) -> list[str]:
    return list(file.names[kind]) or [str(number) for number in range(file.counts[kind])]


def _table(file: Parser, table: Table, letter: str) -> tuple[Sparse, float]:
    """The rows, by state and then by action, and how far from 1 they summed."""
    actions = file.counts["actions"]

    def wrong(row: int, total: float) -> ModelError:
        state, action = divmod(row, actions)
        what = f"`{letter}: {file.name('actions', action)} : {file.name('states', state)}`"
        if (action, state) not in table.written:
            return file.error(f"no line gives the probabilities of {what}", file.declared["actions"])
        return file.error(f"the probabilities of {what} sum to {total:.12g}, not 1", table.written[action, state])

    rows = []
    for row in range(file.counts["states"] * actions):
        if (found := table.rows.get((row % actions, row // actions))) is None:
            raise wrong(row, 0)
        rows.append(found)
    return _scaled(rows, wrong)


def _start(file: Parser) -> tuple[Start | None, float]:
    def wrong(row: int, total: float) -> ModelError:
        return file.error(f"the start's probabilities sum to {total:.12g}, not 1", file.declared["start"])

    if file.start is None:
        return None, 0.0
    (_, states, shares), off = _scaled([file.start], wrong)
    return Start(states, shares), off


def _scaled(rows: Sequence[dict[int, float]], wrong: Callable[[int, float], ModelError]) -> tuple[Sparse, float]:
    row = np.repeat(np.arange(len(rows)), [len(one) for one in rows])
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    shares = np.fromiter(chain.from_iterable(one.values() for one in rows), np.float64)
    row, columns, shares = row[shares > 0], columns[shares > 0], shares[shares > 0]
    totals, lengths = np.bincount(row, shares, len(rows)), np.bincount(row, minlength=len(rows))
    off = np.abs(totals - 1)
    if (is_wrong := off > np.minimum(CUT_OFF * lengths, MOST_CUT_OFF)).any():
        raise wrong(int(is_wrong.argmax()), totals[is_wrong.argmax()])
    return (bounds_of(lengths), columns, shares / totals[row]), float(off.max())


def _amounts(file: Parser, outcomes: Outcomes) -> np.ndarray:
    """Each entry's reward or cost. Only what can happen is looked at, as the whole table may be vast."""
    actions = file.counts["actions"]
    state, action = np.divmod(owners(outcomes.first_entry), actions)
    columns = [action, state, outcomes.target, outcomes.observation][: 3 + ("observations" in file.counts)]
    sizes = [actions, file.counts["states"], file.counts["states"], file.counts.get("observations", 1)]

    @cache
    def index(axis: int) -> tuple[np.ndarray, np.ndarray]:
        return np.argsort(columns[axis], kind="stable"), bounds_of(np.bincount(columns[axis], minlength=sizes[axis]))

    amounts, work = np.zeros(len(state)), 0
    for places, numbers in file.rules:
        named = [axis for axis in (1, 2, 3, 0) if axis < len(places) and places[axis] != ALL]
        if named:
            order, bounds = index(named[0])
            entries = order[bounds[places[named[0]]] : bounds[places[named[0]] + 1]]
        else:
            entries = np.arange(len(state))
        if (work := work + len(entries)) > 50 * MOST_CELLS:
            raise LimitError(f"the `R:` lines of {file.source.name} set more than {50 * MOST_CELLS:,} numbers")
        for axis in named[1:]:
            entries = entries[columns[axis][entries] == places[axis]]
        table = np.reshape(numbers, sizes[len(places) : len(columns)])
        amounts[entries] = table[tuple(column[entries] for column in columns[len(places) :])]
    return amounts
