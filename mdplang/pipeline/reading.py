"""From a path, a problem's name or a text to a program or a compiled model."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from mdplang.arrays import CompiledModel
from mdplang.arrays.hidden import HiddenModel
from mdplang.ir.overrides import Overrides, Written
from mdplang.ir.program import Program
from mdplang.plugins import problems
from mdplang.plugins.builtin import PRISM_SUFFIXES
from mdplang.plugins.registry import Functions, Offer, registry
from mdplang.support.diagnostics import Error, ModelError, Source, UsageError, did_you_mean
from mdplang.support.files import as_first_read, read_prism, read_source, source_of

MDP = ".mdp"
OPTIONS = tuple(option.name for option in fields(Overrides) if option.name != "parameters")


@dataclass(frozen=True)
class Reading:
    """A model as it was read."""

    name: str
    content: Program | CompiledModel | HiddenModel
    source: Source | None = None
    inputs: tuple[Path, ...] = ()  # the files that it came from
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    language: str | None = None  # of `source`
    settable: frozenset[str] = frozenset()  # what was given by name, and only `source` reads
    translate: Callable[[Mapping[str, Any]], Program] | None = None  # `source`, with other values for some of those


@runtime_checkable
class Readable(Protocol):
    """A `Model`, which a plugin may return."""

    origin: Any
    overrides: Overrides

    def read(self, overrides: Overrides) -> Reading: ...


def not_found(name: str) -> ModelError:
    if "\n" in name:
        return UsageError("this is a model's text, not its path", hint="use `mdplang.loads` for text")
    if os.path.isdir(name):
        return ModelError(f"{name} is a folder, not a model")
    folder = Path(name).parent
    near = [str(folder / file.name) for file in folder.glob("*.*")] if os.path.isdir(folder) else []
    hint = did_you_mean(name, [*near, *registry.everything("problems")]) or "`mdplang problems` lists the problems"
    return ModelError(f"there is no file or problem called `{name}`", hint=hint)


def read_text(source: Source, folder: Path, overrides: Overrides) -> Reading:
    """`.mdp` text, unless the overrides name PRISM's format."""
    settled = with_options(overrides, source)
    suffix, settled = _suffix_of(settled.format or MDP), replace(settled, format=None)
    if suffix not in (MDP, *PRISM_SUFFIXES):
        raise UsageError(f"the format `{suffix[1:]}` is read only from a file")
    translate = partial(_translated, source, suffix, folder, settled)
    program = translate({})
    files = [folder / file for file in program.data_files] + ([Path(settled.properties)] if settled.properties else [])
    told = program.description, program.parameters, "mdp" if suffix == MDP else "prism"
    settable = frozenset(settled.parameters) | (overrides.parameters.keys() & {"discount"} if suffix == MDP else set())
    return Reading(source.name, program, source, tuple(files), *told, settable, translate)


def _translated(source: Source, suffix: str, folder: Path, overrides: Overrides, changed: Mapping[str, Any]) -> Program:
    parameters = {name: changed.get(name, value) for name, value in overrides.parameters.items()}
    options = {name: value for name, value in changed.items() if name not in parameters}  # as `with_options` found
    overrides = replace(overrides, parameters=parameters, **options)
    if suffix == MDP:
        from mdplang.frontends import language

        program = language.translate(source, overrides, Functions(), folder)
    else:
        from mdplang.frontends import prism

        program = prism.translate(source, overrides)
    return replace(program, all_states=bool(overrides.all_states))


def read_file(path: Path, overrides: Overrides) -> Reading:
    """In the format that the overrides name, or else the suffix. Data files are beside it."""
    suffix, overrides = _chosen_format(path, overrides)
    try:
        reading = _read_in(suffix or MDP, path, overrides)
    except ModelError as failure:
        from mdplang.formats.recognition import misread

        raise misread(path, suffix, failure, _readable) or failure from None
    return replace(reading, inputs=(path, *reading.inputs))


def _read_in(suffix: str, path: Path, overrides: Overrides) -> Reading:
    if suffix == MDP:
        return read_text(read_source(path), path.parent, overrides)
    offer = registry.find("formats", suffix)
    if offer is None or offer.thing.read is None:
        raise UsageError(f"{suffix} files can be written, but not read")
    if suffix in PRISM_SUFFIXES:
        return replace(read_text(read_prism(path), path.parent, replace(overrides, format=suffix)), name=str(path))
    settled = with_options(overrides)
    made = _read_as_it_was(offer, path, settled)
    inputs = (Path(settled.properties),) if settled.properties else ()
    if isinstance(made, Program):
        made = replace(made, all_states=bool(settled.all_states))
        return Reading(str(path), made, None, inputs, made.description, made.parameters)
    if isinstance(made, HiddenModel) and offer.plugin.is_builtin:
        return Reading(str(path), made)
    if isinstance(made, CompiledModel):
        return Reading(str(path), _validated(made, offer), inputs=inputs)
    reading = _read_made(made, str(path), path.parent, overrides, offer)
    return replace(reading, inputs=(*inputs, *reading.inputs), settable=frozenset())  # the plugin saw them too


