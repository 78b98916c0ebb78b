"""Using a policy when some of the state is hidden.

- `tracking`: beliefs, Bayes' rule, and the names of what is seen. `explaining`: the Bellman equation at a belief.
- `plans`: a policy as a graph with the model's names, and back. `sampler`: runs of such a policy.
- `ranges`: with two hidden values, the action for each belief. `seen`: the model with everything seen, and rules.
"""
