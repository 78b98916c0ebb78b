"""Tells what a file looks like, for the error when it could not be read. It never decides how a file is read."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mdplang.support.diagnostics import ModelError, UsageError

LOOKED_AT = 1 << 16  # bytes, at each end of a file


class Signature(NamedTuple):
    title: str
    pattern: bytes
    names: tuple[str, ...] = ()  # of the formats that read it
    advice: str | None = None  # in place of the usual hint


SIGNATURES = [
    Signature(
        "a spreadsheet",
        rb"\APK\x03\x04(?s:.*)(xl/workbook|opendocument\.spreadsheet)|\A\xd0\xcf\x11\xe0",
        advice="save the sheet of transitions as CSV",
    ),
    Signature("a NumPy archive", rb"\APK\x03\x04(?s:.*)\.npy", ("npz",)),
    Signature("a UMB file", rb"\A(\./)?index\.json\x00", ("umb",)),
    Signature(
        "a compressed file", rb"\A(\x1f\x8b\x08|\xfd7zXZ)", ("umb",), "unpack it; if it is UMB, give --format umb"
    ),
    Signature(
        "a PRISM model", rb"(?m)^[^#/\n]*\bendmodule\b|^[ \t]*(mdp|[dc]tmc)[ \t]*(//.*)?\r?$", ("prism", "nm", "pm")
    ),
    Signature(
        "a model in mdplang's language", rb"(?m)^(state \w+ *[:\[=]|action \w+[^,;\t\n]*:|m(ax|in)imize \w)", ("mdp",)
    ),
    Signature(
        "a model in Cassandra's MDP and POMDP format",
        rb"(?m)^[ \t]*(values *: *(reward|cost)|T *: *[\w*-]+\s*:)",
        ("cassandra", "pomdp"),
    ),
    Signature("a JANI model", rb'"jani-version"', advice="export it from Storm as UMB"),
    Signature("a model in Storm's DRN format", rb"(?m)^@type:", advice="export it from Storm as UMB"),
    Signature("an RDDL model", rb"(?m)^[ \t]*(domain|non-fluents|instance) +[\w-]+\s*\{"),
    Signature("a PDDL model", rb"(?i)\(define\s*\((domain|problem)\b"),
    Signature(
        "a table of transitions", rb"(?im)^(?=.*[,;\t|])(?=.*\b(state|from))[\w \"',;\t|]*\bprob", ("csv", "tsv")
    ),
]


def misread(
    path: Path, suffix: str | None, failure: ModelError, readable: Callable[[], list[str]]
) -> ModelError | None:
    """A better error than `failure`, if its cause seems to be that the file is not in the format of this suffix.

    A file that no format claims has the suffix None, and was tried as `.mdp` text.
    """
    tried = (suffix or ".mdp")[1:]
    known = {name for each in SIGNATURES for name in each.names}
    # A plugin knows its own files, and a pipe cannot be read again.
    if tried not in known or isinstance(failure, UsageError) or not os.path.isfile(path):
        return None
    try:
        matches = _matches(path)
    except OSError:
        return None
    if any(tried in match.names for match in matches) or (suffix and not matches):
        return None
    listed = f"the formats that are read are {', '.join(readable())}"
    if not matches:
        notes = [f"as .mdp text{f', at line {failure.span.line}' if failure.span else ''}: {failure.message}"]
        return ModelError(f"cannot tell the format of {path}", hint=f"{listed}; name one with --format", notes=notes)
    match = matches[0]
    if not match.names:
        return ModelError(f"{path} looks like {match.title}, which mdplang does not read", hint=match.advice or listed)
    hint = match.advice or f"give `--format {match.names[0]}`, or end its name with .{match.names[0]}"
    return ModelError(f"{path} looks like {match.title}, but was read as {tried}", hint=hint)


def _matches(path: Path) -> list[Signature]:
    """The signatures that the file's first and last bytes match, with the likeliest first."""
    with open(path, "rb") as file:
        content = file.read(LOOKED_AT)
        file.seek(max(len(content), path.stat().st_size - LOOKED_AT))
        content += file.read()
    lines = (line[:1000] for line in content.removeprefix(b"\xef\xbb\xbf").split(b"\n"))
    text = content if content.startswith(b"PK") else b"\n".join(lines)  # long lines would make the search slow
    return [each for each in SIGNATURES if re.search(each.pattern, text)]
