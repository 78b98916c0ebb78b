"""Reads and checks an objective, for every format. What its names and its goal mean is for the model to say.

maximize NAME                   NAME is `reward`, `cost`, or an amount that the model names
minimize NAME until GOAL
maximize average NAME
minimize probability of GOAL
"""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

from mdplang.arrays import Criterion, Objective, show_value
from mdplang.support.diagnostics import ModelError, Source, Span, UsageError

LONGEST_HORIZON = 2**31 - 3
FORMS = (
    "write `maximize` or `minimize`, and then `reward`, `cost`, `cost until GOAL`, `probability of GOAL` "
    "or `average reward`"
)
_WORDING = {
    Criterion.UNTIL: "an `until` objective",
    Criterion.AVERAGE: "an average",
    Criterion.PROBABILITY: "a probability",
}


class Parsed(NamedTuple):
    objective: Objective
    amount: Span | None  # the name of what is added up
    goal: Span | None

    @property
    def name(self) -> str | None:
        return self.amount.text.strip("\"'") if self.amount else None


def parse_objective(text: str | Span) -> Parsed:
    """An amount other than `reward` and `cost` counts as a cost if it is minimized, or added up `until` a goal."""
    if not isinstance(text, Span):
        text = Span(Source("--objective", str(text)), 0, len(str(text)))
    words = _Words(text)
    maximize = words.take("maximize", "maximise")
    if not maximize and not words.take("minimize", "minimise"):
        raise words.expected("`maximize` or `minimize`")

    amount = goal = None
    if words.take("probability"):
        if not words.take("of"):
            raise words.expected("`of`")
        criterion, goal = Criterion.PROBABILITY, words.rest()
    elif words.take("average"):
        criterion, amount = Criterion.AVERAGE, words.name()
    else:
        criterion, amount = Criterion.SUM, words.name()
        if words.take("until"):
            criterion, goal = Criterion.UNTIL, words.rest()
    if words.left:
        raise words.expected("`until` or the end" if criterion is Criterion.SUM else "the end")

    objective = Objective(criterion, maximize, "probability", goal=" ".join(goal.text.split()) if goal else None)
    parsed = Parsed(objective, amount, goal)
    if amount is None:
        return parsed
    is_reward = parsed.name == "reward" or (parsed.name != "cost" and maximize and goal is None)
    return parsed._replace(objective=replace(objective, unit="reward" if is_reward else "cost"))


def takes(criterion: Criterion, setting: str) -> bool:
    """Whether an objective of this kind can have a "discount", or a "horizon"."""
    return criterion is Criterion.SUM or (criterion, setting) == (Criterion.PROBABILITY, "horizon")


def checked_discount(value: Any, criterion: Criterion, span: Span | None = None) -> float:
    """`span` is None for an option."""
    wrong = ModelError if span else UsageError
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        hint = "it lies between 0 and 1; for an interest rate r, write `1 / (1 + r)`"
        raise wrong(f"the discount cannot be {show_value(value)}", span, hint)
    if value != 1 and not takes(criterion, "discount"):
        raise wrong(f"{_WORDING[criterion]} takes no discount", span, "remove the discount, or optimise plain `reward`")
    return float(value)


def checked_horizon(value: Any, criterion: Criterion, span: Span | None = None) -> int:
    """`span` is None for an option."""
    wrong = ModelError if span else UsageError
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) <= LONGEST_HORIZON:
        hint = f"it is a whole number of decisions, from 0 to {LONGEST_HORIZON:,}"
        raise wrong(f"the horizon cannot be {show_value(value)}", span, hint)
    if not takes(criterion, "horizon"):
        raise wrong(f"{_WORDING[criterion]} takes no horizon", span, "remove the horizon, or optimise plain `reward`")
    return int(value)


def check_settings(discount: Any, horizon: Any, criterion: Criterion = Criterion.SUM) -> None:
    """Checks the options of these names. None means that one is not given."""
    if discount is not None:
        checked_discount(discount, criterion)
    if horizon is not None:
        checked_horizon(horizon, criterion)


class _Words:
    """Reads a text from left to right. Names are not the language's: a table's column may be called `net-cost`."""

    def __init__(self, text: Span) -> None:
        self.source, self.start, self.end = text.source, text.start, text.start + len(text.text.rstrip())
        self._advance(0)

    @property
    def left(self) -> str:
        return self.source.text[self.start : self.end]

    def take(self, *spellings: str) -> bool:
        """Reads a keyword, if it comes next."""
        for word in spellings:
            after = self.left[len(word) : len(word) + 1]
            is_whole = not after.strip() or (word in ("until", "of") and not after.isalnum())  # as in `until(x > 3)`
            if self.left[: len(word)].lower() == word and is_whole:
                self._advance(len(word))
                return True
        return False

    def name(self) -> Span:
        """A word, or any text in double quotes."""
        if not self.left:
            raise self.expected("`reward`, `cost` or another name")
        closing = self.left.find('"', 1) if self.left.startswith('"') else -1
        return self._advance(closing + 1 or len(self.left.split()[0]))

    def rest(self) -> Span:
        if not self.left:
            raise self.expected("a goal")
        return self._advance(len(self.left))

    def expected(self, what: str) -> UsageError:
        word = self.left.split()[0] if self.left else ""
        found = f"`{word[:40]}`" if word else "the end"
        message = f"this is not an objective: expected {what}, but found {found}"
        return UsageError(message, self._advance(len(word)), FORMS)

    def _advance(self, length: int) -> Span:
        """Reads so many characters, and skips the spaces after them."""
        read = Span(self.source, self.start, self.start + length)
        self.start += length
        self.start = self.end - len(self.left.lstrip())
        return read
