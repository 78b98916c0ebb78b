"""The best long-run average reward inside each end component.

For any potential h, a component's gain lies between the least and the greatest of its states' advantages r + Ph - h
(Odoni's bounds). A good h comes from the same component with a discount just under 1, which is indifferent to periods
and to policies with several recurrent classes. The advantages are rewards with the same gains, and far flatter, so the
step can be repeated on them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.transforms import jump, rewired
from mdplang.solvers.budget import Budget
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.discounted import Iterate
from mdplang.solvers.proofs.graphs import EndComponents, GraphAnalysis
from mdplang.solvers.proofs.reduction import leaders
from mdplang.solvers.proofs.rounding import EPSILON, TIE, largest_finite, overflow
from mdplang.solvers.search.stored import ComponentSolver

Widths = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from bounds on the gains, how wide each may be


class Gains(NamedTuple):
    lower: np.ndarray  # for each component
    upper: np.ndarray
    policy: np.ndarray  # for the members: stays inside, and gains at least `lower`
    potential: np.ndarray  # for each state
    advantages: np.ndarray  # of each choice that stays inside, against the potential, rounded up; else -inf


def component_gains(
    analysis: GraphAnalysis, reward: np.ndarray, components: EndComponents, widths: Widths, budget: Budget
) -> Gains:
    process, states = analysis.process, analysis.process.states
    label, inside = components.label[:states], components.rows[: process.choices]
    if inside.all():
        return gains(replace(process, reward=reward), label, components.number, widths, budget)
    outsiders, kept = np.flatnonzero(label < 0), np.flatnonzero(inside)
    owners = np.concatenate([analysis.chooser[kept], outsiders])
    # An outsider jumps into a component, where it settles along with the members.
    rows = np.concatenate([kept, jump(np.full(len(outsiders), np.argmax(label >= 0)))])
    rows = rows[np.argsort(owners, kind="stable")]
    first_choice = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=states))])
    confined = rewired(process, rows, first_choice, np.where(rows < 0, 0.0, reward[rows.clip(0)]))
    found = gains(confined, label, components.number, widths, budget)
    advantages = np.full(process.choices, -math.inf)
    advantages[kept] = found.advantages[rows >= 0]
    return found._replace(policy=rows[found.policy].clip(0).astype(np.uint32), advantages=advantages)


def gains(process: Process, label: np.ndarray, count: int, widths: Widths, budget: Budget) -> Gains:
    """For a process in which no state leads to one with another label. States labelled -1 do not count."""
    solver, exact = ComponentSolver(process, 1 - 1e-7, budget), StoredOperator(process, 1.0, budget.threads)
    analysis, states, first_choice = solver.analysis, process.states, process.graph.first_row[: process.states]
    anchor = leaders(label, count)[label]
    above, below, potential = process.reward, -process.reward, np.zeros(states)
    policy = analysis.first(above == np.maximum.reduceat(above, first_choice)[analysis.chooser], first_choice)
    best, idle, mixing = None, 0, count == 1 and not solver.small
    while True:
        lower, upper = np.full(count + 1, math.inf), np.full(count + 1, -math.inf)
        np.minimum.at(lower, label, -below[policy])
        np.maximum.at(upper, label, np.maximum.reduceat(above, first_choice))
        found = Gains(lower[:-1], upper[:-1], policy.copy(), potential, above)
        span, wanted = found.upper - found.lower, widths(found.lower, found.upper)
        if not np.isfinite(span).all():
            raise overflow()
        if np.all(span <= (0 if solver.small else wanted)):
            return found
        if best is None or np.any(span < 0.5 * (best.upper - best.lower)):
            best, idle = found, 0
        elif (idle := idle + 1) < 3:  # the discount may be hiding a distant gain
            solver.discount = 1 - max(1e-3 * (1 - solver.discount), 1e-14)
        if idle >= 3 or budget.exhausted:
            return best
        aim = 0.0 if solver.small else max(0.1 * wanted.min(), 1e-9 * span[span > wanted].min())
        middle = np.median(above[policy]) if count == 1 else ((found.lower + found.upper) / 2)[label][analysis.chooser]
        iterate = Iterate(solver, above - middle)
        iterate.policy = policy
        mixing = mixing and _mixes(iterate, widths, float(middle))
        if not mixing:
            solver.converge(iterate.reward, iterate.values, policy, 0.0, aim)
        step = exact.padded(iterate.values[:states] - iterate.values[anchor])
        above, below = exact.advantages(above, step), exact.advantages(below, -step)
        potential = potential + step[:states]
        ties = np.minimum(TIE * (np.abs(potential) + largest_finite(found.lower)), 0.05 * wanted[label])
        policy = analysis.first(above >= (-below[policy] - ties)[analysis.chooser], policy)


def _mixes(iterate: Iterate, widths: Widths, middle: float) -> bool:
    """Relative value iteration, for as long as it is quick."""

    def goal() -> float:
        lower, upper = np.array([[iterate.change.lowest], [iterate.change.highest]]) + middle
        return 0.2 * float(widths(lower, upper)[0])

    return iterate.mix(goal)


def to_rounding(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return 1e4 * EPSILON * np.maximum(lower, -upper).clip(0)
