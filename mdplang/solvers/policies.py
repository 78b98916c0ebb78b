"""What a given policy earns, and where it spends its time."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mdplang.arrays import Objective, Process
from mdplang.arrays.runs import runs
from mdplang.arrays.transforms import averaged, following
from mdplang.solvers.objectives import by_induction, chain_shares, solve_following
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.recurrence import Shares
from mdplang.solvers.result import NoChoice, Result, Settings


def evaluate(
    process: Process, objective: Objective, policy: np.ndarray | None, settings: Settings | None = None
) -> Result:
    """The values of a policy: choices by state, or by time and state, or None for uniformly random ones.
    States whose value depends on a choice of -1 get NaN, unless the start is among them: that raises `NoChoice`."""
    settings = settings or Settings()
    if policy is None:
        return solve_following(averaged(process), objective, settings, None)
    if by_induction(process, objective):
        table = np.broadcast_to(policy, (objective.horizon or 0, process.states))
        require_choices(process, table)
        return solve_following(process, objective, settings, table)
    require_choices(process, policy)
    chain, undefined = following(process, policy), policy < 0
    if undefined.any():
        analysis = GraphAnalysis(chain, 1)
        undefined = analysis.reach(analysis.nodes(undefined), analysis.rows()).nodes[: process.states]
        chain = following(process, np.where(undefined, -1, policy))
    result = solve_following(chain, objective, settings, None)
    for side in (result.values, result.lower, result.upper):
        side[undefined] = math.nan
    return replace(
        result,
        choice=policy.astype(np.int32),
        why_infinite=lambda state: None if undefined[state] else result.why_infinite(state),
    )


def long_run_shares(process: Process, policy: np.ndarray | None, threads: int | None = None) -> Shares | None:
    """None if there is no long run, because every run ends. The policy is as for `solvers.evaluate`."""
    if policy is not None:
        require_choices(process, policy)
    chain = averaged(process) if policy is None else following(process, policy)
    return chain_shares(chain, threads)


def require_choices(process: Process, policy: np.ndarray) -> None:
    """Raises `NoChoice` for the earliest -1 that a policy, by state or by time and state, reaches from the start."""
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
