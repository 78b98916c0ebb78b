"""`Model.export`."""

from __future__ import annotations

import os
from pathlib import Path

from mdplang.formats.exporting import refuse_durations
from mdplang.pipeline import reading
from mdplang.pipeline.base import BaseModel
from mdplang.plugins.registry import registry
from mdplang.support.diagnostics import UsageError
from mdplang.support.files import replacing


def export(model: BaseModel, path: str | os.PathLike[str], max_states: int | None, threads: int | None) -> None:
    offer = registry.find("formats", Path(path).suffix.lower())
    if offer is None or offer.thing.write is None:
        known = [suffix for suffix, other in registry.everything("formats").items() if other.thing.write]
        raise UsageError(f"cannot tell how to write {path}", hint=f"end its name with one of {', '.join(known)}")
    if model.program and model.program.unasked and model.properties and model.properties.is_planned:
        raise model.program.unasked
    reading.refuse_overwriting(path, model.inputs)
    if model.has_hidden_state:
        if ".pomdp" not in offer.thing.suffixes:
            raise UsageError(f"a {Path(path).suffix} file cannot hold hidden state", hint="export to .pomdp")
        model.compile_hidden(max_states=max_states, threads=threads)
        return offer.thing.write(model, Path(path))
    is_drawing = ".dot" in offer.thing.suffixes
    if not is_drawing:
        refuse_constraints(model, "the file")
    if model.compile(max_states=max_states, threads=threads).objective.logit and not is_drawing:
        message = "a model with `choice logit` cannot be exported, as the file would lose its shocks"
        raise UsageError(message, hint="remove that line, or set its scale to 0")
    if model.program and model.program.objective.waits:
        if model.program.unasked:
            hint = "give a P, or an R with F or C, whose value the chain of its jumps keeps"
            raise UsageError(
                "a `ctmc` cannot be exported without a property, as the file would lose its rates", hint=hint
            )
        refuse_durations(model.compile())
    if offer.plugin.is_builtin:
        offer.thing.write(model, Path(path))
    else:
        with replacing(path) as draft:
            reading.call_format(offer, "writer", model, draft)


def refuse_constraints(model: BaseModel, result: str) -> None:
    """Whoever solved the `result` would get the optimum without the limits."""
    if model.program and model.program.constraints:
        message = f"a model with `subject to` cannot be exported, as {result} would lose its limits"
        raise UsageError(message, model.program.constraints[0].span, "remove those lines")
