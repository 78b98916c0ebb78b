"""Computes rewards and goals over states that are explored already, so that one exploration answers many questions.

A question pays only for the reward and the goal that it names. Any other is found later, by running the model's steps
once in each known state, without their next states and without the draws that only those need.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.arrays import CompiledModel, Criterion, ExploredModel, Objective
from mdplang.arrays.questions import covers, pose
from mdplang.compiler.composition import Composed, conditions, step_expressions
from mdplang.compiler.expansion import Expander, Fault
from mdplang.compiler.exploration import Exploration, Revisit
from mdplang.compiler.packaging import package
from mdplang.ir.expressions import FALSE, TRUE, constant, symbols_of
from mdplang.ir.program import STOPPED, Ending, Guard, Program, Step, after_action
from mdplang.support.diagnostics import ModelError


def posed(
    program: Program, explored: ExploredModel, goal: np.ndarray | None, missed: np.ndarray | None = None
) -> CompiledModel:
    """The program's own question, on a model that has its reward."""
    compiled = pose(explored, program.objective, {program.reward_name: program.reward_weight}, goal, missed)
    reward = compiled.process.reward
    if not (reward.max() if program.objective.reward_sign > 0 else -reward.min()) < np.inf:
        raise ModelError("the rewards of one step add up to more than a real can hold", hint="use a larger unit")
    return compiled


def ask_again(
    first: Program, explored: ExploredModel, question: Program, threads: int | None = None
) -> CompiledModel | None:
    """Poses a question on the exploration of `first`, which must be the same model under another objective.

    None if the question needs an exploration of its own. That goes for one with a fault too, as only exploring
    tells whether a run can get there, and by what path.
    """
    if question.all_states:  # posing another goal would keep only what the start reaches
        return None
    if _ranges(first) != _ranges(question) or any(ending.missed for ending in first.endings):
        return None
    if (first.unreduced or question.unreduced) and not first.uniform_choice:  # the objective shapes its steps
        return None
    if first.evers:  # these count at a goal too, where `pose` drops every amount
        return None
    if Composed(question).timed and not explored.process.timed:
        return None
    goal = missed = None
    try:
        for ending in question.endings:
            if ending.goal:
                goal = states_where(ending.guard, first, explored, threads)
            elif ending.missed:
                missed = states_where(ending.guard, first, explored, threads)
        if not covers(explored, goal, missed):
            return None
        if question.objective.criterion is not Criterion.PROBABILITY:
            _add_reward(question, first, explored, threads)
    except Fault:
        return None
    return posed(question, explored, goal, missed)


def add_tracks(program: Program, explored: ExploredModel, threads: int | None = None) -> list[str]:
    """Puts each of the program's tracks among the rewards of its exploration, and returns their names."""
    names = program.tracks
    if not explored.rewards.keys() >= set(names):
        tracking = program.with_steps(lambda step: replace(step, checks=(), rewards=()))
        found = _revisited(tracking, explored, threads, measures=True).rewards
        explored.rewards.update({name: found[name] for name in names if name not in explored.rewards})
    return names


def add_structure(program: Program, explored: ExploredModel, name: str, threads: int | None = None) -> None:
    """Puts one of `Program.structures` among the rewards of the program's exploration."""
    objective = Objective(horizon=explored.horizon)
    earning = replace(program, objective=objective, actions=program.structures[name](), reward_name=name)
    try:
        _add_reward(earning, program, explored, threads)
    except Fault:
        Exploration(Expander(Composed(earning)), None, None).run()  # this raises the error with its state and path
        raise


def _ranges(program: Program) -> list[tuple[str, int, int]]:
    """A question may bring a horizon, or a variable that counts steps."""
    return [(each.title, each.low, each.high) for each in (*program.variables, program.time) if each]


def states_where(guard: Guard, program: Program, explored: ExploredModel, threads: int | None) -> np.ndarray:
    endings = (Ending(guard, goal=True), Ending(Guard()))
    testing = replace(program, actions=(), transition=None, endings=endings, final=None)
    stopped = _revisited(testing, explored, threads).stopped
    assert stopped is not None
    return stopped


def _add_reward(question: Program, first: Program, explored: ExploredModel, threads: int | None) -> None:
    """The question's reward for every choice that exploring `first` found. Only checks that are new are tested."""
    endings = [ending for ending in first.endings if ending.goal or ending.missed]
    endings += [ending for ending in question.endings if not (ending.goal or ending.missed)]
    explored_steps = first.steps()

    def with_new_checks(step: Step) -> Step:
        # It is one model, so the two programs' steps match one for one.
        passed = set(conditions(next(explored_steps).checks))
        return replace(step, checks=tuple(check for check in step.checks if check.fails not in passed), tracks=())

    earning = replace(question, endings=tuple(endings)).with_steps(with_new_checks)
    if question.reward_name not in explored.rewards or any(step.checks for step in earning.steps()):
        explored.rewards.update(_revisited(earning, explored, threads).rewards)


def _revisited(program: Program, explored: ExploredModel, threads: int | None, measures: bool = False) -> ExploredModel:
    """The explored states with their choices, each of which earns what it does in the program and then ends the run."""
    composed = Composed(_without_next_states(program), measures, explored.process.timed)
    revisit = Revisit(Expander(composed), explored, threads)
    revisit.run()
    return package(revisit)


def _without_next_states(program: Program) -> Program:
    """Every step stops, and an action gives only the values that the transition's rewards and checks read."""
    transition = pruned(replace(program.transition or Step(), next=(), stop=TRUE))
    read = symbols_of(step_expressions(transition))

    def handing_over(step: Step) -> Step:
        pairs = zip(program.variables, step.next, strict=True)
        codes = tuple(code if after_action(variable) in read else constant(variable.low) for variable, code in pairs)
        return pruned(replace(step, next=codes, stop=step.stop if STOPPED in read else FALSE))

    actions = tuple(replace(action, step=handing_over(action.step)) for action in program.actions)
    return replace(program, actions=actions, transition=transition, checks=())


def pruned(step: Step) -> Step:
    """Without the draws that nothing reads. Their probabilities sum to 1, so no expectation changes."""
    step, draws = replace(step, draws=(), drawn=()), step.draws
    read = symbols_of(step_expressions(step))
    for draw in reversed(draws):
        if draw.index in read:
            step = replace(step, draws=(draw, *step.draws))
            read |= draw.count.symbols | draw.weight.symbols
    return step
