"""Seeded models of hundreds to thousands of states, many of them harsh. Runs end at state 0 or at the last state."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mdplang.arrays import Criterion, Objective, Start
from mdplang.testing.strategies import process_of


def chain(random, size):
    """A queue: each action has its own rate of service, so values span many orders of magnitude."""
    here, arrival = np.arange(size), random.uniform(0.1, 0.4)
    targets = np.stack([here + 1, here - 1, here], 1).clip(0, size - 1)
    return [(targets, np.tile([arrival, rate, 1 - arrival - rate], (size, 1))) for rate in random.uniform(0.1, 0.6, 3)]


def rough_chain(random, size):
    """Every state and action has its own odds, which makes wells that take ages to leave."""
    targets = (np.arange(size)[:, None] + [-2, -1, 1, 2]).clip(0, size - 1)
    return [(targets, random.dirichlet(np.full(4, 30.0), size)) for _ in range(2)]


def restarts(random, size):
    """Each step forward risks a fall to the last of some checkpoints; a slower action risks less."""
    here, gap = np.arange(size), random.integers(5, 200)
    targets = np.stack([here + 1, (here // gap * gap).clip(1), here, 0 * here], 1).clip(0, size - 1)
    risks = zip(random.uniform(0, 0.2, 2), (0, 0.5), 10 ** random.uniform(-9, -2, 2), strict=True)
    return [(targets, np.tile([1 - fall - wait - ruin, fall, wait, ruin], (size, 1))) for fall, wait, ruin in risks]


def _steps(size):
    side = int(size**0.5)
    x, y = np.divmod(np.arange(side * side), side)
    moves = [(1, 0), (0, 1), (-1, 0), (0, -1), (0, 0)]
    return np.stack([(x + a).clip(0, side - 1) * side + (y + b).clip(0, side - 1) for a, b in moves], 1)


def grid(random, size):
    """A slippery floor with a few pits."""
    targets, slip = _steps(size), 10 ** random.uniform(-4, -0.5)
    targets[random.random(len(targets)) < random.choice([0, 0.02, 0.2]), 4] = 0
    return [(targets, np.tile(slip / 5 + (1 - slip) * np.eye(5)[way], (len(targets), 1))) for way in range(4)]


def queues(random, size):
    """One server and two queues, either of which may overflow."""
    targets, (a, b), rate = _steps(size), random.uniform(0.05, 0.25, 2), random.uniform(0.3, 0.5)
    targets[(targets[:, :2] == targets[:, 4:]).any(1), :2] = len(targets) - 1
    rows = [a, b, rate, 0, 1 - a - b - rate], [a, b, 0, rate, 1 - a - b - rate]
    return [(targets, np.tile(row, (len(targets), 1))) for row in rows]


def clusters(random, size):
    """Groups that mix quickly, in a row, with rare moves between them."""
    here, width, rare = np.arange(size)[:, None], random.integers(5, 50), 10 ** random.uniform(-9, -2)

    def action():
        inside = here // width * width + random.integers(0, width, (size, 3))
        targets = np.hstack([inside, here - width, here + width]).clip(0, size - 1)
        leaving = rare * random.uniform(0.5, 1, (size, 2))
        return targets, np.hstack([random.dirichlet([2, 2, 2], size) * (1 - leaving.sum(1, keepdims=True)), leaving])

    return [action(), action()]


def rare_events(random, size):
    """Random moves, some of them very unlikely, in a band wide or narrow."""
    here, reach = np.arange(size)[:, None], random.choice([10, 100])

    def action():
        targets = np.hstack([here + random.integers(-reach, reach + 1, (size, 3)), here - 1, here + 1])
        weights = 10 ** -(random.uniform(0, 1, (size, 5)) + random.choice([0, 0, 3, 8], (size, 5)))
        return targets.clip(0, size - 1), weights / weights.sum(1, keepdims=True)

    return [action(), action()]


FAMILIES = [chain, rough_chain, restarts, grid, queues, clusters, rare_events]
OBJECTIVES = {
    "most likely": Objective(Criterion.PROBABILITY),
    "least likely": Objective(Criterion.PROBABILITY, maximize=False),
    "cheapest until": Objective(Criterion.UNTIL, maximize=False),
    "dearest until": Objective(Criterion.UNTIL),
    "total": Objective(),
    "discounted": Objective(discount=0.99999),
    "average": Objective(Criterion.AVERAGE),
    "horizon": Objective(horizon=50),
}


def problem(family, name, seed, size):
    """The process, and the same as one sparse matrix and one vector of signed rewards for each action."""
    random, objective = np.random.default_rng([seed, size]), OBJECTIVES[name]
    actions = family(random, size)
    size = len(actions[0][0])
    ends = np.isin(np.arange(size), [0, size - 1])
    rewards = objective.sign * random.uniform(0.1, 1, (len(actions), size)) * (random.random(size) < 0.7) * ~ends
    if name == "total":
        rewards = np.where(np.arange(size) == size - 1, float(size), -rewards)
    if objective.criterion is Criterion.PROBABILITY:
        rewards = np.tile(objective.sign * (np.arange(size) == size - 1), (len(actions), 1))
    matrices = []
    for targets, chances in actions:
        targets[ends] = size // 2 if name == "average" else size  # a new run, or the end node
        places = np.arange(size).repeat(targets.shape[1]), targets.ravel()
        matrices.append(sparse.csr_array((chances.ravel(), places), (size, size + 1)))
        matrices[-1].eliminate_zeros()

    def row(matrix, state):
        own = slice(*matrix.indptr[state : state + 2])
        return list(zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True))

    choices = [[(r[s], row(matrix, s)) for r, matrix in zip(rewards, matrices, strict=True)] for s in range(size)]
    process = process_of(choices)
    if objective.criterion in (Criterion.PROBABILITY, Criterion.UNTIL):
        process = replace(process, goal=ends if objective.criterion is Criterion.UNTIL else np.arange(size) == size - 1)
    process = replace(process, start=Start(np.array([1 if seed % 2 else size // 2], np.uint32)))
    return process, [matrix[:, :size] for matrix in matrices], rewards
