"""What each iteration of a textbook method did."""

from __future__ import annotations

import numpy as np

from mdplang.output.text.blocks import WIDTH, Block, Table
from mdplang.output.text.numbers import column, counted
from mdplang.output.text.selection import Selection
from mdplang.output.text.text import width_of


def trace_blocks(selection: Selection) -> list[Block]:
    answer, result = selection.answer, selection.answer.result
    if not result.sweeps:
        return ["There is no trace: only a named --method on a discounted model without a horizon leaves one."]
    header = ["sweep", "change", "bound"]
    rows = [[str(sweep.number), f"{sweep.change:.3g}", f"{sweep.bound:.3g}"] for sweep in result.sweeps]
    note = f"Stopped after {counted(len(rows), 'sweep')}"
    if result.sweep_limit is not None:
        note += f"; the a-priori count is N = {result.sweep_limit:,}"
    note += ". Every value is within `bound` of the optimum."
    iterates = [sweep.values for sweep in result.sweeps if sweep.values is not None]
    if not iterates or len(iterates[0]) < len(result.values) or not selection.varying:
        return [Table(header, rows, "Trace", note)]
    codes = [answer.codes(selection.deciding, position) for position in selection.varying]
    order = np.lexsort(codes[::-1])
    names = [
        ",".join(selection.word(n, code[row]) for n, code in zip(selection.varying, codes, strict=True))
        for row in order
    ]
    cells = np.reshape(column(np.array(iterates)[:, selection.deciding.states[order]].flat, digits=4), (len(rows), -1))
    by = ",".join(selection.variables[position].title for position in selection.varying)
    wide = [row + values for row, values in zip(rows, cells.tolist(), strict=True)]
    if width_of(table := Table(header + names, wide, f"Trace, with the values by {by}", note)) <= 1.2 * WIDTH:
        return [table]
    step = max((WIDTH - 10) // (2 + max(map(len, [*names, *cells.flat]))), 1)
    parts = [
        Table(
            ["sweep", *names[first : first + step]],
            [[row[0], *row[len(header) + first :][:step]] for row in wide],
            f"Values by {by}",
        )
        for first in range(0, len(names), step)
    ]
    return [Table(header, rows, "Trace", note), *parts]
