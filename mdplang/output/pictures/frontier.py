"""A trade-off, as a line through its corners."""

from __future__ import annotations

from typing import Any

from mdplang.analysis.frontier import Frontier
from mdplang.output.pictures.canvas import INK, Picture, hosts_of, name_axis

MOST_MARKED = 60  # corners


def frontier_picture(frontier: Frontier, ax: Any = None) -> Picture:
    picture = Picture(6.0, 3.8, hosts_of(ax, ["frontier"]))
    axes = picture.style_axes(picture.panel(111), frontier.objective.quantity)
    name_axis(axes.xaxis, frontier.against, False)
    values, measures, _ = zip(*frontier.corners, strict=True)
    axes.plot(measures, values, color=INK, linewidth=1.2, marker="o" * (len(values) <= MOST_MARKED), markersize=3.5)
    notes = [f"Objective: {frontier.objective}.", "Between two corners, the policy chooses at random."]
    return picture.finish(frontier.name, notes if ax is None else [])
