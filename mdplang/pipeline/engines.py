"""Picks the engine for a program. Exploring starts in any case, and small models never hear of a second engine."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mdplang.arrays import CompiledModel, Criterion
from mdplang.ir.program import Program
from mdplang.support.diagnostics import UsageError

if TYPE_CHECKING:
    from mdplang.compiler.exploration import Exploration

ENGINES = ("auto", "stored", "generated")
FIRST_LOOK = 1 << 20  # entries that are explored before the engine is picked
SMALL = 1 << 23  # entries; a model that cannot have more is stored
LONG_SOLVE, LEAST_SWEPT = 1 << 28, 1 << 14  # entries: in all the sweeps of a horizon, and in one
HUGE = 1 << 27  # entries; past this, anything is better than storing more
TABLE = 1 << 31  # combinations of the variables, from which the generated engine needs luck
DENSE = 24  # entries for each state, from which computing them again beats reading them
SPARSE = 4  # the same, for a model whose states are found within few steps
FEW_LEVELS = 16
STRONG_DISCOUNT = 0.98  # up to here a few hundred sweeps are enough, however slowly the chain mixes
SOLID = 16  # states, over the square of the longest range
WIDE_LEVEL = 2_000  # entries for each level of the search
FEW_STARTS = 1_000  # entries for each start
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
    was_tried, combinations = False, math.prod(_sizes(program))

    def look(exploration: Exploration) -> None:
        nonlocal was_tried
        if was_tried or not exploration.levels or not _is_better_generated(exploration, combinations):
            return
        from mdplang.generated.building import Unsuitable, build

        was_tried = True
        try:
            model = build(program, *building, exploration)
        except Unsuitable:
            return
        if program.time or _is_better_generated(exploration, len(model.states)):
            raise _Stop(model)

    try:
        return explore(look)
    except _Stop as stop:
        assert stop.model is not None
        return stop.model


def _is_better_generated(exploration: Exploration, states: int) -> bool:
    """For a model that began so, and has at most so many `states`."""
    model, entries, levels = exploration.expander.model, exploration.entries, exploration.levels
    objective, density = model.program.objective, exploration.entries_per_state
    if objective.horizon is not None:
        sweeps = 1 if model.timed else objective.horizon
        is_large = entries >= FIRST_LOOK and (model.timed or states * density > SMALL)
        return is_large or (entries >= LEAST_SWEPT and entries * sweeps >= LONG_SOLVE)
    if entries < FIRST_LOOK:
        return False
    is_large, longest = states * density > SMALL, max(_sizes(model.program), default=1)
    if is_large and (entries > HUGE or (density >= DENSE and objective.threshold is None)):
        return True
    if entries <= FEW_STARTS * len(exploration.start.states):  # then the levels tell nothing, so go by the ranges
        entries, levels = int(states * density), longest
    is_wide = entries > WIDE_LEVEL * levels
    if objective.discount == 1 and objective.criterion is not Criterion.AVERAGE:
        return is_large and is_wide and states < TABLE and objective.threshold is None and _only_goes_on(exploration)
    # Where the states are all a few steps from the start, the chain is likely to mix fast, so sweeps will do.
    # With a strong discount they will too, but a long, thin model is still solved sooner in the order of its graph.
    settles_soon = levels <= FEW_LEVELS or (objective.discount <= STRONG_DISCOUNT and is_wide)
    # Otherwise the stored engine solves equations, which is slow once the states fill three dimensions.
    is_solid = states > SOLID * longest**2 and is_wide
    return density >= SPARSE and (is_large if settles_soon else is_solid)


def _sizes(program: Program) -> list[int]:
    return [variable.high - variable.low + 1 for variable in program.variables]


def _only_goes_on(exploration: Exploration) -> bool:
    """Whether every step so far leads straight to a state that was found later. Then the model may have no cycles."""
    store, (nodes, _, entries) = exploration.choices, exploration.choices.tally.tolist()
    if entries != exploration.entries or entries > 2 * FIRST_LOOK:  # it has chance nodes, or was looked at before
        return False
    nearest = np.minimum.reduceat(store.target[:entries], store.first_entry[store.first_row[:nodes]])
    return bool((nearest > np.arange(nodes)).all())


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
