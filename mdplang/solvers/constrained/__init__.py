"""Several amounts at once: the best of one within floors on the others, and the trade-off between two.

Every amount is signed so that more is better. All the work is done by solves of weighted sums of them.

- `amounts`: what the rest needs of a model. `stored` provides it, with `visits` to tell where a policy goes.
- `master`: the best draw between the policies that are known. `columns` finds more of them, until none helps.
- `blending`: from such a draw to one policy that chooses at random in few states.
- `pareto`: the corners of a trade-off.

    amounts = StoredAmounts(process, objective, [profit, waiting._replace(sign=-1.0)], settings)
    Columns(amounts, [-inf, -1.5]).optimum([1, 0])     # the most profit with waiting <= 1.5
    achievable(amounts, [20, -1.5])                    # can profit be 20 or more as well?
    pareto(Columns(amounts, [-inf, -inf]), 0, 1, 1e-4)
"""

from mdplang.solvers.constrained.amounts import Amounts
from mdplang.solvers.constrained.blending import blended
from mdplang.solvers.constrained.columns import Columns, Infeasible, Optimum, Unbounded, achievable
from mdplang.solvers.constrained.pareto import Pareto, pareto
from mdplang.solvers.constrained.stored import StoredAmounts

__all__ = [
    "Amounts",
    "Columns",
    "Infeasible",
    "Optimum",
    "Pareto",
    "StoredAmounts",
    "Unbounded",
    "achievable",
    "blended",
    "pareto",
]
