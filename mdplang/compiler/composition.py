"""Turns a program into whole steps: each action joined to the transition, with time where it is read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from mdplang.arrays import Criterion
from mdplang.arrays.explored import DURATION, FADING
from mdplang.arrays.states import lay_out
from mdplang.ir.expressions import TRUE, ZERO, Expr, apply, clamp, constant, substitute, symbol
from mdplang.ir.program import (
    STOPPED,
    Action,
    Check,
    Draw,
    Drawn,
    Ending,
    Guard,
    Program,
    Shown,
    Step,
    after_action,
    now,
    scalars,
    substituted,
)

Term = tuple[int, Expr]
"""An amount, and its channel: 0 for the reward, then one for each measure."""


class Composed:
    def __init__(self, program: Program, measures: bool = False, timed: bool | None = None) -> None:
        """If `timed`, the time is the last of the variables. By default that is so if the program reads it."""
        self.program = program
        self.time = now(program.time) if program.time else None
        self.reads_time = self.time is not None and any(self.time in e.symbols for e in _expressions(program))
        if program.remembered and program.objective.discount < 1:  # to undo the discount, the solver reads it
            self.reads_time = True
        self.timed = self.time is not None and (self.reads_time if timed is None else timed)
        self.variables = program.variables + ((program.time,) if program.time and self.timed else ())
        self.fields = lay_out((variable.low, variable.high) for variable in self.variables)
        self.state = [now(variable) for variable in self.variables]
        self.measures = [name for name in program.all_tracks if measures or name in (DURATION, FADING)]
        self.final = Ending(Guard(), program.final or Step())
        self.endings = program.endings
        if program.time and self.timed:
            self.endings += (replace(self.final, guard=Guard(apply("eq", now(program.time), program.time.high))),)

    @property
    def channels(self) -> int:
        return 1 + len(self.measures)

    @cached_property
    def start(self) -> Action:
        start, time = self.program.start, self.program.time
        first = (constant(time.low),) if time and self.timed else ()
        return replace(start, step=rewritten(replace(start.step, next=start.step.next + first), {}))

    @cached_property
    def transition(self) -> Step:
        """The program's, or one that changes nothing; with time, it also advances the clock."""
        step = self.program.transition_step
        if self.time and self.timed:
            step = replace(step, next=(*step.next, apply("min", apply("add", self.time, 1), self.time.high)))
        return step

    def handover(self, step: Step) -> dict[Expr, Expr]:
        """What the transition's inputs are after an action's step."""
        pairs = zip(self.program.variables, step.next, strict=True)
        return {after_action(v): clamp(code, v.low, v.high) for v, code in pairs} | {STOPPED: step.stop}

    def whole_step(self, action: Action) -> Step:
        first = rewritten(action.step, {})
        if self.program.transition is None:
            return replace(first, next=first.next + self.transition.next[len(first.next) :])
        then = rewritten(self.transition, self.handover(first), len(first.draws))
        return replace(
            then,
            draws=first.draws + then.draws,
            checks=first.checks + then.checks,
            rewards=first.rewards + then.rewards,
            tracks=first.tracks + then.tracks,
            drawn=first.drawn + then.drawn,
        )

    def ending_step(self, ending: Ending) -> Step:
        return rewritten(replace(ending.step, next=(), stop=TRUE), {})

    def terms(self, step: Step, goal: bool = False) -> list[Term]:
        """What the step earns, with rewards signed so that more is better."""
        objective = self.program.objective
        rewards = step.rewards
        if objective.criterion is Criterion.PROBABILITY:
            rewards = (constant(1.0),) if goal else ()
        terms = [(0, apply("mul", reward, objective.reward_sign)) for reward in rewards]
        terms += [(1 + self.measures.index(name), amount) for name, amount in step.tracks if name in self.measures]
        return [(channel, amount) for channel, amount in terms if not (amount.is_constant and amount.data == 0)]


def renumbered(draws: tuple[Draw, ...], replacements: dict[Expr, Expr], first: int = 0) -> tuple[Draw, ...]:
    """The draws after substitution, each with an index of its true range. One with a single outcome is dropped."""
    kept: list[Draw] = []
    for draw in draws:
        [count] = substitute([draw.count], replacements)
        index = ZERO if count.high <= 1 else symbol(f"outcome#{first + len(kept)}", 0, count.high - 1)
        replacements[draw.index] = index
        if index is not ZERO:
            kept.append(Draw(index, count, substitute([draw.weight], replacements)[0], draw.span))
    return tuple(kept)


def rewritten(step: Step, replacements: dict[Expr, Expr], first_draw: int = 0) -> Step:
    if not (replacements or step.draws):
        return step
    draws = renumbered(step.draws, replacements, first_draw)

    def new(expr: Expr) -> Expr:
        return substitute([expr], replacements)[0]

    def shown(value: Shown) -> Any:
        return substituted(value, replacements)

    checks = [(new(check.fails), check) for check in step.checks]
    return Step(
        tuple(new(code) if code.args else replacements.get(code, code) for code in step.next),
        draws,
        tuple(replace(c, fails=fails, values=shown(c.values)) for fails, c in checks if fails.high),
        tuple(map(new, step.rewards)),
        tuple((name, new(amount)) for name, amount in step.tracks),
        new(step.stop),
        tuple(Drawn(new(drawn.when), drawn.name, shown(drawn.value)) for drawn in step.drawn),
    )


def step_expressions(step: Step) -> Iterator[Expr]:
    yield from (*step.next, *step.rewards, step.stop, *conditions(step.checks))
    yield from (amount for _, amount in step.tracks)
    yield from (expr for draw in step.draws for expr in (draw.count, draw.weight))


def choice_expressions(action: Action) -> Iterator[Expr]:
    """Those that decide which choices an action gives."""
    for guard in (action.guard, *(parameter.guard for parameter in action.parameters)):
        yield from (guard.holds, *conditions(guard.checks))
    yield from (parameter.count for parameter in action.parameters)
    yield from (scalar.expr for scalar in scalars(action.arguments))


def conditions(checks: tuple[Check, ...]) -> list[Expr]:
    return [check.fails for check in checks]


def _expressions(program: Program) -> Iterator[Expr]:
    yield from conditions(program.checks)
    for step in program.steps():
        yield from step_expressions(step)
    for action in program.actions:
        yield from choice_expressions(action)
    for ending in program.endings:
        yield from (ending.guard.holds, *conditions(ending.guard.checks))
