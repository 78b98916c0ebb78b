"""Bayes' rule: the beliefs that can follow a choice."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.arrays.views import Views
from mdplang.support.native import require_memory


class Successors(NamedTuple):
    """A belief for each branch of one choice. It is not normalised, so it sums to the branch's probability."""

    weight: np.ndarray  # by branch and state
    support: np.ndarray  # by branch: the states whose weight is not 0
    size: np.ndarray  # for each branch: how many those are
    mass: np.ndarray  # for each branch
    branches: np.ndarray  # one number

    @classmethod
    def room_for(cls, views: Views) -> Successors:
        shape = max(int(np.diff(views.first_branch).max()), 1), int(views.sizes.max())
        require_memory(12 * shape[0] * shape[1], "the beliefs that follow one action")
        counts = np.zeros(shape[0], np.int64)
        return cls(np.zeros(shape), np.zeros(shape, np.int32), counts, np.zeros(shape[0]), np.zeros(1, np.int64))


def propagate(views: Views, choice: int, states: np.ndarray, weights: np.ndarray, out: Successors) -> tuple[float, int]:
    """Returns the belief's expected reward, and the work done."""
    for branch in range(out.branches[0]):
        for place in range(out.size[branch]):
            out.weight[branch, out.support[branch, place]] = 0.0
        out.size[branch] = 0
    out.branches[0] = views.first_branch[choice + 1] - views.first_branch[choice]
    reward, work = 0.0, 10 + out.branches[0]
    for place in range(len(states)):
        row, weight = views.row[choice] + states[place], weights[place]
        reward += weight * views.reward[row]
        work += views.first_entry[row + 1] - views.first_entry[row]
        for entry in range(views.first_entry[row], views.first_entry[row + 1]):
            branch, target, share = views.branch[entry], views.target[entry], weight * views.probability[entry]
            if out.weight[branch, target] == 0.0 and share > 0.0:
                out.support[branch, out.size[branch]] = target
                out.size[branch] += 1
            out.weight[branch, target] += share
    for branch in range(out.branches[0]):
        mass = 0.0
        for place in range(out.size[branch]):
            mass += out.weight[branch, out.support[branch, place]]
        out.mass[branch] = mass
    return reward, 2 * work
