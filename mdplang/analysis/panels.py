"""A simulation in full: a row for each run and step.

Nothing is kept while simulating. A seed fixes the runs, so they are made again when their rows are wanted.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdplang.analysis.returns import RUNS_IN_A_BLOCK, returns_of
from mdplang.analysis.samplers import Sampler
from mdplang.analysis.simulation import Simulation
from mdplang.arrays import Label, StateSpace
from mdplang.arrays.keys import numbered
from mdplang.arrays.runs import bounds_of
from mdplang.support.native import require_memory


class Panel(NamedTuple):
    """Some whole runs, one after another. A run that comes to an ending has a last row there, with no action."""

    runs: np.ndarray
    steps: np.ndarray
    states: StateSpace
    actions: np.ndarray  # positions in `labels`
    labels: list[Label]
    amounts: np.ndarray  # the reward in the objective's unit, not discounted; then each measure


def require_room(simulation: Simulation, columns: int, at_once: bool) -> None:
    """Refuses a panel that would not fit: all of it `at_once`, or else its largest block of runs."""
    rows = np.add.reduceat(simulation.lengths + 1, np.arange(0, simulation.runs, RUNS_IN_A_BLOCK))
    count = int(rows.sum() if at_once else rows.max())
    require_memory(24 * columns * count, f"a panel of {count:,} rows", "lower the number of runs, or of steps")


def panels(simulation: Simulation, sampler: Sampler) -> Iterator[Panel]:
    """The simulation's runs, a block at a time. The sampler must have the same model and policy."""
    returns = returns_of(sampler, simulation.runs, simulation.seed, simulation.step_limit)
    seen: list[tuple[np.ndarray, ...]] = []

    def watch(step: int, runs: np.ndarray, places: np.ndarray, amounts: np.ndarray) -> None:
        if step < simulation.step_limit:
            actions = sampler.last_actions()
        else:  # only the runs that have come to an ending are left
            actions = np.zeros((len(runs), seen[-1][3].shape[1] if seen else 1), np.int64)
        seen.append((runs, np.full(len(runs), step), sampler.keys(places), actions, amounts))

    returns.watch = watch
    for block in returns.blocks:
        returns.collect_block(block)
        columns = [np.concatenate(parts) for parts in zip(*seen, strict=True)]
        seen.clear()
        yield _by_run(sampler, *columns)


def _by_run(
    sampler: Sampler, runs: np.ndarray, steps: np.ndarray, keys: np.ndarray, actions: np.ndarray, amounts: np.ndarray
) -> Panel:
    """From rows that are in order of time."""
    within = runs - runs.min()
    order = np.empty(len(runs), np.int64)
    order[bounds_of(np.bincount(within))[within] + steps] = np.arange(len(runs))
    distinct, numbers = numbered(actions[order], 64 * actions.shape[1])
    amounts = amounts[order]
    amounts[:, 0] *= sampler.objective.sign
    states = StateSpace(sampler.variables, keys[order])
    return Panel(runs[order], steps[order], states, numbers, list(map(sampler.label, distinct)), amounts + 0.0)
