"""The lost-sales model as a Numba loop: relative value iteration, to a relative 1e-6.

usage: lost_sales.py LEAD
"""

import math
import sys

import numpy as np
from numba import njit, prange

lead = int(sys.argv[1])
cap, base = 8 * (lead + 1), 21
chance = np.array([math.exp(d * math.log(5) - 5 - math.lgamma(d + 1)) for d in range(cap + 1)])
left = np.array([chance[:s] @ (s - np.arange(s)) for s in range(cap + 1)])
costs = left + 9 * (left + 5 - np.arange(cap + 1))
sold_out = 1 - np.concatenate([[0], chance.cumsum()])
behind = np.indices([base] * (lead - 2)).sum(0).ravel()


@njit(parallel=True, cache=True)
def sweep(old, new, behind, chance, sold_out, costs, cap, base):
    low, high = np.inf, -np.inf
    for turn in prange(len(behind)):
        rest = turn * 1009 % len(behind)  # spreads the work evenly
        mean = np.empty(base)
        for due in range(min(base, cap - behind[rest] + 1)):
            for stock in range(cap - behind[rest] - due + 1):
                orders = min(base, cap - behind[rest] - due - stock + 1)
                for units in range(orders):
                    mean[units] = sold_out[stock] * old[due, rest * base + units]
                for demand in range(stock):
                    for units in range(orders):
                        mean[units] += chance[demand] * old[stock - demand + due, rest * base + units]
                at = due * len(behind) + rest
                new[stock, at] = costs[stock] + mean[:orders].min()
                low, high = min(low, new[stock, at] - old[stock, at]), max(high, new[stock, at] - old[stock, at])
    return low, high


old, new = np.zeros((2, cap + 1, base ** (lead - 1)))
while True:
    low, high = sweep(old, new, behind, chance, sold_out, costs, cap, base)
    old, new = new, old
    if high - low < 2e-6 * low:
        break
print((low + high) / 2)
