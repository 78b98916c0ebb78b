"""The parts of a report. They hold plain text, which each layout escapes in its own way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

WIDTH = 100  # of a text report, in terminal cells


@dataclass(frozen=True)
class Facts:
    """Names, each with a text that may be wrapped."""

    pairs: Sequence[tuple[str, str]]
    title: str = ""
    note: str = ""  # shown below


@dataclass(frozen=True)
class Table:
    """`align` has a `<` or a `>` for each column; those that it leaves out are aligned to the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""  # shown below
    align: str = ""
    gap: int = 2  # spaces between columns
    is_cut: bool = False  # it shows only some of the states
    is_approximate: bool = False  # its rules only come close to the policy


Block = str | Facts | Table
"""A `str` is a paragraph."""


def cut(text: str, most: int) -> str:
    """For a cell of at most so many characters."""
    return text if len(text) <= most else text[: most - 3] + "..."
