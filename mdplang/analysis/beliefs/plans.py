"""A policy as a graph in the model's names, which can be printed, stored, and laid on a model again."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdplang.analysis.beliefs.tracking import sight_name
from mdplang.arrays import ENDED
from mdplang.arrays.hidden import HiddenModel
from mdplang.arrays.runs import bounds_of, owners, runs
from mdplang.arrays.views import Views
from mdplang.solvers.proofs.beliefs import Plan
from mdplang.support.diagnostics import ModelError

LOST = -1  # in place of a node: the graph does not say what to do
MOST_MERGED, MOST_FOLLOWED = 2000, 1_000_000  # nodes, and their entries, in a plan that is worth tidying


class Node(NamedTuple):
    """Node 0 comes before the start, and has no action. A sight that ends the run leads to no node."""

    action: str | None
    next: dict[str, int]  # by the name of what is seen

    def by_successor(self) -> dict[int, list[str]]:
        sights: dict[int, list[str]] = {}
        for sight, successor in self.next.items():
            sights.setdefault(successor, []).append(sight)
        return sights


class Naming:
    def __init__(self, model: HiddenModel, views: Views) -> None:
        self.model, self.views = model, views
        self.view_of_choice = owners(views.first_choice)

    @cached_property
    def sights(self) -> list[str]:
        """For each branch."""
        model, views = self.model, self.views
        keys = views.seen[views.next_view] * len(model.observations) + views.observation
        _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
        states = views.state[views.first_corner[views.next_view[examples]]]
        names = [sight_name(model, *pair) for pair in zip(states, views.observation[examples], strict=True)]
        return [names[kind] for kind in kinds.tolist()]

    def nodes(self, plan: Plan, edges: np.ndarray | None = None) -> list[Node]:
        """Those that node 0 leads to, by all the edges or by the marked ones."""
        views, order, numbers, nodes = self.views, [0], {0: 0}, []
        labels, branches = views.label[plan.choice], runs(views.first_branch, plan.choice)[0].tolist()
        is_kept = ((labels[plan.successor] != ENDED) & (True if edges is None else edges)).tolist()
        first, successors = plan.first_successor.tolist(), plan.successor.tolist()
        for node in order:  # which grows
            following = {}
            for edge in filter(is_kept.__getitem__, range(first[node], first[node + 1])):
                if (successor := successors[edge]) not in numbers:
                    numbers[successor] = len(order)
                    order.append(successor)
                following[self.sights[branches[edge]]] = numbers[successor]
            nodes.append(Node(str(self.model.labels[labels[node]]) if node else None, following))
        return nodes

    def smallest(self, plan: Plan) -> list[Node] | None:
        """Without the edges that no run takes, and with equal nodes as one. None if the plan is large."""
        views, rows = self.views, self.views.row[plan.choice]
        entries = views.first_entry[rows + views.sizes[self.view_of_choice[plan.choice]]] - views.first_entry[rows]
        if len(rows) > MOST_MERGED or entries.sum() > MOST_FOLLOWED:
            return None
        return _merged(self.nodes(plan, self.taken(plan)))

    def taken(self, plan: Plan) -> np.ndarray:
        """For each edge, whether a run can take it. It follows each node together with the true state."""
        views = self.views
        first_pair = bounds_of(views.sizes[self.view_of_choice[plan.choice]])
        is_taken, is_reached = np.zeros(len(plan.successor), bool), np.zeros(first_pair[-1], bool)
        waiting = np.zeros(1, np.int64)
        while len(waiting):
            pairs, waiting = waiting[:4096], waiting[4096:]  # a few at a time, as each may have many entries
            nodes = first_pair.searchsorted(pairs, "right") - 1
            entries, lengths = runs(views.first_entry, views.row[plan.choice[nodes]] + pairs - first_pair[nodes])
            edges = plan.first_successor[nodes].repeat(lengths) + views.branch[entries]
            pairs = first_pair[plan.successor[edges]] + views.target[entries]
            new = np.unique(pairs[~is_reached[pairs]])
            is_taken[edges] = is_reached[new] = True
            waiting = np.append(waiting, new)
        return is_taken

    def plan(self, nodes: list[Node]) -> Plan:
        """A copy of each node for each view that it is met in, with values of 0. It must cover every run."""
        views, labels = self.views, [str(label) for label in self.model.labels]
        first_branch, next_view = views.first_branch.tolist(), views.next_view.tolist()
        order, numbers, choices, successors, is_lost = [(0, 0)], {(0, 0): 0}, [], [], []
        for node, view in order:  # which grows
            first = int(views.first_choice[view])
            offered = [labels[label] for label in views.label[first : views.first_choice[view + 1]].tolist()]
            action, following = Node(None, {}) if node == LOST else nodes[node]
            choice = first + (offered.index(action) if action in offered else 0)
            choices.append(choice)
            is_lost.append(action not in offered and views.label[first] != ENDED)
            for branch in range(first_branch[choice], first_branch[choice + 1]):
                pair = LOST if is_lost[-1] else following.get(self.sights[branch], LOST), next_view[branch]
                if pair not in numbers:
                    numbers[pair] = len(order)
                    order.append(pair)
                successors.append(numbers[pair])
        choice_of = np.array(choices)
        branches, lengths = runs(views.first_branch, choice_of)
        first_value = bounds_of(views.sizes[self.view_of_choice[choice_of]])
        edges = bounds_of(lengths), np.array(successors, np.int32)
        plan = Plan(choice_of, *edges, first_value, np.zeros(first_value[-1]))
        if any(is_lost):
            for edge in np.flatnonzero(np.array(is_lost)[plan.successor] & self.taken(plan))[:1]:
                source, target = order[owners(plan.first_successor)[edge]][0], order[plan.successor[edge]][0]
                sight = f"`{self.sights[branches[edge]]}`" if self.sights[branches[edge]] else "nothing"
                if target == LOST:
                    message = f"the plan does not say where node {source} leads when {sight} is seen"
                else:
                    message = f"node {target} of the plan takes `{nodes[target].action}`, which is not available there"
                raise ModelError(message, hint="was it made for another model, start or horizon?")
        return plan


def _merged(nodes: list[Node]) -> list[Node]:
    """Nodes begin as one kind, and are told apart until those of a kind act alike and lead to the same kinds."""
    kinds, count = [0] * len(nodes), 0
    while True:
        found: dict[tuple[object, ...], int] = {}
        marks = ((action, *((sight, kinds[node]) for sight, node in edges.items())) for action, edges in nodes)
        kinds = [found.setdefault(mark, len(found)) for mark in marks]
        if len(found) == count:
            break
        count = len(found)
    examples = dict(zip(kinds, nodes, strict=True)).values()
    return [Node(action, {sight: kinds[node] for sight, node in edges.items()}) for action, edges in examples]
