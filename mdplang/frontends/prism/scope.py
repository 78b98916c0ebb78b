"""Resolves the names of a PRISM model, and translates its expressions to the IR."""

from __future__ import annotations

import copy
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mdplang.arrays import Variable
from mdplang.frontends.prism.operators import call, expect, expect_alike, literal, operate
from mdplang.frontends.prism.syntax import OPERATORS, Constant, Definition, Formula, Node
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import Expr, apply, constant, convert, select
from mdplang.ir.operations import BOOL, INT, REAL, Type
from mdplang.ir.program import Check, now
from mdplang.support.diagnostics import Error, ModelError, UsageError, did_you_mean

BUILT_IN_LABELS = ('"init"', '"deadlock"')

_TYPES = {"int": INT, "double": REAL, "bool": BOOL}

Walk = Generator["Walk", Any, Expr]
"""A generator that translates an expression. It yields a `Walk` for each part, and is sent that part's value.

`Scope.value` runs these in a loop, because expressions can be nested too deeply for Python's own recursion.
"""


class Scope:
    """The names of a model and its properties, as the top level or a renamed module sees them."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self.definitions: dict[str, Definition] = {}
        self.variables: dict[str, Variable] = {}
        self._declared: dict[str, Node] = {}
        self._renaming: Mapping[str, str] = {}
        self._literals: Mapping[int, Expr] = {}  # by the `id` of a node
        self._top = self
        self._known: dict[str, tuple[Expr, list[Check]] | None] = {}  # None while it is being translated
        for definition in definitions:
            self.declare(definition.name)
            self.definitions[definition.name.text] = definition

    def declare(self, name: Node) -> None:
        if name.text in BUILT_IN_LABELS:
            raise ModelError(f"the label {name.text} is built in", name.span, "give yours another name")
        if first := self._declared.get(name.text):
            raise ModelError(f"`{name.text}` is declared twice", name.span, f"the first is at {first.span}")
        self._declared[name.text] = name

    def __contains__(self, name: object) -> bool:
        return name in self._declared or name in BUILT_IN_LABELS

    def bind(self, name: str, value: Expr, checks: Iterable[Check] = ()) -> None:
        self._known[name] = value, list(checks)

    def renamed(self, renaming: Mapping[str, str]) -> Scope:
        """The scope of a copy of this one's module."""
        scope = copy.copy(self)
        scope._renaming = {**renaming, **{old: renaming.get(new, new) for old, new in self._renaming.items()}}
        scope._known = {}
        return scope

    def with_literals(self, values: Iterable[tuple[Node, Expr]]) -> Scope:
        """A scope in which these literals have other values."""
        scope = copy.copy(self)
        scope._literals = {**self._literals, **{id(node): value for node, value in values}}
        return scope

    def rename(self, name: str) -> str:
        return self._renaming.get(name, name)

    def value(self, node: Node, builder: Builder, kind: Type | None = None) -> Expr:
        """The expression's value, of this type. Its faults are recorded in the builder."""
        walks, result = [self._walk(node, builder)], None
        while True:
            try:
                walks.append(walks[-1].send(result))
                result = None
            except StopIteration as finished:
                walks.pop()
                result = finished.value
                if not walks:
                    return expect(kind, result, node.span) if kind else result
            except Error:  # the names that were being translated may be asked for again
                for scope in (self, self._top):
                    scope._known = {name: known for name, known in scope._known.items() if known}
                raise

    def constant(self, node: Node, kind: Type | None = None) -> Any:
        builder = Builder()
        return _fixed(self.value(node, builder, kind), builder, node).data

    def check(self, node: Node, kind: Type | None = None) -> None:
        """Finds the mistakes in an expression that may never be needed, and so may read constants with no value."""
        with suppress(UsageError):
            self.value(node, Builder(), kind)

    def unknown(self, name: str, node: Node) -> ModelError:
        if name.startswith('"'):
            labels = [known for known in (*self._declared, *BUILT_IN_LABELS) if known.startswith('"')]
            hint = did_you_mean(name, labels) or f"the labels are {', '.join(labels)}"
            return ModelError(f"there is no label {name}", node.span, hint)
        close = did_you_mean(name, [*self._declared, "true", "false"])
        notes = [f"`{node.text}` is renamed to `{name}` here"] if name != node.text else []
        return ModelError(f"unknown name `{name}`", node.span, close or "declare it, or check its spelling", notes)

    def _walk(self, node: Node, builder: Builder) -> Walk:
        if node.kind == "literal":
            return self._literals.get(id(node)) or literal(node)
        if node.kind == "name":
            return (yield from self._name(node, builder))
        if node.kind == "listed":
            found = node.detail(self)
            return found if isinstance(found, Expr) else (yield self._walk(found, builder))
        if node.kind in OPERATORS:
            raise ModelError("a property cannot stand here", node.span, "use only the model's own names")
        first = yield self._walk(node.args[0], builder)
        if node.kind == "conditional":
            with builder.assuming(expect(BOOL, first, node.args[0].span)):
                yes = yield self._walk(node.args[1], builder)
            with builder.assuming(apply("not", first)):
                no = yield self._walk(node.args[2], builder)
            expect_alike(yes, no, node.args[2].span)
            return select(first, yes, no)
        if node.text in ("&", "|", "=>"):
            expect(BOOL, first, node.args[0].span)
            with builder.assuming(apply("not", first) if node.text == "|" else first):
                second = expect(BOOL, (yield self._walk(node.args[1], builder)), node.args[1].span)
            first = apply("not", first) if node.text == "=>" else first
            return apply("and" if node.text == "&" else "or", first, second)
        values = [first]
        for operand in node.args[1:]:
            values.append((yield self._walk(operand, builder)))
        if node.kind == "call":
            return call(builder, self.rename(node.text), node, values)
        return operate(builder, node, values)

    def _name(self, node: Node, builder: Builder) -> Walk:
        # Formulas are expanded before a module is renamed, so it is their contents that change.
        expands = isinstance(self.definitions.get(node.text), Formula)
        scope, name = (self, node.text) if expands else (self._top, self.rename(node.text))
        if name not in scope._known:
            scope._known[name] = None
            inner = Builder()
            value = yield scope._meaning(name, node, inner)
            scope._known[name] = value, _merged(inner.checks)
        if (known := scope._known[name]) is None:
            raise ModelError(f"`{name}` is defined in terms of itself", node.span, "break the cycle of definitions")
        builder.include(known[1])
        return known[0]

    def _meaning(self, name: str, use: Node, builder: Builder) -> Walk:
        match self.definitions.get(name):
            case Formula(_, body):
                value = yield self._walk(body, builder)
                return expect(BOOL, value, body.span) if name.startswith('"') else value
            case Constant(declared, _, None):
                raise self._unset(declared)
            case Constant(_, kind, Node() as body):
                value = _fixed((yield self._walk(body, builder)), builder, body)
                if kind == "int" and value.type is REAL and value.data.is_integer() and abs(value.data) < 2**53:
                    return constant(int(value.data))
                return convert(expect(_TYPES[kind], value, body.span), _TYPES[kind]) if kind else value
        if variable := self.variables.get(name):
            return apply("eq", now(variable), 1) if variable.values else now(variable)
        if name in self._declared:
            raise _not_constant(use)
        if name in BUILT_IN_LABELS:
            raise ModelError(f"the label {name} cannot be used here", use.span, "it is for properties")
        raise self.unknown(name, use)

    def _unset(self, name: Node) -> UsageError:
        missing = [
            other.name.text
            for other in self.definitions.values()
            if other.value is None and other.name.span.source is name.span.source
        ]
        hint = "add " + " ".join(f"--set {other}=VALUE" for other in missing)
        return UsageError(f"the constant `{name.text}` has no value", name.span, hint)


def _fixed(value: Expr, builder: Builder, node: Node) -> Expr:
    builder.raise_certain_fault()
    if not value.is_number:
        raise _not_constant(node)
    return value


def _not_constant(node: Node) -> ModelError:
    hint = "use only constants here; a `formula` may read variables"
    return ModelError("this must be constant, but it depends on the state", node.span, hint)


def _merged(checks: Iterable[Check]) -> list[Check]:
    """One check for each fault, however many ways lead to it. Each level of formulas could double them."""
    merged: dict[Any, Check] = {}
    for check in checks:
        first = merged.setdefault(key := (check.span, check.message, check.values), check)
        merged[key] = replace(first, fails=apply("or", first.fails, check.fails))
    return list(merged.values())
