"""The values that `--vary` gives to a parameter, and the ranges of `--breakpoints` and `--over`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterable
from decimal import Decimal
from typing import Any

from mdplang.cli.assignments import split_at_commas
from mdplang.support.diagnostics import UsageError

NUMBER = r"\s*([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*"
RANGE = re.compile(rf"{NUMBER}\.\.{NUMBER}(?:(?:step|:){NUMBER})?")
COLON_RANGE = re.compile(rf"{NUMBER}:{NUMBER}(?::{NUMBER})?")
FORMS = "write NAME=0.1,0.2,0.3 or NAME=20..50 or NAME=0..1:0.25 or NAME=linspace(0,1,5)"


def values_to_vary(texts: Iterable[str], fixed: Container[str]) -> dict[str, list[Any]]:
    vary = {}
    for name, values in map(_assignment, texts):
        if name in vary or name in fixed:
            raise UsageError(f"`{name}` is given twice", hint="name it in one --vary, and in no other option")
        vary[name] = values
    return vary


def interval(option: str, text: str, fixed: Container[str] = ()) -> tuple[str, tuple[float, float] | None]:
    """`NAME=LOW..HIGH`, or a name alone. An end is an int if it is written as one."""
    name, has_range, ends = (part.strip() for part in text.partition("="))
    name, found = unicodedata.normalize("NFC", name), RANGE.fullmatch(ends)
    if not name.isidentifier() or (has_range and (not found or found[3])):
        raise UsageError(f"`{option} {text}` does not give a name a range", hint="write NAME=LOW..HIGH, as in r=-2..0")
    if name in fixed:
        raise UsageError(f"`{name}` is given twice", hint=f"name it in {option}, and in no other option")
    if not found:
        return name, None
    low, high = (int(end) if re.fullmatch(r"[-+]?\d{1,18}", end) else float(end) for end in found.group(1, 2))
    return name, (low, high)


def _assignment(text: str) -> tuple[str, list[Any]]:
    name, _, values = (part.strip() for part in text.partition("="))
    items = split_at_commas(values)
    if not name or not items:
        raise UsageError(f"`--vary {text}` does not give a name its values", hint=FORMS)
    return unicodedata.normalize("NFC", name), [value for item in items for value in _values(item.strip())]


def _values(item: str) -> list[Any]:
    """The values that one item stands for.

    A list in brackets is one value, for a parameter that is a list. Any other list, such as `linspace(0, 1, 5)`,
    gives its members.
    """
    from mdplang.frontends.language import constant_value

    if found := RANGE.fullmatch(item):
        return _stepped(item, *found.groups())
    if found := COLON_RANGE.fullmatch(item):
        raise UsageError(f"`{item}` is not how a range is written", hint=_respelt(*found.groups()))
    if "=" in item and not item.startswith(("'", '"', "[", "{")):
        raise UsageError(f"`{item}` is not a value", hint="give each parameter its own --vary")
    if re.fullmatch(r"[\w./\\-]*\.[^\W\d]\w+", item):  # a file's name
        return [item]
    value = constant_value(item)
    return list(value) if isinstance(value, list | range) and not item.startswith("[") else [value]


def _respelt(first: str, second: str, third: str | None) -> str:
    """A hint for a range written with colons. PRISM and MATLAB put the step in the middle, and Python puts it last."""
    if third is None:
        return f"write `{first}..{second}`"
    is_last_the_step = abs(float(second)) > abs(float(third) - float(first))  # the middle one would overshoot
    last, step = (second, third) if is_last_the_step else (third, second)
    return f"write `{first}..{last}:{step}`, which goes from {first} to {last} in steps of {step}"


def _stepped(item: str, first: str, last: str, step: str | None) -> list[float]:
    """The values of a range. They are counted in decimals, so that three steps of 0.1 make 0.3."""
    from mdplang.sweeps.points import MOST_POINTS

    is_whole = all(re.fullmatch(r"[-+]?\d+", number) for number in (first, last, step or "1"))
    if step is None and not is_whole:
        raise UsageError(f"the range `{item}` needs a step", hint=f"write `{item}:0.1`")
    low, high, stride = Decimal(first), Decimal(last), Decimal(step or 1)
    if not stride or (steps := (high - low) / stride) < 0:
        raise UsageError(f"the range `{item}` has no values", hint="to count down, write `5..1:-1`")
    return [(int if is_whole else float)(low + stride * n) for n in range(min(int(steps), MOST_POINTS) + 1)]
