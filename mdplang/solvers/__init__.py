"""From a process and an objective to values, proven bounds and a policy. docs/mathematics.md gives the reasons.

- The ways in: `objectives` for a stored process, `policies` for a given policy on one, and `unstored` for an operator
  that can only sweep. `result` has their settings and answers, and `lazy` the arrays of an answer too large to copy.
- `operator`: the Bellman operator, as the methods see it. `horizon`: the same for backward induction.
- `methods`: value iteration, policy iteration and the others, in one table. `iteration` decides when they stop, within
  a `budget`. `extrapolation` lets `auto` jump ahead. `stepping` shows a method one iteration at a time.
- `search/`: the quickest ways to a candidate on a stored process.
- `proofs/`: all that a bound depends on. It is handed the search, and never imports it.
- `lookahead`: what each choice is worth, given a solution.
- `constrained/`: limits on other amounts, and trade-offs. `beliefs/`: the point-based search, for hidden state.
- `logit`: `choice logit`, reduced to plain solves. `likelihood`: that of observed choices, and its scores.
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
