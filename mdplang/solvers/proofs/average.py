"""The long-run average reward, or gain: the limit of (r_1 + ... + r_n) / n.
Where choices have durations, their sum takes the place of n.

A run stays in some end component at last, and all states of one have the same best gain (`gains`). So the value is the
greatest expected gain of the component where the run stays: a total reward, once each component is collapsed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.gains import Gains, Widths, component_gains, gains, to_rounding
from mdplang.solvers.proofs.graphs import EndComponents, GraphAnalysis
from mdplang.solvers.proofs.infinities import avoiding_ruin, explainer, settle
from mdplang.solvers.proofs.ratios import gains_per_time
from mdplang.solvers.proofs.reduction import Collapse, Settled, solve_open
from mdplang.solvers.proofs.total import Solved


def average(process: Process, target: Target, search: Search) -> Solved:
    analysis = GraphAnalysis(process, search.threads)
    settled = settle(analysis, avoiding_ruin(analysis), analysis.nodes(), analysis.first_choices())

    def widths(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        if target.epsilon is not None:
            return np.full(len(lower), target.epsilon / 4)
        return target.tolerance / 4 * np.maximum(lower, -upper).clip(0)

    never_ends = settled.rows.all() and settled.open.all() and not StoredOperator(process, 1, 1).can_end
    returns = never_ends and _is_chain_that_returns(analysis)
    components = None if returns else analysis.end_components(settled.open_rows(analysis))
    if components is None or (never_ends and components.number == 1):  # every run ends up in the one loop
        found = _finder(process)(process, np.zeros(process.states, np.int32), 1, widths, search)
        lower, upper = np.full(process.states, found.lower[0]), np.full(process.states, found.upper[0])
        bounds = Bounds(lower / 2 + upper / 2, lower, upper, found.policy)
    else:
        bounds = _bounds(analysis, settled, components, widths, target, search)
        if target.knowing(settled.values).aim(bounds) > 1 and components.number > 1 and not search.budget.exhausted:
            bounds = _bounds(analysis, settled, components, to_rounding, Target(target.start), search)  # gains cancel
    return Solved(bounds, explainer(analysis, settled.values, lambda value: ()))


def _is_chain_that_returns(analysis: GraphAnalysis) -> bool:
    """A chain whose states all lead to the first has one end component. This shows it sooner than a search for them."""
    process, first = analysis.process, analysis.nodes()
    first[0] = True
    return process.choices == process.states and bool(analysis.reach(first, analysis.rows()).nodes[: process.end].all())


def _finder(process: Process) -> Callable[[Process, np.ndarray, int, Widths, Search], Gains]:
    return gains if process.duration is None else gains_per_time


def _bounds(
    analysis: GraphAnalysis, settled: Settled, components: EndComponents, widths: Widths, target: Target, search: Search
) -> Bounds:
    process, states = analysis.process, analysis.process.states
    nothing = np.zeros(process.choices)
    if components.number == 0:
        policy = np.where(settled.open, analysis.first(settled.rows, settled.policy), settled.policy)
        return Bounds(np.zeros(states), np.zeros(states), np.zeros(states), policy).overlaid(settled.values)
    found = component_gains(analysis, process.reward, components, widths, search, _finder(process))
    label = components.label[:states]
    target = replace(target, tolerance=target.tolerance / 4, epsilon=target.epsilon and target.epsilon / 4)

    def choosing(gain: np.ndarray) -> Bounds:
        collapse = Collapse(components, np.where(label >= 0, gain[label], -math.inf), found.policy)
        return solve_open(analysis, nothing, settled, target, search, collapse=collapse)

    low = choosing(found.lower)
    high = low if np.array_equal(found.lower, found.upper) else choosing(found.upper)
    return Bounds(np.clip(low.values / 2 + high.values / 2, low.lower, high.upper), low.lower, high.upper, low.policy)
