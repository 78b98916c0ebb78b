"""The finished points of a sweep, kept beside its table: a line of JSON for each, after that line's checksum."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from mdplang.support.diagnostics import ModelError
from mdplang.support.files import replacing
from mdplang.sweeps.job import Outcome, Values


class Journal:
    def __init__(self, table: str | os.PathLike[str]) -> None:
        """Deleting the table is a way to start afresh."""
        self.path = Path(f"{os.fspath(table)}.resume")
        self._saved: dict[str, Outcome] = {}
        try:
            lines = self.path.read_bytes().splitlines() if os.path.exists(table) and self.path.exists() else []
        except OSError as problem:
            raise ModelError(f"cannot read {self.path}: {problem.strerror}") from None
        for line in lines:
            checksum, _, text = line.partition(b" ")
            if text and checksum == b"%08x" % zlib.crc32(text):  # a crash can leave half a line
                place, outcome = json.loads(text)
                self._saved[place] = outcome

    def saved(self, values: Values) -> Outcome | None:
        """Whether it is of this model is for its fingerprint to say."""
        return self._saved.get(_place(values))

    def begin(self, stale: Iterable[Values]) -> None:
        for values in stale:
            self._saved.pop(_place(values), None)
        with replacing(self.path) as draft:
            draft.write_bytes(b"".join(_line(*entry) for entry in self._saved.items()))

    def add(self, values: Values, outcome: Outcome) -> None:
        try:
            with open(self.path, "ab") as file:
                file.write(_line(_place(values), outcome))
        except OSError as problem:
            raise ModelError(f"cannot write {self.path}: {problem.strerror}") from None


def _place(values: Values) -> str:
    return repr(sorted(values.items()))


def _line(place: str, outcome: Outcome) -> bytes:
    text = json.dumps([place, outcome]).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)
