"""What a leaf may do: a fixed action, or one whose argument follows the state, as in `order(40 - stock)`."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.trees.sample import Sample
from mdplang.analysis.trees.terms import Term
from mdplang.analysis.trees.visits import thinned
from mdplang.arrays import ENDED, Label
from mdplang.ir.program import Vocabulary

OFFSETS = 6  # for one argument, term and sign
LEVELS = 8  # for one list


class Leaf(NamedTuple):
    text: str
    labels: np.ndarray  # of the action that it takes in each row; ENDED if the model has no such action


class _Shift(NamedTuple):
    """The action with a label, but with `offset + sign * term` for one argument."""

    label: int
    position: int
    offset: int
    sign: int
    term: Term


class Leaves:
    def __init__(self, sample: Sample, terms: Sequence[Term], words: Vocabulary) -> None:
        self._sample, self._words = sample, words
        self._terms = [term for term in terms if term.is_whole]
        self._offers = np.bincount(sample.offered)
        self._labels = {number: sample.optimum.compiled.labels[number] for number in self._offers.nonzero()[0].tolist()}
        self._numbers = {str(label): number for number, label in self._labels.items()}
        self._use = np.bincount(sample.best, sample.rows.weights, len(self._offers))
        self._used = [number for number in np.argsort(-self._use, kind="stable").tolist() if number in self._labels]

    def likeliest(self, most: int) -> list[Leaf]:
        """Up to about so many of each kind. The plainest come first, and so win ties."""
        safest = [number for number in np.argsort(-self._offers, kind="stable")[:4].tolist() if number in self._labels]
        spread = thinned(self._use, most // 2, np.random.default_rng(0))[0]  # rare actions may add up to much
        chosen = self._used[: most // 2] + [number for number in spread.tolist() if number in self._labels] + safest
        fixed = [
            Leaf(self._text(self._labels[number]), np.full(len(self._sample), number))
            for number in dict.fromkeys(self._used if len(self._used) <= most else chosen)
        ]
        shifts = sorted(self._shifts(), key=lambda scored: -scored[0])[:most]
        return [*fixed, *(self._shifted(shift) for _, shift in shifts), *itertools.islice(self._by_item(), most)]

    def _shifts(self) -> Iterator[tuple[float, _Shift]]:
        """Formulas that the optimal policy follows, each with the weight that it covers and no fixed action could."""
        for position, arguments in self._families():
            own = np.zeros(len(self._offers), np.int64)
            own[list(arguments)] = list(arguments.values())
            rows = np.flatnonzero(np.isin(self._sample.best, list(arguments)))
            given, weights = own[self._sample.best[rows]], self._sample.rows.weights[rows]
            ranks = np.unique(given, return_inverse=True)[1]
            for term, sign in itertools.product(self._terms, (1, -1)):
                offsets, groups = np.unique(given - sign * term.values[rows], return_inverse=True)
                pairs, places = np.unique(groups * len(rows) + ranks, return_inverse=True)
                commonest = np.zeros(len(offsets))
                np.maximum.at(commonest, pairs // len(rows), np.bincount(places, weights))
                scores = np.bincount(groups, weights) - commonest
                for group in np.argsort(-scores, kind="stable")[:OFFSETS]:
                    if scores[group] > 0:
                        yield scores[group], _Shift(next(iter(arguments)), position, int(offsets[group]), sign, term)

    def _families(self) -> list[tuple[int, dict[int, int]]]:
        """The most used sets of actions that differ in one whole number: its position, and its value by label."""
        families: dict[tuple[int, str], dict[int, int]] = {}
        use: Counter[tuple[int, str]] = Counter()
        for number in (number for number in self._used if self._use[number]):
            for position, argument in enumerate(self._labels[number].arguments):
                if type(argument) is int:
                    family = position, str(_with(self._labels[number], position, "?"))
                    families.setdefault(family, {})[number] = argument
                    use[family] += self._use[number]
        return [(family[0], families[family]) for family, _ in use.most_common() if len(families[family]) > 1][:LEVELS]

    def _shifted(self, shift: _Shift) -> Leaf:
        number, position, offset, sign, term = shift
        rising = f"{term.text} {'-' if offset < 0 else '+'} {abs(offset)}" if offset else term.text
        text = rising if sign > 0 else f"{offset} - {term.text}" if offset else f"-{term.text}"
        return self._leaf(self._labels[number], position, text, (offset + sign * term.levels).tolist(), term.ranks)

    def _by_item(self) -> Iterator[Leaf]:
        """For an argument that is a list: one rule for each item, as in `fix([wear[i] >= 2 for i in 0..3])`."""
        shapes: dict[tuple[int, str], Label] = {}
        for label in map(self._labels.__getitem__, self._used):
            for position, argument in enumerate(label.arguments):
                if isinstance(argument, list) and argument and len(shapes) < LEVELS:
                    shapes.setdefault((position, str(_with(label, position, "?"))), label)
        index = self._words.unused("i")
        for array in dict.fromkeys(term.array for term in self._terms if term.array):
            items = [term for term in self._terms if term.array == array]
            for (position, _), label in shapes.items():
                if len(argument := label.arguments[position]) == len(items):
                    lists, ranks = np.unique(np.array([term.values for term in items]).T, axis=0, return_inverse=True)
                    for formula, values in _item_formulas(f"{array}[{index}]", lists, type(argument[0])):
                        text = f"[{formula} for {index} in 0..{len(items) - 1}]"
                        yield self._leaf(label, position, text, values.tolist(), ranks.ravel())

    def _leaf(self, label: Label, position: int, formula: str, values: list[Any], ranks: np.ndarray) -> Leaf:
        distinct = {repr(value): value for value in values}
        found = {key: self._numbers.get(str(_with(label, position, value)), ENDED) for key, value in distinct.items()}
        labels = np.array([found[repr(value)] for value in values])
        return Leaf(self._text(label, {position: formula}), labels[ranks])

    def _text(self, label: Label, formulas: dict[int, str] | None = None) -> str:
        texts = dict(enumerate(map(self._words.spell, label.arguments))) | (formulas or {})
        return f"{label.name}({', '.join(texts.values())})" if texts else label.name


def _item_formulas(item: str, lists: np.ndarray, kind: type) -> Iterator[tuple[str, np.ndarray]]:
    levels = np.unique(lists)[1:]
    for level in levels[:: len(levels) // (2 * LEVELS) + 1].tolist():
        if kind is bool:
            yield f"{item} >= {level}", lists >= level
            yield f"{item} < {level}", lists < level
        elif kind is int:
            yield f"max({level} - {item}, 0)", np.maximum(level - lists, 0)


def _with(label: Label, position: int, argument: Any) -> Label:
    return Label(label.name, (*label.arguments[:position], argument, *label.arguments[position + 1 :]))
