"""Sums with no horizon: discounted, total, and until a goal.

With no discount, a sum is finite only if the run ends, or stays in an end component where it earns nothing. An end
component with a positive gain makes the value +inf, and being unable to avoid one that loses makes it -inf. In one
whose rewards cancel, adding h(next state) - h(state) to each reward makes them all 0, for a suitable potential h.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.discounted import discounted_bounds
from mdplang.solvers.proofs.gains import component_gains
from mdplang.solvers.proofs.graphs import EndComponents, GraphAnalysis
from mdplang.solvers.proofs.infinities import Causes, avoiding_ruin, explainer, finite_rows, settle
from mdplang.solvers.proofs.reduction import Collapse, Settled, greatest_by_label, solve_open
from mdplang.solvers.proofs.rounding import largest_finite
from mdplang.solvers.result import Infinite, NoValue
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


def discounted(process: Process, discount: float, target: Target, search: Search) -> Solved:
    if math.isfinite(process.reward.min()) and math.isfinite(process.reward.max()):
        return Solved(discounted_bounds(process, discount, target, search))
    analysis = GraphAnalysis(process, search.threads)
    if discount > 0:
        settled = settle(analysis, avoiding_ruin(analysis), analysis.nodes(), analysis.first_choices())
    else:
        best = np.maximum.reduceat(process.reward, analysis.first_choices())
        policy = analysis.first(process.reward == math.inf, analysis.first_choices())
        settled = Settled(np.where(np.isinf(best), best, math.nan), policy, finite_rows(analysis))
    bounds = solve_open(analysis, process.reward, settled, target, search, discount=discount)
    return Solved(bounds, explainer(analysis, settled.values, lambda value: ()))


def total(process: Process, target: Target, search: Search) -> Solved:
    """A run may end, or stay for ever where nothing is earned. Anything else is infinite, or has no sum."""
    analysis = GraphAnalysis(process, search.threads)
    rows = finite_rows(analysis)
    free, profit = analysis.end_components(analysis.rows(process.reward == 0)), _profit(analysis, rows, search)
    havens = (free.label >= 0) | profit.growing | analysis.nodes(end=True)
    safe = analysis.keeping(analysis.almost_surely(havens, rows), rows)
    settled = settle(analysis, safe, profit.growing, profit.policy)
    stay = np.where(free.label[: process.states] >= 0, 0.0, -math.inf)
    collapse = Collapse(free, stay, analysis.first(free.rows, profit.policy))
    bounds = _solve_finite(analysis, settled, profit, collapse, target, search)
    # Where leaving a level loop is worth less than 0, the sums of a run that stays keep rising above that.
    unsettled = analysis.owning(profit.level)[: process.states] & (bounds.upper < 0)
    if unsettled.any():
        raise NoValue(
            "the total has no value: rewards on a loop cancel without ever settling",
            int(np.argmax(unsettled)),
            "add a discount or a horizon, or ask for the average reward",
        )

    def causes(value: float) -> Causes:
        return [("loop", profit.growing if value > 0 else _traps(analysis, havens, rows))]

    return Solved(bounds, explainer(analysis, settled.values, causes))


def until_reached(process: Process, target: Target, search: Search) -> Solved:
    """A run that misses the goal is worth -inf, so only policies that surely reach it count."""
    analysis = GraphAnalysis(process, search.threads)
    assert process.goal is not None
    goal, rows = analysis.nodes(process.goal), finite_rows(analysis)
    safe = analysis.keeping(analysis.almost_surely(goal, rows), rows) | goal[analysis.owner]
    profit = _profit(analysis, safe, search)
    settled = settle(analysis, safe, profit.growing, profit.policy)
    free = analysis.end_components(safe & analysis.rows(process.reward == 0) & ~goal[analysis.owner])
    collapse = Collapse(free, np.full(process.states, -math.inf), profit.policy)
    bounds = _solve_finite(analysis, settled, profit, collapse, target, search)

    def causes(value: float) -> Causes:
        if value > 0:
            return [("loop", profit.growing)]
        return [("dead end", _traps(analysis, goal, analysis.rows()) | _stopping(analysis))]

    return Solved(bounds, explainer(analysis, settled.values, causes), settled.values == math.inf)


def until_missed(process: Process, target: Target, search: Search) -> Solved:
    """A run that misses the goal is worth +inf. Where no policy can miss it there are no loops."""
    analysis = GraphAnalysis(process, search.threads)
    assert process.goal is not None
    goal = analysis.nodes(process.goal)
    drawn = analysis.forced(goal, analysis.rows())
    missing = ~drawn.nodes
    missing[process.end] = False
    policy = analysis.first(drawn.untouched, analysis.first_choices())
    stops = _stopping_choices(analysis)
    settled = settle(analysis, avoiding_ruin(analysis), missing | analysis.owning(stops), analysis.first(stops, policy))
    bounds = solve_open(analysis, process.reward, settled, target, search)

    def causes(value: float) -> Causes:
        return [("dead end", _stopping(analysis)), ("loop", analysis.end_components(analysis.rows()).label >= 0)]

    return Solved(bounds, explainer(analysis, settled.values, causes))


def _stopping_choices(analysis: GraphAnalysis) -> np.ndarray:
    """The choices that may end a run short of the goal."""
    process = analysis.process
    assert process.goal is not None
    ending = analysis.reach(analysis.nodes(end=True), analysis.rows(False)).nodes
    return (
        ~analysis.within(np.where(ending, -1, 0).astype(np.int32), analysis.rows())[: process.choices]
        & ~process.goal[analysis.chooser]
    )


def _stopping(analysis: GraphAnalysis) -> np.ndarray:
    return analysis.owning(_stopping_choices(analysis))


def _traps(analysis: GraphAnalysis, havens: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The nodes on loops from which the rows lead to no haven."""
    return analysis.end_components(analysis.keeping(~analysis.reach(havens, rows).nodes, rows)).label >= 0


