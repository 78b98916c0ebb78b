"""Finds a model's errors after the first. It reads the text again, so a model with no error pays nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mdplang.frontends.prism.parser import parse_model
from mdplang.frontends.prism.scope import BUILT_IN_LABELS, Scope
from mdplang.frontends.prism.settings import fill_constants
from mdplang.frontends.prism.syntax import Command, Declaration, Definition, Node, Reward, only
from mdplang.frontends.prism.system import System
from mdplang.ir.expressions import TRUE
from mdplang.ir.operations import BOOL, INT, REAL, Type
from mdplang.support.diagnostics import MOST_ERRORS, Error, ModelError, Source, Span, UsageError

LONGEST_REREAD = 100_000  # characters

_COMMENT = re.compile(r'(?P<quoted>"[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
# Whole lines that hold a statement and nothing of a block's frame, so that the rest reads the same without them.
_STATEMENT = re.compile(
    r"^[^\S\n]*+((?:\[|(?:const|formula|label|global)\b|\w+[^\S\n]*:)"
    r"(?:(?!\b(?:(?:end)?(?:module|rewards|system)|endinit)\b).){0,2000}?;)[^\S\n]*$",
    re.MULTILINE | re.DOTALL,
)
_UNFINISHED = ("->", "+", "?", "module")  # after these, a line continues the one above


def further_errors(source: Source, first: Error, parameters: Mapping[str, Any]) -> list[Error]:
    """Those in names and types are found only if the syntax and the declarations are right."""
    is_in_model = first.span and first.span.source == source and not isinstance(first, UsageError)
    if not is_in_model or len(source.text) > LONGEST_REREAD:
        return []
    found: list[Error] = []
    with suppress(Error):
        found += _syntax_errors(source) or _expression_errors(source, parse_model(source), parameters)
    return found


def _syntax_errors(source: Source) -> list[Error]:
    """After each, its statement is blanked out."""
    found: list[Error] = []
    text = _COMMENT.sub(lambda match: match["quoted"] or _blank(match[0]), source.text)
    while len(found) < MOST_ERRORS:
        try:
            parse_model(Source(source.name, text))
            break
        except ModelError as error:
            assert error.span
            found.append(ModelError(error.message, Span(source, error.span.start, error.span.end), error.hint))
            at = error.span.start
        wrong = next((each for each in _STATEMENT.finditer(text) if each.start(1) < at < each.end()), None)
        if wrong is None or text[: wrong.start()].rstrip().endswith(_UNFINISHED):
            break
        text = text[: wrong.start()] + _blank(wrong[0]) + text[wrong.end() :]
    return found


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _expression_errors(
    source: Source, declarations: Sequence[Declaration], given: Mapping[str, Any]
) -> Iterator[Error]:
    scope = Scope(only(Definition, declarations))
    fill_constants(scope, {name: value for name, value in given.items() if name in scope})
    for label in BUILT_IN_LABELS:
        scope.bind(label, TRUE)
    for node, kind, seen_from in _expressions(System(source, declarations, scope)):
        try:
            seen_from.check(node, kind)
        except ModelError as error:
            if "in terms of itself" not in error.message:  # each name on the cycle would report it
                yield error


def _expressions(system: System) -> Iterator[tuple[Node, Type | None, Scope]]:
    """Each with the type that it needs. The long lists of a generated model are left out."""
    top, types = system.scope, {name: BOOL if each.values else INT for name, each in system.scope.variables.items()}
    yield from ((each.name, None, top) for each in top.definitions.values())
    yield from ((each.initial, types[name], each.scope) for name, each in system.declared.items() if each.initial)
    yield from [(system.init, BOOL, top)] if system.init else []
    for _, body, scope in system.modules:
        for command in only(Command, body.commands):
            yield command.guard, BOOL, scope
            for probability, assignments in command.updates:
                yield from [(probability, REAL, scope)] if probability else []
                for name, value, _ in assignments:
                    yield from [(name, None, scope), (value, types.get(scope.rename(name.text)), scope)]
    for structure in system.rewards:
        for _, guard, amount in only(Reward, structure.items):
            yield from [(guard, BOOL, top), (amount, REAL, top)]
