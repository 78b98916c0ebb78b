"""Turns a finished search into an ExploredModel, in place: the chance nodes go after the states, in layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import ENDED, Criterion, ExploredModel, Graph, Label, Process, Reward, Size, StateSpace
from mdplang.arrays.states import unpack
from mdplang.compiler import search as s
from mdplang.compiler.composition import Composed
from mdplang.compiler.expansion import CANCELLED, Expander
from mdplang.compiler.exploration import Exploration
from mdplang.compiler.final import final_amounts
from mdplang.compiler.growth import grown, shrunk
from mdplang.compiler.labels import GOAL, Labels
from mdplang.compiler.search import CHANCE, END
from mdplang.support.native import in_parallel, kernel

SHARED_ENTRIES = 1 << 20  # so many are worth sharing among threads
NODES_AT_ONCE = 1 << 17


class Layout(NamedTuple):
    """All that a search found, but for the amounts."""

    process: Process
    keys: np.ndarray  # of the states
    chance_keys: np.ndarray  # in the order in which they were found
    order: np.ndarray  # for each of the graph's chance nodes, its place among those keys
    label_keys: np.ndarray
    label: np.ndarray
    stopped: np.ndarray | None


def package(exploration: Exploration) -> ExploredModel:
    return explored_model(exploration.expander, *laid_out(exploration))


def laid_out(exploration: Exploration) -> tuple[Layout, np.ndarray]:
    """With the amounts of each choice."""
    expander, search = exploration.expander, exploration.search
    model, program = expander.model, expander.model.program
    states, choices, _ = exploration.choices.tally.tolist()
    keys, label_keys = search.states.keys[:states], search.labels.keys[: search.tally[s.LABELS_FOUND]]
    chance_keys = search.chances.keys[: search.tally[s.CHANCES_FOUND]]
    no_slots = np.empty(0, np.uint32)  # nothing more is looked up, and the slots are large
    exploration.search = search = search._replace(
        states=search.states._replace(slots=no_slots), chances=search.chances._replace(slots=no_slots)
    )
    order, layers = in_layers(expander, unpack(chance_keys, expander.site_field), states)
    graph, amounts = joined(exploration, order, layers)

    label, stopped = exploration.choices.label[:choices], None
    first_choice = graph.first_row[:states]
    if any(ending.goal for ending in program.endings):
        stopped = label[first_choice] == GOAL
        label[first_choice[stopped]] = ENDED
    if any(segment.site for segment in expander.factoring.endings):  # their chance nodes have given their rewards
        graph.target[graph.first_entry[:choices][label == ENDED]] = states
    process = Process(graph, states, np.empty(0), exploration.start, layers, timed=model.timed)
    if program.time:
        process = replace(process, reached=search.reached[: search.tally[s.LEVEL] + 1].astype(np.int64))
    return Layout(process, keys, chance_keys, order, label_keys, label, stopped), amounts[:choices]


def explored_model(expander: Expander, layout: Layout, amounts: np.ndarray) -> ExploredModel:
    model, program = expander.model, expander.model.program
    process, keys, chance_keys, order, label_keys, label, stopped = layout
    final = None
    if program.time and not model.timed:
        first_choice = process.graph.first_row[: process.states]
        final = _at_horizon(expander, keys, amounts[first_choice], label[first_choice] == ENDED)
    explored = ExploredModel(
        process,
        StateSpace(model.variables, keys),
        Labels(expander.labels, label_keys),
        label,
        _named_rewards(model, amounts, final),
        stopped=stopped,
        horizon=program.objective.horizon,
        first_time=program.time.low if program.time else 0,
        sizes=_Sizes(expander, process, label, label_keys, unpack(chance_keys, expander.site_field)[order]),
        notes=_fallback_notes(expander, label, label_keys),
    )
    return _as_chain(explored) if program.uniform_choice else explored


def in_layers(expander: Expander, sites: np.ndarray, states: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """The chance nodes sorted by layer, and the node number at which each layer ends. `sites` has each node's site."""
    layer = np.array([site.layer for site in expander.factoring.sites], np.uint16)[sites]
    sizes = np.bincount(layer)
    ends = states + 1 + np.cumsum(sizes[sizes > 0])
    return np.argsort(layer, kind="stable").astype(np.uint32), tuple(ends.tolist())


