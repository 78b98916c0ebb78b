"""From a process and an objective to values, proven bounds and a policy. docs/mathematics.md gives the reasons.

- `operator`: the Bellman operator, as the methods see it.
- `methods`: value iteration, policy iteration and the others, in one table. `iteration` decides when they stop.
  `extrapolation` lets `auto` jump ahead.
- `search/`: the quickest ways to a candidate on a stored process.
- `beliefs/`: the point-based search, for hidden state.
- `proofs/`: all that a bound depends on. It is handed the search, and never imports it.
- `logit`: `choice logit`, reduced to plain solves. `likelihood`: that of observed choices, and its scores.
- `objectives`: the way in, which puts these together.
"""

from mdplang.solvers.lookahead import choices
from mdplang.solvers.methods import METHODS
from mdplang.solvers.objectives import solve
from mdplang.solvers.policies import evaluate, long_run_shares
from mdplang.solvers.proofs.recurrence import Shares
from mdplang.solvers.result import Choices, Infinite, Iteration, NoChoice, NoValue, Result, Settings, Stages

__all__ = [
    "METHODS",
    "Choices",
    "Infinite",
    "Iteration",
    "NoChoice",
    "NoValue",
    "Result",
    "Settings",
    "Shares",
    "Stages",
    "choices",
    "evaluate",
    "long_run_shares",
    "solve",
]
