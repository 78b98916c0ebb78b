"""The long-run average reward, or gain: the limit of (r_1 + ... + r_n) / n.
Where choices have durations, their sum takes the place of n.

A run stays in some end component at last, and all states of one have the same best gain (`gains`). So the value is the
greatest expected gain of the component where the run stays: a total reward, once each component is collapsed.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.gains import Widths, component_gains, gains, to_rounding
from mdplang.solvers.proofs.graphs import EndComponents, GraphAnalysis
from mdplang.solvers.proofs.infinities import avoiding_ruin, explainer, settle
from mdplang.solvers.proofs.ratios import gains_per_time
from mdplang.solvers.proofs.reduction import Collapse, Settled, solve_open
from mdplang.solvers.proofs.total import Solved


def average(process: Process, target: Target, search: Search) -> Solved:
    analysis = GraphAnalysis(process, search.threads)
    settled = settle(analysis, avoiding_ruin(analysis), analysis.nodes(), analysis.first_choices())
    components = analysis.end_components(settled.open_rows(analysis))

    def widths(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        if target.epsilon is not None:
            return np.full(len(lower), target.epsilon / 4)
        return target.tolerance / 4 * np.maximum(lower, -upper).clip(0)

    bounds = _bounds(analysis, settled, components, widths, target, search)
    if target.knowing(settled.values).aim(bounds) > 1 and components.number > 1 and not search.budget.exhausted:
        bounds = _bounds(analysis, settled, components, to_rounding, Target(target.start), search)  # gains cancel
    return Solved(bounds, explainer(analysis, settled.values, lambda value: ()))


def _bounds(
    analysis: GraphAnalysis, settled: Settled, components: EndComponents, widths: Widths, target: Target, search: Search
) -> Bounds:
    process, states = analysis.process, analysis.process.states
    nothing, find = np.zeros(process.choices), gains if process.duration is None else gains_per_time
    if components.number == 0:
        policy = np.where(settled.open, analysis.first(settled.rows, settled.policy), settled.policy)
        return Bounds(np.zeros(states), np.zeros(states), np.zeros(states), policy).overlaid(settled.values)
    if (
        components.number == 1
        and settled.rows.all()
        and settled.open.all()
        and not StoredOperator(process, 1, 1).can_end
    ):
        found = find(process, np.zeros(states, np.int32), 1, widths, search)  # every run ends up in the one loop
        lower, upper = np.full(states, found.lower[0]), np.full(states, found.upper[0])
        return Bounds(lower / 2 + upper / 2, lower, upper, found.policy)
    found = component_gains(analysis, process.reward, components, widths, search, find)
    label = components.label[:states]
    target = replace(target, tolerance=target.tolerance / 4, epsilon=target.epsilon and target.epsilon / 4)

    def choosing(gain: np.ndarray) -> Bounds:
        collapse = Collapse(components, np.where(label >= 0, gain[label], -math.inf), found.policy)
        return solve_open(analysis, nothing, settled, target, search, collapse=collapse)

    low = choosing(found.lower)
    high = low if np.array_equal(found.lower, found.upper) else choosing(found.upper)
    return Bounds(np.clip(low.values / 2 + high.values / 2, low.lower, high.upper), low.lower, high.upper, low.policy)
