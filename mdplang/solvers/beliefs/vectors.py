"""The lower bound: alpha vectors, each of which is what a node of a controller earns from each state of its view.

A node keeps the successors that it was backed up from, so it earns its vector even after they have left the *table*,
which holds only the nodes that were lately the best at some belief.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.arrays.runs import bounds_of
from mdplang.arrays.views import Views
from mdplang.solvers.beliefs.points import Points
from mdplang.solvers.beliefs.pools import grown
from mdplang.solvers.beliefs.successors import Successors, propagate
from mdplang.support.native import kernel, require_memory


class Nodes(NamedTuple):
    length: np.ndarray  # one number: how many there are
    view: np.ndarray  # for each node
    choice: np.ndarray  # for each node
    origin: np.ndarray  # for each node: the point that it was made for, or -1
    used: np.ndarray  # for each node: the last round in which it was the best
    first_value: np.ndarray  # for each node and one past the last
    first_successor: np.ndarray  # for each node and one past the last
    value: np.ndarray
    successor: np.ndarray  # a node for each branch

    def with_room(self, views: Views, more: int) -> Nodes:
        count, branches = self.length[0], np.diff(views.first_branch)
        nodes = grown(self, self._fields[1:7], count, more + 1)
        size = self.first_value[count] // count + 1
        nodes = grown(nodes, ["value"], self.first_value[count], more * size + views.sizes.max())
        return grown(nodes, ["successor"], self.first_successor[count], int(more * branches.mean() + branches.max()))


class Table(NamedTuple):
    """A matrix for each view, with a row for each state and a column for each node, so that rows add up as vectors."""

    first_column: np.ndarray  # for each view and one past the last
    first_cell: np.ndarray  # for each view
    frozen: np.ndarray  # for each view: the columns that it had when the round began, which is all that trials read
    filled: np.ndarray  # for each view: the columns that it has now
    node: np.ndarray  # for each column
    cell: np.ndarray

    @classmethod
    def of(cls, views: Views, nodes: Nodes, since: int, spare: int) -> Table:
        """With the nodes used since some round, and `spare` more columns shared among the views."""
        active = np.flatnonzero(nodes.used[: nodes.length[0]] >= since)
        counts = np.bincount(nodes.view[active], minlength=len(views.seen))
        widths = (counts + 2 + np.minimum(spare, 2 * counts) + 7) // 8 * 8
        columns, cells = bounds_of(widths), bounds_of(widths * views.sizes)
        require_memory(8 * cells[-1], "the alpha vectors")
        table = cls(columns, cells, counts, 0 * counts, np.zeros(columns[-1], np.int64), np.empty(cells[-1]))
        _fill(table, nodes, active)
        return table

    def scores(self) -> np.ndarray:
        """Room for `best_node` to work in."""
        return np.empty(np.diff(self.first_column).max())


@kernel
def _fill(table: Table, nodes: Nodes, active: np.ndarray) -> None:
    for node in active:
        _enter(table, nodes, node)


def _enter(table: Table, nodes: Nodes, node: int) -> None:
    view = nodes.view[node]
    column, width = table.filled[view], table.first_column[view + 1] - table.first_column[view]
    if column < width:
        for state in range(nodes.first_value[node + 1] - nodes.first_value[node]):
            table.cell[table.first_cell[view] + state * width + column] = nodes.value[nodes.first_value[node] + state]
        table.node[table.first_column[view] + column] = node
        table.filled[view] = column + 1


def best_node(
    table: Table, columns: int, view: int, after: Successors, branch: int, negligible: float, scores: np.ndarray
) -> tuple[int, float, int]:
    """The best of a view's first nodes at a branch's belief, its value there, and the work done."""
    base, width = table.first_cell[view], table.first_column[view + 1] - table.first_column[view]
    count, cell = after.size[branch], table.cell
    for column in range(columns):
        scores[column] = 0.0
    least, passes, waiting = negligible * after.mass[branch] / count, 1, 0
    a = b = c = d = base  # four rows are added in one pass, which saves loading and storing the scores
    p = q = r = s = 0.0
    for place in range(count):
        state = after.support[branch, place]
        if after.weight[branch, state] >= least:
            a, b, c, d, p, q, r, s = base + state * width, a, b, c, after.weight[branch, state], p, q, r
            waiting += 1
        if waiting == 4 or (waiting > 0 and place + 1 == count):
            for column in range(columns):
                scores[column] += (
                    p * cell[a + column] + q * cell[b + column] + (r * cell[c + column] + s * cell[d + column])
                )
            p = q = r = s = 0.0
            passes, waiting = passes + 1, 0
    best, top = 0, scores[0]
    for column in range(1, columns):
        if scores[column] > top:
            best, top = column, scores[column]
    value = 0.0
    for place in range(count):
        state = after.support[branch, place]
        value += after.weight[branch, state] * cell[base + state * width + best]
    return table.node[table.first_column[view] + best], value, 20 + 3 * count + columns * passes // 2


def earned(views: Views, nodes: Nodes, node: int, state: int) -> float:
    """What a node earns from one state, if its successors earn their vectors."""
    choice, first, later = nodes.choice[node], nodes.first_successor[node], 0.0
    row = views.row[choice] + state
    for entry in range(views.first_entry[row], views.first_entry[row + 1]):
        successor = nodes.successor[first + views.branch[entry]]
        later += views.probability[entry] * nodes.value[nodes.first_value[successor] + views.target[entry]]
    return views.reward[row] + views.discount[choice] * later


def append_node(views: Views, nodes: Nodes, view: int, choice: int, origin: int, round: int) -> int:
    """A new node, whose values and successors are still to be set; -1 if there is no room."""
    node = nodes.length[0]
    values = nodes.first_value[node] + views.first_corner[view + 1] - views.first_corner[view]
    successors = nodes.first_successor[node] + views.first_branch[choice + 1] - views.first_branch[choice]
    if node + 1 >= len(nodes.view) or values > len(nodes.value) or successors > len(nodes.successor):
        return -1
    nodes.view[node], nodes.choice[node], nodes.origin[node], nodes.used[node] = view, choice, origin, round
    nodes.first_value[node + 1], nodes.first_successor[node + 1], nodes.length[0] = values, successors, node + 1
    return node


class Workspace(NamedTuple):
    after: Successors
    picked: np.ndarray  # two rows of a node for each branch
    usual: np.ndarray  # for each of the model's branches: the last node that was picked for it

    @classmethod
    def room_for(cls, views: Views, usual: np.ndarray) -> Workspace:
        after = Successors.room_for(views)
        return cls(after, np.zeros((2, len(after.mass)), np.int64), usual)


def look_ahead(
    views: Views,
    points: Points,
    table: Table,
    space: Workspace,
    scores: np.ndarray,
    point: int,
    choice: int,
    side: int,
    negligible: float,
) -> tuple[float, int]:
    """Picks the best successors for a choice at a point, into `picked[side]`. Returns its value, and the work done."""
    first, last, after = points.first_state[point], points.first_state[point + 1], space.after
    value, work = propagate(views, choice, points.state[first:last], points.weight[first:last], after)
    for branch in range(after.branches[0]):
        own = views.first_branch[choice] + branch
        if after.size[branch] > 0:
            view = views.next_view[own]
            node, later, effort = best_node(table, table.filled[view], view, after, branch, negligible, scores)
            space.usual[own], value, work = node, value + views.discount[choice] * later, work + effort
        space.picked[side, branch] = space.usual[own]
    return value, work


@kernel
def back_up_points(
    views: Views,
    points: Points,
    q: np.ndarray,
    nodes: Nodes,
    table: Table,
    space: Workspace,
    scores: np.ndarray,
    visited: np.ndarray,
    enough: float,
    negligible: float,
    round: int,
    budget: int,
) -> tuple[int, int]:
    """Adds a node for each point where one gains `enough`. Returns how many points were done, and the work.

    A choice is skipped if its upper bound, in `q`, shows that it cannot gain.
    """
    work, after = 0, space.after
    for done in range(len(visited)):
        point = visited[done]
        view, first_q = points.view[point], points.first_q[point]
        if work > budget:
            return done, work
        _load(points, point, after)
        node, best, effort = best_node(table, table.filled[view], view, after, 0, negligible, scores)
        best, chosen, side, work = best + enough, -1, 0, work + effort
        choices, likeliest = points.first_q[point + 1] - first_q, 0
        for place in range(choices):
            likeliest = place if q[first_q + place] > q[first_q + likeliest] else likeliest
        for turn in range(choices):
            place = (likeliest + turn) % choices
            if q[first_q + place] > best:
                choice = views.first_choice[view] + place
                value, effort = look_ahead(views, points, table, space, scores, point, choice, side, negligible)
                work += effort
                if value > best:
                    best, chosen, side = value, choice, 1 - side
        if chosen < 0:
            nodes.used[node] = round
            continue
        node = append_node(views, nodes, view, chosen, point, round)
        if node < 0:
            return done, work
        for branch in range(nodes.first_successor[node + 1] - nodes.first_successor[node]):
            nodes.successor[nodes.first_successor[node] + branch] = space.picked[1 - side, branch]
        size = nodes.first_value[node + 1] - nodes.first_value[node]
        for state in range(size):
            nodes.value[nodes.first_value[node] + state] = earned(views, nodes, node, state)
        work += 8 * size + views.first_entry[views.row[chosen] + size] - views.first_entry[views.row[chosen]]
        _enter(table, nodes, node)
    return len(visited), work


def _load(points: Points, point: int, after: Successors) -> None:
    """Makes a point's own belief the first of the successors."""
    for place in range(after.size[0]):
        after.weight[0, after.support[0, place]] = 0.0
    first = points.first_state[point]
    after.size[0], after.mass[0] = points.first_state[point + 1] - first, 1.0
    after.branches[0] = max(after.branches[0], 1)
    for place in range(after.size[0]):
        after.support[0, place] = points.state[first + place]
        after.weight[0, points.state[first + place]] = points.weight[first + place]
