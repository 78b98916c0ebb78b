"""A model with hidden state, as arrays, and the kind of policy that it has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdplang.arrays.explored import Label
from mdplang.arrays.objective import Objective
from mdplang.arrays.states import StateSpace


class Outcomes(NamedTuple):
    """Distributions over pairs of a state and an observation. One with no entry ends the run, as does lacking mass."""

    first_entry: np.ndarray  # for each distribution and one past the last
    target: np.ndarray  # state, for each entry
    observation: np.ndarray  # its number, for each entry
    probability: np.ndarray  # float64 and positive, for each entry


@dataclass(frozen=True)
class HiddenModel:
    """Before each decision, a policy learns the state's `seen` number and the observation that came with the state.

    States with the same `seen` number have the same labels, in the same order. Every state has a choice.
    """

    objective: Objective
    states: StateSpace
    hidden: frozenset[str]  # the names of the variables that are not seen
    seen: np.ndarray  # for each state, counted from 0
    labels: Sequence[Label]  # by label number; the first is `ENDED`
    observations: Sequence[str]  # by number; the name is empty if nothing was observed
    first_choice: np.ndarray  # for each state and one past the last
    label: np.ndarray  # for each choice
    reward: np.ndarray  # for each choice: finite, expected, and signed so that more is better
    outcomes: Outcomes  # a distribution for each choice
    start: Outcomes  # one distribution
    final: np.ndarray | None = None  # each state's signed value at the horizon; None for 0
    timed: bool = False  # the time is part of `seen`, and every run ends by the horizon
    notes: Sequence[str] = ()


class Controller(NamedTuple):
    """A policy with a memory: a graph whose nodes take an action, and whose edges say where each sight leads.

    Node 0 comes before the start: it takes no action, and its edges are what may be seen at first. A node has an edge
    for all that can follow it. Where the run ends, the label is `ENDED`.
    """

    label: np.ndarray  # for each node
    first_edge: np.ndarray  # for each node and one past the last
    seen: np.ndarray  # for each edge: the `seen` number of the next state
    observation: np.ndarray  # for each edge
    successor: np.ndarray  # node, for each edge

    def after(self, node: int, seen: int, observation: int) -> int | None:
        """The next node, or None if this cannot be seen here."""
        edges = slice(self.first_edge[node], self.first_edge[node + 1])
        found = self.successor[edges][(self.seen[edges] == seen) & (self.observation[edges] == observation)]
        return int(found[0]) if len(found) else None
