"""Writes Cassandra's format: a POMDP if the model has hidden state, and otherwise an MDP.

In the format every action is available everywhere, no run ends, and an observation depends only on the action and the
next state. So a missing action repeats the state's first one, runs end in a state that earns nothing, and the seen
variables join the observation.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Criterion, Label, Objective, StateSpace
from mdplang.arrays.hidden import HiddenModel
from mdplang.arrays.runs import bounds_of, owners, runs
from mdplang.arrays.states import describe
from mdplang.formats.cassandra_syntax import MOST_CELLS, MOST_NAMES, RESERVED
from mdplang.formats.exporting import with_time
from mdplang.support.diagnostics import LimitError, UsageError
from mdplang.support.files import replacing

SAME = 1e-12  # how far two probabilities of an observation may differ by rounding


class Square(NamedTuple):
    """A model with a row for every pair of a state and an action."""

    states: list[str]
    actions: list[str]
    reward: np.ndarray  # by state and action
    first_entry: np.ndarray  # for each row and one past the last
    target: np.ndarray
    sight: np.ndarray
    probability: np.ndarray
    start: np.ndarray | None  # a probability for each state


def write_cassandra(model: HiddenModel | CompiledModel, path: Path) -> None:
    square, sights = _of_hidden(model) if isinstance(model, HiddenModel) else (_of_plain(model), None)
    if sights is not None and _observations(square)[-1] > 1 + SAME:
        square = _remembering(square, sights)
    with replacing(path) as draft, open(draft, "w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(square, sights, model.objective))


def _refusal(what: str) -> UsageError:
    return UsageError(f"Cassandra's format cannot hold {what}")


def _of_plain(compiled: CompiledModel) -> Square:
    if compiled.objective.criterion is not Criterion.SUM:
        raise _refusal(f"the objective `{compiled.objective}`")
    compiled = with_time(compiled)
    process, (states, shares) = compiled.process, compiled.process.start
    if not np.isfinite(process.reward).all():
        raise _refusal("an infinite reward or cost")
    first_row, first_entry, target, probability = process.graph
    entries = first_entry, target, 0 * target, probability
    start = None if shares is None and len(states) > 1 else np.bincount(states, shares, process.states)
    return _squared(compiled.states, compiled.labels, first_row[:-1], compiled.label, process.reward, entries, start)


def _of_hidden(model: HiddenModel) -> tuple[Square, list[str]]:
    """Also returns the names of the observations."""
    start, (first_entry, target, observation, probability) = model.start, model.outcomes
    if model.final is not None and model.final.any():
        raise _refusal("values at the horizon")
    if np.ptp(model.seen[start.target]) or np.ptp(start.observation):
        raise _refusal("a start that can be seen to vary")
    pairs, sight = np.unique(model.seen[target] * len(model.observations) + observation, return_inverse=True)
    example, sights = np.unique(model.seen, return_index=True)[1], []
    for seen, observed in zip(*np.divmod(pairs, len(model.observations)), strict=True):
        visible = {
            name: value for name, value in model.states.values(example[seen]).items() if name not in model.hidden
        }
        sights.append(f"{describe(visible) if visible else ''} {model.observations[observed]}".strip() or "nothing")

    # What a choice lacks of probability 1 ends the run.
    lacking = 1 - np.bincount(owners(first_entry), probability, len(model.label))
    ends = lacking > SAME
    at = first_entry[1:][ends]
    entries = (
        first_entry + bounds_of(ends),
        np.insert(target, at, len(model.states)),
        np.insert(sight, at, len(sights)),
        np.insert(probability, at, lacking[ends]),
    )
    shares = np.bincount(start.target, start.probability, len(model.states))
    square = _squared(model.states, model.labels, model.first_choice, model.label, model.reward, entries, shares)
    return square, sights + ["ended"] * bool(ends.any())


def _squared(
    states: StateSpace,
    labels: Sequence[Label],
    first_choice: np.ndarray,
    label: np.ndarray,
    reward: np.ndarray,
    entries: tuple[np.ndarray, ...],
    start: np.ndarray | None,
) -> Square:
    """An entry whose target is the number of states ends the run."""
    count, used = len(states), np.setdiff1d(label, [ENDED]).tolist() or [ENDED]
    _require_size(count + 1, (count + 1) * len(used))
    choice = np.repeat(first_choice[:-1, None].astype(np.int64), len(used), axis=1)
    acts = np.flatnonzero(label != ENDED)
    choice[owners(first_choice)[acts], np.searchsorted(used, label[acts])] = acts
    first_entry, target, sight, probability = *(part.astype(np.int64) for part in entries[:3]), entries[3]
    is_plain = len(states.variables) == 1 and states.variables[0].name == "state"
    names = [str(states.values(each)["state"]) if is_plain else states.describe(each) for each in range(count)]
    if (ending := target == count).any():
        choice, names = np.vstack([choice, np.full(len(used), len(label))]), [*names, "ended"]
        first_entry, reward = np.append(first_entry, len(target) + 1), np.append(reward, 0.0)
        target, sight = np.append(target, count), np.append(sight, sight[ending][0])
        probability, start = np.append(probability, 1.0), None if start is None else np.append(start, 0.0)
    _require_size(count, int(np.diff(first_entry)[choice].sum()))
    chosen, lengths = runs(first_entry, choice.ravel())
    columns = target[chosen], sight[chosen], probability[chosen]
    return Square(names, [str(labels[number]) for number in used], reward[choice], bounds_of(lengths), *columns, start)


def _require_size(states: int, entries: int) -> None:
    if states > MOST_NAMES or 2 * entries > MOST_CELLS:
        raise LimitError(f"Cassandra's format is limited to {MOST_NAMES:,} states and {MOST_CELLS:,} numbers")


def _transitions(square: Square) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct `row * states + target` with its probability, and which of them each entry is."""
    keys, which = np.unique(owners(square.first_entry) * len(square.states) + square.target, return_inverse=True)
    return keys, np.bincount(which, square.probability), which


