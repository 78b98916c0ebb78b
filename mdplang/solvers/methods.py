"""The methods: ways to approach the fixed point of the Bellman operator T.

Each improves an `Iterate` for ever, and yields after every iteration. `iteration.py` decides when to stop, and
`proofs/` turns what was found into bounds, so a method needs no proof of its own.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mdplang.solvers.budget import Budget, Stall
from mdplang.solvers.extrapolation import STEPS, Extrapolation
from mdplang.solvers.operator import SolvingOperator, StridingOperator
from mdplang.solvers.proofs.contraction import Iterate
from mdplang.support.diagnostics import UsageError

Iterations = Iterator[float | None]  # None after a greedy sweep; else the largest change over what is allowed

EVALUATION_SWEEPS = 20  # between the improvements of modified policy iteration
IDLE_SWEEPS = 100  # with no new low, after which only rounding still moves a policy's values
IDLE_ROUNDS = 1_000  # the same for rounds of adaptive policy iteration, whose changes may grow for a while
SLOW_ROUNDS = 2  # in a row, after which it gives up
SETTLED = 1e-3  # a policy has settled when only this share of its choices still change
FOLLOWING_SHARE = 0.2  # of a greedy sweep's cost, that is always worth spending on the policy that it chose
NEARLY_SETTLED = 0.05  # once only this share of choices change, the whole of that cost is worth spending
RATE_SWEEPS = 5  # over which the rate of convergence is measured
FIRST_STRIDE, LAST_STRIDE = 4, 48  # sweeps
IDLE_STRIDES = 100  # with no new low, after which value iteration in strides gives up
STRIDING_SWEEPS = 5  # so many of its sweeps cost about as much as one of the usual ones
TRIAL = 0.1  # of its patience, that it spends before it goes by the rate


def value_iteration(iterate: Iterate) -> Iterations:
    """v <- T v."""
    while True:
        iterate.greedy_sweep()
        yield None


def gauss_seidel(iterate: Iterate) -> Iterations:
    """Value iteration in which a state's new value is used at once."""
    if not isinstance(iterate.operator, SolvingOperator):
        raise UsageError("gauss-seidel needs a model whose transitions are stored", hint="use another method")
    while True:
        yield iterate.improve(iterate.operator.gauss_seidel)


def policy_iteration(iterate: Iterate) -> Iterations:
    """Takes the greedy policy, and solves v = T_pi v for its values."""
    if iterate.cold:
        evaluate_policy(iterate)
    while True:
        iterate.greedy_sweep()
        yield None
        evaluate_policy(iterate)


def modified_policy_iteration(iterate: Iterate) -> Iterations:
    """Policy iteration with a few sweeps v <- T_pi v in place of solving."""
    while True:
        iterate.greedy_sweep()
        yield None
        for _ in range(EVALUATION_SWEEPS):
            iterate.policy_sweep()


class Method(NamedTuple):
    iterations: Callable[[Iterate], Iterations] | None  # None for `auto`, which mixes the others: see `iteration.py`
    sweeps: int | None = 1  # about how many an iteration takes; None if it solves equations
    horizon: bool = False  # may be asked for with a horizon, where it means backward induction
    average: bool = False  # may be asked for with a long-run average, where it means `auto`


AUTO = Method(None, horizon=True, average=True)
METHODS = {
    "auto": AUTO,
    "value-iteration": Method(value_iteration, horizon=True),
    "gauss-seidel": Method(gauss_seidel),
    "policy-iteration": Method(policy_iteration, sweeps=None, average=True),
    "modified-policy-iteration": Method(modified_policy_iteration, sweeps=EVALUATION_SWEEPS),
}


def evaluate_policy(iterate: Iterate) -> None:
    """Solves v = T_pi v: as linear equations if the operator can, and otherwise by sweeps."""
    if isinstance(iterate.operator, SolvingOperator):
        iterate.improve(iterate.operator.evaluate)
        return
    stall = Stall(IDLE_SWEEPS, factor=1.0)
    iterate.policy_sweep()
    while iterate.moved > iterate.noise and not stall.stalled:
        iterate.policy_sweep()
        stall.record(iterate.moved)


