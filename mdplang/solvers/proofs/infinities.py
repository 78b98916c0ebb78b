"""Which values are infinite, and why.

A state is worth -inf if every policy risks a loss without limit. It is worth +inf if a policy that runs no such risk
may reach a gain without limit. If such a gain can be reached only at that risk, the state has no value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.reduction import Settled
from mdplang.solvers.result import Infinite, NoValue

Causes = Sequence[tuple[Any, np.ndarray]]  # each cause of `Infinite`, with the nodes to blame for it


def gamble(state: int) -> NoValue:
    return NoValue(
        "the value is a gamble between +inf and -inf",
        state,
        "one outcome gains without limit and another loses without limit: remove one, or add a discount or a horizon",
    )


def finite_rows(analysis: GraphAnalysis) -> np.ndarray:
    return analysis.rows(analysis.process.reward > -math.inf)


def avoiding_ruin(analysis: GraphAnalysis) -> np.ndarray:
    """The rows after which a reward of -inf can be avoided for ever."""
    rows = finite_rows(analysis)
    ruined = analysis.nodes(~analysis.owning(rows)[: analysis.process.states])
    return analysis.forced(ruined, rows).untouched


def settle(analysis: GraphAnalysis, safe: np.ndarray, growing: np.ndarray, policy: np.ndarray) -> Settled:
    """The infinite values. The `safe` rows risk no -inf, and states with none are worth that. The `growing` nodes are
    worth +inf under `policy`."""
    process, states = analysis.process, analysis.process.states
    values = np.where(analysis.owning(safe)[:states], math.nan, -math.inf)
    jackpots = process.reward == math.inf
    if growing.any() or jackpots.any():
        won = jackpots & safe[: process.choices]
        seeds = growing | analysis.owning(won)
        boundless = analysis.reach(seeds, safe).nodes[:states]
        tempted = analysis.reach(growing | analysis.owning(jackpots), analysis.rows()).nodes[:states] & ~boundless
        if tempted.any():
            direct = analysis.reach(seeds, analysis.rows()).distance[:states]
            raise gamble(int(np.argmin(np.where(tempted, direct, process.nodes))))
        values[boundless] = math.inf
        policy = analysis.toward(seeds, safe, analysis.first(won, policy))
    return Settled(values, policy, safe)


def explainer(
    analysis: GraphAnalysis, values: np.ndarray, causes: Callable[[float], Causes]
) -> Callable[[int], Infinite | None]:
    """Explains an infinite value by the nearest state to blame, among those that share the value."""
    process = analysis.process

    @cache
    def blame(value: float) -> tuple[Causes, np.ndarray, np.ndarray]:
        sharing = analysis.nodes(values == value)
        named = [("infinite reward", analysis.owning(process.reward == value)), *causes(value)]
        culprits = np.any([nodes for _, nodes in named], axis=0) & sharing
        reach = analysis.reach(culprits, analysis.rows(sharing[analysis.chooser]))
        return named, reach.distance, reach.via

    def why(state: int) -> Infinite | None:
        if not math.isinf(values[state]):
            return None
        named, distance, via = blame(float(values[state]))
        while distance[state] > 0:
            row = via[state]
            targets = process.graph.target[process.graph.first_entry[row] : process.graph.first_entry[row + 1]]
            state = int(targets[distance[targets] == distance[state] - 1][0])
        return next((Infinite(cause, state) for cause, nodes in named if nodes[state]), None)

    return why
