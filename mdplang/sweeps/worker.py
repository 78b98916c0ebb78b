"""What a local process of a sweep runs. It imports little, so that `begin` runs soon after the process starts."""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

SECONDS_BETWEEN_CHECKS = 0.1

_job: Any = None


def begin(job: bytes, parent: int) -> None:
    global _job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the sweep, which then ends its workers
    os.dup2(2, 1)  # what a plugin prints must not end up in `--json`
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    _job = pickle.loads(job)


def work(values: Any) -> Any:
    return _job.outcome(values)


def _end_with(parent: int) -> None:
    """A sweep that is killed cannot stop its workers, so they watch it."""
    with suppress(psutil.NoSuchProcess):
        sweep = psutil.Process(parent)
        while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
            time.sleep(SECONDS_BETWEEN_CHECKS)
    os._exit(0)
