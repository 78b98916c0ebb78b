"""Walks from the start to the beliefs where the two bounds differ most, as in Smith and Simmons's HSVI."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays.views import Views
from mdplang.solvers.beliefs.points import NONE, Index, Points, Scratch, add_informed, back_up, best_q, ceiling_of
from mdplang.solvers.beliefs.pools import random
from mdplang.solvers.beliefs.successors import propagate
from mdplang.solvers.beliefs.vectors import Nodes, Table, best_node
from mdplang.support.native import kernel


class Aim(NamedTuple):
    gap: float  # a trial ends where the gap, discounted to its start, is less
    negligible: float  # a probability that a new point may drop
    round: int
    budget: int
    from_corners: float  # the share of the work for trials that start at a corner


@kernel
def run_trials(
    views: Views,
    points: Points,
    index: Index,
    scratch: Scratch,
    nodes: Nodes,
    table: Table,
    scores: np.ndarray,
    aim: Aim,
    seed: np.ndarray,
    path: np.ndarray,
    visited: np.ndarray,
) -> tuple[int, int]:
    """Lowers the upper bound, down each trial and up again. Returns how many points were `visited`, and the work."""
    count, work, corner_work, start, next_corner = 0, 0, 0, 0, 0
    while work < aim.budget and count + len(path) <= len(visited) and _has_room(points, scratch):
        start = next_corner if corner_work < aim.from_corners * work else 0
        depth, is_descending, gap, began = 0, True, aim.gap * (1 + random(seed)), work
        path[0] = start
        while depth >= 0:
            point = path[depth]
            at, effort = _improve(views, points, index, scratch, point, is_descending)
            work += effort
            if is_descending and depth + 1 < len(path) and work < 2 * aim.budget and _has_room(points, scratch):
                choice = views.first_choice[points.view[point]] + at - points.first_q[point]
                gap /= max(views.discount[choice], 1e-9)
                branch, effort = _draw_branch(views, scratch, nodes, table, scores, choice, gap, aim, seed)
                work += effort
                if branch != NONE:
                    view = views.next_view[views.first_branch[choice] + branch]
                    depth += 1
                    path[depth] = _point_of(views, points, index, scratch, view, branch, aim.negligible)
                    points.child[points.first_link[at] + branch] = path[depth]
                    if random(seed) * depth < 1:
                        next_corner = _draw_corner(views, points, path[depth], seed)
                    continue
            visited[count] = point
            count, depth, is_descending = count + 1, depth - 1, False
        corner_work += work - began if start else 0
    return count, work


@kernel
def run_rehearsals(
    views: Views,
    points: Points,
    index: Index,
    scratch: Scratch,
    nodes: Nodes,
    table: Table,
    scores: np.ndarray,
    aim: Aim,
    seed: np.ndarray,
    path: np.ndarray,
    visited: np.ndarray,
) -> tuple[int, int]:
    """Finds points for the lower bound alone, by simulating runs. Returns how many were `visited`, and the work.

    A run mixes the actions of the best node with those that are best in the true state, as in Shani's FSVI. It finds a
    distant reward long before the upper bound would lead there.
    """
    count, work, after = 0, 0, scratch.after
    while count + len(path) <= len(visited) and work < aim.budget and _has_room(points, scratch):
        depth, state, node, gap, peeking = 0, 0, NONE, aim.gap, random(seed)
        path[0] = 0
        while depth + 1 < len(path) and _has_room(points, scratch):
            point = path[depth]
            view, first, last = points.view[point], points.first_state[point], points.first_state[point + 1]
            if node == NONE or random(seed) < peeking:
                corner = views.first_corner[view] + state
                choice = views.first_choice[view] + best_q(points, corner) - points.first_q[corner]
            else:
                choice = nodes.choice[node]
            entry = _draw_entry(views, views.row[choice] + state, seed)
            work += propagate(views, choice, points.state[first:last], points.weight[first:last], after)[1]
            if entry == NONE or after.size[views.branch[entry]] == 0:
                break
            branch, state = views.branch[entry], views.target[entry]
            view, gap = views.next_view[views.first_branch[choice] + branch], gap / max(views.discount[choice], 1e-9)
            node, lower, effort = best_node(table, table.frozen[view], view, after, branch, aim.negligible, scores)
            depth, work = depth + 1, work + effort
            path[depth] = _point_of(views, points, index, scratch, view, branch, aim.negligible)
            if points.value[path[depth]] - lower / after.mass[branch] < gap:
                break
        for place in range(depth + 1):
            visited[count + place] = path[depth - place]
        count += depth + 1
    return count, work


def _draw_entry(views: Views, row: int, seed: np.ndarray) -> int:
    """NONE if the run ends."""
    left = random(seed)
    for entry in range(views.first_entry[row], views.first_entry[row + 1]):
        left -= views.probability[entry]
        if left <= 0.0:
            return entry
    return NONE


def _has_room(points: Points, scratch: Scratch) -> bool:
    count, (branches, size), choices = points.counts[0], scratch.after.weight.shape, len(scratch.sums)
    return (
        count + 2 < len(points.view)
        and points.first_state[count] + size <= len(points.state)
        and points.first_q[count] + choices <= len(points.q)
        and points.counts[1] + choices * branches <= len(points.witness)
    )


def _improve(
    views: Views, points: Points, index: Index, scratch: Scratch, point: int, is_descending: bool
) -> tuple[int, int]:
    """Backs up the best choice until it stays the best. Returns its place in `q`, and the work done.

    On the way down, the scratch is left with that choice's successors.
    """
    done, last, work = 0, NONE, 0
    while True:
        at = best_q(points, point)
        bit = 1 << (at - points.first_q[point]) % 62
        if at == last or (done & bit and not is_descending):
            return at, work
        search = is_descending and not done & bit
        if points.first_link[at] == NONE:
            choice = views.first_choice[points.view[point]] + at - points.first_q[point]
            first, branches = points.counts[1], views.first_branch[choice + 1] - views.first_branch[choice]
            if first + branches > len(points.witness):
                return at, work
            for link in range(first, first + branches):
                points.witness[link] = points.child[link] = NONE
            points.first_link[at], points.counts[1], search = first, first + branches, True
        work += back_up(views, points, index, scratch, point, at, search)
        done, last = done | bit, at


def _draw_branch(
    views: Views,
    scratch: Scratch,
    nodes: Nodes,
    table: Table,
    scores: np.ndarray,
    choice: int,
    gap: float,
    aim: Aim,
    seed: np.ndarray,
) -> tuple[int, int]:
    """A branch, with a chance in proportion to its part of the gap beyond `gap`; and the work done.

    Looking up the lower bound is costly, so only a few branches are tried, drawn by their probability.
    """
    after, drawn, total, work, untried = scratch.after, NONE, 0.0, 0, 0.0
    for branch in range(after.branches[0]):
        untried += after.mass[branch]
    for attempt in range(after.branches[0]):
        if attempt >= 3 and drawn != NONE:
            break
        branch, left = NONE, random(seed) * untried
        for other in range(after.branches[0]):
            if after.mass[other] > 0.0 and scratch.bound[other] > -math.inf and left >= 0.0:
                branch, left = other, left - after.mass[other]
        if branch == NONE:
            break
        view = views.next_view[views.first_branch[choice] + branch]
        node, lower, effort = best_node(table, table.frozen[view], view, after, branch, aim.negligible, scores)
        nodes.used[node] = aim.round
        excess = scratch.bound[branch] - lower - gap * after.mass[branch]
        scratch.bound[branch], untried, work = -math.inf, max(untried - after.mass[branch], 0.0), work + effort
        if excess > 0.0:
            total += excess
            if random(seed) * total <= excess:
                drawn = branch
    return drawn, work


def _draw_corner(views: Views, points: Points, point: int, seed: np.ndarray) -> int:
    place, left = points.first_state[point], random(seed)
    while place + 1 < points.first_state[point + 1] and left > points.weight[place]:
        place, left = place + 1, left - points.weight[place]
    return views.first_corner[points.view[point]] + points.state[place]


def _scrambled(number: int) -> int:
    """Below 2**31, and with no simple relation among its values, which would give two beliefs one mean."""
    for _ in range(3):
        number = ((number ^ number >> 13) + 1) * 1103515245 % 2147483647
    return number


def _point_of(
    views: Views, points: Points, index: Index, scratch: Scratch, view: int, branch: int, negligible: float
) -> int:
    """The point for a branch's belief, which is made if it is new."""
    after, point = scratch.after, points.counts[0]
    first = last = points.first_state[point]
    mass, least, fingerprint = 0.0, negligible * after.mass[branch] / after.size[branch], 0.0
    for place in range(after.size[branch]):
        state = after.support[branch, place]
        weight = after.weight[branch, state]
        if weight >= least:
            points.state[last], points.weight[last] = state, weight
            if weight > points.weight[first]:
                points.state[last], points.weight[last] = points.state[first], points.weight[first]
                points.state[first], points.weight[first] = state, weight
            mass, last, fingerprint = mass + weight, last + 1, fingerprint + weight * _scrambled(state)
    corner = views.first_corner[view] + points.state[first]
    if last == first + 1:
        return corner
    key = int(fingerprint / mass * 1024 + 0.37) + 7919 * view
    known = points.by_key[key % len(points.by_key)]
    if known and points.key[known] == key and points.view[known] == view:
        return known

    choices = views.first_choice[view + 1] - views.first_choice[view]
    points.view[point], points.key[point], points.by_key[key % len(points.by_key)] = view, key, point
    points.first_state[point + 1], points.first_q[point + 1] = last, points.first_q[point] + choices
    q = points.q[points.first_q[point] : points.first_q[point + 1]]
    for choice in range(choices):
        q[choice], points.first_link[points.first_q[point] + choice] = 0.0, NONE
    for place in range(first, last):
        points.weight[place] /= mass
        add_informed(views, points, view, points.state[place], points.weight[place], choices, q)
    best_q(points, point)
    points.ceiling[point] = ceiling_of(views, points, point)
    points.earlier[point], index.newest[corner] = index.newest[corner], point
    points.counts[0] = point + 1
    return point
