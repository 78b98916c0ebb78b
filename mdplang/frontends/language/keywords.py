"""The language's keywords and built-in functions, for editors. The keywords are found by asking the parser."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from lark import Token

from mdplang.frontends.language.constants import CONSTANT_FUNCTIONS
from mdplang.frontends.language.constraints import EVER
from mdplang.frontends.language.data import DataFiles
from mdplang.frontends.language.densities import CONTINUOUS
from mdplang.frontends.language.distributions import DISTRIBUTIONS
from mdplang.frontends.language.functions import FUNCTIONS
from mdplang.frontends.language.parser import RESERVED, grammar
from mdplang.frontends.language.tokens import tokens_of
from mdplang.frontends.parsing import expected_after
from mdplang.support.diagnostics import Source

# For each place where keywords stand, some texts that end at such a place.
PLACES = {
    "declaration": [""],
    "statement": ["action a:\n  if x: stop\n"],
    "clause": ["action a", "maximize x", "reward 1"],
}


@cache
def phrases(place: str) -> list[str]:
    """The runs of keywords, such as `maximize average reward`, that can stand at one of the `PLACES`."""
    found: set[str] = set()
    for text in PLACES[place]:
        tokens = tokens_of(grammar(), Source("", text))
        while tokens and tokens[-1].type in ("$END", "_DEDENT"):
            tokens.pop()
        found.update(_phrases_after(tokens if text.endswith("\n") else tokens[:-1]))
    return sorted(found)


def _phrases_after(tokens: list[Token]) -> Iterator[str]:
    for word in expected_after(grammar(), tokens) - RESERVED:
        if word.islower():
            yield word
            yield from (f"{word} {rest}" for rest in _phrases_after([*tokens, Token(word.upper(), word)]))


def signatures(plugins: Mapping[str, Any] | None = None) -> dict[str, str]:
    """How each function is called, as in `clamp(x, low, high)`. `plugins` has more functions of constants."""
    plain = {**{function.__name__: function for function in CONSTANT_FUNCTIONS}, **(plugins or {})}
    built_in = {**FUNCTIONS, **DISTRIBUTIONS, **CONTINUOUS, "csv": DataFiles.csv}
    return {
        EVER: f"{EVER}(condition)",
        **{name: _signature(name, function, skipped=0) for name, function in plain.items()},
        **{name: _signature(name, function, skipped=1) for name, function in built_in.items()},
    }


def _signature(name: str, function: Callable[..., Any], skipped: int) -> str:
    try:
        parameters = list(inspect.signature(function).parameters.values())[skipped:]
    except ValueError:  # a plugin's function may be written in C
        return f"{name}(...)"
    return f"{name}({', '.join('...' if each.kind is each.VAR_POSITIONAL else each.name for each in parameters)})"
