"""Where a model came from.

An origin holds the text and data as they were first read. With other overrides it gives the model again, whatever has
become of the files and arrays since, and in any process: origins never change, and they can be pickled.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from mdplang.arrays import CompiledModel
from mdplang.ir.overrides import Overrides
from mdplang.pipeline import reading
from mdplang.pipeline.digests import digest
from mdplang.pipeline.protection import copied
from mdplang.pipeline.reading import Reading
from mdplang.plugins import problems
from mdplang.plugins.registry import Offer, registry
from mdplang.support.diagnostics import Error, Source, UsageError
from mdplang.support.files import Snapshot, content_of, is_file, reading_from


@dataclass(frozen=True, eq=False)
class Origin(ABC):
    files: Snapshot | None = field(default_factory=Snapshot, kw_only=True)  # None if it will be read only once

    def read(self, overrides: Overrides) -> tuple[Self, Reading]:
        """The model, and an origin that also holds whatever was read for the first time."""
        files = self.files and self.files.copy()
        try:
            with reading_from(files):
                origin = replace(self._prepared(overrides), files=files)
                return origin, origin._read(overrides)
        except Error as error:
            error.__context__ = None  # a parser's own exception: Dask would pickle it along, and that fails
            raise

    def fingerprint(self, overrides: Overrides, data_files: Sequence[str], files: Snapshot | None) -> str:
        """A digest of the text and data, found without translating them.

        `data_files` are the names that `csv()` reads. Files come from `files`, which keeps any that it lacks.
        """
        with reading_from(files):
            return digest(self._prepared(overrides)._contents(overrides, data_files))

    def _prepared(self, overrides: Overrides) -> Self:
        """With the results of the Python code that these overrides need."""
        return self

    @abstractmethod
    def _read(self, overrides: Overrides) -> Reading: ...

    @abstractmethod
    def _contents(self, overrides: Overrides, data_files: Sequence[str]) -> Any: ...


@dataclass(frozen=True, eq=False)
class Text(Origin):
    source: Source
    folder: Path  # of its data files

    def _read(self, overrides: Overrides) -> Reading:
        return reading.read_text(self.source, self.folder, overrides)

    def _contents(self, overrides: Overrides, data_files: Sequence[str]) -> Any:
        return _contents_of(self.source.text, self.folder, overrides, data_files)


@dataclass(frozen=True, eq=False)
class File(Origin):
    path: Path

    def _read(self, overrides: Overrides) -> Reading:
        return reading.read_file(self.path, overrides)

    def _contents(self, overrides: Overrides, data_files: Sequence[str]) -> Any:
        return _contents_of(self.path, self.path.parent, overrides, data_files)


@dataclass(frozen=True, eq=False)
class Problem(Origin):
    """Its function is called again only for other arguments."""

    problem: str | Offer  # by name, if it is installed
    given: Mapping[str, Any] | None = None  # the user's values for the call that returned `made`
    made: Any = None

    @property
    def offer(self) -> Offer:
        if isinstance(self.problem, Offer):
            return self.problem
        if offer := registry.find("problems", self.problem):
            return offer
        raise reading.not_found(self.problem)

    def _prepared(self, overrides: Overrides) -> Self:
        arguments = problems.arguments_for(self.offer, overrides.parameters)
        given = {name: value for name, value in overrides.parameters.items() if name in arguments}
        if self.given is not None and _are_same(given, self.given):
            return self
        return replace(self, given=given, made=problems.generate(self.offer, copied(arguments)))

    def _read(self, overrides: Overrides) -> Reading:
        return reading.read_problem(self.offer, self.made, overrides)

    def _contents(self, overrides: Overrides, data_files: Sequence[str]) -> Any:
        return _contents_of(self.made, Path(), overrides, data_files)


@dataclass(frozen=True, eq=False)
class Data(Origin):
    """Arrays and the like, which nobody else holds, and a function of mdplang's that makes a model of them."""

    name: str
    build: Callable[..., CompiledModel]  # takes the data, and then the overrides
    data: tuple[Any, ...]
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def _read(self, overrides: Overrides) -> Reading:
        return Reading(self.name, self.build(*self.data, reading.with_options(overrides), **self.keywords))

    def _contents(self, overrides: Overrides, data_files: Sequence[str]) -> Any:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        return digest([self.build.__name__, self.data, self.keywords])


@dataclass(frozen=True, eq=False)
class Explored(Origin):
    """What a user's functions gave. They cannot be copied, so they are called again only for what that cannot tell."""

    explore: Callable[[Overrides], CompiledModel] | None  # None once it has been pickled
    asked: Overrides = field(default_factory=Overrides)
    found: CompiledModel | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"explore": None}

    def _prepared(self, overrides: Overrides) -> Self:
        wanted = replace(reading.with_options(overrides), at=None)
        if self.found is not None and self._answers(wanted):
            return self
        if self.explore is None:
            hint = "make the model again in this process, with `from_functions`"
            raise UsageError("this needs the model's functions, which stayed in the process that made it", hint=hint)
        if self.found is not None and digest(self.explore(self.asked)) != digest(self.found):
            hint = "make a new model, with `from_functions`"
            raise UsageError("the functions no longer give the model that was made from them", hint=hint)
        return replace(self, asked=wanted, found=self.explore(wanted))

    def _answers(self, wanted: Overrides) -> bool:
        """Any discount can be put on what was found, and so can a horizon if exploring stopped at none."""
        discount = self.asked.discount if wanted.discount is None else wanted.discount
        horizon = wanted.horizon if self.asked.horizon is None else self.asked.horizon
        return replace(self.asked, discount=discount, horizon=horizon) == wanted

    def _read(self, overrides: Overrides) -> Reading:
        from mdplang.formats.assembly import overridden

        assert self.found is not None
        later = replace(reading.with_options(overrides), objective=None, parameters={})  # those went into exploring
        return Reading("functions", overridden(self.found, later))

    def _contents(self, overrides: Overrides, data_files: Sequence[str]) -> Any:
        return self.found


def origin_of(where: str | os.PathLike[str]) -> Origin:
    """An existing file wins over a problem's name."""
    name = os.fspath(where)
    return File(Path(name)) if os.path.exists(name) and not os.path.isdir(name) else Problem(name)


def _are_same(new: Mapping[str, Any], old: Mapping[str, Any]) -> bool:
    """Objects other than numbers and strings are told apart by identity, as a model passes its own copies on."""

    def is_same(a: Any, b: Any) -> bool:
        return a is b or (isinstance(a, int | float | str) and type(a) is type(b) and a == b)

    return new.keys() == old.keys() and all(is_same(new[name], old[name]) for name in new)


def _contents_of(made: Any, folder: Path, overrides: Overrides, data_files: Sequence[str]) -> Any:
    """All that there is to a path, a text, or a model that a plugin made."""
    if isinstance(made, Path):
        files = [made, *(made.parent / name for name in data_files), *_properties(overrides)]
        return [*map(content_of, files), _contents_of(reading.made_by_plugin(made, overrides), folder, overrides, ())]
    if isinstance(made, str):
        return [made, *map(content_of, [*(folder / name for name in data_files), *_properties(overrides)])]
    if isinstance(made, reading.Readable):
        files = made.origin.files
        return [vars(made.overrides), made.origin.fingerprint(made.overrides, data_files, files and files.copy())]
    return made


def _properties(overrides: Overrides) -> list[Path]:
    """The file of properties, if there is one. A keyword of that name may also be the model's own parameter."""
    given = overrides.parameters.get("properties", overrides.properties)
    return [Path(given)] if isinstance(given, str | os.PathLike) and is_file(Path(given)) else []
