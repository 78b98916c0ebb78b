"""Checks what a picture is to show, before the model is explored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mdplang.analysis.lookup import coordinates, own_name
from mdplang.arrays import Variable
from mdplang.output.pictures.view import Request

if TYPE_CHECKING:
    from mdplang.api.model import Model


def check_view(model: Model, axes: str | Sequence[str], fix: Mapping[str, object]) -> None:
    Request.of(_coordinates(model), axes, fix)


def _coordinates(model: Model) -> Sequence[Variable]:
    """The variables that its solution will have."""
    if (program := model.program) is None:
        return coordinates(model.compile())
    if program.time is None:
        return program.variables
    clock = replace(program.time, name=own_name("time", program.variables))
    # A model whose states hold the time keeps the program's name for it, which differs if `time` is taken.
    return [*program.variables, *dict.fromkeys([clock, program.time])]
