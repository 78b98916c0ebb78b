"""A solution's report: a summary, then the parts that were asked for."""

from __future__ import annotations

import math

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.lookup import state_at
from mdplang.analysis.solving import shortfall
from mdplang.arrays import Criterion, show_value
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.limits import limit_facts
from mdplang.output.text.numbers import between, bounded, column, counted, earned, rounded_up
from mdplang.output.text.policy import Outline, policy_blocks
from mdplang.output.text.rows import q_blocks, rows_block
from mdplang.output.text.selection import Selection
from mdplang.output.text.trace import trace_blocks

MANY_STATES = 1 << 20
MOST_STATES_SHOWN = 1 << 25  # looking at more for a pattern would take more memory than the solve
FIRST_STATES = 10_000
MORE = "`--rows N` lists N states, and `--output FILE.csv` writes them all."


def solution_blocks(
    answer: Answer,
    opening: list[Block],
    *,
    q: bool = False,
    rows: int | None = None,
    outline: Outline = list,
    part: tuple[Selection, list[str]] | None = None,
) -> list[Block]:
    """`part` has the rows to show in place of them all, and sentences that say which they are."""
    blocks = list(opening)
    wants_policy = not shortfall(answer) and not answer.compiled.objective.threshold and rows != 0
    if not (wants_policy or answer.settings.trace or rows or q):
        return blocks
    if part:
        glance, selection, outline = None, part[0], list  # an outline would be of the whole policy
        selection.has_all_times = True  # that were asked for, unless the sentences say otherwise
        blocks.append(" ".join(part[1]))
    else:
        glance = _glance(answer, rows)
        selection = glance or Selection(answer)
    if answer.result.sweeps:
        blocks += trace_blocks(selection)
    if wants_policy and glance:
        blocks += [] if q or rows else outline() or [rows_block(selection, None)]
    elif wants_policy and (selection.has_all_times or len(selection.rows.states) > 1):
        with_values = not (q or rows or answer.result.is_accepted)
        blocks += policy_blocks(selection, with_values, outline if with_values else list)
    if q and not answer.result.shortfall:
        blocks += q_blocks(selection, rows)
    elif rows:
        blocks.append(rows_block(selection, rows))
    if not selection.has_all_times:
        return [*blocks, "Later times are not shown. `--output FILE.csv` writes them all."]
    is_cut = any(isinstance(block, Table) and (block.is_cut or block.is_approximate) for block in blocks)
    return blocks + ([MORE] if is_cut else [])


def _glance(answer: Answer, rows: int | None) -> Selection | None:
    """The first states alone, where looking at all would cost much and is unlikely to show a pattern."""
    if answer.compiled.objective.horizon is not None or answer.row_count <= MANY_STATES:
        return None
    first = answer.first_rows(min(max(rows or 0, FIRST_STATES), answer.row_count))
    selection = Selection(answer, [first], is_partial=len(first.states) < answer.row_count)
    if answer.compiled.engine == "stored":  # a look at all is cheap enough if one variable may settle the action
        return (
            selection if len(selection.varying) > 3 and not any(map(selection.actions_by, selection.varying)) else None
        )
    return selection if len(selection.varying) > 3 or answer.row_count > MOST_STATES_SHOWN else None


def summary(answer: Answer, seconds: float) -> Facts:
    compiled, result, start = answer.compiled, answer.result, answer.start
    objective, starts = compiled.objective, compiled.start
    facts = [("objective", str(objective))]
    if answer.policy_name:
        facts.append(("policy", answer.policy_name))
    facts.append(("states", f"{len(compiled.states):,}"))
    if start is not None:
        facts.append(("start", str(state_at(compiled, start))))
    else:
        how = "any of" if starts.probability is None else "drawn from"
        facts.append(("start", f"{how} {len(starts.states):,} states"))
    if threshold := objective.threshold:
        verdict = "undecided" if answer.verdict is None else show_value(answer.verdict)
        facts.append(("answer", f"{verdict} (is the value {threshold.relation} {threshold.bound:.15g}?)"))
    facts.append(("gain" if objective.criterion is Criterion.AVERAGE else "value", value_text(answer)))
    if result.is_accepted and answer.headline:
        _, lower, upper = answer.headline
        facts.append(("earns", f"{earned(lower, upper, objective.maximize)} (a gap of {rounded_up(upper - lower, 2)})"))
    facts += limit_facts(answer.constraints)
    if answer.first_action and not shortfall(answer) and not threshold:
        facts.append(("action", answer.decision(start or 0) or ""))
    work = f"{result.method}, {counted(result.iterations, 'iteration')}"
    work += ", generated engine" * (result.engine == "generated")
    facts.append(("time", f"{seconds:.2f} s ({work})"))
    notes = [result.shortfall if result.is_accepted else None, answer.why_infinite(), *compiled.notes, *answer.notes]
    return Facts(facts + [("note", note) for note in notes if note])


def value_text(answer: Answer) -> str:
    unit = f" {answer.compiled.objective.pace}" if answer.compiled.objective.criterion is Criterion.AVERAGE else ""
    if answer.headline is None:
        error, values = answer.largest_error, answer.result.values
        if math.isinf(error):
            return "no bound yet"
        if answer.result.shortfall:
            lower, upper = answer.result.lower[: len(values)], answer.result.upper[: len(values)]
            return f"{between(np.fmin.reduce(lower), np.fmax.reduce(upper))}{unit}, each within {rounded_up(error)}"
        least, most = column([np.fmin.reduce(values), np.fmax.reduce(values)], error, digits=7)
        spread = f"{least}{unit} in every state" if least == most else f"from {least} to {most}{unit}, by state"
        return spread + (f" (rounded; each is known to {rounded_up(error)})" if error else "")
    return (between(*answer.headline[1:]) if answer.result.shortfall else bounded(*answer.headline)) + unit
