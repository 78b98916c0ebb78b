"""A decision tree, and its two spellings: an expression for a `policy` line, and a list of rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdplang.analysis.trees.terms import Term
from mdplang.ir.program import Vocabulary


class Test(NamedTuple):
    """Whether a term has the level with this rank or, unless `is_equality`, a higher one."""

    term: Term
    rank: int
    is_equality: bool

    def holds(self, rows: np.ndarray) -> np.ndarray:
        ranks = self.term.ranks[rows]
        return ranks == self.rank if self.is_equality else ranks >= self.rank


class Branch(NamedTuple):
    test: Test
    yes: Tree
    no: Tree


Tree = Branch | int
"""A leaf is its position in the list of those that were on offer."""

Path = tuple[tuple[Test, bool], ...]
"""Tests, and how each came out."""


def size(tree: Tree) -> int:
    return size(tree.yes) + size(tree.no) if isinstance(tree, Branch) else 1


class Writer(NamedTuple):
    leaves: Sequence[str]
    words: Vocabulary

    def expression(self, tree: Tree) -> str:
        """The smaller side comes first, so that few brackets are needed."""
        if not isinstance(tree, Branch):
            return self.leaves[tree]
        (outcome, first), (_, second) = _sides(tree)
        text = f"({self.expression(first)})" if isinstance(first, Branch) else self.leaves[first]
        return f"{text} if {self._condition(tree.test, outcome)} else {self.expression(second)}"

    def rules(self, tree: Tree, path: Path = ()) -> Iterator[tuple[str, str]]:
        """A condition and an action for each leaf. Just one of the conditions holds in any state."""
        if isinstance(tree, Branch):
            for outcome, side in _sides(tree):
                yield from self.rules(side, (*path, (tree.test, outcome)))
        else:
            terms = dict.fromkeys(test.term for test, _ in path)
            parts = (text for term in terms for text in self._range([step for step in path if step[0].term is term]))
            yield " and ".join(parts) or "always", self.leaves[tree]

    def _range(self, path: list[tuple[Test, bool]]) -> list[str]:
        """What some tests of one term come to."""
        if exact := [test for test, outcome in path if test.is_equality and outcome]:
            return [self._condition(exact[0], True)]
        unequal = sorted((test for test, _ in path if test.is_equality), key=lambda test: test.rank)
        others = [self._condition(test, False) for test in unequal]
        if len(unequal) > 1:
            others = [f"{unequal[0].term.text} not in [{', '.join(map(self._level, unequal))}]"]
        ends = {outcome: test for test, outcome in path if not test.is_equality}  # a later test is tighter
        term = path[0][0].term
        if len(ends) == 2 and term.is_whole:
            low, high = term.levels[ends[True].rank], term.levels[ends[False].rank] - 1
            return [f"{term.text} == {low}" if low == high else f"{term.text} in {low}..{high}", *others]
        return [self._condition(test, outcome) for outcome, test in ends.items()] + others

    def _level(self, test: Test) -> str:
        value = test.term.levels[test.rank].item()
        return self.words.spell(value if test.term.names is None else test.term.names[value])

    def _condition(self, test: Test, outcome: bool) -> str:
        term, value = test.term, test.term.levels[test.rank].item()
        if term.is_bool:
            return term.text if outcome == value else f"not {term.text}"
        if test.is_equality:
            return f"{term.text} {'==' if outcome else '!='} {self._level(test)}"
        if term.is_real:
            value = _roundest(term.levels[test.rank - 1].item(), value)
        return f"{term.text} {'>=' if outcome else '<'} {value!r}"


def _sides(branch: Branch) -> list[tuple[bool, Tree]]:
    return sorted([(True, branch.yes), (False, branch.no)], key=lambda side: size(side[1]))


def _roundest(below: float, value: float) -> float:
    """A number with few digits that is above `below`, and at most `value`."""
    short = (float(f"{number:.{digits}g}") for digits in range(1, 17) for number in (value, (below + value) / 2))
    return next((number for number in short if below < number <= value), value)
