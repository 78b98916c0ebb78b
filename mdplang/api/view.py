"""Checks what a picture is to show, before the model is explored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mdplang.analysis.lookup import coordinates, own_name
from mdplang.arrays import Variable
from mdplang.output.pictures.request import Curves, Request
from mdplang.pipeline.base import BaseModel


def check_view(model: BaseModel, axes: str | Sequence[str], fix: Mapping[str, object], curves: Curves = None) -> None:
    Request.of(_coordinates(model), axes, fix, curves)


def _coordinates(model: BaseModel) -> Sequence[Variable]:
    """The variables that its solution will have."""
    if (program := model.program) is None:
        return coordinates(model.compile())
    if program.time is None:
        return program.variables
    clock = replace(program.time, name=own_name("time", program.variables))
    # A model whose states hold the time keeps the program's name for it, which differs if `time` is taken.
    return [*program.variables, *dict.fromkeys([clock, program.time])]
