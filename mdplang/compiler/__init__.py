"""From the IR to machine code, and by running that code to arrays.

    Program --composition--> whole steps --factoring--> segments and sites --expansion--> machine code
            --exploration--> stores --packaging--> ExploredModel --questions--> CompiledModel

- Writing code: `assembly` writes expressions and loops, and `walk` goes through a state's choices. `frame` is how the
  code is called. `liveness` finds what a site must remember, and `labels` turns actions into keys.
- Exploring: `search` is the kernel, and `growth` makes room for what it finds. `faults` turns a fault code into a
  message, and `final` gives the values at the horizon.
- Other explorations: `everywhere` includes the states that the start cannot reach, and `vicinity` takes one step from
  given states. `hidden` makes a `HiddenModel` of an exploration. `sampling` stores nothing, and draws one outcome.
- Saving work: `reuse` shares machine code among programs that differ only in their numbers, and `shapes` tells which
  those are. `repricing` spares the search where only rewards differ.
"""

from __future__ import annotations

from collections.abc import Callable

from mdplang.arrays import CompiledModel, ExploredModel
from mdplang.compiler.composition import Composed
from mdplang.compiler.everywhere import explore_everywhere
from mdplang.compiler.expansion import Expander
from mdplang.compiler.exploration import Exploration
from mdplang.compiler.final import FinalFault
from mdplang.compiler.packaging import explored_model, laid_out
from mdplang.compiler.questions import add_structure, add_tracks, ask_again, posed, states_where
from mdplang.compiler.repricing import LastGraph
from mdplang.compiler.sampling import Simulator, rule_policy
from mdplang.ir.program import Program

__all__ = [
    "LastGraph",
    "Simulator",
    "add_structure",
    "add_tracks",
    "ask_again",
    "compile_program",
    "rule_policy",
    "states_where",
]


def compile_program(
    program: Program,
    *,
    max_states: int | None = None,
    threads: int | None = None,
    watch: Callable[[Exploration], None] | None = None,
    last: LastGraph | None = None,
) -> CompiledModel:
    """Explores the states that the start can reach, as far as the program's question needs, and poses that question."""

    def explore(timed: bool | None) -> ExploredModel:
        if program.all_states:
            return explore_everywhere(Composed(program, timed=timed), max_states, threads, watch)
        expander = Expander(Composed(program, timed=timed))
        if last and (repriced := last.repriced(expander, threads)):
            return repriced
        exploration = Exploration(expander, max_states, threads)
        exploration.run(watch)
        layout, amounts = laid_out(exploration)
        if last:
            last.keep(expander, layout)
        return explored_model(expander, layout, amounts)

    try:
        explored = explore(timed=None)
    except FinalFault:  # it is a fault only if the state can occur at the horizon, which a timed model tells
        explored = explore(timed=True)
    return posed(program, explored, explored.stopped)
