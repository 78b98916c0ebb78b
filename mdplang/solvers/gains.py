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
from mdplang.solvers.accuracy import largest_finite
from mdplang.solvers.certificates import overflow
from mdplang.solvers.discounted import Iterate
from mdplang.solvers.effort import Effort
from mdplang.solvers.engine import Engine
from mdplang.solvers.graphs import Links, Loops
from mdplang.solvers.reduction import leaders
from mdplang.solvers.sweeps import EPSILON, TIE, Sweeper

Widths = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from bounds on the gains, how wide each may be


class Gains(NamedTuple):
    lower: np.ndarray  # for each component
    upper: np.ndarray
    policy: np.ndarray  # for the members: stays inside, and gains at least `lower`
    potential: np.ndarray  # for each state
    advantages: np.ndarray  # of each choice that stays inside, against the potential, rounded up; else -inf


def loop_gains(links: Links, reward: np.ndarray, loops: Loops, widths: Widths, effort: Effort) -> Gains:
    process, states = links.process, links.process.states
    label, inside = loops.label[:states], loops.rows[: process.choices]
    if inside.all():
        return gains(replace(process, reward=reward), label, loops.number, widths, effort)
    outsiders, kept = np.flatnonzero(label < 0), np.flatnonzero(inside)
    owners = np.concatenate([links.chooser[kept], outsiders])
    # An outsider jumps into a component, where it settles along with the members.
    rows = np.concatenate([kept, jump(np.full(len(outsiders), np.argmax(label >= 0)))])
    rows = rows[np.argsort(owners, kind="stable")]
    first_choice = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=states))])
    confined = rewired(process, rows, first_choice, np.where(rows < 0, 0.0, reward[rows.clip(0)]))
    found = gains(confined, label, loops.number, widths, effort)
    advantages = np.full(process.choices, -math.inf)
    advantages[kept] = found.advantages[rows >= 0]
    return found._replace(policy=rows[found.policy].clip(0).astype(np.uint32), advantages=advantages)


def gains(process: Process, label: np.ndarray, count: int, widths: Widths, effort: Effort) -> Gains:
    """For a process in which no state leads to one with another label. States labelled -1 do not count."""
    engine, exact = Engine(process, 1 - 1e-7, effort), Sweeper(process, 1.0, effort.threads)
    links, states, first_choice = engine.links, process.states, process.graph.first_row[: process.states]
    anchor = leaders(label, count)[label]
    above, below, potential = process.reward, -process.reward, np.zeros(states)
    policy = links.first(above == np.maximum.reduceat(above, first_choice)[links.chooser], first_choice)
    best, idle, mixing = None, 0, count == 1 and not engine.small
    while True:
        lower, upper = np.full(count + 1, math.inf), np.full(count + 1, -math.inf)
        np.minimum.at(lower, label, -below[policy])
        np.maximum.at(upper, label, np.maximum.reduceat(above, first_choice))
        found = Gains(lower[:-1], upper[:-1], policy.copy(), potential, above)
        spread, wanted = found.upper - found.lower, widths(found.lower, found.upper)
        if not np.isfinite(spread).all():
            raise overflow()
        if np.all(spread <= (0 if engine.small else wanted)):
            return found
        if best is None or np.any(spread < 0.5 * (best.upper - best.lower)):
            best, idle = found, 0
        elif (idle := idle + 1) < 3:  # the discount may be hiding a distant gain
            engine.sweeper.discount = 1 - max(1e-3 * (1 - engine.sweeper.discount), 1e-14)
        if idle >= 3 or effort.exhausted:
            return best
        aim = 0.0 if engine.small else max(0.1 * wanted.min(), 1e-9 * spread[spread > wanted].min())
        middle = np.median(above[policy]) if count == 1 else ((found.lower + found.upper) / 2)[label][links.chooser]
        iterate = Iterate(engine, above - middle)
        iterate.policy = policy
        mixing = mixing and _mixes(iterate, widths, float(middle))
        if not mixing:
            engine.converge(iterate.reward, iterate.values, policy, 0.0, aim)
        step = exact.padded(iterate.values[:states] - iterate.values[anchor])
        above, below = exact.advantages(above, step), exact.advantages(below, -step)
        potential = potential + step[:states]
        ties = np.minimum(TIE * (np.abs(potential) + largest_finite(found.lower)), 0.05 * wanted[label])
        policy = links.first(above >= (-below[policy] - ties)[links.chooser], policy)


def _mixes(iterate: Iterate, widths: Widths, middle: float) -> bool:
    """Relative value iteration, for as long as it is quick."""

    def goal() -> float:
        lower, upper = np.array([[iterate.change.lowest], [iterate.change.highest]]) + middle
        return 0.2 * float(widths(lower, upper)[0])

    return iterate.mix(goal)


def to_rounding(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return 1e4 * EPSILON * np.maximum(lower, -upper).clip(0)
