"""Translates the steps of a model that has `race` or `duration`, or a discount that reads the state.

What is earned depends on where it stands relative to the wait, which may be in the action or in the transition. So each
action is translated with the transition as one step, which `ir/waiting.py` then reduces.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from mdplang.arrays import OWN_REWARD
from mdplang.arrays.explored import DURATION
from mdplang.frontends.language import values as v
from mdplang.frontends.language.blocks import Block
from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.evaluation import Scope
from mdplang.frontends.language.syntax import Node
from mdplang.ir.expressions import FALSE, Expr, apply, constant, convert, pick, select
from mdplang.ir.operations import REAL
from mdplang.ir.program import Step
from mdplang.ir.waiting import AFTERWARDS, DISCOUNT, PER_TIME, RACES, RATE
from mdplang.support.diagnostics import ModelError, Span

WAITS = ("race", "duration")


def waits_of(model: Declarations, horizon: int | None) -> Literal["races", "durations"] | None:
    """How the model's steps take time, if they do. Refuses what does not go with that."""
    nodes = [node for line in model.nodes for node in line.walk()]
    waits = [node for node in nodes if node.kind in WAITS]
    if not waits and (stray := next((node for node in nodes if node.kind == "per_time"), None)):
        hint = "add a `race` or a `duration`; or leave out `per time`, to count it once a step"
        raise ModelError("`per time` accrues during a wait, and this model has none", stray.span, hint)
    for line in model.all("start", "terminal", "final"):
        if stray := next((node for node in line.walk() if node.kind in (*WAITS, "per_time")), None):
            raise ModelError(f"a `{line.kind}` block takes no time", _word(stray), "move this to an action")
    if waits and horizon is not None:
        written, hint = model.one("horizon"), "use a discount, an average, or `until`"
        raise ModelError(
            f"a model with `{waits[0].kind}` takes no horizon", written.span if written else _word(waits[0]), hint
        )
    if not waits:
        return None
    return "races" if all(node.kind == "race" for node in waits) else "durations"


class _Arm(NamedTuple):
    rate: Expr
    block: Node
    locals: dict[str, v.Value]


class WaitingBlock(Block):
    """An action's block, and then the transition's."""

    def __init__(self, model: Declarations, scope: Scope, discount: Expr | None) -> None:
        super().__init__(model.evaluator, scope, "action")
        self.model = model
        self.waited = FALSE
        every_step = model.all("earning", "track")
        self.accruing = [line for line in every_step if line.args[-1]]
        self.lumps = [line for line in every_step if not line.args[-1]]
        if discount is not None:
            self.builder.tracks.append((DISCOUNT, discount))

    def finish(self, node: Node, every_step: Node | None = None, before: object = None) -> Step:
        _, left = self._next_state(node)
        self.scope = Scope(self.builder, {**self.model.clock, **left}, left)
        self._assignments.clear()
        self._stops = [(self.builder.stopped, left)]
        if transition := self.model.one("transition"):
            self.run(transition.args[0])
        self.waited = FALSE  # a line at the top level is earned when the wait begins
        return super().finish(node, Node("block", node.span, tuple(self.lumps)), self.model.view)

    # Amounts

    def _earning(self, node: Node) -> None:
        first = len(self.builder.rewards)
        super()._earning(node)
        terms, self.builder.rewards[first:] = self.builder.rewards[first:], []
        self._place(node, OWN_REWARD, terms)

    def _track(self, node: Node) -> None:
        first = len(self.builder.tracks)
        super()._track(node)
        terms, self.builder.tracks[first:] = self.builder.tracks[first:], []
        self._place(node, node.args[0].value, [term for _, term in terms])

    def _place(self, node: Node, name: str, terms: list[Expr]) -> None:
        """Files a statement's terms by when they are earned."""
        if per_time := node.args[-1]:
            hint = "move it before the wait; or leave out `per time`, to earn it when the wait ends"
            self.builder.check(self.waited, per_time.span, "`per time` comes after the wait", hint=hint)
            self.builder.tracks += [(name + PER_TIME, term) for term in terms]
            return
        early = [select(self.waited, 0.0, term) for term in terms]
        if name == OWN_REWARD:
            self.builder.rewards += early
        else:
            self.builder.tracks += [(name, term) for term in early]
        if self.waited is not FALSE:
            self.builder.tracks += [(name + AFTERWARDS, select(self.waited, term, 0.0)) for term in terms]

    # Waits

    def _begin_wait(self, node: Node) -> None:
        hint = "a step waits at most once; keep the phase in a state variable, and take two steps"
        self.builder.check(self.waited, _word(node), "this step has waited already", hint=hint)
        outer, during = self.scope, self.scope.next or {}
        self.scope = replace(outer, current=during, locals={})
        self.run(Node("block", node.span, tuple(self.accruing)))
        self.scope = outer
        self.waited |= self.builder.path

    def _duration(self, node: Node) -> None:
        length = self._size(node.args[0], "duration")
        self._begin_wait(node)
        self.builder.track(DURATION, length)

    def _race(self, node: Node) -> None:
        arms = [arm for arm in self._arms(node.args) if arm.rate.high > 0]
        total = sum((arm.rate for arm in arms), constant(0.0))
        is_endless = apply("eq", total, 0)
        fits = apply("lt", total, math.inf) & (is_endless | apply("lt", 1e-300, total))
        self.builder.check(~fits, _word(node), "these rates sum to {0}", total, hint="use another unit of time")
        self._begin_wait(node)
        self.builder.tracks += [
            (RACES, select(self.builder.path, 1.0, 0.0)),
            (RATE, select(self.builder.path, total, 0.0)),
        ]
        self._first_of([is_endless], [partial(self._stop, node), partial(self._happen, arms, total, node)])

    def _happen(self, arms: list[_Arm], total: Expr, node: Node) -> None:
        if not arms:
            return
        rates = [arm.rate for arm in arms]
        winner = self.builder.draw(constant(len(arms)), lambda index: pick(index, rates) / total, node.span)
        outer = self.scope.locals

        def run(arm: _Arm) -> None:
            self.scope = replace(self.scope, locals={**arm.locals, **self.scope.locals})
            self.run(arm.block)
            self._keep_locals(outer)

        tests = [apply("eq", winner, position) for position in range(len(arms) - 1)]
        self._first_of(tests, [partial(run, arm) for arm in arms], exclusive=True)

    def _arms(self, nodes: tuple[Node, ...]) -> Iterator[_Arm]:
        for node in nodes:
            if node.kind == "arm":
                self.evaluator.budget.spend(1)
                yield _Arm(self._size(node.args[0], "rate"), node.args[1], dict(self.scope.locals))
            else:
                yield from self._arms_in_loop(node)

    def _arms_in_loop(self, node: Node) -> Iterator[_Arm]:
        name, source, *inner = node.args
        outer = self.scope
        for item, happens in self._turns(source):
            if happens is not FALSE:
                self.scope = outer.with_local(name.value, item)
                with self.builder.assuming(happens):
                    arms = list(self._arms(tuple(inner)))
                yield from (arm._replace(rate=select(happens, arm.rate, 0.0)) for arm in arms)
        self.scope = outer

    def _size(self, node: Node, what: str) -> Expr:
        size = convert(self._value(node, v.number), REAL)
        fits = apply("le", 0, size) & apply("lt", size, math.inf)
        self.builder.check(
            ~fits, node.span, f"this {what} is {{0}}", size, hint=f"a {what} is a finite number, 0 or more"
        )
        return apply("max", size, 0.0)


def _word(node: Node) -> Span:
    """A statement's keyword."""
    return replace(node.span, end=node.span.start + len(node.kind))
