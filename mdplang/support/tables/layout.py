"""Where a table sits in its file, and what separates its cells."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from mdplang.support.diagnostics import ModelError, Source, Span
from mdplang.support.tables.cells import folded, number_in, word_in

DELIMITERS = "\t;,|"  # in order of preference: a comma may also be a decimal mark
SAMPLED_RECORDS = 60
LONGEST_LINE = 1 << 22


class Record(NamedTuple):
    line: int
    offset: int  # in bytes
    text: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    def span(self, path: Path, delimiter: str, position: int | None = None) -> Span:
        """The place of a cell, or of the whole record."""
        text = self.text.removeprefix("\ufeff").splitlines()[0]
        start, end = 0, len(text)
        if position is not None:
            breaks, quoted = [-1], False
            for index, character in enumerate(text):
                quoted ^= character == '"'
                if character == delimiter and not quoted:
                    breaks.append(index)
            if position < len(breaks):
                start, end = breaks[position] + 1, [*breaks, end][position + 1]
        above = self.line - 1
        return Span(Source(str(path), "\n" * above + text), above + start, above + end)


def records(path: Path, delimiter: str) -> Iterator[Record]:
    """The records that hold anything. Slow: for the top of a file, and for placing an error."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        with open(path, encoding="utf-8", newline="") as file:
            while line := file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise ModelError(f"{path} has a line longer than the limit of {LONGEST_LINE:,} characters")
                if "\0" in line:
                    raise UnicodeError  # UTF-16 can pass for UTF-8 that is full of zero bytes
                taken.append(line)
                yield line.removeprefix("\ufeff")

    line, offset = 1, 0
    try:
        for cells in csv.reader(lines(), delimiter=delimiter):
            text = "".join(taken)
            if "".join(cells).strip() or text.count('"') % 2:  # a lone quotation mark is an error, which needs a place
                yield Record(line, offset, text, cells)
            line, offset = line + len(taken), offset + len(text.encode())
            taken.clear()
    except UnicodeError:
        raise ModelError(f"{path} is not UTF-8 text", hint="save it again as CSV with the encoding UTF-8") from None
    except OSError as problem:
        raise ModelError(f"cannot read {path}: {problem.strerror}") from None
    except csv.Error:  # the only one left is a cell of over 128 KiB
        return


@dataclass(frozen=True)
class Layout:
    path: Path
    delimiter: str
    header: Record | None
    first: Record  # of the data
    width: int

    def data(self) -> Iterator[Record]:
        return (record for record in records(self.path, self.delimiter) if record.line >= self.first.line)

    def record(self, row: int, rows: int) -> Record | None:
        """One of the `rows` records of the data. Quick if each of them is a line."""
        with open(self.path, "rb") as file:
            file.seek(self.first.offset)
            line = next(islice(file, row, None), None)
            if line and row + 1 + sum(1 for _ in file) == rows:
                return Record(self.first.line + row, 0, line.decode(errors="replace"), [])
        return next(islice(self.data(), row, None), None)

    def refuse_gaps(self, rows: int) -> None:
        """Raises an error at the first blank line that has a value under it. Quick if each line is a row."""
        top = self.header or self.first
        with open(self.path, "rb") as file:
            file.seek(top.offset)
            if sum(1 for _ in file) == rows + bool(self.header):
                return
        expected = top.line
        for record in chain([self.header] if self.header else [], self.data()):
            if record.line > expected:
                place = Span(Source(str(self.path), "\n" * expected), expected - 1, expected - 1)
                hint = "fill it in, or remove the line; skipping it would shift the values after it"
                raise ModelError("a value is missing on this line", place, hint)
            expected += len(record.text.encode().splitlines())

    def span(self, record: Record, position: int | None = None) -> Span:
        return record.span(self.path, self.delimiter, position)


def find_layout(path: Path, expect: Collection[str], header: bool | None) -> Layout:
    samples = {delimiter: list(islice(records(path, delimiter), SAMPLED_RECORDS)) for delimiter in DELIMITERS}
    if not any(samples.values()):
        raise ModelError(f"{path} holds no table", hint="the file is empty, or a quotation mark in it is never closed")
    delimiter, top = _header_naming(samples, expect) or _first_full_record(samples)
    sample = samples[delimiter][top:]
    if header is None:
        header = _has_no_numbers(sample[0])
    if not header:
        if top and delimiter == "," and len(sample[0].cells) == 2 and "." not in sample[0].text:
            raise ModelError(
                "this is either two columns under a title, or one column with decimal commas",
                sample[0].span(path, delimiter),
                hint="give two columns a header each, or write decimal points",
            )
        return Layout(path, delimiter, None, sample[0], _usual_width(sample))
    if len(sample) == 1:
        raise ModelError("the table has no rows under its header", sample[0].span(path, delimiter))
    named = max(position + 1 for position, cell in enumerate(sample[0].cells) if cell.strip())
    fitting = [
        record for record in sample[1:] if len(record.cells) >= named and not "".join(record.cells[named:]).strip()
    ]
    return Layout(path, delimiter, sample[0], sample[1], _usual_width(fitting or sample[:1]))


def _header_naming(samples: dict[str, list[Record]], expect: Collection[str]) -> tuple[str, int] | None:
    """The delimiter and the index of the record that holds most of the expected names.

    Of several such records it takes the one with most cells filled, because a title may repeat a name.
    """
    wanted = set(map(folded, expect))
    best, place = (0, 0), None
    for delimiter, sample in samples.items():
        for index, record in enumerate(sample):
            merit = len(wanted.intersection(folded(word_in(cell)) for cell in record.cells)), record.filled
            if merit[0] and merit > best and (place is None or merit[0] > best[0] or _has_no_numbers(record)):
                best, place = merit, (delimiter, index)
    return place


def _has_no_numbers(record: Record) -> bool:
    return all(number_in(cell) is None for cell in record.cells)


def _first_full_record(samples: dict[str, list[Record]]) -> tuple[str, int]:
    """The delimiter that splits most records alike, and the index of the first record below any title.

    A title is known by having fewer cells filled than the rows have.
    """

    def agreeing(delimiter: str) -> int:
        width = _usual_width(samples[delimiter])
        return sum(len(record.cells) == width > 1 for record in samples[delimiter])

    delimiter = max(DELIMITERS, key=agreeing)
    sample = samples[delimiter]
    usual = Counter(record.filled for record in reversed(sample)).most_common(1)[0][0]
    for index, record in enumerate(sample):
        has_empty_corner = record.filled == usual - 1 and not record.cells[0].strip()
        numbers = sum(number_in(cell) is not None for cell in record.cells)
        is_faulty_data = numbers == record.filled or (numbers and len(record.cells) == _usual_width(sample))
        is_remark = record.text.lstrip("\ufeff").startswith(("sep=", "# "))
        if (record.filled >= usual or has_empty_corner or is_faulty_data) and not is_remark:
            return delimiter, index
    return delimiter, 0


def _usual_width(sample: list[Record]) -> int:
    return Counter(len(record.cells) for record in reversed(sample)).most_common(1)[0][0] if sample else 0
