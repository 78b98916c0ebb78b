"""A hidden-state model, cut up so that a belief ranges only over the states that are possible.

A *view* is a set of states that holds all those possible after some sight. A belief, like an alpha vector, belongs to
one view and numbers its states from 0. A view has *choices*, and a choice has a *branch* for each thing that may be
seen next, which leads to another view. Views may overlap. With a horizon, each time has its own.

View 0 comes before the start. It has one state and one choice, which draws the start and is not discounted.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.arrays.explored import ENDED
from mdplang.arrays.hidden import HiddenModel
from mdplang.arrays.runs import bounds_of, owners, places, runs
from mdplang.support.native import require_memory

SMALL_VIEW = 64  # states: one this small is not worth cutting up
MOST_OVERLAP = 4  # times that the views may cover their states


class Views(NamedTuple):
    first_corner: np.ndarray  # for each view and one past the last; a *corner* is one state of one view
    state: np.ndarray  # for each corner: the model's state
    seen: np.ndarray  # for each view
    first_choice: np.ndarray  # for each view and one past the last
    label: np.ndarray  # for each choice
    discount: np.ndarray  # for each choice
    row: np.ndarray  # for each choice: the first of its rows, of which it has one for each state of the view
    first_branch: np.ndarray  # for each choice and one past the last
    next_view: np.ndarray  # for each branch
    observation: np.ndarray  # for each branch
    reward: np.ndarray  # for each row
    first_entry: np.ndarray  # for each row and one past the last
    branch: np.ndarray  # int32 for each entry, counted within the choice
    target: np.ndarray  # int32 for each entry, counted within the next view
    probability: np.ndarray  # for each entry

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.first_corner)


def views_of(model: HiddenModel) -> Views:
    require_memory(200 * len(model.outcomes.target), "a model with hidden state of this size")
    views = _stationary(model)
    horizon = model.objective.horizon
    return views if horizon is None or model.timed else _unrolled(views, horizon, model.final)


def _stationary(model: HiddenModel) -> Views:
    count, start, sights = len(model.seen), model.start, max(len(model.observations), 1)
    # The start is the one choice of one more state.
    first_choice = np.append(model.first_choice, len(model.label) + 1).astype(np.int64)
    label, reward = np.append(model.label, ENDED).astype(np.int64), np.append(model.reward, 0.0)
    first_entry = np.append(model.outcomes.first_entry, len(model.outcomes.target) + len(start.target)).astype(np.int64)
    target, observation, probability = (
        np.concatenate(pair) for pair in zip(model.outcomes[1:], start[1:], strict=True)
    )
    target, seen = target.astype(np.int64), np.append(model.seen, -1).astype(np.int64)

    sight = _numbered(seen[target] * sights + observation)
    occasion = _numbered(sight * len(model.labels) + label[owners(first_entry)])
    view_after, corners = _cover(seen, occasion, target)
    view_after, corners = view_after[occasion] + 1, np.append(count, corners + count + 1)
    view_of_corner, state = np.divmod(corners, count + 1)
    first_corner = bounds_of(np.bincount(view_of_corner))
    sizes, example = np.diff(first_corner), state[first_corner[:-1]]

    choices, choice_counts = runs(first_choice, example)
    view_of_choice = np.repeat(np.arange(len(sizes)), choice_counts)
    heights = sizes[view_of_choice]
    choice_of_row = np.repeat(np.arange(len(choices)), heights)
    states = state[first_corner[view_of_choice][choice_of_row] + places(heights)]
    rows = first_choice[states] + places(choice_counts)[choice_of_row]
    entries, lengths = runs(first_entry, rows)

    choice_of_entry = np.repeat(choice_of_row, lengths)
    branch = _numbered(choice_of_entry * (sight.max() + 1) + sight[entries])
    sample = np.zeros(branch.max() + 1, np.int64)
    sample[branch] = np.arange(len(branch))
    first_branch = bounds_of(np.bincount(choice_of_entry[sample], minlength=len(choices))).astype(np.int64)
    place = corners.searchsorted(view_after * (count + 1) + target) - first_corner[view_after]
    return Views(
        first_corner,
        state,
        seen[example],
        bounds_of(choice_counts),
        label[choices],
        np.where(view_of_choice == 0, 1.0, model.objective.discount),
        bounds_of(heights)[:-1],
        first_branch,
        view_after[entries[sample]],
        observation[entries[sample]].astype(np.int64),
        reward[rows],
        bounds_of(lengths),
        (branch - first_branch[choice_of_entry]).astype(np.int32),
        place[entries].astype(np.int32),
        probability[entries],
    )


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Equal keys get one number, in their order, from 0."""
    if keys.max() < 4 * len(keys):
        return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    return np.unique(keys, return_inverse=True)[1]


