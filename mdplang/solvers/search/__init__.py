"""Finds candidates on a stored process. No bound depends on this folder.

- `strategy` is what the proofs are handed. `warm` is the same, but begins at an earlier solution.
- `stored` is the solver of `auto`. Its kernels work on `equations`: `relaxation` sweeps them, and `evaluation` solves
  those of a policy, with `carriers` and `elimination`.
- `krylov` is quicker on large chains that mix well. `flows` finds how often a chain visits its states.
"""
