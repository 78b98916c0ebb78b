"""From a process and an objective to values, proven bounds and a policy. docs/mathematics.md gives the reasons.

The graph settles what is infinite or certain (`graphs`, `infinities`). What is left becomes a process that must stop
(`reduction`). The `engine` finds a candidate for that by any means, and `certificates` turns it into bounds,
with `precise` as its last resort.
"""

from mdplang.solvers.lookahead import bellman, choices
from mdplang.solvers.methods import METHODS
from mdplang.solvers.objectives import solve
from mdplang.solvers.policies import evaluate, long_run_shares
from mdplang.solvers.proofs.recurrence import Shares
from mdplang.solvers.result import Choices, Infinite, Iteration, NoChoice, NoValue, Result, Settings, Stages

__all__ = [
    "METHODS",
    "Choices",
    "Infinite",
    "NoChoice",
    "NoValue",
    "Result",
    "Settings",
    "Stages",
    "Iteration",
    "bellman",
    "choices",
    "evaluate",
    "long_run_shares",
    "Shares",
    "solve",
]
