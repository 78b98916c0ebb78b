"""A compiled model with a solver's result: what every report and analysis starts from.

A *step* counts decisions from the start. It picks the stage of a model with a horizon, and is 0 in any other model,
also in one whose states hold the time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mdplang import solvers
from mdplang.analysis.lookup import Action, coordinates, is_staged
from mdplang.analysis.lotteries import LotteryLabels
from mdplang.arrays import ENDED, CompiledModel, Label, Policy, Variable
from mdplang.solvers.result import Choices, Result, Settings, Stage
from mdplang.support.native import require_memory

ROWS_IN_A_BATCH = 1 << 19
MOST_ROWS_KEPT = 1 << 25  # of all stages together; more are streamed, from the horizon back
BLOCKS = 32  # of states whose Q-values are computed together, as each computation has a cost in all the states
SMALLEST_BLOCK = 1 << 12
MOST_Q_VALUES_KEPT = 1 << 25


class Rows(NamedTuple):
    """Some rows of the whole solution, as columns."""

    states: np.ndarray
    steps: np.ndarray
    labels: np.ndarray  # of actions or of lotteries, as `Answer.label` names them; ENDED where there is no action
    values: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> Rows:
        return Rows(*(column[chosen] for column in self))

    @classmethod
    def joined(cls, parts: Iterable[Rows]) -> Rows:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Option(NamedTuple):
    """An action in a state."""

    action: Action
    value: float
    best: bool


@dataclass
class _SolvedAgain:
    """Calls one of a result's functions, by its name, after solving once more."""

    solve: Callable[[], Result]
    result: Result | None = None

    def __call__(self, name: str, *arguments: Any) -> Any:
        self.result = self.result or self.solve()
        return getattr(self.result, name)(*arguments)