def _cover(seen: np.ndarray, occasion: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A view for each occasion, which is an action and a sight; and the corners, as `view * len(seen) + state`.

    The states that look alike are one view, unless they are many and the observations tell them apart.
    """
    occasions, states = np.divmod(np.unique(occasion * len(seen) + target), len(seen))
    first = bounds_of(np.bincount(occasions))
    alike = seen[states[first[:-1]]]  # in order
    part, population = np.zeros(len(alike), np.int64), np.bincount(seen[:-1])
    for look in np.flatnonzero(population > SMALL_VIEW):
        these = range(*alike.searchsorted([look, look + 1]))
        supports = [frozenset(states[first[one] : first[one + 1]].tolist()) for one in these]
        part[these.start : these.stop] = _parts(supports, MOST_OVERLAP * population[look])
    view = _numbered(alike * (part.max() + 1) + part)
    return view, np.unique(view[occasions] * len(seen) + states)


def _parts(supports: list[frozenset[int]], room: int) -> list[int]:
    """Gives a number to each set. A set joins one that is much like it, so that the two share their alpha vectors."""
    parts: list[set[int]] = []
    numbers = [0] * len(supports)
    holding: dict[int, list[int]] = {}
    for place in sorted(range(len(supports)), key=lambda place: -len(supports[place])):
        support = supports[place]
        near = holding.get(min(support), []) + holding.get(max(support), [])
        number = next((one for one in near if len(parts[one] | support) <= 3 * len(parts[one] & support)), len(parts))
        if number == len(parts):
            parts.append(set())
        for state in support - parts[number]:
            holding.setdefault(state, []).append(number)
            room -= 1
        if room < 0:
            return [0] * len(supports)
        parts[number] |= support
        numbers[place] = number
    return numbers


def _unrolled(views: Views, horizon: int, final: np.ndarray | None) -> Views:
    """A copy of each view for each time at which it can occur. The copies share their rows."""
    count, sizes = len(views.seen), views.sizes
    require_memory(400.0 * horizon * (len(views.reward) + len(views.next_view)), "hidden state with this horizon")
    branches_of_view = views.first_branch[views.first_choice]
    layers = [np.zeros(1, np.int64)]
    while len(layers) < horizon + 2:
        layers.append(np.unique(views.next_view[runs(branches_of_view, layers[-1])[0]]))
        if np.array_equal(layers[-1], layers[-2]):
            layers += layers[-1:] * (horizon + 2 - len(layers))
    original, layer = np.concatenate(layers), np.repeat(np.arange(len(layers)), [len(one) for one in layers])
    early, last = original[layer <= horizon], layers[-1]

    choices, choice_counts = runs(views.first_choice, early)
    branches, branch_counts = runs(views.first_branch, choices)
    next_layer = np.repeat(np.repeat(layer[: len(early)], choice_counts), branch_counts) + 1
    # At the horizon a view has one choice, which earns the final value. Its rows are added after the others.
    values = np.zeros(len(views.state)) if final is None else np.append(final, 0.0)[views.state]
    ones = np.ones(len(last), np.int64)
    return views._replace(
        first_corner=bounds_of(sizes[original]),
        state=views.state[runs(views.first_corner, original)[0]],
        seen=views.seen[original],
        first_choice=bounds_of(np.append(choice_counts, ones)),
        label=np.append(views.label[choices], ENDED * ones),
        discount=np.append(views.discount[choices], ones),
        row=np.append(views.row[choices], len(views.reward) + views.first_corner[last]),
        first_branch=bounds_of(np.append(branch_counts, 0 * ones)),
        next_view=(layer * count + original).searchsorted(next_layer * count + views.next_view[branches]),
        observation=views.observation[branches],
        reward=np.append(views.reward, values),
        first_entry=np.pad(views.first_entry, (0, len(values)), "edge"),
    )
