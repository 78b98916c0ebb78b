"""A property as a plan: an expression, some of whose symbols stand for what an operator gives in each state.

An operator's operands are such expressions too. Paths have been taken apart, so only a few operators are left.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from mdplang.arrays import Criterion
from mdplang.ir.expressions import FALSE, Expr, symbol
from mdplang.ir.operations import REAL
from mdplang.ir.program import Check, Program
from mdplang.support.diagnostics import Span

Earnings = str | Expr
"""The name of one of `Program.structures`, or a condition: a step earns 1 where it holds."""


def numeral(text: str) -> Expr:
    """A number as it was written. It is a symbol, so that nothing folds it into a double."""
    return symbol(f"={text}", kind=REAL)


def numeral_value(name: Expr) -> Fraction | None:
    """None for any other symbol."""
    return Fraction(name.data[1:]) if name.data.startswith("=") else None


@dataclass(frozen=True)
class Reach:
    """The probability of getting to a `goal` state, and to no `missed` one before it."""

    goal: Expr
    missed: Expr
    maximize: bool
    roughly: bool = False  # all that matters is whether it is 0, or 1


@dataclass(frozen=True)
class Steps:
    """The mean of `final` after so many steps, plus what is earned on the way. With no earnings it is a probability,
    and a run ends early with 1 at a `goal` state, or with 0 at a `missed` one."""

    count: int
    final: Expr
    maximize: bool
    goal: Expr = FALSE
    missed: Expr = FALSE
    roughly: bool = False
    earnings: Earnings | None = None
    discount: float = 1.0


@dataclass(frozen=True)
class Earn:
    """A sum or an average of rewards, with no bound on the steps. A run ends at a `goal` state.

    A sum until the goal is infinite if the run may never get there, or may get to a `missed` state first.
    """

    criterion: Criterion
    earnings: Earnings
    maximize: bool
    goal: Expr = FALSE
    missed: Expr = FALSE
    discount: float = 1.0


@dataclass(frozen=True)
class Avoid:
    """Whether some path stays out of the `missed` states, for ever or until it gets to a `goal` state."""

    goal: Expr
    missed: Expr


@dataclass(frozen=True)
class Complement:
    """1 minus a probability. Unlike a subtraction, it still tells 0 and 1 from numbers that round to them."""

    probability: Expr


@dataclass(frozen=True)
class Roughly:
    """A probability that is 0 or 1, and 1/2 for any other."""

    probability: Expr


@dataclass(frozen=True)
class Decided:
    """A condition that the bounds must decide. If they could leave it open, 0 and 1 could not be told exactly."""

    condition: Expr


@dataclass(frozen=True)
class Guarded:
    """An expression that has faults in some states."""

    value: Expr
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class Filter:
    """PRISM's `filter`. With no `states` it is over those where a run starts."""

    operator: str
    value: Expr
    states: Expr | None
    span: Span


@dataclass(frozen=True, eq=False)
class Unfolded:
    """`reach`, while the total of a reward is below `turn`, or else once it no longer is.

    The `program` adds that total to the state. If it is needed, the value is known only where a run starts.
    """

    program: Program
    reach: Reach
    structure: str
    turn: int
    is_below: bool


class Concern(NamedTuple):
    """One objective of a `Multi`: the sum of `earnings`, or else the probability of an until, or of its negation."""

    maximize: bool
    bound: float | None  # what it must reach, unless its value is asked for
    first: int  # the steps that count
    last: int | None
    earnings: Earnings | None = None
    goal: Expr = FALSE
    missed: Expr = FALSE
    negated: bool = False


@dataclass(frozen=True)
class Multi:
    """Several objectives for one policy. It is a whole property, and never a part of one."""

    concerns: tuple[Concern, ...]


Operator = Reach | Steps | Earn | Avoid | Complement | Roughly | Decided | Guarded | Filter | Unfolded | Multi


class Plan(NamedTuple):
    result: Expr
    operators: Mapping[Expr, Operator]  # by the symbol that stands for each


class Property(NamedTuple):
    title: str | None
    span: Span
    plan: Callable[[], Plan]  # it is parsed only now, so a mistake in one property spoils no other

    @property
    def text(self) -> str:
        return " ".join(self.span.text.split())


class WrittenUpdate(NamedTuple):
    probability: Expr
    codes: Mapping[int, Expr]  # by the variable's position


class WrittenCommand(NamedTuple):
    guard: Expr
    updates: Sequence[WrittenUpdate]


class WrittenAction(NamedTuple):
    """One enabled command of each party runs."""

    label: str
    parties: Sequence[Sequence[WrittenCommand]]


class WrittenModel(NamedTuple):
    """A model whose probabilities and rewards are made of numerals, so that they can be computed in fractions."""

    actions: Sequence[WrittenAction]
    rewards: Callable[[str], Sequence[tuple[str | None, Expr]]]
    """A structure's amounts, each with the label that earns it, or with None if the state does."""


@dataclass(frozen=True)
class Properties:
    """What can be asked of a PRISM model, beyond its program's objective."""

    model: Callable[[], Program]  # with no question, so that all of it is explored
    written: Callable[[], WrittenModel | None]
    listed: Sequence[Property]  # in the properties file
    asked: Property | None = None
    is_planned: bool = False  # the one that is asked is more than an objective, so only its plan answers it
    has_budget: bool = False  # it is plain, with an upper bound on a reward, so its plan may need far fewer states