def _chosen_format(path: Path, overrides: Overrides) -> tuple[str | None, Overrides]:
    """The format's suffix, or None if no format claims the file; and the overrides that are left."""
    parameters, asked, source = dict(overrides.parameters), overrides.format, None
    if "format" in parameters and not isinstance(parameters["format"], Written):
        with suppress(ModelError):
            source = read_source(path)
        asked = asked if _declares(source, "format") else parameters.pop("format")
    rest = replace(overrides, parameters=parameters, format=None)
    if asked is not None:
        return _suffix_of(asked), rest
    suffix = path.suffix.lower()
    return suffix if suffix == MDP or (suffix and registry.find("formats", suffix)) else None, rest


def _suffix_of(name: Any) -> str:
    """A format's name is any of its suffixes."""
    suffix = "." + str(name).lower().removeprefix(".")
    if suffix != MDP and not registry.find("formats", suffix):
        hint = did_you_mean(str(name), _readable()) or f"the formats that are read are {', '.join(_readable())}"
        raise UsageError(f"there is no format `{name}`", hint=hint)
    return suffix


def _readable() -> list[str]:
    return ["mdp", *(suffix[1:] for suffix, offer in registry.everything("formats").items() if offer.thing.read)]


def made_by_plugin(path: Path, overrides: Overrides) -> Any:
    """What a plugin's reader makes of the file, which may depend on more than its bytes. None for mdplang's formats."""
    suffix, overrides = _chosen_format(path, overrides)
    offer = registry.find("formats", suffix) if suffix and suffix != MDP else None
    if offer is None or offer.plugin.is_builtin or offer.thing.read is None:
        return None
    return _read_as_it_was(offer, path, with_options(overrides))


def _read_as_it_was(offer: Offer, path: Path, overrides: Overrides) -> Any:
    with as_first_read(path) as kept:
        return call_format(offer, "reader", kept, overrides)


def call_format(offer: Offer, role: str, *arguments: Any) -> Any:
    try:
        return (offer.thing.read if role == "reader" else offer.thing.write)(*arguments)
    except (Exception, SystemExit) as failure:
        if offer.plugin.is_builtin or isinstance(failure, Error | MemoryError):
            raise
        raise problems.failed(offer, f"the {role}", failure) from failure


def with_options(overrides: Overrides, source: Source | None = None) -> Overrides:
    """A Python keyword such as `discount=` sets the model's parameter of that name, or failing that the option."""
    parameters = dict(overrides.parameters)
    options = {
        name: parameters.pop(name)
        for name in OPTIONS
        if name in parameters and not isinstance(parameters[name], Written) and not _declares(source, name)
    }
    if not isinstance(options.get("at"), Mapping | None):
        raise UsageError("`at` must map state variables to values", hint='write `at={"total": 9}`')
    settled = replace(overrides, parameters=parameters, **options)
    if source is not None and settled.columns is not None:
        raise UsageError("--columns is for a table of transitions")
    return settled


def refuse_overwriting(path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    if os.path.exists(path) and any(os.path.exists(used) and os.path.samefile(path, used) for used in inputs):
        raise UsageError(f"{path} is one of the inputs, and would be overwritten", hint="choose another name")


def _declares(source: Source | None, name: str) -> bool:
    """Whether the text has `param name`, or PRISM's `const int name`."""
    return source is not None and bool(re.search(rf"(?m)^\s*(param|const(\s+\w+)?)\s+{name}\b", source.text))


def read_problem(problem: Offer, made: Any, overrides: Overrides) -> Reading:
    """The function takes the parameters that it names, and what it `made` takes the rest."""
    name, arguments = problem.thing.__name__, problems.arguments_for(problem, overrides.parameters)
    rest = {key: value for key, value in overrides.parameters.items() if key not in arguments}
    try:
        reading = _read_made(made, name, Path(), replace(overrides, parameters=rest), problem)
    except UsageError as wrong:
        if rest and arguments:
            wrong.notes += (f"the problem `{name}` itself takes {', '.join(arguments)}",)
            guesses = (did_you_mean(key, arguments) for key in rest if f"`{key}`" in wrong.message)
            wrong.hint = wrong.hint or next(guesses, None)
        raise
    description = problems.description_of(problem.thing) or reading.description
    return replace(reading, name=name, description=description, parameters={**arguments, **reading.parameters})


def _read_made(made: Any, name: str, folder: Path, overrides: Overrides, maker: Offer) -> Reading:
    """What a plugin makes is checked like any other model."""
    if isinstance(made, str):
        return read_text(source_of(made, name), folder, overrides)
    if isinstance(made, Path):
        return read_file(made, overrides)
    if isinstance(made, CompiledModel):
        from mdplang.formats.assembly import overridden

        return Reading(name, overridden(_validated(made, maker), with_options(overrides)))
    if isinstance(made, Readable) and hasattr(made, "solve"):
        return replace(made.read(overrides), name=name)
    raise ModelError(
        f"`{name}` gave a value of type {type(made).__name__}", hint="a plugin must return .mdp text or a mdplang.Model"
    )


def _validated(compiled: CompiledModel, maker: Offer) -> CompiledModel:
    if maker.plugin.is_builtin:  # checked as it was assembled
        return compiled
    from mdplang.formats.validation import validate

    return validate(compiled)