def _observations(square: Square) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Rows `target * actions + action`, sights, and the greatest chance of each; and the greatest sum of a row.

    That sum is 1 just if what is seen does not depend on the state before.
    """
    keys, totals, which = _transitions(square)
    actions, width = len(square.actions), int(square.sight.max()) + 1
    joint, part = np.unique(which * width + square.sight, return_inverse=True)
    chance = np.bincount(part, square.probability) / totals[joint // width]
    row, target = np.divmod(keys[joint // width], len(square.states))
    cells, cell = np.unique((target * actions + row % actions) * width + joint % width, return_inverse=True)
    greatest = np.zeros(len(cells))
    np.maximum.at(greatest, cell, chance)
    return cells // width, cells % width, greatest, float(np.bincount(cells // width, greatest).max())


def _remembering(square: Square, sights: list[str]) -> Square:
    """With the last sight as a part of the state."""
    assert square.start is not None
    starts, actions = np.flatnonzero(square.start), len(square.actions)
    keys = np.append(square.target * len(sights) + square.sight, starts * len(sights))
    pairs, number = np.unique(keys, return_inverse=True)
    state, sight = np.divmod(pairs, len(sights))
    rows = (state[:, None] * actions + np.arange(actions)).ravel()
    _require_size(len(pairs), int(np.diff(square.first_entry)[rows].sum()))
    chosen, lengths = runs(square.first_entry, rows)
    names = [f"{square.states[one]} {sights[other]}" for one, other in zip(state, sight, strict=True)]
    start = np.bincount(number[len(square.target) :], square.start[starts], len(pairs))
    columns = number[chosen], square.sight[chosen], square.probability[chosen]
    return Square(names, square.actions, square.reward[state], bounds_of(lengths), *columns, start)


def _words(names: list[str]) -> tuple[str, list[str]]:
    """The declaration, and a word for each name. Names that the format cannot tell apart give way to numbers."""
    words = [re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_") for name in names]
    if len(set(words)) == len(words) and all(word[:1].isalpha() and word not in RESERVED for word in words):
        return " ".join(words), words
    return str(len(names)), [str(number) for number in range(len(names))]


def _number(number: float) -> str:
    """Exact, and with no exponent, which some readers lack."""
    return np.format_float_positional(number + 0.0, trim="0")


def _lines(square: Square, sights: list[str] | None, objective: Objective) -> Iterator[str]:
    (listed_states, states), (listed_actions, actions) = _words(square.states), _words(square.actions)
    listed_sights, seen = _words(sights or [])
    yield f"discount: {_number(objective.discount)}"
    yield f"values: {'reward' if objective.maximize else 'cost'}"
    yield f"states: {listed_states}"
    yield f"actions: {listed_actions}"
    if sights is not None:
        yield f"observations: {listed_sights}"
    if square.start is not None:
        is_certain = sights is None and np.count_nonzero(square.start) == 1
        yield f"start: {states[square.start.argmax()] if is_certain else ' '.join(map(_number, square.start * 1.0))}"
    keys, totals, _ = _transitions(square)
    for key, total in zip(keys.tolist(), totals.tolist(), strict=True):
        row, target = divmod(key, len(states))
        yield f"T: {actions[row % len(actions)]} : {states[row // len(actions)]} : {states[target]} {_number(total)}"
    if sights is not None:
        rows, columns, chances, _ = _observations(square)
        never = np.setdiff1d(np.arange(square.reward.size), rows)  # these rows too must sum to 1
        cells = np.append(rows, never), np.append(columns, 0 * never), np.append(chances, np.ones(len(never)))
        for row, sight, chance in zip(*(part.tolist() for part in cells), strict=True):
            yield f"O: {actions[row % len(actions)]} : {states[row // len(actions)]} : {seen[sight]} {_number(chance)}"
    for state, action in np.argwhere(square.reward).tolist():
        amount = _number(objective.sign * square.reward[state, action])
        yield f"R: {actions[action]} : {states[state]} : *{' : *' * (sights is not None)} {amount}"
