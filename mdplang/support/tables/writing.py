"""Writes a table a batch at a time, so that its text is never in memory all at once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from mdplang.support.files import replacing
from mdplang.support.native import default_threads, in_parallel
from mdplang.support.tables.cells import Column, Text, protected
from mdplang.support.tables.spelling import Piece, Words

ROWS_AT_ONCE = 1 << 16
NEEDS_QUOTES = '[,;\t|"\r\n]'
MAY_NEED_PROTECTING = r"^[-+=@'\pZ\pC]|['\pZ\pC]$"


def write_table(path: str | os.PathLike[str], names: Sequence[str], batches: Iterable[Sequence[Column]]) -> None:
    """Writes UTF-8 with commas, or with tabs if the name ends in `.tsv`. The file appears only when it is whole.

    A batch is a list of equally long columns, of any length. Floats read back exactly. Columns that share one list of
    `Text.words` have it encoded once. The code -1 is an empty cell.
    """
    delimiter = "\t" if Path(path).suffix.lower() == ".tsv" else ","
    encoded: dict[int, tuple[Sequence[str], Words]] = {}  # by the identity of the words, which are kept alive with it

    def as_cells(column: Column) -> Column:
        if not isinstance(column, Text):
            return column
        if id(column.words) not in encoded:
            encoded[id(column.words)] = column.words, _cells(Words.of(column.words))
        return Text(column.codes, encoded[id(column.words)][1])

    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(delimiter.join(_cells(Words.of(names))).encode() + b"\n")
        for batch in batches:
            pieces: list[Piece] = [piece for column in batch for piece in (as_cells(column), delimiter)]
            write_rows(file, [*pieces[:-1], "\n"])


def write_rows(file: BinaryIO, pieces: Sequence[Piece]) -> None:
    """Writes each row's pieces side by side, as they are. The text is made on all cores."""
    column = next(piece for piece in pieces if not isinstance(piece, str))
    firsts = range(0, len(column.codes if isinstance(column, Text) else column), ROWS_AT_ONCE)

    def text_from(first: int) -> Words:
        return Words.joined([_part(piece, slice(first, first + ROWS_AT_ONCE)) for piece in pieces])

    threads = default_threads()
    for group in range(0, len(firsts), threads):
        file.writelines(text.end_to_end() for text in in_parallel(text_from, firsts[group : group + threads]))


def _part(piece: Piece, rows: slice) -> Piece:
    if isinstance(piece, Text):
        return Text(piece.codes[rows], piece.words)
    return piece if isinstance(piece, str) else piece[rows]


def _cells(words: Words) -> Words:
    """The words as cells that stay text, and stay whole whichever delimiter a reader assumes."""
    import pyarrow.compute as pc

    if words.are_numbers:
        return words
    cells = words.array
    quote, nothing = Words.of(['"', ""]).array
    risky = pc.match_substring_regex(cells, MAY_NEED_PROTECTING)
    if risky.true_count:
        safe = Words.of([protected(word) for word in cells.filter(risky).to_pylist()])
        cells = pc.replace_with_mask(cells, risky, safe.array)
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(cells, '"', '""'), quote, nothing)
    return Words(pc.if_else(pc.match_substring_regex(cells, NEEDS_QUOTES), quoted, cells))
