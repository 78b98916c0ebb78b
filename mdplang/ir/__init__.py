"""The typed intermediate form that every front end produces and the compiler consumes.

- `operations`: the primitive operations, each with its type, folding, range and machine code.
- `expressions`: shared, immutable scalar expressions, simplified as they are made.
- `interpreter`: their values, computed in Python.
- `program`: actions, steps, draws and checks over those expressions.
- `builder`: how a front end records a step's effects, faults included.
- `waiting`: reduces steps that take time, or whose discount varies, to ordinary ones.
- `observing`: adds what a step observes to the state, for models with hidden state.
- `memory`: adds the variables that a question needs, such as whether something has happened yet.
- `properties`: a PRISM property as a plan, which `checking/` answers.
- `templates`: a program whose real parameters can be filled in without translating it again.
- `overrides`: what a user changes in a model from outside it.
- `objectives`: the one reader and checker of objectives.
- `printing`: a program as text.
"""
