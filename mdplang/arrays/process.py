"""A decision process as arrays.

Nodes are numbered: the states, then one *end* node, then the *chance nodes*. A node owns a run of *rows*, and a row
is a distribution over nodes. A state's rows are its *choices*, in the order declared; it has at least one. The end
node has no row and is worth 0. A chance node has one row, earns nothing and takes no time: it is a part of a
distribution that many choices share. A flat model has no chance nodes.

A state where the run ends (terminal, goal, or at the horizon) has a single choice, which earns the state's value and
leads to the end node. `stop` leads there too.

With a horizon, one graph usually serves every time. If the model reads `time`, its rows differ from time to time, so
the graph is *timed*: it has a copy of a state for each time at which the state occurs, in order of time.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MOST_INDICES = 2**31 - 2  # of nodes, of rows and of entries
LEAST_PROBABILITY = 5e-324  # a product of probabilities must not round to 0, which would change the graph


class Graph(NamedTuple):
    """Probabilities are positive, and a row's sum to 1 but for rounding. A row may name a target twice."""

    first_row: np.ndarray  # uint32, for each node and one past the last
    first_entry: np.ndarray  # uint32, for each row and one past the last
    target: np.ndarray  # uint32 node, for each entry
    probability: np.ndarray  # float64, for each entry


class Start(NamedTuple):
    """One start state; several, drawn at random; or several with no `probability`, each a start of its own."""

    states: np.ndarray  # uint32, distinct
    probability: np.ndarray | None = None


@dataclass(frozen=True)
class Process:
    graph: Graph
    states: int
    reward: np.ndarray
    """For each choice, the expected reward of its whole step, signed so that more is better (see `Objective.sign`).
    May be infinite, never NaN. With a probability objective it is the sign at goal states and 0 elsewhere."""
    start: Start
    layers: tuple[int, ...] = ()
    """Where each layer of chance nodes ends. A layer leads only to states, the end node and earlier layers."""
    goal: np.ndarray | None = None
    """bool for each state, with `until` and `probability` objectives."""
    final: np.ndarray | None = None
    """With a horizon and not `timed`: each state's signed value at the horizon, ended states included."""
    reached: np.ndarray | None = None
    """With a horizon: the first `reached[t]` states are those that can be reached in t steps or fewer; the last number
    stands for all later t. Only they have a value at time t. A state first reached at the horizon is not expanded.
    None means every state at every time."""
    timed: bool = False
    """Each time has nodes of its own, so the graph has no cycle, and the run ends in all those at the horizon."""
    copy_of: np.ndarray | None = None
    """If `timed`: the model's state that each of the graph's states is a copy of. At the first time they are equal."""
    duration: np.ndarray | None = None
    """For an average per unit of time: each choice's mean wait. No policy can go on for ever without waiting.
    A choice that waits for ever leads back to its state, and its reward is that of one unit of time."""

    @property
    def lasting(self) -> np.ndarray:
        """For each choice, the time over which it earns its reward."""
        return np.ones(self.choices) if self.duration is None else np.where(np.isinf(self.duration), 1.0, self.duration)

    @property
    def end(self) -> int:
        return self.states

    @property
    def nodes(self) -> int:
        return len(self.graph.first_row) - 1

    @property
    def choices(self) -> int:
        return int(self.graph.first_row[self.states])

    @property
    def entries(self) -> int:
        return len(self.graph.target)

    def choices_of(self, state: int) -> range:
        return range(int(self.graph.first_row[state]), int(self.graph.first_row[state + 1]))

    def states_at(self, time: int) -> int:
        """How many states, from the first, have a value `time` steps after the start."""
        return self.states if self.reached is None else int(self.reached[min(time, len(self.reached) - 1)])

    def nodes_at(self, time: int) -> slice:
        """The graph's states that have a value `time` steps after the start."""
        return slice(self.states_at(time - 1) if self.timed and time else 0, self.states_at(time))

    def located(self, nodes: np.ndarray, time: int | np.ndarray = 0) -> tuple[np.ndarray, np.ndarray]:
        """The model's states that some of the graph's stand for, and their times: their own, or else `time`."""
        states = nodes if self.copy_of is None else self.copy_of[nodes]
        if not self.timed or self.reached is None:
            return states, np.full(np.shape(nodes), time)
        return states, self.reached.searchsorted(nodes, "right")
