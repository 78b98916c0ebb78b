"""Finds the values of one parameter at which the optimal policy changes, by bisection.

Two points with the same policy are taken to have no change between them. That is sure where the parameter only scales
or shifts rewards, as a policy is then optimal on an interval. Elsewhere a change that is soon undone can be missed.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from mdplang.analysis.changes import change_between
from mdplang.analysis.sweeps import Change
from mdplang.ir.overrides import Overrides
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import plain
from mdplang.output.text.numbers import column, counted
from mdplang.output.text.reported import Reported
from mdplang.output.text.sweep import PARTLY_COMPARED, change_text
from mdplang.pipeline.origins import Origin
from mdplang.support import progress
from mdplang.support.diagnostics import Error, ModelError, UsageError
from mdplang.sweeps.driver import solver_options
from mdplang.sweeps.job import Job, Outcome

FIRST_STEPS = 32  # into which the range is cut at first
PRECISION = 1e-6  # the share of the range to which a change is narrowed
FINER = 1e-3  # the tolerance: near a breakpoint, actions within it tie
MOST_SOLVES = 2_000


class Breakpoint(NamedTuple):
    """The policy that was found at `low` differs from that at `high`."""

    low: float
    high: float
    change: Change

    @property
    def at(self) -> float:
        """For a whole-number parameter, the first value that has the new policy."""
        return self.high if isinstance(self.high, int) else (self.low + self.high) / 2


@dataclass(repr=False)
class Breakpoints(Reported):
    """The `points` at which the policy changes, in ascending order."""

    name: str  # of the model
    parameter: str
    low: float
    high: float
    points: list[Breakpoint]
    solves: int
    notes: list[str]

    def blocks(self) -> list[Block]:
        facts = [("model", self.name), ("range", f"{self.parameter} from {self.low:.15g} to {self.high:.15g}")]
        facts.append(("found", f"{counted(len(self.points), 'breakpoint')}, in {counted(self.solves, 'solve')}"))
        blocks: list[Block] = [Facts(facts + [("note", note) for note in self.notes])]
        if self.points:
            error = max(point.high - point.at for point in self.points)
            places = column((point.at for point in self.points), error, digits=15)
            rows = list(zip(places, (change_text(point.change) for point in self.points), strict=True))
            note = f"A change is as {self.parameter} rises. The one shown is the nearest to the start."
            blocks.append(Table([self.parameter, "policy changes"], rows, note=note, align="><"))
        return blocks

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        points = [{"at": it.at, "low": it.low, "high": it.high, **it.change._asdict()} for it in self.points]
        return plain(vars(self) | {"points": points})


def breakpoints(
    origin: Origin,
    overrides: Overrides,
    name: str,
    low: float,
    high: float,
    *,
    max_states: int | None = None,
    **options: Any,
) -> Breakpoints:
    if not (isinstance(low, Real) and isinstance(high, Real) and 0 < float(high) - float(low) < math.inf):
        raise UsageError(f"the range of `{name}` must run from a number up to a larger one, not {low!r} to {high!r}")
    low, high = (int(end) if float(end).is_integer() else float(end) for end in (low, high))
    model = Job(origin, overrides).model({name: low})
    if model.has_hidden_state:
        raise UsageError("breakpoints do not work with hidden state")
    if model.program and (model.program.constraints or model.program.objective.logit):
        what = "subject to" if model.program.constraints else "choice logit"
        raise UsageError(f"breakpoints do not work with `{what}`, whose policy changes smoothly", hint="use --vary")
    options = solver_options(max_states, options)
    job = Job(model.origin, overrides, options | {"tolerance": FINER * options["tolerance"]})
    if not (isinstance(low, int) and isinstance(high, int) and _takes_only_whole_numbers(job, name, low)):
        low, high = float(low), float(high)
    search = _Bisection(job, name, low, high)
    points, notes = search.run(), []
    if search.is_cut_short:
        notes.append("The search was cut short, so a row may stand for several changes. Narrow the range to part them.")
    if any(outcome["partial"] for outcome in search.outcomes.values()):
        notes.append(PARTLY_COMPARED)
    return Breakpoints(model.name, name, low, high, points, len(search.outcomes), notes)


def _takes_only_whole_numbers(job: Job, name: str, low: int) -> bool:
    """A size does: the model refuses even a real that happens to be whole."""
    try:
        job.model({name: float(low)})
    except Error:
        return True
    return False


class _Bisection:
    def __init__(self, job: Job, name: str, low: float, high: float) -> None:
        self.job, self.name, self.low, self.high = job, name, low, high
        self.outcomes: dict[float, Outcome] = {}
        self.is_cut_short = False

    def run(self) -> list[Breakpoint]:
        """The widest intervals go first, so that a search that is cut short has done as well everywhere."""
        inner = (self._part_way(self.low, self.high, step / FIRST_STEPS) for step in range(1, FIRST_STEPS))
        waiting, found = deque(self._changes(sorted({self.low, *inner, self.high}))), []
        while waiting:
            whole = waiting.popleft()
            middle = self._part_way(whole.low, whole.high, 0.5)
            is_narrow = middle in whole[:2] or (
                isinstance(middle, float) and whole.high - whole.low <= PRECISION * (self.high - self.low)
            )
            self.is_cut_short |= not is_narrow and len(self.outcomes) >= MOST_SOLVES
            # Neither half has a change if the actions tie in them, as far as the tolerance tells.
            halves = [] if is_narrow or self.is_cut_short else self._changes([whole.low, middle, whole.high])
            waiting += halves
            found += [] if halves else [whole]
        return self._joined(sorted(found, key=lambda point: point.low))

    def _joined(self, points: list[Breakpoint]) -> list[Breakpoint]:
        """A solve exactly at a breakpoint may mix the policies of both sides, which looks like two changes."""
        if self.is_cut_short or isinstance(self.low, int):
            return points
        joined: list[Breakpoint] = []
        for point in points:
            touches = joined and joined[-1].high == point.low
            joined += self._changes([joined.pop().low, point.high]) if touches else [point]
        return joined

    def _part_way(self, low: float, high: float, share: float) -> float:
        step = share * (high - low)
        return low + (int(step) if isinstance(low, int) else step)

    def _changes(self, values: list[float]) -> list[Breakpoint]:
        pairs = itertools.pairwise(values)
        found = ((low, high, change_between(self._sketch(low), self._sketch(high))) for low, high in pairs)
        return [Breakpoint(low, high, change) for low, high, change in found if change]

    def _sketch(self, value: float) -> str:
        if value not in self.outcomes:
            progress.report(f"{counted(len(self.outcomes), 'solve')} done")
            self.outcomes[value] = outcome = self.job.outcome({self.name: value})
            if error := outcome["point"].get("error"):
                raise ModelError(f"the model fails at {self.name} = {value!r}:", notes=error.splitlines())
            if "sketch" not in outcome:
                raise UsageError("breakpoints need a policy, and a threshold gives none", hint="ask for the value")
        return str(self.outcomes[value]["sketch"])
