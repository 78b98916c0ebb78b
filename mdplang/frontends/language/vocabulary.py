"""What a rule for a model may say, and how it is written. Nothing here is computed until it is asked for."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mdplang.arrays import show_value
from mdplang.frontends.language import values as v
from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.parser import parse_model
from mdplang.frontends.language.scoping import check_names
from mdplang.frontends.language.syntax import Node
from mdplang.ir.program import Rule, Scalar, Shown
from mdplang.support.diagnostics import Error, ModelError
from mdplang.support.files import source_of

LONGEST_LIST = 64


class Words:
    """The `Vocabulary` of a model in the `.mdp` language."""

    def __init__(self, model: Declarations) -> None:
        self._model = model

    def quantities(self) -> Iterator[tuple[str, Shown]]:
        model, names = self._model, self._model.names
        defined = [name for name in names.declared if names.kind(name) == "definition" and not names.is_function(name)]
        for name in [*model.variables, *model.clock, *filter(names.reads, defined)]:
            for text, shown in self._meaning(name):
                yield text, shown
                if isinstance(shown, tuple) and len(shown) > 1 and all(map(_is_number, shown)):
                    for summary in ("sum({0})", "max({0})", "min({0})", "index({0}, max({0}))", "index({0}, min({0}))"):
                        yield from self._meaning(summary.format(name))

    def _meaning(self, text: str) -> Iterator[tuple[str, Shown]]:
        """Nothing, if the expression could fail in some state or is no value that a rule can test."""
        with suppress(Error):
            line = self._line(f"let {self.unused('term')} = {text}")
            value = self._model.evaluator.value(line.args[-1], scope := self._model.scope())
            if not scope.builder.step().checks and v.size_of(value) <= LONGEST_LIST:
                yield text, v.shown(value)

    def spell(self, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(self.spell, value))}]"
        if isinstance(value, str):
            return value if self._model.names.is_member(value) else json.dumps(value, ensure_ascii=False)
        return repr(value) if isinstance(value, float) else show_value(value)

    def unused(self, name: str) -> str:
        return self._model.names.unused(name)

    def rule(self, line: str) -> Rule:
        return rule_of(self._model, self._line(line).args[1])

    def _line(self, text: str) -> Node:
        node = self._model.prepared(parse_model(source_of(text + "\n", "<rule>")).args[1])
        check_names(self._model.names, [node])
        return node


def rule_of(model: Declarations, body: Node) -> Rule:
    """From the right side of a `policy` line."""
    decision = model.evaluator.value(body, scope := model.scope())
    scope.builder.raise_certain_fault()
    if not isinstance(decision, v.Decision):
        hint = "write, for example, `hold if pot >= 20 else roll`"
        raise ModelError(f"a policy gives an action, but this is {v.kind_of(decision)}", body.span, hint)
    return Rule(decision.cases, scope.builder.step().checks, body.span)


def _is_number(shown: Shown) -> bool:
    return isinstance(shown, Scalar) and shown.names is None
