"""Runs a sweep: lays out its points, and hands out those that are not yet finished."""

from __future__ import annotations

import os
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdplang.analysis import solving
from mdplang.analysis.answer import Answer
from mdplang.ir.overrides import Overrides
from mdplang.pipeline.base import BaseModel, is_named
from mdplang.pipeline.doubts import warn_of_text
from mdplang.pipeline.origins import Origin
from mdplang.pipeline.reading import refuse_overwriting
from mdplang.support.diagnostics import Error, UsageError
from mdplang.support.files import content_of, reading_from
from mdplang.sweeps.anchor import FEWEST_POINTS
from mdplang.sweeps.cluster import on_cluster
from mdplang.sweeps.collector import Collector
from mdplang.sweeps.job import Job, Values
from mdplang.sweeps.points import columns_of_grid, columns_of_table, laid_out
from mdplang.sweeps.processes import locally
from mdplang.sweeps.result import Sweep

OPTIMAL = "optimal"  # in place of a policy's name
SAME_REFUSALS = 200  # if so many points from all over the grid have one fault, it is not about their values


def sweep(
    origin: Origin,
    overrides: Overrides,
    vary: Mapping[str, Iterable[Any]] | None,
    *,
    points: Any = None,
    policy: Any = None,
    measures: bool = False,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    max_states: int | None = None,
    **options: Any,
) -> Sweep:
    """The model need not be readable without the varied parameters: a PRISM model with open constants is not."""
    options = solver_options(max_states, options) | {"measures": measures}
    solving.check_count("the number of workers", workers)
    table = {} if points is None else columns_of_table(points)
    axes = {} if vary is None else columns_of_grid(vary)
    if not (table or axes or isinstance(policy, list | tuple | Mapping)):
        raise UsageError("a sweep needs a parameter to vary", hint='write `sweep({"arrival": [0.1, 0.2]})`')
    for name in table.keys() & axes.keys():
        raise UsageError(f"`{name}` is given twice", hint="it is a column of the points, so do not vary it too")
    if output is not None and isinstance(points, str | os.PathLike):
        refuse_overwriting(output, [points])
    model = any_model(Job(origin, overrides), laid_out(table, axes))
    warn_of_text(model.program)
    if model.has_hidden_state:
        raise UsageError("a sweep does not work with hidden state", hint="solve the model once for each value")
    job = _with_policies(Job(model.origin, overrides, options, sketches=bool(axes)), model, policy)
    # Nothing tells whether a function is still the same.
    job = replace(job, is_saved=output is not None and not any(map(callable, job.policies.values())))
    if job.policy_column:
        axes[job.policy_column] = list(job.policies)
    grid = laid_out(table, axes)
    if len(grid) >= FEWEST_POINTS:
        job = replace(job, anchor={name: values[len(values) // 2] for name, values in (table | axes).items()})
    objective = model.program.objective if model.program else model.compile().objective
    quantity = "value" if model.properties and model.properties.is_planned else objective.quantity
    empty = Sweep(model.name, quantity, table | axes, [], listed=tuple(table))
    empty.policy, empty.policy_column = None if job.policy_column else next(iter(job.policies)), job.policy_column
    collector = Collector(job, model, empty, grid, output)
    if left := {number: values for number, values in enumerate(grid) if number not in collector.points}:
        outcomes = on_cluster(job, left, scheduler) if scheduler else locally(job, left, workers)
        collector.collect(outcomes, has_every_file=bool(scheduler))
    return collector.result()


def solver_options(max_states: int | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Checked now, so that a wrong one is not every point's fault."""
    settings = solving.shared_settings(options)
    solving.check_count("the limit on states", max_states)
    return vars(settings) | {"max_states": max_states}


def any_model(job: Job, grid: Sequence[Values]) -> BaseModel:
    """That of some point which can be read. If none can, the fault is not a point's."""
    errors: list[Error] = []
    for values in [grid[0], *random.Random(0).sample(grid[1:], len(grid) - 1)]:
        try:
            return job.model(values)
        except Error as error:
            errors.append(error)
        if len(errors) == SAME_REFUSALS and len(set(map(str, errors))) == 1:
            break
    raise errors[0]


def _with_policies(job: Job, model: BaseModel, given: Any) -> Job:
    """One policy, a list of them, or a dict of them by name. Tables are read now, and travel with the model's files."""
    is_several = isinstance(given, list | tuple | Mapping)
    if is_several and not given:
        raise UsageError("the list of policies is empty")
    named = given.items() if isinstance(given, Mapping) else [(None, it) for it in (given if is_several else [given])]
    files, policies = job.origin.files and job.origin.files.copy(), dict[str | None, Any]()
    for name, policy in named:
        if isinstance(policy, str) and policy == OPTIMAL and policy not in model.policies:
            policy = None
        if policy is not None:
            model.policy_maker(policy)  # refuses what is no policy
        name = str(name) if name is not None else _name_of(policy) or (OPTIMAL if is_several else None)
        if isinstance(policy, str | os.PathLike) and not is_named(model, policy):
            with reading_from(files):
                content_of(policy := Path(policy).absolute())
        policies[f"{name} ({len(policies) + 1})" if name in policies else name] = policy
    column = ("(policy)" if "policy" in model.parameters else "policy") if is_several else None
    return replace(job, origin=replace(job.origin, files=files), policies=policies, policy_column=column)


def _name_of(policy: Any) -> str | None:
    if isinstance(policy, Answer):
        return "a solution's"
    return f"{getattr(policy, '__name__', 'function')}()" if callable(policy) else policy and os.path.basename(policy)
