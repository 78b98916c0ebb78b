"""Stores part or all of a generated model, for what needs arrays. States keep the numbers that they have."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mdplang.arrays import ExploredModel, Reward, Start, StateSpace, Variable
from mdplang.arrays.runs import bounds_of, runs
from mdplang.arrays.transforms import rewired
from mdplang.compiler.composition import rewritten
from mdplang.generated.choices import first_choices, radices
from mdplang.ir.expressions import all_of, apply, clamp, constant
from mdplang.ir.program import Action, Guard, Program, Step, now


def numbers_in(states: StateSpace, variables: tuple[Variable, ...], keys: np.ndarray) -> np.ndarray:
    """The numbers of states whose keys have further variables, such as the time."""
    longer = StateSpace(variables, keys)
    if not states.variables:
        return np.zeros(len(keys), np.int64)
    return states.find([longer.codes(position) for position in range(len(states.variables))])


def following_choice(program: Program) -> Program:
    """The program with one more variable, which says what to choose."""
    first = first_choices(program.actions)
    variable = Variable("choice?", 0, first[-1] - 1)
    choice = now(variable)

    def forgetting(step: Step) -> Step:
        return replace(step, next=(*step.next, constant(0)))

    def chosen(action: Action, low: int, end: int) -> Action:
        index, sizes, indices = apply("sub", clamp(choice, low, end - 1), low), radices(action), {}
        for position, parameter in enumerate(action.parameters):
            digits = apply("floordiv", index, math.prod(sizes[position + 1 :]))
            indices[parameter.index] = apply("mod", digits, sizes[position])
        guard = Guard(all_of([apply("le", low, choice), apply("lt", choice, end)]))
        return Action(action.name, forgetting(rewritten(action.step, indices)), action.span, guard)

    spans = zip(program.actions, first, first[1:], strict=False)
    return replace(
        program,
        variables=(*program.variables, variable),
        start=replace(program.start, step=forgetting(program.start.step)),
        actions=tuple(chosen(action, low, end) for action, low, end in spans if low < end),
        transition=program.transition and forgetting(program.transition),
    )


def reordered(explored: ExploredModel, place: np.ndarray, start: Start) -> ExploredModel:
    """The model with each of its graph's states moved to a new place."""
    old, order = explored.process, np.argsort(place)
    rows, counts = runs(old.graph.first_row, order)
    process = rewired(old, rows, bounds_of(counts), old.reward)
    number = np.arange(old.nodes, dtype=np.uint32)
    number[: old.states] = place

    def moved(reward: Reward) -> Reward:
        return Reward(reward.choices[rows], None if reward.final is None else reward.final[order], reward.sign)

    return replace(
        explored,
        process=replace(process, graph=process.graph._replace(target=number[process.graph.target]), start=start),
        states=StateSpace(explored.states.variables, explored.states.keys[order]),
        label=explored.label[rows],
        rewards={name: moved(reward) for name, reward in explored.rewards.items()},
        stopped=None if explored.stopped is None else explored.stopped[order],
    )
