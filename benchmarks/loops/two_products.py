"""The two-product model as a Numba loop, factored by hand: relative value iteration, to a relative 1e-6.

usage: two_products.py LIFE MOST
"""

import math
import sys

import numpy as np
from numba import njit, prange

life, most = map(int, sys.argv[1:3])
base, top = most + 1, life * most
poisson = np.array([math.exp(d * math.log(5) - 5 - math.lgamma(d + 1)) for d in range(top + 60)])
halves = np.array([[math.comb(n, k) / 2**n for k in range(60)] for n in range(60)])
sold_out = np.array(
    [np.convolve(poisson[total : total + 60] @ halves, poisson)[: top + 60] for total in range(top + 1)]
)


def sales(chance):
    return np.array([chance @ np.minimum(np.arange(len(chance)), total) for total in range(top + 1)])


revenue = np.array([sales(poisson[:b].sum() * poisson + sold_out[b]) + sales(poisson)[b] for b in range(top + 1)])
stocks = np.indices([base] * life).reshape(life, -1).T
older = stocks[:, ::-1].cumsum(1)[:, ::-1]
after = np.array(
    [np.clip(older - sold, 0, stocks)[:, :-1] @ base ** np.arange(life - 2, -1, -1) for sold in range(top + 60)]
).T.copy()
prices = 0.5 * np.add.outer(range(base), range(base)).ravel()


@njit(parallel=True, cache=True)
def sweep(old, new, stocks, after, poisson, sold_out, revenue, prices):
    """`old` is indexed by what is left of the first product, of the second, and by the two orders."""
    totals = stocks.sum(1)
    for turn in prange(len(stocks)):
        a = turn * 1009 % len(stocks)  # spreads the work evenly
        plain, short, mean = np.zeros(old.shape[1:]), np.zeros((len(sold_out), len(prices))), np.empty(len(prices))
        weights = np.zeros((1 + len(sold_out), len(old)))
        for sold in range(len(poisson)):
            weights[0, after[a, sold]] += poisson[sold]
            weights[1:, after[a, sold]] += sold_out[:, sold]
        for left in np.flatnonzero(weights[0]):
            for other in range(len(old)):
                for orders in range(len(prices)):
                    plain[other, orders] += weights[0, left] * old[left, other, orders]
            for total in range(len(sold_out)):
                for orders in range(len(prices)):
                    short[total, orders] += weights[1 + total, left] * old[left, 0, orders]
        for b in range(len(stocks)):
            for orders in range(len(prices)):
                mean[orders] = short[totals[b], orders] - prices[orders]
            weight = 0.0
            for sold in range(totals[b]):
                weight += poisson[sold]
                if sold == totals[b] - 1 or after[b, sold + 1] != after[b, sold]:
                    row = plain[after[b, sold]]
                    for orders in range(len(prices)):
                        mean[orders] += weight * row[orders]
                    weight = 0.0
            new[a, b] = revenue[totals[b], totals[a]] + mean.max()


values, rest = np.zeros((len(stocks), len(stocks))), base ** (life - 1)
while True:
    old, new = (
        values.reshape(base, rest, base, rest).transpose(1, 3, 0, 2).reshape(rest, rest, -1).copy(),
        np.empty_like(values),
    )
    sweep(old, new, stocks, after, poisson, sold_out, revenue, prices)
    low, high, values = (new - values).min(), (new - values).max(), new
    if high - low < 2e-6 * low:
        break
print((low + high) / 2)
