"""The values of `--set` and `--at`, and of Python's keywords, as syntax."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from mdplang.frontends.language.names import BUILT_IN_VALUES
from mdplang.frontends.language.parser import parse_expression
from mdplang.frontends.language.syntax import Node
from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import Error, ModelError, Source, Span, UsageError


class Option(Source):
    """Text from outside the model, so that a fault in it is a wrong command and not a wrong model."""


def blamed(error: Error, parameters: Mapping[str, Any]) -> Error:
    """Adjusts an error to the options that were given.

    A fault in an option's text becomes a `UsageError`. A fault in the model gets a note for each parameter that was
    set and is named at that place, as that may be the cause.
    """
    if not (error.span and type(error) is ModelError):
        return error
    if isinstance(error.span.source, Option):
        return UsageError(error.message, error.span, error.hint, error.notes)
    words = re.findall(r"\w+", error.span.text)
    notes = [f"{name} is set to {value}"[:200] for name, value in parameters.items() if name in words]
    return ModelError(error.message, error.span, error.hint, error.notes or notes)


def syntax_of(name: str, given: Any, known: Container[str], is_text: bool = False) -> Node:
    """A bare word that is not `known` is a string. So is anything that does not parse, if the value `is_text`."""
    source = Option(f"<{name}>", str(given) if isinstance(given, Written) else repr(given)[:200])
    whole = Span(source, 0, len(source.text))
    if not isinstance(given, Written):
        return Node("literal", whole, value=given)
    try:
        node = _with_strings(parse_expression(source), known)
    except ModelError:
        if not is_text:
            raise
        return Node("literal", whole, value=str(given))
    if is_text and node.kind not in ("name", "literal"):
        return Node("literal", whole, value=str(given))
    return node


def _with_strings(node: Node, known: Container[str]) -> Node:
    if node.kind in ("list", "table", "pair"):
        return replace(node, args=tuple(_with_strings(item, known) for item in node.args))
    if node.kind != "name" or node.value in known or node.value in BUILT_IN_VALUES:
        return node
    if node.value.lower() in ("true", "false", "inf"):
        raise ModelError(f"`{node.value}` would be a string", node.span, f"write `{node.value.lower()}`")
    return replace(node, kind="literal")
