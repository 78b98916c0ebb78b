"""The bias of a chain, which is what it earns in all beyond its gain, with a proven bound.

A potential that meets the equation `h = r - gain + Ph` to within d at each step is off by at most d for each step
that a run takes to reach an anchor. Less its long-run mean, it is the bias. docs/mathematics.md gives the proof.
"""

from __future__ import annotations

import math

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.transforms import following
from mdplang.solvers.budget import settles
from mdplang.solvers.proofs.accuracy import Target
from mdplang.solvers.proofs.candidates import Search
from mdplang.solvers.proofs.contraction import DAMPING
from mdplang.solvers.proofs.recurrence import Classes
from mdplang.solvers.proofs.reduction import Settled, solve_open
from mdplang.solvers.proofs.rounding import EPSILON, TINY, largest_finite
from mdplang.solvers.result import Bias

AIM = 1e-8  # of the largest bias
FINEST = 1e-13  # the least share of the largest number that is asked of an iteration
USELESS = 1e-3  # of the largest bias or reward: with a wider bound, no bias is given


def bias(process: Process, choice: np.ndarray, gain: np.ndarray, sign: float, search: Search) -> Bias:
    """Of a policy, in the objective's unit. NaN where its gain is not finite."""
    finite = np.isfinite(gain)
    chain = following(process, np.where(finite, choice, -1))
    values, error = search.budget.interruptibly(chain.entries, lambda: _of_chain(chain, search))
    return Bias(np.where(finite, sign * values + 0.0, math.nan), error)


@np.errstate(all="ignore")
def _of_chain(chain: Process, search: Search) -> Bias:
    classes, states = Classes(chain, search), chain.states
    wait = classes.longest_wait(np.ones(states, bool))
    time = wait if chain.duration is None else classes.longest_time(np.ones(states, bool))
    share_errors = visit_errors = classes.errors(time)
    gain, gain_error = _absorbed(classes, classes.sums(classes.visits * chain.reward))
    beyond = chain.reward - gain * classes.duration
    potential = _potential(classes, beyond, max(AIM / wait, FINEST))

    advantages = classes.operator.advantages
    slip = np.maximum(advantages(beyond, potential), advantages(-beyond, -potential)) + EPSILON * np.abs(beyond)
    if chain.duration is not None:
        slip += EPSILON * np.abs(gain * classes.duration)
        visit_errors = (1 + share_errors) * classes.errors(wait) + share_errors * classes.sums(classes.visits)
    gain_error += (classes.sums(classes.visits * slip) + visit_errors * slip.max()).max(initial=0)  # Odoni's bound
    slip[classes.anchors] = 0.0
    potential = potential[:states]
    mean, mean_error = _absorbed(classes, classes.sums(classes.share * potential))
    mean_error += share_errors.max(initial=0) * np.abs(potential[classes.label >= 0]).max(initial=0)
    values = potential - mean
    error = 1.01 * (2 * (wait * slip.max() + time * gain_error) + mean_error) + EPSILON * largest_finite(values)
    if error <= USELESS * max(largest_finite(values), largest_finite(chain.reward)) + 1e-300:
        return Bias(values, float(error))
    return Bias(np.full(states, math.nan), math.inf)


def _absorbed(classes: Classes, amounts: np.ndarray) -> tuple[np.ndarray, float]:
    """For each state, the mean amount of the class that it gets to, or 0 for the end; and a bound on the error."""
    chain, analysis = classes.chain, classes.analysis
    if not classes.operator.can_end and amounts.min() == amounts.max():
        return np.full(chain.states, amounts[0]), 0.0
    if not amounts.any() or not np.isfinite(amounts).all():
        return np.zeros(chain.states), math.inf if amounts.any() else 0.0
    settled = Settled(np.append(amounts, math.nan)[classes.label], analysis.first_choices(), analysis.rows())
    target = Target(chain.start, epsilon=FINEST * largest_finite(amounts))
    bounds = solve_open(analysis, np.zeros(chain.states), settled, target, classes.search)
    return bounds.values, float((bounds.upper - bounds.lower).max())


def _potential(classes: Classes, beyond: np.ndarray, aim: float) -> np.ndarray:
    """By sweeps if the chain mixes quickly, and otherwise as the sum of `beyond` until an anchor is met."""
    chain, operator, policy = classes.chain, classes.operator, classes.analysis.first_choices()
    values = operator.zeros()
    after = operator.zeros()
    anchors = np.zeros(chain.nodes, bool)
    anchors[classes.anchors] = True
    solver, here = classes.search.solver(chain, 1.0, anchors), values[: chain.states]

    def sweep() -> float:
        classes.search.budget.spend()
        change = operator.sweep(beyond, values, after, policy, follow=True)
        np.add(here, DAMPING * (after[: len(here)] - here), out=here)
        return max(change.highest, -change.lowest) / (aim * change.largest + TINY)

    branching = chain.entries / chain.states  # solving is quick on chains that hardly branch
    if solver.small or not settles(sweep, min(8 * branching**3, 2000)):
        with solver.earning(beyond):
            solver.converge(values, policy, 0.0, 0.0 if solver.cheap else aim * largest_finite(here))
    return values
