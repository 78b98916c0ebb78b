"""Reading text, writing files without ever leaving half of one, and finding the bundled folders."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mdplang.diagnostics import ModelError, Source

LARGEST_SOURCE = 2_000_000

unfinished: set[Path] = set()
"""The drafts being written now, for a process that exits at once to remove."""


def bundled(folder: str) -> Path:
    """`grammar` or `problems`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def source_of(text: str, name: str) -> Source:
    """A model's text as the parsers want it: no byte-order mark, and LF line ends."""
    if len(text) > LARGEST_SOURCE:
        raise ModelError(
            f"{name} is longer than the limit of {LARGEST_SOURCE:,} characters",
            hint="keep data in CSV files, and give a model that lists its transitions as a CSV table",
        )
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def read_source(path: str | os.PathLike[str], errors: str = "strict") -> Source:
    try:
        with open(path, encoding="utf-8-sig", errors=errors) as file:
            return source_of(file.read(LARGEST_SOURCE + 1), str(path))
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text", hint="save it again with the encoding UTF-8") from None
    except OSError as problem:
        raise ModelError(f"cannot read {path}: {problem.strerror}") from None


def read_prism(path: str | os.PathLike[str]) -> Source:
    """PRISM lets a comment hold any byte. Anywhere else, the parser refuses the character that stands in for it."""
    return read_source(path, errors="replace")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` only if the block succeeds."""
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".{final.stem}.{os.urandom(4).hex()}{final.suffix}")
    unfinished.add(draft)
    try:
        if final.exists() and not final.is_file():
            raise ModelError(f"cannot write {path}: it is not an ordinary file")
        draft.touch(final.stat().st_mode & 0o777 if final.exists() else 0o666, exist_ok=False)
        yield draft
        os.replace(draft, final)
    except OSError as problem:
        raise ModelError(f"cannot write {path}: {problem.strerror or problem}") from None
    finally:
        unfinished.discard(draft)
        if os.path.exists(draft):
            draft.unlink()
