"""Calls a problem's function with a user's parameters."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from mdplang.ir.overrides import Written
from mdplang.plugins.registry import Offer
from mdplang.support.diagnostics import Error, ModelError, UsageError

REQUIRED = inspect.Parameter.empty


def description_of(function: Callable[..., Any]) -> str:
    return inspect.cleandoc(function.__doc__ or "")


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The keyword parameters, with their types resolved where that is possible."""
    signature = inspect.signature(function)
    with suppress(Exception):
        signature = inspect.signature(function, eval_str=True)
    return {
        name: parameter
        for name, parameter in signature.parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def arguments_for(problem: Offer, given: Mapping[str, Any]) -> dict[str, Any]:
    """A value of the right type for each parameter of the function. Other names in `given` are left alone."""
    arguments = {}
    for name, parameter in parameters_of(problem.thing).items():
        if name in given:
            arguments[name] = _converted(parameter, given[name])
        elif parameter.default is REQUIRED:
            raise UsageError(f"`{problem.thing.__name__}` needs `{name}`", hint=f"give it with --set {name}=...")
        else:
            arguments[name] = parameter.default
    return arguments


def generate(problem: Offer, arguments: Mapping[str, Any]) -> Any:
    """Calls the function. It refuses its arguments by raising `ValueError`."""
    name = problem.thing.__name__
    try:
        return problem.thing(**arguments)
    except (Error, MemoryError):
        raise
    except ValueError as refusal:
        raise UsageError(f"`{name}` refuses its parameters: {refusal}") from refusal
    except (Exception, SystemExit) as failure:
        raise failed(problem, f"the problem `{name}`", failure) from failure


def failed(offer: Offer, what: str, failure: BaseException) -> ModelError:
    """The error for an exception in a plugin. In place of a traceback, it names the plugin's own last line."""
    import traceback

    frames = traceback.extract_tb(failure.__traceback__)[1:]  # the first is the call from mdplang
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return ModelError(
        f"{what} of the plugin `{offer.plugin.name}` failed: {type(failure).__name__}: {failure}",
        notes=[f"at {frame.filename}:{frame.lineno}, in {frame.name}" for frame in own[-1:]],
    )


def _converted(parameter: inspect.Parameter, value: Any) -> Any:
    kind = parameter.annotation
    if kind is REQUIRED and isinstance(parameter.default, str):
        kind = str
    candidates = [value]
    if isinstance(value, Written):
        from mdplang.frontends.language import constant_value

        candidates = [str(value)]  # text such as a path needs no quotes, though it is no expression
        with suppress(ModelError):
            candidates.insert(0, constant_value(value))
    for candidate in candidates:
        with suppress(TypeError):
            return _as(kind, candidate)
    wanted = kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")
    raise UsageError(f"`{parameter.name}` must be of type {wanted}, and `{value}` is not")


def _as(kind: Any, value: Any) -> Any:
    """The value as this type, or a `TypeError`. A type that is not known here takes anything."""
    origin, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        for member in inner:
            with suppress(TypeError):
                return _as(member, value)
        raise TypeError
    if not _fits(origin, inner, value):
        raise TypeError
    if origin in (list, tuple):
        has_one_item_type = len(set(inner) - {...}) == 1
        return origin(_as(inner[0], item) if has_one_item_type else item for item in value)
    return origin(value) if origin in (int, float, Path) else value


def _fits(origin: Any, inner: tuple[Any, ...], value: object) -> bool:
    if origin is typing.Literal:
        return value in inner
    if origin in (list, tuple):
        return not isinstance(value, str | Mapping)
    if origin in (int, float):
        return isinstance(value, Integral if origin is int else Real) and not isinstance(value, bool)
    return origin not in (bool, str, types.NoneType) or isinstance(value, origin)