@dataclass(eq=False)
class Answer:
    compiled: CompiledModel
    result: Result
    settings: Settings
    verdict: bool | None = None  # of a threshold, if the bounds decide it
    notes: tuple[str, ...] = ()
    solve_again: Callable[[], Result] | None = field(default=None, repr=False)
    _actions: dict[int, Action] = field(default_factory=dict, init=False, repr=False)
    _after: tuple[int, np.ndarray] | None = field(default=None, init=False, repr=False)
    _blocks: dict[tuple[int, int], Choices] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """The result's functions hold a solver at work, which no pickle can. In a copy they solve again, if called.

        The bias belongs to this very policy, so its function, which holds only arrays, is kept.
        """
        assert self.solve_again is not None
        again, result = _SolvedAgain(self.solve_again), replace(self.result)
        for name, value in vars(result).items():
            if callable(value) and name != "find_bias":
                setattr(result, name, partial(again, name))
        return Answer, (self.compiled, result, self.settings, self.verdict, self.notes, self.solve_again)

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The state variables and, last, the time if there is a horizon."""
        return coordinates(self.compiled)

    @cached_property
    def policy(self) -> Policy:
        """For every time at once. The solver keeps only the first time of an optimal one."""
        if self.result.policy is not None:
            return self.result.policy
        if self.result.stages is None:
            return Policy.deterministic(self.result.choice)
        steps, states = len(self.steps), self.compiled.process.states
        require_memory(4 * steps * states, "the policy for every time")
        choice = np.zeros((steps, states), np.int32)
        for stage in self.backward():
            choice[stage.time, : len(stage.choice)] = stage.choice
        return Policy(choice)

    @property
    def policy_name(self) -> str | None:
        """That of the policy which was evaluated; None for the optimum."""
        return self.result.policy.name if self.result.policy else None

    @property
    def is_random(self) -> bool:
        return self.result.policy is not None and self.result.policy.is_random

    @cached_property
    def lotteries(self) -> LotteryLabels:
        return LotteryLabels(self.compiled, self.policy)

    @property
    def start(self) -> int | None:
        """The start state, if there is just one."""
        states = self.compiled.process.start.states
        return int(states[0]) if len(states) == 1 else None

    @property
    def first_action(self) -> Action | None:
        return None if self.start is None else self.action(self.start)

    @property
    def headline(self) -> tuple[float, float, float] | None:
        """The value at the start and its bounds, as plain numbers."""
        if self.result.headline is None:
            return None
        value, lower, upper = (float(number) + 0.0 for number in self.result.headline)  # adding 0 drops the sign of -0
        return value, lower, upper

    @cached_property
    def largest_error(self) -> float:
        """The most that a finite value can be off by."""
        values, lower, upper = (
            column[: self.size(0)] for column in (self.result.values, self.result.lower, self.result.upper)
        )
        with np.errstate(invalid="ignore"):
            return float(max(np.fmax.reduce(side, initial=0.0) for side in (upper - values, values - lower)))

    @property
    def steps(self) -> range:
        """Those at which a decision is made; or just the start, if none is."""
        return range(max(self.compiled.objective.horizon or 0, 1) if is_staged(self.compiled) else 1)

    @cached_property
    def row_count(self) -> int:
        return sum(map(self.size, self.steps))

    def size(self, step: int) -> int:
        """How many states, from the first, have a row at this step. Those that hold the horizon's time have none."""
        process, horizon = self.compiled.process, self.compiled.objective.horizon
        return process.states_at(max((horizon or 0) - 1, 0) if process.timed else step)

    @property
    def opening(self) -> slice:
        """The states that there are at the first time. With no horizon, that is all."""
        return slice(self.compiled.process.states_at(0))

    def stage(self, step: int = 0) -> Stage:
        if step == 0:
            return Stage(0, self.result.values, self.result.choice)
        if step == self.compiled.objective.horizon:
            assert (final := self.compiled.process.final) is not None
            return Stage(step, final * self.compiled.objective.sign, np.broadcast_to(np.int32(-1), len(final)))
        return self._stages[step]

    def backward(self) -> Iterator[Stage]:
        """The stage of each of `steps`, from the last. Unless they are kept already, only one is in memory."""
        if self.result.stages is None:
            return iter([self.stage()])
        if "_stages" in vars(self):
            return iter(self._stages.values())
        return (stage for stage in self.result.stages() if stage.time in self.steps)

    def values_after(self, step: int) -> np.ndarray:
        """The values that a decision at this step looks ahead to. With an average objective they are the bias."""
        if self.result.stages is None:
            return self.result.values if self.result.bias is None else self.result.bias
        if self._after is None or self._after[0] != step:
            if self._keeps_stages and (step or "_stages" in vars(self)):  # the first decision alone needs no others
                return self.stage(step + 1).values
            self._after = step, next(stage.values for stage in self.result.stages() if stage.time <= step + 1)
        return self._after[1]

    def action(self, state: int, step: int = 0) -> Action | None:
        """The likeliest. None where the run has ended, and where no policy attains the value."""
        choice = int(self.stage(step).choice[state])
        if choice < 0 or step == self.compiled.objective.horizon:
            return None
        return self.named(int(self.compiled.label[int(self.compiled.process.graph.first_row[state]) + choice]))

    def decision(self, state: int, step: int = 0) -> Action | None:
        """The action as a report shows it: where the policy chooses at random, that is the whole lottery."""
        action = self.action(state, step)
        if action is None or not self.is_random:
            return action
        label = int(self.lotteries.relabel(np.array([ENDED]), np.array([state]), step)[0])
        return self.named(label) or action

    def probabilities(self, state: int, step: int = 0) -> dict[Action, float]:
        """Of each action that the policy may take, in the order declared."""
        action = self.action(state, step)
        if action is None or not self.is_random:
            return {action: 1.0} if action else {}
        _, labels, probabilities = self.distribution(np.array([state]), np.array([step]))
        return dict(zip(map(Action.of, map(self.label, labels)), probabilities.tolist(), strict=True))

    def distribution(self, states: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A row for each action that may be taken: its state's position, its label number and its probability."""
        positions, choices, probabilities = self.policy.distribution(self.compiled.nodes(states, steps), steps)
        assert probabilities is not None
        return positions, self.compiled.labels_of(states[positions], choices, steps[positions]), probabilities

    def label(self, number: int) -> Label:
        """An action of the model or, numbered after those, a lottery of the policy."""
        return self.compiled.labels[number] if number < len(self.compiled.labels) else self.lotteries.label(number)

    def named(self, label: int) -> Action | None:
        if label != ENDED and label not in self._actions:
            self._actions[label] = Action.of(self.label(label))
        return self._actions.get(label)

    def options(self, state: int, step: int = 0) -> list[Option]:
        """A state's actions in the order declared, with their Q-values. There are none where the run has ended."""
        process, objective = self.compiled.process, self.compiled.objective
        if step == objective.horizon or self.compiled.ended[state]:
            return []
        first, block = self._block(state, step)
        choices, offset = process.choices_of(state), process.choices_of(first).start
        own = slice(choices.start - offset, choices.stop - offset)
        actions = map(self.named, self.compiled.label[choices.start : choices.stop].tolist())
        return [
            Option(action, value + 0.0, best)
            for action, value, best in zip(actions, block.values[own].tolist(), block.best[own].tolist(), strict=True)
            if action is not None
        ]

    def _block(self, state: int, step: int) -> tuple[int, Choices]:
        """The first of the states whose Q-values are computed together with this one's, and those Q-values."""
        process, result = self.compiled.process, self.result
        length = max(SMALLEST_BLOCK, process.states // BLOCKS + 1)
        first = state - state % length
        if (first, step) not in self._blocks:
            if len(self._blocks) * process.choices * min(length / process.states, 1) > MOST_Q_VALUES_KEPT:
                self._blocks.clear()
            if result.stages is not None:  # spares the solver recomputing them
                later = Stage(step + 1, self.values_after(step), result.choice)
                result = replace(result, stages=lambda: iter([later]))
            states = np.arange(first, min(first + length, self.size(step)))
            self._blocks[first, step] = solvers.choices(process, self.compiled.objective, result, states, step)
        return first, self._blocks[first, step]

    def labels(self, stage: Stage, states: np.ndarray | slice) -> np.ndarray:
        """The label numbers of the actions in some states; ENDED wherever there is no action."""
        choice = stage.choice[states]
        labels = self.compiled.label[self.compiled.process.graph.first_row[states] + np.maximum(choice, 0)]
        labels[(choice < 0) | (stage.time == self.compiled.objective.horizon)] = ENDED
        return labels

    def rows(self, stage: Stage, first: int = 0, count: int | None = None) -> Rows:
        """A run of a stage's rows. Those that a partial policy leaves without a value are dropped."""
        rows = self.all_rows(stage, first, count)
        return rows.take(~np.isnan(rows.values)) if self.policy_name and np.isnan(rows.values).any() else rows

    def all_rows(self, stage: Stage, first: int = 0, count: int | None = None) -> Rows:
        size = self.size(stage.time)
        return self.run_of(stage, slice(first, size if count is None else min(first + count, size)))

    def run_of(self, stage: Stage, run: slice) -> Rows:
        states, labels = np.arange(run.start, run.stop), self.labels(stage, run)
        if self.is_random:
            labels = self.lotteries.relabel(labels, states, stage.time)
        return Rows(states, np.full(len(labels), stage.time), labels, stage.values[run])

    def batches(self) -> Iterator[Rows]:
        """Every row. Times ascend, unless there are too many rows to keep: then they descend, as they are computed."""
        held: list[Rows] = []
        count = 0
        for stage in map(self.stage, self.steps) if self._keeps_stages else self.backward():
            for first in range(0, self.size(stage.time), ROWS_IN_A_BATCH):
                held.append(self.rows(stage, first, ROWS_IN_A_BATCH))
                count += len(held[-1].states)
                if count >= ROWS_IN_A_BATCH or not self._keeps_stages:
                    yield Rows.joined(held)
                    held, count = [], 0
        if held:
            yield Rows.joined(held)

    def codes(self, rows: Rows, position: int) -> np.ndarray:
        """The rows' codes for one of `variables`."""
        if position == len(self.compiled.states.variables):
            return rows.steps + self.compiled.first_time
        return self.compiled.states.codes(position, rows.states)

    def why_infinite(self) -> str | None:
        """Why the value is infinite at a start, or else at the first state where it is."""
        values, describe = self.result.values[self.opening], self.compiled.states.describe
        starts = self.compiled.process.start.states
        infinite = starts[np.isinf(values[starts])]
        infinite = infinite if len(infinite) else np.flatnonzero(np.isinf(values))
        if not len(infinite) or not (why := self.result.why_infinite(state := int(infinite[0]))):
            return None
        place, objective = describe(why.state), self.compiled.objective
        gains = values[state] * objective.sign > 0
        if why.cause == "infinite reward":
            cause = f"the run {'can' if gains else 'may'} meet a {objective.unit} of {values[state]} at {place}"
        elif why.cause == "dead end":
            cause = f"the run may never reach the goal: it can be stuck at the dead end {place}"
        elif gains and self.result.choice[state] < 0:
            cause = f"the loop through {place} can be repeated at will before the goal, so no policy attains this bound"
        else:
            cause = f"the run can go round the loop through {place} for ever, and its {objective.unit} has no limit"
        return f"the value at {describe(state)} is {values[state]} because {cause}"

    @property
    def _keeps_stages(self) -> bool:
        return len(self.steps) == 1 or self.row_count <= MOST_ROWS_KEPT

    @cached_property
    def _stages(self) -> dict[int, Stage]:
        require_memory(12 * self.row_count, "keeping the policy for every time", "write it to a file instead")
        return {stage.time: Stage(stage.time, stage.values.copy(), stage.choice.copy()) for stage in self.backward()}
