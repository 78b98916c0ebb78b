"""The slice of a solution that a picture shows: up to two variables are its axes, and the others are fixed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mdplang.analysis.answer import Answer, Rows
from mdplang.arrays import ENDED
from mdplang.arrays.policy import Lotteries
from mdplang.output.pictures.axis import Axis
from mdplang.output.pictures.request import MOST_CURVES, Request
from mdplang.output.text.selection import MOST_ROWS, Selection
from mdplang.support.diagnostics import UsageError

MOST_TIMES = 1_000
FEWEST_TIMES = 4
SAMPLE = 20_000  # rows from which the axes are chosen
ENOUGH_LEVELS = 8  # a variable with more values makes no better an axis
FEW_LEVELS = 4  # up to this many values of the second axis are drawn as a curve each
USUAL_CURVES = 5  # that are picked, if there are too many to draw them all
SMALLEST_SLICE = 16  # a smaller one says less than a ranking of all the states
FEWEST_FOR_NOISE = 200  # states; fewer can be told apart however they lie
MAPS = (("x", "y"), ("col", "row"), ("column", "row"))
MOST_FIXED_NAMED = 12
MOST_LOTTERIES = 6  # each has its own colour; of a policy with more, the likeliest actions are drawn


class Slice:
    """The rows of a solution that agree with what the user fixed. `notes` says if only some times are among them."""

    def __init__(self, answer: Answer, fixed: Mapping[int, int], times: Sequence[int] = ()) -> None:
        self.answer, self.fixed, self.notes = answer, dict(fixed), list[str]()
        self.selection = self._selection(times)

    @property
    def captions(self) -> list[str]:
        return [f"Shown where {_describe(self.selection, self.fixed)}."] * bool(self.fixed) + self.notes

    def _selection(self, times: Sequence[int]) -> Selection:
        answer, horizon = self.answer, self.answer.compiled.objective.horizon
        time = len(answer.variables) - 1
        steps = answer.steps
        if horizon is not None and (times := [self.fixed[time]] if time in self.fixed else sorted(times)):
            parts = self._at_steps([each - answer.compiled.first_time for each in times])
        elif answer.is_within(MOST_TIMES, MOST_ROWS):
            parts = [_where(answer, answer.rows(steps), self.fixed)]
        else:
            most = min(max(MOST_ROWS // len(answer.compiled.states), FEWEST_TIMES), MOST_TIMES)
            shown = steps[:: math.ceil(len(steps) / most)]
            if len(shown) < len(steps):
                self.notes.append(f"{len(shown):,} of the {len(steps):,} times are shown, evenly spaced.")
            parts = self._at_steps(shown)
        if not any(len(part.states) for part in parts):
            where = _describe(Selection(answer), self.fixed) or "those times"
            raise UsageError(f"no state with {where} is reached", hint="fix fewer variables, or start there with --at")
        return Selection(answer, parts)

    def _at_steps(self, steps: Sequence[int]) -> list[Rows]:
        """Computed from the last step back, so that one pass gives them all."""
        backward = (self.answer.rows(range(step, step + 1), keep=False) for step in reversed(steps))
        return [_where(self.answer, rows, self.fixed) for rows in backward][::-1]


class View(Slice):
    """`axes` is empty where no slice would say much: then `rows` are all that the user did not exclude."""

    def __init__(self, answer: Answer, request: Request) -> None:
        self.has_likeliest = answer.is_random and len(answer.lotteries) > MOST_LOTTERIES
        if self.has_likeliest:
            policy = replace(answer.policy, lotteries=Lotteries())
            answer = replace(answer, result=replace(answer.result, policy=policy))
        second, codes = request.curves or (None, ())
        super().__init__(answer, request.fixed, codes if second == len(answer.variables) - 1 else ())
        self.has_curves = second is not None
        if second is not None:
            request = replace(request, axes=[*(request.axes or self._axis_beside(second)), second])
        selection = self.selection
        chosen = list(request.axes) or _best_axes(selection)
        deciding = self._fix_all_but(chosen)
        hides_most = len(deciding.states) < min(SMALLEST_SLICE, len(selection.deciding.states) / FEW_LEVELS)
        if not request.axes and (hides_most or not chosen):
            chosen, self.fixed = [], dict(request.fixed)
        self.rows = _where(
            answer, selection.rows, {n: code for n, code in self.fixed.items() if n not in request.fixed}
        )
        if second is not None:
            self._keep_curves(second, codes)
        self.axes = [Axis(selection, position, self.rows) for position in chosen]
        if len(chosen) == 2 and not request.axes and self._lies_sideways():
            self.axes.reverse()
        if len(chosen) == 1 and not request.axes and self._is_noise():
            self.axes = []
        if len(selection.variables) - 1 in (*self.fixed, second):  # then the other times looked at are of no interest
            self.notes.clear()

    @property
    def request(self) -> Request:
        """Asks for the same view of another solution."""
        return Request([axis.position for axis in self.axes], self.fixed)

    def _axis_beside(self, second: int) -> list[int]:
        if not (others := [position for position in _best_axes(self.selection) if position != second]):
            raise UsageError(f"curves need a variable that varies besides `{self.selection.variables[second].title}`")
        return others[:1]

    def _keep_curves(self, position: int, codes: Sequence[int]) -> None:
        """Keeps the rows with these codes; or, if none are given, with a few that are evenly spaced."""
        present = self.selection.levels(position, self.rows)[0]
        if absent := [code for code in codes if code not in present]:
            where = _describe(self.selection, {**self.fixed, position: absent[0]})
            raise UsageError(f"no state with {where} is reached", hint="fix other values, or add --all-states")
        if not codes and self.selection.is_time(position) and (self.rows.labels != ENDED).any():  # not the horizon
            present = self.selection.levels(position, self.rows.take(self.rows.labels != ENDED))[0]
        if not codes and len(present) > MOST_CURVES:
            present = present[np.linspace(0, len(present) - 1, USUAL_CURVES).round().astype(int)]
        self.rows = self.rows.take(np.isin(self.answer.codes(self.rows, position), codes or present))

    def _fix_all_but(self, axes: Sequence[int]) -> Rows:
        """Fixes each other variable at a typical value, and returns the deciding rows that are left."""
        selection, varying = self.selection, set(self.selection.varying)
        rows = selection.deciding if len(selection.deciding.states) else selection.rows
        for position in range(len(selection.variables)):
            if position in axes or position in self.fixed:
                continue
            if position in varying:
                self.fixed[position] = self._typical_code(position, rows)
                rows = _where(self.answer, rows, {position: self.fixed[position]})
            else:  # one row tells its only value
                self.fixed[position] = self._typical_code(position, rows.take(slice(1)))
        return rows

    def _typical_code(self, position: int, rows: Rows) -> int:
        """The code at which to fix a variable that is not an axis.

        It prefers codes that many rows have, with more than one action among those rows. Of such codes it takes the
        start's, or else the middle one, or for the time the earliest.
        """
        codes, places = self.selection.levels(position, rows)
        counts, one_label = np.bincount(places), np.empty(len(codes), rows.labels.dtype)
        one_label[places] = rows.labels
        suits = 2 * counts >= counts.max()
        is_mixed = np.bincount(places, rows.labels != one_label[places]) > 0
        suits = suits & is_mixed if np.any(suits & is_mixed) else suits
        if (start := self.answer.start) is not None:
            at_start = self.answer.codes(Rows(np.array([start]), np.zeros(1, int), *rows[2:]), position)[0]
            if at_start in codes[suits]:
                return int(at_start)
        nearly_fullest = codes[suits & (counts >= 0.9 * counts[suits].max())]
        return int(nearly_fullest[0 if self.selection.is_time(position) else len(nearly_fullest) // 2])

    def _is_noise(self) -> bool:
        """Whether neighbours along the one axis are unrelated, as states that are only numbered may be."""
        (axis,), count = self.axes, len(self.rows.states)
        if count < FEWEST_FOR_NOISE:
            return False
        values = np.full(len(axis), np.nan)
        values[axis.places] = self.rows.values
        values = values[np.isfinite(values)]
        return len(values) > 1 and bool(np.abs(np.diff(values)).mean() > 0.5 * values.std() > self.answer.largest_error)

    def _lies_sideways(self) -> bool:
        """Time, `x` and columns run across, and so does the longer axis if the other has few values."""
        first, second = self.axes
        if (first.title, second.title) in MAPS:
            return False
        if (second.title, first.title) in MAPS or self.selection.is_time(second.position):
            return True
        return len(second) > len(first) and (len(first) <= FEW_LEVELS or not first.is_numeric)


def _best_axes(selection: Selection) -> list[int]:
    """The two variables to draw: those named as on a map, such as `x` and `y`, or else those with most values.

    A tie goes to the variable that best predicts the action and the value.
    """
    if len(selection.varying) <= 2:
        return selection.varying
    for names in MAPS:
        if (
            len(named := [position for position in selection.varying if selection.variables[position].title in names])
            == 2
        ):
            return named
    count = len(selection.deciding.states)
    rows = selection.deciding.take(np.random.default_rng(0).choice(count, min(count, SAMPLE), replace=False))
    actions = np.unique(rows.labels, return_inverse=True)[1]
    ranks = np.unique(rows.values, return_inverse=True)[1].astype(float)

    def merit(position: int) -> tuple[int, bool, float]:
        codes, places = selection.levels(position, rows)
        groups = places * min(len(codes), 4 * ENOUGH_LEVELS) // len(codes)
        sizes = np.maximum(np.bincount(groups), 1)
        pairs, counts = np.unique(actions * len(sizes) + groups, return_counts=True)
        agreement = (counts**2 / sizes[pairs % len(sizes)]).sum() / len(groups)  # of two rows in one group
        explained = (np.bincount(groups, ranks - ranks.mean()) ** 2 / sizes).sum() / max(ranks.var() * len(ranks), 1)
        return min(len(codes), ENOUGH_LEVELS), not selection.is_time(position), round(agreement + 0.1 * explained, 3)

    return sorted(sorted(selection.varying, key=merit, reverse=True)[:2])


def _where(answer: Answer, rows: Rows, fixed: Mapping[int, int]) -> Rows:
    for position, code in fixed.items():
        rows = rows.take(answer.codes(rows, position) == code)
    return rows


def _describe(selection: Selection, fixed: Mapping[int, int]) -> str:
    named = [f"{selection.variables[n].title}={selection.word(n, code)}" for n, code in sorted(fixed.items())]
    more = len(named) - MOST_FIXED_NAMED
    return ", ".join(named[:MOST_FIXED_NAMED]) + (f", with {more:,} more fixed" if more > 0 else "")
