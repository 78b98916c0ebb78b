"""The text of Cassandra's format: a preamble, a start, and `T:`, `O:` and `R:` lines, of which later ones win."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from mdplang.support.diagnostics import ModelError, Source, Span, did_you_mean
from mdplang.support.native import require_memory

MOST_NAMES = 1_000_000  # of states, of actions and of observations
MOST_CELLS = 20_000_000  # that the lines may set, with `*` and `uniform` written out
ALL = -1  # `*`

_WORD = re.compile(r"[:*]|[^\s:*]+")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_KINDS = ("states", "actions", "observations")
_HEADS = frozenset([*_KINDS, "discount", "values", "start", "T", "O", "R"])
RESERVED = _HEADS | {"reward", "cost", "uniform", "identity", "reset", "include", "exclude"}


class Rule(NamedTuple):
    """An `R:` line. Its amounts range over the places that it leaves out."""

    places: list[int]  # action, state, next state, observation
    amounts: list[float]


@dataclass
class Table:
    """Rows of probabilities, by action and state."""

    rows: dict[tuple[int, int], dict[int, float]] = field(default_factory=dict)
    written: dict[tuple[int, int], int] = field(default_factory=dict)  # the word that last set each row


class Parser:
    """Reads a whole file. What it found is in its attributes."""

    def __init__(self, source: Source) -> None:
        require_memory(20 * len(source.text), f"reading {source.name}")
        self.source = source
        self.text = re.sub(r"#.*", lambda comment: " " * len(comment[0]), source.text)
        self.words: list[str] = _WORD.findall(self.text)
        self.at = self.cells = 0
        self.declared: dict[str, int] = {}  # the word of each line of the preamble, and of the start
        self.names: dict[str, dict[str, int]] = {}  # empty for a kind that is only numbered
        self.counts: dict[str, int] = {}
        self.discount, self.unit = 1.0, "reward"
        self.start: dict[int, float] | None = None
        self.transitions, self.observations = Table(), Table()
        self.rules: list[Rule] = []
        while self.at < len(self.words):
            self._line()
        self._require("discount", "states", "actions")

    def error(self, message: str, word: int | None = None, hint: str | None = None) -> ModelError:
        """At a word, by default the next."""
        place = min(self.at if word is None else word, len(self.words) - 1)
        found = next(islice(_WORD.finditer(self.text), max(place, 0), None), None)
        return ModelError(message, Span(self.source, *(found.span() if found else (0, 0))), hint)

    def name(self, kind: str, number: int) -> str:
        return list(self.names[kind])[number] if self.names[kind] else str(number)

    def _peek(self, ahead: int = 0) -> str:
        return self.words[self.at + ahead] if self.at + ahead < len(self.words) else ""

    def _take(self, word: str) -> bool:
        found = self._peek() == word
        self.at += found
        return found

    def _expected(self, what: str, hint: str | None = None) -> ModelError:
        found = f"`{self._peek()[:40]}`" if self._peek() else "the end of the file"
        return self.error(f"expected {what}, but found {found}", hint=hint)

    def _require(self, *heads: str) -> None:
        for head in heads:
            if head not in self.declared:
                raise self.error(f"`{head}:` is missing", hint="it belongs at the top of the file")

    def _rest(self) -> list[str]:
        """The words from here to the next line of the format, which are not consumed."""
        count = 0
        while (word := self._peek(count)) and self._peek(count + 1) != ":":
            if word == "start" and self._peek(count + 1) in ("include", "exclude"):
                break
            count += 1
        return self.words[self.at : self.at + count]

    def _line(self) -> None:
        head, began = self._peek(), self.at
        if head not in _HEADS:
            hint = "the line before has too many numbers" if _NUMBER.fullmatch(head) else did_you_mean(head, _HEADS)
            raise self._expected("`T:`, `O:`, `R:` or a line of the preamble", hint)
        if head in ("start", "T", "O", "R"):
            self._require("states", *(["actions"] if head != "start" else []), *(["observations"] * (head == "O")))
        if len(head) > 1 and self.declared.setdefault(head, began) != began:
            raise self.error(f"`{head}` is given twice")
        if head in _KINDS and (self.rules or self.transitions.rows):
            raise self.error(f"`{head}:` must come before the `T:`, `O:` and `R:` lines")
        self.at += 1
        mode = next((word for word in ("include", "exclude") if head == "start" and self._take(word)), None)
        if not self._take(":"):
            raise self._expected("`:`")
        if head == "T":
            self._probabilities(self.transitions, "states")
        elif head == "O":
            self._probabilities(self.observations, "observations")
        elif head == "R":
            self._rewards()
        elif head == "start":
            self._start(mode)
        elif head == "discount":
            self.discount = self._numbers(1, "a discount", most=1)[0]
        elif head == "values":
            self.unit = self._peek()
            if not (self._take("reward") or self._take("cost")):
                raise self._expected("`reward` or `cost`")
        else:
            self._declare(head)

    def _declare(self, kind: str) -> None:
        words = self._rest()
        is_count = len(words) == 1 and _NUMBER.fullmatch(words[0])
        count = float(words[0]) if is_count else len(words)
        if not 1 <= count <= MOST_NAMES or count != int(count):
            raise self._expected(f"the names of the {kind}, or how many there are, from 1 to {MOST_NAMES:,}")
        self.counts[kind], self.names[kind] = int(count), {}
        for number, word in enumerate(words):
            if not is_count and (word == "*" or self.names[kind].setdefault(word, number) != number):
                raise self._expected("a new name")
            self.at += 1
        if self.counts.get("states", 1) * self.counts.get("actions", 1) > MOST_CELLS:
            raise self.error(f"there are more than {MOST_CELLS:,} pairs of a state and an action", self.at - 1)

    def _place(self, kind: str) -> int:
        word = self._peek()
        number = ALL if word == "*" else self.names[kind].get(word)
        if number is None:
            if not (word.isascii() and word.isdigit() and len(word) < 10 and int(word) < self.counts[kind]):
                hint = did_you_mean(word, islice(self.names[kind], 10_000))
                raise self._expected(f"one of the {kind}", hint or f"they are numbered 0 to {self.counts[kind] - 1}")
            number = int(word)
        self.at += 1
        return number

    def _places(self, *kinds: str) -> list[int]:
        places = [self._place(kinds[0])]
        while len(places) < len(kinds) and self._take(":"):
            places.append(self._place(kinds[len(places)]))
        return places

    def _each(self, kind: str, place: int) -> range:
        return range(self.counts[kind]) if place == ALL else range(place, place + 1)

    def _numbers(self, count: int, what: str, most: float | None = None) -> list[float]:
        """With `most`, they lie between 0 and that."""
        numbers: list[float] = []
        while len(numbers) < count:
            sign = self._peek() if self._peek() in ("+", "-") else ""
            self.at += len(sign)
            if not _NUMBER.fullmatch(word := sign + self._peek()):
                raise self._expected(what, f"this needs {count:,} numbers, and has {len(numbers):,}" * (count > 1))
            number = float(word)
            if not math.isfinite(number) or (most is not None and not 0 <= number <= most):
                raise self.error(f"{what} cannot be {word[:40]}")
            numbers.append(number)
            self.at += 1
        return numbers

    def _row(self, width: int) -> dict[int, float]:
        return {place: share for place, share in enumerate(self._numbers(width, "a probability", 1.00001)) if share}

    def _spend(self, cells: int) -> None:
        self.cells += cells
        if self.cells > MOST_CELLS:
            raise self.error(f"the file sets more than {MOST_CELLS:,} numbers", self.at - 1)

    def _start(self, mode: str | None) -> None:
        count, words = self.counts["states"], self._rest()
        if self.transitions.rows:
            raise self.error("the start must come before the `T:` lines", self.at - 1)
        is_one_state = len(words) == 1 and words[0].isdigit() and (count > 1 or words[0] == "0")
        if not mode and self._take("uniform"):
            self.start = _uniform(count)
        elif not mode and words and _NUMBER.fullmatch(words[0]) and not is_one_state:
            self.start = self._row(count)
        else:
            places = {self._place("states") for _ in words or [""]}
            states = set(range(count)) if ALL in places else places
            states = set(range(count)) - states if mode == "exclude" else states
            self.start = {state: 1 / len(states) for state in sorted(states)}

    def _probabilities(self, table: Table, kind: str) -> None:
        began, width = self.at - 2, self.counts[kind]
        action, *places = self._places("actions", "states", kind)
        actions, states = self._each("actions", action), self._each("states", places[0] if places else ALL)
        if len(places) == 2 and places[1] != ALL:
            share = self._numbers(1, "a probability", 1.00001)[0]
            self._spend(len(actions) * len(states))
            for action in actions:
                for state in states:
                    table.rows.setdefault((action, state), {})[places[1]] = share
                    table.written[action, state] = began
            return
        if len(places) == 2:
            share = self._numbers(1, "a probability", 1.00001)[0]
            rows = [dict.fromkeys(range(width), share) if share else {}] * len(states)
        elif self._take("uniform"):
            rows = [_uniform(width)] * len(states)
        elif kind == "states" and places and self._take("reset"):
            rows = [self.start or _uniform(width)] * len(states)
        elif not places and width == len(states) and self._take("identity"):
            rows = [{state: 1.0} for state in states]
        else:
            rows = [self._row(width)] * len(states) if places else [self._row(width) for _ in states]
        self._spend(len(actions) * (len(rows) + sum(map(len, rows))))
        for action in actions:
            for state, row in zip(states, rows, strict=True):
                table.rows[action, state], table.written[action, state] = dict(row), began

    def _rewards(self) -> None:
        kinds = ["actions", "states", "states", *(["observations"] if "observations" in self.counts else [])]
        places = self._places(*kinds)
        if len(kinds) - len(places) > 2:
            raise self._expected("`:` and a state")
        count = math.prod(self.counts[kind] for kind in kinds[len(places) :])
        self.rules.append(Rule(places, self._numbers(count, f"a {self.unit}")))


def _uniform(count: int) -> dict[int, float]:
    return dict.fromkeys(range(count), 1 / count)
