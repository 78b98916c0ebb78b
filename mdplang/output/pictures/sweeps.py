"""The value over the parameters of a sweep, with a mark wherever the policy changes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from mdplang.analysis.sweeps import Change, Point, SweepData
from mdplang.arrays import show_value
from mdplang.output.pictures.axis import Scale, as_numbers
from mdplang.output.pictures.canvas import INK, Picture
from mdplang.output.pictures.colours import KINDS, VALUES
from mdplang.output.pictures.curves import share_axis, stacked, trace
from mdplang.output.pictures.maps import SIDE, Cells, draw_values
from mdplang.output.pictures.quantities import Quantity
from mdplang.output.text.numbers import counted
from mdplang.output.text.sweep import measure_names

MOST_CURVES = 7
MOST_MEASURES = 3
MOST_PANELS = 6
FAILED = "#D55E00"


def sweep_picture(sweep: SweepData, title: str | None) -> Picture:
    """Draws a sweep. The parameter with most values runs across.

    The parameter with next most gives a curve for each of its values, or a heat map if it has many. Any others give
    a panel for each combination.
    """
    scales = [_scale(name, values) for name, values in sweep.varied.items()]
    order = sorted(range(len(scales)), key=lambda n: (scales[n].is_numeric and len(scales[n]) > 1, len(scales[n])))
    across, *rest = (scales[n] for n in reversed(order))
    second, *others = rest or [Scale("", np.zeros(1), str)]
    numbers = np.arange(len(sweep.points)).reshape([len(scale) for scale in scales]).transpose(order)
    layers = numbers.reshape(-1, len(second), len(across))  # of point numbers: a layer for each panel
    shown, notes = _quantities(sweep, across.title)
    if len(layers) > 1:
        shown = [shown[0]._replace(title=_setting(sweep.points[layer[0, 0]], others)) for layer in layers[:MOST_PANELS]]
        notes += [f"{MOST_PANELS} of the {len(layers):,} panels are shown."] if len(layers) > MOST_PANELS else []
    elif others:
        notes.append(f"Shown where {_setting(sweep.points[0], others)}.")
    grids = list(layers[:MOST_PANELS]) if len(layers) > 1 else [layers[0]] * len(shown)
    picture = (_curves if len(second) <= MOST_CURVES else _maps)(sweep.points, shown, grids, across, second)
    whose = f"The policy {sweep.policy}" if sweep.policy else "The optimum"
    whose = "The policies" if sweep.policy_column else whose
    failed = f"; {len(sweep.failed):,} failed" if sweep.failed else ""
    return picture.finish(title, [f"{whose} at {counted(len(sweep.points), 'point')}{failed}.", *notes])


def _quantities(sweep: SweepData, across: str) -> tuple[list[Quantity], list[str]]:
    points = sweep.points
    if all(point.value is None for point in points) and len(sweep.failed) < len(points):
        changes = [None if point.error else point.changes.get(across, Change(0)).states for point in points]
        why = "The model has several starts, and so no single value."
        return [Quantity("Policy", "states whose action changes", as_numbers(changes), 0.0, is_count=True)], [why]
    shown = [Quantity("Value", sweep.quantity, as_numbers(point.value for point in points), 0.0)]
    names = measure_names(sweep)
    for name in names[:MOST_MEASURES]:
        shown.append(Quantity("Measure", name, as_numbers(point.measures.get(name) for point in points), 0.0))
    return shown, [f"{MOST_MEASURES} of the {len(names)} measures are shown."] if len(names) > MOST_MEASURES else []


def _curves(
    points: list[Point], shown: list[Quantity], grids: list[np.ndarray], across: Scale, second: Scale
) -> Picture:
    picture, panels = stacked(shown, [])
    is_ramp = second.is_numeric and len(second) > 2
    colours: Any = [tuple(colour) for colour in VALUES(np.linspace(0, 0.85, len(second)))] if is_ramp else KINDS
    for place in range(len(second)) if second.title else ():
        picture.add_to_legend(
            f"{second.title}={second.word(place)}", Line2D([], [], color=colours[place], linewidth=1.6)
        )
    diamond: Any = {"linestyle": "", "marker": "D", "markersize": 6, "mfc": "white", "mew": 1.3, "zorder": 4}
    for axes, quantity, grid in zip(panels, shown, grids, strict=True):
        for line, colour in zip(grid, colours, strict=False):
            x, y, style = across.centres, quantity.numbers[line], "-" if across.is_numeric else ":"
            trace(picture, axes, x, y, "value", None, color=colour, linewidth=1.6, linestyle=style)
            if np.any(changed := _changed(points, line, across)):
                axes.plot(x[changed], y[changed], mec=colour, **diamond)
                picture.add_to_legend("a new policy", Line2D([], [], mec=INK, **diamond))
            if np.any(failed := [points[number].error is not None for number in line]):
                axes.vlines(x[failed], 0, 1, FAILED, "dotted", transform=axes.get_xaxis_transform())
                picture.add_to_legend("failed", Line2D([], [], color=FAILED, linestyle="dotted"))
    share_axis(panels, across)
    return picture


def _maps(points: list[Point], shown: list[Quantity], grids: list[np.ndarray], across: Scale, up: Scale) -> Picture:
    columns = min(len(shown), 2)
    rows = math.ceil(len(shown) / columns)
    picture = Picture(max(columns * (SIDE + 1.6), 5.5), rows * (SIDE + 0.95))
    places = picture.add_gridspec(rows, columns)
    for place, (quantity, grid) in enumerate(zip(shown, grids, strict=True)):
        axes = picture.panel(places[place], quantity.title, box_aspect=1)
        y, x = np.nonzero(~np.isnan(quantity.numbers[grid]))
        cells = Cells([across, up], [x, y], (SIDE, SIDE))
        draw_values(picture, axes, cells, quantity._replace(numbers=quantity.numbers[grid[y, x]]), "no value")
        _borders(picture, axes, points, grid, across, up)
    return picture


def _borders(picture: Picture, axes: Axes, points: list[Point], grid: np.ndarray, across: Scale, up: Scale) -> None:
    """A line between each two cells whose policies differ."""
    x, y = across.edges(), up.edges()
    lines = [[(x[i], y[j]), (x[i], y[j + 1])] for j, i in np.argwhere(_changed(points, grid, across))]
    lines += [[(x[i], y[j]), (x[i + 1], y[j])] for j, i in np.argwhere(_changed(points, grid, up))]
    if lines:
        for colour, width in ("white", 2.8), (INK, 1.3):
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, capstyle="projecting", zorder=3))
        picture.add_to_legend("the policy changes", Line2D([], [], color=INK, linewidth=1.3))


def _changed(points: list[Point], numbers: np.ndarray, along: Scale) -> np.ndarray:
    return np.reshape([along.title in points[number].changes for number in numbers.flat], numbers.shape)


def _scale(name: str, values: Sequence[Any]) -> Scale:
    return Scale(name, as_numbers(values), lambda place: show_value(values[place]))


def _setting(point: Point, scales: list[Scale]) -> str:
    return ", ".join(f"{scale.title}={show_value(point.parameters[scale.title])}" for scale in scales)
