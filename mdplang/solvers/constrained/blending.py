"""From a draw between policies to one policy that earns as much, with no more random choices than there are floors.

These are all candidates. One counts only if its own evaluation shows that it is good enough.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Policy
from mdplang.solvers.constrained.amounts import Amounts
from mdplang.solvers.constrained.columns import FINEST, Columns, Optimum
from mdplang.support import progress

RARE = (1e-6, 1e-9, 1e-12, 0.0)  # visits, below which a choice is tried without
NOISE = 1e-9  # of a change in visits


class Blend(NamedTuple):
    policy: Policy
    earned: np.ndarray  # as `Amounts.all_earned` gives it
    tolerance: float  # of that evaluation


def blended(columns: Columns, optimum: Optimum, held: Sequence[int] = ()) -> Blend | None:
    """None if the draw has to be made at the start: as between two loops, where a run stays in the one it enters.

    The `held` amounts have no floors, but must each stay as good as they are under the draw.
    """
    amounts, policies, outward = columns.amounts.among(optimum.policies)
    optimum, tolerance = optimum._replace(policies=policies), columns.fine_tolerance(optimum)
    floors = np.array([columns.least(amount) for amount in range(len(optimum.aim))])
    for amount in held:
        mean = optimum.shares @ optimum.earned[:, amount]
        floors[amount] = mean - amounts.settings.tolerance * max(abs(mean), amounts.units[amount])
    limited = floors > -math.inf
    least = (optimum.lower if optimum.falls_short else optimum.upper) - optimum.allowed
    for policy in _candidates(amounts, optimum, limited, tolerance):
        earned = amounts.all_earned(policy, tolerance)
        is_good = np.isfinite(earned).all() and optimum.aim @ earned[1] >= least and np.all(earned[1] >= floors)
        if is_good and _extra_choices(policy) <= np.count_nonzero(limited):
            return Blend(outward(policy), earned, tolerance)
    return None


def _candidates(amounts: Amounts, optimum: Optimum, limited: np.ndarray, tolerance: float) -> Iterator[Policy]:
    progress.report("choosing where to choose at random")
    if optimum.shares.max() > 1 - 1e-9:
        yield optimum.policies[int(np.argmax(optimum.shares))]
    if len(optimum.policies) == 2:
        yield from _between_two(amounts, optimum, tolerance)
    flows = np.array([s * amounts.visits(policy) for s, policy in zip(optimum.shares, optimum.policies, strict=True)])
    choices = np.array([policy.choice.ravel() for policy in optimum.policies])
    usual = choices[np.argmax(flows, axis=0), np.arange(flows.shape[1])]
    tried = -1
    for rare in RARE:
        cells = np.flatnonzero(np.any((choices != usual) & (flows > rare), axis=0))
        if len(cells) > tried:
            tried, rows = len(cells), (np.tile(cells, len(flows)), choices[:, cells].ravel(), flows[:, cells].ravel())
            policy = Policy.randomised(usual.reshape(optimum.policies[0].choice.shape), *rows)
            yield _with_fewer_lotteries(amounts, policy, optimum.aim, limited, tolerance)


def _between_two(amounts: Amounts, optimum: Optimum, tolerance: float) -> Iterator[Policy]:
    """Going from one policy to the other a state at a time, bisects for the state where the floor is crossed."""
    amount = int(np.argmax(optimum.prices * np.ptp(optimum.earned, axis=0)))
    floor = optimum.shares @ optimum.earned[:, amount]
    short, ample = (optimum.policies[place].choice for place in np.argsort(optimum.earned[:, amount]))

    def earned(policy: Policy) -> float:
        return amounts.earned(policy, amount, tolerance)[0]

    def lottery(chance: float) -> Policy:
        choices = np.array([short.flat[cells[0]], ample.flat[cells[0]]])
        return Policy.randomised(short, np.repeat(cells, 2), choices, np.array([1 - chance, chance]))

    low, high = earned(Policy(short)), earned(Policy(ample))
    while len(cells := np.flatnonzero(short != ample)) > 1 and high - low > tolerance * abs(floor):
        middle, half = short.copy(), cells[: len(cells) // 2]
        middle.flat[half] = ample.flat[half]
        if (value := earned(Policy(middle))) < floor:
            short, low = middle, value
        else:
            ample, high = middle, value
    if len(cells) != 1 or not -math.inf < low < floor < high:
        yield Policy(ample if low < floor else short)
    elif low < (even := earned(lottery(0.5))) < high:
        # The odds of the two amounts are those of the two actions, times a factor that the even lottery reveals.
        odds = (floor - low) / (high - floor) * (high - even) / (even - low)
        yield lottery(odds / (1 + odds))


def _with_fewer_lotteries(
    amounts: Amounts, policy: Policy, aim: np.ndarray, limited: np.ndarray, tolerance: float
) -> Policy:
    """Amounts are linear in the visits to the choices. So while there are more ways to shift those than there are
    floors, some combination leaves the limited amounts alone, and can be followed until a choice drops out."""
    most, (cells, choices, probabilities) = np.count_nonzero(limited), policy.lotteries
    if _extra_choices(policy) <= most:
        return policy

    def outcome(weights: np.ndarray) -> np.ndarray:
        tilted = Policy.randomised(policy.choice, cells, choices, weights)
        flows = amounts.visits(tilted)[cells] * tilted.lotteries.probabilities
        return np.append(flows, amounts.all_earned(tilted, max(tolerance / 100, FINEST))[0])

    rows, origin = np.arange(len(cells)), outcome(probabilities)
    if not (np.isfinite(origin).all() and origin[rows].all()):
        return policy
    scale = np.append(origin[rows], np.maximum(np.abs(origin[len(rows) :]), amounts.units))
    ways = np.array([outcome(probabilities + (rows == row)) for row in np.delete(rows, policy.lotteries.first)])
    ways, left = (ways - origin) / scale, np.ones(len(rows))
    while len(ways) > most:
        way = np.linalg.svd(ways[: most + 1, len(rows) :][:, limited].T)[2][-1] @ ways[: most + 1]
        if (way * scale)[len(rows) :] @ aim < 0:
            way = -way
        if not (falling := np.flatnonzero(way[rows] < -NOISE * np.abs(way[rows]).max())).size:
            break
        dropped = falling[np.argmax(way[falling] / -np.maximum(left[falling], NOISE**2))]
        left = (left - left[dropped] / way[dropped] * way[rows]).clip(0)
        pivot = np.argmax(np.abs(ways[:, dropped]))
        ways = np.delete(ways - np.outer(ways[:, dropped] / ways[pivot, dropped], ways[pivot]), pivot, axis=0)
        left[dropped], ways[:, dropped] = 0.0, 0.0
    return Policy.randomised(policy.choice, cells, choices, np.where(left > NOISE, left * origin[rows], 0.0))


def _extra_choices(policy: Policy) -> int:
    return len(policy.lotteries.cells) - len(policy.lotteries.first)
