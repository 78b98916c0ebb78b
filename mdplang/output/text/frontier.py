"""The corners of a trade-off."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mdplang.analysis.frontier import Frontier
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import plain
from mdplang.output.text.listings import heading
from mdplang.output.text.numbers import column, rounded_up

CORNERS_SHOWN = 25


def frontier_blocks(frontier: Frontier, rows: int | None = None) -> list[Block]:
    objective, count = frontier.objective, len(frontier.corners)
    facts = [
        ("objective", str(objective)),
        ("against", f"{frontier.against}, of which {'more' if frontier.more else 'less'} is better"),
        *([("subject to", f"the limits on {', '.join(frontier.kept)}")] if frontier.kept else []),
        ("corners", f"{count:,}"),
        ("accuracy", accuracy(frontier)),
    ]
    shown = np.unique(np.linspace(0, count - 1, min(count, rows or CORNERS_SHOWN)).round()).astype(int).tolist()
    values, measures, prices = zip(*(frontier.corners[place] for place in shown), strict=True)
    written = ["" if price is None or math.isnan(price) else f"{price:.4g}" for price in prices]
    table = list(zip(map(str, shown), column(measures, digits=6), column(values, digits=6), written, strict=True))
    note = f"The price is what one unit of {frontier.against} is worth, between this corner and the next."
    if len(shown) < count:
        note += " Only some corners are shown: `--rows N` lists N, and `--json` all."
    header = ["corner", frontier.against, objective.amount, "price"]
    return [heading(frontier.name, ""), Facts(facts), Table(header, table, note=note)]


def accuracy(frontier: Frontier) -> str:
    value, measure = rounded_up(frontier.value_error), rounded_up(frontier.measure_error)
    return (
        f"no policy beats the line by both {value} in {frontier.objective.amount} and {measure} in {frontier.against}"
    )


def frontier_data(frontier: Frontier) -> dict[str, Any]:
    data = {name: getattr(frontier, name) for name in ("objective", "against", "more", "value_error", "measure_error")}
    return plain(data | {"corners": [corner._asdict() for corner in frontier.corners]})
