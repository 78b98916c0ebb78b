"""What `--json` prints."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.solving import shortfall
from mdplang.arrays import CompiledModel
from mdplang.solvers.result import Iteration

if TYPE_CHECKING:
    from mdplang.analysis.gaps import Gap


def plain(value: Any) -> Any:
    """Strict JSON: infinities are `"inf"` and `"-inf"`, and what JSON has no form for is text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(value[key]) for key in value}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if isinstance(value, int | None) else str(value)


def model_data(compiled: CompiledModel) -> dict[str, Any]:
    is_stored = compiled.engine == "stored"
    return {
        "objective": str(compiled.objective),
        "engine": compiled.engine,
        "states": len(compiled.states),
        "choices": compiled.process.choices if is_stored else None,
        "entries": compiled.process.entries if is_stored else None,
        "notes": list(compiled.notes),
    }


def sizes_data(compiled: CompiledModel) -> dict[str, Any]:
    if compiled.engine == "generated":
        return plain(model_data(compiled) | {"chance_nodes": None, "sizes": []})
    process = compiled.process
    sizes = [
        {"line": size.span and size.span.line, "what": size.what, "rows": size.rows, "entries": size.entries}
        for size in compiled.sizes
    ]
    return plain(model_data(compiled) | {"chance_nodes": process.nodes - process.states - 1, "sizes": sizes})


def solution_data(answer: Answer, parameters: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    compiled, result, start = answer.compiled, answer.result, answer.start
    threshold = compiled.objective.threshold
    data = bounded_data(answer.headline) | {"action": answer.first_action} | model_data(compiled)
    data |= {
        "start": None if start is None else compiled.states.values(start),
        "largest_error": answer.largest_error,
        "engine": result.engine,
        "method": result.method,
        "iterations": result.iterations,
        "seconds": round(seconds, 6),
        "parameters": parameters,
        "notes": [*compiled.notes, *answer.notes],
    }
    if threshold:
        data |= {"value": answer.verdict, "estimate": data["value"], "threshold": vars(threshold)}
    if start is not None and not result.shortfall and (bias := result.reported_bias) is not None:
        data |= {"bias": bias[start], "bias_error": result.bias_error}
    optional = {
        "policy": answer.policy_name,
        "constraints": [limit._asdict() for limit in answer.constraints] or None,
        "probabilities": answer.probabilities(start) if answer.is_random and start is not None else None,
        "infinite": answer.why_infinite(),
        "shortfall": shortfall(answer),
        "sweep_limit": result.sweep_limit,
        "trace": [_sweep_data(sweep) for sweep in result.sweeps] if answer.settings.trace else None,
    }
    return plain(data | {key: value for key, value in optional.items() if value is not None})


def _sweep_data(sweep: Iteration) -> dict[str, Any]:
    return {"number": sweep.number, "change": sweep.change, "bound": sweep.bound, "values": sweep.values}


def q_data(answer: Answer) -> dict[str, Any]:
    """Each action's value at the start, and those that tie for best."""
    if answer.start is None:
        return {"q": None, "best_actions": None}
    options = answer.options(answer.start)
    values = {option.action: option.value for option in options}
    return plain({"q": values, "best_actions": [option.action for option in options if option.best]})


def gap_data(gap: Gap) -> dict[str, Any]:
    worst = [place._asdict() for place in gap.largest()]
    return plain(
        {"optimum": bounded_data(gap.optimum.headline), "gap": bounded_data(gap.headline) | {"largest": worst}}
    )


def bounded_data(headline: Sequence[Any] | None) -> dict[str, Any]:
    """A value and its two bounds, by name."""
    return dict(zip(("value", "lower", "upper"), headline or (None,) * 3, strict=True))
