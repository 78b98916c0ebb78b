"""Runs a method on an operator, and decides when to stop.

With a discount g, values that a greedy sweep moved by at most d are within d g / (1 - g) of the optimum, and a named
method stops when that is small enough. `auto` watches the span of the changes instead, which shrinks at the rate at
which the chain mixes, often far faster than g. With no discount nothing follows from small changes: the method stops
at them all the same, and a certificate then says whether it must go on.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mdplang.solvers.budget import Budget, Stall
from mdplang.solvers.methods import IDLE_ROUNDS, IDLE_SWEEPS, Iterations, Method, adaptive_policy_iteration
from mdplang.solvers.operator import SolvingOperator
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.contraction import Iterate, RelativeIterate
from mdplang.solvers.proofs.rounding import EPSILON, TIE
from mdplang.solvers.result import Iteration

TRACED_STATES = 30  # a trace shows the values of a model up to this size
BRIEFLY_TRACED_STATES, BRIEF_TRACE = 1_000, 20  # and up to this size, for its first so many iterations
SAMPLED_STATES = 1_000  # that are looked at to guess the largest value
MARGIN = 0.9  # the share of the tolerance that `auto` aims for
SOLVES = 3  # that `auto` tries when sweeps are slow


def run_average(iterate: RelativeIterate, target: Target, budget: Budget) -> None:
    """Relative value iteration. Ends with a greedy sweep, which bounds the gain alike for every state."""

    def goal() -> float:
        size = max(iterate.change.lowest, -iterate.change.highest, 0.0)
        iterate.absolute = MARGIN * (target.epsilon or target.tolerance * size)
        return iterate.absolute - 2 * iterate.noise

    if not adaptive_policy_iteration(iterate, goal, budget):
        stall = Stall(IDLE_ROUNDS if budget.patience == math.inf else 0, factor=1.0)
        iterate.greedy_sweep()
        while iterate.span > max(goal(), iterate.noise) and not stall.stalled and budget.spend():
            iterate.greedy_sweep()
            stall.record(iterate.span)


def run_discounted(method: Method, iterate: Iterate, target: Target, budget: Budget, margin: float = MARGIN) -> None:
    """Ends with a greedy sweep, from which the bounds follow."""
    if method.iterations is None:
        _run_auto(iterate, target, budget, margin)
    else:
        _run_named(method.iterations(iterate), iterate, target, budget)


def _run_named(iterations: Iterations, iterate: Iterate, target: Target, budget: Budget) -> None:
    operator = iterate.operator
    stall = Stall(IDLE_SWEEPS + operator.states + 1, factor=1.0)
    while budget.spend() or not iterate.is_greedy:  # with no budget at all, there must still be bounds
        next(iterations)
        if not iterate.is_greedy:
            iterate.greedy_sweep()
        bound = iterate.moved * operator.discount / (1 - operator.discount)
        if budget.trace:
            budget.sweeps.append(Iteration(budget.iterations, iterate.moved, bound, *_shown(iterate, target, budget)))
        stall.record(bound)
        allowed = _width(iterate, target) * (1 if target.epsilon else 0.49)  # a tolerance covers both sides
        if bound < allowed or iterate.moved <= EPSILON * iterate.change.largest or stall.stalled:
            break


def _run_auto(iterate: Iterate, target: Target, budget: Budget, margin: float) -> None:
    """Sweeps while that goes well, and otherwise lets the operator solve its equations."""
    operator = iterate.operator

    def goal() -> float:
        shift = 0.0 if operator.can_end else sum(iterate.margins()) / 2
        return margin * _width(iterate, target, shift) * (1 - operator.discount) - 2 * iterate.noise

    if adaptive_policy_iteration(iterate, goal, budget):
        return
    if iterate.span == math.inf or not isinstance(operator, SolvingOperator):
        iterate.greedy_sweep()
    if isinstance(operator, SolvingOperator):
        for _ in range(SOLVES):
            iterate.absolute = 0.1 * max(goal(), iterate.noise)
            iterate.improve(operator.converge)
            iterate.greedy_sweep()
            if iterate.span <= max(goal(), iterate.noise) or budget.exhausted:
                break


def _width(iterate: Iterate, target: Target, shift: float = 0.0) -> float:
    """About how wide the bounds may be, were `shift` added to the values."""
    if target.epsilon is not None:
        return target.epsilon
    operator, starts = iterate.operator, target.start.states
    if len(starts) == 1 or target.start.probability is not None or target.worst_start is not None:
        first = operator.at_states(iterate.values, slice(0, int(starts.max()) + 1))
        headline = target.headline(Bounds(first, first, first, iterate.policy))
        if headline is not None and math.isfinite(headline[0]):
            return target.tolerance * abs(headline[0] + shift)
    sample = operator.at_states(iterate.values, np.arange(0, operator.states, operator.states // SAMPLED_STATES + 1))
    return target.tolerance * max(float(np.abs(sample + shift).max()), iterate.change.largest - abs(shift))


def is_traced(states: int, iteration: int) -> bool:
    """Whether a trace keeps the values and the policy."""
    return states <= (BRIEFLY_TRACED_STATES if iteration <= BRIEF_TRACE else TRACED_STATES)


def _shown(iterate: Iterate, target: Target, budget: Budget) -> tuple[np.ndarray | None, np.ndarray | None]:
    by_state = iterate.operator.by_state
    if not is_traced(iterate.operator.states, budget.iterations):
        return None, None
    return target.sign * target.exact(by_state(iterate.values)) + 0.0, np.array(by_state(iterate.policy))


def run_undiscounted(method: Callable[[Iterate], Iterations], iterate: Iterate, budget: Budget, patience: int) -> bool:
    """Until the changes are within the iterate's accuracy. False if they do not halve in `patience` iterations."""
    by_state, iterations = iterate.operator.by_state, method(iterate)
    stall, finished = Stall(patience), 0
    while budget.spend():
        before = iterate.values.copy() if stall.stalled else None
        excess = next(iterations)
        if excess is None:
            new, old = by_state(iterate.values), by_state(iterate.previous)
            allowed = iterate.absolute + (iterate.relative + 4 * TIE) * np.abs(new) + 1e-300
            excess = float(np.max(np.abs(new - old) / allowed))
        if excess <= 1:
            return True
        if before is not None:  # along a chain the changes stay as large, but one state after another is finished
            earlier = finished
            finished = int(np.sum(by_state((iterate.values == before) & (before != 0))))
            if finished < earlier + patience // 2:
                break
            stall.idle = 0
        stall.record(excess)
    return False


def sweep_limit(largest_reward: float, discount: float, epsilon: float) -> int:
    """How many sweeps value iteration needs at most."""
    if discount == 0 or largest_reward == 0:
        return 1
    logarithm = math.log(epsilon) + math.log1p(-discount) - math.log(2) - math.log(largest_reward)
    return max(1, math.ceil(logarithm / math.log(discount)))
