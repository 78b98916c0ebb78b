"""The dual-sourcing model as a Numba loop, factored by hand: relative value iteration, to a relative 1e-6.

usage: dual_sourcing.py MOST
"""

import sys

import numpy as np
from numba import njit, prange

most = int(sys.argv[1])
net = np.arange(-30, 81 + 2 * most)[:, None] - np.arange(most + 1)
charge = (np.maximum(net, 0) + 19 * np.maximum(-net, 0)).mean(axis=1)


@njit(parallel=True, cache=True)
def sweep(old, new, charge):
    """Both are indexed by the pipeline, and then the stock."""
    size, low, high = len(old), np.inf, -np.inf
    for second in prange(size):
        mean, best = np.empty(len(charge)), np.empty(len(charge))
        for third in range(size):
            best[:] = np.inf
            for slow in range(size):
                mean[:] = 0.0
                for demand in range(size):
                    for level in range(len(charge)):
                        mean[level] += old[second, third, slow, min(max(level - demand, 0), 110)]
                for level in range(len(charge)):
                    best[level] = min(best[level], charge[level] + mean[level] / size)
            for first in range(size):
                for stock in range(111):
                    value = np.inf
                    for fast in range(size):
                        value = min(value, 5 * fast + best[stock + first + fast])
                    new[first, second, third, stock] = value
                    change = value - old[first, second, third, stock]
                    low, high = min(low, change), max(high, change)
    return low, high


old, new = np.zeros((2, most + 1, most + 1, most + 1, 111))
while True:
    low, high = sweep(old, new, charge)
    old, new = new, old
    if high - low < 2e-6 * low:
        break
print((low + high) / 2)