def _named_rewards(model: Composed, amounts: np.ndarray, final: np.ndarray | None) -> dict[str, Reward]:
    """Names the channels. The first holds what the solvers maximize, which for a probability is not a reward."""

    def reward(channel: int, sign: float = 1.0) -> Reward:
        return Reward(np.ascontiguousarray(amounts[:, channel]), None if final is None else final[channel], sign)

    program, rewards = model.program, {}
    if program.objective.criterion is not Criterion.PROBABILITY:
        rewards[program.reward_name] = reward(0, program.objective.sign * program.reward_weight)
    return rewards | {name: reward(channel) for channel, name in enumerate(model.measures, 1)}


def joined(exploration: Exploration, order: np.ndarray, layers: tuple[int, ...]) -> tuple[Graph, np.ndarray]:
    """One graph, and for each choice the amounts of its whole step. This uses up the exploration's stores."""
    own, shared = exploration.choices, exploration.chances
    (states, choices, entries), (nodes, _, more) = own.tally.tolist(), shared.tally.tolist()
    graph = Graph(
        grown(own.first_row, states + 1, states + nodes + 2)[: states + nodes + 2],
        grown(own.first_entry, choices + 1, choices + nodes + 1)[: choices + nodes + 1],
        grown(own.target, entries, entries + more)[: entries + more],
        grown(own.probability, entries, entries + more)[: entries + more],
    )
    amounts = grown(own.amounts, choices, choices + nodes)[: choices + nodes]
    graph.first_row[states + 1 :] = np.arange(choices, choices + nodes + 1)
    number = np.empty(nodes, np.uint32)
    number[order] = np.arange(nodes)
    if nodes == 0:
        np.minimum(graph.target, states, out=graph.target)  # END is the only number past the states
        return graph, amounts
    amounts[choices:] = shared.amounts[order]
    _move_entries(shared, order, number, graph, choices)
    resolve(graph, states, layers, amounts, number, exploration.threads)
    return graph, amounts


