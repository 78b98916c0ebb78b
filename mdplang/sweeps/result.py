"""What `Model.sweep` returns."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.analysis.summaries import QUANTILES, Summary, summarised
from mdplang.analysis.sweeps import SweepData
from mdplang.arrays import show_value
from mdplang.formats.sheets import check_suffix
from mdplang.output.pictures import require_matplotlib
from mdplang.output.text.blocks import Block
from mdplang.output.text.data import plain
from mdplang.output.text.reported import Reported
from mdplang.output.text.sweep import sweep_blocks, sweep_data, tidy_columns
from mdplang.support.diagnostics import UsageError
from mdplang.support.extras import import_extra
from mdplang.support.files import replacing
from mdplang.support.tables import Text, write_table

if TYPE_CHECKING:
    from mdplang.output.pictures.canvas import Picture


class Sweep(SweepData, Reported):
    """The `points` of a sweep, in the order of the values given. Those that `failed` have an `error`."""

    def blocks(self) -> list[Block]:
        return sweep_blocks(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return sweep_data(self)

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> list[Summary]:
        """The mean and quantiles of the value and of each measure, over the table of points, for each policy."""
        return summarised(self, quantiles)

    def to_pandas(self) -> Any:
        """A `DataFrame` of the rows that `save` writes."""
        return import_extra("pandas", "pandas", "`to_pandas`").DataFrame(tidy_columns(self))

    def plot(self, path: str | os.PathLike[str] | None = None, *, heading: bool = True) -> Picture:
        """Draws the sweep as a Matplotlib figure; and writes it, if given a `.png`, `.svg` or `.pdf`."""
        if self.listed:
            raise UsageError("a sweep over a table of points has no picture", hint="draw what `to_pandas()` gives")
        require_matplotlib()
        from mdplang.output.pictures.sweeps import sweep_picture

        return sweep_picture(self, self.name if heading else None).delivered(path, None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a row for each point, as `.csv`, `.tsv` or `.json`."""
        check_suffix(path)
        columns = tidy_columns(self)
        if Path(path).suffix.lower() == ".json":
            rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            with replacing(path) as draft:
                draft.write_text("[" + ",\n".join(map(json.dumps, plain(rows))) + "]\n", encoding="utf-8")
        else:
            write_table(path, list(columns), [list(map(_as_text, columns.values()))])


def _as_text(cells: list[Any]) -> Text:
    """Reals keep all their digits, and None is an empty cell."""
    codes = np.array([-1 if cell is None else row for row, cell in enumerate(cells)], np.int64)
    return Text(codes, [repr(cell) if isinstance(cell, float) else show_value(cell) for cell in cells])
