"""A policy and its values, in the shortest form that suits the model."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mdplang.analysis.lotteries import RANDOM
from mdplang.arrays import ENDED
from mdplang.output.text.blocks import Block, Table
from mdplang.output.text.grids import Grid
from mdplang.output.text.rows import WHOLE_ROWS, bias_note, rows_block
from mdplang.output.text.rules import MOST_RULES, count_rules, rules_block
from mdplang.output.text.selection import Selection

MOST_SLICES = 4
MOST_ROWS_SLICED = 200_000

Outline = Callable[[], list[Block]]
"""Gives a few rules that come close to the policy, or nothing."""


def policy_blocks(selection: Selection, with_values: bool = True, outline: Outline = list) -> list[Block]:
    """Rules if one variable settles the action, grids if two vary, and otherwise an outline or the first rows."""
    grid = Grid(selection) if len(selection.varying) in (1, 2) else None
    blocks = action_blocks(selection, grid)
    is_intricate = not blocks and len(selection.varying) > 2 and len(selection.deciding.states) > WHOLE_ROWS
    if is_intricate and (rules := outline()):
        return rules
    if with_values and grid:
        blocks += _value_grids(grid)
    elif with_values and len(selection.rows.states) > 1:
        blocks.append(rows_block(selection, None))
    return blocks


def action_blocks(selection: Selection, grid: Grid | None, title: str = "Policy") -> list[Block]:
    labels = selection.deciding.labels
    if selection.answer.policy_name == RANDOM or not len(labels) or labels.max() == ENDED:
        return []
    if labels.min() == labels.max():
        action = selection.action(labels[0])
        rule = (
            f"always {action}"
            if selection.has_all_times
            else f"{action} at time {selection.answer.compiled.first_time}"
        )
        return [Table((), [[rule]], title, align="<")]
    if rules := _as_rules(selection):
        return [rules]
    return [grid.actions()] if grid else _by_slices(selection)


def _by_slices(selection: Selection) -> list[Block]:
    """If one of three variables has few values, the policy over the other two for each of them."""
    if len(selection.varying) != 3 or not WHOLE_ROWS < len(selection.deciding.states) <= MOST_ROWS_SLICED:
        return []
    levels = {position: selection.levels(position, selection.deciding)[0] for position in selection.varying}
    position = min(levels, key=lambda position: len(levels[position]))
    if len(levels[position]) > MOST_SLICES:
        return []
    blocks, codes = [], selection.answer.codes(selection.rows, position)
    for code in levels[position]:
        part = Selection(selection.answer, [selection.rows.take(codes == code)])
        if not part.where:  # too many variables are fixed for a title to say which slice this is
            return []
        blocks += action_blocks(part, Grid(part) if part.varying else None, f"Policy{part.where}")
    return blocks


def _as_rules(selection: Selection) -> Block | None:
    """The policy as rules on one variable, if that variable alone decides the action.

    Where several variables vary, the rules must also be few, and far fewer than the states.
    """
    for position in selection.varying:
        if found := selection.actions_by(position):
            count = count_rules(found[1])
            if len(selection.varying) == 1 or count <= min(MOST_RULES, len(selection.deciding.states) // 2):
                return rules_block(selection, position, *found)
    return None


def _value_grids(grid: Grid) -> list[Block]:
    answer, values, where = grid.selection.answer, grid.rows.values, grid.selection.where
    error, bias = answer.largest_error, None if answer.result.bias_is_costly else answer.result.bias
    if bias is None and not answer.result.bias_is_costly:
        return [grid.values(values, error, f"Values{where}", "value")]
    with np.errstate(invalid="ignore"):
        is_level = answer.headline is not None and not np.ptp(values) > 2 * error
    title = f"Gain {answer.compiled.objective.pace}{where}"
    gains: list[Block] = [] if is_level else [grid.values(values, error, title, "gain")]
    if bias is None or bias_note(answer):
        return [*gains, bias_note(answer)]
    title = f"Bias: the total {answer.compiled.objective.unit} beyond the gain{where}"
    note = "The gain is the same in all these states." if is_level else ""
    return [*gains, grid.values(bias[grid.rows.states], answer.result.bias_error or 0.0, title, "bias", note)]
