"""`Model.estimate`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Generic, NamedTuple

import numpy as np

from mdplang.analysis.fitted import Group, groups
from mdplang.analysis.fitting import maximise
from mdplang.api.solution import AnyModel
from mdplang.arrays import CompiledModel, show_value
from mdplang.formats.observations import Observations, as_file
from mdplang.output.text.blocks import Block
from mdplang.output.text.data import plain
from mdplang.output.text.estimation import estimation_blocks
from mdplang.output.text.reported import Reported
from mdplang.pipeline.base import BaseModel
from mdplang.solvers.likelihood import Likelihood, Problem
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean
from mdplang.support.native import default_threads


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error


@dataclass(repr=False)
class Estimation(Reported, Generic[AnyModel]):
    """The `estimates` by name, and the `model` that has those values."""

    model: AnyModel
    estimates: dict[str, Estimate]
    covariance: np.ndarray  # in the order of `estimates`
    log_likelihood: float
    shares: list[Group]  # of each action: in all the rows, and then by each variable

    @property
    def rows(self) -> int:
        return self.shares[0].rows

    def blocks(self) -> list[Block]:
        return estimation_blocks(self.model.name, self.estimates, self.log_likelihood, self.shares)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return plain(
            {
                "log_likelihood": self.log_likelihood,
                "estimates": {name: estimate._asdict() for name, estimate in self.estimates.items()},
                "covariance": self.covariance,
                "rows": self.rows,
                "shares": [group._asdict() for group in self.shares],
                "parameters": self.model.parameters,
            }
        )


def estimate(
    model: AnyModel, data: Any, over: str | Sequence[str], max_states: int | None, threads: int | None
) -> Estimation[AnyModel]:
    names = [name.strip() for name in (over.split(",") if isinstance(over, str) else map(str, over))]
    if model.program is None or model.program.properties:
        raise UsageError("`estimate` needs `choice logit`, which only an .mdp model can have")
    start = _starting_values(model, names)
    if not model.program.objective.logit:
        hint = "add a line such as `choice logit(1)`"
        raise ModelError("`estimate` needs `choice logit`, which gives each action a probability", hint=hint)
    compiled = model.compile(max_states=max_states, threads=threads)
    with as_file(data) as path:
        seen = Observations(compiled, path)
        likelihood = Likelihood(_problem(compiled), seen.observed, threads or default_threads())
        seen.require_possible(likelihood.log_probabilities)

    def with_values(values: np.ndarray) -> AnyModel:
        return model.replace(**dict(zip(names, values.tolist(), strict=True)))

    def family(values: np.ndarray) -> Problem:
        try:
            other = with_values(values).compile(max_states=max_states, threads=threads)
            _require_alike(compiled, other)
        except ModelError as fault:
            tried = ", ".join(f"{name}={value:.8g}" for name, value in zip(names, values, strict=True))
            notes = [*fault.notes, f"an estimated parameter must be free to vary, and the search tried {tried}"]
            raise ModelError(fault.message, fault.span, fault.hint, notes) from None
        return _problem(other)

    fit = maximise(family, names, start, likelihood)
    estimates = map(Estimate, fit.values.tolist(), np.sqrt(fit.covariance.diagonal()).tolist())
    shares = list(groups(compiled, seen.situations[0], fit.likelihood))
    named = dict(zip(names, estimates, strict=True))
    return Estimation(with_values(fit.values), named, fit.covariance, fit.likelihood.value, shares)


def _starting_values(model: BaseModel, names: list[str]) -> np.ndarray:
    known = model.parameters
    listing = f"its parameters are {', '.join(known)}" if known else "declare one with `param`"
    if not names or not all(names):
        raise UsageError("name the parameters to estimate, as in --over a,b", hint=listing)
    for name in names:
        if name not in known:
            raise UsageError(f"the model has no parameter `{name}`", hint=did_you_mean(name, known) or listing)
        if names.count(name) > 1:
            raise UsageError(f"`{name}` is named twice")
        if isinstance(known[name], bool) or not isinstance(known[name], Real) or not math.isfinite(known[name]):
            hint = "only a finite number can be estimated; give each item of a list a `param` of its own"
            raise UsageError(f"cannot estimate `{name}`, which is {show_value(known[name])[:60]}", hint=hint)
    return np.array([known[name] for name in names], float)


def _problem(compiled: CompiledModel) -> Problem:
    return Problem(compiled.process, compiled.objective)


def _require_alike(first: CompiledModel, other: CompiledModel) -> None:
    """The rows of the data must mean the same states and choices in both."""
    parts = [
        (one.states.keys, one.label, one.process.graph.first_row[: one.process.states], one.process.copy_of)
        for one in (first, other)
    ]
    if not all(map(np.array_equal, *parts)) or list(first.labels) != list(other.labels):
        hint = "if it is a probability, start it strictly between 0 and 1"
        raise ModelError("a parameter changes which states or actions there are", hint=hint)
    if not other.objective.logit:
        raise ModelError("a parameter makes the scale of `choice logit` 0")
