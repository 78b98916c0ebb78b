"""Reads a table as people and spreadsheets save it. Cells stay text until a column is asked for."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.support.diagnostics import ModelError, did_you_mean
from mdplang.support.native import default_threads, in_parallel, require_memory
from mdplang.support.tables.cells import Column, Text, folded, is_formatted_number, number_in, word_in
from mdplang.support.tables.layout import LONGEST_LINE, Layout, find_layout

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow import ChunkedArray

MEMORY_PER_BYTE = 4  # the cells, their offsets, and the columns made from them
SAMPLE = 1000
TOTALS = ("total", "totals", "grandtotal", "sum")
FLAGS = dict.fromkeys(("true", "yes", "t", "y"), 1) | dict.fromkeys(("false", "no", "f", "n", ""), 0)
ROWS_OF_A_SPREADSHEET = 1 << 20
PLAIN = r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"


def read_table(path: str | os.PathLike[str], expect: Collection[str] = (), header: bool | None = True) -> Table:
    """Reads a UTF-8 file of cells separated by commas, semicolons, tabs or bars.

    `expect` lists names that the header may hold, which tells it from a title above it. With `header=None` the first
    row is a header unless it holds a number. Empty rows and empty columns without a name are dropped,
    except that in a single column an empty row is a missing value.
    """
    layout = find_layout(Path(path), expect, header)
    require_memory(MEMORY_PER_BYTE * layout.path.stat().st_size, f"reading {path}")
    cells = _without_empty_rows(_parse(layout))

    names = [word_in(cell) for cell in layout.header.cells] if layout.header else []
    table = Table(layout, (names + [""] * layout.width)[: layout.width], cells.columns)
    _check_last_row(table, layout, cells.columns)
    if len(table.names) == 1:
        layout.refuse_gaps(table.rows)
    return table


def _without_empty_rows(cells: pa.Table) -> pa.Table:
    import pyarrow.compute as pc

    filled = None
    for column in cells.columns:
        filled = _filled(column) if filled is None else pc.or_(filled, _filled(column))
        if pc.all(filled).as_py():  # as a rule, the first column settles it
            return cells
    return cells.filter(filled)


def _check_last_row(table: Table, layout: Layout, columns: list[ChunkedArray]) -> None:
    """Two faults that would pass for data: a spreadsheet's totals, and a quotation that runs to the end of the file."""
    last = [cells[-1].as_py() for cells in columns]
    if "\n" in last[-1]:
        record = layout.record(table.rows - 1, table.rows)
        if record is None or record.text.count('"') % 2:
            raise table.error("a quotation mark in this row is never closed", table.rows - 1)
    if 2 < table.rows < ROWS_OF_A_SPREADSHEET and any(folded(cell).rstrip(":") in TOTALS for cell in last):
        for cells in columns:
            *parts, whole = map(number_in, cells.to_pylist())
            if whole and math.isclose(whole, sum(filter(None, parts)), rel_tol=1e-3):
                raise table.error("this row holds totals, not data", table.rows - 1, hint="remove it")


def _filled(cells: ChunkedArray) -> ChunkedArray:
    import pyarrow.compute as pc

    return pc.and_not(pc.binary_length(cells).cast("bool"), pc.utf8_is_space(cells))


def _parse(layout: Layout) -> pa.Table:
    import pyarrow as pa
    from pyarrow import csv

    def uneven(row: csv.InvalidRow) -> str:
        return "error" if row.text.replace(layout.delimiter, "").replace('""', "").strip() else "skip"

    names = [str(position) for position in range(layout.width)]
    try:
        with pa.OSFile(str(layout.path)) as file:
            file.seek(layout.first.offset)
            return csv.read_csv(
                file,
                csv.ReadOptions(column_names=names, block_size=LONGEST_LINE),
                csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=uneven),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    except (pa.ArrowException, OSError) as problem:
        for record in layout.data():
            if len(record.cells) != layout.width:
                spare = len(record.cells) > layout.width and layout.delimiter == ","
                raise ModelError(
                    f"this row has {len(record.cells)} of the table's {layout.width} cells"
                    if len(record.cells) < layout.width
                    else f"this row has {len(record.cells)} cells, but the table has {layout.width} columns",
                    layout.span(record),
                    "write decimal points, and put text that holds a comma in double quotes"
                    if spare
                    else "give every row a cell for each column, and remove rows that are not data",
                ) from None
        raise ModelError(f"cannot read {layout.path}: {problem}", hint="is a quotation mark never closed?") from None


