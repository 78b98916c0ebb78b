"""How one cell spells a name, a number or a piece of text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_DECIMAL = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(rf"([-+]?(?:{_DECIMAL}|inf|infinity))(?: ?(%)| ?/ ?([1-9]\d*))?", re.IGNORECASE)
_WHOLE = re.compile(r"[-+]?\d{1,18}")
_MONEY = r"[$€£¥] ?-?\d[\d.,]*|\d[\d., ]*[$€£¥]"
_GROUPED = r"\d{1,3}(?:(?:,\d{3})+(?:\.\d+)?|(?:[. ]\d{3})+,\d+)"
_FORMATTED = re.compile(rf"[-+]?(?:{_MONEY}|{_GROUPED})")
_FORMULA = re.compile(r"'*[-+=@]")
_PADDED = re.compile(r"'*\s.*|.*\s'*", re.DOTALL)


class Text(NamedTuple):
    """A column of text, dictionary-encoded. The reader gives distinct words, in the order in which they first occur."""

    codes: np.ndarray
    words: Sequence[str]


Column = np.ndarray | Text


def folded(name: str) -> str:
    """A column's name without its letter case and spacing: `Next State` is `next_state`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def number_in(cell: str) -> int | float | None:
    """The number that a cell spells: `3`, `0.5`, `0,5`, `1e-3`, `1/6`, `25%` or `-inf`."""
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    if _WHOLE.fullmatch(cell):
        return int(cell)
    if found := _NUMBER.fullmatch(cell):
        return float(found[1].replace(",", ".")) / (100 if found[2] else float(found[3] or 1))
    return None


def is_formatted_number(word: str) -> bool:
    """Whether the word is a number with a currency sign or thousands separators, which must not be taken for a name."""
    return bool(_FORMATTED.fullmatch(word.replace("\N{NO-BREAK SPACE}", " ")))


def protected(word: str) -> str:
    """The word with any apostrophes needed to stop a spreadsheet running it as a formula, or a reader trimming it."""
    if _PADDED.fullmatch(word):
        return f"'{word}'"
    return f"'{word}" if _FORMULA.match(word) and not re.fullmatch(f"-{_DECIMAL}", word) else word


def word_in(cell: str) -> str:
    """The text that a cell spells. Undoes `protected`."""
    if cell.isascii() and cell.isalnum():
        return cell
    word = unicodedata.normalize("NFC", cell.strip())
    if cell.startswith(" ") and len(word) > 1 and word[0] == word[-1] == '"':  # quotes after `, ` hid from the parser
        word = word[1:-1]
    if not word.startswith("'"):
        return word
    if word.endswith("'") and _PADDED.fullmatch(word):
        return word[1:-1]
    return word[1:] if _FORMULA.match(word) else word
