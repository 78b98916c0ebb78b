"""Whole controllers: the first ones, which look at nothing; closing one into loops; and taking one out."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mdplang.arrays.runs import bounds_of, runs
from mdplang.arrays.views import Views
from mdplang.solvers.beliefs.points import Points
from mdplang.solvers.beliefs.vectors import Nodes, Table, Workspace, append_node, earned, look_ahead
from mdplang.solvers.proofs.beliefs import Plan
from mdplang.support.native import kernel

MOST_BLIND = 16
BLOCK = 5  # sweeps between two looks at how the values move


def blind(views: Views) -> Nodes:
    """For each of the first few choices, a controller that always takes it. Their values are still to be found.

    Node `v` belongs to view `v`.
    """
    choices, count = np.diff(views.first_choice), len(views.seen)
    kind, view = np.divmod(np.arange(min(choices.max(), MOST_BLIND) * count), count)
    choice = views.first_choice[view] + kind % choices[view]
    branches, lengths = runs(views.first_branch, choice)
    successor = (np.repeat(kind, lengths) * count + views.next_view[branches]).astype(np.int32)
    first_value, never = bounds_of(views.sizes[view]), np.full(len(view), -1)
    value = np.zeros(first_value[-1])
    return Nodes(
        np.array([len(view)]), view, choice, never, 0 * view, first_value, bounds_of(lengths), value, successor
    )


def evaluate(
    views: Views, nodes: Nodes, first: int, steps: float, enough: float, budget: float, must_stop: Callable[[], bool]
) -> None:
    """Gives the nodes from `first` on values that they earn, sweeping until none moves by more than `enough`.

    With a discount near 1 the values soon move in one direction, ever more slowly. They then jump to where that ends.
    """
    values = nodes.value[nodes.first_value[first] : nodes.first_value[nodes.length[0]]]
    rise, fall, each = sweep_nodes(views, nodes, first, enough, 0)
    spent, earlier = each, None
    while max(rise, fall) > enough and spent < budget and not must_stop():
        move = -values
        rise, fall, work = sweep_nodes(views, nodes, first, enough, (BLOCK - 1) * each)
        move += values
        spent += work
        can_settle = max(rise, fall) > enough > 0 and spent + 3 * BLOCK * each < budget
        if can_settle and earlier is not None and (ratio := _common_ratio(earlier, move)):
            values += move * min(ratio / (1 - ratio), steps / BLOCK)
            rise, fall, work = sweep_nodes(views, nodes, first, enough, (BLOCK - 1) * each)
            spent, earlier = spent + work, None
        else:
            earlier = move
    if fall > 0:  # then the values may be too high, by this much for each step
        values -= fall * steps
        sweep_nodes(views, nodes, first, 0.0, 0)


def _common_ratio(earlier: np.ndarray, later: np.ndarray) -> float | None:
    """The number in (0, 1) by which one move gives the next, if there is one."""
    if not (size := np.abs(earlier).max()):
        return None
    earlier, later = earlier / size, later / size
    ratio = float((earlier * later).sum() / (earlier * earlier).sum())
    return ratio if 0 < ratio < 1 and np.abs(later - ratio * earlier).max() < 0.5 * (1 - ratio) else None


@kernel
def sweep_nodes(views: Views, nodes: Nodes, first: int, enough: float, budget: int) -> tuple[float, float, int]:
    """Evaluates the nodes from `first` on. Returns the last sweep's greatest rise and fall, and the work done."""
    rise, fall, work = math.inf, math.inf, 0
    while max(rise, fall) > enough and work <= budget:
        rise = fall = 0.0
        for node in reversed(range(first, nodes.length[0])):
            begin, row = nodes.first_value[node], views.row[nodes.choice[node]]
            size = nodes.first_value[node + 1] - begin
            for state in range(size):
                value = earned(views, nodes, node, state)
                rise, fall = (
                    max(rise, value - nodes.value[begin + state]),
                    max(fall, nodes.value[begin + state] - value),
                )
                nodes.value[begin + state] = value
            work += 10 + 4 * size + views.first_entry[row + size] - views.first_entry[row]
    return rise, fall, work


@kernel
def close(
    views: Views,
    points: Points,
    nodes: Nodes,
    table: Table,
    space: Workspace,
    scores: np.ndarray,
    copy_of: np.ndarray,
    root: int,
    round: int,
    budget: int,
) -> int:
    """Copies the nodes that the root leads to, giving each the successors that are best today at its own belief.

    A backup only points to older nodes, so this is what makes loops. The root's copy is the first new node. What does
    not fit in the room or the budget stays as it is. Returns the work done.
    """
    node, work = nodes.length[0], 0
    _copy(views, nodes, copy_of, root, round)
    while node < nodes.length[0] and work < budget:
        first, origin = nodes.first_successor[node], nodes.origin[node]
        if origin >= 0:
            work += look_ahead(views, points, table, space, scores, origin, nodes.choice[node], 0, 0.0)[1]
        for branch in range(nodes.first_successor[node + 1] - first):
            successor = space.picked[0, branch] if origin >= 0 else nodes.successor[first + branch]
            nodes.successor[first + branch] = _copy(views, nodes, copy_of, successor, round)
        node += 1
    return work


def _copy(views: Views, nodes: Nodes, copy_of: np.ndarray, old: int, round: int) -> int:
    if copy_of[old] == 0:
        new = append_node(views, nodes, nodes.view[old], nodes.choice[old], nodes.origin[old], round)
        if new < 0:
            return old
        copy_of[old] = new
        for place in range(nodes.first_value[old + 1] - nodes.first_value[old]):
            nodes.value[nodes.first_value[new] + place] = nodes.value[nodes.first_value[old] + place]
        for place in range(nodes.first_successor[old + 1] - nodes.first_successor[old]):
            nodes.successor[nodes.first_successor[new] + place] = nodes.successor[nodes.first_successor[old] + place]
    return copy_of[old]


def plan_from(nodes: Nodes, root: int) -> Plan:
    """The nodes that the root leads to, numbered from it."""
    order, number = np.full(nodes.length[0], root), np.full(nodes.length[0], -1, np.int32)
    order = order[: _visit(nodes, order, number)]
    successors, lengths = runs(nodes.first_successor, order)
    return Plan(
        nodes.choice[order],
        bounds_of(lengths),
        number[nodes.successor[successors]],
        nodes.first_value[order],
        nodes.value,
    )


@kernel
def _visit(nodes: Nodes, order: np.ndarray, number: np.ndarray) -> int:
    done, count, number[order[0]] = 0, 1, 0
    while done < count:
        for successor in nodes.successor[nodes.first_successor[order[done]] : nodes.first_successor[order[done] + 1]]:
            if number[successor] < 0:
                order[count], number[successor], count = successor, count, count + 1
        done += 1
    return count