class Table:
    """The cells of a file. Rows count from 0 under the header, without the empty ones."""

    def __init__(self, layout: Layout, names: list[str], cells: list[ChunkedArray]) -> None:
        import pyarrow.compute as pc

        self.path, self.rows = layout.path, len(cells[0])
        self._layout = layout
        self._rows_in_file = self.rows
        self._kept: np.ndarray | None = None  # which of those these are, if not all
        self._places = [place for place, name in enumerate(names) if name or pc.any(_filled(cells[place])).as_py()]
        self._cells = [cells[place] for place in self._places]
        self.names = [names[place] for place in self._places]  # each is "" in a file with no header

    def only(self, kept: np.ndarray) -> Table:
        """Some rows of the whole table. Errors still point at their places in the file."""
        import pyarrow as pa

        bits = pa.py_buffer(np.packbits(kept, bitorder="little"))
        mask, part = pa.Array.from_buffers(pa.bool_(), len(kept), [None, bits]), copy.copy(self)
        part._cells = [cells.filter(mask) for cells in self._cells]
        part._kept, part.rows = np.flatnonzero(kept), int(np.count_nonzero(kept))
        return part

    def position(self, *names: str) -> int | None:
        """The column with one of these names. An exact match wins over one that differs in case or spacing."""
        wanted = set(map(folded, names))
        found = [position for position, name in enumerate(self.names) if name == names[0]]
        found = found or [position for position, name in enumerate(self.names) if folded(name) in wanted]
        if len(found) > 1:
            raise self.error(f"two columns could be `{names[0]}`", None, found[1], "rename or remove one of them")
        return found[0] if found else None

    def require(self, *names: str) -> int:
        """As `position`, but a missing column is an error."""
        position = self.position(*names)
        if position is None:
            known = ", ".join(f"`{name}`" for name in self.names[:20])
            hint = did_you_mean(names[0], self.names) or f"the columns are {known}"
            raise self.error(f"there is no column `{names[0]}`", hint=hint)
        return position

    def error(
        self, message: str, row: int | None = None, column: str | int | None = None, hint: str | None = None
    ) -> ModelError:
        """An error at a cell; with no column, at a row; with no row, at the header."""
        layout = self._layout
        row = row if row is None or self._kept is None else self._kept[row]
        record = (layout.header or layout.first) if row is None else layout.record(int(row), self._rows_in_file)
        if record is None:
            return ModelError(f"{self.path}: {message}", hint=hint)
        place = None if column is None else self._places[self._position(column)]
        return ModelError(message, layout.span(record, place), hint)

    def text(self, column: str | int) -> Text:
        """The cells without their outer spaces. An empty cell is the word ""."""
        codes, cells = _encoded(self._cells[self._position(column)])
        numbers: dict[str, int] = {}
        merged = [numbers.setdefault(word_in(cell), len(numbers)) for cell in cells]
        return Text(codes if len(numbers) == len(cells) else np.array(merged, np.int32)[codes], list(numbers))

    def numbers(self, column: str | int, empty: float | None = None) -> np.ndarray:
        """int64 if every cell is a whole number without a point, else float64. `empty` stands in for an empty cell."""
        import pyarrow.compute as pc

        position = self._position(column)
        cells = self._cells[position]
        numbers = _plain(cells, (np.int64, np.float64), empty)
        if numbers is not None and self._layout.delimiter != ";":
            return numbers
        if numbers is None:
            tidy = pc.replace_substring(pc.utf8_trim_whitespace(cells), ",", ".")
            numbers = _plain(tidy, (np.int64, np.float64), empty)
        if numbers is None:  # only the cells that are spelt some other way go through Python
            is_plain = pc.match_substring_regex(tidy, PLAIN)
            odd = ~_mask(is_plain)
            spelt = self._spelt(position, cells.filter(pc.invert(is_plain)), np.flatnonzero(odd), empty)
            numbers = _merged(_plain(tidy.filter(is_plain), (np.int64, np.float64)), odd, spelt)
        self._check_decimal_marks(position)
        return numbers

    def _spelt(self, position: int, cells: ChunkedArray, rows: np.ndarray, empty: float | None) -> np.ndarray:
        """Parses the cells that Arrow cannot, such as `1/6` and `25%`. `rows` says where they are, for an error."""
        codes, distinct = _encoded(cells)
        values = []
        for code, cell in enumerate(map(str.strip, distinct)):
            values.append(number_in(cell) if cell else empty)
            if values[-1] is None:
                found = f"`{cell}` is not a number" if cell else "a number is missing"
                where = f" in the column `{self.names[position]}`" if self.names[position] else ""
                hint = "write a number such as 12, -0.5, 1/6 or 25%, with no unit and no thousands separator"
                raise self.error(found + where, rows[np.argmax(codes == code)], position, hint)
        return np.array(values)[codes]

    def whole_numbers(self, column: str | int, empty: int | None = None) -> np.ndarray | None:
        """A quick way for a column that may hold names: int64 if the cells are plain integers, and otherwise None."""
        import pyarrow.compute as pc

        cells = self._cells[self._position(column)]
        numbers = _plain(cells, (np.int64,), empty)
        if numbers is None:
            return None
        from_zero = cells.filter(pc.starts_with(cells, "0"))  # `007` and `0x1f` are names
        return None if (pc.max(pc.binary_length(from_zero)).as_py() or 0) > 1 else numbers

    def flags(self, column: str | int) -> np.ndarray:
        """A column of yes and no. An empty cell is no."""
        codes, words = self.text(column)
        meanings = [FLAGS.get(word.casefold(), number_in(word)) for word in words]
        for code, meaning in enumerate(meanings):
            if meaning not in (0, 1):
                row = int(np.argmax(codes == code))
                raise self.error(f"`{words[code]}` is not `true`, `false` or empty", row, column)
        return np.array(meanings, bool)[codes]

    def column(self, column: str | int) -> Column:
        """Numbers if at least half the cells are, booleans if all are `true` or `false`, and otherwise text."""
        if _plain(self._cells[self._position(column)][:SAMPLE], (np.float64,)) is not None:
            return self.numbers(column)
        codes, words = text = self.text(column)
        if not any(words):
            raise self.error("this column is empty", 0, column)
        if all(word.casefold() in ("true", "false") for word in words):
            return np.array([word.casefold() == "true" for word in words])[codes]
        numeric = np.array([number_in(word) is not None or is_formatted_number(word) for word in words])
        return self.numbers(column) if 2 * np.count_nonzero(numeric[codes]) >= self.rows else text

    def values(self, column: str | int) -> list[Any]:
        """`column` as Python values."""
        found = self.column(column)
        return [found.words[code] for code in found.codes.tolist()] if isinstance(found, Text) else found.tolist()

    def _position(self, column: str | int) -> int:
        return self.require(column) if isinstance(column, str) else column

    def _check_decimal_marks(self, position: int) -> None:
        """Refuses a cell such as `1,000`, whose mark may separate either thousands or decimals.

        The usual decimal mark is a comma in a file with semicolons, and a point in any other. The other mark is
        accepted where the column shows that it marks decimals.
        """
        import pyarrow.compute as pc

        cells = self._cells[position]
        usual, other = (",", ".") if self._layout.delimiter == ";" else (".", ",")
        marked = pc.sum(pc.match_substring(cells, other)).as_py()
        if not marked:
            return
        grouped = pc.match_substring_regex(cells, rf"^[^0-9.,]*[1-9]\d?\d?[{other}]\d\d\d\D*$")
        doubtful = pc.sum(grouped).as_py()
        if doubtful == marked or (doubtful and pc.any(pc.match_substring(cells, usual)).as_py()):
            row = pc.indices_nonzero(grouped)[0].as_py()
            cell = cells[row].as_py().strip()
            hint = f"write {cell.replace(other, '')} or {cell.replace(other, usual)}"
            raise self.error(f"the `{other}` in `{cell}` may mark thousands or decimals", row, position, hint)


