"""The long-run average reward: each end component's gain, and then the best way to choose among them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.accuracy import Bounds, Target
from mdplang.solvers.effort import Effort
from mdplang.solvers.gains import Widths, gains, loop_gains, to_rounding
from mdplang.solvers.graphs import Links, Loops
from mdplang.solvers.infinities import avoiding_ruin, explainer, settle
from mdplang.solvers.reduction import Merge, Settled, solve_open
from mdplang.solvers.sweeps import Sweeper
from mdplang.solvers.total import Solved


def average(process: Process, target: Target, effort: Effort) -> Solved:
    links = Links(process, effort.threads)
    settled = settle(links, avoiding_ruin(links), links.nodes(), links.first_choices())
    loops = links.loops(settled.open_rows(links))

    def widths(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        if target.epsilon is not None:
            return np.full(len(lower), target.epsilon / 4)
        return target.tolerance / 4 * np.maximum(lower, -upper).clip(0)

    bounds = _bounds(links, settled, loops, widths, target, effort)
    if target.knowing(settled.values).aim(bounds) > 1 and loops.number > 1 and not effort.exhausted:
        bounds = _bounds(links, settled, loops, to_rounding, Target(target.start), effort)  # gains cancel
    return Solved(bounds, explainer(links, settled.values, lambda value: ()))


def _bounds(links: Links, settled: Settled, loops: Loops, widths: Widths, target: Target, effort: Effort) -> Bounds:
    process, states = links.process, links.process.states
    nothing = np.zeros(process.choices)
    if loops.number == 0:
        policy = np.where(settled.open, links.first(settled.rows, settled.policy), settled.policy)
        return Bounds(np.zeros(states), np.zeros(states), np.zeros(states), policy).overlaid(settled.values)
    if loops.number == 1 and settled.rows.all() and settled.open.all() and not Sweeper(process, 1, 1).survey.ends:
        found = gains(process, np.zeros(states, np.int32), 1, widths, effort)  # every run ends up in the one loop
        lower, upper = np.full(states, found.lower[0]), np.full(states, found.upper[0])
        return Bounds(lower / 2 + upper / 2, lower, upper, found.policy)
    found = loop_gains(links, process.reward, loops, widths, effort)
    label = loops.label[:states]
    target = replace(target, tolerance=target.tolerance / 4, epsilon=target.epsilon and target.epsilon / 4)

    def choosing(gain: np.ndarray) -> Bounds:
        merge = Merge(loops, np.where(label >= 0, gain[label], -math.inf), found.policy)
        return solve_open(links, nothing, settled, target, effort, merge=merge)

    low = choosing(found.lower)
    high = low if np.array_equal(found.lower, found.upper) else choosing(found.upper)
    return Bounds(np.clip(low.values / 2 + high.values / 2, low.lower, high.upper), low.lower, high.upper, low.policy)
