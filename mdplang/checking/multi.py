"""`multi(...)`: several objectives for one policy. Each becomes a total reward, on the model with a memory.

The memory holds which probabilities are settled, and how many steps have passed while a bound can still tell.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdplang.arrays import ExploredModel, Graph, Objective, Process, Reward, StateSpace
from mdplang.arrays.flatten import flatten, require_room
from mdplang.arrays.questions import pose
from mdplang.arrays.runs import bounds_of, owners
from mdplang.checking.doubles import InDoubles
from mdplang.checking.outcomes import Bounded, Outcome
from mdplang.ir.properties import Concern, Multi
from mdplang.solvers import NoValue
from mdplang.solvers.constrained import Columns, Infeasible, StoredAmounts, Unbounded, achievable, pareto
from mdplang.support.diagnostics import LimitError, ModelError

BYTES_PER_ENTRY = 40  # of the model with its memory, while it is being built


def multi(asked: Multi, evaluation: InDoubles) -> Outcome:
    if len(evaluation.starts) > 1:
        raise ModelError("`multi` needs one initial state, and this model has several", hint="choose one with --at")
    try:
        return _answered(asked.concerns, *_with_memory(asked.concerns, evaluation), evaluation)
    except (Infeasible, NoValue, Unbounded):
        hint = "bound the steps, as in C<=100"
        raise ModelError("infinite totals are not supported in `multi`, and this one needs them", hint=hint) from None


def _answered(concerns: Sequence[Concern], process: Process, rewards: list[Reward], evaluation: InDoubles) -> Outcome:
    settings = evaluation.settings
    floors = [-math.inf if each.bound is None else _signed(each, each.bound) for each in concerns]
    limited = [place for place, floor in enumerate(floors) if floor > -math.inf]
    free = [place for place, floor in enumerate(floors) if floor == -math.inf]
    limits = StoredAmounts(process, Objective(), [rewards[place] for place in limited], settings)
    is_met = not limited or _can_meet(limits, [floors[place] for place in limited])
    if not free:
        return Outcome(Bounded(is_met, is_met, is_met))
    if not is_met:
        return Outcome(Bounded(math.nan, math.nan, math.nan), note="no policy meets the limits")

    columns = Columns(StoredAmounts(process, Objective(), rewards, settings), floors)
    if len(free) == 2:
        curve = pareto(columns, free[0], free[1], settings.tolerance)
        points = [
            tuple(
                _shown(concerns[place], low, low + error)
                for place, low, error in zip(free, point, curve.errors, strict=True)
            )
            for point in curve.points
        ]
        return Outcome(None, points=tuple(sorted(points)))
    try:
        best = columns.optimum(np.eye(len(floors))[free[0]].tolist())
    except Unbounded as unbounded:
        if unbounded.value > 0:
            raise
        # Every policy has some amount of -inf. For those that meet the limits, that can only be this one.
        return Outcome(_shown(concerns[free[0]], -math.inf, -math.inf))
    error = None if best.upper - best.lower <= best.allowed else LimitError("the bounds are wider than was asked")
    return Outcome(_shown(concerns[free[0]], best.lower, max(best.upper, best.lower)), error=error)


def _can_meet(limits: StoredAmounts, floors: Sequence[float]) -> bool:
    try:
        return achievable(limits, floors)
    except Unbounded as unbounded:
        if unbounded.value > 0:
            raise
        return False  # every policy has some amount of -inf


def _sign(concern: Concern) -> float:
    """What makes more of its reward better."""
    return 1.0 if concern.maximize != concern.negated else -1.0


def _signed(concern: Concern, value: float) -> float:
    return _sign(concern) * (1 - value if concern.negated else value)


def _shown(concern: Concern, earned: float, most: float) -> Bounded:
    """From signed bounds, of which a policy earns the first."""
    value, other = (float(_sign(concern) * side) + 0.0 for side in (earned, most))
    if not concern.negated:
        return Bounded(value, min(value, other), max(value, other))
    lower, upper = math.nextafter(1 - max(value, other), -1), math.nextafter(1 - min(value, other), 2)
    return Bounded(1 - value, lower, upper)


def _with_memory(concerns: Sequence[Concern], evaluation: InDoubles) -> tuple[Process, list[Reward]]:
    """A copy of the model for each content of the memory, less the states that cannot be reached."""
    explored = evaluation.explored
    graph, states = flatten(explored.process), explored.process.states
    latest = max(each.first if each.last is None else each.last + 1 for each in concerns)  # later steps are alike
    settlings = 1 << sum(each.earnings is None for each in concerns)
    copies = (latest + 1) * settlings
    if (entries := copies * len(graph.target)) > 1 << 24:
        try:
            require_room(entries, entries, BYTES_PER_ENTRY)
        except LimitError:
            message = f"`multi` needs {copies:,} copies of the model, which do not fit in memory"
            raise LimitError(message, hint="use fewer probabilities, or smaller step bounds") from None

    chooser = owners(graph.first_row[: states + 1])
    step, settled = (part[:, None] for part in np.divmod(np.arange(copies), settlings))
    following = np.minimum(step + 1, latest) * settlings + settled + np.zeros(states, np.int64)  # by copy and state
    rewards, bit = {}, 1
    for place, concern in enumerate(concerns):
        counts = (step >= concern.first) & (step <= (latest if concern.last is None else concern.last))
        if concern.earnings is None:
            arrives = counts & evaluation.holds(concern.goal)
            following |= bit * (arrives | evaluation.holds(concern.missed))
            earned, bit = (arrives & (settled & bit == 0))[:, chooser].astype(float), 2 * bit
        else:
            reward = evaluation.reward(concern.earnings)
            earned = counts * (reward.sign * reward.choices)
        rewards[str(place)] = Reward(earned.ravel(), None, _sign(concern))

    def repeated(bounds: np.ndarray) -> np.ndarray:
        return bounds_of(np.tile(np.diff(bounds), copies)).astype(np.uint32)

    target = following[:, owners(graph.first_entry[graph.first_row[: states + 1]])] * states + graph.target
    first_row = repeated(graph.first_row[: states + 1])
    product = Graph(
        np.append(first_row, first_row[-1]),
        repeated(graph.first_entry),
        target.ravel().astype(np.uint32),
        np.tile(graph.probability, copies),
    )
    process = Process(product, copies * states, np.empty(0), explored.process.start)
    space, label = StateSpace.numbered(process.states), np.tile(explored.label, copies)
    whole = ExploredModel(process, space, explored.labels, label, rewards)
    reachable = pose(whole, Objective(), {}, goal=np.zeros(process.states, bool))
    assert reachable.explored
    return replace(reachable.process, goal=None), list(reachable.explored.rewards.values())
