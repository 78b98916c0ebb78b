"""Reads a model's files through a snapshot, writes files atomically, and finds the bundled folders.

The snapshot keeps each file as it was first read, so a loaded model does not change when its files do.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from mdplang.support.diagnostics import Error, ModelError, Source

Parsed = TypeVar("Parsed")

LARGEST_SOURCE = 2_000_000
LARGEST_PRISM = 20_000_000  # generated models list every command

unfinished: set[Path] = set()
"""The drafts being written now, for a process that exits at once to remove."""


def bundled(folder: str) -> Path:
    """`grammar` or `problems`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


@dataclass(frozen=True)
class Content:
    data: bytes = field(repr=False)
    parsed: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)  # see `parsed_once`

    def __reduce__(self) -> tuple[Any, ...]:
        return Content, (self.data,)

    @cached_property
    def digest(self) -> str:
        import hashlib

        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class Snapshot:
    """Files as they were when they were first read."""

    folder: Path = field(default_factory=Path.cwd)  # where relative paths start, whatever the current folder is later
    contents: dict[Path, Content] = field(default_factory=dict)

    def copy(self) -> Snapshot:
        return Snapshot(self.folder, dict(self.contents))


_snapshot: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


@contextmanager
def reading_from(snapshot: Snapshot | None) -> Iterator[None]:
    """In the block, a model's files come from the snapshot, and any that it lacks are added to it."""
    token = _snapshot.set(snapshot)
    try:
        yield
    finally:
        _snapshot.reset(token)


def is_file(path: Path) -> bool:
    """Whether the file exists, on disk or in the current snapshot."""
    snapshot = _snapshot.get()
    if snapshot is None:
        return os.path.isfile(path)
    return path in snapshot.contents or os.path.isfile(snapshot.folder / path)


def content_of(path: Path) -> str:
    """A digest of the file as it was first read."""
    snapshot = _snapshot.get() or Snapshot()
    if path not in snapshot.contents:
        if not is_file(path) or (data := _bytes_of(snapshot.folder / path)) is None:
            raise ModelError(f"cannot read {path}")
        snapshot.contents[path] = Content(data)
    return snapshot.contents[path].digest


@contextmanager
def as_first_read(where: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a file to read in place of this one: itself, or a copy from the snapshot if it has changed since."""
    path, snapshot = Path(where), _snapshot.get()
    if snapshot is None or not is_file(path):
        yield path
        return
    actual = path if _stamp(path) == _stamp(snapshot.folder / path) else snapshot.folder / path
    if (content := snapshot.contents.get(path)) and _bytes_of(actual) != content.data:
        with _copy_of(path, content) as copy:
            yield copy
        return
    stamp = _stamp(actual)
    yield actual
    # The caller reads first, so that it can refuse a file that is too long before we load all of it.
    data = content.data if content else _bytes_of(actual)
    if data is None or _stamp(actual) != stamp:
        raise ModelError(f"{path} changed while it was being read", hint="try again")
    snapshot.contents.setdefault(path, Content(data))


def parsed_once(path: Path, how: Hashable, parse: Callable[[Path], Parsed]) -> Parsed:
    """What `parse` makes of the file as it was first read. The snapshot keeps the result, so nobody may change it.

    `how` tells apart the ways in which one file is parsed.
    """
    snapshot = _snapshot.get()
    contents = snapshot.contents if snapshot else {}
    if path in contents and how in contents[path].parsed:
        return contents[path].parsed[how]
    with as_first_read(path) as kept:
        result = parse(kept)
    if path in contents:
        contents[path].parsed[how] = result
    return result


@contextmanager
def _copy_of(path: Path, content: Content) -> Iterator[Path]:
    """Yields a temporary file with this content. Errors about it are reworded to name `path`."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="mdplang-") as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(content.data)
        try:
            yield copy
        except Error as error:
            error.message = error.message.replace(str(copy), str(path))
            if error.span and error.span.source.name == str(copy):
                error.span = replace(error.span, source=replace(error.span.source, name=str(path)))
            raise


def _bytes_of(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        facts = path.stat()
        return facts.st_dev, facts.st_ino, facts.st_mtime_ns, facts.st_size
    return None


def source_of(text: str, name: str, largest: int = LARGEST_SOURCE) -> Source:
    """A model's text as the parsers want it: no byte-order mark, and LF line ends."""
    if len(text) > largest:
        raise ModelError(
            f"{name} is longer than the limit of {largest:,} characters",
            hint="keep data in CSV files, and give a model that lists its transitions as a CSV table",
        )
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def read_source(path: str | os.PathLike[str], errors: str = "strict", largest: int = LARGEST_SOURCE) -> Source:
    def parse(kept: Path) -> Source:
        with open(kept, encoding="utf-8-sig", errors=errors) as file:
            return source_of(file.read(largest + 1), str(path), largest)

    try:
        return parsed_once(Path(path), ("source", str(path), errors, largest), parse)
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text", hint="save it again with the encoding UTF-8") from None
    except OSError as problem:
        raise ModelError(f"cannot read {path}: {problem.strerror}") from None


def read_prism(path: str | os.PathLike[str]) -> Source:
    """PRISM allows any byte in a comment, so one that is not UTF-8 becomes U+FFFD, which is refused elsewhere."""
    return read_source(path, errors="replace", largest=LARGEST_PRISM)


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
