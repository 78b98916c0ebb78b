"""The life-cycle model as an economist would write it by hand in Numba: no stored transitions.

usage: lifecycle.py POINTS WAGES
"""

import math
import sys

import numpy as np
from numba import njit, prange

points, wages = map(int, sys.argv[1:3])
grid = np.linspace(0, 40, points)
levels = np.linspace(-3, 3, wages) * 0.15 / math.sqrt(1 - 0.95**2)
below = [
    [0, *(0.5 * math.erfc((0.95 * y - edge) / 0.15 / 2**0.5) for edge in (levels[1:] + levels[:-1]) / 2), 1]
    for y in levels
]
shocks = np.diff(below)


@njit(parallel=True, cache=True)
def best(cash, grid, later, effort, out):
    for i in prange(len(grid)):
        for w in range(later.shape[1]):
            for h in range(2):
                value = -np.inf
                for work in range(2):
                    have = 1.03 * grid[i] + cash[w, h, work]
                    for k in range(len(grid)):
                        if have <= grid[k]:
                            break
                        value = max(value, np.log(have - grid[k]) - effort[h] * work + later[h, w, k])
                out[i, w, h] = value


values = np.zeros((points, wages, 2))
for t in reversed(range(60)):
    well = np.array([0.4, 0.97]) - 0.004 * t
    mixed = np.einsum("kvg,hg->hvk", values, np.stack([1 - well, well], 1))
    later = 0.96 * (shocks @ mixed)
    cash = np.empty((wages, 2, 2))
    cash[:, :, 0], cash[:, :, 1] = 0.3, (np.exp(levels) * np.exp(0.04 * t - 0.0008 * t * t))[:, None]
    cash[:, 0] -= 0.2
    values = np.empty_like(values)
    best(cash, grid, later, np.array([0.9, 0.5]), values)
print(values[0, wages // 2, 1])
