"""The trade-off between a model's objective and one of its tracks."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.constraints import Search
from mdplang.arrays import CompiledModel, Objective
from mdplang.ir.memory import remembering
from mdplang.ir.program import Constraint, Program
from mdplang.solvers import Settings
from mdplang.solvers.constrained import Optimum, Pareto, pareto
from mdplang.solvers.unstored import Uncertified
from mdplang.support.diagnostics import LimitError, UsageError, did_you_mean

TOO_WIDE = "the bounds on the frontier stopped shrinking"


class Corner(NamedTuple):
    """A policy does at least this well in both."""

    value: float
    measure: float
    price: float | None  # on the way to the next corner: what the objective loses for each unit that the measure gains


@dataclass(repr=False)
class Frontier:
    name: str  # of the model
    objective: Objective
    against: str
    more: bool  # of the track is better
    corners: list[Corner]  # from the best for the objective to the best for the track
    value_error: float  # no policy beats a point of the line by more than this and, at once, by more than the next
    measure_error: float
    kept: list[str]  # the other tracks whose limits hold throughout
    answers: list[Callable[[], Answer]] = field(default_factory=list)  # for each corner


def prepared(program: Program | None, against: str) -> Program:
    """The program in which a policy can trade the track off."""
    if program is None:
        raise UsageError("a frontier needs a `track` of an .mdp model, and this model came as arrays or a table")
    tracks = program.tracks
    if program.properties and against not in tracks:
        hint = "ask for the trade-off as a property, such as `multi(Pmax=? [F done], Rmin=? [C])`"
        raise UsageError("a frontier needs a `track` of an .mdp model, and this is a PRISM model", hint=hint)
    if against not in tracks:
        listing = f"name one of {', '.join(tracks[:30])}" if tracks else "add a line such as `track waiting = jobs`"
        raise UsageError(f"the model has no track `{against}`", hint=did_you_mean(str(against), tracks) or listing)
    if program.objective.logit or program.all_states:
        raise UsageError("a frontier cannot be combined with `choice logit` or --all-states")
    return remembering(program, against) if against in program.evers.keys() - set(program.remembered) else program


def frontier(
    name: str, program: Program, compiled: CompiledModel, against: str, more: bool | None, settings: Settings
) -> Frontier:
    """Limits on the track itself are set aside. They only tell, unless `more` does, which way is better."""
    own = [constraint for constraint in program.constraints if constraint.track == against]
    kept = [constraint for constraint in program.constraints if constraint.track != against]
    more = bool(own) and not own[0].is_upper if more is None else more
    free = Constraint(against, not more, -math.inf if more else math.inf)
    finer = replace(settings, tolerance=min(settings.tolerance / 10, Settings.tolerance))

    def traced(search: Search) -> tuple[Search, Pareto]:
        found = pareto(search.columns, 0, 1 + len(kept), settings.tolerance)
        if np.any(found.errors > settings.tolerance * found.sizes):
            if search.compiled.engine == "generated":
                raise Uncertified(TOO_WIDE)
            raise LimitError(TOO_WIDE, hint="try a larger --tolerance")
        return search, found

    search, found = Search(program, compiled, [*kept, free], finer).run(traced)

    def answer(corner: Optimum) -> Answer:
        with search.explained():
            whole = search.answer(corner, held=(0, 1 + len(kept)))
        return replace(whole, constraints=whole.constraints[:-1])

    lost, gained = np.diff(found.points, axis=0).T
    points = (found.points * [compiled.objective.sign, free.sign] + 0.0).tolist()
    prices = [*(-lost / gained).tolist(), None]
    corners = [Corner(value, measure, price) for (value, measure), price in zip(points, prices, strict=True)]
    answers: list[Callable[[], Answer]] = [partial(answer, corner) for corner in found.corners]
    value_error, measure_error = found.errors.tolist()
    others = [constraint.track for constraint in kept]
    return Frontier(name, compiled.objective, against, more, corners, value_error, measure_error, others, answers)
