"""The upper bound: values at some beliefs, and what convexity says about the others.

A *point* is a belief with a bound on each choice's value. The first points are the corners, where the state is known.
Their bounds give one for any belief, the *informed* bound: the best choice's mean over the states. A belief that holds
a multiple of a point is worth at most that multiple of the point's value, plus the informed bound of what is left.

A choice that has been *expanded* remembers such a point, its *witness*, for each branch. The points and witnesses form
a small MDP, whose sweeps carry an improvement much further than a backup does.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays.runs import bounds_of, owners, places
from mdplang.arrays.views import Views
from mdplang.solvers.beliefs.pools import grown
from mdplang.solvers.beliefs.successors import Successors, propagate
from mdplang.support.native import kernel

NONE = -1
CACHE_BITS = 18


class Points(NamedTuple):
    counts: np.ndarray  # of points and of links
    view: np.ndarray  # for each point
    value: np.ndarray  # for each point: the greatest of its `q`
    ceiling: np.ndarray  # for each point: the mean of the corners' values
    first_state: np.ndarray  # for each point and one past the last
    first_q: np.ndarray  # for each point and one past the last
    state: np.ndarray  # the supports of the beliefs, each with its likeliest state first
    weight: np.ndarray
    q: np.ndarray  # for each choice of each point
    constant: np.ndarray  # for each `q`: the part that does not come from witnesses
    first_link: np.ndarray  # for each `q`: NONE until it is expanded, when it gets a *link* for each branch
    witness: np.ndarray  # for each link: a point, or NONE
    share: np.ndarray  # for each link: the discounted multiple of the witness
    child: np.ndarray  # for each link: the point that a trial made of the branch's belief, or NONE
    key: np.ndarray  # for each point: a hash of the belief
    by_key: np.ndarray  # the last point with some bits of its key
    earlier: np.ndarray  # for each point: the one before it in `Index.newest`

    @classmethod
    def corners(cls, views: Views, top: np.ndarray) -> Points:
        """With `top[view]` as every value."""
        view, count = owners(views.first_corner), len(views.state)
        choices = np.diff(views.first_choice)[view]
        q, no_links = np.repeat(top[view], choices), np.zeros(0, np.int32)
        return cls(
            *(np.array([count, 0]), view, top[view], top[view], np.arange(count + 1), bounds_of(choices)),
            *(places(views.sizes).astype(np.int32), np.ones(count), q, np.zeros(len(q)), np.full(len(q), NONE)),
            *(no_links, np.zeros(0), no_links, np.zeros(count, np.int64)),
            *(np.zeros(1 << CACHE_BITS, np.int32), np.zeros(count, np.int32)),
        )

    def with_room(self, views: Views, more: int) -> Points:
        """For about so many more points."""
        count, links = self.counts
        choices, branches = int(np.diff(views.first_choice).max()), np.diff(views.first_branch)
        size = self.first_state[count] // count
        points = grown(self, ["view", "value", "ceiling", "first_state", "first_q", "key", "earlier"], count, more)
        points = grown(points, ["state", "weight"], self.first_state[count], more * 2 * size + views.sizes.max())
        points = grown(points, ["q", "constant", "first_link"], self.first_q[count], more * choices)
        wanted = int(2 * more * branches.mean() + 2 * choices * branches.max())
        return grown(points, ["witness", "share", "child"], links, wanted)


class Index(NamedTuple):
    """The points that may serve as witnesses, by their likeliest state and then by their promise."""

    first: np.ndarray  # for each corner and one past the last
    point: np.ndarray
    promise: np.ndarray  # the most that the point takes off a belief's ceiling, for each unit of weight on that state
    newest: np.ndarray  # for each corner: the last of the points made since, or NONE

    @classmethod
    def of(cls, views: Views, points: Points, recent: int) -> Index:
        """Of the points before `recent`, one that is nobody's witness has been outdone, and is left out."""
        corners, (count, links) = len(views.state), points.counts
        _find_ceilings(views, points)
        is_used = np.zeros(count + 1, bool)
        is_used[points.witness[:links]] = is_used[recent:] = True
        gain = points.ceiling[:count] - points.value[:count]
        point = np.flatnonzero(is_used[:count] & (gain > 0))
        likeliest = points.first_state[point]
        corner = views.first_corner[points.view[point]] + points.state[likeliest]
        promise = gain[point] / points.weight[likeliest]
        order = np.argsort(corner - 0.5 * promise / promise.max(initial=1e-300))
        first = bounds_of(np.bincount(corner, minlength=corners))
        return cls(first, point[order], promise[order], np.full(corners, NONE))


