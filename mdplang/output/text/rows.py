"""States listed one to a line, with their actions and values, or with the value of each action."""

from __future__ import annotations

import numpy as np

from mdplang.analysis.answer import Answer, Option, Rows
from mdplang.analysis.lookup import own_name
from mdplang.output.text.blocks import Block, Table
from mdplang.output.text.numbers import column, counted
from mdplang.output.text.selection import Selection
from mdplang.support.diagnostics import display_width, printable

USUAL_ROWS = 12
WHOLE_ROWS = 30  # a table this short is not cut
MOST_ACTION_COLUMNS = 8
MOST_ACTIONS_LISTED = 20
DIGITS = 6


def rows_block(selection: Selection, count: int | None) -> Table:
    """The first `count` states. By default, a few of those where there is a decision to make."""
    answer = selection.answer
    source = selection.deciding if count is None and len(selection.deciding.states) else selection.rows
    rows, note = _first(selection, source, count)
    header, cells = state_columns(selection, rows)
    align = ">" * len(header) + "<"
    header += [own_name(word, selection.variables) for word in ("action", "value")]
    cells += [[selection.action(label) for label in rows.labels], _values(rows.values, answer.largest_error)]
    if answer.result.bias_is_costly:
        header[-1] = own_name("gain", selection.variables)
    elif answer.result.bias is not None:
        header[-1:] = [own_name(word, selection.variables) for word in ("gain", "bias")]
        cells.append(column(answer.result.bias[rows.states], answer.result.bias_error or 0.0))
    notes = f"{note} {bias_note(answer)}".strip()
    return Table(header, list(zip(*cells, strict=True)), "States", notes, align, is_cut=bool(note))


def _values(values: np.ndarray, error: float) -> list[str]:
    """A value that is surely not 0, but too small to show beside the others, gets an exponent of its own."""
    texts = column(values, error, DIGITS)
    return [
        column([value], error, 2)[0] if abs(value) > 10 * error and not float(text) else text
        for value, text in zip(values.tolist(), texts, strict=True)
    ]


def bias_note(answer: Answer) -> str:
    """Why a table's bias is blank, if it is."""
    if answer.result.bias_is_costly:
        return "The bias is left out, as it costs more than the gain. `--q` computes it."
    if answer.result.bias_error == np.inf:
        return "The bias is left out: the chain mixes too slowly for it to be proven."
    return ""


def q_blocks(selection: Selection, count: int | None) -> list[Block]:
    """A column for each action if there are few; otherwise the actions of the first state, one to a line."""
    answer = selection.answer
    rows, note = _first(selection, selection.deciding, count)
    if not len(rows.states):
        return []
    options = [answer.options(*place) for place in zip(rows.states.tolist(), rows.steps.tolist(), strict=True)]
    actions = list(dict.fromkeys(option.action for offered in options for option in offered))
    title = "Q-values" if answer.result.bias is None else "Q-values, as bias"
    if len(actions) > MOST_ACTION_COLUMNS:
        return [
            _listed(selection, offered, f"{title} at {selection.describe(rows, row)}")
            for row, offered in enumerate(options[: count or 1])
        ]
    texts = iter(_marked(answer, [option for offered in options for option in offered]))
    by_action = [{option.action: next(texts) for option in offered} for offered in options]
    header, cells = state_columns(selection, rows, None if selection.is_partial else selection.varying or None)
    header += [f"{selection.spelling.action(action)} " for action in actions]
    cells += [[found.get(action, "") for found in by_action] for action in actions]
    if any(ties := ["tie" if sum(option.best for option in offered) > 1 else "" for offered in options]):
        header, cells = [*header, ""], [*cells, ties]
    title += selection.where if selection.varying else ""
    return [
        Table(header, list(zip(*cells, strict=True)), title, f"{note} `*` marks the best.".strip(), is_cut=bool(note))
    ]


def state_columns(
    selection: Selection, rows: Rows, positions: list[int] | None = None
) -> tuple[list[str], list[list[str]]]:
    """The headings and the cells of each variable. An array is one column."""
    names = {selection.variables[n].name for n in positions or range(len(selection.variables))}
    columns: dict[str, list[list[str]]] = {}
    for position, variable in enumerate(selection.variables):
        if variable.name in names:
            codes = selection.answer.codes(rows, position).tolist()
            words = {code: printable(selection.word(position, code)) for code in set(codes)}
            if variable.element is not None:  # so that an array's elements line up
                width = max(map(display_width, words.values()), default=0)
                words = {code: " " * (width - display_width(word)) + word for code, word in words.items()}
            columns.setdefault(variable.name, []).append([words[code] for code in codes])
    arrays = {variable.name for variable in selection.variables if variable.element is not None}
    cells = [
        [f"[{', '.join(row)}]" for row in zip(*parts, strict=True)] if name in arrays else parts[0]
        for name, parts in columns.items()
    ]
    return list(columns), cells


def _first(selection: Selection, rows: Rows, count: int | None) -> tuple[Rows, str]:
    """The first rows found from the start, sorted by time and then by their variables."""
    total = len(rows.states)
    if count is None:
        count = total if total <= WHOLE_ROWS else USUAL_ROWS
    rows = rows.take(slice(count))
    order = sorted(range(len(selection.variables)), key=lambda position: not selection.is_time(position))
    if order:
        rows = rows.take(np.lexsort([selection.answer.codes(rows, position) for position in reversed(order)]))
    if selection.is_partial:
        return rows, "... and more rows."
    return rows, f"... and {counted(total - count, 'more row')}." if total > count else ""


def _listed(selection: Selection, options: list[Option], title: str) -> Table:
    answer = selection.answer
    sign = answer.compiled.objective.sign
    kept = set(sorted(options, key=lambda option: (not option.best, -sign * option.value))[:MOST_ACTIONS_LISTED])
    shown = [option for option in options if option in kept]
    ties, hidden = sum(option.best for option in options), len(options) - len(shown)
    note = "`*` marks the best" + (f": a tie of {ties:,}." if ties > 1 else ".")
    note += f" {counted(hidden, 'other action')} not shown." if hidden else ""
    rows = list(
        zip((selection.spelling.action(option.action) for option in shown), _marked(answer, shown), strict=True)
    )
    return Table(["action", "value "], rows, title, note, "<")


def _marked(answer: Answer, options: list[Option]) -> list[str]:
    error = answer.largest_error + (answer.result.bias_error or 0.0)
    texts = column([option.value for option in options], error, DIGITS)
    return [text + ("*" if option.best else " ") for text, option in zip(texts, options, strict=True)]
