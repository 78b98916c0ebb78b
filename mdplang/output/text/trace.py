"""What each iteration of a textbook method did."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.output.text.blocks import WIDTH, Block, Table
from mdplang.output.text.grids import Grid
from mdplang.output.text.numbers import column, counted, rounded_up
from mdplang.output.text.policy import action_blocks
from mdplang.output.text.rows import rows_block
from mdplang.output.text.selection import Selection
from mdplang.output.text.text import width_of
from mdplang.solvers.iteration import BRIEF_TRACE, TRACED_STATES
from mdplang.solvers.methods import METHODS
from mdplang.solvers.result import Iteration


def trace_blocks(selection: Selection) -> list[Block]:
    sweeps = selection.answer.result.sweeps
    count = len(selection.answer.result.values)
    kept = [sweep for sweep in sweeps if sweep.values is not None and len(sweep.values) == count]
    has_grids = len(selection.varying) == 2 or (len(selection.varying) == 1 and count > TRACED_STATES)
    blocks = _tables(selection, with_values=len(kept) == len(sweeps) and count <= TRACED_STATES and not has_grids)
    shown = kept[:BRIEF_TRACE] + kept[BRIEF_TRACE:][-1:]
    details = [block for sweep in shown for block in _details(selection, sweep, has_grids)]
    is_cut = details and len(shown) < len(sweeps)
    return blocks + details + (["Other sweeps are left out. In Python, `model.iterate` gives each."] if is_cut else [])


def _details(selection: Selection, sweep: Iteration, has_grids: bool) -> list[Block]:
    """A sweep's grid of values, and its policy if the method works on policies."""
    answer, choice = selection.answer, _choice(selection.answer, sweep)
    if choice is None and not has_grids:
        return []
    assert sweep.values is not None
    result = replace(answer.result, values=sweep.values, choice=answer.result.choice if choice is None else choice)
    then = Answer(answer.compiled, replace(result, error=0.0), answer.settings)
    part = Selection(then, [then.all_rows(then.steps).take(selection.rows.states)])
    grid = Grid(part) if len(part.varying) in (1, 2) else None
    blocks = [] if choice is None else action_blocks(part, grid) or [rows_block(part, None)]
    if grid and has_grids:
        blocks.append(grid.values(grid.rows.values, 0.0, f"Values{part.where}", "value"))
    return [
        replace(block, title=f"Sweep {sweep.number}. {block.title}") for block in blocks if isinstance(block, Table)
    ]


def _choice(answer: Answer, sweep: Iteration) -> np.ndarray | None:
    """None unless the method improves policies, and did so on the model's own choices."""
    if METHODS[answer.settings.method].sweeps == 1 or answer.policy_name or answer.compiled.engine != "stored":
        return None
    process = answer.compiled.process
    if sweep.policy is None or not np.isfinite(process.reward).all():
        return None
    return (sweep.policy - process.graph.first_row[: process.states]).astype(np.int32)


def _tables(selection: Selection, with_values: bool) -> list[Block]:
    answer, result = selection.answer, selection.answer.result
    header = ["sweep", "change", "bound"]
    rows = [[str(sweep.number), f"{sweep.change:.3g}", rounded_up(sweep.bound, 3)] for sweep in result.sweeps]
    note = f"Stopped after {counted(len(rows), 'sweep')}"
    if result.sweep_limit is not None:
        note += f"; the a-priori count is N = {result.sweep_limit:,}"
    note += f". Every value is within `bound` of the {'true one' if answer.policy_name else 'optimum'}"
    if answer.compiled.objective.discount == 1:
        note += ". With no discount, the method was run again for this trace, and `bound` comes from the answer above."
    else:
        note += ", apart from rounding."
    if not with_values or not selection.varying:
        return [Table(header, rows, "Trace", note)]
    iterates = [sweep.values for sweep in result.sweeps]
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
