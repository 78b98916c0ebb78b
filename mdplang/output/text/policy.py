"""A policy and its values, in the shortest form that suits the model."""

from __future__ import annotations

import numpy as np

from mdplang.analysis.answer import RANDOM
from mdplang.arrays import ENDED
from mdplang.output.text.blocks import Block, Table
from mdplang.output.text.grids import Grid
from mdplang.output.text.rows import WHOLE_ROWS, bias_note, rows_block
from mdplang.output.text.rules import MOST_RULES, count_rules, rules_block
from mdplang.output.text.survey import Survey

MOST_SLICES = 4
MOST_ROWS_SLICED = 200_000


def policy_blocks(survey: Survey, with_values: bool = True) -> list[Block]:
    """Rules if one variable settles the action, grids if two vary, and otherwise the first rows."""
    grid = Grid(survey) if len(survey.varying) in (1, 2) else None
    blocks = _actions(survey, grid)
    if with_values and grid:
        blocks += _value_grids(grid)
    elif with_values and len(survey.rows.states) > 1:
        blocks.append(rows_block(survey, None))
    return blocks


def _actions(survey: Survey, grid: Grid | None, title: str = "Policy") -> list[Block]:
    labels = survey.deciding.labels
    if survey.answer.policy == RANDOM or not len(labels) or labels.max() == ENDED:
        return []
    if labels.min() == labels.max():
        action = survey.action(labels[0])
        rule = f"always {action}" if survey.has_all_times else f"{action} at time {survey.answer.compiled.first_time}"
        return [Table((), [[rule]], title, align="<")]
    if rules := _as_rules(survey):
        return [rules]
    return [grid.actions()] if grid else _by_slices(survey)


def _by_slices(survey: Survey) -> list[Block]:
    """If one of three variables has few values, the policy over the other two for each of them."""
    if len(survey.varying) != 3 or not WHOLE_ROWS < len(survey.deciding.states) <= MOST_ROWS_SLICED:
        return []
    levels = {position: survey.levels(position, survey.deciding)[0] for position in survey.varying}
    position = min(levels, key=lambda position: len(levels[position]))
    if len(levels[position]) > MOST_SLICES:
        return []
    blocks, codes = [], survey.answer.codes(survey.rows, position)
    for code in levels[position]:
        part = Survey(survey.answer, [survey.rows.take(codes == code)])
        if not part.where:  # too many variables are fixed for a title to say which slice this is
            return []
        blocks += _actions(part, Grid(part) if part.varying else None, f"Policy{part.where}")
    return blocks


def _as_rules(survey: Survey) -> Block | None:
    """Of several variables, one is singled out only if its rules are few, and fewer than its values."""
    for position in survey.varying:
        if found := survey.actions_by(position):
            count = count_rules(found[1])
            if len(survey.varying) == 1 or count <= min(MOST_RULES, len(survey.deciding.states) // 2):
                return rules_block(survey, position, *found)
    return None


def _value_grids(grid: Grid) -> list[Block]:
    answer, values, where = grid.survey.answer, grid.rows.values, grid.survey.where
    error, bias = answer.largest_error, answer.result.bias
    if bias is None:
        return [grid.values(values, error, f"Values{where}", "value")]
    with np.errstate(invalid="ignore"):
        is_level = answer.headline is not None and not np.ptp(values) > 2 * error
    gains: list[Block] = [] if is_level else [grid.values(values, error, f"Gain per step{where}", "gain")]
    if missing := bias_note(answer):
        return [*gains, missing]
    title = f"Bias: the total {answer.compiled.objective.unit} beyond the gain{where}"
    note = "The gain is the same in all these states." * is_level
    return [*gains, grid.values(bias[grid.rows.states], answer.result.bias_error or 0.0, title, "bias", note)]
