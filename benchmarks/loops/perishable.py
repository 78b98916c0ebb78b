"""The perishable model with a lead time of 2 as a Numba loop, factored by hand, to a relative 1e-6.

usage: perishable.py LIFE
"""

import math
import sys

import numpy as np
from numba import njit, prange

life = int(sys.argv[1])
below = [1 - math.exp(-x) * (1 + x + x * x / 2 + x**3 / 6) for x in np.arange(100) + 0.5]
chance = np.diff([0, *below, 1])
tail = chance[::-1].cumsum()[::-1].copy()
short = np.array([chance @ np.maximum(np.arange(101) - total, 0) for total in range(10 * life + 1)])
stocks = np.indices([11] * life).reshape(life, -1).T.copy()


@njit(parallel=True, cache=True)
def sweep(old, new, stocks, chance, tail, short):
    """`old` is indexed by the older stock, then the freshest stock times 11 plus the units on order."""
    life = stocks.shape[1]
    for row in prange(len(stocks)):
        left, mean = stocks[row].copy(), np.zeros(121)
        total, oldest = left.sum(), life - 1
        cost = 5 * short[total]
        for demand in range(total + 1):
            weight, at = chance[demand] if demand < total else tail[total], 0
            for age in range(life - 1):
                at = at * 11 + left[age]
            cost += weight * (total - demand + 6 * left[life - 1])
            for pair in range(121):
                mean[pair] += weight * old[at, pair]
            while oldest > 0 and left[oldest] == 0:
                oldest -= 1
            left[oldest] -= 1
        for due in range(11):
            best = np.inf
            for units in range(11):
                best = min(best, 3 * units + 0.99 * mean[due * 11 + units])
            new[row % len(old), row // len(old) * 11 + due] = cost + best


old, new = np.zeros((2, 11 ** (life - 1), 121))
while True:
    sweep(old, new, stocks, chance, tail, short)
    change = new - old
    low, high = new[0, 0] + 99 * change.min(), new[0, 0] + 99 * change.max()
    old, new = new, old
    if high - low < 2e-6 * low:
        break
print((low + high) / 2)