@kernel
def _find_ceilings(views: Views, points: Points) -> None:
    for point in range(points.counts[0]):
        points.ceiling[point] = ceiling_of(views, points, point)


def ceiling_of(views: Views, points: Points, point: int) -> float:
    corner, mean = views.first_corner[points.view[point]], 0.0
    for place in range(points.first_state[point], points.first_state[point + 1]):
        mean += points.weight[place] * points.value[corner + points.state[place]]
    return mean


def add_informed(
    views: Views, points: Points, view: int, state: int, weight: float, choices: int, sums: np.ndarray
) -> None:
    first = points.first_q[views.first_corner[view]] + state * choices
    for choice in range(choices):
        sums[choice] += weight * points.q[first + choice]


def multiple_in(points: Points, point: int, after: Successors, branch: int, least: float) -> float:
    """The greatest multiple of a point that a branch's belief holds; 0 unless that is more than `least`."""
    held = math.inf
    first, last = points.first_state[point], points.first_state[point + 1]
    for place in range(first, last):
        if after.weight[branch, points.state[place]] <= least * points.weight[place]:
            return 0.0
    for place in range(first, last):
        held = min(held, after.weight[branch, points.state[place]] / points.weight[place])
    return held


def _better(points: Points, point: int, after: Successors, branch: int, best: int, gain: float) -> tuple[int, float]:
    """The point, and what it takes off the belief's ceiling, if that is more than `best` does."""
    own = points.ceiling[point] - points.value[point]
    if own * after.mass[branch] > gain:
        held = multiple_in(points, point, after, branch, gain / own)
        if held > 0.0:
            return point, held * own
    return best, gain


def _find_witness(
    views: Views, points: Points, index: Index, view: int, after: Successors, branch: int, link: int, search: bool
) -> tuple[int, int]:
    """The best point by the sawtooth rule, and the work done."""
    corners = views.first_corner[view]
    if after.size[branch] == 1:
        return corners + after.support[branch, 0], 1
    best, gain, tried = NONE, 0.0, 0
    for point in points.witness[link], points.child[link]:
        if point != NONE:
            best, gain = _better(points, point, after, branch, best, gain)
    for place in range(after.size[branch] if search else 0):
        state = after.support[branch, place]
        weight, point = after.weight[branch, state], index.newest[corners + state]
        for listed in range(index.first[corners + state], index.first[corners + state + 1]):
            if weight * index.promise[listed] <= gain:
                break
            best, gain = _better(points, index.point[listed], after, branch, best, gain)
            tried += 1
        while point != NONE:
            best, gain = _better(points, point, after, branch, best, gain)
            point, tried = points.earlier[point], tried + 1
    return best, 12 * tried


class Scratch(NamedTuple):
    after: Successors
    bound: np.ndarray  # for each branch: the upper bound of its belief
    sums: np.ndarray  # for each choice
    rest: np.ndarray  # for each choice

    @classmethod
    def room_for(cls, views: Views) -> Scratch:
        after, choices = Successors.room_for(views), int(np.diff(views.first_choice).max())
        return cls(after, np.zeros(len(after.mass)), np.zeros(choices), np.zeros(choices))


def back_up(views: Views, points: Points, index: Index, scratch: Scratch, point: int, at: int, search: bool) -> int:
    """Lowers `q[at]`, one of the point's, and returns the work done. It keeps a witness until one does better."""
    after, sums, rest = scratch.after, scratch.sums, scratch.rest
    choice = views.first_choice[points.view[point]] + at - points.first_q[point]
    first, last = points.first_state[point], points.first_state[point + 1]
    constant, work = propagate(views, choice, points.state[first:last], points.weight[first:last], after)
    discount, linked = views.discount[choice], 0.0
    for branch in range(after.branches[0]):
        view, link = views.next_view[views.first_branch[choice] + branch], points.first_link[at] + branch
        choices = views.first_choice[view + 1] - views.first_choice[view]
        scratch.bound[branch] = 0.0
        if after.size[branch] == 0:
            continue
        sums_of_belief(views, points, view, after, branch, sums)
        bound = greatest(sums, choices)
        unexplained, effort = bound, after.size[branch] * (2 + choices)
        if points.first_link[at] != NONE:
            old = points.witness[link]
            new, tried = _find_witness(views, points, index, view, after, branch, link, search)
            work, points.witness[link], points.share[link] = work + tried + 2 * effort, NONE, 0.0
            for attempt in range(1 if new == old else 2):
                witness = old if attempt else new
                if witness != NONE:
                    held = multiple_in(points, witness, after, branch, 0.0)
                    for other in range(choices):
                        rest[other] = sums[other]
                    for place in range(points.first_state[witness], points.first_state[witness + 1]):
                        taken = -held * points.weight[place]
                        add_informed(views, points, view, points.state[place], taken, choices, rest)
                    left = greatest(rest, choices)
                    total = left + held * points.value[witness]
                    if total < bound or (attempt == 0 and after.size[branch] == 1):
                        bound, unexplained = total, left
                        points.witness[link], points.share[link] = witness, discount * held
        scratch.bound[branch] = bound
        constant += discount * unexplained
        linked += discount * (bound - unexplained)
        work += effort
    points.constant[at] = constant
    points.q[at] = min(points.q[at], constant + linked)
    return work


