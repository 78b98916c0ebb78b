"""With two hidden values a belief is one number, and the policy is an action for each range of it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdplang.analysis.beliefs.tracking import named, possible_at
from mdplang.analysis.hidden import optimum
from mdplang.arrays import ENDED
from mdplang.arrays.hidden import HiddenModel, Outcomes
from mdplang.arrays.runs import owners
from mdplang.solvers.result import Settings

BELIEFS = 101  # evenly spaced, for each pair of states
MOST_PAIRS = 12
SECONDS = 1.0
TIE = 1e-9  # of the values' size


class Range(NamedTuple):
    low: float
    high: float
    action: str


class Ranges(NamedTuple):
    """For one value of what is seen."""

    seen: str
    hidden: str  # the belief is the chance of this
    ranges: list[Range]
    beliefs: np.ndarray  # at which the value bends, from 0 to 1
    values: np.ndarray  # what the best plan found earns from each of those
    gap: float  # from the optimum, on average over the beliefs that were solved


def ranges_of(model: HiddenModel, settings: Settings) -> list[Ranges]:
    """With a horizon, those of the first decision. There are none unless the decisions are between two hidden values.

    The start meets only some beliefs, so the model is solved again from a start that announces any of many.
    """
    states = possible_at(model, 0)
    states = states[model.label[model.first_choice[states]] != ENDED]
    counts = np.bincount(model.seen[states], minlength=1)
    if counts.max() != 2 or np.count_nonzero(counts == 2) > MOST_PAIRS or model.objective.horizon == 0:
        return []
    pairs = [states[model.seen[states] == seen] for seen in np.flatnonzero(counts == 2)]
    chances = np.linspace(0, 1, BELIEFS)
    shares = np.tile(np.column_stack([1 - chances, chances]).ravel(), len(pairs)) / (BELIEFS * len(pairs))
    targets = np.concatenate([np.tile(pair, BELIEFS) for pair in pairs])
    announced = np.tile(np.arange(BELIEFS).repeat(2), len(pairs)) + len(model.observations)
    start = Outcomes(
        np.array([0, np.count_nonzero(shares)]), *(each[shares > 0] for each in (targets, announced, shares))
    )
    everywhere = replace(model, start=start, observations=[*model.observations, *[""] * BELIEFS])
    found = optimum(everywhere, settings, SECONDS).found
    views, plan = found.views, found.plan
    firsts, view_of = plan.successor[: plan.first_successor[1]], owners(views.first_choice)[plan.choice]

    all_ranges = []
    for pair in pairs:
        view = view_of[firsts[views.seen[view_of[firsts]] == model.seen[pair[0]]][0]]
        nodes = np.flatnonzero(view_of == view)
        places = views.state[views.first_corner[view] : views.first_corner[view + 1]].searchsorted(pair)
        vectors = plan.value[plan.first_value[nodes, None] + places]
        best, bends = _envelope(vectors)
        ranges: list[Range] = []
        for node, low, high in zip(nodes[best], bends, bends[1:], strict=False):
            action = str(model.labels[views.label[plan.choice[node]]])
            ranges.append(Range(ranges.pop().low if ranges and ranges[-1].action == action else low, high, action))
        beliefs = np.array(bends)
        values = model.objective.sign * (vectors[best] @ [1 - beliefs, beliefs]).max(axis=0)
        names = named(model, pair[0], hidden=False), named(model, pair[1], hidden=True)
        all_ranges.append(Ranges(*names, ranges, beliefs, values, found.upper - found.lower))
    return all_ranges


def _envelope(vectors: np.ndarray) -> tuple[list[int], list[float]]:
    """The lines that are highest somewhere from 0 to 1, in order, and where each begins and the last ends."""
    height, slope, tie = vectors[:, 0], vectors[:, 1] - vectors[:, 0], TIE * np.abs(vectors).max()
    best, bends = [int((height + 1e-6 * slope).argmax())], [0.0]
    while len(steeper := np.flatnonzero(vectors[:, 1] > vectors[best[-1], 1] + tie)):
        with np.errstate(all="ignore"):
            crossings = (height[best[-1]] - height[steeper]) / (slope[steeper] - slope[best[-1]])
        crossings = np.nan_to_num(crossings).clip(bends[-1], 1.0)
        if crossings.min() - bends[-1] < 1e-6:  # too narrow to matter
            best.pop()
        else:
            bends.append(float(crossings.min()))
        best.append(int(steeper[crossings.argmin()]))
    return best, [*bends, 1.0]
