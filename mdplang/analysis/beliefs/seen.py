"""The model with everything seen, which gives the value of the information, and that of a rule with no memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from mdplang.analysis import solving
from mdplang.analysis.hidden import HiddenAnswer
from mdplang.analysis.lookup import State
from mdplang.arrays import CompiledModel
from mdplang.ir.observing import NOTHING, PREFIX
from mdplang.solvers.budget import time_limit
from mdplang.solvers.result import Settings

SECONDS = 2.0  # for the model with everything seen; after that, its bounds so far are used


class Bounded(NamedTuple):
    value: float
    lower: float
    upper: float


class Information(NamedTuple):
    all_seen: Bounded  # the optimum if nothing were hidden
    worth: Bounded  # how much better that is than the optimum


def information(answer: HiddenAnswer, seen: CompiledModel) -> Information | None:
    """None if no bounds were found in the time."""
    with time_limit(SECONDS):
        headline = solving.optimum(seen, Settings(tolerance=1e-9, threads=answer.settings.threads)).headline
    if headline is None or not np.isfinite(headline).all():
        return None
    least, most = sorted(seen.objective.sign * bound for bound in headline[1:])
    lower = max(math.nextafter(least - answer.found.upper, -math.inf), 0.0)
    upper = 0.0 if most == answer.found.lower else math.nextafter(most - answer.found.lower, math.inf)
    return Information(Bounded(*headline), Bounded((lower + upper) / 2, lower, upper))


def blindfolded(function: Callable[[State], Any], hidden: frozenset[str]) -> Callable[[State], Any]:
    """Shows a function only the variables that are seen, and what the last step observed: None for what it did not."""

    @wraps(function)
    def policy(state: State) -> Any:
        seen = {name: state[name] for name in state if name not in hidden}
        for name in [name for name in seen if name.startswith(PREFIX)]:
            seen[name.removeprefix(PREFIX)] = None if (value := seen.pop(name)) == NOTHING else value
        return function(State(seen))

    return policy
