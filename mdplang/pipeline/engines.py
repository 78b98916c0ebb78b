"""Picks the engine for a program. Exploring starts in any case, and small models never hear of a second engine."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from mdplang.arrays import CompiledModel, Criterion
from mdplang.ir.program import Program
from mdplang.support.diagnostics import UsageError

if TYPE_CHECKING:
    from mdplang.compiler.exploration import Exploration

ENGINES = ("auto", "stored", "generated")
FIRST_LOOK = 1 << 20  # entries that are explored before the engine is picked
SMALL = 1 << 23  # entries; a model that cannot have more is stored
HUGE = 1 << 27  # entries; past this, anything is better than storing more
DENSE = 24  # entries for each state, from which computing them again beats reading them
SPARSE = 4  # the same, for a model whose states are found within few steps
FEW_LEVELS = 16
STRONG_DISCOUNT = 0.98  # up to here a few hundred sweeps are enough, however slowly the chain mixes
WIDE_LEVEL = 2_000  # entries for each level of the search
FEW_STARTS = 1_000  # entries for each start
LONG_STEP = 20_000  # entries for each time, from which a sweep outlasts the calls that start it
LEAVE_IT = "use --engine stored, or leave the choice to mdplang"

Watch = Callable[["Exploration"], None]
Explore = Callable[[Watch | None], CompiledModel]
"""Stores the model. It is given a function to call now and then, which may end it with an exception."""


class Building(NamedTuple):
    """What a generated model is made with."""

    max_states: int | None
    threads: int | None
    again: Callable[[], CompiledModel]  # makes it anew, in another process


class _Stop(Exception):
    def __init__(self, model: CompiledModel | None = None) -> None:
        self.model = model


def refusal(program: Program) -> str | None:
    """What the program has that only the stored engine knows, if anything."""
    if program.unasked:
        return "a model with no objective"
    if program.objective.logit:
        return "a model with `choice logit`"
    if program.unreduced is not None:
        return "a model whose steps take time, or whose discount reads the state"
    if program.remembered and program.objective.discount < 1:
        return "a limit on `ever` with a discount"
    if any(constraint.limit == 0 for constraint in program.constraints):  # no bound with an error shows that it is met
        return "a model with a limit of exactly 0"
    if program.hidden:
        return "a model with hidden state"
    if program.properties and program.properties.is_planned:
        return "a property that takes several solves"
    if program.all_states:
        from mdplang.compiler.composition import Composed

        if Composed(program).timed:
            return "a model that reads `time`, with --all-states"
    return None


def check_engine(engine: str, program: Program | None) -> None:
    if engine not in ENGINES:
        raise UsageError(f"there is no engine `{engine}`", hint=f"the engines are {', '.join(ENGINES)}")
    if engine == "generated" and program is None:
        raise UsageError("the generated engine runs a program, and this model came as arrays", hint=LEAVE_IT)
    if engine == "generated" and program and (reason := refusal(program)):
        raise UsageError(f"the generated engine cannot solve {reason}", hint=LEAVE_IT)


def compiled_by(engine: str, program: Program, explore: Explore, building: Building) -> CompiledModel:
    if engine == "generated":
        return _generated(program, explore, building)
    if engine == "stored" or refusal(program):
        return explore(None)
    was_tried = False

    def look(exploration: Exploration) -> None:
        nonlocal was_tried
        if was_tried or exploration.entries < FIRST_LOOK or not _is_better_generated(exploration):
            return
        from mdplang.generated.building import Unsuitable, build

        was_tried = True
        try:
            model = build(program, *building, exploration.entries_per_state)
        except Unsuitable:
            return
        if program.time or exploration.entries_per_state * len(model.states) > SMALL:
            raise _Stop(model)

    try:
        return explore(look)
    except _Stop as stop:
        assert stop.model is not None
        return stop.model


def _is_better_generated(exploration: Exploration) -> bool:
    model, entries = exploration.expander.model, exploration.entries
    objective, density = model.program.objective, exploration.entries_per_state
    if math.prod(variable.high - variable.low + 1 for variable in model.variables) <= SMALL / density:
        return False
    if entries > HUGE:
        return True
    if objective.horizon is not None:
        return not model.timed or entries > LONG_STEP * exploration.levels
    if objective.discount == 1 and objective.criterion is not Criterion.AVERAGE:
        return density >= DENSE and objective.threshold is None
    # Where the states are all a few steps from a few starts, the chain is likely to mix fast, so sweeps will do.
    # With a strong discount they will too, but a long, thin model is still solved sooner in the order of its graph.
    is_wide = entries > WIDE_LEVEL * exploration.levels
    settles_soon = exploration.levels <= FEW_LEVELS or (objective.discount <= STRONG_DISCOUNT and is_wide)
    has_few_starts = entries > FEW_STARTS * len(exploration.start.states)
    return density >= DENSE or (settles_soon and has_few_starts and density >= SPARSE)


def _generated(program: Program, explore: Explore, building: Building) -> CompiledModel:
    from mdplang.generated.building import Unsuitable, build

    def briefly(exploration: Exploration) -> None:
        if exploration.entries >= FIRST_LOOK:
            raise _Stop

    def look_for_fault() -> None:
        """A fault near the start gets the very words that it would get from the stored engine."""
        try:
            explore(briefly)
        except _Stop:
            return

    try:
        return build(program, *building, at_fault=look_for_fault)
    except Unsuitable as unsuitable:
        raise UsageError(f"the generated engine cannot solve this model: {unsuitable.reason}", hint=LEAVE_IT) from None
