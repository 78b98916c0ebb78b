"""The routing model as a Numba loop: value iteration, to a relative 1e-6.

usage: routing.py ROOM
"""

import sys

import numpy as np
from numba import njit, prange

room = int(sys.argv[1])


@njit(parallel=True, cache=True)
def sweep(old, new, room):
    low, high = np.inf, -np.inf
    for a in prange(room + 1):
        for b in range(room + 1):
            for c in range(room + 1):
                sent = min(old[min(a + 1, room), b, c], old[a, min(b + 1, room), c], old[a, b, min(c + 1, room)])
                served = 0.12 * old[max(a - 1, 0), b, c] + 0.18 * old[a, max(b - 1, 0), c]
                served += 0.25 * old[a, b, max(c - 1, 0)]
                new[a, b, c] = a + 1.5 * b + 2 * c + 0.97 * (0.45 * sent + served)
                low, high = min(low, new[a, b, c] - old[a, b, c]), max(high, new[a, b, c] - old[a, b, c])
    return low, high


old, new = np.zeros((2, room + 1, room + 1, room + 1))
while True:
    changes = sweep(old, new, room)
    old, new = new, old
    low, high = (old[0, 0, 0] + 0.97 / 0.03 * change for change in changes)
    if high - low < 1e-6 * low:
        break
print((low + high) / 2)
