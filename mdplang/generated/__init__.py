"""The generated engine: machine code computes each sweep straight from the program, and no graph is stored.

- `operator`: the Bellman operator, made of the code in `loops/`. `errors`: why there may be none.
- `choices`: how a choice is numbered.
- `taking`: the graph of some given choices alone.
"""
