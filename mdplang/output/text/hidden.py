"""The report and the JSON of a model with hidden state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.arrays.hidden import HiddenModel
from mdplang.output.text.beliefs import interval
from mdplang.output.text.blocks import Facts
from mdplang.output.text.data import bounded_data, plain, solution_data
from mdplang.output.text.numbers import between, bounded, counted, earned, rounded_up
from mdplang.output.text.solution import value_text

if TYPE_CHECKING:
    from mdplang.analysis.answer import Answer
    from mdplang.analysis.beliefs.seen import Information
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


def hidden_summary(answer: HiddenAnswer, seconds: float, nodes: int, information: Information | None) -> Facts:
    facts, found = hidden_model_facts(answer.model), answer.found
    value, lower, upper = answer.headline
    if found.stop is None:
        facts.append(("value", bounded(value, lower, upper)))
    elif answer.policy_name:
        facts.append(("value", between(lower, upper)))
    else:
        facts.append(("value", f"{earned(lower, upper, answer.model.objective.maximize)} for the policy found"))
        facts.append(("optimum", f"{between(lower, upper)} (a gap of {rounded_up(upper - lower, 2)})"))
    if information:
        all_seen, worth = (interval(*each[1:]) for each in information)
        facts.append(("all seen", f"{all_seen}, so the information is worth {worth}"))
    if answer.first_action:
        facts.append(("action", answer.first_action))
    plan = f"a plan of {counted(nodes, 'node')}"
    facts.append(("policy", f"{answer.policy_name}, {plan}" if answer.policy_name else plan))
    work = "" if answer.policy_name else f" ({METHOD}, {counted(found.points, 'belief')})"
    facts.append(("time", f"{seconds:.2f} s{work}"))
    return Facts(facts + [("note", note) for note in answer.model.notes])


def rule_summary(model: HiddenModel, answer: Answer, seconds: float) -> Facts:
    facts = [("value", value_text(answer)), ("policy", answer.policy_name or ""), ("time", f"{seconds:.2f} s")]
    return Facts([*hidden_model_facts(model), *facts, *(("note", note) for note in model.notes)])


def hidden_model_data(model: HiddenModel) -> dict[str, Any]:
    return {
        "objective": str(model.objective),
        "states": len(model.states),
        "hidden": sorted(model.hidden),
        "choices": len(model.label),
        "entries": len(model.outcomes.target),
        "notes": list(model.notes),
    }


def hidden_data(
    answer: HiddenAnswer, parameters: Mapping[str, Any], seconds: float, nodes: int, information: Information | None
) -> dict[str, Any]:
    (_, lower, upper), found, shortfall = answer.headline, answer.found, answer.shortfall()
    data = bounded_data(answer.headline) | {"action": answer.first_action}
    data |= hidden_model_data(answer.model) | {
        "largest_error": upper - lower,
        "iterations": found.rounds,
        "nodes": nodes,
        "seconds": round(seconds, 6),
        "parameters": parameters,
    }
    data |= {"policy": answer.policy_name} if answer.policy_name else {"method": METHOD, "beliefs": found.points}
    if information:
        data |= {"all_seen": information.all_seen._asdict(), "information": information.worth._asdict()}
    return plain(data | ({"shortfall": shortfall.message} if shortfall else {}))


def rule_data(model: HiddenModel, answer: Answer, parameters: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    data = solution_data(answer, parameters, seconds)
    kept = ("value", "lower", "upper", "policy", "method", "iterations", "seconds", "parameters", "shortfall")
    return {name: data[name] for name in kept if name in data} | hidden_model_data(model)
