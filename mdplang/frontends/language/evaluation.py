"""Translates expressions into values. Definitions are inlined, each once for the inputs that it is given.

A node of the grammar's kind `k` is translated by the method `_k`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import repeat
from typing import Any

from mdplang.frontends.language import enums, loops, operators
from mdplang.frontends.language import values as v
from mdplang.frontends.language.conversion import from_python, to_python
from mdplang.frontends.language.data import DataFiles
from mdplang.frontends.language.densities import CONTINUOUS
from mdplang.frontends.language.distributions import DISTRIBUTIONS, lottery
from mdplang.frontends.language.functions import FUNCTIONS
from mdplang.frontends.language.limits import DEEPEST_INLINED, Budget, check_length
from mdplang.frontends.language.names import BUILT_IN_VALUES, TIME, Names, arguments
from mdplang.frontends.language.rounding import Rounding
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.values import Here, Items, Series, Value
from mdplang.frontends.language.variables import Assignment, View
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, TRUE, ZERO, Expr, apply, constant
from mdplang.ir.program import Check, RuleCase
from mdplang.support.diagnostics import Error, LimitError, ModelError, Span

LOCALS_READ: ContextVar[list[tuple[Node, Value]] | None] = ContextVar("locals_read", default=None)
"""An editor sets this to a list, which then collects each use of a local name, with its value."""


@dataclass(frozen=True)
class Scope:
    """What names mean at one point. `read` collects the assignments whose values are used."""

    builder: Builder
    current: View
    next: View | None = None
    locals: Mapping[str, Value] = field(default_factory=dict)
    read: set[Assignment] = field(default_factory=set)

    def with_local(self, name: str, value: Value) -> Scope:
        return replace(self, locals={**self.locals, name: value})

    def skip(self) -> None:
        """Notes that code was left out because a constant rules it out.

        With other parameters that code might read any next value, so every assignment so far counts as read.
        """
        self.read.update(*(held.sources for held in (self.next or {}).values()))


@contextmanager
def located(span: Span) -> Iterator[None]:
    """Gives an error that has no place this one."""
    try:
        yield
    except Error as error:
        raise _placed(error, span) from None


def _placed(error: Error, span: Span) -> Error:
    return error if error.span else type(error)(error.message, span, error.hint, error.notes)


class Evaluator:
    def __init__(self, names: Names, data: DataFiles, written: Mapping[str, Node]) -> None:
        """`written` has the declarations as the model gives them, before any `param` is set."""
        self.members_like = cache(partial(enums.members_like, declared=written))
        self.names, self.data = names, data
        self.budget, self.rounding = Budget(), Rounding()
        self._known: dict[tuple, tuple[Value, Sequence[Check]]] = {}
        self._depth = 0
        self.earned: dict[Node, list[Expr]] = {}  # the paths to each `reward` or `cost` that no constant rules out

    def here(self, node: Node, scope: Scope) -> Here:
        return Here(scope.builder, node.span, self.budget, self.rounding)

    def value(self, node: Node, scope: Scope, kind: Callable[[Value], Any] | None = None) -> Value:
        """Translates an expression. `kind`, such as `truth`, checks and converts the value; its error points at the
        node.
        """
        self._depth += 1
        try:
            if self._depth > DEEPEST_INLINED:
                raise LimitError(f"with its definitions in place, this is nested more than {DEEPEST_INLINED} deep")
            self.budget.spend(1 if node.args else 0.2)
            value = getattr(self, f"_{node.kind}")(node, scope)
            return kind(value) if kind else value
        except Error as error:
            raise _placed(error, node.span) from None
        finally:
            self._depth -= 1

    def constant(self, node: Node, view: View, kind: Callable[[Value], Any] = to_python) -> Any:
        """Translates an expression that must be a constant, and raises its faults at once."""
        scope = Scope(Builder(), view)
        value = self.value(node, scope)
        scope.builder.raise_certain_fault()
        with located(node.span):
            return kind(value)

    def is_written_out(self, node: Node, scope: Scope) -> bool:
        """Whether it has only literals and names of constants, so that an impossible value must be a typo."""
        operands = {"signed": node.args[1:], "sum": node.args[::2], "term": node.args[::2], "power": node.args}
        if node.kind in operands:
            return all(self.is_written_out(operand, scope) for operand in operands[node.kind])
        is_global = node.kind == "name" and node.value not in scope.locals and node.value in self.names.declared
        return node.kind == "literal" or (is_global and not self.names.reads(node.value))

    # Names and calls

    def _literal(self, node: Node, scope: Scope) -> Value:
        return from_python(node.value, node.span)

    def _name(self, node: Node, scope: Scope) -> Value:
        name = node.value
        if name in scope.locals:
            if (read := LOCALS_READ.get()) is not None:
                read.append((node, scope.locals[name]))
            return scope.locals[name]
        if self.names.kind(name) == "state" or (name == TIME and name not in self.names.declared):
            return self._read(name, node.kind == "primed", scope)
        if name in self.names.declared:
            return self._inline(node, None, scope)
        if name in BUILT_IN_VALUES:
            return from_python(BUILT_IN_VALUES[name], node.span)
        raise ModelError(f"`{name}` is a function", hint=f"give it its arguments: `{name}(...)`")

    _primed = _name

    def _read(self, name: str, primed: bool, scope: Scope) -> Value:
        if name not in scope.current:
            hint = "add a line such as `horizon 10`; or count the steps in a state variable"
            raise ModelError("`time` has a meaning only in a model with a horizon", hint=hint)
        if primed and scope.next is None and name in self.names.declared:
            hint = "a next value exists only in the block of an action, the transition or the start, and in `reward`"
            raise ModelError(f"`{name}'` has no meaning here", hint=hint)
        held = (scope.next or {}).get(name, scope.current[name]) if primed else scope.current[name]
        scope.read.update(held.sources)
        if grid := held.variable.domain.grid:
            for slot in held.slots:
                self.rounding.watch(slot.value, grid, is_point=not slot.faults)
        return held.value

    def _inline(self, use: Node, given: Sequence[Value] | None, scope: Scope) -> Value:
        """A `param`, an enum, or a definition, with arguments if it is called."""
        name, declaration, primed = use.value, self.names.declared[use.value], use.kind == "primed"
        bound = _bound_arguments(use, declaration, given)
        inputs = [self._read(variable, primed or was, scope) for variable, was in self.names.reads(name)]
        if (key := (name, *inputs, *bound.values())) not in self._known:
            if declaration.kind == "enum":
                members = Items(member.value for member in declaration.args[1:])
                self._known[key] = v.Word(ZERO, (name,)) if self.names.is_member(name) else members, ()
            else:
                current = {**scope.current, **(scope.next or {})} if primed else scope.current
                inner = Scope(Builder(), current, scope.next, bound)
                self._known[key] = self.value(declaration.args[-1], inner), inner.builder.guard(TRUE).checks
        value, checks = self._known[key]
        self.budget.spend(len(checks))
        scope.builder.include(checks)
        return value

    def _call(self, node: Node, scope: Scope) -> Value:
        callee, *operands = node.args
        name, here = callee.value, self.here(node, scope)
        given = [self.value(operand, scope) for operand in operands]
        if name not in scope.locals and self.names.kind(name) not in ("state", None):
            return self._inline(callee, given, scope)
        if name in scope.locals or name in self.names.declared or name in (TIME, *BUILT_IN_VALUES):
            raise ModelError(f"`{name}` is not a function", callee.span, "to index a list, use [ ]")
        if function := DISTRIBUTIONS.get(name):
            _check_arguments(name, function, given, skipped=1)
            return v.Distribution(partial(_drawn, function, here, given))
        if function := FUNCTIONS.get(name) or CONTINUOUS.get(name):
            _check_arguments(name, function, given, skipped=1)
            return function(here, *given)
        return self._call_python(node, given)

    def _call_python(self, node: Node, given: list[Value]) -> Value:
        name = node.args[0].value
        function = self.data.csv if name == "csv" else self.names.functions[name]
        _check_arguments(name, function, given, skipped=0)
        constants = []
        for operand, value in zip(node.args[1:], given, strict=True):
            with located(operand.span):
                constants.append(to_python(value))
        if (key := (name, repr(constants))) not in self._known:
            try:
                result = function(*constants)
            except (Error, MemoryError):
                raise
            except (Exception, SystemExit) as failure:
                cause = failure if isinstance(failure, ValueError) else f"{type(failure).__name__}: {failure}"
                raise ModelError(f"`{name}` failed: {cause}") from failure
            value = from_python(result, node.span)
            self._known[key] = value, ()
            self.budget.spend(v.size_of(value) / 100)
        return self._known[key][0]

    def _decision(self, node: Node, scope: Scope) -> Value:
        given = tuple(self.value(operand, scope, v.shown) for operand in node.args[1:])
        return v.Decision((RuleCase(TRUE, node.args[0].value, given),))

    def _lottery(self, node: Node, scope: Scope) -> Value:
        return lottery(self.here(node, scope), self.value(node.args[0], scope))

    # Conditions: a side that is not taken has no faults, and one that a constant rules out is not translated

    def _conditional(self, node: Node, scope: Scope) -> Value:
        *arms, otherwise = node.args
        taken, remaining = [], TRUE
        for result, test in zip(arms[::2], arms[1::2], strict=True):
            condition = self.assuming(remaining, test, scope, v.truth) or FALSE
            taken.append((condition, self.assuming(remaining & condition, result, scope)))
            remaining &= ~condition
        value = self.assuming(remaining, otherwise, scope)
        for condition, result in reversed(taken):
            value = v.either(condition, result, value)
        return value

    def assuming(
        self, condition: Expr, node: Node, scope: Scope, kind: Callable[[Value], Value] | None = None
    ) -> Value:
        """Translates an expression whose faults count only where the condition holds. None if it never does."""
        if condition is FALSE:
            scope.skip()
            return None
        with scope.builder.assuming(condition):
            return self.value(node, scope, kind)

    def _conjunction(self, node: Node, scope: Scope) -> Expr:
        holds = TRUE
        for operand in node.args:
            holds &= self.assuming(holds, operand, scope, v.truth) or FALSE
        return holds

    def _disjunction(self, node: Node, scope: Scope) -> Expr:
        holds = FALSE
        for operand in node.args:
            holds |= self.assuming(~holds, operand, scope, v.truth) or FALSE
        return holds

    def _not(self, node: Node, scope: Scope) -> Expr:
        return ~self.value(node.args[0], scope, v.truth)

    def _comparison(self, node: Node, scope: Scope) -> Expr:
        holds, left = TRUE, self.value(node.args[0], scope)
        for first, relation, second in zip(node.args[::2], node.args[1::2], node.args[2::2], strict=False):
            right = self.assuming(holds, second, scope)
            if relation.value in ("==", "!="):
                self._refuse_typos(self._of_enum(second, right, scope, "param"), first, left, scope)
                self._refuse_typos(self._of_enum(first, left, scope, "param"), second, right, scope)
            elif "in" in relation.value:
                for item, written in _written_items(second, right):
                    self._refuse_typos(self._of_enum(first, left, scope, "param"), item, written, scope)
            else:
                sides = (self._of_enum(*side, scope, "param", "enum") for side in ((first, left), (second, right)))
                operators.refuse_misleading_order(*sides)
            with scope.builder.assuming(holds):
                holds &= operators.compare(self.here(node, scope), relation.value, left, right)
            left = right
        return holds

    def _of_enum(self, node: Node, value: Value, scope: Scope, *kinds: str) -> Value:
        """If the node names a constant of these kinds that holds an enum's member, a stand-in variable of that enum.

        The checks for typos then treat the constant as they would a variable. Any other value is returned as it is.
        """
        is_named = node.kind == "name" and node.value not in scope.locals and self.names.kind(node.value) in kinds
        members = self.members_like(node) if is_named and isinstance(value, v.Word) else ()
        return v.Word(ZERO, members, node.value) if members else value

    def _refuse_typos(self, variable: Value, node: Node, written: Value, scope: Scope) -> None:
        """`written`, the value of the node, is compared for equality with what may be a variable or a list of them."""
        if isinstance(variable, Items):
            for element, (item, value) in zip(variable, _written_items(node, written), strict=False):
                self._refuse_typos(element, item, value, scope)
        elif self.is_written_out(node, scope):
            with located(node.span):
                operators.refuse_typo(variable, written)
                operators.refuse_off_grid(self.here(node, scope), variable, written)

    # Arithmetic

    def _sum(self, node: Node, scope: Scope) -> Value:
        total = self.value(node.args[0], scope)
        for sign, operand in zip(node.args[1::2], node.args[2::2], strict=True):
            self.budget.spend(1)
            total = operators.arithmetic(self.here(node, scope), sign.value, total, self.value(operand, scope))
        return total

    _term = _sum

    def _power(self, node: Node, scope: Scope) -> Value:
        return self.here(node, scope).arithmetic("**", *(self.value(each, scope, v.number) for each in node.args))

    def _signed(self, node: Node, scope: Scope) -> Value:
        x = self.value(node.args[1], scope, v.number)
        return self.here(node, scope).arithmetic(node.args[0].value, ZERO, x)

    # Lists and tables

    def _range(self, node: Node, scope: Scope) -> Value:
        return operators.range_of(self.here(node, scope), *(self.value(end, scope, _range_end) for end in node.args))

    def _list(self, node: Node, scope: Scope) -> Value:
        return Items([self.value(item, scope) for item in node.args])

    def _index(self, node: Node, scope: Scope) -> Value:
        return operators.item_of(self.here(node, scope), *(self.value(part, scope) for part in node.args))

    def _table(self, node: Node, scope: Scope) -> Value:
        """The key of an outcome that has probability 0 may have a fault, but no key of a look-up may."""
        pairs, clauses = (node.args, ()) if node.kind == "table" else (node.args[:1], node.args[1:])

        def column(parts: list[Node], scope: Scope) -> Series:
            return self._each(parts[0], clauses, scope) if clauses else Items(self.value(part, scope) for part in parts)

        strict = replace(scope, builder=Builder())
        keys = column([pair.args[0] for pair in pairs], strict)
        if strict.builder.checks:
            column(list(pairs), scope)  # records only the faults of keys that can be drawn
        values = column([pair.args[1] for pair in pairs], scope)
        return operators.pairs_of(keys, values, node.span, strict.builder.checks)

    _table_comprehension = _table

    def _pair(self, node: Node, scope: Scope) -> Value:
        """The key, with the faults that it has where its probability is not 0."""
        chance = self.value(node.args[1], scope)
        with scope.builder.assuming(~apply("eq", chance, 0) if isinstance(chance, Expr) else TRUE):
            return self.value(node.args[0], scope)

    def _comprehension(self, node: Node, scope: Scope) -> Series:
        return self._each(node.args[0], node.args[1:], scope)

    def _each(self, element: Node, clauses: Sequence[Node], scope: Scope) -> Series:
        name, source, *conditions = clauses[0].args
        domain: Series = self.value(source, scope, v.series)

        def entry(here: Here, index: Expr) -> tuple[Value, Expr]:
            item, kept = domain.entry(index)
            inner = replace(scope, builder=here.builder).with_local(name.value, item)
            for condition in conditions:
                kept &= self.assuming(kept, condition, inner, v.truth) or FALSE
            if len(clauses) == 1:
                return self.assuming(kept, element, inner), kept
            with here.builder.assuming(kept):
                return None if kept is FALSE else self._each(element, clauses[1:], inner), kept

        here = self.here(clauses[0], scope)
        made = loops.build(here, domain.count, entry)
        return made if len(clauses) == 1 else _flattened(here, made)


def _written_items(node: Node, value: Value) -> Iterator[tuple[Node, Value]]:
    """The items of a list in brackets, each with its node. A long list of plain numbers is all one node."""
    if isinstance(value, Items) and node.kind in ("list", "literal"):
        yield from zip(node.args or repeat(node), value, strict=False)


def _bound_arguments(use: Node, declaration: Node, given: Sequence[Value] | None) -> dict[str, Value]:
    """By name. `given` is None if the use is not a call."""
    if declaration.kind != "definition" or declaration.args[1] is None:
        if given is not None:
            raise ModelError(f"`{use.value}` is not a function", use.span, "to index a list or a table, use [ ]")
        return {}
    wanted = [argument.value for argument in declaration.args[1].args]
    if given is None or len(given) != len(wanted):
        hint = f"write `{use.value}({', '.join(wanted)})`"
        raise ModelError(f"`{use.value}` takes {arguments(len(wanted))}", hint=hint)
    return dict(zip(wanted, given, strict=True))


def _range_end(value: Value) -> Expr:
    if v.kind_of(value) == "a real":
        hint = "divide with `//`, or use `floor`, `ceil` or `round`; for a grid of reals, write `linspace(a, b, n)`"
        raise ModelError("expected an integer, but this is a real", hint=hint)
    return v.integer(value)


def _flattened(here: Here, rows: Series) -> Series:
    """The items of a list of lists, as one list."""
    if isinstance(rows, Items) and rows.joined:
        return rows.joined[0]
    widths = loops.fold(here, "max", rows, lambda row, _: v.series(row).count)
    width = max(widths.high, 1)
    check_length(width * rows.count.high)

    def entry(_: Here, index: Expr) -> tuple[Value, Expr]:
        row, kept = rows.entry(apply("floordiv", index, width))
        row, place = v.series(row), apply("mod", index, width)
        item, also = row.entry(place)
        return item, kept & apply("lt", place, row.count) & also

    return loops.build(here, rows.count * constant(width), entry)


def _drawn(function: Callable[..., Value], here: Here, given: list[Value], builder: Builder) -> Value:
    with located(here.span):
        here.budget.spend(10)
        return function(here._replace(builder=builder), *given)


_signature = cache(inspect.signature)


def _check_arguments(name: str, function: Callable[..., Any], given: Sequence[Value], skipped: int) -> None:
    """`skipped` counts the parameters that the model does not give."""
    try:
        signature = _signature(function) if skipped else inspect.signature(function)
        signature.bind(*[None] * skipped, *given)
    except ValueError:  # a function with no signature checks for itself
        return
    except TypeError:
        wanted = [each for each in list(signature.parameters.values())[skipped:] if each.default is each.empty]
        hint = f"write `{name}({', '.join(each.name for each in wanted)})`"
        hint = "write `uniform(1..6)` or `uniform([a, b])`" if name == "uniform" else hint
        raise ModelError(f"`{name}` does not take {arguments(len(given))}", hint=hint) from None
