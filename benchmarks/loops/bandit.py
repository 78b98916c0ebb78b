"""The two-armed bandit as a Numba loop. The number of pulls so far gives the fourth count, so it keeps three.

usage: bandit.py PULLS
"""

import sys

import numpy as np
from numba import njit, prange

pulls = int(sys.argv[1])


@njit(parallel=True, cache=True)
def step(later, now, done):
    for a in prange(done + 1):
        for b in range(done - a + 1):
            p = (a + 1) / (a + b + 2)
            for c in range(done - a - b + 1):
                q = (c + 1) / (done - a - b + 2)
                first = p * (1 + later[a + 1, b, c]) + (1 - p) * later[a, b + 1, c]
                now[a, b, c] = max(first, q * (1 + later[a, b, c + 1]) + (1 - q) * later[a, b, c])


later, now = np.zeros((2, pulls + 1, pulls + 1, pulls + 1))
for done in reversed(range(pulls)):
    step(later, now, done)
    later, now = now, later
print(later[0, 0, 0])
