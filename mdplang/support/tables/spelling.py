"""Turns columns into text inside Arrow, so that no cell passes through Python.

Arrays cross over through their buffers, because pyarrow's own conversions import pandas.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.support.tables.cells import Column, Text

if TYPE_CHECKING:
    from pyarrow import Array, Buffer

Piece = str | Column
"""One part of every row's text: a column, or a string that is the same in all rows."""

SAMPLE = 512  # how many reals of a column are sampled, to see whether it repeats its values


class Words(Sequence[str]):
    """Strings held by Arrow, for a `Text` that has millions of them or is spelt many times."""

    def __init__(self, array: Array, are_numbers: bool = False) -> None:
        self.array, self.are_numbers = array, are_numbers

    @classmethod
    def of(cls, words: Sequence[str]) -> Words:
        import pyarrow as pa

        if isinstance(words, Words):
            return words
        encoded = [word.encode(errors="backslashreplace") for word in words]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(pa.LargeStringArray.from_buffers(len(words), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))))

    @classmethod
    def joined(cls, pieces: Sequence[Piece], between: str = "") -> Words:
        """For each row, its pieces side by side. Reals read back exactly, and the code -1 is an empty piece."""
        import pyarrow.compute as pc

        if len(pieces) == 1 and isinstance(pieces[0], np.ndarray):
            return cls(_spelt(pieces[0]), are_numbers=True)
        return cls(pc.binary_join_element_wise(*map(_spelt, [*pieces, between]), null_handling="replace"))

    def end_to_end(self) -> Buffer:
        """The UTF-8 bytes of all the words, with nothing between them."""
        _, offsets, text = self.array.buffers()
        return text[: int(np.frombuffer(offsets, np.int64)[len(self)])]

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        return self.array[index].to_pylist() if isinstance(index, slice) else self.array[index].as_py()

    def __iter__(self) -> Iterator[str]:
        return iter(self.array.to_pylist())


def _spelt(piece: Piece) -> Array:
    if isinstance(piece, str):
        return Words.of([piece]).array[0]
    if isinstance(piece, Text):
        present = piece.codes >= 0
        return Words.of(piece.words).array.take(_wrapped(piece.codes, None if present.all() else present))
    if piece.dtype == bool:
        return _spelt(Text(piece.view(np.int8), ("false", "true")))
    if piece.dtype.kind != "f":
        return _wrapped(piece).cast("large_string")
    reals = _wrapped(piece + 0.0)  # adding 0 drops the sign of -0
    sample = piece[:: len(piece) // SAMPLE + 1].tolist()
    if 2 * len(set(sample)) > len(sample):
        return reals.cast("large_string")
    distinct = reals.dictionary_encode()  # looking a real up is quicker than spelling it
    return distinct.dictionary.cast("large_string").take(distinct.indices)


def _wrapped(values: np.ndarray, present: np.ndarray | None = None) -> Array:
    import pyarrow as pa

    mask = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [mask, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