def resolve(
    graph: Graph, states: int, layers: tuple[int, ...], amounts: np.ndarray, number: np.ndarray, threads: int
) -> None:
    """Adds to each row what its chance nodes earn. Targets that have no final number yet get it from `number`."""
    choices = int(graph.first_row[states])
    ends = [choices + end - states - 1 for end in layers]
    for first, last in (*zip([choices, *ends], ends, strict=False), (0, choices)):
        parts = threads if graph.first_entry[last] - graph.first_entry[first] > SHARED_ENTRIES else 1
        cuts = [first + (last - first) * part // parts for part in range(parts + 1)]
        in_parallel(lambda cut: _resolve(graph, states, amounts, number, *cut), list(pairwise(cuts)))


def _move_entries(shared: s.Store, order: np.ndarray, number: np.ndarray, graph: Graph, row: int) -> None:
    """The chance nodes' entries go to the graph's rows from `row` on. The store shrinks as they go, which spares
    holding them twice."""
    starts = graph.first_entry[row:]
    np.cumsum(np.diff(shared.first_entry[: len(order) + 1])[order], out=starts[1:])
    starts[1:] += starts[0]
    for first in reversed(range(0, len(order), NODES_AT_ONCE)):
        _copy_entries(shared, number, starts, graph, first, min(first + NODES_AT_ONCE, len(order)))
        if first:
            left = int(shared.first_entry[first])
            shared = shared._replace(target=shrunk(shared.target, left), probability=shrunk(shared.probability, left))


@kernel
def _copy_entries(shared: s.Store, number: Any, starts: Any, graph: Graph, first: int, last: int) -> None:
    for node in range(first, last):
        entry = starts[number[node]] + 0
        for source in range(shared.first_entry[node], shared.first_entry[node + 1]):
            graph.target[entry], graph.probability[entry] = shared.target[source], shared.probability[source]
            entry += 1


@kernel
def _resolve(graph: Graph, states: int, amounts: Any, number: Any, first: int, last: int) -> None:
    for entry in range(graph.first_entry[first], graph.first_entry[last]):
        if graph.target[entry] >= CHANCE:
            graph.target[entry] = states + 1 + number[graph.target[entry] - CHANCE]
        elif graph.target[entry] == END:
            graph.target[entry] = states
    offset = graph.first_row[states] - states - 1  # from a chance node to its row
    for channel in range(amounts.shape[1]):
        for row in range(first, last):
            total = amounts[row, channel]
            size = abs(total)
            for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
                if graph.target[entry] > states:
                    later = graph.probability[entry] * amounts[offset + graph.target[entry], channel]
                    total, size = total + later, size + abs(later)
            amounts[row, channel] = 0.0 if abs(total) < CANCELLED * size else total


def _at_horizon(expander: Expander, keys: np.ndarray, amounts: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """For each channel and state. `amounts` are those of each state's first choice, which count if the run `ended`."""
    final = np.where(ended[:, None], amounts, 0.0)
    if expander.model.program.final and not ended.all():
        final[~ended] = final_amounts(expander, keys[~ended])
    return np.ascontiguousarray(final.T)


def _fallback_notes(expander: Expander, label: np.ndarray, label_keys: np.ndarray) -> list[str]:
    forms = [number for number, form in enumerate(expander.labels.forms) if form.action.fallback]
    used = [number for number, form in enumerate(expander.labels.form_of(label_keys)) if form in forms] if forms else []
    count = sum(int(np.count_nonzero(label == number)) for number in used)
    what = "1 deadlock state became a self-loop" if count == 1 else f"{count:,} deadlock states became self-loops"
    return [what] if count else []


def _as_chain(explored: ExploredModel) -> ExploredModel:
    """Each state's choices become one, in which they are equally likely."""
    from mdplang.arrays.transforms import average_choices, averaged

    process = explored.process
    label = (explored.label[process.graph.first_row[: process.states]] != ENDED).astype(np.uint32)
    explored = replace(explored, labels=[Label(""), Label("step")], label=label)
    if process.choices == process.states:
        return explored
    chain = averaged(replace(process, reward=np.zeros(process.choices)))
    rewards = {name: it._replace(choices=average_choices(process, it.choices)) for name, it in explored.rewards.items()}
    return replace(explored, process=replace(chain, reward=process.reward), rewards=rewards)


class _Sizes(Sequence[Size]):
    """Counted when first read, since that takes a pass over the rows."""

    def __init__(self, expander: Expander, process: Process, label: Any, label_keys: Any, sites: np.ndarray) -> None:
        labels = expander.labels
        self._places = [(None, "ended states"), *((f.action.span, f"action {f.action.name}") for f in labels.forms)]
        self._chance_places = [
            (site.segment.draws[0].span, "draw") if site.segment.draws else (None, "transition")
            for site in expander.factoring.sites
        ]
        self._first_entry, self._label, self._sites = process.graph.first_entry, label, sites
        self._place_of_label = np.maximum(labels.form_of(label_keys) + 1, 0)

    @cached_property
    def _sizes(self) -> list[Size]:
        places = self._places + self._chance_places
        place = np.concatenate([self._place_of_label[self._label], len(self._places) + self._sites])
        counts = zip(np.bincount(place), np.bincount(place, np.diff(self._first_entry)), strict=True)
        totals: dict[tuple, np.ndarray] = {}
        for key, count in zip(places, counts, strict=False):
            totals[key] = totals.get(key, 0) + np.array(count, np.int64)
        return [Size(*key, *count.tolist()) for key, count in totals.items() if count[0]]

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, position: Any) -> Any:
        return self._sizes[position]
