"""The one reader and the one writer of CSV-like files. pyarrow is imported only when a file is read or written.

    table = read_table(path, expect=["stock", "action"])
    table.names, table.rows         the header's names, and how many rows there are under it
    table.position("next state")    a column's position, whatever its case and spacing, or None
    table.column("stock")           int64, float64 or bool values, or `Text`: whatever the cells hold
    table.numbers("stock")          int64 or float64 values; any other cell is an error
    table.text("action")            `Text(codes, words)`; the cell in row r is `words[codes[r]]`
    table.flags("done")             bool values, from `true`, `yes` or `1` and their opposites
    table.values("stock")           `column` as a list of Python values
    table.only(kept)                the rows where an array of bools is true
    table.error(message, row, "action", hint)      a `ModelError` that points at the cell

    write_table(path, ["stock", "action"], batches)      a batch is a list of columns: arrays or `Text`

A column is given by name or by position. Faults are `ModelError`s with the file, line and column.

- `cells`: how one cell spells a number or a text. `layout`: finds the delimiter and the header. `reading`: the `Table`.
- `spelling`: whole columns as text. `writing`: the file.
"""

from mdplang.support.tables.cells import Column, Text
from mdplang.support.tables.reading import Table, read_table
from mdplang.support.tables.spelling import Piece, Words
from mdplang.support.tables.writing import write_rows, write_table

__all__ = ["Column", "Piece", "Table", "Text", "Words", "read_table", "write_rows", "write_table"]
