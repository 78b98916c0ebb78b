"""Solves a model with hidden state, and holds the answer."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from mdplang.analysis.deadlines import check_seconds
from mdplang.analysis.solving import check_settings
from mdplang.arrays import ENDED
from mdplang.arrays.hidden import HiddenModel
from mdplang.arrays.views import Views, views_of
from mdplang.solvers.beliefs.following import evaluate
from mdplang.solvers.beliefs.solving import Found, solve
from mdplang.solvers.proofs.beliefs import Plan
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import LimitError, UsageError

PATIENCE = 60  # seconds, if the user names none


class Interrupted(LimitError):
    exit_status = 130


@dataclass(frozen=True)
class HiddenAnswer:
    model: HiddenModel
    found: Found
    settings: Settings
    seconds: float | None  # the time that was allowed, if the user named one
    policy_name: str | None = None  # that of the plan which was evaluated; None for the optimum

    @property
    def headline(self) -> tuple[float, float, float]:
        """What the policy is proved to earn, and the bounds on the optimum, in the objective's unit."""
        earned, ideal = (self.model.objective.sign * bound + 0.0 for bound in (self.found.lower, self.found.upper))
        return earned, min(earned, ideal), max(earned, ideal)

    @property
    def first_action(self) -> str | None:
        """None if it depends on what is seen at the start, or if there is no decision."""
        controller = self.found.controller
        labels = set(controller.label[controller.successor[: controller.first_edge[1]]].tolist())
        return str(self.model.labels[labels.pop()]) if len(labels) == 1 and ENDED not in labels else None

    def shortfall(self) -> LimitError | None:
        """Why the answer is not all that was asked for. A user who names a time accepts any gap."""
        stop = self.found.stop
        if stop == "interrupt":
            return Interrupted("interrupted before the bounds met")
        if stop is None or self.seconds is not None:
            return None
        reason = {
            "time": f"the bounds did not meet in {PATIENCE} s",
            "memory": "the memory ran out before the bounds met",
            "iterations": "the bounds did not meet within --max-iterations",
            "rounding": "rounding keeps the bounds further apart than the tolerance",
        }[stop]
        return LimitError(reason, hint="with hidden state they often cannot; --seconds S accepts the best found in S s")


def optimum(model: HiddenModel, settings: Settings, seconds: float | None) -> HiddenAnswer:
    deadline = _deadline(model, settings, seconds)
    return HiddenAnswer(model, solve(model, settings, deadline), settings, seconds)


def following(
    model: HiddenModel, plan_on: Callable[[Views], Plan], settings: Settings, seconds: float | None
) -> HiddenAnswer:
    deadline, views = _deadline(model, settings, seconds), views_of(model)
    return HiddenAnswer(model, evaluate(views, plan_on(views), model.objective, settings, deadline), settings, seconds)


def _deadline(model: HiddenModel, settings: Settings, seconds: float | None) -> float:
    """Also refuses what cannot be asked."""
    check_settings(settings)
    check_seconds(seconds, model.objective)
    if settings.method != "auto" or settings.trace:
        raise UsageError(f"{'--trace' if settings.trace else '--method'} does not work with hidden state")
    if model.objective.discount == 1 and model.objective.horizon is None:
        raise UsageError("hidden state needs a discount below 1, or a horizon", hint="give --discount or --horizon")
    return time.monotonic() + (seconds or PATIENCE)
