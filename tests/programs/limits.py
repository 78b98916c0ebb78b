"""`subject to` and `ever` in a random program, and their meaning: the linear program over occupation measures."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from tests.programs.enumeration import END, Choice

EVER = "seen"


def with_limits(program, condition, limits):
    """Each limit is a track, a relation and a number."""
    lines = [f"track {EVER} = ever({condition})", *("subject to {} {} {!r}".format(*limit) for limit in limits)]
    return replace(program, text="\n".join([program.text, *lines]))


def remembering(starts, choices, holds, weight=lambda state: 1):
    """The process whose states also know whether `holds` was true before. The first time, `EVER` earns `weight`."""
    product = {}
    for state, own in choices.items():
        for before in False, True:
            seen = {EVER: weight(state) * (holds(state) and not before)}
            product[state, before] = {
                label: Choice(
                    {**choice.amounts, **seen},
                    {to and (to, before or holds(state)): p for to, p in choice.outcomes.items()},
                )
                for label, choice in own.items()
            }
    return {(state, False): p for state, p in starts.items()}, product


def greatest(starts, choices, weights, limits=(), discount=1, average=False):
    """The most of a weighted sum of amounts within the limits; None if they cannot be met.

    With no discount, runs must end. An average has Kallenberg's two sets of variables: lasting and passing visits.
    """
    if average:
        choices = {**choices, END: {"stay": Choice({}, {END: 1})}}
    number = {state: place for place, state in enumerate(choices)}
    pairs = [(state, choice) for state, own in choices.items() for choice in own.values()]
    leaving, entering = np.zeros((2, len(number), len(pairs)))
    amounts, start = defaultdict(lambda: np.zeros(len(pairs) * (1 + average))), np.zeros(len(number))
    for column, (state, choice) in enumerate(pairs):
        leaving[number[state], column] = 1
        for target in choice.outcomes.keys() & number.keys():
            entering[number[target], column] = choice.outcomes[target]
        for name, amount in choice.amounts.items():
            amounts[name][column] = amount
    for state, p in starts.items():
        start[number[state]] = p or 1
    balance = leaving - discount * entering
    if average:
        balance, start = np.block([[balance, 0 * balance], [leaving, balance]]), np.append(0 * start, start)
    signs = [1 if relation == "<=" else -1 for _, relation, _ in limits]
    rows = [sign * amounts[name] for sign, (name, _, _) in zip(signs, limits, strict=True)]
    bounds = [sign * limit for sign, (_, _, limit) in zip(signs, limits, strict=True)]
    aim = sum(weight * amounts[name] for name, weight in weights.items())
    exact = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    found = linprog(-aim, rows or None, bounds or None, balance, start, options=exact)
    assert found.status in (0, 2), found.message
    return None if found.status else -found.fun
