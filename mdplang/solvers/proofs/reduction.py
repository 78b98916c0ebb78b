"""Solves what the graph left open, as a process whose Bellman equations have only one solution.

States with known values are fixed. An end component in which moving is free would let v = T v hold for any large
constant, so it is collapsed into one state with the exits of all its members. Every loop that is left loses.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.runs import bounds_of
from mdplang.arrays.transforms import jump, rewired
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.candidates import Search, Solver
from mdplang.solvers.proofs.certificates import Certified, certified
from mdplang.solvers.proofs.discounted import discounted_bounds
from mdplang.solvers.proofs.graphs import EndComponents, GraphAnalysis
from mdplang.solvers.proofs.rounding import TIE, largest_finite


class Settled(NamedTuple):
    """What is known without arithmetic."""

    values: np.ndarray  # exact for each state, or NaN where it is open
    policy: np.ndarray  # earns those values
    rows: np.ndarray  # those that open states may use; they lead to no infinite value

    @property
    def open(self) -> np.ndarray:
        return np.isnan(self.values)

    def open_rows(self, analysis: GraphAnalysis) -> np.ndarray:
        return self.rows & analysis.rows(self.open[analysis.chooser])


class Collapse(NamedTuple):
    """Loops in which moving is free, so that each acts as one state with the exits of all its members."""

    components: EndComponents
    stay: np.ndarray  # for each state: what staying for ever is worth there, or -inf if that is not allowed
    resting: np.ndarray  # the policy that stays


def leaders(label: np.ndarray, count: int) -> np.ndarray:
    """The first state with each label."""
    first = np.zeros(count + 1, np.int64)
    first[label[::-1]] = np.arange(len(label) - 1, -1, -1)
    return first[:count]


def greatest_by_label(label: np.ndarray, count: int, numbers: np.ndarray) -> np.ndarray:
    """For each label, the greatest of its states' numbers. States labelled -1 do not count."""
    greatest = np.full(count + 1, -math.inf)
    np.maximum.at(greatest, label, numbers)
    return greatest[:count]


def solve_open(
    analysis: GraphAnalysis,
    reward: np.ndarray,
    settled: Settled,
    target: Target,
    search: Search,
    *,
    discount: float = 1.0,
    collapse: Collapse | None = None,
    losing_loops: bool = False,
) -> Bounds:
    """`losing_loops` says that a run may still go on for ever once the free loops are merged."""
    if not settled.open.any():
        analysis.release()
        return Bounds(settled.values.copy(), settled.values.copy(), settled.values.copy(), settled.policy)
    collapse = collapse if collapse and collapse.components.number else None
    target = target.knowing(settled.values)
    if collapse is None and discount == 1 and search.is_auto:  # the usual case needs no copy of the graph
        kept, known = settled.open_rows(analysis)[: analysis.process.choices], ~settled.open
        if not losing_loops:
            analysis.release()
        process = replace(analysis.process, reward=reward if kept.all() else np.where(kept, reward, -math.inf))
        solver = search.solver(process, 1.0, analysis.nodes(known))
        del kept, known
        solver.analysis = analysis  # the graph is the same
        values = solver.zeros()
        np.copyto(values[: process.states], settled.values, where=np.isfinite(settled.values))
        bounds = _solve_undiscounted(search, solver, values, settled.policy, target, losing_loops).bounds
        return bounds.overlaid(settled.values)
    process, origin = _reduced(analysis, reward, settled, collapse)
    if discount < 1:
        bounds = discounted_bounds(process, discount, target, search)
        chosen = bounds.policy
    else:
        solver = search.solver(process, 1.0)
        start = solver.zeros(), solver.analysis.first_choices()
        bounds, tied = _solve_undiscounted(search, solver, *start, target, losing_loops)
        chosen = np.flatnonzero(tied)
    chosen = chosen if origin is None else origin[chosen]
    exits = np.zeros(analysis.process.choices, bool)
    exits[chosen[chosen >= 0]] = True
    policy = analysis.first(exits, settled.policy)
    if collapse:
        policy = _expanded(analysis, collapse, analysis.owning(exits), policy)
    return bounds._replace(policy=policy).overlaid(settled.values)


def _solve_undiscounted(
    search: Search, solver: Solver, values: np.ndarray, policy: np.ndarray, target: Target, losing_loops: bool
) -> Certified:
    """`values` and `policy` matter only for the fixed states."""
    analysis = solver.analysis
    rows = analysis.rows(solver.process.reward > -math.inf)
    policy = analysis.first(rows, policy)
    if losing_loops and solver.process.choices > solver.states:
        # From the values of a policy that ends, no improvement leads to one that does not.
        ends = analysis.nodes(end=True)
        solver.escape = analysis.toward(ends if solver.fixed is None else ends | solver.fixed, rows, policy)
        policy = solver.escape.copy()
    analysis.release()
    del rows
    return certified(search, solver, values, policy, target, cold=losing_loops)


def _reduced(
    analysis: GraphAnalysis, reward: np.ndarray, settled: Settled, collapse: Collapse | None
) -> tuple[Process, np.ndarray | None]:
    """The process to solve, and for each of its choices the original one, or a negative number."""
    process, states = analysis.process, analysis.process.states
    kept = settled.open_rows(analysis)[: process.choices]
    if collapse is None and kept.all():
        return replace(process, reward=reward), None
    known = np.flatnonzero(~settled.open)
    parts = [(known, jump(np.full(len(known), process.end)), np.nan_to_num(settled.values[known], posinf=0, neginf=0))]
    leader = np.arange(states)
    if collapse:
        kept &= ~collapse.components.rows[: process.choices]
        label = collapse.components.label[:states]
        heads = leaders(label, collapse.components.number)
        stays = greatest_by_label(label, collapse.components.number, collapse.stay)
        leader = np.where(label < 0, leader, heads[label])
        others = np.flatnonzero(leader != np.arange(states))
        staying = np.flatnonzero(stays > -math.inf)
        parts.append((others, jump(leader[others]), np.zeros(len(others))))
        parts.append((heads[staying], jump(np.full(len(staying), process.end)), stays[staying]))
    rows = np.flatnonzero(kept)
    owners, rows, rewards = map(
        np.concatenate, zip((leader[analysis.chooser[rows]], rows, reward[rows]), *parts, strict=True)
    )
    order = np.argsort(owners, kind="stable")
    first_choice = bounds_of(np.bincount(owners, minlength=states))
    rows = rows[order]
    return rewired(process, rows, first_choice, rewards[order]), rows


def _expanded(analysis: GraphAnalysis, collapse: Collapse, exiting: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """Members walk to one that takes a best exit, or failing that to one where it is best to stay."""
    states = analysis.process.states
    label, exiting = collapse.components.label[:states], exiting[:states]
    leaves = np.zeros(collapse.components.number + 1, bool)
    leaves[label[exiting]] = True
    stays = greatest_by_label(label, collapse.components.number, collapse.stay)
    best = stays[label] - 1e3 * TIE * largest_finite(collapse.stay)
    resting = (label >= 0) & ~leaves[label] & (collapse.stay >= best)
    return analysis.toward(
        analysis.nodes(exiting | resting), collapse.components.rows, np.where(resting, collapse.resting, policy)
    )
