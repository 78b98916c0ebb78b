"""Indexes an array by rank, where it takes few of its combinations: five dice as six counts take 253 of 46,656.

Which combinations can occur is proved by exploring a smaller model. It has only the variables that the array's next
value depends on, and none of the guards that read any other. So it does all that the array can do, and perhaps more.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Objective, Variable
from mdplang.compiler import compile_program
from mdplang.compiler.composition import Composed, rewritten, step_expressions
from mdplang.compiler.exploration import Exploration
from mdplang.compiler.questions import pruned
from mdplang.ir.expressions import (
    TRUE,
    ZERO,
    Expr,
    all_of,
    clamp,
    constant,
    lookup,
    substitute,
    symbol,
    symbols_of,
    table,
)
from mdplang.ir.interpreter import postorder
from mdplang.ir.program import Action, Ending, Guard, Parameter, Program, Scalar, Step, now
from mdplang.support.diagnostics import Error, LimitError

LARGE_BOX = 1 << 25  # a model whose variables have fewer combinations is left as it is
MOST_COMBINATIONS = 1 << 20  # of an array, as a table gives the rank of each
LEAST_SAVING = 8  # times
MOST_ENTRIES = 1 << 22  # of the smaller model


class Group(NamedTuple):
    positions: range  # among the model's variables
    variables: tuple[Variable, ...]
    members: np.ndarray  # the number of each combination that can occur, ascending

    @property
    def rank(self) -> Variable:
        return Variable(f"rank of {self.variables[0].name}", 0, len(self.members) - 1)

    def number(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        """Of combinations, in mixed radix. It is -1 where a code is out of its range."""
        number, inside = np.zeros(len(codes[0]), np.int64), np.ones(len(codes[0]), bool)
        for code, variable in zip(codes, self.variables, strict=True):
            number = number * _size(variable) + (code - variable.low)
            inside &= (variable.low <= code) & (code <= variable.high)
        return np.where(inside, number, -1)

    def ranks(self, numbers: np.ndarray) -> np.ndarray:
        """-1 for a combination that cannot occur."""
        ranks = np.minimum(self.members.searchsorted(numbers), len(self.members) - 1)
        return np.where(self.members[ranks] == numbers, ranks, -1)

    def columns(self) -> list[np.ndarray]:
        """Each variable's code, by rank."""
        digits = np.unravel_index(self.members, [_size(variable) for variable in self.variables])
        return [digit + variable.low for digit, variable in zip(digits, self.variables, strict=True)]

    def next_rank(self, codes: Sequence[Expr]) -> Expr:
        number = ZERO
        for code, variable in zip(codes, self.variables, strict=True):
            number = number * _size(variable) + (clamp(code, variable.low, variable.high) - variable.low)
        everything = np.arange(math.prod(map(_size, self.variables)))
        return lookup(table(self.ranks(everything).clip(0).tolist()), number)


