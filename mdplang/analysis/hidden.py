"""Solves a model with hidden state, and holds the answer."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from numbers import Real

from mdplang.analysis.solving import check_settings
from mdplang.arrays import ENDED
from mdplang.arrays.hidden import HiddenModel
from mdplang.solvers.beliefs.solving import Found, solve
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
    check_settings(settings)
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise UsageError(f"the seconds must be a positive number, not {seconds!r}")
    if settings.method != "auto" or settings.trace:
        raise UsageError(f"{'--trace' if settings.trace else '--method'} does not work with hidden state")
    if model.objective.discount == 1 and model.objective.horizon is None:
        raise UsageError("hidden state needs a discount below 1, or a horizon", hint="give --discount or --horizon")
    return HiddenAnswer(model, solve(model, settings, time.monotonic() + (seconds or PATIENCE)), settings, seconds)
