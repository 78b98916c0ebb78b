"""Tells what a file looks like, for the error when it could not be read. It never decides how a file is read."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mdplang.support.diagnostics import ModelError, UsageError

LOOKED_AT = 1 << 16  # bytes, at each end of a file


class Look(NamedTuple):
    title: str
    pattern: bytes
    names: tuple[str, ...] = ()  # of the formats that read it
    advice: str | None = None  # in place of the usual hint


LOOKS = [
    Look(
        "a spreadsheet",
        rb"\APK\x03\x04(?s:.*)(xl/workbook|opendocument\.spreadsheet)|\A\xd0\xcf\x11\xe0",
        advice="save the sheet of transitions as CSV",
    ),
    Look("a NumPy archive", rb"\APK\x03\x04(?s:.*)\.npy", ("npz",)),
    Look("a UMB file", rb"\A(\./)?index\.json\x00", ("umb",)),
    Look("a compressed file", rb"\A(\x1f\x8b\x08|\xfd7zXZ)", ("umb",), "unpack it; if it is UMB, give --format umb"),
    Look("a PRISM model", rb"(?m)^[^#/\n]*\bendmodule\b|^[ \t]*(mdp|[dc]tmc)[ \t]*(//.*)?\r?$", ("prism", "nm", "pm")),
    Look(
        "a model in mdplang's language", rb"(?m)^(state \w+ *[:\[=]|action \w+[^,;\t\n]*:|m(ax|in)imize \w)", ("mdp",)
    ),
    Look("a model in Cassandra's MDP and POMDP format", rb"(?m)^[ \t]*(values *: *(reward|cost)|T *: *[\w*-]+\s*:)"),
    Look("a JANI model", rb'"jani-version"', advice="export it from Storm as UMB"),
    Look("a model in Storm's DRN format", rb"(?m)^@type:", advice="export it from Storm as UMB"),
    Look("an RDDL model", rb"(?m)^[ \t]*(domain|non-fluents|instance) +[\w-]+\s*\{"),
    Look("a PDDL model", rb"(?i)\(define\s*\((domain|problem)\b"),
    Look("a table of transitions", rb"(?im)^(?=.*[,;\t|])(?=.*\b(state|from))[\w \"',;\t|]*\bprob", ("csv", "tsv")),
]


def misread(
    path: Path, suffix: str | None, failure: ModelError, readable: Callable[[], list[str]]
) -> ModelError | None:
    """A better error than `failure`, if its cause seems to be that the file is not in the format of this suffix.

    A file that no format claims has the suffix None, and was tried as `.mdp` text.
    """
    tried, known = (suffix or ".mdp")[1:], {name for look in LOOKS for name in look.names}
    # A plugin knows its own files, and a pipe cannot be read again.
    if tried not in known or isinstance(failure, UsageError) or not os.path.isfile(path):
        return None
    try:
        looks = _looks_of(path)
    except OSError:
        return None
    if any(tried in look.names for look in looks) or (suffix and not looks):
        return None
    listed = f"the formats that are read are {', '.join(readable())}"
    if not looks:
        notes = [f"as .mdp text{f', at line {failure.span.line}' if failure.span else ''}: {failure.message}"]
        return ModelError(f"cannot tell the format of {path}", hint=f"{listed}; name one with --format", notes=notes)
    look = looks[0]
    if not look.names:
        return ModelError(f"{path} looks like {look.title}, which mdplang does not read", hint=look.advice or listed)
    hint = look.advice or f"give `--format {look.names[0]}`, or end its name with .{look.names[0]}"
    return ModelError(f"{path} looks like {look.title}, but was read as {tried}", hint=hint)


def _looks_of(path: Path) -> list[Look]:
    """The likeliest is first."""
    with open(path, "rb") as file:
        content = file.read(LOOKED_AT)
        file.seek(max(len(content), path.stat().st_size - LOOKED_AT))
        content += file.read()
    lines = (line[:1000] for line in content.removeprefix(b"\xef\xbb\xbf").split(b"\n"))
    text = content if content.startswith(b"PK") else b"\n".join(lines)  # long lines would make the search slow
    return [look for look in LOOKS if re.search(look.pattern, text)]
