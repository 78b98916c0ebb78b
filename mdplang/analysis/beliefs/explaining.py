"""The Bellman equation at a belief. Each belief that may follow is solved as a problem of its own."""

from __future__ import annotations

import time
from typing import NamedTuple

from mdplang.analysis.beliefs.tracking import Belief, Sight
from mdplang.analysis.hidden import Interrupted, optimum
from mdplang.analysis.lookup import Action
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import LimitError, UsageError

PATIENCE = 10  # seconds for all the solves, if the user names none
MOST_SOLVES = 1000


class Worked(NamedTuple):
    """An action. Amounts are in the objective's unit, and pairs are lower and upper bounds."""

    action: Action
    reward: float
    outcomes: list[tuple[Sight, tuple[float, float]]]  # with the optimal value of each next belief
    q: tuple[float, float]


def worked_actions(belief: Belief, settings: Settings, seconds: float | None) -> list[Worked]:
    """The best first, by what each is sure to earn."""
    if not belief.actions:
        raise UsageError("the run has ended at this belief, so there is no decision to explain")
    objective = belief.model.objective
    following = [belief.sights_after(choice) for choice in range(len(belief.actions))]
    beliefs = {_key(sight.belief): sight.belief for sights in following for sight in sights}
    if len(beliefs) > MOST_SOLVES:
        raise LimitError(f"{len(beliefs):,} beliefs may follow this one, and at most {MOST_SOLVES:,} can be explained")
    deadline, values = time.monotonic() + (seconds or PATIENCE), {}
    for done, (key, later) in enumerate(beliefs.items()):
        share = max(deadline - time.monotonic(), 1e-3) / (len(beliefs) - done)
        answer = optimum(later.as_start(), settings, share)
        if answer.found.stop == "interrupt":
            raise Interrupted("interrupted before the bounds met")
        values[key] = answer.headline[1:]
    worked = []
    for choice, (action, sights) in enumerate(zip(belief.actions, following, strict=True)):
        reward = objective.sign * belief.reward(choice) + 0.0
        outcomes = [(sight, values[_key(sight.belief)]) for sight in sights]
        lower, upper = (sum(sight.probability * value[side] for sight, value in outcomes) for side in (0, 1))
        q = reward + objective.discount * lower, reward + objective.discount * upper
        worked.append(Worked(action, reward, outcomes, q))
    return sorted(worked, key=lambda each: -min(objective.sign * bound for bound in each.q))


def _key(belief: Belief) -> bytes:
    return belief.states.tobytes() + belief.shares.tobytes()
