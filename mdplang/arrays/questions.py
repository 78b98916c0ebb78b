"""Poses a question on an explored model: the reduction that gives the solvers one signed reward, and a goal."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mdplang.arrays.compiled import CompiledModel
from mdplang.arrays.explored import DURATION, ENDED, ExploredModel, Reward
from mdplang.arrays.objective import Criterion, Objective
from mdplang.arrays.process import Graph, Start
from mdplang.arrays.runs import bounds_of, places
from mdplang.arrays.states import StateSpace
from mdplang.arrays.timeline import without_time
from mdplang.arrays.transforms import jump, rewired
from mdplang.support.native import kernel


def pose(
    explored: ExploredModel,
    objective: Objective,
    weights: Mapping[str, float],
    goal: np.ndarray | None = None,
    missed: np.ndarray | None = None,
) -> CompiledModel:
    """The question of optimising a weighted sum of named rewards, in the objective's unit, or else a probability.

    A run ends at a `goal` state, and it ends without success at a `missed` one. Both are a bool for each state.
    The result has only the states that can still be reached, and its `explored` numbers them as its graph does.
    """
    if objective.horizon != explored.horizon or not covers(explored, goal, missed):
        raise ValueError("the model was not explored far enough for this question")
    if goal is not None:
        ends = goal if missed is None else goal | missed
        if explored.stopped is None or not np.array_equal(ends, explored.stopped):
            explored, kept = _ending_at(explored, ends)
            goal = goal[kept]

    if objective.criterion is Criterion.PROBABILITY:
        assert goal is not None
        reward, final = _on_arrival(explored, goal, objective.sign)
    else:
        reward, final = weighted_sum(explored, {name: objective.sign * weight for name, weight in weights.items()})
    is_per_time = objective.waits and objective.criterion is Criterion.AVERAGE
    duration = explored.rewards[DURATION].choices if is_per_time else None
    compiled = CompiledModel(
        replace(explored.process, reward=reward, goal=goal, final=final, duration=duration),
        objective,
        explored.states,
        explored.labels,
        explored.label,
        first_time=explored.first_time,
        sizes=explored.sizes,
        notes=explored.notes,
        explored=explored,
    )
    return without_time(compiled)


def covers(explored: ExploredModel, goal: np.ndarray | None, missed: np.ndarray | None = None) -> bool:
    """Whether a question ends the run wherever the exploration stopped."""
    if explored.stopped is None:
        return True
    ends = [states[explored.stopped] for states in (goal, missed) if states is not None]
    return bool(np.logical_or.reduce(ends).all()) if ends else not explored.stopped.any()


def weighted_sum(explored: ExploredModel, weights: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray | None]:
    """Of named rewards: the `reward` and the `final` of a process."""
    terms = [(weight, explored.rewards[name]) for name, weight in weights.items() if weight]
    if len(terms) == 1 and terms[0][0] * terms[0][1].sign == 1:
        return terms[0][1].choices, terms[0][1].final
    choices, final = _nothing(explored)
    for weight, reward in terms:
        choices += weight * reward.sign * reward.choices
        if final is not None and reward.final is not None:
            final += weight * reward.sign * reward.final
    return choices, final


def _nothing(explored: ExploredModel) -> tuple[np.ndarray, np.ndarray | None]:
    process = explored.process
    has_final = explored.horizon is not None and not process.timed
    return np.zeros(process.choices), np.zeros(process.states) if has_final else None


def _on_arrival(explored: ExploredModel, goal: np.ndarray, amount: float) -> tuple[np.ndarray, np.ndarray | None]:
    """A reward that is earned once, at the goal, so that its expectation is a probability."""
    choices, final = _nothing(explored)
    choices[explored.process.graph.first_row[: len(goal)][goal]] = amount
    if final is not None:
        final[goal] = amount
    return choices, final


def _ending_at(explored: ExploredModel, ends: np.ndarray) -> tuple[ExploredModel, np.ndarray]:
    """The model as if exploring had stopped at these states, and the old number of each state that it keeps."""
    old = explored.process
    horizon = -1 if explored.horizon is None or old.timed else explored.horizon
    kept, reached = _reachable(old.graph, old.start, ends, horizon)
    ends = ends[kept]
    is_cut = ends.copy()
    if 0 <= horizon < len(reached):  # the way round a goal may be longer, so more states may be first met here
        is_cut[reached[horizon - 1] if horizon else 0 :] = True

    first_row = old.graph.first_row[kept].astype(np.int64)
    counts = np.where(is_cut, 1, old.graph.first_row[kept + 1] - first_row)
    rows, first_choice = np.repeat(first_row, counts) + places(counts), bounds_of(counts)
    cut_rows = first_choice[:-1][is_cut]
    label = explored.label[rows]
    label[cut_rows] = ENDED

    def narrowed(reward: Reward) -> Reward:
        final = None if reward.final is None else np.where(ends, 0.0, reward.final[kept])
        choices = reward.choices[rows]
        choices[cut_rows] = 0.0 if final is None else final[is_cut]
        return Reward(choices, final, reward.sign)

    rewards = {name: narrowed(reward) for name, reward in explored.rewards.items()}
    rows[cut_rows] = jump(old.end)
    process = rewired(old, rows, first_choice, old.reward)

    # A state that is dropped counts as the end. Only chance nodes that nothing reaches any more lead to one.
    dropped = old.states - len(kept)
    number = np.maximum(np.arange(old.nodes, dtype=np.uint32), old.end) - np.uint32(dropped)
    number[kept] = np.arange(len(kept))
    process = replace(
        process,
        graph=process.graph._replace(target=number[process.graph.target]),
        states=len(kept),
        start=old.start._replace(states=number[old.start.states]),
        layers=tuple(end - dropped for end in old.layers),
        reached=None if old.reached is None else reached,
    )
    states = StateSpace(explored.states.variables, explored.states.keys[kept])
    return replace(explored, process=process, states=states, label=label, rewards=rewards, stopped=ends), kept


def _reachable(graph: Graph, start: Start, ends: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The states in the order of a breadth-first search, and how many are found within each number of steps."""
    nodes = len(graph.first_row) - 1
    order, waiting, reached = (np.empty(size, np.int64) for size in (len(ends), nodes, len(ends)))
    seen = np.zeros(nodes, bool)
    order[: len(start.states)] = start.states
    seen[start.states] = True
    reached[0] = len(start.states)
    levels = _search(graph, ends, horizon, seen, waiting, order, reached)
    return order[: reached[levels - 1]], reached[:levels]


@kernel
def _search(
    graph: Graph,
    ends: np.ndarray,
    horizon: int,
    seen: np.ndarray,
    waiting: np.ndarray,
    order: np.ndarray,
    reached: np.ndarray,
) -> int:
    """Expands a level's states and then its chance nodes, as exploring does. Returns the number of levels."""
    level, first, found = 0, 0, reached[0]
    while level != horizon:
        done, queued = 0, 0
        for place in range(first, found):
            if not ends[order[place]]:
                waiting[queued] = order[place]
                queued += 1
        first = found
        while done < queued:
            node = waiting[done]
            done += 1
            for entry in range(graph.first_entry[graph.first_row[node]], graph.first_entry[graph.first_row[node + 1]]):
                target = graph.target[entry]
                if seen[target]:
                    continue
                seen[target] = True
                if target < len(ends):
                    order[found] = target
                    found += 1
                else:
                    waiting[queued] = target
                    queued += 1
        if found == first:
            break
        level += 1
        reached[level] = found
    return level + 1
