"""A model as data flow. There are no statements: lists are scalars, functions are inlined, branches are `select`s.

In a state, the program's `checks` are tested, then its `endings` in order. If none holds, each action whose guards pass
is a choice: its step runs, then the `transition`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from mdplang.arrays import OWN_REWARD, Label, Objective, Variable, show_value
from mdplang.arrays.explored import DURATION, FADING
from mdplang.ir.expressions import FALSE, TRUE, Expr, constant, substitute, symbol
from mdplang.ir.interpreter import evaluate
from mdplang.ir.operations import BOOL
from mdplang.support.diagnostics import Error, ModelError, ModelWarning, Span

STOPPED = symbol("stopped?", kind=BOOL)
"""For the transition: whether the action's step stopped."""


def now(variable: Variable) -> Expr:
    """The variable's code, an INT, in the state where the action is chosen."""
    return symbol(variable.title, variable.low, variable.high)


def after_action(variable: Variable) -> Expr:
    """For the transition: the variable's code as the action's step left it."""
    return symbol(variable.title + "'", variable.low, variable.high)


@dataclass(frozen=True)
class Scalar:
    """A value for people to read. With `names`, the expression is a position there: this is how strings are shown."""

    expr: Expr
    names: Sequence[Any] | None = field(default=None, compare=False)


Shown = Scalar | tuple["Shown", ...]
"""A scalar or a list."""


def scalars(shown: Shown) -> list[Scalar]:
    return [shown] if isinstance(shown, Scalar) else [scalar for item in shown for scalar in scalars(item)]


def substituted(shown: Shown, replacements: dict[Expr, Expr]) -> Any:
    if isinstance(shown, tuple):
        return tuple(substituted(item, replacements) for item in shown)
    return Scalar(substitute([shown.expr], replacements)[0], shown.names)


def python_value(shown: Shown, inputs: Mapping[Expr, Any]) -> Any:
    if isinstance(shown, tuple):
        return [python_value(item, inputs) for item in shown]
    value = evaluate(shown.expr, inputs)
    return value if shown.names is None else shown.names[value]


@dataclass(frozen=True)
class Check:
    """A fault, where `fails` is true; that includes the branches taken to get here.

    `{0}`, `{1}` in the message stand for `values`. A message with no values is taken as it is.
    """

    fails: Expr
    span: Span | None
    message: str
    values: tuple[Shown, ...] = ()
    hint: str | None = None
    kind: type[Error] = ModelError

    def error(self, inputs: Mapping[Expr, Any], notes: Sequence[str] = ()) -> Error:
        message = self.message
        for position, value in enumerate(self.values):
            message = message.replace(f"{{{position}}}", show_value(python_value(value, inputs)))
        return self.kind(message, self.span, self.hint, notes)


@dataclass(frozen=True)
class Guard:
    """The checks are tested first."""

    holds: Expr = TRUE
    checks: tuple[Check, ...] = ()

    def substituted(self, known: dict[Expr, Expr]) -> Guard:
        """Its checks are then only for testing: they no longer have values to show."""
        checks = tuple(replace(check, fails=substitute([check.fails], known)[0], values=()) for check in self.checks)
        return Guard(substitute([self.holds], known)[0], checks)


@dataclass(frozen=True)
class Draw:
    """`index` takes each value below `count`, with probability `weight`. Those of weight 0 never happen.

    Every distribution has this form, its value being an expression of the index. `count` reads earlier draws, and
    `weight` this one too. The weights sum to 1 but for rounding, wherever no check fails.
    """

    index: Expr
    count: Expr
    weight: Expr
    span: Span | None = None


@dataclass(frozen=True)
class Drawn:
    """What to tell people about a draw that was made, `when` that is true."""

    when: Expr
    name: str
    value: Shown


@dataclass(frozen=True)
class Observed:
    """What the policy gets to see, `when` that is true."""

    when: Expr
    name: str
    value: Shown
    span: Span


