"""Discounted sums.

If a sweep changes every value by between `lowest` and `highest`, all later sweeps together add between g / (1 - g)
times those (MacQueen's bounds). They close at the rate at which the chain mixes, often far faster than g. `auto`
therefore sweeps while that goes well, and otherwise hands over to the engine.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mdplang.arrays import Process
from mdplang.solvers.budget import Budget
from mdplang.solvers.operator import Change
from mdplang.solvers.proofs.accuracy import Bounds, Target
from mdplang.solvers.proofs.certificates import certified, with_ties
from mdplang.solvers.proofs.rounding import EPSILON, TINY, largest_finite, overflow
from mdplang.solvers.result import Iteration
from mdplang.solvers.search.relaxation import Equations
from mdplang.solvers.search.stored import EVALUATION_SWEEPS, ComponentSolver

TRACED_STATES = 30  # a trace shows the values of a model up to this size
SPARE = 1e-5  # the share of the tolerance that a cheap model aims for


class Iterate:
    """Values and a policy that are being swept."""

    def __init__(self, solver: ComponentSolver, reward: np.ndarray) -> None:
        self.solver, self.operator, self.reward = solver, solver, reward
        self.values, self._spare = self.operator.zeros(), self.operator.zeros()
        self.policy = solver.analysis.first_choices()
        self.change = Change(-math.inf, math.inf, 0.0, 0)

    def sweep(self, follow: bool = False) -> float:
        """Returns the spread of the changes. The end node, if it counts, is a state that never changes."""
        change = self.operator.sweep(self.reward, self.values, self._spare, self.policy, follow)
        self.values, self._spare = self._spare, self.values
        if not math.isfinite(change.highest - change.lowest):
            raise overflow()
        if self.operator.can_end:
            change = change._replace(lowest=min(change.lowest, 0.0), highest=max(change.highest, 0.0))
        self.change = change
        return change.highest - change.lowest

    @property
    def moved(self) -> float:
        return max(self.change.highest, -self.change.lowest)

    @property
    def noise(self) -> float:
        """Bounds the rounding error of the last sweep."""
        size = 3 * (self.change.largest + self.moved)
        return self.operator.rounding * (size + TINY * (size > 0))

    def margins(self) -> tuple[float, float]:
        """After a sweep that chose the policy: what to add to the values for a lower and for an upper bound."""
        discount = self.operator.discount
        down, up = discount * self.change.lowest - self.noise, discount * self.change.highest + self.noise
        return down / (1 - discount), up / (1 - discount)

    def bounds(self, centred: bool) -> Bounds:
        """Ends the iteration, as the bounds take over its arrays."""
        states, (down, up) = self.solver.process.states, self.margins()
        if not math.isfinite(up - down + self.change.largest):
            raise overflow()
        here, centred = self.values[:states], centred and not self.operator.can_end
        lower = np.add(here, down if centred else min(down, 0), out=self._spare[:states])
        upper = here + (up if centred else max(up, 0))
        if centred:
            here += (down + up) / 2
        return Bounds(here, lower, upper, self.policy)

    def equations(self, absolute: float) -> Equations:
        return self.solver.equations(self.reward, self.values, self.policy, 0.0, absolute)

    def mix(self, goal: Callable[[], float]) -> bool:
        """Modified policy iteration until the spread is within `goal()`. False as soon as that looks slow."""
        process = self.solver.process
        chance = process.entries - int(process.graph.first_entry[process.choices])
        branching = (process.entries - chance) / process.choices + chance / process.states
        patience = min(8 * branching**3, 600)  # sweeps; the engine is quick on chains that hardly branch
        saving = process.entries / (branching * process.states)  # a full sweep's cost, in sweeps of a policy
        spent, slow = 0, 0
        while spent < 4 * patience and slow < 2 and self.solver.budget.spend():
            span, wanted = self.sweep(), max(goal(), self.noise)
            if span <= wanted:
                return True
            # The fewer choices still change, and the cheaper a policy's sweep, the further it pays to follow.
            unsettled = self.change.switched / process.states
            settled = unsettled <= 1e-3
            enough = max(0.7 * wanted, span * min(max(unsettled, 1e-9) ** (1 / saving), 0.6))
            spans = [span]
            while spans[-1] > enough and len(spans) < (40 if settled else 4) + 2 * saving:
                spans.append(self.sweep(follow=True))
                if len(spans) > 4 and _sweeps_left(spans, wanted) > patience:
                    break
            spent += len(spans)
            slow = slow + 1 if _sweeps_left(spans, wanted) > patience else 0
        return False


def _sweeps_left(spans: list[float], wanted: float) -> float:
    if spans[-1] <= wanted:
        return 0.0
    recent = spans[-5:]
    rate = (recent[-1] / recent[0]) ** (1 / (len(recent) - 1))
    return math.log(wanted / spans[-1]) / math.log(rate) if rate < 1 and wanted > 0 else math.inf


def solve_discounted(process: Process, discount: float, target: Target, budget: Budget) -> Bounds:
    """For a process whose values are all finite."""
    solver = ComponentSolver(process, discount, budget)
    iterate = Iterate(solver, process.reward)
    if budget.method != "auto":
        bounds = _textbook(iterate, target)
    elif solver.small:
        return certified(solver, iterate.values, iterate.policy, target).bounds
    else:
        bounds = _auto(iterate, target)
        if solver.cheap and not budget.exhausted:
            bounds = with_ties(solver, bounds, target)
    if budget.exhausted or target.aim(bounds) <= 1:
        return bounds
    with budget.uncounted():
        return certified(solver, solver.padded(bounds.values), bounds.policy, target).bounds


def _width(iterate: Iterate, target: Target, shift: float) -> float:
    """About how wide the bounds may be, were `shift` added to the values."""
    if target.epsilon is not None:
        return target.epsilon
    headline = target.headline(Bounds(iterate.values, iterate.values, iterate.values, iterate.policy))
    if headline is not None and math.isfinite(headline[0]):
        return target.tolerance * abs(headline[0] + shift)
    here = iterate.values[: iterate.solver.process.states]
    return target.tolerance * max(float(here.max()) + shift, -float(here.min()) - shift)


def _auto(iterate: Iterate, target: Target) -> Bounds:
    solver, discount = iterate.solver, iterate.operator.discount
    spare = SPARE if solver.cheap else 0.9

    def goal() -> float:
        shift = 0.0 if iterate.operator.can_end else sum(iterate.margins()) / 2
        return spare * _width(iterate, target, shift) * (1 - discount) - 2 * iterate.noise

    if solver.process.timed:
        iterate.sweep()
    elif iterate.mix(goal):
        return iterate.bounds(centred=True)
    for _ in range(3):
        solver.converge(iterate.reward, iterate.values, iterate.policy, 0.0, 0.1 * max(goal(), iterate.noise))
        if iterate.sweep() <= max(goal(), iterate.noise) or solver.budget.exhausted:
            break
    return iterate.bounds(centred=True)


def _textbook(iterate: Iterate, target: Target) -> Bounds:
    """A named method. Each iteration ends with a plain sweep, which for value iteration is all of it."""
    solver, budget, discount = iterate.solver, iterate.solver.budget, iterate.operator.discount
    states, method = solver.process.states, budget.method
    if method == "value-iteration" and target.epsilon is not None:
        budget.sweep_limit = sweep_limit(largest_finite(iterate.reward), discount, target.epsilon)
    least, idle, first = math.inf, 0, True
    while budget.spend() or first:
        if method == "gauss-seidel":
            solver.gauss_seidel(iterate.equations(0.0))
        elif method == "policy-iteration" and not first:
            solver.evaluate(iterate.equations(0.0))
        elif method == "modified-policy-iteration" and not first:
            for _ in range(EVALUATION_SWEEPS):
                iterate.sweep(follow=True)
        iterate.sweep()
        bound, first = iterate.moved * discount / (1 - discount), False
        if budget.trace:
            shown = target.sign * target.exact(iterate.values[:states]) + 0.0 if states <= TRACED_STATES else None
            budget.sweeps.append(Iteration(budget.iterations, iterate.moved, bound, shown))
        least, idle = min(least, bound), 0 if bound < least else idle + 1
        width = _width(iterate, target, 0.0) * (1 if target.epsilon else 0.49)
        if bound < width or iterate.moved <= EPSILON * iterate.change.largest or idle > 100 + states:
            break
    return iterate.bounds(centred=False)


def sweep_limit(largest_reward: float, discount: float, epsilon: float) -> int:
    """How many sweeps textbook value iteration needs at most."""
    if discount == 0 or largest_reward == 0:
        return 1
    logarithm = math.log(epsilon) + math.log1p(-discount) - math.log(2) - math.log(largest_reward)
    return max(1, math.ceil(logarithm / math.log(discount)))
