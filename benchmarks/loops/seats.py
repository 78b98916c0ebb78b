"""The two-flight model as a Numba loop.

usage: seats.py SEATS PERIODS
"""

import sys

import numpy as np
from numba import njit, prange

seats, periods = map(int, sys.argv[1:3])


@njit(parallel=True, cache=True)
def step(later, now):
    for a in prange(len(now)):
        for b in range(len(now)):
            here = later[a, b]
            one, two = later[a - 1, b] - here if a else 0.0, later[a, b - 1] - here if b else 0.0
            both = 150 + later[a - 1, b - 1] - here if a and b else 0.0
            open_ = (a > 0) + (b > 0)
            now[a, b] = here + 0.35 * both + max(0.3 * (70 * open_ + one + two), 0.18 * (100 * open_ + one + two))


later, now = np.zeros((2, seats + 1, seats + 1))
for _ in range(periods):
    step(later, now)
    later, now = now, later
print(later[-1, -1])