@dataclass(frozen=True)
class Step:
    next: tuple[Expr, ...] = ()  # each variable's code, within its range wherever no check fails
    draws: tuple[Draw, ...] = ()
    checks: tuple[Check, ...] = ()  # in the order of the source
    rewards: tuple[Expr, ...] = ()  # REAL terms that add up; a cost is negative
    tracks: tuple[tuple[str, Expr], ...] = ()  # REAL terms of named measures
    stop: Expr = FALSE
    drawn: tuple[Drawn, ...] = ()
    observed: tuple[Observed, ...] = ()  # `observing` turns these into variables


@dataclass(frozen=True)
class Parameter:
    """`index` takes each value below `count` that passes `guard`. Both may read the state and earlier parameters."""

    index: Expr
    count: Expr
    guard: Guard = Guard()


@dataclass(frozen=True)
class Condition:
    """What to tell people about an action that is not available: its guard as written, and the values that it reads."""

    text: str
    values: tuple[tuple[str, Shown], ...]


@dataclass(frozen=True)
class Action:
    name: str
    step: Step
    span: Span | None = None
    guard: Guard = Guard()  # tested before the parameters; it also holds the checks of the first one's count
    parameters: tuple[Parameter, ...] = ()
    arguments: tuple[Shown, ...] = ()  # of the label
    fallback: bool = False  # available only where no earlier action is
    condition: Condition | None = None
    argument_names: tuple[str, ...] = ()  # if the model gives them names

    def label(self, arguments: tuple[Any, ...]) -> Label:
        """An action with no name stands for many, and its one argument names each."""
        return Label(self.name, arguments) if self.name or not arguments else Label(*arguments)


@dataclass(frozen=True)
class Ending:
    """Where the guard holds the run ends, and the step's rewards are the state's value. It has no `next`."""

    guard: Guard
    step: Step = Step()
    goal: bool = False
    span: Span | None = None
    missed: bool = False  # like a goal it belongs to the question, but the run has failed


@dataclass(frozen=True)
class RuleCase:
    when: Expr
    action: str
    arguments: tuple[Shown, ...] = ()
    arm: int = 0  # its position in a distribution over actions
    probability: Expr = field(default_factory=lambda: constant(1.0))


@dataclass(frozen=True)
class Rule:
    """A named policy. In each arm, the first case that holds gives an action and its probability."""

    cases: tuple[RuleCase, ...]
    checks: tuple[Check, ...] = ()
    span: Span | None = None

    @property
    def arms(self) -> list[list[RuleCase]]:
        """The cases of each arm. A rule that never chooses at random has one."""
        arms: list[list[RuleCase]] = [[] for _ in range(1 + max((case.arm for case in self.cases), default=0))]
        for case in self.cases:
            arms[case.arm].append(case)
        return arms


class Vocabulary(Protocol):
    """What it takes to write a `policy` line for a model."""

    def quantities(self) -> Iterator[tuple[str, Shown]]:
        """Expressions of the state that never fail, each with its text."""

    def spell(self, value: Any) -> str: ...

    def unused(self, name: str) -> str:
        """This name, or one like it that the model does not declare."""

    def rule(self, line: str) -> Rule:
        """Reads a `policy` line as if it stood in the model."""


@dataclass(frozen=True)
class Constraint:
    """A limit on a track's measure from the start."""

    track: str
    is_upper: bool
    limit: float
    span: Span | None = None

    @property
    def sign(self) -> float:
        """Turns the track into an amount of which more is better."""
        return -1.0 if self.is_upper else 1.0


@dataclass(frozen=True)
class Doubts:
    """The warnings to give if exploring never meets an action, the goal, or a reward."""

    actions: Mapping[str, ModelWarning]
    earnings: Sequence[tuple[Expr, ModelWarning]]  # a line of reward counts only where its condition holds
    goal: ModelWarning | None = None
    reward: ModelWarning | None = None


