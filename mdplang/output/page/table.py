"""The table of states, which `filter.js` filters and sorts."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

import numpy as np

from mdplang.output.page.markup import element
from mdplang.output.text.notebook import escaped
from mdplang.output.text.rows import rows_block
from mdplang.output.text.selection import Selection

MOST_ROWS = 6_000
MOST_CHARACTERS = 300_000
MOST_COLUMNS = 10
PROBE = 20  # how many rows are measured, to estimate the length of one
HELP = "Filter by a value, a range such as 3..7, or a comparison such as >10. Click a heading to sort."


def state_table(selection: Selection) -> str:
    """Every row if they fit. Otherwise the first found from the start, and others evenly spread."""
    answer, total = selection.answer, len(selection.rows.states)
    selection = copy(selection)
    if len(selection.variables) <= MOST_COLUMNS:  # each element of an array can then be filtered
        selection.variables = tuple(
            replace(variable, name=variable.title, element=None) for variable in selection.variables
        )
    probe = rows_block(selection, PROBE).rows
    length = max(sum(len(escaped(cell).encode()) + len("<td>") for cell in row) for row in probe) + len("<tr></tr>\n")
    count = max(min(total, MOST_ROWS, MOST_CHARACTERS // length), 1)
    if count < total:
        chosen = np.append(np.arange(count // 4), np.linspace(count // 4, total - 1, count - count // 4).astype(int))
        selection.rows = selection.rows.take(chosen)
    table = rows_block(selection, count)
    heads = "".join(f"<th><button>{escaped(name)}</button></th>" for name in table.header)
    boxes = "".join(
        f'<td><input type="search" size="6" placeholder="filter" aria-label="filter by {escaped(name)}"></td>'
        for name in table.header
    )
    body = "\n".join("<tr>" + "".join(f"<td>{escaped(cell)}" for cell in row) + "</tr>" for row in table.rows)
    partial = (
        f"The table holds {count:,} of the {answer.row_count:,} rows, so a state that is missing here may still exist."
        " `mdplang solve` with `--output FILE.csv` writes them all."
    )
    return (
        element("p", partial, "note") * (count < answer.row_count)
        + f'<p class="note" id="help" hidden>{escaped(HELP)} <output id="count"></output></p>'
        + f'<div class="scroll" tabindex="0"><table id="rows"><thead><tr>{heads}</tr>'
        + f'<tr id="filters" hidden>{boxes}</tr></thead>'
        + f"<tbody>\n{body}\n</tbody></table></div>"
    )
