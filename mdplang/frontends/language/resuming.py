"""Finds the syntax errors after the first, by parsing each declaration on its own."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from mdplang.frontends.language.limits import LONGEST_RESUMED
from mdplang.support.diagnostics import MOST_ERRORS, Error, LimitError, ModelError, Source, Span

PIECES = re.compile(
    r'(?P<skipped>"""[\s\S]*?(?:"""|\Z)|"[^"\n]*"|#.*)|(?P<opens>[(\[{])|(?P<closes>[)\]}])'
    r"|^(?P<sure>(?:param|let|enum|state|action|terminal|policy|track|discount|horizon|m..imize) +[\w.])"
    r"|^(?P<word>(?!(?:if|elif|else|for|chance|stop)\b)[^\W\d]\w*+(?!'))",
    re.MULTILINE,
)
Parse = Callable[[Source], object]


def further_errors(source: Source, first: Error, parse: Parse) -> list[Error]:
    """In the declaration that has the `first` error, others count only if parsing it alone gives that error too."""
    found: list[Error] = []
    at = first.span.start if first.span else 0
    for start, end in pairwise([0, *_beginnings(source.text), len(source.text)]):
        if len(found) >= MOST_ERRORS or end > LONGEST_RESUMED:
            break
        errors = list(_errors_in(source, start, end, parse))
        others = [error for error in errors if error.span and error.span.start != at]
        if len(others) < len(errors) or not start <= at <= end - (end < len(source.text)):
            found += others
    return found


def without_errors(source: Source, errors: Iterable[Error]) -> Source:
    """The text with the statement of each error blanked out, or else its declaration. All else keeps its place."""
    text, beginnings = source.text, [0, *_beginnings(source.text)]
    for at in (error.span.start for error in errors if error.span):
        start, end = [*beginnings, len(text)][(after := bisect_right(beginnings, at)) - 1 : after + 1]
        declaration = text[start:end]
        mended = _without_statement(declaration, at - start) or re.sub(".", " ", declaration)
        text = text[:start] + mended + text[end:]
    return Source(source.name, text)


def _beginnings(text: str) -> Iterator[int]:
    """Where declarations begin. Inside a bracket that was left open, only a clear one does."""
    depth = 0
    for piece in PIECES.finditer(text):
        depth = max(depth + (piece.lastgroup == "opens") - (piece.lastgroup == "closes"), 0)
        if piece.lastgroup == "sure" or (piece.lastgroup == "word" and not depth):
            depth = 0
            yield piece.start()


def _errors_in(source: Source, start: int, end: int, parse: Parse) -> Iterator[Error]:
    """After an error in a simple statement, it goes on with `nothing` in that statement's place."""
    text = source.text[start:end]
    lines: set[int] = set()
    while len(lines) < MOST_ERRORS and _error_of(text, parse):
        above = "\n" * source.text.count("\n", 0, start)  # so that a message names the right lines
        error = _error_of(above + text, parse)
        if not (error and error.span) or error.span.line in lines:
            return
        lines.add(error.span.line)
        at, length = error.span.start - len(above), error.span.end - error.span.start
        yield ModelError(error.message, Span(source, start + at, start + at + length), error.hint, error.notes)
        spills_over = "indent" in error.message or error.message.endswith("a value, but found the end of the line")
        if spills_over or (mended := _without_statement(text, at)) is None:
            return
        text = mended


def _error_of(text: str, parse: Parse) -> Error | None:
    try:
        parse(Source("", text))
    except ModelError as error:
        return error
    except LimitError:
        pass
    return None


def _without_statement(text: str, at: int) -> str | None:
    """The text with `nothing` on the line of this position, unless that would change what other lines mean."""
    begins = text.rfind("\n", 0, at) + 1
    before, (line, newline, after) = text[:begins], text[begins:].partition("\n")
    margin = line.removesuffix(line.lstrip())
    blank = f"{margin}nothing".ljust(len(line))
    continues = re.match(rf"(?:[^\S\n]*(?:#.*)?\n)*+{margin}(?:\s|else\b|elif\b)", after)
    if not margin or len(blank) > len(line) or continues or not (_is_balanced(before) and _is_balanced(line)):
        return None
    return before + blank + newline + after


def _is_balanced(text: str) -> bool:
    kinds = [piece.lastgroup for piece in PIECES.finditer(text)]
    return kinds.count("opens") == kinds.count("closes")
