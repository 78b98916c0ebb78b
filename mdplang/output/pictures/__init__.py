"""Pictures of answers. The modules that draw need Matplotlib: call `require_matplotlib` before importing them.

- `request`: what the user asks to see. `view`: which variables are then the axes, and where the others are fixed.
- `axis`: where a variable's values lie.
- `canvas`: the figure, its heading and legend, and its file. `colours`: those of actions. `moves`: their arrows.
- `solution`: values and policy, as `curves`, as `maps`, or as a `ranking` of all the states. `quantities`: what the
  value panels show.
- `convergence`, `sweeps`, `frontier` and `beliefs`: the other pictures.
"""

from __future__ import annotations

import os
from pathlib import Path

from mdplang.support.diagnostics import UsageError
from mdplang.support.extras import import_extra

SUFFIXES = (".png", ".svg", ".pdf")


def title_of(name: str) -> str:
    """A model's name without its folders, which mean nothing to a reader. Text that was never a file has none."""
    return "" if name == "<text>" else Path(name).name


def require_matplotlib() -> None:
    import_extra("matplotlib.figure", "plot", "drawing a picture")


def check_picture(path: str | os.PathLike[str]) -> None:
    """Refuses, before the work is done, a picture that could not be written."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise UsageError(f"cannot tell how to draw {path}", hint=f"end its name with one of {', '.join(SUFFIXES)}")
    require_matplotlib()
