"""The fishery model as a Numba loop: modified policy iteration, to a relative 1e-6.

usage: fishery.py MOST
"""

import sys

import numpy as np
from numba import njit, prange

most = int(sys.argv[1])
fish = np.arange(most + 1)
grown = np.minimum(most, np.round(np.linspace(0.7, 1.3, 21) * 1.8 * fish[:, None] / (1 + fish[:, None] / most)))
grown = grown.astype(np.int64)
earned = (1 + 0.1 * np.arange(9)[:, None]) * np.sqrt(fish) - 0.001 * fish


@njit(parallel=True, cache=True)
def sweep(old, new, policy, grown, earned, improves):
    for price in prange(9):
        mean = (old[max(price - 1, 0)] + old[price] + old[min(price + 1, 8)]) * (0.95 / 63)
        later = np.zeros(len(grown))
        for kept in range(len(grown)):
            for which in range(21):
                later[kept] += mean[grown[kept, which]]
        for stock in range(len(grown)):
            choice = policy[price, stock]
            best = earned[price, stock - choice] + later[choice]
            for kept in range(stock + 1 if improves else 0):
                if earned[price, stock - kept] + later[kept] > best:
                    best, choice = earned[price, stock - kept] + later[kept], kept
            new[price, stock], policy[price, stock] = best, choice


old, new = np.zeros((2, 9, most + 1))
policy = np.zeros((9, most + 1), np.int64)
while True:
    sweep(old, new, policy, grown, earned, True)
    low, high = (new[4, most] + 19 * change for change in ((new - old).min(), (new - old).max()))
    if high - low < 2e-6 * low:
        break
    for _ in range(40):
        old, new = new, old
        sweep(old, new, policy, grown, earned, False)
    old, new = new, old
print((low + high) / 2)
