"""The bias of a chain, which is what it earns in all beyond its gain, with a proven bound.

A potential that meets the equation `h = r - gain + Ph` to within d at each step is off by at most d for each step
that a run takes to reach an anchor. Less its long-run mean, it is the bias. docs/mathematics.md gives the proof.
"""

from __future__ import annotations

import math

import numpy as np

from mdplang.arrays import Process
from mdplang.arrays.transforms import following
from mdplang.solvers.accuracy import Target, largest_finite
from mdplang.solvers.effort import Effort
from mdplang.solvers.engine import Engine
from mdplang.solvers.flows import LAZY, settles
from mdplang.solvers.recurrence import Classes
from mdplang.solvers.reduction import Settled, solve_open
from mdplang.solvers.result import Bias
from mdplang.solvers.sweeps import EPSILON, TINY

AIM = 1e-8  # of the largest bias
FINEST = 1e-13  # the least share of the largest number that is asked of an iteration
USELESS = 1e-3  # of the largest bias or reward: with a wider bound, no bias is given


def bias(process: Process, choice: np.ndarray, gain: np.ndarray, sign: float, threads: int) -> Bias:
    """Of a policy, in the objective's unit. NaN where its gain is not finite."""
    finite, effort = np.isfinite(gain), Effort(threads)
    chain = following(process, np.where(finite, choice, -1))
    values, error = effort.interruptibly(chain.entries, lambda: _of_chain(chain, effort))
    return Bias(np.where(finite, sign * values + 0.0, math.nan), error)


@np.errstate(all="ignore")
def _of_chain(chain: Process, effort: Effort) -> Bias:
    classes, states = Classes(chain, effort), chain.states
    wait = classes.longest_wait(np.ones(states, bool))
    share_errors = classes.errors(wait)
    gain, gain_error = _absorbed(classes, classes.sums(classes.share * chain.reward))
    beyond = chain.reward - gain
    potential = _potential(classes, beyond, max(AIM / wait, FINEST))

    advantages = classes.sweeper.advantages
    slip = np.maximum(advantages(beyond, potential), advantages(-beyond, -potential)) + EPSILON * np.abs(beyond)
    gain_error += (classes.sums(classes.share * slip) + share_errors * slip.max()).max(initial=0)  # Odoni's bound
    slip[classes.anchors] = 0.0
    potential = potential[:states]
    mean, mean_error = _absorbed(classes, classes.sums(classes.share * potential))
    mean_error += share_errors.max(initial=0) * np.abs(potential[classes.label >= 0]).max(initial=0)
    values = potential - mean
    error = 1.01 * (2 * wait * (slip.max() + gain_error) + mean_error) + EPSILON * largest_finite(values)
    if error <= USELESS * max(largest_finite(values), largest_finite(chain.reward)) + 1e-300:
        return Bias(values, float(error))
    return Bias(np.full(states, math.nan), math.inf)


def _absorbed(classes: Classes, amounts: np.ndarray) -> tuple[np.ndarray, float]:
    """For each state, the mean amount of the class that it gets to, or 0 for the end; and a bound on the error."""
    chain, links = classes.chain, classes.links
    if not classes.sweeper.survey.ends and amounts.min() == amounts.max():
        return np.full(chain.states, amounts[0]), 0.0
    if not amounts.any() or not np.isfinite(amounts).all():
        return np.zeros(chain.states), math.inf if amounts.any() else 0.0
    settled = Settled(np.append(amounts, math.nan)[classes.label], links.first_choices(), links.rows())
    target = Target(chain.start, epsilon=FINEST * largest_finite(amounts))
    bounds = solve_open(links, np.zeros(chain.states), settled, target, classes.effort)
    return bounds.values, float((bounds.upper - bounds.lower).max())


def _potential(classes: Classes, beyond: np.ndarray, aim: float) -> np.ndarray:
    """By sweeps if the chain mixes quickly, and otherwise as the sum of `beyond` until an anchor is met."""
    chain, sweeper, policy = classes.chain, classes.sweeper, classes.links.first_choices()
    values, after, anchors = sweeper.padded(), sweeper.padded(), np.zeros(chain.nodes, bool)
    anchors[classes.anchors] = True
    engine, here = Engine(chain, 1.0, classes.effort, anchors), values[: chain.states]

    def sweep() -> float:
        classes.effort.spend()
        change = sweeper.sweep(beyond, values, after, policy, follow=True)
        np.add(here, LAZY * (after[: len(here)] - here), out=here)
        return max(change.highest, -change.lowest) / (aim * change.largest + TINY)

    branching = chain.entries / chain.states  # the engine is quick on chains that hardly branch
    if engine.small or not settles(sweep, min(8 * branching**3, 2000)):
        engine.converge(beyond, values, policy, 0.0, 0.0 if engine.cheap else aim * largest_finite(here))
    return values
