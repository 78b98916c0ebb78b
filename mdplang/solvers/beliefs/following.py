"""The value of a given plan, with both bounds proved."""

from __future__ import annotations

import math
import time

import numpy as np

from mdplang.arrays import Objective
from mdplang.arrays.runs import owners
from mdplang.arrays.views import Views
from mdplang.solvers.beliefs.controllers import sweep_nodes
from mdplang.solvers.beliefs.solving import LONGEST_ROUND, Found, Stop, allowed_gap, controller_of
from mdplang.solvers.beliefs.vectors import Nodes
from mdplang.solvers.proofs import beliefs as proofs
from mdplang.solvers.result import Settings
from mdplang.support import progress


def evaluate(views: Views, plan: proofs.Plan, objective: Objective, settings: Settings, deadline: float) -> Found:
    """Fills in the plan's values. The upper bound is the lower bound of the same plan, with all signs changed."""
    steps, largest = proofs.steps_of(objective.discount, objective.horizon), float(np.abs(views.reward).max())
    view = owners(views.first_choice)[plan.choice]
    edges = plan.first_value, plan.first_successor, plan.value, plan.successor
    nodes = Nodes(np.array([len(view)]), view, plan.choice, np.full(len(view), -1), 0 * view, *edges)
    rounds, opposite = 0, views._replace(reward=-views.reward)
    stop: Stop | None = None
    while not stop:
        noise = proofs.allowance(views, float(np.abs(plan.value).max()) + largest)
        change = max(sweep_nodes(views, nodes, 0, noise, 10 * LONGEST_ROUND)[:2])
        lower = proofs.lower_bound(views, plan, steps)
        upper = -proofs.lower_bound(opposite, plan._replace(value=-plan.value), steps)
        rounds += 1
        progress.report(f"evaluating: the bounds are {upper - lower:.2g} apart")
        if upper - lower <= allowed_gap(settings, lower, upper, largest):
            break
        if not noise < change < math.inf:
            stop = "rounding"
        elif time.monotonic() > deadline:
            stop = "time"
        elif rounds == settings.max_iterations:
            stop = "iterations"
    return Found(lower, upper, controller_of(views, plan), stop, rounds, 0, views, plan)
