"""All the code that a bound depends on. docs/mathematics.md has the proofs.

Nothing here imports the search. Where a check needs a candidate, it asks the `Search` that it was handed.

- Foundations: `rounding`, `accuracy`, `backups` (the stored operator), `components` and `graphs`, `candidates`.
- From a candidate to bounds: `contraction`, `certificates`, and with more digits `long_values` and `precise`.
- Reductions: `infinities` and `reduction` settle what the graph decides, and leave a process that must stop.
- Objectives: `discounted`, `total`, `probability`, `average` with `gains` and, where steps take time, `ratios`.
- A horizon: `horizon`, `induction` and `stored_horizon`.
- One pass where there is no cycle: `acyclic`. A bound on a reward: `levels`.
- Constraints: `duality`.
- The soft operator of `choice logit`: `logit`.
- Hidden state: `beliefs`.
- A policy's long run: `recurrence`, `bias` and `flows`.
"""
