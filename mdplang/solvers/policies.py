"""What a given policy earns, and where it spends its time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mdplang.arrays import NO_CHOICE, Objective, Policy, Process
from mdplang.arrays.runs import runs
from mdplang.arrays.transforms import derandomised, following
from mdplang.solvers.objectives import by_induction, chain_shares, solve_following
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.recurrence import Shares
from mdplang.solvers.result import NoChoice, Result, Settings, Stage


def evaluate(process: Process, objective: Objective, policy: Policy, settings: Settings | None = None) -> Result:
    """The values of a policy. A state from which it may come to have no choice gets NaN.

    If that is so of a start, this raises `NoChoice`.
    """
    settings = settings or Settings()
    reduced, certain = derandomised(process, policy)
    if policy.is_random and policy.is_stationary and certain.choice.min() != NO_CHOICE:
        result = solve_following(reduced, objective, settings, None)  # it is a chain already
    elif by_induction(process, objective):
        table = np.broadcast_to(certain.choice, (objective.horizon or 0, process.states))
        _require_choices(reduced, table)
        result = solve_following(reduced, objective, settings, table)
    else:
        result = _evaluate_stationary(reduced, objective, certain.at(0), settings)

    def original(step: int, choice: np.ndarray) -> np.ndarray:
        """The policy's own choices, in place of those of the reduced process."""
        return choice if step == objective.horizon else policy.at(step)[: len(choice)]

    def stages() -> Iterator[Stage]:
        assert result.stages is not None
        return (stage._replace(choice=original(stage.time, stage.choice)) for stage in result.stages())

    return replace(result, policy=policy, choice=original(0, result.choice), stages=stages if result.stages else None)


def _evaluate_stationary(process: Process, objective: Objective, choice: np.ndarray, settings: Settings) -> Result:
    _require_choices(process, choice)
    chain, undefined = following(process, choice), choice == NO_CHOICE
    if undefined.any():
        analysis = GraphAnalysis(chain, 1)
        undefined = analysis.reach(analysis.nodes(undefined), analysis.rows()).nodes[: process.states]
        chain = following(process, np.where(undefined, NO_CHOICE, choice))
    result = solve_following(chain, objective, settings, None)
    for side in (result.values, result.lower, result.upper):
        side[undefined] = math.nan
    return replace(result, why_infinite=lambda state: None if undefined[state] else result.why_infinite(state))


def long_run_shares(process: Process, policy: Policy, threads: int | None = None) -> Shares | None:
    """None if there is no long run, because every run ends."""
    reduced, certain = derandomised(process, policy)
    _require_choices(reduced, certain.at(0))
    return chain_shares(following(reduced, certain.at(0)), threads)


def _require_choices(process: Process, policy: np.ndarray) -> None:
    """Raises `NoChoice` for the earliest gap that the start leads to, in choices by state or by time and state."""
    if not policy.size or policy.min() >= 0:
        return
    graph, timed = process.graph, policy.ndim == 2
    seen, states, time = np.zeros(process.states, bool), process.start.states, 0
    while len(states) and not (timed and time == len(policy)):
        choice = (policy[time] if timed else policy)[states]
        if choice.min() < 0:
            raise NoChoice(int(states[np.argmin(choice)]), time)
        seen[states] = not timed
        rows, found = graph.first_row[states] + choice, []
        while len(rows):
            nodes = np.unique(graph.target[runs(graph.first_entry, rows)[0]])
            found.append(nodes[nodes < process.end])
            rows = graph.first_row[nodes[nodes > process.end]]
        states = np.unique(np.concatenate(found))
        states, time = states[~seen[states]], time + 1
