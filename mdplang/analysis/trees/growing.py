"""Fits trees of any size to a table of losses, which has a row for each state and a column for each kind of leaf.

A large tree is grown, and pruned to the size that is wanted. Then each test is chosen again, given the trees below it.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mdplang.analysis.trees.terms import Term
from mdplang.analysis.trees.tree import Branch, Test, Tree, size

OVERGROWTH = 3  # a split often pays only once others follow it
PASSES = 3
NOISE = 1e-9

Impurity = Callable[[np.ndarray], np.ndarray]
"""From what each leaf would lose in some groups of rows, to a score for each group. Less is better."""


def least(losses: np.ndarray) -> np.ndarray:
    return losses.min(axis=-1)


def softly_least(losses: np.ndarray) -> np.ndarray:
    """Like Gini's impurity, this also gains from a split that leaves the best leaf the same on both sides."""
    return (np.maximum(losses, 1e-100) ** -2).sum(axis=-1) ** -0.5


@dataclass
class _Node:
    rows: np.ndarray
    totals: np.ndarray  # for each leaf
    split: tuple[Test, _Node, _Node] | None = None


class Grower:
    def __init__(self, losses: np.ndarray, terms: Sequence[Term], most: int, impurities: Sequence[Impurity]) -> None:
        """A loss is infinite where the leaf's action is not available."""
        is_barred = np.isinf(losses)
        barred = 2 * np.where(is_barred, 0.0, losses).max(axis=1).sum() or 1.0  # more than all else that can be lost
        losses = np.where(is_barred, barred, losses)
        self._losses, self._all = losses - losses.min(axis=1, keepdims=True), np.arange(len(losses))
        self._terms = list({term.ranks.tobytes(): term for term in reversed(terms) if len(term.levels) > 1}.values())
        self._terms.reverse()  # of terms that tell the same, the first is kept
        self._pruned = [_prunings(self._grown(OVERGROWTH * most, impurity), most) for impurity in impurities]
        self._best: dict[int, Tree] = {}

    def tree(self, leaves: int) -> Tree:
        """The best that is found with at most so many leaves."""
        if leaves not in self._best:
            trees = [self._refined(pruned[min(leaves, len(pruned)) - 1][1]) for pruned in self._pruned]
            trees += [self._best[leaves - 1]] if leaves - 1 in self._best else []
            filled = [self._filled(tree, leaves) for tree in trees]
            self._best[leaves] = min(filled, key=lambda tree: (self._lost(tree, self._all).sum(), size(tree)))
        return self._best[leaves]

    def _filled(self, tree: Tree, leaves: int) -> Tree:
        """Uses the leaves that the tree has to spare."""
        for _ in range(PASSES):
            if size(tree) < leaves and (larger := self._extended(tree, self._all))[0] > 0:
                tree = self._refined(larger[1])
        return tree

    def _extended(self, tree: Tree, rows: np.ndarray) -> tuple[float, Tree]:
        """The most that splitting one leaf gains, and the tree with that split."""
        if isinstance(tree, Branch):
            holds = tree.test.holds(rows)
            (gain, yes), (other, no) = self._extended(tree.yes, rows[holds]), self._extended(tree.no, rows[~holds])
            return (gain, tree._replace(yes=yes)) if gain >= other else (other, tree._replace(no=no))
        lost = self._losses[rows, tree].sum()
        if not lost or not (test := self._best_test(rows, self._losses[rows], _both(least))):
            return 0.0, tree
        holds = test.holds(rows)
        totals = [self._losses[side].sum(axis=0) for side in (rows[holds], rows[~holds])]
        return lost * (1 - NOISE) - sum(map(least, totals)), Branch(test, *(int(each.argmin()) for each in totals))

    def _grown(self, leaves: int, impurity: Impurity) -> _Node:
        """Always splits the leaf that loses most."""
        root = self._node(self._all)
        waiting, count = [(-root.totals.min(), 0, root)], 1
        while waiting and count < leaves:
            lost, _, node = heapq.heappop(waiting)
            if lost and (test := self._best_test(node.rows, self._losses[node.rows], _both(impurity))):
                holds = test.holds(node.rows)
                node.split, count = (test, self._node(node.rows[holds]), self._node(node.rows[~holds])), count + 1
                for side, child in enumerate(node.split[1:]):
                    heapq.heappush(waiting, (-child.totals.min(), 2 * count + side, child))
        return root

    def _node(self, rows: np.ndarray) -> _Node:
        return _Node(rows, self._losses[rows].sum(axis=0))

    def _best_test(
        self, rows: np.ndarray, losses: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> Test | None:
        """The test with the lowest score, which is given the sums of the losses on its two sides."""
        best, lowest = None, np.inf
        for term in self._terms:
            order = np.argsort(ranks := term.ranks[rows], kind="stable")
            ranks = ranks[order]
            if ranks[0] == ranks[-1]:
                continue
            first = np.flatnonzero(np.append(True, ranks[1:] != ranks[:-1]))
            sums = np.add.reduceat(losses[order], first)
            below, above = np.cumsum(sums, axis=0)[:-1], np.cumsum(sums[::-1], axis=0)[-2::-1]
            kinds = [(False, first[1:], above, below)] if term.names is None else []
            if term.names is not None or (term.is_whole and len(first) > 2):
                nothing = np.zeros_like(sums[:1])
                kinds.append((True, first, sums, np.vstack([nothing, below]) + np.vstack([above, nothing])))
            for is_equality, places, yes, no in kinds:
                scores = score(yes, no)
                if scores.min() < lowest * (1 - NOISE):
                    best, lowest = Test(term, int(ranks[places[scores.argmin()]]), is_equality), scores.min()
        return best

    def _refined(self, tree: Tree) -> Tree:
        for _ in range(PASSES):
            tree, before = self._retested(tree, self._all), tree
            if tree == before:
                break
        return tree

    def _retested(self, tree: Tree, rows: np.ndarray) -> Tree:
        """Never loses more than the tree did."""
        if not isinstance(tree, Branch):
            return int(self._losses[rows].sum(axis=0).argmin())
        _, yes, no = tree
        losses = np.column_stack([self._lost(yes, rows), self._lost(no, rows)])
        test = self._best_test(rows, losses, lambda a, b: np.minimum(a[:, 0] + b[:, 1], a[:, 1] + b[:, 0]))
        holds = test.holds(rows) if test else np.ones(len(rows), bool)
        kept, swapped = np.where(holds, *losses.T).sum(), np.where(~holds, *losses.T).sum()
        if test is None or losses.sum(axis=0).min() <= min(kept, swapped):
            return self._retested((yes, no)[losses.sum(axis=0).argmin()], rows)
        yes, no = (yes, no) if kept <= swapped else (no, yes)
        yes, no = self._retested(yes, rows[holds]), self._retested(no, rows[~holds])
        return yes if yes == no else Branch(test, yes, no)

    def _lost(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        if not isinstance(tree, Branch):
            return self._losses[rows, tree]
        holds, lost = tree.test.holds(rows), np.empty(len(rows))
        lost[holds], lost[~holds] = self._lost(tree.yes, rows[holds]), self._lost(tree.no, rows[~holds])
        return lost


def _both(impurity: Impurity) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    return lambda yes, no: impurity(yes) + impurity(no)


def _prunings(node: _Node, most: int) -> list[tuple[float, Tree]]:
    """The least loss with at most 1, 2, ... leaves, and the part of the tree that has it."""
    best: list[tuple[float, Tree]] = [(node.totals.min(), int(node.totals.argmin()))]
    if node.split:
        test, yes, no = node.split[0], _prunings(node.split[1], most), _prunings(node.split[2], most)
        for leaves in range(2, min(len(yes) + len(no), most) + 1):
            shares = range(max(leaves - len(no), 1), min(len(yes), leaves - 1) + 1)
            lost, share = min((yes[share - 1][0] + no[leaves - share - 1][0], share) for share in shares)
            is_better = lost < best[-1][0] * (1 - NOISE)
            best.append((lost, Branch(test, yes[share - 1][1], no[leaves - share - 1][1])) if is_better else best[-1])
    return best
