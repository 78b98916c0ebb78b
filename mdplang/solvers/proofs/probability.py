"""The chance of reaching a goal, with no horizon: the least solution of v = T v with v = 1 at the goal.

The graph decides where it is exactly 0 and exactly 1. For the other states it is a total reward.
"""

from __future__ import annotations

import math

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.solvers.proofs.reduction import Collapse, Settled, solve_open


def probability(process: Process, target: Target, search: Search) -> Bounds:
    assert process.goal is not None
    analysis, sign = GraphAnalysis(process, search.threads), target.sign
    never, surely, policy = (_most if sign > 0 else _least)(analysis, analysis.nodes(process.goal))
    never, surely = never[: process.states], surely[: process.states]
    if target.needs_no_numbers:
        analysis.release()
        sides = [np.where(surely, sign, np.where(never, 0.0, sign / 2 + shift)) for shift in (0.0, -0.5, 0.5)]
        return Bounds(sides[0], sides[1], sides[2], policy)
    settled = Settled(np.where(surely, sign, math.nan), policy, analysis.rows())
    np.copyto(settled.values, 0.0, where=never)
    collapse = None
    if sign > 0:  # one who minimises would stay in a loop, so it is among the zeros
        collapse = Collapse(
            analysis.end_components(settled.open_rows(analysis)), np.full(process.states, -math.inf), policy
        )
    bounds = solve_open(analysis, process.reward, settled, target, search, collapse=collapse)
    return between_exact(bounds, never, surely, sign)


def between_exact(bounds: Bounds, never: np.ndarray, surely: np.ndarray, sign: float) -> Bounds:
    """Changes the bounds so that they are 0 or 1 on both sides exactly where the probability is."""
    near, far = (bounds.lower, bounds.upper) if sign > 0 else (bounds.upper, bounds.lower)
    below_1, above_0 = sign * math.nextafter(1, 0), sign * math.nextafter(0, 1)
    np.clip(near, *sorted((0.0, below_1)), out=near)
    np.clip(far, *sorted((above_0, sign)), out=far)
    np.clip(bounds.values, bounds.lower, bounds.upper, out=bounds.values)
    for side in bounds[:3]:
        np.copyto(side, sign, where=surely)
        np.copyto(side, 0.0, where=never)
    return bounds


def _most(analysis: GraphAnalysis, goal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the greatest probability is 0, where it is 1, and a policy for those."""
    rows = analysis.rows()
    able = analysis.reach(goal, rows).nodes
    surely = analysis.almost_surely(goal, rows, able)
    policy = analysis.toward(goal, analysis.keeping(surely, rows), analysis.first_choices())
    return ~able, surely, policy


def _least(analysis: GraphAnalysis, goal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    drawn = analysis.forced(goal, analysis.rows())
    never, avoiding = ~drawn.nodes, drawn.untouched
    del drawn
    surely = ~analysis.reach(never, ~goal[analysis.owner]).nodes
    return never, surely, analysis.first(avoiding, analysis.first_choices())
