"""The values of an enumerated process under each objective, all by policy iteration in 250-digit decimals.

Every objective is a limit of discounted sums. With the discount 1 - LEAK, a sum is the total if that is finite and is
huge if not, and LEAK times it is the average. A horizon needs nothing more, as the states hold the time.
"""

import math
from decimal import Decimal, localcontext

from tests.programs.enumeration import END, GOAL
from tests.programs.statements import ELAPSED, REWARD

LEAK = Decimal("1e-50")
INFINITE, HUGE = Decimal("1e70"), Decimal("1e25")  # what stands for an infinite reward, and what counts as one
NOISE = Decimal("1e-100")
TOLL = Decimal("1e-14")  # for each step, so that a loop which earns nothing is worse than going on to the goal


def objective_values(program, choices):
    """The best value of each state in the objective's unit, where `choices` is {state: {label: choice}}."""
    with localcontext(prec=250):
        sign = program.sign
        if program.criterion == "probability":
            signed = _reaching(choices, sign)
        elif program.criterion == "until":
            signed = _until(choices, sign * program.unit, program)
        else:
            signed = _long_run(program, choices, _amount(program.measure, sign * program.unit * program.weight))
        return {state: sign * _real(value) for state, value in signed.items()}


def measure_values(program, choices, measure):
    """Each state has one choice."""
    with localcontext(prec=250):
        values = _long_run(program, choices, _amount(measure, 1))
        return {state: _real(value) for state, value in values.items()}


def may_have_no_value(program, choices, measure=REWARD):
    """Whether gains and losses may both go on for ever. tests/solvers/ tells exactly when that is an error."""
    if program.horizon is not None or program.discount < 1 or program.criterion == "average":
        return False
    lasting = set(choices)
    while True:  # keep the choices that can be taken for ever
        loops = {s: [c for c in choices[s].values() if c.outcomes.keys() <= lasting] for s in lasting}
        if all(loops.values()):
            break
        lasting = {state for state in lasting if loops[state]}
    amounts = [choice.amounts.get(measure, 0) for own in loops.values() for choice in own]
    return min(amounts, default=0) < 0 < max(amounts, default=0)


def _long_run(program, choices, reward):
    rows, discount = _rows(choices, reward), Decimal(program.discount) * (1 - LEAK)
    if program.waits and program.criterion == "average":  # the leak is then for each unit of time
        discount = 1
        for state, own in choices.items():
            for choice, (_, outcomes) in zip(own.values(), rows[state], strict=True):
                kept = 1 - LEAK * Decimal(choice.amounts.get(ELAPSED, 0))
                outcomes.update({target: kept * p for target, p in outcomes.items()})
    values, _ = _best(rows, discount)
    return {state: value * LEAK for state, value in values.items()} if program.criterion == "average" else values


def _reaching(choices, sign):
    return _best(_rows(choices, lambda label, choice: sign * (label == GOAL)), 1 - LEAK)[0]


def _until(choices, sign, program):
    """To miss the goal is the worst that can happen if `sign` is 1, and the best if it is -1."""
    sure = {state for state, chance in _reaching(choices, sign).items() if abs(chance) > 1 - HUGE * LEAK}
    safe = {
        state: {label: c for label, c in choices[state].items() if label == GOAL or c.outcomes.keys() <= sure}
        for state in choices
        if state in sure
    }
    rows = _rows(safe, _amount(program.measure, sign * program.weight))
    tolled = {state: [(reward - TOLL, row) for reward, row in own] for state, own in rows.items()}
    _, policy = _best(tolled, 1 - LEAK)
    values = _solved({state: (reward + TOLL, row) for state, (reward, row) in policy.items()}, 1 - LEAK)
    return {state: values.get(state, -sign * INFINITE) for state in choices}


def _amount(measure, sign):
    return lambda label, choice: sign * choice.amounts.get(measure, 0)


def _rows(choices, reward):
    """For each state, its choices as (reward, {state: probability}), with probabilities that sum to exactly 1."""

    def row(label, choice):
        total = sum(map(Decimal, choice.outcomes.values()))
        outcomes = {state: Decimal(p) / total for state, p in choice.outcomes.items() if state is not END}
        return max(-INFINITE, min(Decimal(reward(label, choice)), INFINITE)), outcomes

    return {state: [row(label, choice) for label, choice in own.items()] for state, own in choices.items()}


def _real(value):
    return float(value) if abs(value) < HUGE else math.copysign(math.inf, value)


def _best(rows, discount):
    policy = {state: own[0] for state, own in rows.items()}
    while True:
        values = _solved(policy, discount)

        def worth(choice, values=values):
            return choice[0] + discount * sum(p * values[state] for state, p in choice[1].items())

        best = {state: max(own, key=worth) for state, own in rows.items()}
        better = {state: choice for state, choice in best.items() if worth(choice) > values[state] + NOISE}
        if not better:
            return values, policy
        policy |= better


def _solved(policy, discount):
    """Solves value = reward + discount * (mean next value), by Gaussian elimination, the latest time first."""
    order = sorted(policy, key=lambda state: -(state.time or 0))
    reduced = {}  # each state's value, in terms of those that come after it in the order
    for state in order:
        constant, row = policy[state][0], {target: discount * p for target, p in policy[state][1].items()}
        for known, (own, weights) in reduced.items():
            if (p := row.pop(known, None)) is not None:
                constant += p * own
                for target, q in weights.items():
                    row[target] = row.get(target, 0) + p * q
        leaving = 1 - row.pop(state, 0)
        reduced[state] = constant / leaving, {target: p / leaving for target, p in row.items()}
    values = {}
    for state, (constant, row) in reversed(reduced.items()):
        values[state] = constant + sum(p * values[target] for target, p in row.items())
    return values
