"""Keeps a graph for the next program, which needs no search if it differs only in what it earns and checks.

That program's own code then runs once on each known state and chance node. It is the code that exploring would run, on
the same nodes, so the amounts have the same bits and every check is made. At a fault the program is explored after
all, which finds the path for the message.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdplang.arrays import ExploredModel
from mdplang.compiler.composition import choice_expressions
from mdplang.compiler.expansion import CHANCES, HORIZON, STATES, Expander, Fault
from mdplang.compiler.exploration import BATCH_ROOM, FIRST_ROOM
from mdplang.compiler.factoring import Segment
from mdplang.compiler.packaging import Layout, explored_model, resolve
from mdplang.support.native import default_threads, in_parallel

MOST_KEPT = 1 << 25  # entries; a larger graph should not outlive its model
PART = 1 << 19  # entries, that go to a thread at once


@dataclass
class LastGraph:
    """The graph that was last explored for a model or its relatives. Nothing ever writes to it."""

    is_watched: bool  # whether its exploration could have been given up for the generated engine
    _kept: tuple[Expander, Layout] | None = None

    def keep(self, expander: Expander, layout: Layout) -> None:
        process = layout.process
        is_whole = not any(segment.site for segment in expander.factoring.endings)  # else some entries were cut
        is_in_use = process.choices == process.states or not expander.model.program.uniform_choice
        if is_whole and is_in_use and process.entries <= MOST_KEPT:
            self._kept = expander, layout

    def repriced(self, expander: Expander, threads: int | None) -> ExploredModel | None:
        """None if the program must be explored. If its graph is another, this one is freed first."""
        if not (kept := self._kept) or _skeleton(kept[0]) != _skeleton(expander):
            self._kept = None
            return None
        try:
            amounts = _amounts(expander, kept[1], threads or default_threads())
        except (Fault, MemoryError):
            return None
        return explored_model(expander, kept[1], amounts)


def _skeleton(expander: Expander) -> list[Any]:
    """All that the graph and the choice of engine depend on. Equal expressions are one object."""
    model, factoring, program = expander.model, expander.factoring, expander.model.program
    return [
        (model.state, model.timed, program.objective, program.random_start, factoring.start.faults),
        [(ending.guard.holds, ending.goal) for ending in model.endings],
        [
            (action.fallback, [each.index for each in action.parameters], list(choice_expressions(action)))
            for action in (model.start, *program.actions)
        ],
        expander.labels.codes,
        [_moves(segment) for segment in (factoring.start, *factoring.actions, *factoring.endings)],
        [(site.inputs, _moves(site.segment)) for site in factoring.sites],
    ]


def _moves(segment: Segment) -> tuple:
    draws = [(draw.index, draw.count, draw.weight) for draw in segment.draws]
    return draws, segment.outputs, segment.stop, segment.site and segment.site.number


def _amounts(expander: Expander, layout: Layout, threads: int) -> np.ndarray:
    """Those of each choice's whole step."""
    process, graph, horizon = layout.process, layout.process.graph, expander.model.program.objective.horizon
    expanded = process.states
    if horizon is not None and not process.timed:
        expanded = process.states_at(horizon - 1) if horizon else 0
    amounts = np.empty((len(graph.first_entry) - 1, expander.model.channels))
    parts = []
    for function, keys, node in (
        (STATES, layout.keys[:expanded], 0),
        (HORIZON, layout.keys[expanded:], expanded),
        (CHANCES, layout.chance_keys[layout.order], process.end + 1),
    ):
        rows = graph.first_row[node : node + len(keys) + 1]
        size = max(PART * len(keys) // max(int(graph.first_entry[rows[-1]] - graph.first_entry[rows[0]]), 1), 1)
        parts += [(function, keys[at : at + size], amounts[rows[at] :]) for at in range(0, len(keys), size)]
    is_large = process.entries > BATCH_ROOM
    at_once, room = (threads, BATCH_ROOM) if is_large else (1, FIRST_ROOM)
    for first in range(0, len(parts), at_once):
        began = time.perf_counter()
        in_parallel(lambda part: _fill(expander, room, *part), parts[first : first + at_once])
        if is_large:
            expander.has_run(time.perf_counter() - began)
    if process.layers:
        resolve(graph, process.states, process.layers, amounts, np.empty(0, np.uint32), threads)
    return amounts[: process.choices]


def _fill(expander: Expander, room: int, function: int, keys: np.ndarray, amounts: np.ndarray) -> None:
    """Writes the amounts of these nodes' rows."""
    for batch, count in expander.expand_all(function, keys, room, "expanding one state"):
        rows = batch.rows_end[count - 1]
        amounts[:rows] = batch.amounts[:rows]
        amounts = amounts[rows:]
