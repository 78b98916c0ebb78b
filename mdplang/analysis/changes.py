"""Tells where two policies differ, although their models have other parameters and so perhaps other states."""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer, Rows
from mdplang.analysis.sweeps import Change
from mdplang.arrays import ENDED, Variable, show_value
from mdplang.arrays.keys import SCRAMBLE
from mdplang.solvers.lookahead import rivals

MOST_ROWS = 500_000  # of a policy, nearest to the start, that are kept by name
MOST_TIMES = 10_000  # with more, or with more rows in all than the next, only the first time is looked at
MOST_TIMED_ROWS = 4_000_000


class Column(NamedTuple):
    codes: np.ndarray
    words: list[str] | None = None  # without them, the codes are the values

    @classmethod
    def of(cls, codes: np.ndarray, spell: Callable[[int], str]) -> Column:
        used = np.bincount(codes) > 0
        return cls((np.cumsum(used) - 1)[codes], [spell(code) for code in np.flatnonzero(used).tolist()])

    def word(self, row: int) -> str:
        return str(self.codes[row]) if self.words is None else self.words[self.codes[row]]

    def hashes(self) -> np.ndarray:
        """For each row a number, which stands for the same value in any model."""
        return self.codes if self.words is None else np.array(list(map(_hash, self.words)), np.int64)[self.codes]


@dataclass(frozen=True)
class Sketch:
    """A policy in words that mean the same in any model, with a row for each state and time at which it decides."""

    titles: list[str]
    states: list[Column]
    actions: Column
    tied_rows: Column  # with the next: the other actions that are as good as a row's own
    tied_actions: Column
    layout: int | None  # a checksum of all the model's states and actions, if there are more rows than were kept
    rest: int  # a checksum of the actions in those rows
    is_whole: bool  # every row was kept

    @classmethod
    def of(cls, answer: Answer) -> Sketch:
        compiled = answer.compiled
        is_long = not answer.is_within(MOST_TIMES, MOST_TIMED_ROWS)
        kept, room = [], MOST_ROWS
        rest, is_cut = 0, False
        for rows in [answer.rows(range(1))] if is_long else answer.batches():
            deciding = np.flatnonzero(rows.labels != ENDED)
            kept.append(rows.take(deciding[:room]))
            rest = zlib.crc32(rows.labels[deciding[room:]].data, rest)
            is_cut = is_cut or len(deciding) > room
            room -= len(kept[-1].states)
        rows, layout = Rows.joined(kept), None
        if is_cut:
            labels = compiled.label if compiled.engine == "stored" else np.array([*map(str, compiled.labels)])
            layout = zlib.crc32(compiled.states.keys.tobytes(), zlib.crc32(labels.tobytes(), len(answer.steps)))
        titles = [variable.title for variable in answer.variables]
        states = [_values(variable, answer.codes(rows, place)) for place, variable in enumerate(answer.variables)]
        tied_rows, tied_labels = _ties(answer, rows)
        actions, tied = (Column.of(labels, lambda n: str(answer.named(n))) for labels in (rows.labels, tied_labels))
        return cls(titles, states, actions, Column(tied_rows), tied, layout, rest, not (is_cut or is_long))

    def text(self) -> str:
        """A line of JSON and then the codes, compressed. Their differences compress far better than they do."""
        columns = [*self.states, self.actions, self.tied_rows, self.tied_actions]
        head = [self.titles, [(len(codes), words) for codes, words in columns], self.layout, self.rest, self.is_whole]
        steps = np.diff(np.concatenate([column.codes for column in columns], dtype=np.int64), prepend=0)
        return base64.b64encode(zlib.compress(json.dumps(head).encode() + b"\n" + steps.tobytes(), 1)).decode()

    @classmethod
    def read(cls, text: str) -> Sketch:
        head, _, steps = zlib.decompress(base64.b64decode(text)).partition(b"\n")
        titles, shapes, *others = json.loads(head)
        lengths, words = zip(*shapes, strict=True)
        codes = np.split(np.cumsum(np.frombuffer(steps, np.int64)), np.cumsum(lengths[:-1]))
        *states, actions, tied_rows, tied_actions = map(Column, codes, words)
        return cls(titles, states, actions, tied_rows, tied_actions, *others)

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each row's state."""
        mixed = np.zeros(len(self.actions.codes), np.int64)
        for column in self.states:
            mixed = (mixed ^ column.hashes()) * SCRAMBLE
        return mixed

    def ties(self, keys: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Whether each of these actions is as good as this policy's own in its state. Both are given as hashes."""
        return np.isin(keys ^ actions, self.keys[self.tied_rows.codes] ^ self.tied_actions.hashes())

    def state(self, row: int) -> str:
        named = (f"{title}={column.word(row)}" for title, column in zip(self.titles, self.states, strict=True))
        return ", ".join(named) or "the only state"


def change_between(earlier: str, later: str) -> Change | None:
    """Takes the texts of two sketches. A switch between actions that tie in both policies is no change."""
    if earlier == later:
        return None
    old, new = Sketch.read(earlier), Sketch.read(later)
    if old.titles != new.titles:  # an array has another length, so no state is in both
        return None
    here = there = np.arange(len(new.keys))
    if not np.array_equal(new.keys, old.keys):
        _, here, there = np.intersect1d(new.keys, old.keys, assume_unique=True, return_indices=True)
    now, before = new.actions.hashes(), old.actions.hashes()
    switched = now[here] != before[there]
    if not switched.any():
        return Change(None) if new.layout is not None and new.layout == old.layout and new.rest != old.rest else None
    here, there = here[switched], there[switched]
    differs = ~(old.ties(new.keys[here], now[here]) & new.ties(new.keys[here], before[there]))
    if not differs.any():
        return None
    first = here[differs].argmin()
    row, old_row = here[differs][first], there[differs][first]
    return Change(int(differs.sum()), new.state(row), old.actions.word(old_row), new.actions.word(row))


def _values(variable: Variable, codes: np.ndarray) -> Column:
    return Column(codes) if variable.values is None else Column.of(codes, lambda code: show_value(variable.value(code)))


@lru_cache(maxsize=1 << 14)  # neighbouring points have much the same words
def _hash(word: str) -> int:
    """A whole number is its own, as it is in a column without words."""
    if len(word) < 19 and word.removeprefix("-").isdecimal() and str(int(word)) == word:
        return int(word)
    return int.from_bytes(hashlib.blake2b(word.encode(errors="backslashreplace"), digest_size=8).digest(), signed=True)


def _ties(answer: Answer, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows and labels of the actions that are as good as the policy's own, to the accuracy that was asked for.

    Backward induction needs none, as it breaks ties by their order. An average goes without, as they would need its
    bias, which costs more than the solve. So does a generated model, whose Q-values do.
    """
    compiled, settings = answer.compiled, answer.settings
    has_none = compiled.objective.horizon is not None or answer.result.find_bias or compiled.engine == "generated"
    if has_none or answer.result.policy or not len(rows.states):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    # The bounds alone would not do: they are tighter at some points by luck.
    slack = 2 * np.broadcast_to(settings.epsilon or settings.tolerance * np.abs(rows.values), len(rows.states))
    tied, choices = rivals(compiled.process, compiled.objective, answer.result, rows.states, slack)
    return tied, compiled.label[choices]