class Grouped:
    """A program with a rank in place of each such array, and the way between the codes of the two."""

    def __init__(self, program: Program, starts: Sequence[np.ndarray]) -> None:
        """`starts` has a column of codes for each variable."""
        is_large = math.prod(map(_size, program.variables)) > LARGE_BOX
        found = (_group(program, positions, starts) for positions in _arrays(program.variables) if is_large)
        self.groups = [group for group in found if group][::-1]  # the last first, so that positions stay valid
        self.program = self._rewritten(program) if self.groups else program

    def ranked(self, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
        codes = [np.asarray(column) for column in codes]
        for group in self.groups:
            codes[_part(group)] = [group.ranks(group.number(codes[_part(group)]))]
        return codes

    def spelt_out(self, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
        codes = list(codes)
        for group in reversed(self.groups):
            first = group.positions.start
            codes[first : first + 1] = [column[codes[first]] for column in group.columns()]
        return codes

    def _rewritten(self, program: Program) -> Program:
        """Its actions have whole steps, as an array may leave its combinations between an action and the transition."""
        model, variables, known = Composed(program, timed=False), list(program.variables), {}
        for group in self.groups:
            variables[_part(group)] = [group.rank]
            for variable, column in zip(group.variables, group.columns(), strict=True):
                known[now(variable)] = lookup(table(column.tolist()), now(group.rank))

        def guard(old: Guard) -> Guard:
            return old.substituted(known)

        def step(old: Step) -> Step:
            new = rewritten(old, dict(known))
            codes = list(new.next)
            for group in self.groups if codes else ():
                codes[_part(group)] = [group.next_rank(codes[_part(group)])]
            return replace(new, next=tuple(codes))

        def action(old: Action) -> Action:
            parameters = [Parameter(p.index, substitute([p.count], known)[0], guard(p.guard)) for p in old.parameters]
            whole = step(model.whole_step(old))
            return replace(old, step=whole, guard=guard(old.guard), parameters=tuple(parameters), arguments=())

        def ending(old: Ending) -> Ending:
            return replace(old, guard=guard(old.guard), step=step(old.step))

        return replace(
            program,
            variables=tuple(variables),
            actions=tuple(map(action, program.actions)),
            transition=None,
            checks=guard(Guard(checks=program.checks)).checks,
            endings=tuple(map(ending, program.endings)),
            final=program.final and step(program.final),
        )


def _size(variable: Variable) -> int:
    return variable.high - variable.low + 1


def _part(group: Group) -> slice:
    return slice(group.positions.start, group.positions.stop)


def _arrays(variables: Sequence[Variable]) -> list[range]:
    runs = [list(run) for _, run in groupby(range(len(variables)), lambda position: variables[position].name)]
    return [range(run[0], run[-1] + 1) for run in runs if len(run) > 1]


def _group(program: Program, positions: range, starts: Sequence[np.ndarray]) -> Group | None:
    variables = tuple(program.variables[position] for position in positions)
    combinations = math.prod(map(_size, variables))
    if combinations > MOST_COMBINATIONS or (smaller := _smaller_model(program, positions, starts)) is None:
        return None
    try:
        states = compile_program(smaller, watch=_give_up_early).states
    except Error:  # with its guards gone it may be too large, or reach nonsense
        return None
    group = Group(positions, variables, np.zeros(0, np.int64))
    members = np.unique(group.number([states.codes(smaller.variables.index(variable)) for variable in variables]))
    return group._replace(members=members) if len(members) * LEAST_SAVING <= combinations else None


def _smaller_model(program: Program, positions: range, starts: Sequence[np.ndarray]) -> Program | None:
    model, kept = Composed(program, timed=False), list(positions)
    steps = [(action, step) for action in program.actions if (step := model.whole_step(action)).stop is not TRUE]
    while True:
        own = [pruned(Step(tuple(step.next[at] for at in kept), step.draws)) for _, step in steps]
        read = {name for step in own for expr in step_expressions(step) for name in expr.symbols}
        needed = [at for at, name in enumerate(model.state) if name in read or at in kept]
        if needed == kept:
            break
        kept = needed
    variables = tuple(program.variables[at] for at in kept)
    if model.time in read or math.prod(map(_size, variables)) > MOST_COMBINATIONS * LEAST_SAVING:
        return None

    unknown = frozenset([*model.state, *filter(None, [model.time])]) - set(map(now, variables))
    actions = [
        _unguarded(str(number), old, new, unknown)
        for number, ((old, _), new) in enumerate(zip(steps, own, strict=True))
    ]
    actions.append(Action("stay", Step(tuple(map(now, variables)))))
    firsts = np.unique(np.column_stack([starts[at] for at in kept]), axis=0)
    index = symbol("start", 0, len(firsts) - 1)
    first = Step(tuple(lookup(table(column), index) for column in firsts.T.tolist()))
    start = Action("", first, parameters=(Parameter(index, constant(len(firsts))),))
    return Program(variables, start, tuple(actions), Objective())


def _unguarded(name: str, action: Action, step: Step, unknown: frozenset[Expr]) -> Action:
    """The action with this step. It keeps only the parameters that the step reads, and only those limits on them that
    read no `unknown` symbol."""
    read = symbols_of(step_expressions(step))
    unknown |= {parameter.index for parameter in action.parameters} - read

    def weaker(guard: Guard) -> Guard:
        parts = postorder([guard.holds], lambda expr: expr.args if expr.op == "and" else ())
        return Guard(all_of(part for part in parts if part.symbols.isdisjoint(unknown)))

    def count(parameter: Parameter) -> Expr:
        return parameter.count if parameter.count.symbols.isdisjoint(unknown) else constant(parameter.index.high + 1)

    parameters = tuple(Parameter(p.index, count(p), weaker(p.guard)) for p in action.parameters if p.index in read)
    arguments = tuple(Scalar(parameter.index) for parameter in parameters)
    return Action(name, step, guard=weaker(action.guard), parameters=parameters, arguments=arguments)


def _give_up_early(exploration: Exploration) -> None:
    if exploration.entries > MOST_ENTRIES:
        raise LimitError("the smaller model is not small")