@dataclass(frozen=True)
class Program:
    variables: tuple[Variable, ...]
    start: Action
    """Reads no state. Each value of its parameters gives one start state; with none, its draws give a random start."""
    actions: tuple[Action, ...]
    objective: Objective
    transition: Step | None = None
    """Follows every action, even one that stopped. It reads `now`, `after_action` and `STOPPED`, and its `stop` is the
    last word. Rewards of every step belong here."""
    checks: tuple[Check, ...] = ()
    endings: tuple[Ending, ...] = ()
    final: Step | None = None  # its rewards are the value, at the horizon, of a state where no ending holds
    time: Variable | None = None
    """With a horizon: its range runs from the start's time to the horizon, and `now(time)` reads it. The objective's
    horizon is the difference. It is not among the variables; the compiler adds it if it is read."""
    policies: Mapping[str, Rule] = field(default_factory=dict)
    vocabulary: Vocabulary | None = field(default=None, compare=False)  # if its language has `policy` lines
    constraints: tuple[Constraint, ...] = ()
    evers: Mapping[str, Expr] = field(default_factory=dict)
    """Tracks that mark the states where a condition holds. A run counts 1 if it has any mark, with no discount."""
    remembered: tuple[str, ...] = ()  # those of the `evers` that mark only a run's first such state
    warnings: tuple[ModelWarning, ...] = field(default=(), compare=False)  # those that need no exploring
    doubts: Doubts | None = field(default=None, compare=False)
    random_start: bool = False
    all_states: bool = False  # solve every state that the `checks` allow, whether or not the start can reach it
    uniform_choice: bool = False  # a Markov chain: a state's choices are equally likely, and nobody decides
    parameters: Mapping[str, Any] = field(default_factory=dict)  # each `param` and its value, for reports
    description: str = ""
    data_files: tuple[str, ...] = ()  # those that `csv()` read, as the model names them
    unasked: Error | None = None  # if no objective was given: the model can be explored, and solving raises this
    reward_name: str = OWN_REWARD  # what the steps' rewards stand for: the model's own, a track or a structure
    structures: Mapping[str, Callable[[], tuple[Action, ...]]] = field(default_factory=dict)
    """PRISM's reward structures. Each gives the actions with its rewards, and is translated only when asked for."""
    properties: Any = None  # for a PRISM model: its `Properties`, whose plans are made of programs
    hidden: frozenset[str] = frozenset()  # the names of the variables that a policy does not see
    unreduced: Program | None = None  # if steps take time or the discount varies: what `waiting.reduced` was given

    @property
    def reward_weight(self) -> float:
        """The factor that turns the reward called `reward_name` into the objective's unit."""
        return -1.0 if self.reward_name == OWN_REWARD and self.objective.unit == "cost" else 1.0

    @property
    def tracks(self) -> list[str]:
        """Those that the model names."""
        return [name for name in self.all_tracks if name not in (DURATION, FADING)]

    @property
    def all_tracks(self) -> list[str]:
        return list(dict.fromkeys(name for step in self.steps() for name, _ in step.tracks))

    @property
    def transition_step(self) -> Step:
        """The transition, or else one that changes nothing."""
        return self.transition or Step(tuple(map(after_action, self.variables)), stop=STOPPED)

    def steps(self) -> Iterator[Step]:
        """The steps that can earn a reward: all but the start's."""
        yield from (part.step for part in self.actions)
        yield from filter(None, [self.transition, *(ending.step for ending in self.endings), self.final])

    def with_steps(self, change: Callable[[Step], Step]) -> Program:
        """The program with a change to each of its `steps`, in that order."""
        return replace(
            self,
            actions=tuple(replace(action, step=change(action.step)) for action in self.actions),
            transition=self.transition and change(self.transition),
            endings=tuple(replace(ending, step=change(ending.step)) for ending in self.endings),
            final=self.final and change(self.final),
        )
