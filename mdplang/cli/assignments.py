"""Lists such as `x=1,ys=[0,2]`, taken apart. Each value is left for the model's own language to read."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import UsageError


def assignments(texts: Iterable[str]) -> dict[str, Written]:
    """All the assignments of an option that may be repeated. No name may be given twice."""
    found: dict[str, Written] = {}
    for text in texts:
        for name, value in split_assignments(text).items():
            if name in found:
                raise UsageError(f"`{name}` is given twice, as {found[name]} and as {value}", hint="keep one of them")
            found[name] = value
    return found


def split_at_commas(text: str) -> list[str]:
    """Splits at the commas that are outside brackets and strings. Blank parts are dropped."""
    parts, depth, quote = [""], 0, ""
    for character in text:
        if character == "," and not depth and not quote:
            parts.append("")
            continue
        parts[-1] += character
        if character in "\"'" and quote in ("", character):
            quote = "" if quote else character
        elif not quote:
            depth += (character in "([{") - (character in ")]}")
    return list(filter(str.strip, parts))


def split_assignments(text: str) -> dict[str, Written]:
    found = {}
    for part in split_at_commas(text):
        name, _, value = (each.strip() for each in part.partition("="))
        if not name or not value:
            hint = "write `name=value`; a list goes in [ ], and a real has a decimal point"
            raise UsageError(f"`{part.strip()}` in `{text}` does not give a name a value", hint=hint)
        if (name := unicodedata.normalize("NFC", name)) in found:
            raise UsageError(f"`{text}` names `{name}` twice")
        found[name] = Written(value)
    return found
