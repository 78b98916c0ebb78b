"""The `from_` methods of `Model`: each function here gives an origin and its overrides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mdplang.arrays import CompiledModel
from mdplang.formats.finals import KEYWORDS
from mdplang.ir.overrides import Overrides
from mdplang.pipeline.origins import Data, Explored
from mdplang.pipeline.protection import copied
from mdplang.support.native import require_memory


def of_data(
    name: str, build: Callable[..., CompiledModel], data: tuple[Any, ...], options: dict[str, Any], **keywords: Any
) -> tuple[Data, Overrides]:
    require_memory(sum(getattr(part, "nbytes", 0) for part in data), "a copy of the arrays")
    return Data(name, build, tuple(map(copied, data)), copied(keywords)), Overrides(copied(options))


def of_functions(
    start: Any,
    actions: Callable[..., Any],
    transitions: Callable[..., Any],
    limits: dict[str, Any],
    options: dict[str, Any],
) -> tuple[Explored, Overrides]:
    """`limits` are the keywords that say where exploring stops."""
    from mdplang.formats.functions import from_functions

    start = start.copy() if isinstance(start, list | dict | set) else start
    final = {name: options.pop(name) for name in KEYWORDS if name in options}  # a function too, so kept with these

    def explore(overrides: Overrides) -> CompiledModel:
        with_final = replace(overrides, parameters={**final, **overrides.parameters})
        return from_functions(start, actions, transitions, with_final, **limits)

    return Explored(explore), Overrides(copied(options))
