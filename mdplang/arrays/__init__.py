"""The compiled model: numbers for the solvers, and the names that go with them.

- `process`: the graph and its rewards. `objective`: what is optimised. `compiled`: those two, with the names.
- `states`: variables packed into keys. `keys`: the hash table that numbers them. `runs`: arithmetic on bounds.
- `policy`: what to choose in each state. `transforms`: the chain of a policy.
- `flatten`: the graph without chance nodes. `sampling`: where a choice leads.
"""

from mdplang.arrays.compiled import ENDED, CompiledModel, Label, Size
from mdplang.arrays.objective import Criterion, Objective, Threshold
from mdplang.arrays.policy import NO_CHOICE, Policy
from mdplang.arrays.process import Graph, Process, Start
from mdplang.arrays.states import StateSpace, Variable, show_value

__all__ = [
    "ENDED",
    "NO_CHOICE",
    "CompiledModel",
    "Criterion",
    "Graph",
    "Label",
    "Objective",
    "Policy",
    "Process",
    "Size",
    "Start",
    "StateSpace",
    "Threshold",
    "Variable",
    "show_value",
]
