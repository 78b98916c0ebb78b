"""Discounted sums of finite rewards: v = T v, with a discount below 1.

The last sweep of the search gives MacQueen's bounds (`contraction`). Those divide the rounding of the largest value by
1 - discount, so where they fall short a certificate takes over, which feels only the rounding of differences.
"""

from __future__ import annotations

from mdplang.arrays import Process
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.certificates import certified, with_ties


def discounted_bounds(process: Process, discount: float, target: Target, search: Search) -> Bounds:
    solver, budget = search.solver(process, discount), search.budget
    if search.is_auto and solver.small:
        return certified(search, solver, solver.zeros(), solver.first_policy(), target).bounds
    bounds = search.discounted(solver, target).bounds(centred=search.is_auto)
    if search.is_auto and solver.cheap and not budget.exhausted:
        bounds = with_ties(solver, bounds, target)
    if budget.exhausted or target.aim(bounds) <= 1:
        return bounds
    with budget.uncounted():
        return certified(search.as_auto(), solver, solver.padded(bounds.values), bounds.policy, target).bounds
