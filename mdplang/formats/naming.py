"""The states of a transition table, from the cells that name or number them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from mdplang.arrays import StateSpace, Variable
from mdplang.support.tables import Table, Text
from mdplang.support.tables.cells import number_in

EMPTY = -1  # in place of a state's number
NO_NUMBER = -(2**63)  # stands for an empty cell in a column of integers

Found = tuple[StateSpace, np.ndarray, np.ndarray]


def states_in(table: Table, state: int, following: int) -> Found:
    """The states that two columns name, and for each row the number of its state and of its next state.

    States that are numbers come in ascending order. Names come in the order in which they first occur.
    """
    whole = [table.whole_numbers(column, NO_NUMBER) for column in (state, following)]
    if whole[0] is not None and whole[1] is not None and (found := _numbered(whole[0], whole[1])):
        return found
    return named_states(table, state, table.text(state), table.text(following))


def named_states(table: Table, state: int, *texts: Text) -> Found:
    """As `states_in`, from the text of the states and of the next states."""
    words = [word for word in dict.fromkeys(word for text in texts for word in text.words) if word]
    if not words:
        raise table.error("the table names no state", 0, state)
    numbers = _as_numbers(words, texts)
    meanings: Sequence[str | float] = numbers or words
    values = sorted(set(numbers)) if numbers else meanings
    position = {value: number for number, value in enumerate(values)}
    code = {"": EMPTY} | {word: position[meaning] for word, meaning in zip(words, meanings, strict=True)}
    here, there = (np.array([code[word] for word in text.words], np.int32)[text.codes] for text in texts)
    return StateSpace.numbered(len(values), values), here, there


def lookalikes(kind: str, names: Iterable[object]) -> list[str]:
    """A note on two names that differ only in letter case. That may be meant, as in `Aa` and `AA`, or be a slip."""
    seen: dict[str, str] = {}
    for name in names:
        if isinstance(name, str) and (other := seen.setdefault(name.casefold(), name)) != name:
            return [f"`{other}` and `{name}` are two different {kind}, as letter case counts"]
    return []


def _numbered(here: np.ndarray, there: np.ndarray) -> Found | None:
    """A quick way for integers that lie close together, which overwrites its arguments. None if they are far apart."""
    low = min(int(numbers.min(where=numbers != NO_NUMBER, initial=-1 - NO_NUMBER)) for numbers in (here, there))
    high = int(max(here.max(), there.max()))
    if not 0 <= high - low < 4 * len(here):
        return None
    used = np.zeros(high - low + 2, bool)  # the last is for an empty cell
    for numbers in here, there:
        empty = numbers == NO_NUMBER
        numbers -= low
        numbers[empty] = EMPTY
        used[numbers] = True
    rank = np.append(np.cumsum(used[:-1]) - 1, EMPTY).astype(np.int32)
    states = StateSpace([Variable("state", low, high)], np.flatnonzero(used[:-1]).reshape(-1, 1))
    return states, rank[here], rank[there]


def _as_numbers(words: Sequence[str], columns: Iterable[Text]) -> list[float] | None:
    """The numbers that all the words spell, unless that would make one state of two.

    `1,2` and `1/2` may be places on a grid, `007` is a code, and so are `1.1` and `1.10` in one column.
    """
    numbers: dict[str, float] = {}
    for word in words:
        number = int(word) if word.isdecimal() and len(word) < 100 else number_in(word)
        has_leading_zero = word[0] == "0" and word[1:2].isdigit()
        if number is None or has_leading_zero or "," in word or "/" in word or "%" in word:
            return None
        numbers[word] = int(number) if isinstance(number, float) and number.is_integer() else number
    if len(set(numbers.values())) < len(numbers):
        for column in columns:
            decimals = [numbers[word] for word in column.words if not word.removeprefix("-").isdecimal() and word]
            if len(set(decimals)) < len(decimals):
                return None
    return list(numbers.values())
