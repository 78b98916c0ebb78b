"""The growth model as a Numba loop. It knows that the policy is monotone, which mdplang may not assume.

usage: growth.py POINTS
"""

import sys

import numpy as np
from numba import njit

points = int(sys.argv[1])
grid = 0.5 * (0.33333333333 * 0.95) ** (1 / (1 - 0.33333333333)) + 0.1782 * np.arange(points) / points
output = np.outer([0.9792, 0.9896, 1.0, 1.0106, 1.0212], grid**0.33333333333)
shocks = (
    np.diag([0.9727, 0.9806, 0.9836, 0.9806, 0.9727])
    + np.diag([0.0273, 0.0153, 0.0082, 0.0041], 1)
    + np.diag([0.0041, 0.0082, 0.0153, 0.0273], -1)
)


@njit(cache=True)
def improve(output, grid, later, values, policy):
    for level in range(5):
        pending = [(0, len(grid) - 1, 0, len(grid) - 1)]
        while pending:
            first, last, low, high = pending.pop()
            if first <= last:
                at = (first + last) // 2
                values[level, at] = -np.inf
                for kept in range(low, high + 1):
                    value = 0.05 * np.log(output[level, at] - grid[kept]) + later[level, kept]
                    if value > values[level, at]:
                        values[level, at], policy[level, at] = value, kept
                pending.extend([(first, at - 1, low, policy[level, at]), (at + 1, last, policy[level, at], high)])


values, policy = np.zeros((5, points)), np.zeros((5, points), np.int64)
while True:
    old = values.copy()
    improve(output, grid, 0.95 * shocks @ old, values, policy)
    if np.abs(values - old).max() < 1e-11:
        break
    reward = 0.05 * np.log(output - grid[policy])
    for _ in range(30):
        values = reward + np.take_along_axis(0.95 * shocks @ values, policy, 1)
print(values[2, 999], policy[2, 999], grid[policy[2, 999]])
