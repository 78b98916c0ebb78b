"""From a candidate to proven bounds, for a stopping process. docs/mathematics.md has the proofs.

If no choice has a positive advantage against u, the optimum is at most u. If none of a policy's choices has a negative
advantage against l, the policy earns at least l. Both are made from the candidate, by adding a correction.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import Graph
from mdplang.solvers.budget import Stall
from mdplang.solvers.proofs.accuracy import Bounds, Target, blocks
from mdplang.solvers.proofs.candidates import Search, Solver
from mdplang.solvers.proofs.long_values import long_bounds
from mdplang.solvers.proofs.precise import precise_bounds
from mdplang.solvers.proofs.rounding import EPSILON, SMALLEST, TIE, UNDERFLOW, largest_finite, outward, overflow
from mdplang.support.native import kernel

NEAR_TIE = 1e-13  # relative to a value: about what rounding adds up to in a well-conditioned solve
HEADROOM = 1e-4
IDLE_ROUNDS = 3  # of refinement, in which the bounds must halve
CORRECTIONS = 5  # attempts at one, each with more slack


class Certified(NamedTuple):
    bounds: Bounds
    tied: np.ndarray  # the choices that a policy may take and still earn the lower bound


def certified(
    search: Search, solver: Solver, values: np.ndarray, policy: np.ndarray, target: Target, cold: bool = False
) -> Certified:
    """Has the search refine the candidate until its bounds meet the target or stop shrinking."""
    budget, here, initial = search.budget, solver.by_state(values), policy.copy()
    accuracy, floor = _first_accuracy(search, solver, target), 0.0
    best, stall = None, Stall(IDLE_ROUNDS)
    while True:
        converged = search.converge(solver, values, policy, accuracy, accuracy * floor, cold)
        if not np.isfinite(here).all():
            return _after_overflow(search, solver, here, initial, target)
        accuracy = min(accuracy, TIE) if solver.is_exact else accuracy
        floor = target.finest(Bounds(here, here, here, policy))
        found = _certify(solver, values, policy, target, accuracy, floor, not budget.exhausted)
        excess = target.aim(found.bounds)
        if best is None or excess <= target.aim(best.bounds):
            best = found
        widths = sum(float(np.sum(found.bounds.upper[part] - found.bounds.lower[part])) for part in blocks(len(here)))
        progressed = stall.record(widths)
        is_hopeless = not converged or (widths == math.inf and accuracy <= TIE)
        gives_up = stall.stalled or (is_hopeless and not progressed) or accuracy < EPSILON**2
        if excess <= 1 or budget.exhausted or gives_up:
            return _rescued(solver, best, initial, target) if search.is_auto and not budget.exhausted else best
        here[:] = found.bounds.values
        cold = False
        accuracy *= min(max(0.1 / excess, 1e-6), 0.01)


def _first_accuracy(search: Search, solver: Solver, target: Target) -> float:
    """The residual to ask for at first, relative to the values. Errors add up along a run, so it is well within the
    tolerance."""
    accuracy = max(HEADROOM * target.tolerance, EPSILON)
    if search.is_auto and solver.cheap:
        accuracy = EPSILON if solver.small else min(accuracy, TIE)
    if target.epsilon is not None:
        accuracy = max(min(accuracy, HEADROOM * target.epsilon / (largest_finite(solver.reward) or 1)), EPSILON)
    return accuracy


def _after_overflow(search: Search, solver: Solver, here: np.ndarray, initial: np.ndarray, target: Target) -> Certified:
    """The fault may lie with a poor policy on the way, and for a probability it must."""
    here[~np.isfinite(here) if solver.fixed is None else ~solver.fixed[: len(here)]] = 0.0
    found = Certified(_corrected(here, math.inf, math.inf, initial), _only(solver, initial))
    if search.is_auto:
        found = _rescued(solver, found, initial, target)
    if not (target.each_start or np.isfinite(found.bounds.upper).all()):
        raise overflow()
    return found


def _rescued(solver: Solver, best: Certified, initial: np.ndarray, target: Target) -> Certified:
    """Where a candidate in doubles is too coarse for the target, tries ways that carry more digits."""

    def excess(bounds: Bounds) -> float:
        return target.excess(bounds, 0.0 if target.each_start else target.negligible * largest_finite(bounds.values))

    if (target.tolerance or target.epsilon) and excess(best.bounds) > 1:
        candidate = best.bounds
        for bounds in chain(
            long_bounds(solver, candidate.values, [candidate.policy, initial], _ceiling(solver, candidate, target)),
            _one_sided(solver, candidate),
            precise_bounds(solver, candidate),
        ):
            if excess(bounds) < excess(best.bounds):
                best = Certified(bounds, _only(solver, bounds.policy))
            if excess(bounds) <= 1:
                break
    return best


def _ceiling(solver: Solver, candidate: Bounds, target: Target) -> float:
    """A number that no value is above."""
    if target.each_start:
        return max(target.sign, 0.0)
    gains = solver.process.reward.max() > 0 or (solver.fixed is not None and candidate.values.max() > 0)
    return math.inf if gains else 0.0


def _one_sided(solver: Solver, candidate: Bounds) -> Iterator[Bounds]:
    """Gives each side a correction of its own, in which the candidate's errors keep their signs and so cancel."""
    reward, policy = solver.process.reward, candidate.policy.copy()
    values, scratch = solver.padded(candidate.values), np.empty(len(reward))
    up = _correction(solver, solver.advantages(reward, values), policy, _slack(values, EPSILON**1.5), scratch)
    if np.all(up < math.inf):
        below = np.where(_only(solver, policy), solver.advantages(reward, values, -1.0), -math.inf)
        down = _correction(solver, below, policy, _slack(values, EPSILON**1.5), scratch)
        yield _corrected(candidate.values, down, up, policy)


