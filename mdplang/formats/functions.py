"""A model from Python functions over hashable states."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Label, Start, StateSpace
from mdplang.arrays.runs import bounds_of
from mdplang.formats.assembly import UNNAMED, Listing, assemble
from mdplang.formats.exporting import distinct_words
from mdplang.formats.finals import final_among, with_final
from mdplang.formats.rows import Rows, expected
from mdplang.ir.objectives import parse_objective
from mdplang.ir.overrides import Overrides
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError, ModelError, UsageError
from mdplang.support.native import require_memory

END = -1
STATES_BETWEEN_CHECKS = 1 << 14


class Recorder:
    """Collects choices one at a time, in order of their states. The target `END` ends the run."""

    def __init__(self) -> None:
        self.state, self.label, self.first, self.target = array("q"), array("q"), array("q", [0]), array("q")
        self.probability, self.reward = array("d"), array("d")

    def outcome(self, probability: float, target: int, reward: float) -> None:
        self.probability.append(probability)
        self.target.append(target)
        self.reward.append(reward)

    def close(self, state: int, label: int) -> None:
        """The outcomes since the last call make one choice."""
        self.state.append(state)
        self.label.append(label)
        self.first.append(len(self.target))

    def listing(self, states: StateSpace, labels: list[Label], amount: str, start: Start | None) -> Listing:
        target = np.asarray(self.target)
        rows = Rows.sparse(self.first, np.where(target == END, len(states), target), self.probability, can_end=True)
        reward = np.asarray(self.reward)
        amounts = {amount: expected(rows.first, rows.probability, reward)}
        first_choice = bounds_of(np.bincount(self.state, minlength=len(states)))
        return Listing(
            states,
            labels,
            first_choice,
            np.asarray(self.label),
            [rows],
            amounts,
            start,
            by_transition={amount: [reward]},
        )


def from_functions(
    start: Any,
    actions: Callable[[Any], Iterable[Hashable]],
    transitions: Callable[[Any, Any], Iterable[tuple[float, Hashable, float]]],
    overrides: Overrides,
    *,
    terminal: Callable[[Any], bool] | None = None,
    goal: Callable[[Any], bool] | None = None,
    max_states: int | None = None,
) -> CompiledModel:
    """Explores from `start`: a state, a list of states, or a dict from states to probabilities.

    `transitions(state, action)` gives triples of probability, next state and reward. The run ends, worth 0, where
    `terminal` or `goal` holds. An objective calls the latter `goal`. With a horizon, exploring stops there,
    and the keyword `final` is a function that gives a state's value.
    """
    final, overrides = final_among(overrides)
    if final is not None and not callable(final):
        raise UsageError("`final` must be a function from a state to its value at the horizon")
    wants_goal = parse_objective(overrides.objective or "maximize reward").goal is not None
    if goal is not None and not wants_goal:
        raise UsageError("`goal` needs an objective that has one", hint='such as "minimize cost until goal"')
    starts = list(start) if isinstance(start, list | Mapping | set) else [start]
    _require_hashable(starts, "the start")
    states = list(dict.fromkeys(starts))
    numbers = {state: number for number, state in enumerate(states)}
    begin = Start(np.arange(len(states)), np.array([*start.values()], float) if isinstance(start, Mapping) else None)
    labels: dict[Hashable, int] = {}
    recorder, goals, finals, reached = Recorder(), [], [], [len(states)]

    def expand(number: int, state: Hashable) -> None:
        offered = list(actions(state))
        _require_hashable(offered, f"an action of {state!r}")
        if len(set(offered)) < len(offered):
            raise ModelError(f"`actions` gives the same action twice in {state!r}")
        for action in offered:
            for outcome in transitions(state, action):
                try:
                    probability, following, reward = outcome
                    target = numbers.setdefault(following, len(states)) if probability else number
                    recorder.outcome(probability, target, reward)
                except (TypeError, ValueError):
                    raise ModelError(
                        f"`transitions` gives {outcome!r} for the action {action!r} in {state!r}",
                        hint="give triples: a probability, a hashable next state and a reward",
                    ) from None
                if target == len(states):
                    states.append(following)
            recorder.close(number, labels.setdefault(action, len(labels) + 1))

    for number, state in enumerate(states):  # which grows meanwhile
        if number == reached[-1]:
            reached.append(len(states))
        _check_limits(number, len(states), len(recorder.target), max_states)
        goals.append(goal is not None and bool(goal(state)))
        ends = goals[-1] or (terminal is not None and terminal(state))
        if final is not None:
            finals.append(0.0 if ends else final(state))
        if ends or len(reached) - 1 == overrides.horizon:
            recorder.outcome(1.0, END, 0.0)
            recorder.close(number, ENDED)
        else:
            expand(number, state)

    names = [Label(""), *map(Label, distinct_words(list(labels)))]
    listing = recorder.listing(StateSpace.numbered(len(states), states), names, UNNAMED, begin)
    sets = {} if goal is None else {"goal": np.array(goals)}
    compiled = assemble(
        replace(listing, sets=sets, how_to_end="if the run ends there, say so in `terminal`"), overrides
    )
    compiled = with_final(compiled, None if final is None else finals)
    if len(reached) - 1 != overrides.horizon:
        return compiled
    if overrides.at:
        raise UsageError("with a horizon, give the state to start from as `start`")
    return replace(compiled, process=replace(compiled.process, reached=np.array(reached)))


def _require_hashable(values: list[Any], what: str) -> None:
    try:
        set(values)
    except TypeError as problem:
        raise ModelError(f"{what} is not hashable: {problem}", hint="use tuples in place of lists") from None


def _check_limits(done: int, found: int, entries: int, max_states: int | None) -> None:
    hint = "is a counter in the state never capped?"
    if max_states is not None and found > max_states:
        raise LimitError(f"the model has more than the limit of {max_states:,} states", hint=hint)
    if done and done % STATES_BETWEEN_CHECKS == 0:
        progress.report(f"exploring: {found:,} states")
        require_memory(200 * found + 48 * entries, f"going on from {found:,} states", hint)