def _profit(analysis: GraphAnalysis, rows: np.ndarray, search: Search) -> Profit:
    process, reward, states = analysis.process, analysis.process.reward, analysis.process.states
    profit = Profit(analysis.nodes(), analysis.first_choices(), np.zeros(process.choices, bool), np.zeros(states))
    if reward.max() <= 0:
        return profit
    components = analysis.end_components(rows)
    earning = (reward > 0) & components.rows[: process.choices]
    if not earning.any():
        return profit
    # A loop with no losses, or with an infinite reward, needs no arithmetic.
    rich = _having(analysis, components, reward == math.inf)
    lossless = analysis.end_components(components.rows & (analysis.rows(reward >= 0) | rich[analysis.owner]))
    paying = np.where(rich[analysis.chooser], reward == math.inf, earning) & lossless.rows[: process.choices]
    growing = _having(analysis, lossless, paying)
    policy = analysis.toward(analysis.owning(paying), lossless.rows, analysis.first(paying, profit.policy))
    mixed = _having(analysis, components, earning) & ~_having(analysis, components, paying)
    if not mixed.any():
        return profit._replace(growing=growing, policy=policy)
    components = analysis.end_components(components.rows & mixed[analysis.owner])
    with search.budget.uncounted():
        found = component_gains(
            analysis, reward, components, lambda lower, upper: 1e9 * np.maximum(lower, -upper).clip(0), search
        )
    label = components.label[:states]
    noise = CANCELLED * greatest_by_label(label, components.number, np.abs(found.potential))
    gaining, losing = found.lower > noise, found.upper < -noise
    if np.any(~gaining & ~losing & (found.upper - found.lower > noise)):
        raise LimitError("floating-point numbers cannot tell whether a loop gains or loses", hint="add a discount")
    growing |= (components.label >= 0) & gaining[components.label]
    tight = (~gaining & ~losing)[label][analysis.chooser] & (found.advantages >= -2 * noise[label][analysis.chooser])
    level = analysis.end_components(analysis.rows(tight))
    cancelling = _having(analysis, level, reward != 0)
    return Profit(
        growing,
        np.where(mixed[:states], found.policy, policy),
        (level.rows & cancelling[analysis.owner])[: process.choices],
        np.where(cancelling[:states], found.potential, 0.0),
    )


def _having(analysis: GraphAnalysis, components: EndComponents, choices: np.ndarray) -> np.ndarray:
    """The nodes of the loops that have one of the choices inside."""
    has = np.zeros(components.number + 1, bool)
    has[components.label[analysis.chooser[choices & components.rows[: len(choices)]]]] = True
    return has[components.label]


def _solve_finite(
    analysis: GraphAnalysis, settled: Settled, profit: Profit, collapse: Collapse, target: Target, search: Search
) -> Bounds:
    process, rows = analysis.process, settled.open_rows(analysis)
    reward, potential, losing = process.reward, profit.potential, bool(process.reward.min() < 0)
    if profit.level.any() or np.any(collapse.components.rows & ~rows):
        collapse = collapse._replace(
            components=analysis.end_components((collapse.components.rows | analysis.rows(profit.level)) & rows)
        )
    if not profit.level.any():
        return solve_open(analysis, reward, settled, target, search, collapse=collapse, losing_loops=losing)
    # Measured against the potential, moving inside a level loop is free. Every run's sum shifts by the same amount.
    potential = np.where(settled.open, potential, 0.0)
    operator = StoredOperator(process, 1.0, search.threads)
    reward = reward + operator.expected(operator.padded(potential)) - potential[analysis.chooser]
    collapse = collapse._replace(stay=collapse.stay - potential)
    shifted = solve_open(analysis, reward, settled, Target(target.start), search, collapse=collapse, losing_loops=True)
    doubt = 10 * CANCELLED * largest_finite(potential) + 1e-15 * np.abs(
        np.nan_to_num(shifted.values, posinf=0, neginf=0)
    )
    values, lower, upper, policy = shifted
    return Bounds(values + potential, lower + potential - doubt, upper + potential + doubt, policy)