def _only(solver: Solver, policy: np.ndarray) -> np.ndarray:
    """The policy's choices, as a mask."""
    chosen = np.zeros(solver.process.choices, bool)
    chosen[policy] = True
    return chosen


def _slack(values: np.ndarray, accuracy: float, floor: float = 0.0) -> np.ndarray:
    slack = np.abs(values)
    np.maximum(slack, floor or EPSILON * largest_finite(values), out=slack)
    slack *= accuracy / 2
    slack += EPSILON * UNDERFLOW / 2
    return slack


def with_ties(solver: Solver, bounds: Bounds, target: Target) -> Bounds:
    """Takes the first of the choices that the bounds cannot tell apart, if the target leaves room for that."""
    doubt = float(np.max(bounds.upper - bounds.lower)) / (largest_finite(bounds.values) or 1)
    found = _certify(solver, solver.padded(bounds.values), bounds.policy, target, doubt, 0.0, False).bounds
    return found if not np.array_equal(found.policy, bounds.policy) and target.aim(found) <= 1 else bounds


def _certify(
    solver: Solver,
    values: np.ndarray,
    policy: np.ndarray,
    target: Target,
    accuracy: float,
    floor: float,
    correct: bool,
) -> Certified:
    process, analysis = solver.process, solver.analysis
    reward, here = process.reward, values[: process.states]
    above = solver.advantages(reward, values)
    below = solver.advantages(reward, values, -1.0)
    tied = _ties(solver, above, below, here, policy, accuracy)
    up, down = _at_a_glance(solver, above, here), _at_a_glance(solver, below, here)
    if not correct or np.all(up + down < math.inf):
        bounds = _corrected(here, down, up, analysis.first(tied, policy))
        if not correct or target.aim(bounds) <= 1:
            return Certified(bounds, tied)
        del bounds
    rivals = solver.escape is not None and np.count_nonzero(tied) > len(policy)
    if rivals and analysis.end_components(analysis.rows(tied & (reward > -math.inf))).number:
        tied = _only(solver, policy)  # together they could go round for ever
        below[~tied] = -math.inf
    np.maximum(above, below, out=above)
    correction = _correction(solver, above, policy.copy(), _slack(values, accuracy, floor), scratch=below)
    del above, below
    down, up = (correction if np.all(side == math.inf) else np.minimum(side, correction) for side in (down, up))
    return Certified(_corrected(here, down, up, analysis.first(tied, policy)), tied)


