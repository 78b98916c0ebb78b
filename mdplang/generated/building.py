"""From a program to a generated model, with every reachable state checked."""

from __future__ import annotations

from collections.abc import Callable

from mdplang.arrays import CompiledModel
from mdplang.generated.errors import FaultAt, Unsuitable
from mdplang.generated.faults import refuse_repeated_actions, worded
from mdplang.generated.model import GeneratedModel
from mdplang.generated.operator import generate
from mdplang.ir.program import Program
from mdplang.support.native import default_threads

__all__ = ["Unsuitable", "build"]


def build(
    program: Program,
    max_states: int | None,
    threads: int | None,
    again: Callable[[], CompiledModel],
    entries_per_state: float | None = None,
    at_fault: Callable[[], None] = lambda: None,
) -> GeneratedModel:
    """Raises `Unsuitable`, or the error of a fault. `at_fault` is called before that is worded."""
    threads = threads or default_threads()
    try:
        model = GeneratedModel.of(program, generate(program, threads, max_states), threads, again, entries_per_state)
        refuse_repeated_actions(model)
    except FaultAt as fault:
        at_fault()
        raise worded(program, fault) from None
    return model
