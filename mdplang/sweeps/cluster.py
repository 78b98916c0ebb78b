"""Works on a sweep's points on a Dask cluster that is already running. Its workers need mdplang installed.

When a worker dies, Dask blames every task that was assigned to it, and tries them all on the next worker. So points
are handed out here instead: one at a time to each worker, and tied to it. A death then has just one suspect.
"""

from __future__ import annotations

import json
import pickle
import queue
import threading
import time
import uuid
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from mdplang.support import progress
from mdplang.support.diagnostics import Error, LimitError, ModelError
from mdplang.support.extras import import_extra
from mdplang.support.native import memory_capped
from mdplang.sweeps.job import Job, Outcome, Outcomes, Values, failure
from mdplang.sweeps.pickling import pickled

SECONDS_TO_CONNECT = 10
SECONDS_BETWEEN_ROLL_CALLS = 0.25
SECONDS_FOR_A_RESTART = 15  # that the points which lost a worker wait for another, once no others are left
USABLE_MEMORY = 0.8  # of a worker's limit: by default Dask pauses it there, and kills it at 0.95

_one_at_a_time = threading.Lock()


def on_cluster(job: Job, points: Mapping[int, Values], address: str) -> Outcomes:
    """Each point's number and outcome, as it finishes."""
    distributed = import_extra("distributed", "dask", "a sweep on a cluster")
    sent = pickled(_with_data_files(job, points))
    messages = {number: pickled(values) for number, values in points.items()}
    try:
        client = distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as problem:
        hint = "give the address that `dask scheduler` prints, such as tcp://host:8786"
        raise ModelError(f"cannot reach a Dask scheduler at {address}: {problem}", hint=hint) from None
    with client:
        yield from _Dispatcher(client, address, sent, messages).outcomes()


def _with_data_files(job: Job, points: Mapping[int, Values]) -> Job:
    """A worker shares no files with this machine, and which ones a model reads may depend on its parameters."""
    for values in points.values():
        with suppress(Error):  # the worker meets it too
            model = job.model(values)
            job = replace(job, origin=replace(job.origin, files=model.origin.files))
            if "csv" not in (model.source or ""):
                break
    return job


class _Dispatcher:
    def __init__(self, client: Any, address: str, job: bytes, points: Mapping[int, bytes]) -> None:
        self.client, self.address, self.job, self.points = client, address, job, points
        self.left = deque(points)
        self.suspects: set[int] = set()  # points that have lost a worker, perhaps by no fault of theirs
        self.ready: list[str] = []  # the workers that take tasks
        self.busy: dict[str, tuple[int, Any]] = {}  # by worker: its point's number, and the future
        self.jobs: dict[str, Any] = {}  # by worker: the future of its copy of the job
        self.news: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def outcomes(self) -> Outcomes:
        next_roll_call, last_busy = 0.0, time.monotonic()
        while self.left or self.busy:
            yield from self._finished()
            if time.monotonic() >= next_roll_call:
                yield from self._roll_call()
                next_roll_call = time.monotonic() + SECONDS_BETWEEN_ROLL_CALLS
            self._hand_out()
            if self.busy:
                last_busy = time.monotonic()
            elif self.suspects.issuperset(self.left) and (
                not self.left or time.monotonic() > last_busy + SECONDS_FOR_A_RESTART
            ):
                yield from ((number, _lost("its worker, and no other was left")) for number in self.left)
                return
            else:
                progress.report("waiting for the cluster to have a worker")
            with suppress(queue.Empty):
                self.news.get(timeout=SECONDS_BETWEEN_ROLL_CALLS)

    def _hand_out(self) -> None:
        for worker in self.ready:
            if worker in self.busy or not self.left:
                continue
            if worker not in self.jobs:
                self.jobs[worker] = self._submit(worker, bytes, self.job)
            number = self.left.popleft()
            future = self._submit(worker, _work, self.jobs[worker], self.points[number])
            future.add_done_callback(self.news.put)
            self.busy[worker] = number, future

    def _submit(self, worker: str, *call: Any) -> Any:
        return self.client.submit(*call, key=f"mdplang-{uuid.uuid4().hex}", workers=[worker])

    def _finished(self) -> Outcomes:
        for worker, (number, future) in list(self.busy.items()):
            if not future.done():
                continue
            if future.cancelled():
                raise self._no_scheduler()
            try:
                outcome = json.loads(future.result(timeout=SECONDS_TO_CONNECT))
            except TimeoutError:  # the worker died with its result, as the roll call will find
                continue
            except Exception as problem:  # whatever befell it there
                outcome = failure(LimitError(f"the cluster failed at this point: {type(problem).__name__}: {problem}"))
            del self.busy[worker]
            yield number, outcome

    def _roll_call(self) -> Outcomes:
        """A point whose worker is gone is tried once more, after all the others, as it may kill the next one too."""
        if self.client.status != "running":
            raise self._no_scheduler()
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        self.ready = [worker for worker, facts in workers.items() if facts["status"] == "running"]
        for worker, (number, future) in list(self.busy.items()):
            if worker in self.ready or (worker in workers and _is_executing(workers[worker])):
                continue
            self.client.cancel([future, self.jobs.pop(worker)])
            del self.busy[worker]
            if worker in workers:  # it is paused, and may never begin
                self.left.appendleft(number)
            elif number in self.suspects:
                yield number, _lost("two workers")
            else:
                self.suspects.add(number)
                self.left.append(number)

    def _no_scheduler(self) -> LimitError:
        return LimitError(f"the scheduler at {self.address} was lost, or cancelled the sweep")


def _is_executing(worker: Mapping[str, Any]) -> bool:
    return bool(worker["metrics"].get("task_counts", {}).get("executing"))


def _lost(whom: str) -> Outcome:
    return failure(LimitError(f"this point lost {whom}", hint="it may need more memory than a worker has"))


def _work(job: bytes, values: bytes) -> str:
    """A worker solves one point at a time, with all its threads: reading a model is not safe on several at once."""
    from distributed import get_worker

    worker = get_worker()
    limit = worker.memory_manager.memory_limit
    with _one_at_a_time, memory_capped(int(limit * USABLE_MEMORY) if limit else None):
        return json.dumps(_opened(job, worker.state.nthreads).outcome(pickle.loads(values)))


@lru_cache(maxsize=1)
def _opened(sent: bytes, threads: int) -> Job:
    job: Job = pickle.loads(sent)
    return replace(job, options={**job.options, "threads": job.options["threads"] or threads})
