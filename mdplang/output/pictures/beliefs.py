"""With two hidden values: the value against the belief, over a band for each action."""

from __future__ import annotations

from mdplang.analysis.beliefs.ranges import Ranges
from mdplang.arrays import Objective
from mdplang.output.pictures.canvas import INK, Picture, name_axis
from mdplang.output.pictures.colours import KINDS


def belief_picture(all_ranges: list[Ranges], objective: Objective, title: str | None) -> Picture:
    columns = min(len(all_ranges), 3)
    rows = -(-len(all_ranges) // columns)
    picture = Picture(max(6.0, 3.4 * columns), 3.6 if rows == 1 else 2.6 * rows)
    grid = picture.add_gridspec(rows, columns)
    actions = list(dict.fromkeys(each.action for ranges in all_ranges for each in ranges.ranges))
    for place, ranges in enumerate(all_ranges):
        axes = picture.style_axes(picture.panel(grid[place]), objective.quantity, ranges.seen)
        for low, high, action in ranges.ranges:
            turn, kind = divmod(actions.index(action), len(KINDS))
            band = axes.axvspan(low, high, facecolor=KINDS[kind], alpha=0.3, linewidth=0, hatch="/" * turn)
            picture.add_to_legend(action, band)
        axes.plot(ranges.beliefs, ranges.values, color=INK, linewidth=1.6)
        axes.set_xlim(0, 1)
        name_axis(axes.xaxis, f"chance that {ranges.hidden}")
    when = "" if objective.horizon is None else " at the first decision"
    return picture.finish(
        title, [f"Objective: {objective}.", f"The best action and value found for each belief{when}."]
    )
