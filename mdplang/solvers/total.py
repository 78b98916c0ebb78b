"""Sums with no horizon: discounted, total, and until a goal."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.accuracy import Bounds, Target, largest_finite
from mdplang.solvers.discounted import solve_discounted
from mdplang.solvers.effort import Effort
from mdplang.solvers.gains import loop_gains
from mdplang.solvers.graphs import Links, Loops
from mdplang.solvers.infinities import Causes, avoiding_ruin, explainer, finite_rows, settle
from mdplang.solvers.reduction import Merge, Settled, solve_open
from mdplang.solvers.result import Infinite, NoValue
from mdplang.solvers.sweeps import Sweeper
from mdplang.support.diagnostics import LimitError

CANCELLED = 1e-12  # a loop whose gain is within this share of its rewards and potential counts as gaining nothing


class Solved(NamedTuple):
    bounds: Bounds
    why_infinite: Callable[[int], Infinite | None] = lambda state: None
    unattained: np.ndarray | None = None  # states whose value no policy earns


class Profit(NamedTuple):
    """The loops that do not lose."""

    growing: np.ndarray  # nodes of those that gain
    policy: np.ndarray  # gains there
    level: np.ndarray  # choices that cancel out in a loop, though some have rewards
    potential: np.ndarray  # for each state: makes the rewards of those choices 0


def discounted(process: Process, discount: float, target: Target, effort: Effort) -> Solved:
    if math.isfinite(process.reward.min()) and math.isfinite(process.reward.max()):
        return Solved(solve_discounted(process, discount, target, effort))
    links = Links(process, effort.threads)
    if discount > 0:
        settled = settle(links, avoiding_ruin(links), links.nodes(), links.first_choices())
    else:
        best = np.maximum.reduceat(process.reward, links.first_choices())
        policy = links.first(process.reward == math.inf, links.first_choices())
        settled = Settled(np.where(np.isinf(best), best, math.nan), policy, finite_rows(links))
    bounds = solve_open(links, process.reward, settled, target, effort, discount=discount)
    return Solved(bounds, explainer(links, settled.values, lambda value: ()))


def total(process: Process, target: Target, effort: Effort) -> Solved:
    """A run may end, or stay for ever where nothing is earned. Anything else is infinite, or has no sum."""
    if process.timed:
        return _acyclic(process, target, effort)
    links = Links(process, effort.threads)
    rows = finite_rows(links)
    free, profit = links.loops(links.rows(process.reward == 0)), _profit(links, rows, effort)
    havens = (free.label >= 0) | profit.growing | links.nodes(end=True)
    safe = links.keeping(links.surely(havens, rows), rows)
    settled = settle(links, safe, profit.growing, profit.policy)
    stay = np.where(free.label[: process.states] >= 0, 0.0, -math.inf)
    merge = Merge(free, stay, links.first(free.rows, profit.policy))
    bounds = _solve_finite(links, settled, profit, merge, target, effort)
    # Where leaving a level loop is worth less than 0, the sums of a run that stays keep rising above that.
    unsettled = links.owning(profit.level)[: process.states] & (bounds.upper < 0)
    if unsettled.any():
        raise NoValue(
            "the total has no value: rewards on a loop cancel without ever settling",
            int(np.argmax(unsettled)),
            "add a discount or a horizon, or ask for the average reward",
        )

    def causes(value: float) -> Causes:
        return [("loop", profit.growing if value > 0 else _traps(links, havens, rows))]

    return Solved(bounds, explainer(links, settled.values, causes))


def _acyclic(process: Process, target: Target, effort: Effort) -> Solved:
    links = Links(process, effort.threads)
    settled = settle(links, avoiding_ruin(links), links.nodes(), links.first_choices())
    bounds = solve_open(links, process.reward, settled, target, effort)
    return Solved(bounds, explainer(links, settled.values, lambda value: ()))


def until_reached(process: Process, target: Target, effort: Effort) -> Solved:
    """A run that misses the goal is worth -inf, so only policies that surely reach it count."""
    links = Links(process, effort.threads)
    assert process.goal is not None
    goal, rows = links.nodes(process.goal), finite_rows(links)
    safe = links.keeping(links.surely(goal, rows), rows) | goal[links.owner]
    profit = _profit(links, safe, effort)
    settled = settle(links, safe, profit.growing, profit.policy)
    free = links.loops(safe & links.rows(process.reward == 0))
    merge = Merge(free, np.full(process.states, -math.inf), profit.policy)
    bounds = _solve_finite(links, settled, profit, merge, target, effort)

    def causes(value: float) -> Causes:
        if value > 0:
            return [("loop", profit.growing)]
        return [("dead end", _traps(links, goal, links.rows()) | _stopping(links))]

    return Solved(bounds, explainer(links, settled.values, causes), settled.values == math.inf)


def until_missed(process: Process, target: Target, effort: Effort) -> Solved:
    """A run that misses the goal is worth +inf. Where no policy can miss it there are no loops."""
    links = Links(process, effort.threads)
    assert process.goal is not None
    goal = links.nodes(process.goal)
    drawn = links.forced(goal, links.rows())
    missing = ~drawn.nodes
    missing[process.end] = False
    policy = links.first(drawn.untouched, links.first_choices())
    stops = _stopping_choices(links)
    settled = settle(links, avoiding_ruin(links), missing | links.owning(stops), links.first(stops, policy))
    bounds = solve_open(links, process.reward, settled, target, effort)

    def causes(value: float) -> Causes:
        return [("dead end", _stopping(links)), ("loop", links.loops(links.rows()).label >= 0)]

    return Solved(bounds, explainer(links, settled.values, causes))


def _stopping_choices(links: Links) -> np.ndarray:
    """The choices that may end a run short of the goal."""
    process = links.process
    assert process.goal is not None
    ending = links.reach(links.nodes(end=True), links.rows(False)).nodes
    return (
        ~links.within(np.where(ending, -1, 0).astype(np.int32), links.rows())[: process.choices]
        & ~process.goal[links.chooser]
    )


def _stopping(links: Links) -> np.ndarray:
    return links.owning(_stopping_choices(links))


def _traps(links: Links, havens: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The nodes on loops from which the rows lead to no haven."""
    return links.loops(links.keeping(~links.reach(havens, rows).nodes, rows)).label >= 0


