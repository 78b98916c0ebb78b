"""What this machine has: cores and memory."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from mdplang.support.diagnostics import LimitError
from mdplang.support.native import cgroups
from mdplang.support.ulimit import address_space

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Part = TypeVar("Part")
Answer = TypeVar("Answer")

ALWAYS_AVAILABLE = 32 << 20  # smaller requests are not worth asking the system about


def default_threads() -> int:
    """The cores that this process may use, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *cgroups.cpu_quotas()])


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="mdplang")


def workers() -> ThreadPoolExecutor:
    """This process's threads. They start when first needed; a forked child gets its own."""
    return _pool(os.getpid())


def in_parallel(work: Callable[[Part], Answer], parts: Sequence[Part]) -> list[Answer]:
    """`work` on each part, a thread for each. Kernels release the interpreter lock, so they overlap."""
    others = [workers().submit(work, part) for part in parts[1:]]
    try:
        return [work(part) for part in parts[:1]] + [other.result() for other in others]
    finally:
        for other in others:  # no thread may outlive the arrays that it writes to
            other.exception()


_caps: list[int] = []


@contextmanager
def memory_capped(size: int | None) -> Iterator[None]:
    """In the block this process keeps within `size` bytes in all: a cap that only its caller knows of."""
    _caps.append(size or sys.maxsize)
    try:
        yield
    finally:
        _caps.pop()


def available_memory() -> int:
    """The bytes that this process can still take without swapping or passing a container's or shell's cap."""
    import psutil

    room = [psutil.virtual_memory().available, address_space(), *cgroups.memory_left()]
    room += [cap - psutil.Process().memory_info().rss for cap in _caps]
    return max(min(room), 0)


def require_memory(size: float, purpose: str, hint: str | None = None) -> None:
    """Refuses work that needs `size` more bytes than there are."""
    if size > ALWAYS_AVAILABLE and size > (room := available_memory()):
        raise LimitError(
            f"{purpose} needs {size / 2**30:,.1f} GiB of memory, and {room / 2**30:,.1f} GiB is free", hint=hint
        )
