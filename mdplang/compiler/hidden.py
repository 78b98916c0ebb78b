"""From the exploration of a program with hidden state to the arrays of a `HiddenModel`.

Exploring took a state with each observation for a state of its own. Here they become one again, and the observation
moves to the entries that lead there.
"""

from __future__ import annotations

import numpy as np

from mdplang.arrays import CompiledModel, StateSpace, Variable, show_value
from mdplang.arrays.flatten import flatten
from mdplang.arrays.hidden import HiddenModel, Outcomes
from mdplang.arrays.runs import bounds_of, owners, runs
from mdplang.arrays.states import lay_out, pack
from mdplang.ir.observing import PREFIX
from mdplang.support.diagnostics import ModelError


def hidden_model(compiled: CompiledModel, hidden: frozenset[str]) -> HiddenModel:
    process, count = compiled.process, compiled.process.states
    located, times = process.located(np.arange(count))
    columns = {each: compiled.states.codes(place, located) for place, each in enumerate(compiled.states.variables)}
    observed = {each: columns.pop(each) for each in list(columns) if each.name.startswith(PREFIX)}
    if process.timed:  # first, so that the `seen` numbers are in order of time
        first = compiled.first_time
        columns = {Variable("time", first, first + int(times.max())): first + times} | columns

    # The first copy of a state was reached earliest, so no horizon kept it from being expanded.
    kept, state = _distinct(list(columns.values()), count)
    sights, sight = _distinct(list(observed.values()), count)
    visible = [column[kept] for each, column in columns.items() if each.name not in hidden]
    seen = _distinct([*visible, compiled.ended[kept]], len(kept))[1]

    graph = flatten(process, bytes_per_entry=200)
    choices, choice_counts = runs(graph.first_row, kept)
    entries, lengths = runs(graph.first_entry, choices)
    goes_on = graph.target[entries] != process.end
    lengths = np.bincount(owners(bounds_of(lengths))[goes_on], minlength=len(choices))
    target, start = graph.target[entries[goes_on]], process.start
    shares = np.ones(1) if start.probability is None else start.probability

    reward, final = process.reward[choices], None if process.final is None else process.final[kept]
    for amounts, nodes in (reward, kept.repeat(choice_counts)), (np.zeros(0) if final is None else final, kept):
        if not np.isfinite(amounts).all():
            notes = [f"state: {compiled.describe_node(int(nodes[np.isfinite(amounts).argmin()]))}"]
            raise ModelError(
                "an infinite reward or cost does not work with hidden state", None, "use a large one", notes
            )
    fields = lay_out((each.low, each.high) for each in columns)
    return HiddenModel(
        compiled.objective,
        StateSpace(list(columns), pack([column[kept] for column in columns.values()], fields, len(kept))),
        hidden,
        seen,
        compiled.labels,
        [_sight({each: column[node] for each, column in observed.items()}) for node in sights],
        bounds_of(choice_counts),
        compiled.label[choices],
        reward,
        Outcomes(bounds_of(lengths), state[target], sight[target], graph.probability[entries[goes_on]]),
        Outcomes(np.array([0, len(shares)]), state[start.states], sight[start.states], shares),
        final,
        process.timed,
        compiled.notes,
    )


def _distinct(columns: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct row, and for each row the number of its kind. Kinds are in the columns' order."""
    first, kind = np.zeros(1, np.int64), np.zeros(count, np.int64)
    for column in columns:
        values, ranks = np.unique(column, return_inverse=True)
        _, first, kind = np.unique(kind * len(values) + ranks, return_index=True, return_inverse=True)
    return first, kind


def _sight(codes: dict[Variable, int]) -> str:
    """As in `alarm=true, leak=false`."""
    shown = (f"{each.name.removeprefix(PREFIX)}={show_value(each.value(code))}" for each, code in codes.items() if code)
    return ", ".join(shown)
