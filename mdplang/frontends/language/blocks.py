"""Translates a block of statements into a step. Each branch is run in turn, and their results are merged.

A statement of the grammar's kind `k` is translated by the method `_k`.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from mdplang.frontends.language import operators
from mdplang.frontends.language import values as v
from mdplang.frontends.language.distributions import draw
from mdplang.frontends.language.evaluation import Evaluator, Scope, located
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.values import Here, Items, Series, Value
from mdplang.frontends.language.variables import Assignment, Domain, Held, Slot, View, either_slot, either_view
from mdplang.ir.expressions import FALSE, TRUE, Expr, any_of, apply, constant, convert, pick, select
from mdplang.ir.operations import INT, REAL
from mdplang.ir.program import Observed, Step
from mdplang.support.diagnostics import ModelError

FEW_ARMS = 8
FORBIDDEN = {
    "start": {"earning": "a reward", "track": "a measure", "stop": "`stop`"},
    "terminal": {"observe": "`observe`", "stop": "`stop`"},
    "final": {"observe": "`observe`", "stop": "`stop`"},
}


class Block:
    """One run through the statements of an action, the transition, the start, or the end of a run."""

    def __init__(self, evaluator: Evaluator, scope: Scope, kind: str) -> None:
        self.evaluator, self.scope, self.kind = evaluator, scope, kind
        self.builder = scope.builder
        self._stops: list[tuple[Expr, View]] = []  # when the step stops, and with what next state
        if self.builder.stopped is not FALSE:
            self._stops.append((self.builder.stopped, scope.next or {}))
        self._observed: list[Observed] = []
        self._assignments: list[tuple[Assignment, Node, Expr | None]] = []  # with the statement and its index

    def run(self, block: Node) -> None:
        outer = self.scope.locals
        for statement in block.args:
            with located(statement.span):
                if what := FORBIDDEN.get(self.kind, {}).get(statement.kind):
                    raise ModelError(f"a `{self.kind}` block cannot have {what}", hint="move it to an action")
                self.evaluator.budget.spend(1)
                getattr(self, f"_{statement.kind}")(statement)
        self._keep_locals(outer)

    def finish(self, node: Node, every_step: Node | None = None, before: View | None = None) -> Step:
        """The statements of `every_step` count even if the step stops, and read the state `before` it."""
        codes, view = self._next_state(node)
        stopped, self.builder.stopped = self.builder.stopped, FALSE
        if every_step:
            self.scope = replace(self.scope, current=before or {}, next=view)
            self.run(every_step)
        return replace(self.builder.step(codes), stop=stopped, observed=tuple(self._observed))

    def _next_state(self, node: Node) -> tuple[list[Expr], View]:
        """Its codes and its variables, once they are checked against their domains."""
        view = self.scope.next or {}
        for stopped, then in reversed(self._stops):
            view = either_view(stopped, then, view)
        self._refuse_overwritten(self.scope.read.union(*(held.sources for held in view.values())))
        stopped, self.builder.stopped = self.builder.stopped, FALSE
        codes = check_domains(self._here(node), view)
        self.builder.stopped = stopped
        checked = {name: held.with_slots([s._replace(faults={}) for s in held.slots]) for name, held in view.items()}
        return codes, checked

    def _refuse_overwritten(self, used: set[Assignment]) -> None:
        """Refuses an assignment whose value can never be read.

        A loop may set every element of an array, and a later line then change one. But the turns of a loop may not
        overwrite each other.
        """
        last = {(node, index): assignment for assignment, node, index in self._assignments}
        useful = {node for assignment, node, _ in self._assignments if assignment in used}
        for assignment, node, index in self._assignments:
            if assignment not in used and not (node in useful and last[node, index] is assignment):
                name = node.args[0].value
                hint = f"`{name}` is always the current value; to build on the last assignment, read `{name}'`"
                raise ModelError(f"this value of `{name}'` is always overwritten before it is read", node.span, hint)

    def _keep_locals(self, names: Iterable[str]) -> None:
        """Forgets the other locals, whose block has ended."""
        self.scope = replace(self.scope, locals={name: self.scope.locals[name] for name in names})

    def _turns(self, source: Node) -> Iterator[tuple[Value, Expr]]:
        """Each item that a loop may go through, and whether it does."""
        items: Series = self._value(source, v.series)
        with located(source.span):
            self.evaluator.budget.spend(items.count.high)
        if items.count.high == 0:
            self.scope.skip()
        for position in range(items.count.high):
            item, kept = items.entry(constant(position))
            yield item, apply("lt", position, items.count) & kept

    def _value(self, node: Node, kind: Callable[[Value], Value] | None = None) -> Value:
        return self.evaluator.value(node, self.scope, kind)

    def _here(self, node: Node) -> Here:
        return self.evaluator.here(node, self.scope)

    # Simple statements

    def _nothing(self, node: Node) -> None:
        pass

    def _local(self, node: Node) -> None:
        self.scope = self.scope.with_local(node.args[0].value, self._value(node.args[1]))

    def _observe(self, node: Node) -> None:
        name, sign, source = node.args
        value = self._value(source)
        with located(source.span):
            if sign.value == "~":
                self._name_draw(name, None, None, value := draw(self._here(source), value))
            self._observed.append(Observed(self.builder.path, name.value, v.shown(value), node.span))
        self.scope = self.scope.with_local(name.value, value)

    def _earning(self, node: Node) -> None:
        if self.builder.path is not FALSE:
            self.evaluator.earned.setdefault(node, []).append(self.builder.path)
        self.builder.reward(self._value(node.args[1], v.number), node.span, is_cost=node.args[0].value == "cost")

    def _track(self, node: Node) -> None:
        self.builder.track(node.args[0].value, self._value(node.args[1], v.number))

    def _stop(self, node: Node) -> None:
        self._stops.append((self.builder.path, self.scope.next or {}))
        self.builder.stop()

    def _assignment(self, node: Node) -> None:
        target, place, sign, source = node.args
        index = place and self._value(place, v.integer)
        value = self._value(source)
        if sign.value == "~":
            with located(source.span):
                _refuse_swapped(value)
                value = draw(self._here(source), value)
            self._name_draw(target, place, index, value)
        elif sign.value != "=":
            old = self._value(Node("index", node.span, (target, place)) if place else target)
            value = operators.arithmetic(self._here(node), sign.value[0], old, value)
        if target.kind == "primed":
            return self._assign_next(node, index, value)
        if place:
            items = v.series(self.scope.locals[target.value]).listed()
            value = Items(self._replaced(place, items, list(items), index, value, v.either))
        self.scope = self.scope.with_local(target.value, value)

    def _name_draw(self, target: Node, place: Node | None, index: Expr | None, value: Value) -> None:
        element = f"[{index.data if index.is_constant else place.span.text}]" if place and index else ""
        if isinstance(value, Expr | v.Word) or (isinstance(value, Items) and value.size == value.length):
            self.builder.name_draw(target.span.text + element, v.shown(value))

    def _assign_next(self, node: Node, index: Expr | None, value: Value) -> None:
        target, place, sign, source = node.args
        if self.scope.next is None:
            raise ModelError("the run has ended, so there is no next state", target.span, "move this to an action")
        held = self.scope.next[target.value]
        variable = held.variable
        assignment = Assignment(node.span, sign.value == "=" and self.evaluator.is_written_out(source, self.scope))
        if place and variable.size is None:
            raise ModelError(f"`{variable.name}` is not an array", place.span, "leave out the index")
        with located(source.span):
            if place:
                whole = Items([0] * len(held.slots))
                slots = self._replaced(place, whole, held.slots, index, variable.slot(value, assignment), either_slot)
            else:
                slots = [variable.slot(item, assignment) for item in elements(self._here(source), held, value)]
        if slots and not (index and (index.high < 0 or index.low >= len(slots))):
            self._assignments.append((assignment, node, index))
        self.scope = replace(self.scope, next={**self.scope.next, target.value: held.with_slots(slots)})

    def _replaced(self, place: Node, items: Series, old: Sequence, index: Value, new: Value, either: Callable) -> list:
        """A copy of `old` with `new` at the index, which may depend on the state."""
        operators.check_index(self._here(place), items, index)
        self.evaluator.budget.spend(len(old) / 50 if index.is_constant else len(old))
        if index.is_constant:
            return [new if at == index.data else item for at, item in enumerate(old)]
        return [either(apply("eq", index, at), new, item) for at, item in enumerate(old)]

    # Compound statements

    def _branch(self, node: Node) -> None:
        *arms, otherwise = node.args
        tests, remaining = [], TRUE
        for test in arms[::2]:
            tests.append(self.evaluator.assuming(remaining, test, self.scope, v.truth) or FALSE)
            remaining &= ~tests[-1]
        self._first_of(tests, [block and partial(self.run, block) for block in (*arms[1::2], otherwise)])

    def _chance(self, node: Node) -> None:
        *arms, otherwise = node.args
        chances = [(convert(self._value(each, v.number), REAL), each.span) for each in arms[::2]]
        blocks = [*arms[1::2], *filter(None, [otherwise])]
        if otherwise:
            rest = 1 - sum((chance for chance, _ in chances), constant(0.0))
            chances.append((select(apply("le", rest, 2 * len(chances) * sys.float_info.epsilon), 0.0, rest), node.span))
        keyword, advice = replace(node.span, end=node.span.start + len("chance")), "if they are rates, write `race:`"
        weights = self.builder.probabilities(chances, keyword, None if otherwise else advice)
        possible = [at for at, weight in enumerate(weights) if apply("lt", 0, weight) is not FALSE] or [0]
        arm = self.builder.draw(constant(len(possible)), lambda i: pick(i, [weights[at] for at in possible]), node.span)
        tests = [apply("eq", arm, possible.index(at)) if at in possible else FALSE for at in range(len(blocks))]
        tests[possible[-1]] = TRUE
        actions = [partial(self.run, block) for block in blocks]
        self._first_of(tests, [*actions, actions[possible[-1]]], exclusive=True)

    def _loop(self, node: Node) -> None:
        name, source, block = node.args
        outer = self.scope.locals

        def turn(item: Value) -> None:
            self.scope = self.scope.with_local(name.value, item)
            self.run(block)

        for item, happens in self._turns(source):
            if happens is TRUE:
                turn(item)
            else:
                self._first_of([happens], [partial(turn, item), None])
            self._keep_locals(outer)

    def _first_of(self, tests: list[Expr], arms: list[Callable[[], None] | None], exclusive: bool = False) -> None:
        """Runs the arm of the first test that holds, or else the last arm."""
        conditions, remaining = [], TRUE
        for test in (*tests, TRUE):
            conditions.append(test if exclusive and test is not TRUE else remaining & test)
            remaining &= ~test
        before, results = self.scope, []
        for position in self.builder.alternatives(conditions):
            if conditions[position] is not FALSE:
                self.scope = before
                if arm := arms[position]:
                    arm()
                results.append((tests[position] if position < len(tests) else TRUE, self.scope))
        self.scope = _merged(results, before) if results else before
        if FALSE in (conditions[:-1] if exclusive else conditions):
            before.skip()


def _refuse_swapped(table: Value) -> None:
    """Refuses a table whose keys are probabilities, when its values cannot be."""
    if not (isinstance(table, v.Pairs) and isinstance(table.keys, Items) and isinstance(table.values, Items)):
        return
    if table.keys.length is None or table.values.length is None or not 1 < table.keys.length <= FEW_ARMS:
        return
    keys, values = ([side.at(at) for at in range(table.keys.length)] for side in (table.keys, table.values))
    if not all(isinstance(key, Expr) and key.is_constant and key.type is REAL and 0 < key.data < 1 for key in keys):
        return
    is_outcome = [isinstance(x, v.Word) or (isinstance(x, Expr) and x.type is INT and x.high > 1) for x in values]
    are_whole = all(isinstance(x, v.Word) or (isinstance(x, Expr) and x.type is INT) for x in values)
    if math.isclose(sum(key.data for key in keys), 1) and are_whole and any(is_outcome):
        hint = "write each outcome first and then its probability, as in `{x + 1: 0.8, x: 0.2}`"
        raise ModelError("this table has its probabilities before its outcomes", hint=hint)


def _merged(arms: Sequence[tuple[Expr, Scope]], outer: Scope) -> Scope:
    """The scope of the first arm whose test holds. Many arms are merged by halves, or the work would be quadratic."""
    if len(arms) == 1:
        return arms[0][1]
    split = 1 if len(arms) <= FEW_ARMS else len(arms) // 2
    test = any_of(test for test, _ in arms[:split])
    yes, no = _merged(arms[:split], outer), _merged(arms[split:], outer)
    merged = {name: v.either(test, yes.locals[name], no.locals[name]) for name in outer.locals}
    return replace(outer, locals=merged, next=yes.next and no.next and either_view(test, yes.next, no.next))


def elements(here: Here, held: Held, value: Value) -> list[Value]:
    """The value for each of a variable's scalars. An array takes a list, or one value for all its elements."""
    size, name = held.variable.size, held.variable.name
    if size is None or not isinstance(value, Series):
        return [value] * len(held.slots)
    items = operators.indexable(value)
    if items.length not in (size, None):
        raise ModelError(f"`{name}` has {size} items, but this list has {items.length}")
    here.check(~apply("eq", items.count, size), f"`{name}` has {size} items, but this list has {{0}}", items.count)
    here.budget.spend(size / 2)
    return [items.at(position) for position in range(size)]


def check_domains(here: Here, view: View, prime: str = "'") -> list[Expr]:
    """The codes of a state. A value outside its domain is the fault of the assignment that gave it."""
    codes = []
    for held in view.values():
        for part, slot in zip(held.variable.parts, held.slots, strict=True):
            _check_slot(here, slot, part.title.replace(part.name, part.name + prime, 1), held.variable.domain)
            codes.append(slot.code)
    return codes


def _check_slot(here: Here, slot: Slot, title: str, domain: Domain) -> None:
    if domain.values is None:
        hint = "widen the domain, or keep the value inside it with `min`, `max` or `clamp`"
    elif isinstance(slot.value, v.Word):
        hint = "add it to the domain, or correct its spelling"
    else:
        hint = domain.as_range or "add it to the domain, or use `nearest` or `interpolate`"
    for span, outside in slot.faults.items():
        message = f"`{title}` would be {{0}}, outside its domain {domain}"
        here._replace(span=span).check(outside, message, slot.value, hint=hint)
