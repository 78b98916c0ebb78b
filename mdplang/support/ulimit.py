"""Gives a clear error when a run meets the shell's cap on address space (`ulimit -v`).

Even pages that are never written count against the cap, and libraries take hundreds of megabytes just to load. When
there is too little left, some end the process or hang, so `require` checks before we call them. Others fail with
errors that do not name the cause, and `explained` rewords those.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mdplang.support.diagnostics import LimitError

MB = 1 << 20
TO_IMPORT = {"numpy": 100 * MB, "scipy.linalg": 90 * MB, "scipy.special": 90 * MB, "pyarrow": 130 * MB}
NEARLY_FULL = 256 * MB  # more than any one library or thread asks for


def cap() -> int | None:
    if sys.platform != "linux":  # no other system both has the cap and enforces it
        return None
    import resource

    size = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if size == resource.RLIM_INFINITY else size


def address_space() -> int:
    """The bytes left under the cap."""
    if (size := cap()) is None:
        return sys.maxsize
    with open("/proc/self/statm", "rb") as counts:
        return size - int(counts.read().split()[0]) * os.sysconf("SC_PAGE_SIZE")


def require(size: int, purpose: str) -> None:
    if address_space() < size:
        raise _refusal(f"{purpose} needs about {size // MB} MB more")


@contextmanager
def explained() -> Iterator[None]:
    """Blames the cap if, close to it, a library cannot load or a thread cannot start."""
    try:
        yield
    except (ImportError, OSError, RuntimeError, SystemError, MemoryError) as failure:
        if address_space() > NEARLY_FULL or isinstance(failure, ModuleNotFoundError):
            raise
        last_line = str(failure).strip().rpartition("\n")[2]
        raise _refusal(last_line.partition(". ")[0]) from None  # the rest guesses at other causes


def _refusal(detail: str) -> LimitError:
    return LimitError(
        f"this run needs more memory than `ulimit -v {(cap() or 0) // 1024}` allows",
        notes=[detail] if detail else [],
        hint="raise the cap: libraries take up to 1 GB of address space, besides the model",
    )


def economise() -> None:
    """Under a cap, makes libraries reserve less, and checks for room before each import that would crash without it.

    It changes the whole process, so only the command line calls it.
    """
    if cap() is None:
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own pool reserves a gigabyte
    sys.meta_path.insert(0, _ImportCheck())


class _ImportCheck:
    """An import hook that only checks for room. Python asks it first about each module that it is about to import."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in TO_IMPORT:
            require(TO_IMPORT[name], f"loading {name}")
