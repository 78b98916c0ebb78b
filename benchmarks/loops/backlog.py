"""The backlog model as a Numba loop: modified policy iteration, to a relative 1e-6.

usage: backlog.py ROOM MARKETS
"""

import math
import sys

import numpy as np
from numba import njit, prange

room, markets = map(int, sys.argv[1:3])
levels = np.linspace(-3, 3, markets) * 0.2 / math.sqrt(1 - 0.9**2)
edges = (levels[1:] + levels[:-1]) / 2
shocks = np.diff([[0, *(0.5 * math.erfc((0.9 * y - edge) / 0.2 / 2**0.5) for edge in edges), 1] for y in levels])
shares = np.arange(1, markets + 1) / (markets + 1)
chance = np.array([[math.comb(200, k) * p**k * (1 - p) ** (200 - k) for k in range(201)] for p in shares])
stock = np.arange(-room, room + 1)
holding = 0.05 * np.maximum(stock, 0) + 3 * np.maximum(-stock, 0)


@njit(parallel=True, cache=True, fastmath=True)
def after_ordering(later, chance):
    mean = np.zeros_like(later)
    for market in prange(len(later)):
        padded = np.concatenate((np.full(200, later[market, 0]), later[market]))
        for demand in range(201):
            shifted, row = padded[200 - demand :], mean[market]
            for level in range(len(row)):
                row[level] += chance[market, demand] * shifted[level]
    return mean


@njit(parallel=True, cache=True)
def best_orders(mean, room):
    orders = np.zeros(mean.shape, np.int64)
    for level in prange(mean.shape[1]):
        for market in range(len(mean)):
            best = mean[market, level]
            for units in range(1, min(room, 2 * room - level) + 1):
                cost = 400 + 2 * units + mean[market, level + units]
                if cost < best:
                    best, orders[market, level] = cost, units
    return orders


def follow(mean, orders):
    return 400 * (orders > 0) + 2 * orders + np.take_along_axis(mean, np.arange(len(stock)) + orders, 1)


values = np.zeros((markets, len(stock)))
while True:
    mean = after_ordering(holding + 0.97 * shocks @ values, chance)
    orders = best_orders(mean, room)
    change = follow(mean, orders) - values
    values += change
    low, high = (values[0, room] + 0.97 / 0.03 * side for side in (change.min(), change.max()))
    if high - low < 1e-6 * low:
        break
    for _ in range(30):
        values = follow(after_ordering(holding + 0.97 * shocks @ values, chance), orders)
print((low + high) / 2)
