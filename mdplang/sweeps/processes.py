"""Works on a sweep's points in this process, and in more of them once that pays."""

from __future__ import annotations

import sys
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

from mdplang.pipeline.origins import Explored
from mdplang.support.native import available_memory, default_threads
from mdplang.sweeps.job import Job, Outcomes, Values
from mdplang.sweeps.pickling import Unsendable, pickled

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
        from mdplang.sweeps.pool import in_workers

        job.forget()
        threads = job.options.get("threads") or max(default_threads() // count, 1)
        shared = replace(job, options={**job.options, "threads": threads})
        yield from in_workers(shared, {number: points[number] for number in left}, min(count, len(left)))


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
