"""Gathers what the page of `Model.report` shows, and writes it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mdplang.analysis.answer import Answer
from mdplang.api.outlines import outline
from mdplang.api.solution import Solution
from mdplang.api.view import check_view
from mdplang.output.page.sections import Contents, Page
from mdplang.output.pictures.request import Request
from mdplang.output.text.blocks import Block
from mdplang.output.text.measures import measures_blocks
from mdplang.pipeline.base import BaseModel
from mdplang.pipeline.reading import refuse_overwriting
from mdplang.support import progress
from mdplang.support.diagnostics import Error, UsageError
from mdplang.support.files import replacing


def write_page(
    model: BaseModel,
    path: str | os.PathLike[str],
    axes: str | Sequence[str],
    fix: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Solution:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"a report is a web page, which {path} is not", hint="end its name with .html")
    refuse_overwriting(path, model.inputs)
    check_view(model, axes, fix)
    solution = Solution.of(model, **options, measures=True)
    request = Request.of(solution.answer.variables, axes, fix)
    contents = Contents(
        name=model.name,
        description=model.description,
        parameters=model.parameters,
        source=model.source,
        is_mdp=model.language == "mdp",
        answer=solution.answer,
        seconds=solution.seconds,
        measures=_measures(solution),
        policies={name: _evaluated(model, name, options) for name in model.policies},
        outline=partial(outline, model, solution.answer, solution.seconds),
        program=model.program,
        version=version("mdplang"),
    )
    progress.report(f"writing {path}")
    text = Page(contents, request).html()
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
    return solution


def _measures(solution: Solution) -> list[Block]:
    try:
        measures = solution.measures()
    except Error as error:
        return [f"The measures were not found: {error.message}."]
    return measures_blocks(solution.answer, measures, None) if measures else []


def _evaluated(model: BaseModel, name: str, options: Mapping[str, Any]) -> Answer | Error:
    """One faulty policy does not cost the page."""
    try:
        return Solution.of(model, name, **options).answer
    except Error as error:
        return error
