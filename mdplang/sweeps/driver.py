"""Runs a sweep: lays out its points, and hands out those that are not yet finished."""

from __future__ import annotations

import itertools
import math
import os
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.analysis import solving
from mdplang.analysis.lotteries import RANDOM
from mdplang.ir.overrides import Overrides
from mdplang.pipeline.base import BaseModel, GivenPolicy
from mdplang.pipeline.origins import Origin
from mdplang.pipeline.protection import copied
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import Error, UsageError
from mdplang.support.files import content_of, reading_from
from mdplang.sweeps.cluster import on_cluster
from mdplang.sweeps.collector import Collector
from mdplang.sweeps.job import Job, Values
from mdplang.sweeps.processes import locally
from mdplang.sweeps.result import Sweep

MOST_POINTS = 100_000
SAME_REFUSALS = 200  # if so many points from all over the grid have one fault, it is not about their values


def sweep(
    origin: Origin,
    overrides: Overrides,
    vary: Mapping[str, Iterable[Any]],
    *,
    policy: GivenPolicy | None = None,
    measures: bool = False,
    output: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    max_states: int | None = None,
    **options: Any,
) -> Sweep:
    """The model need not be readable without the varied parameters: a PRISM model with open constants is not."""
    settings = Settings(**options)
    solving.check_settings(settings)
    solving.check_count("the number of workers", workers)
    solving.check_count("the limit on states", max_states)
    varied = _varied(vary)
    grid = [dict(zip(varied, values, strict=True)) for values in itertools.product(*varied.values())]
    options = vars(settings) | {"max_states": max_states, "measures": measures}
    model = _any_model(Job(origin, overrides), grid)
    is_saved = output is not None and not callable(policy)  # nothing tells whether a function is still the same
    job = _with_policy(Job(model.origin, overrides, options, is_saved=is_saved), model, policy)
    collector = Collector(job, model, varied, grid, output)
    if left := {number: values for number, values in enumerate(grid) if number not in collector.points}:
        outcomes = on_cluster(job, left, scheduler) if scheduler else locally(job, left, workers)
        collector.collect(outcomes, has_every_file=bool(scheduler))
    return collector.result()


def _varied(vary: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(vary, Mapping) or not vary:
        raise UsageError("a sweep needs a parameter to vary", hint='write `sweep({"arrival": [0.1, 0.2]})`')
    varied = {}
    for name, values in vary.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise UsageError(f"the values of `{name}` must be a list, not {values!r}")
        listed = itertools.islice(values, MOST_POINTS + 1)
        varied[name] = [
            value.tolist() if isinstance(value, np.generic | np.ndarray) else copied(value) for value in listed
        ]
        if not varied[name]:
            raise UsageError(f"`{name}` is given no values")
    if math.prod(map(len, varied.values())) > MOST_POINTS:
        raise UsageError(f"this sweep has more points than the limit of {MOST_POINTS:,}")
    return varied


def _any_model(job: Job, grid: Sequence[Values]) -> BaseModel:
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


def _with_policy(job: Job, model: BaseModel, policy: Any) -> Job:
    """A policy's table is read now, and travels with the model's own files."""
    if policy is None:
        return job
    model.policy_maker(policy)  # refuses what is no policy
    if not isinstance(policy, str | os.PathLike) or policy in (*model.policies, RANDOM):
        return replace(job, policy=policy)
    files = job.origin.files and job.origin.files.copy()
    with reading_from(files):
        content_of(table := Path(policy).absolute())
    return replace(job, origin=replace(job.origin, files=files), policy=table)
