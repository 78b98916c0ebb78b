"""Backward induction, for a limited number of decisions.

With the horizon H, the values at time H are the final ones, and v_t = T_t v_(t+1) for t = H - 1, ..., 0. That is exact
but for rounding. A sweep adds at most `rounding` times the sizes of its terms to the error, and passes the earlier
error on times the discount.

Only two vectors of values are in use. Checkpoints let the values and choices of any time be computed again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mdplang.solvers.horizon import HorizonOperator, Step
from mdplang.solvers.proofs.rounding import largest_finite

MOST_CHECKPOINTS = 256
CHECKPOINT_VALUES = 1 << 22  # in all the checkpoints together, unless that leaves fewer than the next
FEWEST_CHECKPOINTS = 2
LEAST_VALUES_BETWEEN = 1 << 16  # fewer are computed again in no time
STEADY_TEST_PERIOD = 16  # steps
SECOND_DECISION = 2  # its checkpoint gives the values that the first decision looks ahead to, with one sweep


class Induction:
    """With a `shift`, which is added to every value, only signs are kept. Those are immune to rounding."""

    def __init__(self, operator: HorizonOperator, shift: float | None = None) -> None:
        self.operator, self.shift = operator, shift
        self.spacing = _spacing(operator)
        self._checkpoints: dict[int, np.ndarray] = {}
        self._bookmark: dict[int, np.ndarray] = {}
        self._waypoints: dict[int, np.ndarray] = {}
        self._finished: Step | None = None
        self.largest = 0.0  # the largest size of a finite value so far

    def steps(self, singly_from: int | None = None, origin: int | None = None) -> Iterator[Step]:
        """Back to time 0, from the horizon or from a checkpoint's time, where the count of errors then starts.
        Times later than `singly_from` may be left out."""
        operator, signs = self.operator, self.shift is not None
        time = operator.horizon if origin is None else origin
        values, policy = operator.final_values(self.shift or 0.0), operator.first_policy()
        if time < operator.horizon:
            values[operator.place(time)] = self._saved_times[time]
        spare = values if operator.holds_every_time else values.copy()
        error, steady = 0.0, False
        largest = largest_finite(values[operator.place(time)])
        while True:
            step = Step(time, values, policy, error, steady)
            self.largest = max(self.largest, largest)
            self._keep(step)
            yield step
            if time == 0:
                return
            skipped = 0 if singly_from is None else time - singly_from
            next_checkpoint = (time - 1) // self.spacing * self.spacing
            most = min(skipped, time - next_checkpoint)
            if steady:
                length = max(skipped, 1)
                added = rounding_error(operator, length, largest)
            elif most > 1 and (stride := operator.stride(values, spare, policy, time, most, signs)):
                length, steady = stride.steps, stride.steady
                largest = max(largest, stride.largest)
                added = rounding_error(operator, length, largest)
            else:
                length, before = 1, largest
                largest, steady = self._sweep(values, spare, policy, time - 1)
                values, spare = spare, values
                added = 3 * operator.rounding * (largest + before)
            time -= length
            error = operator.discount**length * error + added

    def between(self, times: range) -> Iterator[Step]:
        """The steps at these times, from the last. The next call can go on from the earliest."""
        later = (time for time in self._saved_times if time >= times.stop)
        for step in self.steps(times[-1], min(later, default=None)):
            if step.time == times.start:
                self._bookmark = {step.time: self._saved(step)}
                yield step
                return
            if step.time in times:
                yield step

    def approach(self, time: int) -> None:
        """Saves the values just after a time, and at waypoints that halve the way there. So going through all times
        from the first takes a logarithm's worth of passes, and as many vectors."""
        self._waypoints = {later: values for later, values in self._waypoints.items() if later > time}
        origin = min((later for later in self._saved_times if later > time), default=self.operator.horizon)
        wanted = {time + ((origin - time) >> halvings) for halvings in range(1, (origin - time).bit_length())}
        for step in self.steps(None, origin) if wanted else ():
            if step.time in wanted:
                self._waypoints[step.time] = self._saved(step)
            if step.time == time + 1:
                return

    @property
    def _saved_times(self) -> dict[int, np.ndarray]:
        return self._checkpoints | self._bookmark | self._waypoints

    def finished(self) -> Step:
        """The step at time 0."""
        return self._finished or next(step for step in self.steps(0) if step.time == 0)

    def _sweep(self, values: np.ndarray, out: np.ndarray, policy: np.ndarray, time: int) -> tuple[float, bool]:
        """Returns the largest size of a finite new value, and whether the values are found to be steady."""
        operator, place = self.operator, self.operator.place(time)
        largest = operator.greedy_sweep(values, out, policy, time).largest
        if self.shift is not None:
            out[place] = np.sign(out[place])
        is_tested = operator.stationary and time % STEADY_TEST_PERIOD == 0
        return largest, is_tested and np.array_equal(out[place], values[place])

    def _keep(self, step: Step) -> None:
        is_due = step.time % self.spacing == 0 or step.time == SECOND_DECISION
        if self.operator.holds_every_time:
            self._finished = step if step.time == 0 else self._finished
        elif is_due and 0 < step.time < self.operator.horizon and step.time not in self._checkpoints:
            self._checkpoints[step.time] = self._saved(step)

    def _saved(self, step: Step) -> np.ndarray:
        return step.values[self.operator.place(step.time)].copy()


def rounding_error(operator: HorizonOperator, steps: int, largest: float) -> float:
    """What some steps add to the error, if no value is larger than `largest`."""
    weight = steps if operator.discount == 1 else min(steps, 1 / (1 - operator.discount))
    return weight * 6 * operator.rounding * largest


def _spacing(operator: HorizonOperator) -> int:
    """The steps between checkpoints. The square root of the horizon needs the least memory, for them and between."""
    if operator.holds_every_time:
        return operator.horizon + 1
    affordable = max(CHECKPOINT_VALUES // operator.states, FEWEST_CHECKPOINTS)
    count = min(math.isqrt(operator.horizon), MOST_CHECKPOINTS, affordable)
    return max(operator.horizon // (count + 1) + 1, LEAST_VALUES_BETWEEN // operator.states)
