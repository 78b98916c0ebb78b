"""How to get a model's value from its export: the commands, and what they leave to the reader."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mdplang.arrays import CompiledModel, Criterion, Objective
from mdplang.arrays.hidden import HiddenModel


class Readback(NamedTuple):
    command: str | None = None  # None for a plugin's format
    storm_property: str | None = None
    notes: tuple[str, ...] = ()


def readback(compiled: CompiledModel | HiddenModel, path: str) -> Readback:
    suffix, objective = Path(path).suffix.lower(), compiled.objective
    path = os.path.join(".", path) if path.startswith("-") else path
    if isinstance(compiled, HiddenModel):
        # Where the time is a part of the state, the final value takes one more step.
        horizon = [] if objective.horizon is None else ["--horizon", str(objective.horizon + compiled.timed)]
        return Readback(shlex.join(["mdplang", "solve", path, *horizon]))
    if suffix in (".dot", ".gv"):
        return Readback(shlex.join(["dot", "-Tsvg", "-O", path]))
    if suffix in (".npz", ".pomdp", ".cassandra"):
        return Readback(shlex.join(["mdplang", "solve", path]))
    if suffix not in (".csv", ".tsv", ".umb"):
        return Readback()
    asked = Objective(objective.criterion, objective.maximize, objective.unit, goal="goal")
    discount = ["--discount", repr(objective.discount)] if objective.discount < 1 else []
    command, notes = shlex.join(["mdplang", "solve", path, "--objective", str(asked), *discount]), []
    if objective.horizon is not None:
        notes.append("The time is part of each state, so give no horizon.")
    if objective.waits or objective.discounting:
        notes.append("The waits and the discount are folded into its numbers, so ask only this question.")
    if objective.over_starts:
        notes.append(f"The model's value is the {objective.over_starts}imum of the values at the starts.")
    if threshold := objective.threshold:
        notes.append(f"The model asks whether that value is {threshold.relation} {threshold.bound:.15g}.")
    if suffix != ".umb":
        return Readback(command, notes=tuple(notes))
    if compiled.process.start.probability is not None and objective.discount < 1:
        notes.append("The random start takes a step, so amounts are divided by the discount to keep the start's value.")
    if obstacle := _obstacle_in_storm(compiled):
        return Readback(command, notes=(*notes, f"No property gives this value in Storm, which {obstacle}."))
    return Readback(command, _storm_property(replace(objective, horizon=None)), tuple(notes))


def _storm_property(objective: Objective) -> str:
    way = "max" if objective.maximize else "min"
    if objective.criterion is Criterion.PROBABILITY:
        return f'P{way}=? [F "goal"]'
    summed = "C" if objective.discount == 1 else f"Cdiscount={objective.discount!r}"
    path = {Criterion.UNTIL: 'F "goal"', Criterion.AVERAGE: "LRA", Criterion.SUM: summed}[objective.criterion]
    return f"R{way}=? [{path}]"


def _obstacle_in_storm(compiled: CompiledModel) -> str | None:
    process, objective = compiled.process, compiled.objective
    if objective.criterion is Criterion.PROBABILITY:
        return None
    amounts = [objective.sign * part for part in (process.reward, process.final) if part is not None]
    if any((abs(part) == float("inf")).any() for part in amounts):
        return "takes no infinite rewards"
    if objective.criterion is Criterion.UNTIL and objective.unit == "reward":
        return "counts a missed goal as a reward of +inf, not -inf"
    if objective.discount == 1 and any((part < 0).any() for part in amounts):
        return "is not reliable on negative amounts without a discount"
    return None