def sums_of_belief(views: Views, points: Points, view: int, after: Successors, branch: int, sums: np.ndarray) -> None:
    """The informed bound of each choice."""
    choices = views.first_choice[view + 1] - views.first_choice[view]
    for choice in range(choices):
        sums[choice] = 0.0
    for place in range(after.size[branch]):
        state = after.support[branch, place]
        add_informed(views, points, view, state, after.weight[branch, state], choices, sums)


def greatest(numbers: np.ndarray, count: int) -> float:
    best = numbers[0]
    for place in range(1, count):
        best = max(best, numbers[place])
    return best


def best_q(points: Points, point: int) -> int:
    """Finds the point's value, and returns where in `q` it is."""
    best = points.first_q[point]
    for at in range(best + 1, points.first_q[point + 1]):
        if points.q[at] > points.q[best]:
            best = at
    points.value[point] = points.q[best]
    return best


@kernel
def sweep_seen(views: Views, points: Points, enough: float, budget: int) -> tuple[float, int]:
    """Value iteration on the corners as if every state were seen. Returns the last change, and the work done."""
    change, work = math.inf, 0
    while change > enough and work < budget:
        change = 0.0
        for corner in reversed(range(len(views.state))):
            before, offset = points.value[corner], views.first_choice[points.view[corner]] - points.first_q[corner]
            for at in range(points.first_q[corner], points.first_q[corner + 1]):
                row, first, later = views.row[offset + at] + points.state[corner], views.first_branch[offset + at], 0.0
                for entry in range(views.first_entry[row], views.first_entry[row + 1]):
                    corners = views.first_corner[views.next_view[first + views.branch[entry]]]
                    later += views.probability[entry] * points.value[corners + views.target[entry]]
                points.q[at] = min(points.q[at], views.reward[row] + views.discount[offset + at] * later)
                work += 4 + views.first_entry[row + 1] - views.first_entry[row]
            best_q(points, corner)
            change = max(change, before - points.value[corner])
    return change, work


@kernel
def refresh(views: Views, points: Points, index: Index, scratch: Scratch, first: int, last: int) -> tuple[float, int]:
    """Backs up some points' best choices, with no search for witnesses. Returns the greatest change, and the work done.

    On corners with no witnesses this is a sweep towards Hauskrecht's fast informed bound.
    """
    change, work = 0.0, 0
    for point in reversed(range(first, last)):
        for at in range(points.first_q[point], points.first_q[point + 1]):
            if point < len(views.state) or (points.first_link[at] != NONE and points.q[at] >= points.value[point]):
                before = points.q[at]
                work += back_up(views, points, index, scratch, point, at, False)
                change = max(change, before - points.q[at])
        best_q(points, point)
    return change, work


@kernel
def sweep(views: Views, points: Points, enough: float, budget: int) -> int:
    """Value iteration on the MDP of the witnesses, until no value falls by `enough`. Returns the work done."""
    change, work = math.inf, 0
    while change > enough and work < budget:
        change = 0.0
        for point in reversed(range(points.counts[0])):
            before, offset = points.value[point], views.first_choice[points.view[point]] - points.first_q[point]
            best = -math.inf
            for at in range(points.first_q[point], points.first_q[point + 1]):
                first = points.first_link[at]
                if first != NONE and points.q[at] > best:
                    total = points.constant[at]
                    branches = views.first_branch[offset + at + 1] - views.first_branch[offset + at]
                    for link in range(first, first + branches):
                        total += points.share[link] * points.value[max(points.witness[link], 0)]
                    points.q[at] = min(points.q[at], total)
                    work += 2 * branches
                best = max(best, points.q[at])
                work += 4
            points.value[point] = best
            change = max(change, before - best)
    return work
