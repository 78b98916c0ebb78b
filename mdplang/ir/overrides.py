"""What a user changes in a model from outside it. Every front end and file reader takes this one record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class Written(str):
    """Text from the command line, still to be parsed as an expression. A plain `str` is a string."""


@dataclass(frozen=True)
class Overrides:
    """A reader raises `UsageError` for anything here that is wrong, or that does not apply to its format."""

    parameters: Mapping[str, Any] = field(default_factory=dict)  # Python values or `Written`
    at: Mapping[str, Any] | None = None  # likewise; `time` may be named
    discount: float | None = None
    horizon: int | None = None
    objective: str | None = None  # "maximize reward", "minimize cost until done"
    property: str | None = None  # for PRISM models: a property's text, or its name in `properties`
    properties: str | None = None  # a path
    columns: Mapping[str, str] | None = None  # for a table of transitions: the heading that has each role
    all_states: bool | None = None  # solve every state of the domains, and not only those that the start reaches
    format: str | None = None  # of the model's file, whatever its suffix: "prism", "csv"
