"""One record for everything that can go wrong, and one renderer for it."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

WIDEST_LINE = 160
MOST_ERRORS = 20  # that one run reports


@dataclass(frozen=True)
class Source:
    """A text, with LF line ends, and the name that messages give it."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """The characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


class Error(Exception):
    """A fault that the user can mend. `notes` are lines of context, such as the state and the path to it.

    `others` are the further errors that the same run found, in the order of the text. `str` shows them too.
    """

    exit_status = 1
    others: tuple[Error, ...] = ()

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None, notes: Iterable[str] = ()):
        self.message, self.span, self.hint, self.notes = message, span, hint, tuple(notes)
        super().__init__(message, span, hint, self.notes)

    def __str__(self) -> str:
        return "\n".join(_rendered("error", each.message, each.span, each.hint, each.notes) for each in self.errors)

    @property
    def errors(self) -> list[Error]:
        """This error and the others, in the order of the text."""
        return sorted([self, *self.others], key=lambda error: error.span.start if error.span else -1)

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return str(self).split("\n")


class ModelError(Error):
    """A fault in a model or in its files."""


class UsageError(ModelError):
    """A wrong option or argument."""

    exit_status = 2


class LimitError(Error):
    """A limit was reached, or no bound was achieved. `partial` holds the bounds so far, if there are any."""

    exit_status = 3
    partial: object = None


class ModelWarning(UserWarning):
    """Something in a model that is legal, but hardly meant."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None):
        self.message, self.span, self.hint = message, span, hint
        super().__init__(message, span, hint)

    def __str__(self) -> str:
        return _rendered("warning", self.message, self.span, self.hint)


def together(first: Error, others: Iterable[Error]) -> Error:
    """The first error, which now carries the others."""
    first.others = tuple(sorted(others, key=lambda error: error.span.start if error.span else -1))
    return first


def without_repeats(first: Error, others: Iterable[Error]) -> list[Error]:
    """The others that are worth showing. An unknown name shows once, as one missing line may explain all its uses."""
    distinct: dict[object, Error] = {}
    for error in (first, *others):
        distinct.setdefault(error.message if error.message.startswith("unknown name") else error.span, error)
    return list(distinct.values())[1:MOST_ERRORS]


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A hint naming the known word closest to `word`, if one is close."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spellings, n=1, cutoff=0.6)
    return f"did you mean `{spellings[close[0]]}`?" if close else None


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def display_width(text: str) -> int:
    """How many terminal cells the text takes."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _rendered(severity: str, message: str, span: Span | None, hint: str | None, notes: Iterable[str] = ()) -> str:
    lines = [f"{span}: {severity}: {message}", *_excerpt(span)] if span else [f"{severity}: {message}"]
    lines += [f"  {note}" for note in notes]
    if hint:
        lines.append(f"  hint: {hint}")
    return "\n".join(map(printable, lines))


def _excerpt(span: Span) -> list[str]:
    column = span.column - 1
    line = span.source.text[span.start - column :].partition("\n")[0]
    skipped = max(0, column - WIDEST_LINE // 2) if len(line) > WIDEST_LINE else 0
    line, column = line[skipped : skipped + WIDEST_LINE], column - skipped

    def shown(text: str) -> str:
        return printable(text.replace("\t", "    "))

    indent = display_width(shown(line[:column]))
    width = display_width(shown(line[column : column + span.end - span.start]))
    number = str(span.line)
    return [f"  {number} | {shown(line)}", f"  {' ' * len(number)} | {' ' * indent}{'^' * max(width, 1)}"]
