"""The gas model as a Numba loop, with a matrix product for the mean over prices.

usage: gas.py SIZE
"""

import math
import sys

import numpy as np
from numba import njit, prange

size = int(sys.argv[1])
grid = np.linspace(-3, 3, 201) * 0.05 / math.sqrt(1 - 0.98**2)
edges = (grid[1:] + grid[:-1]) / 2
below = np.vectorize(math.erfc)((0.98 * grid[:, None] - edges) / (0.05 * math.sqrt(2))) / 2
moves = np.diff(below, prepend=0, append=1)


@njit(parallel=True, cache=True)
def trade(mean, prices, values):
    levels = mean.shape[1]
    for row in prange(len(prices)):
        values[row] = -np.inf
        for amount in range(-20, 21):
            first, last = max(-amount, 0), min(levels - amount, levels)
            here, there = values[row, first:last], mean[row, first + amount : last + amount]
            cash = -amount * prices[row] - 0.01 * abs(amount)
            for level in range(len(here)):
                here[level] = max(here[level], cash + there[level])


values = np.zeros((201, size + 1))
for day in reversed(range(365)):
    trade(moves @ values, np.exp(grid + 0.3 * math.cos(day / 58)), values)
print(values[100, 0])
