"""The operators of a stored graph with a horizon: one for a graph that serves every time, and one for a timed graph.

Either follows a `given` policy, if there is one: a choice or -1 for each of the graph's states, by time unless timed.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from mdplang.arrays import Graph, Objective, Process
from mdplang.arrays.runs import bounds_of
from mdplang.solvers.horizon import Amounts, HorizonOperator, Step, Stride
from mdplang.solvers.operator import Change
from mdplang.solvers.proofs.backups import StoredOperator, mean, sweep_states
from mdplang.solvers.proofs.rounding import largest_finite, outward
from mdplang.solvers.result import Infinite
from mdplang.support.native import kernel

SHORT_SWEEP = 50_000  # entries; up to here a sweep takes no longer than a few calls of a kernel
FIRST_STRIDE = 64  # steps taken in one call. Strides then double, so that a short run needs no machine code
STRIDE_ENTRIES = 20_000_000  # so that Ctrl-C is heard


def stored_horizon(process: Process, objective: Objective, given: np.ndarray | None, threads: int) -> StoredHorizon:
    return (TimedGraph if process.timed else SharedGraph)(process, objective, given, threads)


class StoredHorizon(StoredOperator, HorizonOperator):
    def __init__(self, process: Process, objective: Objective, given: np.ndarray | None, threads: int) -> None:
        super().__init__(process, objective.discount, threads)
        self.horizon, self.given, self.optimises = objective.horizon or 0, given, given is None
        self.first_choices = self.graph.first_row[: self.states]

    def place(self, time: int) -> slice:
        return self.process.nodes_at(time)

    @cached_property
    def final(self) -> np.ndarray:
        """For the states at the horizon. In a timed graph their one choice earns it."""
        if self.process.timed:
            return self.process.reward[self.first_choices[self.place(self.horizon)]]
        return np.zeros(self.states) if self.process.final is None else self.process.final

    def final_values(self, shift: float = 0.0) -> np.ndarray:
        values, first = self.zeros(), self.place(self.horizon).start
        values[first : first + len(self.final)] = self.final
        return values + shift if shift else values

    @cached_property
    def amounts(self) -> Amounts:
        reward, final = self.process.reward, self.final
        least, greatest = final.min(initial=reward.min()), final.max(initial=reward.max())
        return Amounts(float(least), float(greatest), largest_finite(reward) * self.horizon + largest_finite(final))

    def with_rewards_moved(self, direction: float, relative: float) -> HorizonOperator:
        moved = copy.copy(self)
        moved.reward = outward(self.reward, direction, relative)
        return moved

    def at_goal(self) -> np.ndarray | bool:
        return False if self.process.goal is None else self.process.goal[self.place(0)]

    def _later(self, values: np.ndarray) -> np.ndarray:
        """With a discount of 0, even an infinite future counts for nothing."""
        return values if self.discount else self._nothing

    @cached_property
    def _nothing(self) -> np.ndarray:
        return self.zeros()

    def _infinite_reward(self, state: int, trail: Iterator[tuple[np.ndarray, np.ndarray]]) -> Infinite | None:
        """Follows the policy, for as long as the value is infinite, to the reward that makes it so.
        `trail` has the signs of the infinite values and the policy, for each time from the first."""
        graph, time = self.graph, 0
        signs, policy = next(trail)
        sign = signs[state]
        if not sign:
            return None
        while time < self.horizon and not math.isinf(self.reward[row := policy[state]]):
            signs, policy = next(trail)
            if time == 0 or not self.holds_every_time:
                later = np.where(signs == sign, 1.0, 0.0)
                self.fill_chance_nodes(later)
            while True:
                targets = graph.target[graph.first_entry[row] : graph.first_entry[row + 1]]
                state = int(targets[np.argmax(later[targets])])
                if state < self.states:
                    break
                row = graph.first_row[state]
            time += 1
        return Infinite("infinite reward", state)


def _infinite_signs(values: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(values), np.sign(values), 0).astype(np.int8)


class SharedGraph(StoredHorizon):
    """The states at a time are the first so many."""

    def __init__(self, process: Process, objective: Objective, given: np.ndarray | None, threads: int) -> None:
        super().__init__(process, objective, given, threads)
        self.stationary = given is None

    def greedy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        if self.given is None:
            return super().greedy_sweep(self._later(values), out, policy, time)
        place = self.place(time or 0)
        given = self.given[time][place]
        policy[place] = self.first_choices[place] + given.clip(0)
        change = self.policy_sweep(values, out, policy, time)
        out[place][given < 0] = math.nan
        return change

    def policy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return super().policy_sweep(self._later(values), out, policy, time)

    def choices(self, policy: np.ndarray, times: range) -> np.ndarray:
        place = self.place(times.start)
        if times.start == self.horizon:
            return np.full(place.stop, -1, np.int32)
        if self.given is not None:
            return self.given[times.start][place].astype(np.int32)
        return (policy[place] - self.first_choices[place]).astype(np.int32)

    def stride(
        self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, time: int, most: int, signs: bool
    ) -> Stride | None:
        process = self.process
        if process.entries > SHORT_SWEEP or self.given is not None or self.discount == 0:
            return None
        complete = 0 if process.reached is None else len(process.reached)  # from this time on, every state exists
        if time <= complete or self.horizon - complete < FIRST_STRIDE:
            return None
        if math.isinf(self.amounts.least) or math.isinf(self.amounts.greatest):
            return None
        steps = min(most, time - complete, self.horizon - time + FIRST_STRIDE, STRIDE_ENTRIES // process.entries)
        return Stride(steps, *self.sweep_in_place(values, spare, policy, steps, signs))

    def why_infinite(self, state: int, steps: Iterator[Step]) -> Infinite | None:
        trail = [(_infinite_signs(step.values), step.policy.copy()) for step in steps]
        return self._infinite_reward(state, reversed(trail))


class TimedGraph(StoredHorizon):
    """Each time has states and chance nodes of its own, so a sweep visits only those."""

    holds_every_time = True

    def __init__(self, process: Process, objective: Objective, given: np.ndarray | None, threads: int) -> None:
        super().__init__(process, objective, given, threads)
        assert process.reached is not None
        self.first_state = np.append(0, process.reached)  # for each time that has states, and one past the last
        self.chances, self.first_chance = self._chance_nodes_by_time()
        if given is not None and given.min() < 0:
            self.reward = self.reward.copy()
            self.reward[self.first_choices[given < 0]] = math.nan

    def _chance_nodes_by_time(self) -> tuple[np.ndarray, np.ndarray]:
        """The chance nodes in order of the time that they lead to, and then of their layers; and where each time's
        begin. Those that only end the run count as time 0, and so are never visited."""
        times = np.zeros(self.process.nodes, np.int32)
        times[: self.states] = np.repeat(np.arange(len(self.first_state) - 1), np.diff(self.first_state))
        _date_chance_nodes(self.graph, self.process.end + 1, times)
        times = times[self.process.end + 1 :]
        order = np.argsort(times, kind="stable") + self.process.end + 1
        return order, bounds_of(np.bincount(times, minlength=len(self.first_state)))

    def first_policy(self) -> np.ndarray:
        policy = super().first_policy()
        return policy if self.given is None else policy + self.given.clip(0).astype(np.uint32)

    def greedy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self._one_sweep(values, out, policy, self.given is not None, time or 0)

    def policy_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int | None = None) -> Change:
        return self._one_sweep(values, out, policy, True, time or 0)

    def _one_sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, follow: bool, time: int) -> Change:
        largest = self._sweep_times(values, out, policy, follow, range(time, time + 1), False)
        return Change(-math.inf, math.inf, largest, 0)  # the states are new, so nothing is known of a change

    def stride(
        self, values: np.ndarray, spare: np.ndarray, policy: np.ndarray, time: int, most: int, signs: bool
    ) -> Stride:
        steps = min(most, max(STRIDE_ENTRIES * self.horizon // self.process.entries, 1))
        largest = self._sweep_times(values, values, policy, self.given is not None, range(time - steps, time), signs)
        return Stride(steps, largest, False)

    def _sweep_times(
        self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, follow: bool, times: range, signs: bool
    ) -> float:
        layout = self.first_state, self.chances, self.first_chance
        span = times.start, min(times.stop, len(self.first_state) - 1)
        later = self._later(values)
        return _sweep_times(self.graph, layout, self.reward, self.discount, later, out, policy, follow, span, signs)

    def choices(self, policy: np.ndarray, times: range) -> np.ndarray:
        place = slice(self.place(times[0]).start, self.place(times[-1]).stop)
        return (policy[place] - self.first_choices[place] if self.given is None else self.given[place]).astype(np.int32)

    def why_infinite(self, state: int, steps: Iterator[Step]) -> Infinite | None:
        last = next(step for step in steps if step.time == 0)
        whole = _infinite_signs(last.values), last.policy
        return self._infinite_reward(state, (whole for _ in range(self.horizon + 1)))


@kernel
def _date_chance_nodes(graph: Graph, first: int, times: np.ndarray) -> None:
    for node in range(first, len(times)):
        row = graph.first_row[node]
        for entry in range(graph.first_entry[row], graph.first_entry[row + 1]):
            if times[graph.target[entry]] > 0:
                times[node] = times[graph.target[entry]]
                break


@kernel
def _sweep_times(
    graph: Graph,
    layout: Any,
    reward: np.ndarray,
    discount: float,
    values: np.ndarray,
    out: np.ndarray,
    policy: np.ndarray,
    follow: bool,
    span: Any,
    signs: bool,
) -> float:
    first_state, chances, first_chance = layout
    earliest, latest = span
    largest = 0.0
    for time in range(latest - 1, earliest - 1, -1):
        for position in range(first_chance[time + 1], first_chance[time + 2]):
            node = chances[position]
            values[node] = mean(graph, graph.first_row[node], values)
        first, last = first_state[time], first_state[time + 1]
        largest = max(largest, sweep_states(graph, reward, discount, values, out, policy, follow, first, last)[2])
        if signs:
            for state in range(first, last):
                out[state] = math.copysign(1.0, out[state]) if out[state] != 0 else 0.0
    return largest
