"""From a program to a generated model, with every reachable state checked."""

from __future__ import annotations

from collections.abc import Callable

from mdplang.arrays import CompiledModel
from mdplang.compiler.exploration import Exploration
from mdplang.generated.errors import FaultAt, Unsuitable
from mdplang.generated.faults import refuse_repeated_actions, worded
from mdplang.generated.generation import generate
from mdplang.generated.model import GeneratedModel
from mdplang.ir.program import Program
from mdplang.support.diagnostics import LimitError
from mdplang.support.native import default_threads

__all__ = ["Unsuitable", "build"]

SLOTS_PER_ENTRY = 4  # of the tables, past which they take more room than the graph


def build(
    program: Program,
    max_states: int | None,
    threads: int | None,
    again: Callable[[], CompiledModel],
    begun: Exploration | None = None,
    at_fault: Callable[[], None] = lambda: None,
) -> GeneratedModel:
    """Raises `Unsuitable`, or the error of a fault. `at_fault` is called before that is worded.

    If storing it has `begun`, the model is also unsuitable if its graph would be the smaller, or the
    quicker to make.
    """
    threads = threads or default_threads()
    entries_per_state = begun.entries_per_state if begun else None
    try:
        operator = generate(program, threads, max_states, begun)
        model = GeneratedModel.of(program, operator, threads, again, entries_per_state)
        refuse_repeated_actions(model)
    except FaultAt as fault:
        at_fault()
        raise worded(program, fault) from None
    except LimitError as limit:
        if entries_per_state is None or "--max-states" in (limit.hint or ""):
            raise
        raise Unsuitable(limit.message) from None  # tables over the ranges may be far larger than the graph
    slots = operator.reached.paged_slots if operator.plan.is_ordered else operator.slots  # one pass copies no table
    if entries_per_state and slots > SLOTS_PER_ENTRY * entries_per_state * model.node_count:
        raise Unsuitable("few of the combinations of its variables can be reached")
    return model
