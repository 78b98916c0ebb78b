"""The figure, with its heading, legend and file. Neither pyplot nor the user's backend is involved."""

from __future__ import annotations

import io
import math
import os
import textwrap
import warnings
from collections.abc import Sequence
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import Formatter, MaxNLocator

from mdplang.output.pictures import check_picture, title_of
from mdplang.output.pictures.axis import Scale
from mdplang.output.text.numbers import column
from mdplang.support.diagnostics import UsageError, display_width, printable
from mdplang.support.files import replacing

INK, FAINT = "#1a1a1a", "#595959"
SIZE = 9  # points, of most text
DOTS_PER_INCH = 200
MARGIN = 0.1  # inches
LINE = 0.17  # inches, for a line of the caption or the legend
CHARACTER = 0.068  # inches, on average
LONGEST_NAME = 40
MOST_WORDS = 24
FONTS = ("DejaVu Sans", "Noto Sans CJK TC", "Noto Sans CJK JP", "PingFang TC", "Microsoft JhengHei", "Arial Unicode MS")
MISSING_GLYPH = r"Glyph \d+ .*missing from"


class Picture(Figure):
    """A Matplotlib figure. `caption` says what slice it shows. Given `hosts`, it draws its panels in those instead."""

    def __init__(self, width: float, height: float, hosts: Sequence[Axes] = ()) -> None:
        super().__init__(figsize=(width, height), dpi=DOTS_PER_INCH / 2, facecolor="white", layout="constrained")
        self.caption = ""
        self._entries: dict[str, Any] = {}
        self._hosts, self._unused = hosts, list(hosts)

    def panel(self, place: Any, title: str = "", **options: Any) -> Axes:
        axes = self._unused.pop(0) if self._hosts else self.add_subplot(place, facecolor="white", **options)
        axes.set_title(short(title, 60), loc="left", fontsize=SIZE + 1, color=INK)
        axes.tick_params(labelsize=SIZE - 0.5, colors=FAINT, labelcolor=INK, length=3, width=0.6)
        axes.spines[:].set(color=FAINT, linewidth=0.6)
        axes.grid(False)
        return axes

    def style_axes(self, axes: Axes, upward: str, title: str = "", is_whole: bool = False) -> Axes:
        """Readies a panel for curves or bars."""
        axes.set_title(short(title, 60), loc="left", fontsize=SIZE + 1, color=INK)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="black", alpha=0.1, linewidth=0.6)
        axes.set_axisbelow(True)
        name_axis(axes.yaxis, upward, is_whole)
        return axes

    def add_to_legend(self, text: str, sample: Any, *, last: bool = False) -> None:
        """Adds to the legend. `sample` is an artist, or several on top of each other."""
        if last:
            self._entries.pop(text, None)
        self._entries.setdefault(text, sample)

    def colour_bar(self, axes: Axes, colours: ScalarMappable, title: str, is_whole: bool = False) -> None:
        bar = axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.045, 1)))
        bar.ax.tick_params(labelsize=SIZE - 0.5, colors=FAINT, labelcolor=INK, length=2, width=0.6)
        bar.ax.spines[:].set(linewidth=0)
        bar.minorticks_off()
        name_axis(bar.ax.yaxis, title, is_whole)

    def finish(self, title: str | None, notes: list[str]) -> Picture:
        """Enlarges the figure, and adds the legend, the title and the caption. Without a title, no caption is drawn."""
        self.caption = printable(" ".join(notes))
        if self._hosts:
            self._finish_hosts("" if title is None else self.caption)
            return self
        width, height = self.get_size_inches()
        letters = int((width - 2 * MARGIN) / CHARACTER)
        lines = textwrap.wrap(self.caption, letters, max_lines=4, placeholder=" …")
        name = title_of(title or "")
        below = MARGIN + 1.5 * LINE * bool(name)
        top = 0.0 if title is None else below + LINE * (0.3 + len(lines))
        height += top + self._legend(letters)
        self.set_size_inches(width, height)
        self.set_layout_engine(ConstrainedLayoutEngine(rect=(0, 0, 1, 1 - top / height), w_pad=0.08, h_pad=0.06))
        if title is not None:
            write = partial(self.text, MARGIN / width, va="top")
            write(1 - MARGIN / height, short(name, letters * 2 // 3), size=SIZE + 3, weight="bold", color=INK)
            write(1 - below / height, "\n".join(lines), size=SIZE, color=FAINT)
        _keep_plain(self)
        return self

    def _finish_hosts(self, note: str) -> None:
        """The legend goes in the last host, and the note above the first."""
        if note:
            self._hosts[0].set_title(short(note, 60), loc="right", fontsize=SIZE - 1, color=FAINT)
        if self._entries:
            self._draw_legend(self._hosts[-1], loc="best")
        for host in self._hosts:
            _keep_plain(host)

    def render(self, kind: str) -> bytes:
        """As `png`, `svg` or `pdf`. The same picture gives the same bytes."""
        file = io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        text_stays_text: Any = {
            "svg.fonttype": "none",
            "svg.hashsalt": "mdplang",
            "svg.image_inline": True,
            "pdf.fonttype": 42,
            "font.sans-serif": ["DejaVu Sans", "Verdana"],  # which are equally wide
        }
        with matplotlib.rc_context(text_stays_text), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", MISSING_GLYPH)
            self.savefig(file, format=kind, dpi=DOTS_PER_INCH, metadata=undated)
        others = [warning for warning in caught if not str(warning.message).startswith("Glyph")]
        for warning in others:
            warnings.warn(warning.message, stacklevel=2)
        if len(others) < len(caught) and kind != "svg":
            warnings.warn(
                "no font here has every letter of the names; an .svg file leaves them to its viewer", stacklevel=2
            )
        return file.getvalue()

    def delivered(self, path: str | os.PathLike[str] | None, ax: Any) -> Any:
        """What a `plot` method returns: the user's `ax` if it was drawn there; or else itself, written to any path."""
        if ax is not None and path is not None:
            raise UsageError("a picture drawn in `ax` is not written to a path", hint="use your figure's `savefig`")
        if path is not None:
            self.write(path)
        return self if ax is None else ax

    def write(self, path: str | os.PathLike[str]) -> None:
        check_picture(path)
        content = self.render(Path(path).suffix.lower()[1:])
        with replacing(path) as draft:
            draft.write_bytes(content)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.render("png"), {"width": round(self.get_figwidth() * DOTS_PER_INCH / 2)}

    def _legend(self, letters: int) -> float:
        """Draws the legend, and returns its height in inches."""
        if not self._entries:
            return 0.0
        texts = [short(text, 56) for text in self._entries]
        widths = [display_width(text) + 7 for text in texts]
        lines = 1 if sum(widths) <= letters else -(-len(texts) // max(letters // max(widths), 1))
        self._draw_legend(self, loc="outside lower center", ncols=math.ceil(len(texts) / lines), frameon=False)
        return MARGIN + 1.2 * LINE * lines

    def _draw_legend(self, owner: Figure | Axes, **placing: Any) -> None:
        texts = [short(text, 56) for text in self._entries]
        legend = owner.legend(
            list(self._entries.values()),
            ["?"] * len(texts),  # some versions of Matplotlib drop a text that begins with `_`
            **placing,
            fontsize=SIZE,
            labelcolor=INK,
            handlelength=1.6,
            handleheight=1.0,
            columnspacing=1.5,
        )
        for shown, text in zip(legend.get_texts(), texts, strict=True):
            shown.set_text(text)


def hosts_of(ax: Any, panels: Sequence[str]) -> list[Axes]:
    """The user's `ax` as a list, with Axes for each of the panels named. Empty if there is no `ax`."""
    if ax is None:
        return []
    hosts = list(np.ravel(ax))
    if not all(isinstance(host, Axes) for host in hosts):
        raise UsageError("`ax` takes Matplotlib's Axes, or a list of them", hint="to name variables, use `axes`")
    if len(hosts) != len(panels):
        hint = f"give `ax` one for each, or choose among them, as in show={panels[-1]!r}" if panels[1:] else None
        raise UsageError(f"this picture's panels are {', '.join(panels)}, but `ax` has {len(hosts)}", hint=hint)
    return hosts


def _keep_plain(owner: Figure | Axes) -> None:
    """A name is never a formula."""
    for text in owner.findobj(Text):
        text.set(parse_math=False, usetex=False, fontfamily=_fonts())


def short(text: str, most: int = LONGEST_NAME) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


class Plain(Formatter):
    """Ticks in full and with equally many decimals, where Matplotlib would set an offset or a factor apart."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        texts = column(values, digits=12)
        in_view = values if self.axis is None else self.axis.get_view_interval()
        if all("e" not in text for text in texts) and max(map(abs, in_view), default=0) >= 1e4:
            texts = [f"{Decimal(text):,}" for text in texts]
        return [text.replace("-", "−") for text in texts]


def name_axis(side: Any, title: str, is_whole: bool = False) -> None:
    """Gives an x or y axis a title and round numbers."""
    side.set_label_text(short(title, 48), fontsize=SIZE + 0.5, color=INK)
    side.set_major_locator(MaxNLocator("auto", integer=is_whole, min_n_ticks=1 if is_whole else 3, steps=[1, 2, 5, 10]))
    side.set_major_formatter(Plain())


def mark_axis(side: Any, scale: Scale, letters: int = 44) -> None:
    """Gives an axis, which has room for so many letters, a tick for each value; or round numbers, if there are many."""
    name_axis(side, scale.title, scale.is_whole)
    if scale.is_numeric and (len(scale) > letters // 4 + 1 or not _is_even(scale.centres)):
        longest = len(f"{np.abs(scale.centres).max():,.0f}")
        if side.axis_name == "x" and longest > 5:
            side.get_major_locator().set_params(nbins=max(letters // (longest + 4), 2))
        return
    places = range(0, len(scale), math.ceil(len(scale) / MOST_WORDS))
    words = [short(scale.word(place), 20) for place in places]
    words = [word.replace("-", "−") for word in words] if scale.is_numeric else words
    is_crowded = side.axis_name == "x" and len(words) * (max(map(display_width, words)) + 1) > letters
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    side.set_ticks(scale.centres[places], words, **slant)


def _is_even(centres: np.ndarray) -> bool:
    return len(centres) < 3 or bool(np.diff(centres).min() > np.diff(centres).max() / 3)


@cache
def _fonts() -> list[str]:
    """Matplotlib's own font, then any that are installed for the letters that it lacks."""
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in FONTS if name in installed] + ["sans-serif"]
