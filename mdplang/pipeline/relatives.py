"""What models that differ only in their parameters can take over from one another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import Enum
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.ir.expressions import Expr
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Program
from mdplang.pipeline.origins import Origin
from mdplang.pipeline.reading import Reading
from mdplang.solvers.search.warm import Guess
from mdplang.support.diagnostics import Error, ModelWarning
from mdplang.support.files import reading_from

if TYPE_CHECKING:
    from mdplang.compiler import LastGraph
    from mdplang.ir.templates import Template

UNEXPLORED = ("policies", "vocabulary", "parameters", "warnings", "doubts")  # the fields that exploring never reads


@dataclass
class Latest:
    """The optimum that was last found for a model, or for any that `replace` made from it."""

    guess: Guess | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Latest, ()


@dataclass
class Reader:
    """Reads a model and its relatives. Once it sees that only reals change, it fills in a template instead."""

    last_graph: LastGraph | None = None
    _pattern: _Pattern | None = None
    _last: Mapping[str, Any] = field(default_factory=dict)  # the parameters of the last reading
    _varied: set[str] = field(default_factory=set)  # the reals that have changed
    _in_full: int = 0  # readings since the template last applied

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, ()

    def read(self, origin: Origin, overrides: Overrides) -> tuple[Origin, Reading]:
        last, self._last = self._last, overrides.parameters
        if (pattern := self._pattern) and (reading := pattern.filled(origin, overrides)):
            self._in_full = 0
            return pattern.origin, reading
        later, reading = origin.read(overrides)
        reals = {name: value for name, value in overrides.parameters.items() if isinstance(value, float)}
        changed = {name for name, value in reals.items() if name in last and not _are_same(last[name], value)}
        self._varied = (self._varied | changed) & reals.keys()
        self._in_full += 1
        # A template costs two readings, and may fail or never apply. So each try waits twice as long as the last.
        if self._varied and self._in_full > 2 and self._in_full.bit_count() == 1:
            self._pattern = _pattern_of(origin, later, overrides, reading, self._varied)
            self._varied = self._varied if self._pattern else set()
        return later, reading


@dataclass(frozen=True)
class _Pattern:
    """A template, with the reading that it was made from."""

    template: Template
    names: frozenset[str]  # of the open parameters
    parent: Origin  # as it was before that reading
    origin: Origin
    overrides: Overrides
    reading: Reading

    def filled(self, origin: Origin, overrides: Overrides) -> Reading | None:
        reals = {name: overrides.parameters.get(name) for name in self.names}
        if origin not in (self.parent, self.origin) or not all(isinstance(each, float) for each in reals.values()):
            return None
        if not _are_same(
            vars(overrides), vars(self.overrides) | {"parameters": {**self.overrides.parameters, **reals}}
        ):
            return None
        if (bare := self.template.filled(reals)) is None:
            return None
        assert isinstance(self.reading.content, Program)
        program = _with_lazy_parts(
            bare, self.reading.content, cache(partial(_translated, self.origin, self.reading, reals))
        )
        return replace(self.reading, content=program, parameters={**self.reading.parameters, **program.parameters})


def _bare(program: Program) -> Program:
    """Without the parts that call on the front end, which no template can hold."""
    unreduced = program.unreduced and _bare(program.unreduced)
    return replace(program, vocabulary=None, properties=None, structures={}, unreduced=unreduced)


def _with_lazy_parts(bare: Program, like: Program, whole: Callable[[], Any]) -> Program:
    """Puts back what `_bare` took from `like`. Those parts come from the `whole` translation, if they are ever used."""
    parts: dict[str, Any] = {
        "parameters": {name: each.data if isinstance(each, Expr) else each for name, each in bare.parameters.items()},
        "vocabulary": like.vocabulary and _Later(lambda: whole().vocabulary),
        "properties": like.properties and _Later(lambda: whole().properties, is_planned=like.properties.is_planned),
        "structures": {name: lambda name=name: whole().structures[name]() for name in like.structures},
    }
    if bare.unreduced and like.unreduced:
        parts["unreduced"] = _with_lazy_parts(bare.unreduced, like.unreduced, lambda: whole().unreduced)
    return replace(bare, **parts)


class _Later:
    """Stands for an object, which is made only when an attribute other than the `known` ones is read."""

    def __init__(self, make: Callable[[], Any], **known: Any) -> None:
        vars(self).update(known, _make=make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make(), name)


def _translated(origin: Origin, reading: Reading, parameters: Mapping[str, Any]) -> Program:
    assert reading.translate
    with reading_from(origin.files):
        return reading.translate(parameters)


def _pattern_of(
    parent: Origin, origin: Origin, overrides: Overrides, reading: Reading, names: set[str]
) -> _Pattern | None:
    """A template counts only if it gives the very program that translating did."""
    from mdplang.ir.templates import Recording, Template, ValueNeeded

    if not (origin.files and names <= reading.settable and isinstance(program := reading.content, Program)):
        return None
    if program.unasked:  # it is answered through its `properties`, which are translated in full
        return None
    recording = Recording({name: overrides.parameters[name] for name in names})
    try:
        template = Template(recording, _bare(_translated(origin, reading, recording.parameters)))
    except (ValueNeeded, Error):
        return None
    pattern = _Pattern(template, frozenset(names), parent, origin, overrides, reading)
    reading_again = pattern.filled(origin, overrides)
    again = reading_again and reading_again.content
    return pattern if isinstance(again, Program) and _are_same(_bare(again), _bare(program)) else None


def explore_alike(first: Program | None, second: Program | None) -> bool:
    """Whether the programs differ at most in their discounts and their `policy` lines."""
    if first is None or second is None or not _are_same(first.actions, second.actions):  # as most do
        return False
    objective = replace(second.objective, discount=first.objective.discount)
    second = replace(second, objective=objective, **{name: getattr(first, name) for name in UNEXPLORED})
    return _are_same(first, second)


def _are_same(a: Any, b: Any) -> bool:
    """Stricter than `==`, for which 1 is 1.0 and some fields do not count. Equal expressions are one object."""
    if a is b or type(a) is not type(b):
        return a is b
    if is_dataclass(a):
        return all(_are_same(getattr(a, each.name), getattr(b, each.name)) for each in fields(a))
    if isinstance(a, dict):
        return _are_same(list(a.items()), list(b.items()))
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(_are_same, a, b))
    if isinstance(a, np.ndarray):
        return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
    if isinstance(a, frozenset | ModelWarning):
        return bool(a == b) if isinstance(a, frozenset) else _are_same(a.args, b.args)
    return isinstance(a, str | int | float | range | Enum) and repr(a) == repr(b)
