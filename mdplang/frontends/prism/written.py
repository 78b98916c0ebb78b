"""Numbers as they were written: 0.1 is a tenth, and 1/3 a third. Guards and updates keep their usual meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from mdplang.frontends.prism import rewards
from mdplang.frontends.prism.composition import Placed, groups
from mdplang.frontends.prism.operators import call, operate
from mdplang.frontends.prism.parser import parse_expression
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.syntax import Formula, Node
from mdplang.frontends.prism.system import System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import Expr, convert, select
from mdplang.ir.operations import INT, REAL
from mdplang.ir.overrides import Written
from mdplang.ir.properties import WrittenAction, WrittenCommand, WrittenModel, WrittenUpdate, numeral
from mdplang.support.files import source_of

LARGEST_EXPONENT = 400  # a literal beyond 10 to this power, or its inverse, stays the double that it rounds to


class AsWritten:
    def __init__(self, system: System, parameters: Mapping[str, Any]) -> None:
        self.system, self.parameters = system, parameters
        self._known: dict[tuple[Scope, str], Expr] = {}

    def model(self) -> WrittenModel:
        actions = [
            WrittenAction(label, [[self._command(placed) for placed in party] for party in parties])
            for label, parties in groups(self.system)
        ]
        return WrittenModel(actions, self.amounts)

    def amounts(self, title: str) -> Sequence[tuple[str | None, Expr]]:
        scope = self.system.scope
        return [
            (action.name if action else None, select(scope.value(guard, Builder()), self.number(value), 0.0))
            for action, guard, value in rewards.titled(self.system)[title].items
        ]

    def number(self, node: Node, scope: Scope | None = None) -> Expr:
        """A REAL. The caller deals with its faults."""
        scope = scope or self.system.scope
        value = scope.value(node, Builder(), REAL)
        if value.type is INT:
            return numeral(str(value.data)) if value.is_constant else convert(value, REAL)
        part = partial(self.number, scope=scope)
        match node.kind:
            case "literal":
                is_plain = len(node.text) < LARGEST_EXPONENT and len(node.text.lower().partition("e")[2]) < 5
                return (
                    numeral(node.text) if is_plain and abs(Decimal(node.text).adjusted()) < LARGEST_EXPONENT else value
                )
            case "name":
                return self._name(node, scope, value)
            case "conditional":
                return select(scope.value(node.args[0], Builder()), *map(part, node.args[1:]))
            case "call":
                return call(Builder(), scope.rename(node.text), node, list(map(part, node.args)))
        return operate(Builder(), node, list(map(part, node.args)))

    def _name(self, node: Node, scope: Scope, value: Expr) -> Expr:
        name = node.text
        if not isinstance(scope.definitions.get(name), Formula):
            scope, name = self.system.scope, scope.rename(name)
        if (scope, name) not in self._known:
            body = scope.definitions[name].value
            if isinstance(given := self.parameters.get(name), Written):
                body = parse_expression(source_of(given, f"--set {name}"))
            self._known[scope, name] = self.number(body, scope) if body else numeral(repr(value.data))
        return self._known[scope, name]

    def _command(self, placed: Placed) -> WrittenCommand:
        scope, names = placed.module.scope, list(self.system.declared)
        updates = []
        for probability, assignments in placed.command.updates:
            codes = {
                names.index(scope.rename(target.text)): convert(scope.value(value, Builder()), INT)
                for target, value, _ in assignments
            }
            updates.append(WrittenUpdate(self.number(probability, scope) if probability else numeral("1"), codes))
        return WrittenCommand(scope.value(placed.command.guard, Builder()), updates)