def adaptive_policy_iteration(iterate: Iterate, goal: Callable[[], float], budget: Budget) -> bool:
    """Modified policy iteration that chooses how long to follow each policy, until the span of a greedy sweep's
    changes is within `goal()`. False if it gives up, which it does early where the operator has a better way."""
    operator = iterate.operator
    patience = operator.sweeps_per_solve if isinstance(operator, SolvingOperator) else budget.patience
    if isinstance(operator, StridingOperator) and operator.longest_stride >= FIRST_STRIDE:
        return _in_strides(iterate, operator, goal, budget)
    if guessing := operator.guessing():
        iterate.operator = guessing
        has_settled = adaptive_policy_iteration(iterate, goal, budget)
        iterate.operator, iterate.is_greedy = operator, False
        if not has_settled:
            return False
    extrapolation = Extrapolation(iterate)
    sweeps, slow_rounds, stall = 0, 0, Stall(IDLE_ROUNDS, factor=1.0)
    while sweeps < 4 * patience and slow_rounds < SLOW_ROUNDS and not stall.stalled and budget.spend():
        iterate.greedy_sweep()
        wanted = max(goal(), iterate.noise)
        if iterate.span <= wanted:
            return True
        stall.record(iterate.span)
        spans = _follow_policy(extrapolation, wanted, patience, is_first=sweeps == 0)
        sweeps += len(spans)
        slow_rounds = slow_rounds + 1 if _sweeps_left(spans, wanted) > patience else 0
    return False


def _in_strides(iterate: Iterate, operator: StridingOperator, goal: Callable[[], float], budget: Budget) -> bool:
    """Value iteration, where greedy sweeps are the cheapest of all if nobody looks at them. So it looks seldom."""
    patience, longest = STRIDING_SWEEPS * budget.patience, min(operator.longest_stride, LAST_STRIDE)
    extrapolation, seen = Extrapolation(iterate), list[tuple[int, float]]()
    sweeps, slow_rounds, idle = 0, 0, Stall(IDLE_STRIDES, factor=1.0)
    while sweeps < 4 * patience and slow_rounds < SLOW_ROUNDS * STEPS and not idle.stalled and budget.spend():
        iterate.greedy_sweep()
        wanted = max(goal(), iterate.noise)
        if iterate.span <= wanted:
            return True
        extrapolation.after_sweep()
        idle.record(iterate.span)
        seen.append((sweeps, iterate.span))
        then, before = seen[2 * (len(seen) - 1) // 3]  # far enough back to even out the jumps
        left = (sweeps - then) * _sweeps_left([before, iterate.span], wanted) if sweeps else math.inf
        slow_rounds = slow_rounds + 1 if left > patience and sweeps > patience * TRIAL else 0
        stride = 2 * math.ceil(min(left, max(sweeps, FIRST_STRIDE), longest) / 2)
        operator.run_ahead(iterate.values, iterate.previous, iterate.policy, stride)
        iterate.is_greedy, sweeps = False, sweeps + stride + 1
        if stride < longest:
            extrapolation.stop()
        else:
            extrapolation.after_step(stride / STRIDING_SWEEPS)
    return False


def _follow_policy(extrapolation: Extrapolation, wanted: float, patience: float, is_first: bool) -> list[float]:
    """The fewer choices still change, and the cheaper a policy's sweep, the further it pays to follow the policy.
    The first policy has no earlier one to differ from, so it tells nothing by changing little.
    Returns the span of the greedy sweep before, and of each that it made."""
    iterate = extrapolation.iterate
    saving = iterate.operator.cost_ratio
    unsettled = iterate.change.switched / iterate.operator.states
    shrinking = min(max(unsettled, 1e-9) ** (1 / saving), 0.6)
    enough = max(0.7 * wanted, shrinking * iterate.span)
    most = (40 if unsettled <= SETTLED else 4) + 2 * saving
    spans = [iterate.span]
    least = saving * (1 if unsettled <= NEARLY_SETTLED and not is_first else FOLLOWING_SHARE)
    extrapolation.stop()
    while spans[-1] > (0.7 * wanted if len(spans) < least else enough) and len(spans) < most:
        extrapolation.after_step()
        iterate.policy_sweep()
        extrapolation.after_sweep()
        spans.append(iterate.span)
        if len(spans) >= RATE_SWEEPS and _sweeps_left(spans, wanted) > patience:
            break
    return spans


def _sweeps_left(spans: list[float], wanted: float) -> float:
    """How many more it takes to get to `wanted`, at the rate of the last few."""
    if spans[-1] <= wanted:
        return 0.0
    recent = spans[-RATE_SWEEPS:]
    rate = (recent[-1] / recent[0]) ** (1 / (len(recent) - 1))
    return math.log(wanted / spans[-1]) / math.log(rate) if rate < 1 and wanted > 0 else math.inf
