"""The two-dam model as a Numba loop.

usage: reservoirs.py SIZE TURBINE WEEKS
"""

import math
import sys

import numpy as np
from numba import njit, prange

size, turbine, weeks = map(int, sys.argv[1:4])
rain = np.zeros((size + 1, size + 1))
for amount in range(41):
    chance = math.comb(40, amount) * 0.4**amount * 0.6 ** (40 - amount)
    rain[np.arange(size + 1), np.minimum(np.arange(size + 1) + amount, size)] += chance


@njit(parallel=True, cache=True)
def step(later, price, size, turbine):
    now = np.empty_like(later)
    for upper in prange(size + 1):
        for lower in range(size + 1):
            best, head = -np.inf, price * (1 + lower / size)
            for first in range(min(upper, turbine) + 1):
                earned, row = price * first * (1 + upper / size), later[upper - first]
                for second in range(min(lower, turbine) + 1):
                    reward = earned + head * second - 0.01 * (first + second) ** 2
                    best = max(best, reward + row[min(lower - second + first, size)])
            now[upper, lower] = best
    return now


values = np.zeros((size + 1, size + 1))
for week in reversed(range(weeks)):
    values = step(rain @ values, 1 + 0.5 * math.cos(0.12 * week), size, turbine)
print(values[size // 2, size // 2])
