"""Heat maps of the value and the policy over two variables."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from mdplang.arrays import ENDED
from mdplang.output.pictures.axis import Scale
from mdplang.output.pictures.canvas import FAINT, INK, SIZE, Picture, Plain, mark_axis
from mdplang.output.pictures.colours import VALUES, Scheme, ink_on
from mdplang.output.pictures.moves import Direction
from mdplang.output.pictures.quantities import Quantity
from mdplang.output.pictures.view import View
from mdplang.output.text.numbers import column

SIDE, LARGE_SIDE = 3.1, 4.0  # inches, of a map; the larger is for many arrows
MOST_CELLS = 500  # along an axis
MOST_ARROWS = 40
MOST_INSCRIBED = 32
FEW_CELLS = 12
MOST_TURNS = 2  # of a line across a map, on average, for contours to be worth drawing
PALENESS = 0.5
SMALLEST_TEXT = 5.5  # points
INFINITIES = {np.inf: ("+∞", "#D55E00"), -np.inf: ("−∞", "#111111")}
GLYPHS = dict(zip([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)], "→↗↑↖←↙↓↘", strict=True))
HATCHED: Any = {"facecolor": "white", "edgecolor": "#c4c4c4", "hatch": "//////", "linewidth": 0}
ABSENT = -1


class Cells:
    """Rows on a grid of `size` inches. Where there are too many, a cell shows one of the rows that it covers."""

    def __init__(self, scales: Sequence[Scale], places: Sequence[np.ndarray], size: tuple[float, float]) -> None:
        self.scales, self.size = scales, size
        widths = [math.ceil(len(scale) / MOST_CELLS) for scale in scales]
        self.across, self.up = (scale.edges(width) for scale, width in zip(scales, widths, strict=True))
        self.notes = ["Each cell shows one of the several that it covers."] if max(widths) > 1 else []
        grid = np.full((len(self.up) - 1, len(self.across) - 1), ABSENT)
        grid[places[1] // widths[1], places[0] // widths[0]] = np.arange(len(places[0]))
        self.shape, self.present = grid.shape, grid != ABSENT
        self.rows = grid[self.present]
        y, x = np.nonzero(self.present)
        self.centres = (self.across[x] + self.across[x + 1]) / 2, (self.up[y] + self.up[y + 1]) / 2
        self.downward = scales[1].title == "row"

    def paint(self, picture: Picture, axes: Axes, colours: np.ndarray, absence: str = "not reached") -> None:
        """`colours` has one for each of `rows`."""
        image = np.zeros((*self.shape, 4))
        image[self.present] = colours
        axes.pcolorfast(self.across, self.up, image, zorder=1)
        if not self.present.all():
            axes.add_artist(Rectangle((0, 0), 1, 1, transform=axes.transAxes, zorder=0, **HATCHED))
            picture.add_to_legend(absence, Patch(**HATCHED), last=True)
        if max(self.shape) <= FEW_CELLS or min(self.shape) <= 4 and max(self.shape) <= MOST_ARROWS:
            axes.vlines(self.across[1:-1], self.up[0], self.up[-1], colors="white", linewidths=0.8, zorder=2)
            axes.hlines(self.up[1:-1], self.across[0], self.across[-1], colors="white", linewidths=0.8, zorder=2)
        axes.set(xlim=self.across[[0, -1]], ylim=self.up[[-1, 0] if self.downward else [0, -1]])
        for side, scale in zip((axes.xaxis, axes.yaxis), self.scales, strict=True):
            mark_axis(side, scale)

    def annotate(self, axes: Axes, numbers: np.ndarray, error: float, colours: np.ndarray, smooth: bool = True) -> None:
        """Writes the numbers in the cells if there is room in them all; or else, on a smooth map, draws contours."""
        if max(self.shape) <= MOST_INSCRIBED:
            texts = column(numbers, error, 4 if self.shape[1] <= FEW_CELLS / 2 else 3)
            texts = [text.replace("inf", "∞").replace("-", "−") for text in texts]
            width = 72 * self.size[0] * np.diff(self.across).min() / np.ptp(self.across)
            height = 72 * self.size[1] * np.diff(self.up).min() / np.ptp(self.up)
            points = min(SIZE, 0.7 * height, width / (0.68 * max(map(len, texts), default=1) + 0.4))
            if points >= SMALLEST_TEXT:
                for x, y, text, ink in zip(*self.centres, texts, ink_on(colours), strict=True):
                    axes.text(x, y, text, size=points, color=ink, ha="center", va="center_baseline", in_layout=False)
                return
        if smooth and min(self.shape) > FEW_CELLS and self.present.all() and np.isfinite(numbers).all():
            self._contours(axes, numbers, error, colours)

    def _contours(self, axes: Axes, numbers: np.ndarray, error: float, colours: np.ndarray) -> None:
        grid = numbers.reshape(self.shape)
        turns = [(np.diff(np.diff(lines) >= -2 * error) != 0).sum(axis=1).mean() for lines in (grid, grid.T)]
        if max(turns) > MOST_TURNS or np.ptp(numbers) <= 100 * error or not all(s.is_numeric for s in self.scales):
            return
        levels = np.array(MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(numbers.min(), numbers.max()))
        if len(levels := levels[(numbers.min() < levels) & (levels < numbers.max())]):
            inks = ink_on(colours[[np.abs(numbers - level).argmin() for level in levels]])
            x, y = (centres.reshape(self.shape) for centres in self.centres)
            lines = axes.contour(x, y, grid, levels, colors=inks, linewidths=0.6, linestyles="solid", zorder=2)
            longest = [max(pieces, key=len) for pieces in lines.allsegs if pieces]
            middles = [line[len(line) // 2] for line in longest if len(line) > min(self.shape) / 2]
            if middles:
                axes.clabel(lines, fmt=Plain(), fontsize=SIZE - 1.5, inline_spacing=3, manual=middles)


def draw_maps(
    view: View, shown: list[Quantity], schemes: list[Scheme], ways: Mapping[int, Direction], hosts: Sequence[Axes]
) -> tuple[Picture, list[str]]:
    count, (width, height) = len(shown) + len(schemes), map(len, view.axes)
    aspect = float(np.clip(height / width, 0.4, 1.25)) if ways or max(width, height) <= FEW_CELLS else 1.0
    side = LARGE_SIDE if ways and MOST_ARROWS / 2 < max(width, height) <= MOST_ARROWS else SIDE
    cells = Cells(view.axes, [axis.places for axis in view.axes], (side, side * aspect))
    across = 3 if count == 3 else min(count, 2)
    down, bars = math.ceil(count / across), min(len(shown) + sum(scheme.bar is not None for scheme in schemes), across)
    picture = Picture(max(across * (side + 0.72) + 0.95 * bars, 5.5), down * (side * aspect + 0.95), hosts)
    places = picture.add_gridspec(down, across, wspace=0.05)
    for place, quantity in enumerate(shown):
        draw_values(picture, picture.panel(places[place], quantity.title, box_aspect=aspect), cells, quantity)
    for place, scheme in enumerate(schemes, len(shown)):
        axes = picture.panel(places[place], scheme.heading, box_aspect=aspect)
        draw_policy(picture, axes, cells, view.rows.labels, scheme, ways)
    return picture, cells.notes


def draw_values(picture: Picture, axes: Axes, cells: Cells, quantity: Quantity, absence: str = "not reached") -> None:
    numbers = quantity.numbers[cells.rows]
    finite, colours = numbers[np.isfinite(numbers)], np.zeros((len(numbers), 4))
    if len(finite):
        low, high = finite.min(), finite.max()
        is_noise = high - low <= max(2 * quantity.error, 1e-9 * abs(high))
        room = (abs(high) or 1) / 10 * is_noise
        scale = ScalarMappable(Normalize(low - room, high + room), VALUES)
        colours[np.isfinite(numbers)] = scale.to_rgba(finite)
        picture.colour_bar(axes, scale, quantity.unit, quantity.is_count)
    for infinity, (sign, colour) in INFINITIES.items():
        if np.any(numbers == infinity):
            colours[numbers == infinity] = to_rgba(colour)
            picture.add_to_legend(f"{quantity.title.lower()} {sign}", Patch(facecolor=colour))
    cells.paint(picture, axes, colours, absence)
    cells.annotate(axes, numbers, quantity.error, colours)


def draw_policy(
    picture: Picture, axes: Axes, cells: Cells, labels: np.ndarray, scheme: Scheme, ways: Mapping[int, Direction]
) -> None:
    labels = labels[cells.rows]
    palette = scheme.colours.copy()
    if ways:  # arrows stand out on paler colours
        palette[ENDED + 1 :] += (1 - palette[ENDED + 1 :]) * PALENESS
    colours = palette[labels]
    ways = {label: (x, -y if cells.downward else y) for label, (x, y) in ways.items()}  # as they lie on the page
    for text, (label, *others) in scheme.legend.items():
        glyph = f"{GLYPHS[ways[label]]} " if label in ways and not others else ""
        picture.add_to_legend(glyph + text, Patch(facecolor=palette[label], edgecolor=FAINT, linewidth=0.4))
    cells.paint(picture, axes, colours)
    if ways:
        _arrows(axes, cells, np.array([ways.get(label, (0, 0)) for label in range(len(palette))])[labels])
    elif scheme.numbers is not None:
        cells.annotate(axes, scheme.numbers[labels], 0.0, colours, smooth=scheme.is_blended)
    if scheme.bar:
        picture.colour_bar(axes, scheme.bar, scheme.unit, scheme.is_whole)


def _arrows(axes: Axes, cells: Cells, ways: np.ndarray) -> None:
    """One for each cell; on a large map, one for each block of cells, which is the mean of theirs."""
    moving, block = ways.any(axis=1), 1
    if max(cells.shape) > MOST_ARROWS:
        block = -(-max(cells.shape) // (MOST_ARROWS // 2))
        cells.notes.append("Each arrow is the mean move of the cells around it.")
    y, x = np.nonzero(cells.present)
    blocks = np.unique((y // block * cells.shape[1] + x // block)[moving], return_inverse=True)[1]
    columns = *(centres[moving] for centres in cells.centres), *(ways[moving].T / np.hypot(*ways[moving].T))
    length = min(0.76 * block * min(cells.size[0] / cells.shape[1], cells.size[1] / cells.shape[0]), 0.42)  # inches
    axes.quiver(
        *(np.bincount(blocks, numbers) / np.bincount(blocks) for numbers in columns),
        color=INK,
        pivot="middle",
        units="inches",
        scale_units="inches",
        scale=1 / length,
        width=length / (9 if length < 0.2 else 14),
        headwidth=4.5,
        headlength=4.5,
        headaxislength=4,
        zorder=3,
    )
