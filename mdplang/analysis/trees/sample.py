"""The states that a tree is fitted to, with the value that each action loses there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdplang import solvers
from mdplang.analysis.answer import Answer
from mdplang.analysis.qvalues import nearby
from mdplang.analysis.trees.visits import Visits, thinned
from mdplang.arrays.runs import bounds_of, runs

CHOICES_FOR_A_ROW = 100  # where states have more, fewer are taken
UNVISITED = 1e-3  # the weight, in all, of the states that are taken whether or not a run goes there
TIE = 1e-4  # of a typical loss
RUIN = 100.0  # times the largest finite loss


class Sample:
    """Each *row* is a state at a step, where the run goes on."""

    def __init__(self, optimum: Answer, visits: Visits, most: int, required: Sequence[Visits] = ()) -> None:
        compiled, random = optimum.compiled, np.random.default_rng(0)
        visits = visits.take(~compiled.ends(visits.states, visits.steps))
        choices = compiled.choice_counts(visits.states, visits.steps).sum() / max(len(visits.states), 1)
        most = max(int(most * CHOICES_FOR_A_ROW / max(choices, CHOICES_FOR_A_ROW)), 10)
        kept, weights = thinned(visits.weights, most, random)
        visited = visits.take(kept)._replace(weights=weights).scaled(1.0)
        rows = Visits.added([visited, _anywhere(optimum, most // 2, random).scaled(UNVISITED), *required])
        self.optimum, self.rows = optimum, rows.take(~compiled.ends(rows.states, rows.steps))
        if not len(self):
            return
        steps = np.split(np.arange(len(self)), np.flatnonzero(np.diff(self.rows.steps)) + 1)
        parts = [_options(optimum, self.rows.states[part], int(self.rows.steps[part[0]])) for part in steps]
        options = _Options(*map(np.concatenate, zip(*parts, strict=True)))
        owners = np.repeat(np.arange(len(self)), options.counts)
        self.offered, self.best = options.labels, options.chosen
        """The label numbers of all the rows' choices, and of each row's optimal one."""
        keys = self._keys(owners, options.labels)
        order = np.argsort(keys)
        self._sorted, self._lost = keys[order], (self.rows.weights[owners] * _lost(options, owners))[order]

    def __len__(self) -> int:
        return len(self.rows.states)

    def losses(self, labels: np.ndarray) -> np.ndarray:
        """What each row loses, with its weight, by the action with a label. Infinite where that is not available."""
        keys = self._keys(np.arange(len(self)), labels)
        found = np.searchsorted(self._sorted, keys).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[found] == keys, self._lost[found], np.inf)

    @staticmethod
    def _keys(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (rows << 33) + labels


def _anywhere(optimum: Answer, most: int, random: np.random.Generator) -> Visits:
    """Every row of the solution, or some at random."""
    compiled, steps = optimum.compiled, optimum.steps
    if optimum.row_count <= 2 * most:
        states, each = compiled.listed(steps)
    else:
        states, each = random.integers(len(compiled.states), size=most), random.integers(len(steps), size=most)
        exist = compiled.exist(states, each)
        states, each = states[exist], each[exist]
    return Visits(states, each, np.ones(len(states)))


class _Options(NamedTuple):
    counts: np.ndarray  # for each state
    chosen: np.ndarray  # the label of the optimal policy, likewise
    labels: np.ndarray  # for each choice, as are the rest
    worth: np.ndarray  # Q-values, signed so that more is better
    is_best: np.ndarray


def _options(optimum: Answer, states: np.ndarray, step: int) -> _Options:
    compiled = optimum.compiled
    near, result = nearby(compiled, optimum.result, states, step)
    values, is_best = solvers.choices(near.process, compiled.objective, result, near.nodes, step)
    choices, counts = runs(near.process.graph.first_row, near.nodes)
    chosen = compiled.labels_of(states, optimum.at(states, step).choice, step)
    return _Options(counts, chosen, near.label[choices], compiled.objective.sign * values, is_best)


@np.errstate(invalid="ignore")
def _lost(options: _Options, owners: np.ndarray) -> np.ndarray:
    """How far each choice falls short of its state's best: its advantage, negated."""
    best = np.fmax.reduceat(np.where(options.is_best, options.worth, -np.inf), bounds_of(options.counts)[:-1])
    lost = np.where(options.is_best, 0.0, best[owners] - options.worth)
    finite = lost[np.isfinite(lost) & (lost > 0)]
    typical, largest = (finite.mean(), finite.max()) if len(finite) else (1.0, 1.0)
    lost[(lost < 0) | (lost == np.inf)] = RUIN * largest  # a better bias that is not best gives up gain
    # Actions that tie may go round in a circle, and never reach the goal. The optimal policy's do not.
    return np.nan_to_num(lost) + TIE * typical * (options.labels != options.chosen[owners])
