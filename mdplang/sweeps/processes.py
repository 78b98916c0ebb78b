"""Works on a sweep's points in this process, and in more of them once that pays.

Workers are fresh interpreters that import only mdplang. Unlike those of `multiprocessing` they never import the
user's script, which therefore needs no `__main__` guard, and may be a notebook.
"""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from mdplang.pipeline.origins import Explored
from mdplang.support.diagnostics import LimitError
from mdplang.support.native import available_memory, default_threads
from mdplang.sweeps.job import Job, Outcome, Outcomes, Unsendable, Values, failure, pickled

SECONDS_TO_SAVE = 1.5  # starting workers must promise to save this much
BYTES_FOR_A_WORKER = 250 << 20
BYTES_FOR_AN_ENTRY = 150  # at the height of solving


def locally(job: Job, points: Mapping[int, Values], workers: int | None) -> Outcomes:
    """Each point's number and outcome, as it finishes."""
    left, is_sendable = deque(points), cache(partial(_is_sendable, job, points))
    count, seconds, entries = workers or 1, [], 0
    while left and not (min(count, len(left)) > 1 and is_sendable()):
        began, number = time.perf_counter(), left.popleft()
        outcome = job.outcome(points[number])
        seconds.append(time.perf_counter() - began)
        entries = max(entries, outcome.get("entries", 0))
        yield number, outcome
        count = workers or _worth_starting(seconds, len(left), entries)
    if left:
        threads = job.options.get("threads") or max(default_threads() // count, 1)
        pool = _Pool(replace(job, options={**job.options, "threads": threads}), points, left)
        yield from pool.outcomes(min(count, len(left)))


def _is_sendable(job: Job, points: Mapping[int, Values]) -> bool:
    try:
        pickled((job, points))
    except Unsendable:
        return False
    return bool(sys.executable) and not isinstance(job.origin, Explored)  # whose functions a point may need


def _worth_starting(seconds: list[float], left: int, entries: int) -> int:
    """The first point also pays for imports, so it counts only if it was long."""
    recent = sorted(seconds[1:][-5:] or [max(seconds[0] - 1, 0)])
    count = max(min(default_threads(), left), 1)
    if recent[(len(recent) - 1) // 2] * left * (1 - 1 / count) < SECONDS_TO_SAVE:
        return 1
    return min(count, available_memory() // (BYTES_FOR_A_WORKER + BYTES_FOR_AN_ENTRY * entries))


class _Pool:
    """A thread for each process hands it one point at a time."""

    def __init__(self, job: Job, points: Mapping[int, Values], left: deque[int]) -> None:
        self.job, self.points, self.left = pickled(job), points, left
        self.finished: queue.SimpleQueue[tuple[int, Outcome]] = queue.SimpleQueue()
        self.processes: list[subprocess.Popen[bytes]] = []
        self.lock = threading.Lock()

    def outcomes(self, count: int) -> Outcomes:
        threads, expected = [threading.Thread(target=self._serve, daemon=True) for _ in range(count)], len(self.left)
        try:
            for thread in threads:
                thread.start()
            while expected:
                with suppress(queue.Empty):  # on Windows, Ctrl-C does not end a wait
                    yield self.finished.get(timeout=0.2)
                    expected -= 1
        finally:
            with self.lock:
                self.left.clear()
                for process in self.processes:
                    process.kill()
            for thread in threads:
                thread.join()

    def _serve(self) -> None:
        process = None
        while True:
            try:
                with self.lock:
                    if not self.left:
                        break
                    number, opening = self.left.popleft(), b"" if process else self.job
                    process = process or self._started()
                assert process.stdin and process.stdout
                process.stdin.writelines([opening, pickled(self.points[number])])
                process.stdin.flush()
                outcome = json.loads(process.stdout.readline())
            except (OSError, ValueError) as problem:
                cause = f"was lost, with the exit status {_ended(process)}" if process else f"did not start: {problem}"
                hint = "it may have run out of memory; try fewer --workers"
                process, outcome = None, failure(LimitError(f"the process for this point {cause}", hint=hint))
            self.finished.put((number, outcome))
        if process:
            _ended(process)

    def _started(self) -> subprocess.Popen[bytes]:
        paths = os.pathsep.join(path or os.getcwd() for path in sys.path)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mdplang.sweeps.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": paths},
            start_new_session=True,  # Ctrl-C is for the sweep, which then ends its workers
        )
        self.processes.append(process)
        return process


def _ended(process: subprocess.Popen[bytes]) -> int:
    with suppress(OSError), process:  # closes its pipes, and waits
        pass
    return process.wait()
