"""Narrows the two bounds in rounds, until they meet or something runs out, and then has them proved.

In a round one thread runs trials, which lower the upper bound, while another backs up the lower bound at the points
of the round before. Neither reads what the other writes, and work is counted and not timed, so a solve that reaches
its tolerance gives the same answer on any number of threads.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np

from mdplang.arrays.hidden import Controller, HiddenModel
from mdplang.arrays.runs import runs
from mdplang.arrays.views import Views, views_of
from mdplang.solvers.beliefs import controllers, points, trials, vectors
from mdplang.solvers.proofs import beliefs as proofs
from mdplang.solvers.proofs.accuracy import NEGLIGIBLE
from mdplang.solvers.proofs.rounding import overflow
from mdplang.solvers.result import Settings
from mdplang.support import interruption, progress
from mdplang.support.diagnostics import LimitError
from mdplang.support.native.machine import default_threads, in_parallel

# Work is counted in units of about one multiplication and addition.
FIRST_ROUND = 20_000
LONGEST_ROUND = 30_000_000
DEEPEST_TRIAL = 300

AIMED_AT = 0.2  # of the gap: a trial tries to bring it down to this
DROPPED = 0.3  # of the gap: the most that can be lost in all by leaving unlikely states out of points
WORTH_A_NODE = 1e-3  # of the gap: the least that a new node must gain, if it did so at every step
FROM_CORNERS = 0.2  # of the trials' work starts at corners, on which every point's bound leans
REHEARSED = 0.4  # of the lower bound's points come from simulated runs
REMEMBERED = 0.1  # of the rounds so far: a node that was not the best in these leaves the table
BETWEEN_SWEEPS = 1.15  # the factor by which the work grows from one time of sweeping to the next
SWEPT = 0.3  # of the work since then may go to sweeps

Stop = Literal["time", "memory", "iterations", "rounding", "interrupt"]


class Found(NamedTuple):
    """Bounds are proved, and signed so that more is better. The controller earns `lower`."""

    lower: float
    upper: float
    controller: Controller
    stop: Stop | None  # what ended the search before it met the tolerance
    rounds: int
    points: int
    views: Views
    plan: proofs.Plan  # the controller on views, with each node's alpha vector


def solve(model: HiddenModel, settings: Settings, deadline: float) -> Found:
    """`deadline` is a time by `time.monotonic`."""
    views = views_of(model)
    with interruption.heard() as interrupted:
        search = Search(model, views, settings, lambda: interrupted.is_set() or time.monotonic() > deadline)
        stop: Stop | None = None
        while not (stop or search.is_closed(search.lower, search.upper)):
            ends = sorted(model.objective.sign * bound + 0.0 for bound in (search.lower, search.upper))
            progress.report(f"solving: between {ends[0]:.7g} and {ends[1]:.7g}, at {search.points.counts[0]:,} beliefs")
            if interrupted.is_set():
                stop = "interrupt"
            elif time.monotonic() + search.seconds_to_prove > deadline:
                stop = "time"
            elif search.round == settings.max_iterations:
                stop = "iterations"
            elif search.upper - search.lower <= search.rounding:
                stop = "rounding"
            else:
                try:
                    search.advance()
                except (LimitError, MemoryError):
                    stop = "memory"
        progress.report("checking the bounds")
        lower, upper, plan = search.proved()
    stop = None if upper - lower <= search.allowed(lower, upper) else stop or "rounding"
    return Found(
        lower, upper, controller_of(views, plan), stop, search.round, int(search.points.counts[0]), views, plan
    )


def controller_of(views: Views, plan: proofs.Plan) -> Controller:
    branches, _ = runs(views.first_branch, plan.choice)
    sights = views.seen[views.next_view[branches]], views.observation[branches]
    return Controller(views.label[plan.choice], plan.first_successor, *sights, plan.successor)


def allowed_gap(settings: Settings, lower: float, upper: float, largest_reward: float) -> float:
    if settings.epsilon is not None:
        return settings.epsilon
    if lower <= 0 <= upper:
        return NEGLIGIBLE * largest_reward
    return settings.tolerance * min(abs(lower), abs(upper))


class Search:
    def __init__(self, model: HiddenModel, views: Views, settings: Settings, must_stop: Callable[[], bool]) -> None:
        objective = model.objective
        self.views, self.settings, self.must_stop = views, settings, must_stop
        self.threads = settings.threads or default_threads()
        self.has_loops = objective.horizon is None
        self.steps = proofs.steps_of(objective.discount, objective.horizon)
        self.largest_reward = float(np.abs(views.reward).max())
        if not math.isfinite(8 * self.largest_reward * self.steps):
            raise overflow()
        self.round, self.work, self.work_when_tightened, self.recent = 0, 0, 0, 0
        self.seconds_to_prove = 0.0
        self.room = 64  # for new points in a round
        self.backups = 0  # of the lower bound, in the last round
        self.seed, self.visited = np.ones(1, np.int64), np.zeros(0, np.int64)
        self.scratch = points.Scratch.room_for(views)
        self.space = vectors.Workspace.room_for(views, views.next_view.copy())
        top = max(views.reward.max(), 0.0) * (1 / (1 - objective.discount) if self.has_loops else self.steps)
        self.points = points.Points.corners(views, np.full(len(views.seen), top))
        self.index = points.Index.of(views, self.points, 0)
        self.nodes = controllers.blind(views)
        self.blind = int(self.nodes.length[0])
        rough = 1e-3 * self.largest_reward / self.steps
        self._both(lambda: self._inform(rough), lambda: self._evaluate(0, rough, 10 * LONGEST_ROUND))
        self.root = 0
        self._find_root(0)

    @property
    def lower(self) -> float:
        return float(self.nodes.value[self.nodes.first_value[self.root]])

    @property
    def upper(self) -> float:
        return float(self.points.value[0])

    @property
    def rounding(self) -> float:
        """About what the proof of one bound will add to the gap."""
        return proofs.allowance(self.views, self.scale) * self.steps

    @property
    def scale(self) -> float:
        """About how large values are."""
        return float(np.abs(self.points.value[: len(self.views.state)]).max()) + self.largest_reward

    def allowed(self, lower: float, upper: float) -> float:
        """The gap that was asked for."""
        return allowed_gap(self.settings, lower, upper, self.largest_reward)

    def is_closed(self, lower: float, upper: float) -> bool:
        margin = 3 * self.rounding
        return upper - lower + 2 * margin <= self.allowed(lower - margin, upper + margin)

    def advance(self) -> None:
        """One round, and then, every so often, the sweeps that spread what the rounds have found."""
        self._run_round()
        if self.work > BETWEEN_SWEEPS * self.work_when_tightened:
            budget = int(SWEPT * (self.work - self.work_when_tightened))
            enough = 0.01 * (self.upper - self.lower) / self.steps
            self._both(lambda: self._sweep_points(enough, budget), lambda: self._close(enough, budget))
            self.work_when_tightened = self.work

    def _run_round(self) -> None:
        views, gap = self.views, self.upper - self.lower
        self.round += 1
        size = int(self.points.counts[0] + self.nodes.length[0])
        budget = max(min(FIRST_ROUND + self.work // 8, LONGEST_ROUND), 300 * size)
        self.points = self.points.with_room(views, self.room)
        self.nodes = self.nodes.with_room(views, len(self.visited))
        self.index = points.Index.of(views, self.points, self.recent)
        table, before = self._table(len(self.visited)), int(self.points.counts[0])
        q = self.points.q[: self.points.first_q[before]].copy()
        negligible = min(DROPPED * gap / (self.steps * self.scale), 1e-2)
        aim = trials.Aim(AIMED_AT * gap, negligible, self.round, budget, FROM_CORNERS)
        path = np.zeros(DEEPEST_TRIAL if self.has_loops else int(min(10 * self.steps, len(views.seen))) + 1, np.int64)
        visited = np.zeros(self.backups + 4 * self.room + 4 * len(path), np.int64)
        upper = self.points, self.index, self.scratch, self.nodes, table, table.scores(), aim, self.seed, path
        rehearsed = int(REHEARSED * self.backups) + len(path)
        lower = self.points, q, self.nodes, table, self.space, table.scores(), self.visited
        first_new = int(self.nodes.length[0])

        def walk() -> tuple[int, int]:
            first, work = trials.run_rehearsals(views, *upper, visited[:rehearsed])
            count, more = trials.run_trials(views, *upper, visited[first:])
            return first + count, work + more

        (count, work), (self.backups, other_work) = self._both(
            walk,
            lambda: vectors.back_up_points(
                views, *lower, WORTH_A_NODE * gap / self.steps, negligible, self.round, budget
            ),
        )
        self.visited, self.recent = visited[:count], before
        self.room *= 2 if work < budget else 1
        self.work += max(work, other_work)
        self._find_root(first_new)

    def proved(self) -> tuple[float, float, proofs.Plan]:
        """The two bounds, and the plan that earns the lower. A closed plan is far smaller, so it is preferred."""
        root = self.root
        if self.is_closed(self.lower, self.upper):
            enough = self.rounding / self.steps
            with suppress(LimitError):  # no memory for it
                closed = self._close(enough, self.work + LONGEST_ROUND)
                root = closed if self.is_closed(self.nodes.value[self.nodes.first_value[closed]], self.upper) else root
        plan, found = controllers.plan_from(self.nodes, root), self.points
        count = found.counts[0]
        states, qs = found.first_state[count], found.first_q[count]
        claims = proofs.Claims(
            *(found.view[:count], found.first_state[: count + 1], found.state[:states], found.weight[:states]),
            *(found.first_q[: count + 1], found.q[:qs], found.first_link[:qs], found.witness),
        )
        lower, upper = self._both(
            lambda: proofs.lower_bound(self.views, plan, self.steps),
            lambda: proofs.upper_bound(self.views, claims, self.steps),
        )
        return lower, upper, plan

    def _both(self, first: Callable[[], Any], second: Callable[[], Any]) -> list[Any]:
        return in_parallel(lambda work: work(), [first, second]) if self.threads > 1 else [first(), second()]

    def _table(self, spare: int) -> vectors.Table:
        self.nodes.used[: self.blind] = self.nodes.used[self.root] = self.round
        return vectors.Table.of(self.views, self.nodes, self.round - 3 - int(self.round * REMEMBERED), spare)

    def _find_root(self, first: int) -> None:
        roots = np.append(self.root, first + np.flatnonzero(self.nodes.view[first : self.nodes.length[0]] == 0))
        self.root = int(roots[self.nodes.value[self.nodes.first_value[roots]].argmax()])

    def _inform(self, enough: float) -> None:
        """The value with everything seen, and from there the fast informed bound, each for a share of the work."""
        change, spent = math.inf, 0
        while change > enough and spent < 20 * LONGEST_ROUND and not self.must_stop():
            change, work = points.sweep_seen(self.views, self.points, enough, LONGEST_ROUND)
            spent += work
        change, spent = math.inf, 0
        while change > enough and spent < 5 * LONGEST_ROUND and not self.must_stop():
            change, work = points.refresh(self.views, self.points, self.index, self.scratch, 0, len(self.views.state))
            spent += work

    def _sweep_points(self, enough: float, budget: int) -> None:
        change, spent = math.inf, 0
        while change > enough and spent < budget and not self.must_stop():
            began = time.monotonic()
            change, work = points.refresh(self.views, self.points, self.index, self.scratch, 0, self.points.counts[0])
            self.seconds_to_prove = time.monotonic() - began
            spent += work + points.sweep(self.views, self.points, enough, min(2 * work, 10 * LONGEST_ROUND))

    def _close(self, enough: float, budget: int) -> int:
        """Adds a closed copy of the best controller, and returns its root."""
        table = self._table(0)
        self.nodes = self.nodes.with_room(self.views, 2 * int(table.frozen.sum()))
        first = int(self.nodes.length[0])
        room = table, self.space, table.scores(), np.zeros(first, np.int64)
        controllers.close(
            self.views, self.points, self.nodes, *room, self.root, self.round, min(budget, 10 * LONGEST_ROUND)
        )
        self._evaluate(first, enough, budget)
        self._find_root(first)
        return first

    def _evaluate(self, first: int, enough: float, budget: int) -> None:
        if self.has_loops:
            controllers.evaluate(self.views, self.nodes, first, self.steps, enough, budget, self.must_stop)
        else:
            controllers.evaluate(self.views, self.nodes, first, self.steps, 0.0, math.inf, lambda: False)
