"""The compiled model: numbers for the solvers, and the names that go with them.

- `process`: the graph and its rewards. `objective`: what is optimised. `compiled`: those two, with the names.
- `explored`: a graph with named rewards and no objective. `questions`: from that to a compiled model.
- `states`: variables packed into keys. `keys`: the hash table that numbers them. `runs`: arithmetic on bounds.
- `timeline`: states with and without their time.
- `policy`: what to choose in each state. `transforms`: the chain of a policy.
- `hidden`: a model with hidden state, and its kind of policy. `views`: that model, cut up for the solver.
  `unhiding`: that model with everything seen.
- `flatten`: the graph without chance nodes. `sampling`: where a choice leads.
"""

from mdplang.arrays.compiled import CompiledModel
from mdplang.arrays.explored import ENDED, OWN_REWARD, ExploredModel, Label, Reward, Size
from mdplang.arrays.objective import Criterion, Objective, Threshold
from mdplang.arrays.policy import NO_CHOICE, Policy
from mdplang.arrays.process import Graph, Process, Start
from mdplang.arrays.states import StateSpace, Variable, show_value

__all__ = [
    "ENDED",
    "NO_CHOICE",
    "OWN_REWARD",
    "CompiledModel",
    "Criterion",
    "ExploredModel",
    "Graph",
    "Label",
    "Objective",
    "Policy",
    "Process",
    "Reward",
    "Size",
    "Start",
    "StateSpace",
    "Threshold",
    "Variable",
    "show_value",
]
