"""Finds candidates on a stored process. No bound depends on this folder.

`strategy` is what the proofs are handed. `stored` is the solver of `auto`, with its kernels in `relaxation`,
`elimination` and `carriers`. `krylov` is quicker on large chains that mix well. `flows` finds how often a chain
visits its states.
"""
