"""From a program to its operator: plans the loops, and finds the reachable states."""

from __future__ import annotations

import numpy as np

from mdplang.arrays import StateSpace
from mdplang.arrays.states import unpack
from mdplang.compiler.composition import Composed
from mdplang.compiler.everywhere import from_everywhere
from mdplang.compiler.expansion import Expander
from mdplang.compiler.exploration import Exploration
from mdplang.generated.errors import Unsuitable
from mdplang.generated.groups import Grouped
from mdplang.generated.loops.layout import WORD
from mdplang.generated.loops.outcomes import Outcomes
from mdplang.generated.loops.plan import Plan
from mdplang.generated.loops.reach import Search
from mdplang.generated.loops.regions import Region
from mdplang.generated.operator import GeneratedOperator
from mdplang.generated.reached import Coding, Reached
from mdplang.ir.program import Program
from mdplang.support.native.machine import ALWAYS_AVAILABLE, available_memory

THIN_STEP = 2_000  # entries, which take as long to store as a step takes to start


def generate(
    program: Program, threads: int, max_states: int | None = None, begun: Exploration | None = None
) -> GeneratedOperator:
    """Raises `Unsuitable` or `FaultAt`. If storing the model has `begun`, this gives up where that would be quicker."""
    if begun and not program.all_states:
        exploration, start = begun, begun.start
    else:
        exploration = Exploration(Expander(Composed(program)), max_states, threads)
        start = exploration.find_start()
    keys = exploration.search.states.keys[: len(start.states)]
    if program.all_states:  # the other states come after the starts, and the search begins in them too
        everywhere = from_everywhere(exploration.expander.model, max_states, threads)
        count = len(everywhere.find_start().states)
        others = everywhere.search.states.keys[:count]
        keys = np.concatenate([keys, others[StateSpace(program.variables, keys).find_keys(others) < 0]])
    codes = [unpack(keys, field) for field in exploration.expander.model.fields[: len(program.variables)]]
    grouped = Grouped(program, codes)
    plan = Plan(grouped.program)
    coding, outcomes = Coding(program, grouped, plan.layouts[None]), Outcomes(plan)
    tables = 1 if plan.is_ordered else 2
    if (size := 8 * tables * WORD * coding.layout.words) > ALWAYS_AVAILABLE and size > available_memory():
        raise Unsuitable(f"a value for each combination of its variables needs {size / 2**30:,.1f} GiB of memory")
    slots = coding.slots(codes)
    thin = THIN_STEP / max(begun.entries_per_state, 1) if begun else 0.0
    reach = Search(plan, outcomes, threads, max_states, coding.codes, thin).reach(Region.of_slots(slots))
    if program.all_states and program.time and reach.exact is not None:
        raise Unsuitable("with --all-states, its states must be the same at every time")
    reached = Reached(coding, reach, start, slots, has_horizon=program.time is not None)
    if not plan.suits(reached.count):
        plan = Plan(grouped.program, None, coding.layout, reached.count)
        outcomes = Outcomes(plan)
    return GeneratedOperator(plan, outcomes, reached, threads)
