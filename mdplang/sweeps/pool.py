"""Local worker processes, from loky.

Unlike those of `multiprocessing` they never import the user's script, which therefore needs no `__main__` guard, and
may be a notebook. When a worker dies, its pool fails every task. So each worker is a pool of its own, with one point.
"""

from __future__ import annotations

import os
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress

from loky import BrokenProcessPool, ProcessPoolExecutor

from mdplang.support.diagnostics import LimitError
from mdplang.sweeps.job import Job, Outcome, Outcomes, Values, failure
from mdplang.sweeps.pickling import pickled
from mdplang.sweeps.worker import begin, work

LONGEST_WAIT = 0.2  # seconds: on Windows, Ctrl-C does not end a wait
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # a `random.py` beside the model must not be imported
    "PYTHONWARNINGS": "ignore:resource_tracker",  # which reports its tidying up after Ctrl-C
}


def in_workers(job: Job, points: Mapping[int, Values], count: int) -> Outcomes:
    """Each point's number and outcome, as it finishes."""
    warnings.filterwarnings("ignore", category=UserWarning, module="loky")  # on renewing a worker that has grown
    sent, left = pickled(job), deque(points)
    workers = [_Worker(sent) for _ in range(count)]
    idle = list(workers)
    busy: dict[Future[Outcome], tuple[int, _Worker]] = {}
    try:
        while left or busy:
            while left and idle:
                number, worker = left.popleft(), idle.pop()
                busy[worker.submit(points[number])] = number, worker
            for future in wait(busy, LONGEST_WAIT, FIRST_COMPLETED).done:
                number, worker = busy.pop(future)
                idle.append(worker)
                yield number, _outcome_of(future)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """One process, which is started when it is needed and replaced when it has died."""

    def __init__(self, job: bytes) -> None:
        self.job = job
        self.pool: ProcessPoolExecutor | None = None

    def submit(self, values: Values) -> Future[Outcome]:
        if self.pool:
            with suppress(BrokenProcessPool):
                return self.pool.submit(work, values)
        self.stop()
        try:
            with _environment():
                self.pool = ProcessPoolExecutor(1, initializer=begin, initargs=(self.job, os.getpid()))
                return self.pool.submit(work, values)
        except OSError as problem:
            self.stop()
            refused: Future[Outcome] = Future()
            refused.set_result(failure(LimitError(f"the process for this point did not start: {problem}")))
            return refused

    def stop(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
            self.pool = None


def _outcome_of(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except BrokenProcessPool:
        hint = "it may have run out of memory; try fewer --workers"
        return failure(LimitError("the process for this point was lost", hint=hint))


@contextmanager
def _environment() -> Iterator[None]:
    """Adds what the user has not set. loky's own `env` would miss its resource tracker."""
    added = {name: value for name, value in ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
