"""Why a program may get no generated operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence


class Unsuitable(Exception):
    """The generated engine cannot serve this model or question. The stored one may."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class FaultAt(Exception):
    """A reachable state has a fault, and none that is nearer to a start has one.

    `codes` are those of its variables. `way()` gives the codes of each state on a shortest path to it, itself included.
    """

    def __init__(self, codes: Sequence[int], step: int, way: Callable[[], Sequence[Sequence[int]]]) -> None:
        super().__init__(codes, step)
        self.codes, self.step, self.way = codes, step, way
