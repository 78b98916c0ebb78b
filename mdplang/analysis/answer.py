"""A compiled model with a solver's result: what every report and analysis starts from.

A *step* counts decisions from the start, and is always 0 in a model with no horizon. The solution has a *row* for each
state that exists at each step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis.limits import Limit
from mdplang.analysis.lookup import Action, coordinates
from mdplang.analysis.lotteries import LotteryLabels
from mdplang.analysis.qvalues import QValues
from mdplang.arrays import ENDED, CompiledModel, Label, Policy, Variable
from mdplang.arrays.compiled import Steps
from mdplang.solvers.proofs.accuracy import widest
from mdplang.solvers.result import Result, Settings, Stages
from mdplang.support.native import require_memory

ROWS_IN_A_BATCH = 1 << 19
MOST_ROWS_KEPT = 1 << 25  # of all stages together; more are streamed, from the horizon back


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
    constraints: tuple[Limit, ...] = ()
    plans: tuple[float, ...] = ()  # the chances of a draw between policies at the start, which is the last variable
    _actions: dict[int, Action] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """The result's functions hold a solver at work, which no pickle can. In a copy they solve again, if called.

        The bias belongs to this very policy, so its function, which holds only arrays, is kept.
        """
        assert self.solve_again is not None
        again, result = _SolvedAgain(self.solve_again), replace(self.result)
        for name, value in vars(result).items():
            if callable(value) and name != "find_bias":
                setattr(result, name, partial(again, name))
        rest = self.settings, self.verdict, self.notes, self.solve_again, self.constraints, self.plans
        return Answer, (self.compiled, result, *rest)

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The state variables and, last, the time if there is a horizon."""
        return coordinates(self.compiled)

    @cached_property
    def policy(self) -> Policy:
        """For every time at once. The solver keeps only the first time of an optimal one."""
        if self.result.policy is not None:
            return self.result.policy
        compiled, horizon = self.compiled, self.compiled.objective.horizon or 0
        if compiled.timed and horizon == 0:  # each state has the one choice that ends the run
            return Policy.deterministic(np.zeros(compiled.node_count))
        if self.result.stages is None or compiled.timed:
            steps = range(horizon + 1 if compiled.timed else 1)
            return Policy.deterministic(self._counted(steps)[1])
        require_memory(4 * len(self.steps) * compiled.node_count, "the policy for every time")
        choice = np.zeros((len(self.steps), compiled.node_count), np.int32)
        for step in reversed(self.steps):
            states, choices = self._counted(range(step, step + 1))
            choice[step, states] = choices
        return Policy(choice)

    def _counted(self, steps: range) -> tuple[np.ndarray, np.ndarray]:
        states, each = self.compiled.listed(steps)
        return states, self.compiled.counted(states, np.asarray(self.stages(steps, keep=False).choice), each)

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
        states = self.compiled.start.states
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
        if self.result.error is not None:
            return self.result.error
        values, lower, upper = self.result.values, self.result.lower, self.result.upper
        with np.errstate(invalid="ignore"):
            return max(widest(values, upper), widest(lower, values))

    @property
    def steps(self) -> range:
        """Those at which a decision is made; or just the start, if none is."""
        return range(self.compiled.objective.horizon or 1)

    @cached_property
    def row_count(self) -> int:
        return self.compiled.count(self.steps)

    def is_within(self, most_steps: int, most_rows: int) -> bool:
        """Whether looking at every step means computing no more than so many steps and rows."""
        if len(self.steps) == 1 or self.result.holds_stages:
            return True
        return len(self.steps) <= most_steps and self.row_count <= most_rows

    def stages(self, steps: range, keep: bool = True) -> Stages:
        """The values and choices of `compiled.listed(steps)`. With `keep`, it is quick to ask again."""
        if self.result.stages is None or steps == range(1):
            return Stages(self.result.values, self.result.choice)
        return self.result.stages(steps, keep)

    def at(self, states: np.ndarray, step: int = 0) -> Stages:
        """The values and choices of some states that exist at a step."""
        step = 0 if self.result.stages is None else step
        positions = self.compiled.positions(states, step)
        return Stages(*(column[positions] for column in self.stages(range(step, step + 1))))

    def choices(self, states: np.ndarray, step: int = 0) -> np.ndarray:
        """The likeliest choice in each of some states, counted from 0 within the state."""
        return self.compiled.counted(states, self.at(states, step).choice, step)

    def value(self, state: int, step: int = 0) -> float:
        return float(self.at(np.array([state]), step).values[0]) + 0.0

    def action(self, state: int, step: int = 0) -> Action | None:
        """The likeliest. None where the run has ended, and where no policy attains the value."""
        states = np.array([state])
        return self.named(int(self.compiled.labels_of(states, self.at(states, step).choice, step)[0]))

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

    def plan_chances(self, states: np.ndarray) -> np.ndarray:
        """For each state, the chance that the start draws its plan."""
        return np.take(self.plans, self.compiled.states.codes(-1, states) - 1)

    def label(self, number: int) -> Label:
        """An action of the model or, numbered after those, a lottery of the policy."""
        return self.compiled.labels[number] if number < len(self.compiled.labels) else self.lotteries.label(number)

    def named(self, label: int) -> Action | None:
        if label != ENDED and label not in self._actions:
            self._actions[label] = Action.of(self.label(label))
        return self._actions.get(label)

    def options(self, state: int, step: int = 0) -> list[Option]:
        """A state's actions in the order declared, with their Q-values. There are none where the run has ended."""
        states = np.array([state])
        if self.compiled.ends(states, step)[0]:
            return []
        actions = map(self.named, self.compiled.offered(states, step)[0].tolist())
        values, best = self.q_values.of(state, step)
        return [
            Option(action, value + 0.0, is_best)
            for action, value, is_best in zip(actions, values.tolist(), best.tolist(), strict=True)
            if action is not None
        ]

    @cached_property
    def q_values(self) -> QValues:
        return QValues(self.compiled, self.result)

    def labels(self, states: np.ndarray, choices: np.ndarray, steps: Steps) -> np.ndarray:
        """The label numbers of the policy's choices; ENDED wherever there is no action."""
        labels = self.compiled.labels_of(states, choices, steps)
        return self.lotteries.relabel(labels, states, steps) if self.is_random else labels

    def rows(self, steps: range, keep: bool = True) -> Rows:
        """The rows of some steps. Those that a partial policy leaves without a value are dropped."""
        return self._with_values(self.all_rows(steps, keep))

    def first_rows(self, count: int) -> Rows:
        """Those of the first states, in a model with no horizon."""
        states, steps = np.arange(count), np.broadcast_to(0, count)
        values, choice = self.at(states)
        return self._with_values(Rows(states, steps, self.labels(states, choice, steps), values))

    def all_rows(self, steps: range, keep: bool = True) -> Rows:
        parts = list(self._in_parts(steps, keep))
        return parts[0] if len(parts) == 1 else Rows.joined(parts)

    def batches(self) -> Iterator[Rows]:
        """Every row. Times ascend, unless there are too many rows to keep: then they descend, as they are computed."""
        descending = (range(step, step + 1) for step in reversed(self.steps))
        for steps in self.periods() if self._keeps_stages else descending:
            yield from map(self._with_values, self._in_parts(steps))

    def periods(self) -> list[range]:
        """The steps, in runs that have about a batch of rows each."""
        length = max(ROWS_IN_A_BATCH * len(self.steps) // self.row_count, 1)
        return [self.steps[first : first + length] for first in self.steps[::length]]

    def _in_parts(self, steps: range, keep: bool = True) -> Iterator[Rows]:
        states, each = self.compiled.listed(steps)
        values, choice = self.stages(steps, keep and self._keeps_stages)
        for first in range(0, max(len(states), 1), ROWS_IN_A_BATCH):
            part = slice(first, first + ROWS_IN_A_BATCH)
            yield Rows(states[part], each[part], self.labels(states[part], choice[part], each[part]), values[part])

    def _with_values(self, rows: Rows) -> Rows:
        return rows.take(~np.isnan(rows.values)) if self.policy_name and np.isnan(rows.values).any() else rows

    @property
    def _keeps_stages(self) -> bool:
        return self.is_within(MOST_ROWS_KEPT, MOST_ROWS_KEPT)

    def codes(self, rows: Rows, position: int) -> np.ndarray:
        """The rows' codes for one of `variables`."""
        if position == len(self.compiled.states.variables):
            return rows.steps + self.compiled.first_time
        return self.compiled.states.codes(position, rows.states)

    def why_infinite(self) -> str | None:
        """Why the value is infinite at a start, or else at the first state where it is."""
        if not isinstance(self.result.values, np.ndarray):  # too many to look at, and there is no graph to tell
            return None
        values, describe = self.result.values, self.compiled.describe_node
        starts = self.compiled.start.states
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
