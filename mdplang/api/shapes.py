"""`Solution.array` and `Solution.to_xarray`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.arguments import Arguments, distinct_names
from mdplang.analysis.lookup import Action
from mdplang.analysis.shapes import actions_array, axes_of, states_array, values_array
from mdplang.arrays import Label
from mdplang.pipeline.base import BaseModel
from mdplang.support.diagnostics import UsageError, did_you_mean
from mdplang.support.extras import import_extra


class Solved(Protocol):
    """A `Solution`."""

    @property
    def model(self) -> BaseModel: ...
    @property
    def answer(self) -> Answer: ...
    @property
    def bias(self) -> np.ndarray | None: ...


def array(solution: Solved, what: Any) -> np.ndarray:
    if not isinstance(what, str):
        return states_array(solution.answer, _by_state(solution.answer, what))
    named = _makers(solution, measures=True)
    if maker := named.get(what) or named.get(f"action.{what}"):
        return maker()
    hint = did_you_mean(what, named) or f"the arrays are {', '.join(named)}"
    raise UsageError(f"there is no array called `{what}`", hint=hint)


def dataset(solution: Solved, measures: bool) -> Any:
    xarray = import_extra("xarray", "xarray", "`to_xarray`")
    model, answer = solution.model, solution.answer
    axes, makers = axes_of(answer), _makers(solution, measures)
    if answer.result.bias_error == np.inf:
        del makers["bias"]
    names = distinct_names(axes, makers)
    titles = names[: len(axes)]
    arrays = {name: (titles, make()) for name, make in zip(names[len(axes) :], makers.values(), strict=True)}
    labels = {axis.title: _labels([axis.value(code) for code in range(axis.low, axis.high + 1)]) for axis in axes}
    return xarray.Dataset(arrays, labels, {"model": model.name, "objective": str(answer.compiled.objective)})


def _makers(solution: Solved, measures: bool) -> dict[str, Callable[[], np.ndarray]]:
    """The name of each array, and how to make it."""
    model, answer, arguments = solution.model, solution.answer, Arguments(solution.model.program)

    def action() -> np.ndarray:
        return actions_array(answer, lambda label: Action.of(label) if label.name else None)

    def argument(name: str, label: Label) -> Any:
        return np.nan if (value := arguments.value(name, label)) is None else value

    def measure(name: str) -> np.ndarray:
        return values_array(model.measures_of(answer, [name])[name].answer)

    makers: dict[str, Callable[[], np.ndarray]] = {"value": partial(values_array, answer), "action": action}
    if answer.result.bias_error is not None:
        makers["bias"] = lambda: states_array(answer, np.asarray(solution.bias))
    makers |= {name: partial(actions_array, answer, partial(argument, name)) for name in arguments.names}
    for name in model.program.tracks if model.program and measures else ():
        makers[f"({name})" if name in makers else name] = partial(measure, name)
    return makers


def _by_state(answer: Answer, given: Any) -> np.ndarray:
    amounts, counts = np.asarray(given), {len(answer.compiled.states), len(answer.result.values)}
    if amounts.ndim != 1 or len(amounts) not in counts or amounts.dtype.kind not in "biuf":
        raise UsageError(f"`array` takes a name, or a number for each of the {max(counts):,} states")
    return amounts


def _labels(values: list[Any]) -> np.ndarray:
    """NumPy would make text of a mixture, and a matrix of tuples."""
    kinds = set(map(type, values))
    return np.array(values) if kinds <= {int, float} or kinds in ({bool}, {str}) else np.fromiter(values, object)
