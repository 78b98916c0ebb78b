"""Solves a model for each combination of some parameters' values.

- `points`: the grid, or the table with a row for each point.
- `job`: what is done at one point, and its fingerprint. `pickling` packs it for another process or machine.
- `anchor`: the point whose optimum the others begin at.
- `processes` and `cluster`: the two ways to work on many points at once.
- `pool`: the local processes, each of which runs `worker`.
- `collector` gathers the finished points. `journal`: their file, for a sweep to resume from.
- `driver`: puts these together. `result`: the `Sweep` that it returns.
- `breakpoints` chooses its own points, to find where the policy changes.
"""
