"""The results of PRISM properties, as a report and as JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mdplang.arrays import StateSpace, show_value
from mdplang.checking.outcomes import Bounded, Outcome
from mdplang.output.text.blocks import Block, Facts, Table, cut
from mdplang.output.text.data import bounded_data, plain
from mdplang.output.text.listings import heading
from mdplang.output.text.numbers import between, bounded, counted

WIDEST_PROPERTY = 56
MOST_PRINTED = 1000  # lines of a `print` filter, in a text


class Row(NamedTuple):
    name: str  # its title, or else its position in the file
    text: str
    outcome: Outcome
    space: StateSpace
    notes: Sequence[str]


def table_blocks(rows: Sequence[Row], name: str, seconds: float) -> list[Block]:
    lines = [(row.name, cut(row.text, WIDEST_PROPERTY), result_text(row.outcome)) for row in rows]
    table = Table(["name", "property", "result"], lines, align="<<<")
    printed = [block for row in rows for block in _detail_blocks(row, f" of {row.name}")]
    return [heading(name, ""), Facts(_run_facts(rows[0], seconds)), table, *printed]


def one_blocks(row: Row, name: str, seconds: float) -> list[Block]:
    facts = [("property", row.text), ("result", result_text(row.outcome)), *_run_facts(row, seconds)]
    return [heading(name, ""), Facts(facts), *_detail_blocks(row, "")]


def result_text(outcome: Outcome) -> str:
    if outcome.points:
        return counted(len(outcome.points), "corner")
    if outcome.note:
        return outcome.note
    if outcome.range:
        return "from {} to {}".format(*map(_number, outcome.range))
    if outcome.headline is None:
        return "no answer"
    return between(*outcome.headline[1:]) if outcome.error else _number(outcome.headline)


def row_data(row: Row) -> dict[str, Any]:
    outcome = row.outcome
    data = {"name": row.name or None, "property": row.text} | bounded_data(outcome.headline)
    optional = {
        "range": outcome.range and list(map(bounded_data, outcome.range)),
        "points": [list(map(bounded_data, point)) for point in outcome.points],
        "printed": printed(row),
        "note": outcome.note,
        "error": outcome.error and outcome.error.message,
    }
    return plain(data | {key: value for key, value in optional.items() if value})


def run_data(rows: Sequence[Row], parameters: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    first = rows[0]
    return plain(
        {"states": len(first.space), "seconds": round(seconds, 6), "parameters": parameters, "notes": list(first.notes)}
    )


def printed(row: Row, most: int | None = None) -> list[dict[str, Any]]:
    return [
        {"state": row.space.values(state)} | bounded_data(number)
        for states, values in row.outcome.printed
        for state, *number in zip(states[:most], *(side[:most].tolist() for side in values), strict=True)
    ]


def _detail_blocks(row: Row, whose: str) -> list[Block]:
    if corners := [list(map(_number, point)) for point in row.outcome.points]:
        note = "Choosing at random between neighbouring corners gives the points between them."
        return [Table(["first", "second"], corners, f"Pareto curve{whose}", note, align="<<")]
    if not (lines := printed(row, MOST_PRINTED)):
        return []
    cells = [[*map(show_value, line.pop("state").values()), _number(Bounded(**line))] for line in lines]
    count = sum(len(states) for states, _ in row.outcome.printed)
    note = f"These are {len(lines):,} of {count:,}. `--json` gives them all." if count > len(lines) else ""
    names = [variable.title for variable in row.space.variables]
    return [Table([*names, "value"], cells, f"Printed values{whose}", note, align=">" * len(names) + "<")]


def _run_facts(row: Row, seconds: float) -> list[tuple[str, str]]:
    return [("states", f"{len(row.space):,}"), ("time", f"{seconds:.2f} s"), *(("note", note) for note in row.notes)]


def _number(number: Bounded) -> str:
    is_plain = not isinstance(number.value, float) or number.value != number.value
    return show_value(number.value) if is_plain else bounded(*number)
