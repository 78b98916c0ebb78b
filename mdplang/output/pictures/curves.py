"""The value along one variable, with the policy's regions; or a curve for each value of a second variable."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mdplang.arrays import ENDED
from mdplang.output.pictures.axis import Axis, Scale
from mdplang.output.pictures.canvas import FAINT, INK, SIZE, Picture, mark_axis
from mdplang.output.pictures.colours import KINDS, VALUES, Scheme
from mdplang.output.pictures.maps import INFINITIES, Cells, draw_policy
from mdplang.output.pictures.quantities import Quantity
from mdplang.output.pictures.view import View
from mdplang.output.text.numbers import column

WIDTH, HEIGHT = 6.8, 2.6  # inches, of the figure and of a panel
MOST_POINTS = 1_500
MOST_MARKERS = 60
MOST_BARS = 60
MOST_BARS_NUMBERED = 12
TINT, ENDED_TINT = 0.3, 0.14  # the opacity of a region behind a curve
DASHES: tuple[Any, ...] = ("-", (0, (4, 2)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)))


def draw_curve(
    view: View, shown: list[Quantity], schemes: list[Scheme], hosts: Sequence[Axes]
) -> tuple[Picture, list[str]]:
    """An argument with too many values for a legend gets a panel of its own. Words get bars in place of a curve."""
    (axis,) = view.axes
    arguments = own_panels(shown, schemes)
    picture, panels = stacked(shown, [0.65 if scheme.numbers is not None else 0.2 for scheme in arguments], hosts)
    order = np.argsort(axis.places)
    x, labels = axis.centres[axis.places[order]], view.rows.labels[order]
    colours = schemes[0].colours[labels] if schemes and not arguments else None
    as_bars = not axis.is_numeric and len(axis) <= MOST_BARS
    for axes, quantity in zip(panels, shown, strict=False):
        if as_bars:
            _bars(picture, axes, x, quantity._replace(numbers=quantity.numbers[order]), colours)
        else:
            trace(picture, axes, x, quantity.numbers[order], quantity.title, colours)
    for axes, scheme in zip(panels[len(shown) :], arguments, strict=True):
        picture.style_axes(axes, "" if scheme.numbers is None else scheme.unit, scheme.heading, scheme.is_whole)
        if scheme.numbers is None:
            axes.set(ylim=(0, 1), yticks=[])
            _regions(picture, [axes], axis, view.rows.labels, scheme, has_markers=False)
        else:
            trace(picture, axes, x, scheme.numbers[labels], "", None, drawstyle="steps-mid", color=KINDS[0])
    notes = []
    if schemes and as_bars and not arguments:
        for text, (label, *_) in schemes[0].legend.items():
            picture.add_to_legend(text, Patch(facecolor=schemes[0].colours[label]))
    elif tinting := [each for each in schemes if each.legend and (each.numbers is not None or not arguments)]:
        behind = panels[: len(shown)] + [
            a for a, s in zip(panels[len(shown) :], arguments, strict=True) if s.numbers is not None
        ]
        _regions(picture, behind, axis, view.rows.labels, tinting[0], colours is not None and len(x) <= MOST_MARKERS)
        notes = ["Each band shows the action of one of the states that it covers."] if len(axis) > MOST_POINTS else []
    share_axis(panels, axis)
    return picture, notes


def own_panels(shown: list[Quantity], schemes: list[Scheme]) -> list[Scheme]:
    """Along one axis, the schemes that cannot be just regions behind the value."""
    return [scheme for scheme in schemes if scheme.bar or len(schemes) > 1 or not shown]


def draw_curves(
    view: View, shown: list[Quantity], schemes: list[Scheme], hosts: Sequence[Axes]
) -> tuple[Picture, list[str]]:
    """An argument with many values gets curves, as the value does. Any other policy is a strip for each curve."""
    (axis, second), labels = view.axes, view.rows.labels
    drawn, places = np.unique(second.places, return_inverse=True)
    words = [second.word(place) for place in drawn.tolist()]
    strips = 0.1 + 0.09 * len(words)
    scale = Scale(second.title, np.full(len(words), np.nan), words.__getitem__)
    cells = Cells([axis, scale], [axis.places, places], (WIDTH - 1.5, HEIGHT * strips))
    # A curve would hide the other actions, which a scheme with a bar keeps in its legend.
    as_curves = [bool(each.bar) and all(group == [ENDED] for group in each.legend.values()) for each in schemes]
    picture, panels = stacked(shown, [0.9 if is_curve else strips for is_curve in as_curves], hosts)
    policies = list(zip(panels[len(shown) :], schemes, as_curves, strict=True))
    for place, word in enumerate(words):
        rows = np.flatnonzero(places == place)
        rows = rows[np.argsort(axis.places[rows])]
        x, colours = axis.centres[axis.places[rows]], schemes[0].colours[labels[rows]] if as_curves == [False] else None
        style: Any = {"linestyle": DASHES[place % len(DASHES)], "color": VALUES(0.8 * place / max(len(words) - 1, 1))}
        for axes, quantity in zip(panels, shown, strict=False):
            trace(picture, axes, x, quantity.numbers[rows], quantity.title, colours, **style)
        for axes, scheme, is_curve in policies:
            if is_curve and scheme.numbers is not None:
                trace(picture, axes, x, scheme.numbers[labels[rows]], "", None, **style)
        if shown or any(as_curves):
            picture.add_to_legend(f"{second.title}={word}", Line2D([], [], lw=1.3, **style))
    for axes, scheme, is_curve in policies:
        if is_curve:
            picture.style_axes(axes, scheme.unit, scheme.heading, scheme.is_whole)
        else:
            picture.style_axes(axes, "", scheme.heading).grid(False)
            draw_policy(picture, axes, cells, labels, scheme, {})
    share_axis(panels, axis)
    return picture, [] if all(as_curves) else cells.notes


def trace(
    picture: Picture, axes: Axes, x: np.ndarray, y: np.ndarray, name: str, colours: np.ndarray | None, **style: Any
) -> None:
    """A curve over ascending `x`. Of a long one, the lowest and highest points of each stretch are drawn."""
    y = _finite(picture, axes, x, y, name)
    style = {"color": INK, "linewidth": 1.3, "zorder": 2, **style}
    if len(x) <= MOST_MARKERS:
        fills, area = style["color"] if colours is None else colours, 34 if len(x) <= MOST_MARKERS / 2 else 20
        axes.scatter(x, y, area / (2 if colours is None else 1), to_rgba_array(fills), ec=INK, lw=0.5, zorder=3)
    elif len(x) > 2 * MOST_POINTS:
        starts = np.arange(0, len(x), len(x) // MOST_POINTS)
        ends, low, high = np.append(starts[1:], len(x)) - 1, np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)
        rises = y[starts] <= y[ends]
        y = np.column_stack([np.where(rises, low, high), np.where(rises, high, low)]).ravel()
        x = x[np.column_stack([starts, ends]).ravel()]
    axes.plot(x, y, **style)
    known = np.pad(~np.isnan(y), 1)
    if len(x) > MOST_MARKERS and np.any(alone := known[1:-1] & ~known[:-2] & ~known[2:]):  # no line reaches these
        axes.plot(x[alone], y[alone], ".", color=style["color"], markersize=3)


def stacked(shown: list[Quantity], below: list[float], hosts: Sequence[Axes] = ()) -> tuple[Picture, list[Axes]]:
    """A panel for each quantity, then further ones of these relative heights."""
    heights = [1.0 if len(shown) == 1 else 0.7] * len(shown) + below
    picture = Picture(WIDTH, HEIGHT * sum(heights) + 0.35 * len(heights) + 0.4, hosts)
    places = picture.add_gridspec(len(heights), 1, height_ratios=heights)
    panels = [picture.panel(places[0])]
    panels += [picture.panel(places[place], sharex=panels[0]) for place in range(1, len(heights))]
    for axes, quantity in zip(panels, shown, strict=False):
        picture.style_axes(axes, quantity.unit, quantity.title, quantity.is_count)
    return picture, panels


def share_axis(panels: list[Axes], scale: Scale) -> None:
    low, high = scale.edges(len(scale))
    room = 0.009 * (high - low)  # or the frame would hide the ends
    for axes in panels:
        if axes is not panels[-1] and axes.get_shared_x_axes().joined(axes, panels[-1]):
            axes.tick_params(labelbottom=False)
            axes.set_xlabel("")
        else:
            mark_axis(axes.xaxis, scale, 80)
            axes.set_xlim(min(low, scale.centres[0] - room), max(high, scale.centres[-1] + room))
        if not np.isfinite(axes.dataLim.intervaly).all():  # every value is infinite
            axes.set_yticks([])


def _bars(picture: Picture, axes: Axes, x: np.ndarray, quantity: Quantity, colours: np.ndarray | None) -> None:
    heights = _finite(picture, axes, x, quantity.numbers, quantity.title)
    bars = axes.bar(x, np.nan_to_num(heights), 0.6, color=KINDS[0] if colours is None else colours)
    if len(x) <= MOST_BARS_NUMBERED:
        texts = [text.replace("-", "−") for text in column(heights, quantity.error, 4)]
        axes.bar_label(bars, texts, padding=2, size=SIZE - 0.5, color=INK)
        axes.set_ymargin(0.12)


def _regions(
    picture: Picture, panels: list[Axes], axis: Axis, labels: np.ndarray, scheme: Scheme, has_markers: bool
) -> None:
    """Tints the panels by the actions that the legend names."""
    tints, width = np.zeros_like(scheme.colours), math.ceil(len(axis) / MOST_POINTS)
    for text, group in scheme.legend.items():
        colour = scheme.colours[group[0]]
        tints[group] = colour * [1, 1, 1, ENDED_TINT if group == [ENDED] else TINT]
        patch = Patch(facecolor=tuple(tints[group[0]]))
        marker = Line2D([], [], linestyle="", marker="o", markersize=5.5, mfc=tuple(colour), mec=INK, mew=0.5)
        picture.add_to_legend(text, (patch, marker) if has_markers else patch)
    bands = np.full(math.ceil(len(axis) / width), len(tints))
    bands[axis.places // width] = labels
    if np.any(bands == len(tints)):
        picture.add_to_legend("not reached", Patch(facecolor="white", edgecolor=FAINT, linewidth=0.4))
    image, edges = np.vstack([tints, np.zeros(4)])[bands][None], axis.edges(width)
    for axes in panels:
        limits, extent = axes.get_ylim(), axes.dataLim.frozen()
        axes.pcolorfast(edges, np.array(limits), image, zorder=0)
        axes.dataLim.set(extent)


def _finite(picture: Picture, axes: Axes, x: np.ndarray, y: np.ndarray, name: str) -> np.ndarray:
    """Marks the infinite values by triangles on the panel's edges, and gives NaN in their place."""
    for infinity, (sign, colour) in INFINITIES.items():
        if len(where := x[y == infinity]):
            where = where[:: len(where) // (2 * MOST_MARKERS) + 1]
            marker, height = ("^", 0.97) if infinity > 0 else ("v", 0.03)
            style: Any = {"linestyle": "", "marker": marker, "markersize": 6, "color": colour, "zorder": 4}
            axes.add_artist(Line2D(where, np.full(len(where), height), transform=axes.get_xaxis_transform(), **style))
            axes.set_ymargin(0.12)
            picture.add_to_legend(f"{name.lower()} {sign}", Line2D([], [], **style))
    return np.where(np.isfinite(y), y, np.nan)
