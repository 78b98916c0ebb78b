"""The problems that can be asked for by name."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mdplang.ir.overrides import Overrides
from mdplang.output.text.listings import Problem
from mdplang.pipeline import origins
from mdplang.plugins import problems
from mdplang.plugins.registry import Offer, registry
from mdplang.support.diagnostics import Error, UsageError, did_you_mean
from mdplang.support.files import read_source


def all_problems() -> list[Problem]:
    return [_described(name, offer) for name, offer in sorted(registry.everything("problems").items())]


def source_of_problem(name: str, parameters: Mapping[str, Any]) -> str:
    problem = registry.find("problems", name)
    if problem is None:
        hint = did_you_mean(name, registry.everything("problems")) or "`mdplang problems` lists them"
        raise UsageError(f"there is no problem called `{name}`", hint=hint)
    arguments = problems.arguments_for(problem, parameters)
    for unknown in parameters.keys() - arguments.keys():
        hint = did_you_mean(unknown, arguments) or "a `param` line is changed by editing the source that is printed"
        raise UsageError(f"the source of `{name}` does not depend on `{unknown}`", hint=hint)
    made = problems.generate(problem, arguments)
    text = read_source(made).text if isinstance(made, Path) else getattr(made, "source", made)
    if not isinstance(text, str):
        raise UsageError(f"`{name}` is not made from text", hint=f"try `mdplang export {name} --output {name}.csv`")
    return text


def _described(name: str, problem: Offer) -> Problem:
    description = problems.description_of(problem.thing)
    parameters = {key: parameter.default for key, parameter in problems.parameters_of(problem.thing).items()}
    if not parameters and not description:  # it stands for a file, which speaks for itself
        with suppress(Error):
            model = origins.Problem(problem).read(Overrides())[1]
            description, parameters = model.description, dict(model.parameters)
    required = [key for key, default in parameters.items() if default is problems.REQUIRED]
    return Problem(name, description, problem.plugin.name, parameters | dict.fromkeys(required), required)
