"""How often a policy comes to each state, discounted or averaged as the objective is: its occupation measure."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mdplang.arrays import Criterion, Graph, Objective, Policy, Process
from mdplang.arrays.transforms import derandomised, following, leaking
from mdplang.solvers.budget import Budget
from mdplang.solvers.proofs.flows import send
from mdplang.solvers.proofs.recurrence import Classes
from mdplang.solvers.search.strategy import StoredSearch
from mdplang.support.native import default_threads, kernel

TRACE = 1e-100  # the weight of a state that is visited, but in a part of the run that counts for nothing


@np.errstate(all="ignore")
def visits(process: Process, objective: Objective, policy: Policy, threads: int | None) -> np.ndarray:
    """For each of the policy's cells."""
    start = np.zeros(process.nodes)
    start[process.start.states] = 1.0 if process.start.probability is None else process.start.probability
    if objective.horizon is not None:
        return _step_by_step(process, objective, policy, start)
    reduced, certain = derandomised(process, policy)
    chain = _discounted(following(reduced, certain.at(0)), objective.discount)
    classes = Classes(replace(chain, duration=None), StoredSearch(Budget(threads or default_threads())))
    passing = classes.node_label < 0
    passing[chain.end] = False
    on_the_way = classes.flows.visits(passing, start)
    arriving = classes.sums(start + classes.flows.onward(on_the_way))
    if chain.duration is not None:  # an average is then for each unit of time
        arriving /= classes.sums(classes.share * chain.lasting)
    at_last = np.nan_to_num(classes.share * np.append(arriving, 0.0)[classes.label])
    if objective.criterion is Criterion.AVERAGE:
        return at_last + TRACE * on_the_way[: chain.states]
    return on_the_way[: chain.states] + TRACE * at_last


def _discounted(chain: Process, discount: float) -> Process:
    """The chain in which the discount is the chance that the run goes on."""
    if discount == 1:
        return chain
    chain = leaking(chain)
    ends = chain.graph.first_entry[1 : chain.states + 1]
    chain.graph.probability[: ends[-1]] *= discount
    chain.graph.probability[ends - 1] = 1 - discount
    return chain


def _step_by_step(process: Process, objective: Objective, policy: Policy, here: np.ndarray) -> np.ndarray:
    found = np.zeros(policy.choice.size)
    for step in range(objective.horizon or 0):
        states = np.flatnonzero(here[: process.states])
        found[policy.cells(states, step)] = here[states]
        positions, choices, probabilities = policy.distribution(states, step)
        rows = process.graph.first_row[states[positions]].astype(np.int64) + choices
        flow, here = objective.discount * here[states[positions]] * probabilities, np.zeros(process.nodes)
        _take(process.graph, rows, flow, process.end, here)
    return found


@kernel
def _take(graph: Graph, rows: np.ndarray, flow: np.ndarray, end: int, inward: np.ndarray) -> None:
    """Sends a flow along each of the rows, and on through the chance nodes."""
    for place in range(len(rows)):
        for entry in range(graph.first_entry[rows[place]], graph.first_entry[rows[place] + 1]):
            inward[graph.target[entry]] += flow[place] * graph.probability[entry]
    for node in range(len(inward) - 1, end, -1):
        send(graph, node, inward[node], inward)
