"""The arrays of a model with hidden state, as those of a plain one."""

from __future__ import annotations

import numpy as np

from mdplang.arrays.compiled import CompiledModel
from mdplang.arrays.hidden import HiddenModel
from mdplang.arrays.process import Graph, Process, Start


def all_seen(model: HiddenModel) -> CompiledModel:
    """For a model in which no run ends and no state holds the time, as in Cassandra's format."""
    first_row = np.append(model.first_choice, len(model.label))  # the end node has no rows
    indices = (each.astype(np.uint32) for each in (first_row, model.outcomes.first_entry, model.outcomes.target))
    graph = Graph._make([*indices, model.outcomes.probability])
    start = Start(model.start.target.astype(np.uint32), model.start.probability)
    final = None if model.objective.horizon is None else np.zeros(len(model.states))
    process = Process(graph, len(model.states), model.reward, start=start, final=final)
    return CompiledModel(process, model.objective, model.states, model.labels, model.label.astype(np.uint32))
