"""What exploring a model finds: its graph, with named rewards and no objective."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays.process import Process
from mdplang.arrays.states import StateSpace, show_value
from mdplang.support.diagnostics import Span

ENDED = 0
"""The label number of the one choice of a state where the run ends. It is no action, and its name is empty."""

OWN_REWARD = ""
"""The name of what a model's `reward` and `cost` statements give, a cost being negative. No track can have it."""

DURATION = "(duration)"
"""Where steps take time, the named reward that holds each choice's mean wait."""

FADING = "(fading)"
"""Where the discount has become a chance that the run ends, the named reward that holds this chance."""


class Label(NamedTuple):
    """An action with its arguments: `pass`, `order(3)`."""

    name: str
    arguments: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(show_value, self.arguments))})" if self.arguments else self.name


class Size(NamedTuple):
    """What one place in the source added to the arrays."""

    span: Span | None
    what: str  # "action move", "draw wanted"
    rows: int
    entries: int


class Reward(NamedTuple):
    """A named reward. Its amounts are `sign` times these, so that a solver can use the arrays without a copy."""

    choices: np.ndarray  # the expected amount of each choice's whole step
    final: np.ndarray | None = None  # for each state, where `Process.final` applies
    sign: float = 1.0


@dataclass(frozen=True)
class ExploredModel:
    """`questions.pose` puts an objective on it. The compiler adds to `rewards` when it is asked to."""

    process: Process  # with an empty `reward`, and no `goal` or `final`
    states: StateSpace  # one for each of the graph's states: if that is timed, the last variable is the time
    labels: Sequence[Label]  # by label number
    label: np.ndarray  # uint32 label number, for each choice
    rewards: dict[str, Reward] = field(default_factory=dict)
    stopped: np.ndarray | None = None  # bool for each state: exploring ended here only because of a goal
    horizon: int | None = None  # exploring went no more steps than this
    first_time: int = 0
    sizes: Sequence[Size] = ()
    notes: Sequence[str] = ()
