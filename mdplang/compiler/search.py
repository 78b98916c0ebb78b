"""The kernel of the breadth-first search: it numbers the keys in a batch and appends its rows to the stores.

The search goes level by level: a level's states, then every chance node that they lead to. Nodes are numbered in the
order in which this meets them, so the numbers do not depend on how the work is split into batches or over threads.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.arrays.keys import KeyTable, home, intern
from mdplang.compiler.expansion import CHANCES, HORIZON, STATES, TO_CHANCE, TO_STATE, Batch
from mdplang.compiler.frame import DONE, FULL, KEYS, LAST, NODE, SPINNING
from mdplang.compiler.labels import GOAL
from mdplang.support.native import kernel, roomy
from mdplang.support.native.intrinsics import address_of, call, prefetch

# Until the states are all counted, a target is a state's number, or END, or CHANCE plus a chance node's number.
CHANCE = 1 << 31
END = CHANCE - 1

# The search's counters.
(STATES_FOUND, CHANCES_FOUND, LABELS_FOUND, LEVEL, LEVEL_END, FUNCTION, WAITING, STATUS, REPEATED) = range(9)
# Those of a store.
NODES, ROWS, ENTRIES = range(3)

# Why the kernel returns, if not for a status of the generated code.
FINISHED, PAUSED, WIDE, CRAMPED, SAME_LABEL = range(SPINNING + 1, SPINNING + 6)

RECENT = 1 << 12  # slots for finding a target that the row has already
CACHED = 1 << 17  # slots, that stay in the processor's cache
AHEAD = 24  # entries by which fetching a slot precedes its use


@roomy
class Store(NamedTuple):
    """The rows of the states, or of the chance nodes, so far. The arrays have room to spare."""

    tally: np.ndarray
    first_row: np.ndarray
    first_entry: np.ndarray
    amounts: np.ndarray
    label: np.ndarray
    target: np.ndarray
    probability: np.ndarray


class Search(NamedTuple):
    tally: np.ndarray
    states: KeyTable
    chances: KeyTable
    labels: KeyTable
    last_use: np.ndarray  # for each label, one more than the last state that had it
    recent: np.ndarray  # by a hash of a target, the last entry that had it
    reached: np.ndarray  # with a horizon, where each level ends
    addresses: np.ndarray  # of the functions
    horizon: int  # the level whose states are not expanded, or -1


@kernel
def advance(search: Search, choices: Store, chances: Store, batch: Batch, budget: int, wide: int) -> int:
    """Takes in the batch if it is WAITING, then goes on for about `budget` entries.

    Stops early where `wide` or more nodes are ready at once, as threads can share those.
    """
    count = search.tally
    while True:
        store = chances if count[FUNCTION] == CHANCES else choices
        if count[WAITING] > 0:
            rows = batch.rows_end[count[WAITING] - 1]
            entries = batch.entries_end[rows - 1] if rows > 0 else 0
            if not _has_room(search, store, rows, entries):
                return CRAMPED
            if not _absorb(search, store, batch, entries):
                return SAME_LABEL
            budget -= entries
        elif count[STATUS] == FULL:
            return FULL  # one node alone overflows the batch
        if count[STATUS] > FULL:
            return count[STATUS]
        count[WAITING], count[STATUS] = 0, DONE
        if choices.tally[NODES] == count[LEVEL_END] and chances.tally[NODES] == count[CHANCES_FOUND]:
            if count[LEVEL_END] == count[STATES_FOUND]:
                return FINISHED
            count[LEVEL] += 1
            count[LEVEL_END] = count[STATES_FOUND]
            if count[LEVEL] < len(search.reached):
                search.reached[count[LEVEL]] = count[LEVEL_END]
        if choices.tally[NODES] < count[LEVEL_END]:
            count[FUNCTION] = HORIZON if count[LEVEL] == search.horizon else STATES
            keys, first, last = address_of(search.states.keys), choices.tally[NODES], count[LEVEL_END]
        else:
            count[FUNCTION] = CHANCES
            keys, first, last = address_of(search.chances.keys), chances.tally[NODES], count[CHANCES_FOUND]
        if budget <= 0:
            return PAUSED
        if last - first >= wide:
            return WIDE
        batch.frame[KEYS], batch.frame[NODE], batch.frame[LAST] = keys, first, last
        count[STATUS] = call(search.addresses[count[FUNCTION]], batch.frame)
        count[WAITING] = batch.frame[NODE] - first


def _has_room(search: Search, store: Store, rows: int, entries: int) -> bool:
    count = search.tally
    return (
        store.tally[NODES] + count[WAITING] < len(store.first_row)
        and store.tally[ROWS] + rows < min(len(store.first_entry), len(store.amounts), len(store.label))
        and store.tally[ENTRIES] + entries <= min(len(store.target), len(store.probability))
        and count[STATES_FOUND] + entries <= search.states.room
        and count[CHANCES_FOUND] + entries <= search.chances.room
        and count[LABELS_FOUND] + rows <= search.labels.room
    )


def _absorb(search: Search, store: Store, batch: Batch, entries: int) -> bool:
    """False if a state has one label twice; REPEATED is then the second's place among its choices."""
    count = search.tally
    node, row, entry = store.tally[NODES], store.tally[ROWS], store.tally[ENTRIES]
    states, chances, labels = count[STATES_FOUND], count[CHANCES_FOUND], count[LABELS_FOUND]
    read_row, read, repeated = 0, 0, -1
    fetched = entries if len(search.states.slots) + len(search.chances.slots) > CACHED else 0  # ahead of their use
    for position in range(count[WAITING]):
        while read_row < batch.rows_end[position]:
            if count[FUNCTION] != CHANCES:
                label = intern(search.labels, batch.label, read_row, labels)
                labels = max(labels, label + 1)
                if search.last_use[label] == node + 1 and label > GOAL:
                    repeated = row - store.first_row[node]
                    break
                search.last_use[label] = node + 1
                store.label[row] = label
            first, total, last = entry, 0.0, batch.entries_end[read_row]
            is_sure = last == read + 1  # so there is nothing to merge
            while read < last:
                if read + AHEAD < fetched:
                    _fetch(search, batch, read + AHEAD)
                target = END
                if batch.leads[read] == TO_STATE:
                    target = intern(search.states, batch.key, read, states)
                    states = max(states, target + 1)
                elif batch.leads[read] == TO_CHANCE:
                    target = CHANCE + intern(search.chances, batch.key, read, chances)
                    chances = max(chances, target - CHANCE + 1)
                if is_sure:
                    store.target[entry] = target
                    entry, read = entry + 1, read + 1
                    break
                total += batch.probability[read]
                slot = (target * 0x9E3779B1 >> 16) & (RECENT - 1)
                earlier = search.recent[slot]
                if first <= earlier < entry and store.target[earlier] == target:
                    store.probability[earlier] += batch.probability[read]
                else:
                    search.recent[slot] = entry
                    store.target[entry], store.probability[entry] = target, batch.probability[read]
                    entry += 1
                read += 1
            if entry == first + 1:
                store.probability[first] = 1.0
            elif abs(total - 1.0) > 1e-15:
                for each in range(first, entry):
                    store.probability[each] /= total
            row, read_row = row + 1, read_row + 1
            store.first_entry[row] = entry
        if repeated >= 0:
            break
        node += 1
        store.first_row[node] = row
    before = store.tally[ROWS]
    for channel in range(store.amounts.shape[1]):
        for each in range(read_row):
            store.amounts[before + each, channel] = batch.amounts[each, channel]
    store.tally[NODES], store.tally[ROWS], store.tally[ENTRIES] = node, row, entry
    count[STATES_FOUND], count[CHANCES_FOUND], count[LABELS_FOUND], count[REPEATED] = states, chances, labels, repeated
    return repeated < 0


def _fetch(search: Search, batch: Batch, entry: int) -> None:
    if batch.leads[entry] == TO_STATE:
        prefetch(search.states.slots, home(search.states, batch.key, entry))
    elif batch.leads[entry] == TO_CHANCE:
        prefetch(search.chances.slots, home(search.chances, batch.key, entry))
