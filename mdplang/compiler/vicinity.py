"""Explores one step from some given states, for a model that is not stored."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.arrays import ENDED, Process, Start
from mdplang.arrays.keys import KeyTable
from mdplang.arrays.states import unpack
from mdplang.compiler import search as s
from mdplang.compiler.expansion import Expander
from mdplang.compiler.exploration import Exploration
from mdplang.compiler.growth import grown
from mdplang.compiler.labels import GOAL
from mdplang.compiler.packaging import in_layers, joined


class OneStep(NamedTuple):
    process: Process  # the given states come first. Those that they lead to have no choices
    keys: np.ndarray  # of all its states
    label_keys: np.ndarray  # for each choice
    amounts: np.ndarray  # for each choice and channel


def one_step(expander: Expander, keys: np.ndarray, threads: int | None = None) -> OneStep:
    """The keys must be distinct. A fault raises the usual error, as if its state were a start."""
    exploration = _FirstLevel(expander, keys, threads)
    exploration.run()
    search, choices = exploration.search, int(exploration.choices.tally[s.ROWS])
    states = int(search.tally[s.STATES_FOUND])
    sites = unpack(search.chances.keys[: search.tally[s.CHANCES_FOUND]], expander.site_field)
    order, layers = in_layers(expander, sites, states)
    graph, amounts = joined(exploration, order, layers)

    label = exploration.choices.label[:choices]
    graph.target[graph.first_entry[:choices][(label == ENDED) | (label == GOAL)]] = states
    goal = None
    if any(ending.goal for ending in expander.model.program.endings):
        goal = np.zeros(states, bool)
        goal[: len(keys)] = label[graph.first_row[: len(keys)]] == GOAL
    process = Process(graph, states, np.ascontiguousarray(amounts[:choices, 0]), exploration.start, layers, goal)
    return OneStep(process, search.states.keys[:states], search.labels.keys[label], amounts[:choices])


class _FirstLevel(Exploration):
    def __init__(self, expander: Expander, keys: np.ndarray, threads: int | None) -> None:
        super().__init__(expander, None, threads)
        self.search = self.search._replace(states=KeyTable.of(keys.copy(), self._bits["states"]), horizon=-1)
        self.count[s.STATES_FOUND] = len(keys)

    def find_start(self) -> Start:
        return Start(np.arange(self.count[s.STATES_FOUND], dtype=np.uint32))

    def _step(self) -> int:
        """Takes any ready node to be a wide level, so that the kernel never goes on by itself."""
        if self._advance(self.batch, 1, 1) == s.WIDE and self.count[s.LEVEL] == 0:
            return s.WIDE
        (expanded, rows, _), found = self.choices.tally.tolist(), int(self.count[s.STATES_FOUND])
        first_row = grown(self.choices.first_row, expanded + 1, found + 1)
        first_row[expanded + 1 : found + 1] = rows
        self.choices = self.choices._replace(first_row=first_row)
        self.choices.tally[s.NODES] = found
        return s.FINISHED
