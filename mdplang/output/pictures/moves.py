"""Finds the actions that are moves on a map, from where they lead. Their names play no part."""

from __future__ import annotations

from collections import Counter

import numpy as np

from mdplang.arrays import ENDED
from mdplang.arrays.flatten import outcomes
from mdplang.output.pictures.view import MAPS, View

Direction = tuple[int, int]  # in places, along each axis

COMPASS = {(1, 0), (0, 1), (-1, 0), (0, -1)}
MOST_ACTIONS = 12
SAMPLE = 48  # states
MOST_OUTCOMES = 200  # of a move
REACH = 2  # places
LEAST_NEARBY = 0.7  # the share of a move's outcomes that are within reach; the others may be falls or jumps
LEAST_DRIFT = 0.15  # places a step


def directions(view: View) -> dict[int, Direction]:
    """By label number. Empty unless the actions lead different ways, as on a map."""
    if not all(axis.is_numeric and not view.selection.is_time(axis.position) for axis in view.axes):
        return {}
    actions = _steps(view)
    found = {label: way for label, steps in actions.items() if (way := _direction(steps))}
    ways = set(found.values())
    is_map = len(ways) > 2 or (len(ways) == 2 and all(0 in way for way in ways))
    if not any((-x, -y) in ways for x, y in ways):  # then it may be wear or stock, which only some actions raise
        is_map &= len(ways) == len(actions)
    if len(view.selection.varying) > 2:  # an axis that is only ever run down, such as fuel, is no part of the map
        is_map &= all({-1, 1} <= set(signs) for signs in zip(*ways, strict=True))
    if not _is_named_as_a_map(view):  # two stocks or queues also rise and fall, but seldom in just the four ways
        is_map &= ways >= COMPASS and not _moves_by_amounts(view, found)
    return found if is_map and 2 * len(ways) > len(found) else {}


def _is_named_as_a_map(view: View) -> bool:
    return {axis.title for axis in view.axes} in map(set, MAPS)


def _moves_by_amounts(view: View, found: dict[int, Direction]) -> bool:
    """Whether several sizes of one action lead the same way, as `buy(1)` and `buy(2)` do."""
    kinds = [(label.name, way) for number, way in found.items() if (label := view.answer.label(number)).arguments]
    return len(set(kinds)) < len(kinds)


def _steps(view: View) -> dict[int, Counter[Direction]]:
    """For each action, how likely each change of place is, summed over a sample of states."""
    compiled, rows = view.answer.compiled, view.rows
    deciding = np.flatnonzero(rows.labels != ENDED)
    sample = np.random.default_rng(0).choice(deciding, min(len(deciding), SAMPLE), replace=False)
    place_of = [dict(zip(axis.codes.tolist(), range(len(axis)), strict=True)) for axis in view.axes]
    steps: dict[int, Counter[Direction]] = {}
    if not len(sample) or compiled.choice_counts(rows.states[sample], rows.steps[sample]).max() > MOST_ACTIONS:
        return {}
    near = compiled.around(rows.states[sample], rows.steps[sample])
    process = near.process
    for row, node in zip(sample.tolist(), near.nodes.tolist(), strict=True):
        choices = process.choices_of(node)
        for choice, (targets, chances) in zip(choices, outcomes(process, choices), strict=True):
            if len(targets) > MOST_OUTCOMES:
                return {}
            goes_on = targets < process.states
            states = near.states_of(targets[goes_on])
            codes = [compiled.states.codes(axis.position, states).tolist() for axis in view.axes]
            tally = steps.setdefault(int(near.label[choice]), Counter())
            across, up = (int(axis.places[row]) for axis in view.axes)
            for x, y, chance in zip(*codes, chances[goes_on].tolist(), strict=True):
                if x in place_of[0] and y in place_of[1]:
                    tally[place_of[0][x] - across, place_of[1][y] - up] += chance
    return steps


def _direction(steps: Counter[Direction]) -> Direction | None:
    """The likeliest step if one stands out. Otherwise, as on ice that is as likely to slip as not, the mean step."""
    nearby = Counter({step: chance for step, chance in steps.items() if max(map(abs, step)) <= REACH})
    total = nearby.total()
    nearby.pop((0, 0), None)
    if not nearby or total < LEAST_NEARBY * steps.total():
        return None
    drift = np.array(list(nearby.values())) @ np.array(list(nearby)) / total
    if np.hypot(*drift) < LEAST_DRIFT:
        return None
    (likeliest, chance), *others = nearby.most_common(2)
    heading = np.array(likeliest) if not others or chance > 1.75 * others[0][1] else drift
    x, y = np.rint(heading / np.abs(heading).max()).astype(int).tolist()
    return x, y
