"""The point-based search for a model with hidden state. `proofs/beliefs.py` checks what it finds.

- `vectors`: the lower bound, alpha vectors that are the nodes of a controller. `controllers`: their evaluation.
- `points`: the upper bound, values at some beliefs. `trials`: the walks that choose those beliefs.
- `successors`: Bayes' rule. `pools`: arrays that grow. `solving`: the way in, which runs all this in rounds.
- `following`: the value of a plan that is given.
"""
