"""What is optimised."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum
from typing import Literal


class Criterion(Enum):
    SUM = "sum"  # discounted, over a horizon, or total
    UNTIL = "until"
    PROBABILITY = "probability"
    AVERAGE = "average"


@dataclass(frozen=True)
class Threshold:
    """Turns the question into a yes or no: is `value <relation> bound` in every start state?"""

    relation: Literal["<", "<=", ">", ">="]
    bound: float


@dataclass(frozen=True)
class Objective:
    criterion: Criterion = Criterion.SUM
    maximize: bool = True
    unit: Literal["reward", "cost", "probability"] = "reward"
    discount: float = 1.0
    horizon: int | None = None
    goal: str | None = None  # as the user wrote it
    threshold: Threshold | None = None
    over_starts: Literal["min", "max"] | None = None  # makes one headline value of several start states
    track: str | None = None  # what is added up in place of the model's rewards; `unit` tells how it counts
    waits: Literal["races", "durations"] | None = None  # if steps take time: "races" if all of them are exponential
    discounting: str | None = None  # a discount that differs by step, in words. It is in the graph, so `discount` is 1
    logit: float = 0.0  # the scale of the shocks of `choice logit`, if there are any

    @property
    def is_discounted(self) -> bool:
        return self.discount < 1 or self.discounting is not None

    @property
    def pace(self) -> str:
        """What an average is taken over, in words."""
        return "per unit of time" if self.waits else "per step"

    @property
    def sign(self) -> float:
        """1 to maximize and -1 to minimize. Solvers always maximize, so values are multiplied by it in and out."""
        return 1.0 if self.maximize else -1.0

    @property
    def reward_sign(self) -> float:
        """The factor that turns a model's reward, in which a cost is negative, into what the solvers maximize."""
        return -self.sign if self.unit == "cost" else self.sign

    @property
    def missed_goal(self) -> float:
        """The solvers' value for a run that never reaches an `until` goal. Such a run has an infinite cost."""
        return -math.inf * self.reward_sign

    @property
    def amount(self) -> str:
        """The name of what is added up."""
        return self.track or self.unit

    @property
    def quantity(self) -> str:
        """What a value is, in words."""
        if self.criterion is Criterion.PROBABILITY:
            return "probability"
        if self.criterion is Criterion.AVERAGE:
            return f"average {self.amount} {self.pace}"
        return f"{'discounted' if self.is_discounted else 'total'} {self.amount}"

    def __str__(self) -> str:
        what = {
            Criterion.SUM: self.amount,
            Criterion.UNTIL: f"{self.amount} until {self.goal or 'the goal'}",
            Criterion.PROBABILITY: f"probability of {self.goal or 'the goal'}",
            Criterion.AVERAGE: f"average {self.amount}",
        }[self.criterion]
        discount = f", discount {self.discount:.15g}" if self.discount < 1 else ""
        if self.discounting:
            discount = f", discount {self.discounting}" + f" {self.pace}" * bool(self.waits)
        horizon = f", horizon {self.horizon}" if self.horizon is not None else ""
        logit = f", choice logit({self.logit:.15g})" if self.logit else ""
        return f"{'maximize' if self.maximize else 'minimize'} {what}{discount}{horizon}{logit}"
