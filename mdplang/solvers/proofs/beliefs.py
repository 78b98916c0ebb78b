"""Bounds for a model with hidden state. Nothing that the search says is believed.

Both checks measure the worst *violation* of an inequality that would make the claims true, and add an allowance for
rounding. A claim then errs by at most that much for each step, which is `steps` times as much in all.

Below: if no node's vector exceeds the reward of its choice plus the discounted vectors of its successors, the
controller earns its vectors.

Above: the optimal value V is convex, and scales with a belief that is not normalised. So V(b) <= m V(p) + V(b - m p)
for a point p of which b holds the multiple m, and V(b) <= max over choices of the sum of b(s) Q(s, choice). If no
claim is less than one backup by these two rules, all the claims are upper bounds.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mdplang.arrays.runs import owners, runs
from mdplang.arrays.views import Views
from mdplang.solvers.proofs.rounding import EPSILON, UNDERFLOW, overflow
from mdplang.support.native import kernel


class Plan(NamedTuple):
    """A controller on views, with what each node claims to earn from each state. Node 0 is in view 0."""

    choice: np.ndarray  # for each node
    first_successor: np.ndarray  # for each node and one past the last
    successor: np.ndarray  # a node for each branch of the choice
    first_value: np.ndarray  # for each node
    value: np.ndarray


class Claims(NamedTuple):
    """Beliefs, with a claimed upper bound for each choice. The first are the corners, in order."""

    view: np.ndarray  # for each point
    first_state: np.ndarray  # for each point and one past the last
    state: np.ndarray
    weight: np.ndarray
    first_q: np.ndarray  # for each point and one past the last
    q: np.ndarray
    first_link: np.ndarray  # for each `q`: where its branches' witnesses begin; -1 if it has none
    witness: np.ndarray  # a point, or -1


def steps_of(discount: float, horizon: int | None) -> float:
    """The most that the discounts of a run can sum to, counting the start and the final value."""
    steps = min(math.inf if horizon is None else horizon + 1, 1 / (1 - discount) if discount < 1 else math.inf)
    return (1 + steps) * (1 + 1e-6)


def allowance(views: Views, largest: float) -> float:
    """For the rounding of one backup, and of the model's probabilities, among numbers up to `largest`."""
    terms = 3 * views.sizes.max() + np.diff(views.first_entry).max() + np.diff(views.first_branch).max() + 16
    return float(4 * EPSILON * terms * largest + UNDERFLOW * (largest > 0))


def _error(views: Views, violation: float, largest: float, steps: float) -> float:
    rounding = allowance(views, largest + np.abs(views.reward).max())
    if not math.isfinite(violation + rounding):
        raise overflow()
    # Rounding may leave the probabilities of a step summing to a little over 1, which compounds.
    slack = allowance(views, 1.0) * steps
    return (violation + rounding) * steps / (1 - slack) if slack < 1 else math.inf


def lower_bound(views: Views, plan: Plan, steps: float) -> float:
    """What the plan is proved to earn."""
    view = owners(views.first_choice)[plan.choice]
    branches, lengths = runs(views.first_branch, plan.choice)
    assert view[0] == 0 and np.array_equal(lengths, np.diff(plan.first_successor))
    assert np.array_equal(view[plan.successor], views.next_view[branches])
    violation, largest = _check_plan(views, plan, views.sizes[view])
    return float(plan.value[plan.first_value[0]]) - _error(views, violation, largest, steps)


@kernel
def _check_plan(views: Views, plan: Plan, sizes: np.ndarray) -> tuple[float, float]:
    violation = largest = 0.0
    for node in range(len(plan.choice)):
        choice = plan.choice[node]
        for state in range(sizes[node]):
            row, claim, later = views.row[choice] + state, plan.value[plan.first_value[node] + state], 0.0
            for entry in range(views.first_entry[row], views.first_entry[row + 1]):
                successor = plan.successor[plan.first_successor[node] + views.branch[entry]]
                later += views.probability[entry] * plan.value[plan.first_value[successor] + views.target[entry]]
            violation = max(violation, claim - (views.reward[row] + views.discount[choice] * later))
            largest = max(largest, abs(claim) if claim == claim else math.inf)
    return violation, largest


