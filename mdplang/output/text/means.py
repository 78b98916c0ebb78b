"""Each track's mean at each time, and in the long run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.measures import Measure
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import plain
from mdplang.output.text.measures import by_name
from mdplang.output.text.numbers import bounded, column


class Means(NamedTuple):
    first_time: int
    by_time: Mapping[str, np.ndarray]
    long_run: Mapping[str, Measure] | None  # None with a horizon

    @property
    def times(self) -> range:
        return range(self.first_time, self.first_time + max(map(len, self.by_time.values()), default=0))


def means_blocks(means: Means) -> list[Block]:
    if not means.by_time:
        return ["There are no means to give: the model has no `track`."]
    columns = [list(map(str, means.times)), *map(column, means.by_time.values())]
    blocks: list[Block] = [Table(["time", *means.by_time], list(zip(*columns, strict=True)), "Means by time")]
    if means.long_run:
        pairs = [(name, _with_bound(measure)) for name, measure in means.long_run.items()]
        blocks.append(Facts(pairs, "Means in the long run"))
    return blocks


def means_data(means: Means) -> dict[str, Any]:
    long_run = None if means.long_run is None else by_name(means.long_run)
    by_time = {name: amounts.tolist() for name, amounts in means.by_time.items()}
    return plain({"means": {"times": list(means.times), "by_time": by_time, "long_run": long_run}})


def _with_bound(measure: Measure) -> str:
    assert measure.value is not None and measure.lower is not None and measure.upper is not None
    return bounded(measure.value, measure.lower, measure.upper)