def _ties(
    solver: Solver, above: np.ndarray, below: np.ndarray, here: np.ndarray, policy: np.ndarray, accuracy: float
) -> np.ndarray:
    """The choices as good as the policy's, as far as the candidate can tell; the others' `below` becomes -inf. When
    even rounding is too much to lose, only the policy's own."""
    process, tied = solver.process, np.empty(len(above), bool)
    doubt = max(accuracy, NEAR_TIE) if accuracy >= EPSILON else math.nan
    work = partial(_tie, process.graph, process.reward, above, below, here, policy, doubt, tied)
    solver.share(work, 0, process.states)
    return tied


@kernel
def _tie(
    graph: Graph,
    reward: Any,
    above: Any,
    below: Any,
    here: Any,
    policy: Any,
    doubt: float,
    tied: Any,
    first: int,
    last: int,
) -> None:
    for state in range(first, last):
        own = policy[state]
        bar = -below[own] - doubt * (abs(here[state]) + abs(reward[own]))
        for row in range(graph.first_row[state], graph.first_row[state + 1]):
            tied[row] = row == own or above[row] >= bar
            below[row] = below[row] if tied[row] else -math.inf


def _corrected(here: np.ndarray, down: np.ndarray | float, up: np.ndarray | float, policy: np.ndarray) -> Bounds:
    lower, upper = outward(here - down, -1), outward(here + up, 1)
    np.copyto(lower, here, where=down == 0)
    np.copyto(upper, here, where=up == 0)
    return Bounds(np.clip(here, lower, upper), lower, upper, policy)


def _at_a_glance(solver: Solver, advantages: np.ndarray, here: np.ndarray) -> np.ndarray | float:
    """A correction that takes no solving: a constant under a discount, or a share of each value if all rewards have
    one sign. Infinite if neither applies."""
    reward, discount, highest = solver.process.reward, solver.discount, float(advantages.max())
    if highest <= 0:
        return 0.0
    correction = highest / (1 - discount) * (1 + 4 * EPSILON) if discount < 1 else math.inf
    gains = here.min() >= 0 and reward.min(initial=0, where=reward > -math.inf) >= 0
    if gains or (reward.max() <= 0 and here.max() <= 0):
        share = -math.inf
        for block in blocks(len(reward)):
            if (share := max(share, float(np.fmax.reduce(advantages[block] / np.abs(reward[block]))))) >= 0.25:
                break
        if share < 0.25:
            return np.minimum(
                correction, share / (1 - 2 * share) * (1 + 8 * EPSILON) * np.abs(here) + (here != 0) * SMALLEST
            )
    return correction


def _correction(
    solver: Solver, advantages: np.ndarray, policy: np.ndarray, slack: np.ndarray, scratch: np.ndarray
) -> np.ndarray | float:
    """Values against which no choice has a positive advantage, when the rewards are `advantages`; infinite if none
    are found. They solve, to within `slack`, the process in which each step earns twice that more, and `policy`
    becomes the best for it."""
    states = solver.process.states
    correction, own = solver.zeros(), slack[:states]
    with solver.budget.uncounted():
        for _ in range(CORRECTIONS):
            slack[states] = 0.0
            solver.fill_chance_nodes(slack)
            reward = solver.analysis.by_choice(own, scratch)
            reward *= 2
            reward += advantages
            with solver.earning(reward):
                converged = solver.converge(correction, policy, 0.0, slack)
            left = solver.advantages(advantages, correction, out=scratch)
            if left.max() <= 0:
                return correction[:states]
            if not converged:
                break
            missed = np.maximum.reduceat(left, solver.process.graph.first_row[:states])
            own += 2 * np.maximum(missed + own, 0) + TIE / 2 * np.abs(correction[:states])
    return math.inf
