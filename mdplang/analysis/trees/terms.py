"""What a tree may read: variables, the time, definitions and summaries of lists, each as a column of a sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdplang.analysis.trees.sample import Sample
from mdplang.ir.interpreter import evaluate_columns
from mdplang.ir.program import Program, Scalar, Shown, now


@dataclass(frozen=True, eq=False)
class Term:
    text: str
    levels: np.ndarray  # the values that it takes, in order
    ranks: np.ndarray  # each row's position among them
    names: Sequence[Any] | None  # if it is a string, its values are positions here
    array: str | None  # the list that it is an item of

    @property
    def values(self) -> np.ndarray:
        return self.levels[self.ranks]

    @property
    def is_whole(self) -> bool:
        return self.names is None and self.levels.dtype.kind == "i"

    @property
    def is_real(self) -> bool:
        return self.levels.dtype.kind == "f"

    @property
    def is_bool(self) -> bool:
        return self.levels.dtype.kind == "b"


def terms_of(program: Program, quantities: Sequence[tuple[str, Shown]], sample: Sample) -> list[Term]:
    compiled, rows = sample.optimum.compiled, sample.rows
    codes = {
        now(variable): compiled.states.codes(position, rows.states).astype(np.int64)
        for position, variable in enumerate(compiled.states.variables)
    }
    if program.time:
        codes[now(program.time)] = compiled.first_time + rows.steps
    terms = []
    for text, scalar, array in (item for name, shown in quantities for item in _items(name, shown)):
        column = np.broadcast_to(evaluate_columns(scalar.expr, codes), len(sample))
        if np.isfinite(column).all():
            terms.append(Term(text, *np.unique(column, return_inverse=True), scalar.names, array))
    return terms


def _items(text: str, shown: Shown, array: str | None = None) -> Iterator[tuple[str, Scalar, str | None]]:
    if isinstance(shown, Scalar):
        yield text, shown, array
    else:
        for index, item in enumerate(shown):
            yield from _items(f"{text}[{index}]", item, text)
