"""What one solve may spend, what it has spent, and when to stop spending."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from mdplang.solvers.result import Iteration
from mdplang.support import progress
from mdplang.support.native.machine import workers

Answer = TypeVar("Answer")

LONG_ENTRIES = 200_000  # from here a kernel may outlast a user's patience
STRIDE = 20  # steps between two looks at how fast an iteration settles
TIME_RAN_OUT = "the time ran out"

_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """In the block, every budget refuses further iterations once this time has passed."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def is_out_of_time() -> bool:
    return time.monotonic() > _deadline.get()


@dataclass
class Budget:
    threads: int
    limit: int | None = None
    trace: bool = False
    patience: float = math.inf  # the sweeps that are worth making, where the caller has another way
    iterations: int = 0
    exhausted: bool = False  # an iteration was refused
    obstacle: str | None = None  # what defeated the last resort
    sweeps: list[Iteration] = field(default_factory=list)
    sweep_limit: int | None = None
    stop: np.ndarray = field(default_factory=lambda: np.zeros(1, bool))  # set by Ctrl-C; kernels read it
    _reported: float = field(default_factory=time.monotonic)

    def spend(self) -> bool:
        """Counts an iteration, unless the limit forbids another."""
        if self.stop[0]:
            raise KeyboardInterrupt
        self.exhausted = is_out_of_time() or (self.limit is not None and self.iterations >= self.limit)
        if not self.exhausted:
            self.iterations += 1
            if (now := time.monotonic()) > self._reported + 0.2:
                self._reported = now
                progress.report(f"solving: iteration {self.iterations:,}")
        return not self.exhausted

    @property
    def is_limited(self) -> bool:
        return self.limit is not None or _deadline.get() < math.inf

    @property
    def limit_reached(self) -> str:
        if self.limit is None or self.iterations < self.limit:
            return TIME_RAN_OUT
        return f"the limit of {self.limit:,} iteration{'s' * (self.limit != 1)} was reached"

    def interruptibly(self, entries: int, work: Callable[[], Answer]) -> Answer:
        """Does long work on another thread, so that this one hears Ctrl-C at once and can tell it to stop."""
        if entries < LONG_ENTRIES:
            return work()
        running = workers().submit(copy_context().run, work)
        try:
            while not running.done():
                with suppress(TimeoutError):  # on Windows an endless wait is deaf
                    running.exception(0.2)
        finally:
            self.stop[0] = not running.done()
        return running.result()

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """For work that is no iteration of the method: a certificate, or the analysis of a loop."""
        kept = self.limit, self.iterations, self.exhausted
        self.limit = None
        try:
            with time_limit(math.inf):
                yield
        finally:
            self.limit, self.iterations, self.exhausted = kept


@dataclass
class Stall:
    """Watches an error, and says when `patience` iterations have passed without it shrinking by the `factor`."""

    patience: float
    factor: float = 0.5
    least: np.ndarray | float = math.inf  # the error at the last progress
    idle: int = 0  # iterations since then

    def record(self, error: np.ndarray | float) -> bool:
        """Returns whether that was progress. Of several errors, it is enough that one shrinks."""
        if np.any(error < self.factor * self.least):
            self.least, self.idle = error, 0
        else:
            self.idle += 1
        return self.idle == 0

    @property
    def stalled(self) -> bool:
        return self.idle >= self.patience


def settles(step: Callable[[], float], patience: float) -> bool:
    """Repeats a step until it returns at most 1. False once it looks like needing more steps than `patience`."""
    earlier, taken = np.inf, 0
    while not (excess := step()) <= 1:
        taken += 1
        if taken % STRIDE == 0:
            if taken >= patience or not excess * min(excess / earlier, 1) ** (patience / STRIDE) <= 1:
                return False
            earlier = excess
    return True