def upper_bound(views: Views, claims: Claims, steps: float) -> float:
    """What no policy can exceed."""
    corners, sizes = len(views.state), views.sizes
    view_of_corner, point_of_state = owners(views.first_corner), owners(claims.first_state)
    assert np.array_equal(claims.view[:corners], view_of_corner)
    assert np.array_equal(claims.first_state[: corners + 1], np.arange(corners + 1))
    assert np.array_equal(views.first_corner[view_of_corner] + claims.state[:corners], np.arange(corners))
    assert np.array_equal(np.diff(claims.first_q), np.diff(views.first_choice)[claims.view])
    assert (claims.state < sizes[claims.view][point_of_state]).all() and claims.witness.max(initial=0) < len(
        claims.view
    )
    assert claims.weight.min() > 0 and (claims.weight[:corners] == 1).all()
    assert (np.abs(np.bincount(point_of_state, claims.weight) - 1) <= EPSILON * (sizes[claims.view] + 1)).all()

    value = np.maximum.reduceat(claims.q, claims.first_q[:-1])
    shape = max(np.diff(views.first_branch).max(), 1), sizes.max()
    room = np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape[0], np.int64)
    violation = _check_claims(views, claims, value, *room, np.zeros(np.diff(views.first_choice).max()))
    # A step can err twice: in a point's claim against the corners', and in theirs against a backup.
    return float(value[0]) + _error(views, violation, float(np.abs(claims.q).max()), 2 * steps)


@kernel
def _check_claims(
    views: Views,
    claims: Claims,
    value: np.ndarray,
    belief: np.ndarray,
    support: np.ndarray,
    count: np.ndarray,
    sums: np.ndarray,
) -> float:
    violation = 0.0
    for point in range(len(claims.view)):
        view = claims.view[point]
        for place in range(views.first_choice[view + 1] - views.first_choice[view]):
            at, bound = claims.first_q[point] + place, math.inf
            if point >= len(views.state):  # the corners' claims cover every belief
                bound = 0.0
                for held in range(claims.first_state[point], claims.first_state[point + 1]):
                    corner = views.first_corner[view] + claims.state[held]
                    bound += claims.weight[held] * claims.q[claims.first_q[corner] + place]
            if bound > claims.q[at] and (point < len(views.state) or claims.first_link[at] >= 0):
                choice = views.first_choice[view] + place
                backup = _backup(
                    views, claims, value, point, choice, claims.first_link[at], belief, support, count, sums
                )
                bound = min(bound, backup)
            violation = max(violation, bound - claims.q[at])
    return violation


def _backup(
    views: Views,
    claims: Claims,
    value: np.ndarray,
    point: int,
    choice: int,
    first_link: int,
    belief: np.ndarray,
    support: np.ndarray,
    count: np.ndarray,
    sums: np.ndarray,
) -> float:
    """`belief` and `count` are all 0 before and after."""
    reward = later = 0.0
    for place in range(claims.first_state[point], claims.first_state[point + 1]):
        row = views.row[choice] + claims.state[place]
        reward += claims.weight[place] * views.reward[row]
        for entry in range(views.first_entry[row], views.first_entry[row + 1]):
            branch, target = views.branch[entry], views.target[entry]
            share = claims.weight[place] * views.probability[entry]
            if belief[branch, target] == 0.0 and share > 0.0:
                support[branch, count[branch]] = target
                count[branch] += 1
            belief[branch, target] += share
    for branch in range(views.first_branch[choice + 1] - views.first_branch[choice]):
        view = views.next_view[views.first_branch[choice] + branch]
        witness = claims.witness[first_link + branch] if first_link >= 0 else -1
        if witness >= 0 and claims.view[witness] == view:
            multiple = 2.0
            for place in range(claims.first_state[witness], claims.first_state[witness + 1]):
                multiple = min(multiple, belief[branch, claims.state[place]] / claims.weight[place])
            for place in range(claims.first_state[witness], claims.first_state[witness + 1]):
                left = belief[branch, claims.state[place]] - multiple * claims.weight[place]
                if left < -4 * EPSILON * multiple * claims.weight[place] - UNDERFLOW:
                    later = math.inf  # the witness names a state twice
                belief[branch, claims.state[place]] = max(left, 0.0)
            later += multiple * value[witness]
        choices = views.first_choice[view + 1] - views.first_choice[view]
        for other in range(choices):
            sums[other] = 0.0
        for place in range(count[branch]):
            state = support[branch, place]
            first = claims.first_q[views.first_corner[view] + state]
            for other in range(choices):
                sums[other] += belief[branch, state] * claims.q[first + other]
            belief[branch, state] = 0.0
        best, count[branch] = sums[0], 0
        for other in range(choices):
            best = max(best, sums[other])
        later += best
    return reward + views.discount[choice] * later