def _plain(cells: ChunkedArray, dtypes: tuple[type, ...], empty: float | None = None) -> np.ndarray | None:
    """The cells as the first of the types that fits, if they are all numbers as programs write them."""
    import pyarrow as pa

    for dtype in dtypes:
        if empty is not None and np.dtype(dtype).kind == "i" and not isinstance(empty, int):
            continue
        with suppress(pa.ArrowInvalid):
            _cast(cells[:SAMPLE], dtype, empty)  # a cast that fails is slow, so a sample goes first
            return _cast(cells, dtype, empty)
    return None


def _cast(cells: ChunkedArray, dtype: type, empty: float | None) -> np.ndarray:
    """A chunk at a time and on all cores, straight into the result."""
    import pyarrow as pa
    import pyarrow.compute as pc

    numbers: np.ndarray = np.empty(len(cells), dtype)
    chunks = [chunk for chunk in cells.chunks if len(chunk)]
    places = np.split(numbers, np.cumsum([len(chunk) for chunk in chunks], dtype=int))
    threads = min(default_threads(), len(chunks))

    def cast(thread: int) -> None:
        for chunk, place in zip(chunks[thread::threads], places[thread::threads], strict=False):
            filled: slice | np.ndarray = slice(None)
            if empty is not None and not (lengths := _view(pc.binary_length(chunk), np.int32)).all():
                place[:], filled = empty, lengths > 0
                chunk = chunk.filter(pc.binary_length(chunk).cast("bool"))
            place[filled] = values = _view(chunk.cast(pa.from_numpy_dtype(dtype)), dtype)
            if np.isnan(values).any():
                raise pa.ArrowInvalid("`nan` is not a number")

    in_parallel(cast, range(threads))
    return numbers


def _merged(usual: Any, odd: np.ndarray, others: np.ndarray) -> np.ndarray:
    merged = np.empty(len(odd), np.result_type(usual, others))
    merged[~odd], merged[odd] = usual, others
    return merged


def _mask(booleans: ChunkedArray) -> np.ndarray:
    return _array(booleans.cast("uint8"), bool)


def _view(chunk: pa.Array, dtype: type) -> np.ndarray:
    """Through the buffers, because pyarrow's own conversion imports pandas."""
    return np.frombuffer(chunk.buffers()[1] or b"", dtype, chunk.offset + len(chunk))[chunk.offset :]


def _array(chunked: ChunkedArray, dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *(_view(chunk, dtype) for chunk in chunked.chunks if len(chunk))])


def _encoded(cells: ChunkedArray) -> tuple[np.ndarray, list[str]]:
    encoded = cells.dictionary_encode()  # the chunks share one dictionary
    return _array(encoded, np.int32), encoded.chunks[-1].dictionary.to_pylist()
