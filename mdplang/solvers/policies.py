"""What a given policy earns, and where it spends its time."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mdplang.arrays import NO_CHOICE, Objective, Policy, Process
from mdplang.arrays.runs import runs
from mdplang.arrays.transforms import derandomised, following
from mdplang.solvers.objectives import chain_shares, solve_following
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.recurrence import Shares
from mdplang.solvers.result import NoChoice, Result, Settings, Stages


def evaluate(process: Process, objective: Objective, policy: Policy, settings: Settings | None = None) -> Result:
    """The values of a policy. A state from which it may come to have no choice gets NaN.

    If that is so of a start, this raises `NoChoice`.
    Under `choice logit` a lottery also earns the shocks that it follows.
    """
    settings = settings or Settings()
    reduced, certain = derandomised(process, policy)
    if objective.logit and policy.is_random:  # a state of the reduced process has a choice for each time
        reduced = replace(reduced, reward=reduced.reward + objective.logit * policy.entropy().T.ravel())
    objective = replace(objective, logit=0.0)
    if policy.is_random and policy.is_stationary and certain.choice.min() != NO_CHOICE:
        result = solve_following(reduced, objective, settings, None)  # it is a chain already
    elif objective.horizon is not None:
        table = certain.at(0) if process.timed else np.broadcast_to(certain.choice, (objective.horizon, process.states))
        _require_choices(reduced, table)
        result = solve_following(reduced, objective, settings, table)
    else:
        result = _evaluate_stationary(reduced, objective, certain.at(0), settings)
    return with_policy(result, process, objective, policy)


def with_policy(result: Result, process: Process, objective: Objective, policy: Policy) -> Result:
    """A result with this policy's choices, in place of those that stood for them."""

    def stages(times: range, keep: bool = True) -> Stages:
        assert result.stages is not None
        return result.stages(times, keep)._replace(choice=_choices_at(process, objective, policy, times))

    choice = _choices_at(process, objective, policy, range(1))
    return replace(result, policy=policy, choice=choice, stages=stages if result.stages else None)


def _choices_at(process: Process, objective: Objective, policy: Policy, times: range) -> np.ndarray:
    """The policy's own choices, which stand in for those of the reduced process."""
    if process.timed:
        return policy.at(0)[process.nodes_at(times[0]).start : process.states_at(times[-1])]
    at_horizon = np.broadcast_to(np.int32(NO_CHOICE), process.states)
    rows = ((at_horizon if time == objective.horizon else policy.at(time))[process.nodes_at(time)] for time in times)
    return next(rows) if len(times) == 1 else np.concatenate(list(rows))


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
    graph, by_time = process.graph, policy.ndim == 2
    seen, states, time = np.zeros(process.states, bool), process.start.states, 0
    while len(states) and not (by_time and time == len(policy)):
        choice = (policy[time] if by_time else policy)[states]
        if choice.min() < 0:
            raise NoChoice(int(process.located(states)[0][np.argmin(choice)]), time)
        seen[states] = not by_time
        rows, found = graph.first_row[states] + choice, []
        while len(rows):
            nodes = np.unique(graph.target[runs(graph.first_entry, rows)[0]])
            found.append(nodes[nodes < process.end])
            rows = graph.first_row[nodes[nodes > process.end]]
        states = np.unique(np.concatenate(found))
        states, time = states[~seen[states]], time + 1
