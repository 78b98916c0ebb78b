"""The report and the JSON of a model with hidden state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.arrays.hidden import HiddenModel
from mdplang.output.text.blocks import Facts
from mdplang.output.text.data import plain
from mdplang.output.text.numbers import between, bounded, counted, rounded_up

if TYPE_CHECKING:
    from mdplang.analysis.hidden import HiddenAnswer

METHOD = "point-based"


def hidden_model_facts(model: HiddenModel) -> list[tuple[str, str]]:
    names = ", ".join(dict.fromkeys(each.name for each in model.states.variables if each.name in model.hidden))
    alike = int(np.bincount(model.seen).max())
    return [
        ("objective", str(model.objective)),
        ("states", f"{len(model.states):,}"),
        ("hidden", f"{names} (up to {counted(alike, 'value')} at a time)"),
    ]


def hidden_summary(answer: HiddenAnswer, seconds: float) -> Facts:
    facts, found = hidden_model_facts(answer.model), answer.found
    value, lower, upper = answer.headline
    if found.stop is None:
        facts.append(("value", bounded(value, lower, upper)))
    else:
        interval, maximize = between(lower, upper), answer.model.objective.maximize
        earned = f"at least {interval.split()[1]}" if maximize else f"at most {interval.split()[3]}"
        facts.append(("value", f"{earned} for the policy found"))
        facts.append(("optimum", f"{interval} (a gap of {rounded_up(upper - lower, 2)})"))
    if answer.first_action:
        facts.append(("action", answer.first_action))
    facts.append(("policy", f"a plan of {counted(len(found.controller.label) - 1, 'node')}"))
    facts.append(("time", f"{seconds:.2f} s ({METHOD}, {counted(found.points, 'belief')})"))
    return Facts(facts + [("note", note) for note in answer.model.notes])


def hidden_model_data(model: HiddenModel) -> dict[str, Any]:
    return {
        "objective": str(model.objective),
        "states": len(model.states),
        "hidden": sorted(model.hidden),
        "choices": len(model.label),
        "entries": len(model.outcomes.target),
        "notes": list(model.notes),
    }


def hidden_data(answer: HiddenAnswer, parameters: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    (value, lower, upper), found, shortfall = answer.headline, answer.found, answer.shortfall()
    data = {"value": value, "lower": lower, "upper": upper, "action": answer.first_action}
    data |= hidden_model_data(answer.model) | {
        "largest_error": upper - lower,
        "method": METHOD,
        "iterations": found.rounds,
        "beliefs": found.points,
        "nodes": len(found.controller.label) - 1,
        "seconds": round(seconds, 6),
        "parameters": parameters,
    }
    return plain(data | ({"shortfall": shortfall.message} if shortfall else {}))
