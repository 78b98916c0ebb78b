"""All the states at once, for a model of many small variables, where any slice would show next to nothing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from mdplang.arrays import ENDED
from mdplang.output.pictures.canvas import INK, SIZE, Picture, name_axis, short
from mdplang.output.pictures.colours import KINDS, NO_ACTION, OTHER, Scheme, spelt
from mdplang.output.pictures.curves import HEIGHT, trace
from mdplang.output.pictures.quantities import Quantity
from mdplang.output.pictures.view import View

MOST_BARS = 14


def draw_ranking(
    view: View, shown: list[Quantity], schemes: list[Scheme], hosts: Sequence[Axes]
) -> tuple[Picture, list[str]]:
    count, labels = len(shown) + bool(schemes), view.rows.labels
    picture = Picture(max(4.3 * count, 5.5), HEIGHT + 0.6, hosts)
    places = picture.add_gridspec(1, count)
    for place, quantity in enumerate(shown):
        axes = picture.style_axes(picture.panel(places[place]), quantity.unit, quantity.title)
        ranks = np.arange(1, len(labels) + 1)
        trace(picture, axes, ranks, np.sort(quantity.numbers), quantity.title, None, drawstyle="steps-mid")
        name_axis(axes.xaxis, f"states, in order of {quantity.title.lower()}", is_whole=True)
        axes.locator_params("x", nbins=4)
    if schemes:
        _draw_counts(picture.style_axes(picture.panel(places[-1]), "", "Policy"), view)
    why = ["All the states are shown together, as no axis would show a pattern."]
    return picture, why if view.selection.varying else []


def _draw_counts(axes: Axes, view: View) -> None:
    """A bar for each of the commonest actions, and one for the others."""
    counts = np.bincount(view.rows.labels)
    used, bars = np.flatnonzero(counts), []
    kept = np.sort(used[np.argsort(-counts[used], kind="stable")[:MOST_BARS]]).tolist()
    for label in kept:
        if label == ENDED:
            bars.append(("no action", counts[label], NO_ACTION))
        else:
            bars.append((short(spelt(view.answer.label(label)), 28), counts[label], KINDS[0]))
    if len(used) > len(kept):
        bars.append((f"others ({len(used) - len(kept):,})", counts.sum() - counts[kept].sum(), OTHER))
    words, lengths, colours = zip(*bars, strict=True)
    axes.grid(False)
    drawn = axes.barh(range(len(bars)), lengths, 0.7, color=colours)
    axes.bar_label(drawn, [f"{length:,}" for length in lengths], padding=3, size=SIZE - 1, color=INK)
    axes.set_yticks(range(len(bars)), words)
    axes.set(ylim=(max(len(bars), 4) - 0.4, -0.6), xmargin=0.15)
    name_axis(axes.xaxis, "states in which it is taken", is_whole=True)
    axes.locator_params("x", nbins=3)