def _profit(links: Links, rows: np.ndarray, effort: Effort) -> Profit:
    process, reward, states = links.process, links.process.reward, links.process.states
    profit = Profit(links.nodes(), links.first_choices(), np.zeros(process.choices, bool), np.zeros(states))
    if reward.max() <= 0:
        return profit
    loops = links.loops(rows)
    earning = (reward > 0) & loops.rows[: process.choices]
    if not earning.any():
        return profit
    # A loop with no losses, or with an infinite reward, needs no arithmetic.
    rich = _having(links, loops, reward == math.inf)
    lossless = links.loops(loops.rows & (links.rows(reward >= 0) | rich[links.owner]))
    paying = np.where(rich[links.chooser], reward == math.inf, earning) & lossless.rows[: process.choices]
    growing = _having(links, lossless, paying)
    policy = links.toward(links.owning(paying), lossless.rows, links.first(paying, profit.policy))
    mixed = _having(links, loops, earning) & ~_having(links, loops, paying)
    if not mixed.any():
        return profit._replace(growing=growing, policy=policy)
    loops = links.loops(loops.rows & mixed[links.owner])
    with effort.uncounted():
        found = loop_gains(links, reward, loops, lambda lower, upper: 1e9 * np.maximum(lower, -upper).clip(0), effort)
    label = loops.label[:states]
    scale = np.zeros(loops.number + 1)
    np.maximum.at(scale, label, np.abs(found.potential))
    noise = CANCELLED * scale[:-1]
    gaining, losing = found.lower > noise, found.upper < -noise
    if np.any(~gaining & ~losing & (found.upper - found.lower > noise)):
        raise LimitError("floating-point numbers cannot tell whether a loop gains or loses", hint="add a discount")
    growing |= (loops.label >= 0) & gaining[loops.label]
    tight = (~gaining & ~losing)[label][links.chooser] & (found.advantages >= -2 * noise[label][links.chooser])
    level = links.loops(links.rows(tight))
    cancelling = _having(links, level, reward != 0)
    return Profit(
        growing,
        np.where(mixed[:states], found.policy, policy),
        (level.rows & cancelling[links.owner])[: process.choices],
        np.where(cancelling[:states], found.potential, 0.0),
    )


def _having(links: Links, loops: Loops, choices: np.ndarray) -> np.ndarray:
    """The nodes of the loops that have one of the choices inside."""
    has = np.zeros(loops.number + 1, bool)
    has[loops.label[links.chooser[choices & loops.rows[: len(choices)]]]] = True
    return has[loops.label]


def _solve_finite(
    links: Links, settled: Settled, profit: Profit, merge: Merge, target: Target, effort: Effort
) -> Bounds:
    process, rows = links.process, settled.open_rows(links)
    reward, potential, losing = process.reward, profit.potential, bool(process.reward.min() < 0)
    if profit.level.any() or np.any(merge.loops.rows & ~rows):
        merge = merge._replace(loops=links.loops((merge.loops.rows | links.rows(profit.level)) & rows))
    if not profit.level.any():
        return solve_open(links, reward, settled, target, effort, merge=merge, losing_loops=losing)
    # Measured against the potential, moving inside a level loop is free. Every run's sum shifts by the same amount.
    potential = np.where(settled.open, potential, 0.0)
    sweeper = Sweeper(process, 1.0, effort.threads)
    reward = reward + sweeper.expected(sweeper.padded(potential)) - potential[links.chooser]
    merge = merge._replace(stay=merge.stay - potential)
    shifted = solve_open(links, reward, settled, Target(target.start), effort, merge=merge, losing_loops=True)
    doubt = 10 * CANCELLED * largest_finite(potential) + 1e-15 * np.abs(
        np.nan_to_num(shifted.values, posinf=0, neginf=0)
    )
    values, lower, upper, policy = shifted
    return Bounds(values + potential, lower + potential - doubt, upper + potential + doubt, policy)
