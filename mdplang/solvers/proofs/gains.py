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
from functools import partial
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.runs import bounds_of
from mdplang.arrays.transforms import jump, rewired
from mdplang.solvers.budget import Stall
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.contraction import Iterate
from mdplang.solvers.proofs.graphs import EndComponents, GraphAnalysis
from mdplang.solvers.proofs.reduction import greatest_by_label, leaders
from mdplang.solvers.proofs.rounding import EPSILON, TIE, largest_finite, overflow

Widths = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from bounds on the gains, how wide each may be

IDLE_ROUNDS = 3  # in which some component's bounds must halve


class Gains(NamedTuple):
    lower: np.ndarray  # for each component
    upper: np.ndarray
    policy: np.ndarray  # for the members: stays inside, and gains at least `lower`
    potential: np.ndarray  # for each state
    advantages: np.ndarray  # of each choice that stays inside, against the potential, rounded up; else -inf


def component_gains(
    analysis: GraphAnalysis,
    reward: np.ndarray,
    components: EndComponents,
    widths: Widths,
    search: Search,
    find: Callable[[Process, np.ndarray, int, Widths, Search], Gains] | None = None,
) -> Gains:
    """`find` stands in for `gains`."""
    find = find or gains
    process, states = analysis.process, analysis.process.states
    label, inside = components.label[:states], components.rows[: process.choices]
    if inside.all():
        return find(replace(process, reward=reward), label, components.number, widths, search)
    outsiders, kept = np.flatnonzero(label < 0), np.flatnonzero(inside)
    owners = np.concatenate([analysis.chooser[kept], outsiders])
    # An outsider jumps into a component, where it settles along with the members.
    rows = np.concatenate([kept, jump(np.full(len(outsiders), np.argmax(label >= 0)))])
    rows = rows[np.argsort(owners, kind="stable")]
    first_choice = bounds_of(np.bincount(owners, minlength=states))
    confined = rewired(process, rows, first_choice, np.where(rows < 0, 0.0, reward[rows.clip(0)]))
    found = find(confined, label, components.number, widths, search)
    advantages = np.full(process.choices, -math.inf)
    advantages[kept] = found.advantages[rows >= 0]
    return found._replace(policy=rows[found.policy].clip(0).astype(np.uint32), advantages=advantages)


def gains(process: Process, label: np.ndarray, count: int, widths: Widths, search: Search) -> Gains:
    """For a process in which no state leads to one with another label. States labelled -1 do not count."""
    solver = search.solver(process, 1 - 1e-7)
    exact = StoredOperator(process, 1.0, search.threads)
    analysis, states, first_choice = solver.analysis, process.states, process.graph.first_row[: process.states]
    anchor = leaders(label, count)[label]
    above, below, potential = process.reward, -process.reward, np.zeros(states)
    policy = analysis.first(above == np.maximum.reduceat(above, first_choice)[analysis.chooser], first_choice)
    best, stall = None, Stall(IDLE_ROUNDS)
    sweeping = count == 1 and not solver.small
    while True:
        lower = -greatest_by_label(label, count, below[policy])
        upper = greatest_by_label(label, count, np.maximum.reduceat(above, first_choice))
        found = Gains(lower, upper, policy.copy(), potential, above)
        span, wanted = found.upper - found.lower, widths(found.lower, found.upper)
        if not np.isfinite(span).all():
            raise overflow()
        if np.all(span <= (0 if solver.small else wanted)):
            return found
        if stall.record(span) or best is None:
            best = found
        elif np.all(best.upper - best.lower <= to_rounding(best.lower, best.upper).clip(max=wanted)):
            return best
        elif not stall.stalled:  # the discount may be hiding a distant gain
            solver.discount = 1 - max(1e-3 * (1 - solver.discount), 1e-14)
        if stall.stalled or search.budget.exhausted:
            return best
        aim = 0.0 if solver.small else max(0.1 * wanted.min(), 1e-9 * span[span > wanted].min())
        middle = np.median(above[policy]) if count == 1 else ((found.lower + found.upper) / 2)[label][analysis.chooser]
        iterate = Iterate(solver, policy=policy)
        with solver.earning(above - middle):
            sweeping = sweeping and search.while_quick(iterate, partial(_goal, iterate, widths, float(middle)))
            if not sweeping:
                auto = search if search.is_auto else search.as_auto()
                auto.converge(solver, iterate.values, policy, 0.0, aim, cold=False)
        step = exact.padded(iterate.values[:states] - iterate.values[anchor])
        above, below = exact.advantages(above, step), exact.advantages(below, -step)
        potential = potential + step[:states]
        ties = np.minimum(TIE * (np.abs(potential) + largest_finite(found.lower)), 0.05 * wanted[label])
        policy = analysis.first(above >= (-below[policy] - ties)[analysis.chooser], policy)


def _goal(iterate: Iterate, widths: Widths, middle: float) -> float:
    """The span to aim for, when rewards have had `middle` taken off."""
    lower, upper = np.array([[iterate.change.lowest], [iterate.change.highest]]) + middle
    return 0.2 * float(widths(lower, upper)[0])


def to_rounding(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return 1e4 * EPSILON * np.maximum(lower, -upper).clip(0)
