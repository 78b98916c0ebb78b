"""Answers PRISM properties by their plans, all on one exploration.

- `results`: answers each property, more precisely each time until it is decided. `outcomes` has what it returns.
- `evaluation`: a plan's value in every state. `filters` has PRISM's filters.
- `enclosures`: arithmetic on values with bounds, and on fractions.
- `doubles`: a plan's operators, by the solvers.
- `fractions`: the same operators exactly, on the small model that `exact_model` builds.
- `multi`: several objectives at once, by the constrained solver.
"""
