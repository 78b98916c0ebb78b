"""Running as a whole process: a quick start, a quick end, and a Ctrl-C that always works."""

from __future__ import annotations

import ctypes
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from mdplang.cli import console
from mdplang.support import interruption, ulimit
from mdplang.support.diagnostics import LimitError
from mdplang.support.files import unfinished

STACK_BYTES = 64 << 20  # for deeply nested models, in Python and in LLVM
MALLOC_OPTIONS = {  # by their numbers in the GNU C library's `mallopt`
    -8: 1,  # M_ARENA_MAX: one heap, so each thread can reuse what another has freed
    -3: 4 << 20,  # M_MMAP_THRESHOLD: a larger array goes back to the system when it is freed, and leaves no hole
    -1: 16 << 20,  # M_TRIM_THRESHOLD: smaller ones are kept for reuse, up to this much
}


def run_and_exit(work: Callable[[], int]) -> NoReturn:
    """Runs `work` in a second thread, and ends the process with the status that it returns.

    Python runs signal handlers only in the main thread, so that one just waits. Ctrl-C then works even in machine
    code.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the solver's cores
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            for option, setting in MALLOC_OPTIONS.items():
                ctypes.CDLL(None).mallopt(option, setting)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _interrupted)
    started = threading.Event()

    def finish() -> None:
        started.wait()
        status = work()
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError, AttributeError):  # the reader has left, or there never was one
                stream.flush()
        if "mpi4py.MPI" in sys.modules and os.name == "posix":
            ctypes.CDLL(None).exit(status)  # MPICH signs off in C's exit, or else mpiexec kills the other ranks
        _exit(status)

    usual = threading.stack_size(STACK_BYTES)
    worker = threading.Thread(target=finish, daemon=True)
    try:
        with ulimit.explained():
            ulimit.economise()
            worker.start()
    except LimitError as error:
        _exit(console.complain(error))
    threading.stack_size(usual)
    started.set()
    while worker.is_alive():
        worker.join(0.1)
    _exit(1)  # a bug, whose traceback the thread has printed


def _interrupted(number: int, frame: object) -> None:
    if number == signal.SIGINT and interruption.deliver():
        return
    with suppress(OSError):
        if os.isatty(2):
            os.write(2, b"\n")  # so that the prompt does not follow the status line
    _exit(128 + number)


def _exit(status: int) -> NoReturn:
    """Ends the process without tearing the interpreter down, which takes longer than a small model does."""
    for draft in list(unfinished):
        with suppress(OSError):
            draft.unlink()
    os._exit(status)
