"""Solves benchmarks/models/two_speeds.mdp as a linear program over occupation measures, with SciPy's HiGHS.

usage: occupation.py CAPACITY LONGEST
"""

import sys

import numpy as np
from scipy import optimize, sparse

capacity, longest, discount = int(sys.argv[1]), float(sys.argv[2]), 0.995
size = capacity + 1
states = np.arange(size * size)
first, second = np.divmod(states, size)
arrival = np.where(first < capacity, states + size, states)
served = np.where((first > 0) & (second < capacity), states - size + 1, states), states - (second > 0)


def balance(after_service: np.ndarray, speed: float) -> sparse.csc_array:
    """What one action in each state takes out of that state, less what it puts into the others."""
    flows = np.repeat([1 - discount * (0.78 - speed), -discount * 0.22, -discount * speed], len(states))
    return sparse.csc_array((flows, (np.concatenate([states, arrival, after_service]), np.tile(states, 3))))


equations = sparse.hstack([balance(after, speed) for after in served for speed in (0.4, 0.6)])
cost, waiting = np.repeat([0.0, 3.0, 0.0, 3.0], len(states)), np.tile(2.0 * first + second, 4)
found = optimize.linprog(cost, waiting[None], [longest], equations, (states == 20 * size + 20).astype(float))
if not found.success:
    sys.exit(found.message)
print(len(states), found.fun)
