"""The finished points of a sweep: resumed, compared with their neighbours, and saved as they come."""

from __future__ import annotations

import contextvars
import os
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdplang.analysis.changes import change_between
from mdplang.analysis.sweeps import Point
from mdplang.formats.sheets import check_suffix
from mdplang.output.text.numbers import counted
from mdplang.output.text.sweep import PARTLY_COMPARED
from mdplang.pipeline.base import BaseModel
from mdplang.pipeline.reading import refuse_overwriting
from mdplang.support import progress
from mdplang.support.diagnostics import Error, ModelError
from mdplang.sweeps.job import Job, Outcome, Outcomes
from mdplang.sweeps.journal import Journal
from mdplang.sweeps.result import Sweep

SAVING_SHARE = 0.1  # of the time, at most, goes to rewriting the table


class Collector:
    """The points so far, by their numbers in the grid."""

    def __init__(
        self,
        job: Job,
        model: BaseModel,
        empty: Sweep,
        grid: list[dict[str, Any]],
        output: str | os.PathLike[str] | None,
    ) -> None:
        self.job, self.grid, self.output = job, grid, output
        self.points: dict[int, Point] = {}
        self._sketches: dict[int, str] = {}
        self._own_files = set(model.program.data_files if model.program else ())
        self._files = job.origin.files and job.origin.files.copy()  # gathers those that only some points read
        self._sweep = empty
        self._next_save, self._is_partial = 0.0, False
        if output is not None:
            check_suffix(output)
            refuse_overwriting(output, [*model.inputs, *(it for it in job.policies.values() if isinstance(it, Path))])
            self._journal = Journal(output)
            self._resume()
            self._save()

    def collect(self, outcomes: Outcomes, has_every_file: bool) -> None:
        """`has_every_file` if the workers were sent the data files of every point."""
        outside = contextvars.copy_context()

        def tell(status: str = "") -> None:
            """A point's own progress follows that of the sweep."""
            done = f"{len(self.points):,} of {len(self.grid):,} points done"
            outside.copy().run(progress.report, f"{done}; {status}" if status else done)

        try:
            with closing(outcomes), progress.listening(tell):
                for number, outcome in outcomes:
                    if not has_every_file:
                        self._refuse_edits(number, outcome)
                    self._enter(number, outcome)
                    if self.job.is_saved and outcome.get("fingerprint"):
                        self._journal.add(self.grid[number], outcome)
                    if time.monotonic() >= self._next_save:
                        self._save()
                    tell()
        finally:
            self._save()

    def result(self) -> Sweep:
        points, notes = [self.points[number] for number in sorted(self.points)], self._sweep.notes
        if any(point.value is None and point.verdict is None and not point.error for point in points):
            notes += ("With several starts there is no one value. --at chooses a start.",)
        if self._is_partial:
            notes += (PARTLY_COMPARED,)
        if self._sweep.listed and any(point.error for point in points):
            notes += ("The summary leaves out the points that failed.",)
        return replace(self._sweep, points=points, notes=notes)

    def _resume(self) -> None:
        stale = []
        for number, values in enumerate(self.grid):
            if outcome := self._journal.saved(values):
                progress.report(f"checking the saved points: {number:,} of {len(self.grid):,}")
                with suppress(Error):
                    if self.job.is_saved and self._matches(number, outcome):
                        self._enter(number, outcome)
                if number not in self.points:
                    stale.append(values)
        self._journal.begin(stale)
        self._sweep.resumed = len(self.points)
        if stale:
            what = counted(len(stale), "saved point")
            self._sweep.notes = (f"The model, its data or the options have changed, so {what} had to be redone.",)

    def _enter(self, number: int, outcome: Outcome) -> None:
        self.points[number] = Point(self.grid[number], **outcome["point"])
        if not outcome.get("sketch"):
            return
        self._is_partial |= outcome["partial"]
        self._sketches[number], stride = outcome["sketch"], 1
        for name, values in reversed(self._sweep.axes.items()):
            place, has_neighbours = number // stride % len(values), name != self.job.policy_column
            if has_neighbours and place > 0:
                self._compare(name, number - stride, number)
            if has_neighbours and place < len(values) - 1:
                self._compare(name, number, number + stride)
            stride *= len(values)

    def _compare(self, name: str, earlier: int, later: int) -> None:
        if earlier in self._sketches and later in self._sketches:
            point, change = self.points[later], change_between(self._sketches[earlier], self._sketches[later])
            if change:
                found = point.changes | {name: change}
                point.changes = {each: found[each] for each in self._sweep.varied if each in found}

    def _save(self) -> None:
        if self.output is not None:
            began = time.process_time()
            self.result().save(self.output)
            wait = (time.process_time() - began) / SAVING_SHARE if self.points else 0.0
            self._next_save = time.monotonic() + wait

    def _matches(self, number: int, outcome: Outcome) -> bool:
        fingerprint = self.job.fingerprint(self.grid[number], outcome.get("data_files", ()), self._files)
        return bool(fingerprint == outcome["fingerprint"])

    def _refuse_edits(self, number: int, outcome: Outcome) -> None:
        """A file that only some points read is not in the job, and one table must not mix two versions of it."""
        files = tuple(outcome.get("data_files", ()))
        if not self._own_files.issuperset(files) and not self._matches(number, outcome):
            changed = " or ".join(sorted(set(files) - self._own_files))
            raise ModelError(f"{changed} changed during the sweep", hint="sweep a copy, if you wish to go on editing")
