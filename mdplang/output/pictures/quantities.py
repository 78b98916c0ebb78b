"""What the value panels of a picture show."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.arrays import Criterion, Objective
from mdplang.output.pictures.view import View
from mdplang.output.text.numbers import column
from mdplang.output.text.rows import bias_note


class Quantity(NamedTuple):
    title: str
    unit: str
    numbers: np.ndarray  # for each row of the view
    error: float
    is_count: bool = False


def unit_of(objective: Objective) -> str:
    return ("expected " if objective.criterion in (Criterion.SUM, Criterion.UNTIL) else "") + objective.quantity


def quantities(view: View) -> tuple[list[Quantity], list[str]]:
    """The value; or the gain and the bias. A gain that is the same everywhere becomes a note."""
    answer, values = view.answer, view.rows.values
    objective, error, bias = answer.compiled.objective, answer.largest_error, answer.result.reported_bias
    if objective.criterion is not Criterion.AVERAGE:
        return [Quantity("Value", unit_of(objective), values, error)], []
    gain = Quantity("Gain", unit_of(objective), values, error)
    if bias is None or bias_note(answer):
        return [gain], [bias_note(answer)]
    unit = f"total {objective.unit} beyond the gain"
    beyond = Quantity("Bias", unit, bias[view.rows.states], answer.result.bias_error or 0.0)
    if values.min() == values.max() or values.max() - values.min() <= 2 * error:
        return [beyond], [f"The gain is {column(values[:1], error, 7)[0]} {objective.pace} throughout."]
    return [gain, beyond], []
