"""A sweep as a table, for people and for programs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from mdplang.analysis.summaries import QUANTILES, Summary, summarised
from mdplang.analysis.sweeps import Change, Point, SweepData
from mdplang.arrays import show_value
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import plain
from mdplang.output.text.numbers import column, counted, rounded_up

DIGITS = 7
ERRORS_SHOWN = 10
LISTED_SHOWN = 12  # of the points from a table
PARTLY_COMPARED = "The policies are too large to compare in full, so a change far from the start may be missed."


def sweep_blocks(sweep: SweepData) -> list[Block]:
    points, failed = sweep.points, sweep.failed
    counts = f"{len(points):,}"
    if sweep.resumed:
        counts += f", {sweep.resumed:,} from an earlier run"
    if failed:
        counts += f", {len(failed):,} failed"
    facts = [("model", sweep.name), ("value", f"the {sweep.quantity}, at the start")]
    facts += [("policy", sweep.policy)] if sweep.policy else []
    facts.append(("points", counts))
    blocks: list[Block] = [Facts(facts + [("note", note) for note in sweep.notes])]
    if sweep.listed and len(points) > LISTED_SHOWN:
        more = f"... and {len(points) - LISTED_SHOWN:,} more. --output writes them all."
        blocks.append(replace(_table(replace(sweep, points=points[:LISTED_SHOWN])), note=more))
    else:
        blocks.append(_table(sweep))
    if sweep.listed and (summaries := summarised(sweep)):
        blocks.append(_summary(summaries))
    if failed:
        pairs = [(_place(point), _first_line(point.error or "")) for point in failed[:ERRORS_SHOWN]]
        more = f"... and {len(failed) - len(pairs):,} more." if len(failed) > len(pairs) else ""
        blocks.append(Facts(pairs, "Failed", more))
    return blocks


def sweep_data(sweep: SweepData) -> dict[str, Any]:
    points = [
        vars(point) | {"changes": {name: change._asdict() for name, change in point.changes.items()}}
        for point in sweep.points
    ]
    data = vars(sweep) | {"points": points, "failed": len(sweep.failed)}
    if sweep.listed:
        data["summary"] = [summary._asdict() for summary in summarised(sweep)]
    return plain(data)


def tidy_columns(sweep: SweepData) -> dict[str, list[Any]]:
    """A row for each point. A column's name is in brackets if a parameter or a measure has taken it."""
    points = sweep.points
    columns = {name: [point.parameters[name] for point in points] for name in sweep.varied}

    def add(name: str, cells: list[Any]) -> None:
        while name in columns:
            name = f"({name})"
        columns[name] = cells

    has_verdicts = any(point.verdict is not None for point in points)
    for name in ("value", "lower", "upper", *["verdict"] * has_verdicts, "action", "states"):
        add(name, [getattr(point, name) for point in points])
    for name in measure_names(sweep):
        add(name, [point.measures.get(name) for point in points])
    for name in measure_names(sweep):
        for side, word in enumerate(("lower", "upper")):
            add(f"{name}_{word}", [_bounds(point, name)[side] for point in points])
    add("policy_changed", [" ".join(point.changes) or None for point in points])
    add("error", [point.error and _first_line(point.error) for point in points])
    return columns


def _table(sweep: SweepData) -> Table:
    points = sweep.points
    columns = [(name, ">", [show_value(point.parameters[name]) for point in points]) for name in sweep.varied]
    if any(point.verdict is not None for point in points):
        columns.append(("answer", ">", ["" if p.verdict is None else show_value(p.verdict) for p in points]))
    elif any(point.value is not None for point in points):
        columns.append(("value", ">", list(map(_value, points)) if _is_spread(points) else _values(points)))
    if sweep.policy_column and any(point.value is not None for point in points):
        columns.append(("±", ">", list(map(_radius, points))))
    if any(point.action for point in points):
        columns.append(("action", "<", [point.action or "" for point in points]))
    columns.append(("states", ">", ["failed" if point.error else f"{point.states:,}" for point in points]))
    for name in measure_names(sweep):
        error = _error(_bounds(point, name) for point in points)
        columns.append((name, ">", column((_number(point.measures.get(name)) for point in points), error, DIGITS - 2)))
    moving = sum(len(values) > 1 for name, values in sweep.axes.items() if name != sweep.policy_column)
    is_compared = moving and len(points) - len(sweep.failed) > 1
    note = "No change of policy was found between neighbouring points." if is_compared else ""
    if any(point.changes for point in points):
        columns.append(("policy changes", "<", [_changes(point, moving > 1) for point in points]))
        note = "A change is from the parameter's previous value. The one shown is the nearest to the start."
    header, align, cells = zip(*columns, strict=True)
    return Table(header, list(zip(*cells, strict=True)), note=note, align="".join(align))


def _summary(summaries: list[Summary]) -> Table:
    rows = []
    for each in summaries:
        numbers = column([each.mean, *each.quantiles.values()], _error([(each.lower, each.upper)]), DIGITS - 2)
        rows.append([*map(show_value, each.where.values()), each.quantity, f"{each.points:,}", *numbers])
    names = [*summaries[0].where, "quantity"]
    header = [*names, "points", "mean", *(f"{100 * share:g}%" for share in QUANTILES)]
    return Table(header, rows, "Summary", align="<" * len(names))


def _is_spread(points: list[Point]) -> bool:
    """Whether the values differ so much in size that the small ones would lose their digits in a column."""
    sizes = [abs(point.value) for point in points if point.value and abs(point.value) < float("inf")]
    return bool(sizes) and max(sizes) > 1000 * min(sizes)


def _values(points: list[Point]) -> list[str]:
    error = _error((point.lower, point.upper) for point in points)
    return column((_number(point.value) for point in points), error, DIGITS)


def _bounds(point: Point, measure: str) -> Sequence[float | None]:
    return point.measure_bounds.get(measure, (None, None))


def _error(bounds: Iterable[Sequence[float | None]]) -> float:
    widths = [_number(upper) - _number(lower) for lower, upper in bounds]
    return max((width / 2 for width in widths if width < float("inf")), default=0.0)


def _value(point: Point) -> str:
    return _values([point])[0]


def _radius(point: Point) -> str:
    if point.value is None or point.lower == point.upper:
        return "" if point.value is None else "0"
    return rounded_up(max(_number(point.upper) - point.value, point.value - _number(point.lower)))


def _number(number: float | None) -> float:
    return float("nan") if number is None else number


def _changes(point: Point, is_named: bool) -> str:
    """The text for a point's changes of policy.

    Only the change along the last parameter is given in full, because that one is against the row above.
    """
    if not point.changes:
        return ""
    *others, last = point.changes
    lead = f"with {last}: " if is_named else ""
    return lead + change_text(point.changes[last]) + "".join(f"; with {name}" for name in others)


def change_text(change: Change) -> str:
    if change.states is None:
        return "far from the start"
    more = f", and {counted(change.states - 1, 'other')}" if change.states > 1 else ""
    return f"{change.before} -> {change.after} at {change.state}{more}"


def measure_names(sweep: SweepData) -> list[str]:
    return list(dict.fromkeys(name for point in sweep.points for name in point.measures))


def _place(point: Point) -> str:
    return ", ".join(f"{name}={show_value(value)}" for name, value in point.parameters.items())


def _first_line(error: str) -> str:
    return error.partition("\n")[0].replace("error: ", "", 1)
