"""The generated engine: machine code computes each sweep straight from the program, and no graph is stored.

- `operator`: the Bellman operator, which `generation` makes from a program. `errors`: why there may be none.
- `sweeping`: runs its sweeps, which are made of the code in `loops/`.
- `choices`: how a choice is numbered.
- `building`: from a program to a `model`, which answers for given states by `listing` their choices and their `labels`.
- `solving`: its optimum, and by `following` a policy, that policy's values.
- `storing`: arrays, for what needs them. `taking`: the graph of some given choices alone.
- `faults`: their messages. `ranks`: one sweep on several machines.
"""
