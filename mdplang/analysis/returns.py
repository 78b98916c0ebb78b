"""Makes many runs at once, and finds each one's *return*: what it earns in all, by the objective's criterion.

Runs are made in blocks of a fixed size, each with its own stream of random numbers, so threads change nothing.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator

import numpy as np

from mdplang.analysis.estimates import Estimate, mean_of, share_of
from mdplang.analysis.samplers import Sampler
from mdplang.analysis.waits import KEPT, WAIT
from mdplang.arrays import Criterion
from mdplang.compiler.sampling import ENDED_HERE, GOAL_HERE, GOES_ON, STOPPED, Move
from mdplang.support import progress
from mdplang.support.native import in_parallel

RUNS_IN_A_BLOCK = 1 << 15
NEGLIGIBLE_WEIGHT = 1e-9  # of all that follows a step, after discounting
HOPE_CHECKED_EVERY = 16  # steps
DRIFT_CONFIDENCE = 0.999

CUT_OFF, HOPELESS = GOES_ON, GOAL_HERE + 1  # ways for a run to end, beside the outcomes of a move

Watch = Callable[[int, np.ndarray, np.ndarray, np.ndarray], None]
"""Is shown each step: its number, and the runs that made it, with their places and amounts."""


class Returns:
    """Each run's discounted sums: of the reward, and then of each measure."""

    def __init__(self, sampler: Sampler, runs: int, seed: int, limit: int) -> None:
        self.sampler, self.objective = sampler, sampler.objective
        self.runs, self.seed, self.limit = runs, seed, limit
        self.totals = np.zeros((1 + len(sampler.measures), runs))
        self.lengths = np.full(runs, limit, np.int64)
        self.endings = np.full(runs, CUT_OFF, np.uint8)
        self.largest = np.zeros((math.ceil(runs / RUNS_IN_A_BLOCK), len(self.totals)))  # amount, by block and channel
        self.blocks = range(len(self.largest))
        self.marked = {name: np.zeros(runs, bool) for name in sampler.evers}
        self.watch: Watch | None = None
        self._abandoned = threading.Event()

    def collect(self, threads: int) -> None:
        """Makes the runs. The first block runs alone, so that threads do not each fill the sampler's caches."""
        blocks = self.blocks
        for group in [blocks[:1], *(blocks[first : first + threads] for first in blocks[1::threads])]:
            in_parallel(self.collect_block, group)
        self.totals[0] *= self.objective.sign
        self.totals += 0.0  # drops the sign of -0
        if self.objective.criterion is Criterion.UNTIL:
            self.totals[0, self.missed] = self.objective.sign * self.objective.missed_goal

    @np.errstate(all="ignore")
    def collect_block(self, block: int) -> None:
        random, first = stream(self.seed, block), block * RUNS_IN_A_BLOCK
        runs = np.arange(first, min(first + RUNS_IN_A_BLOCK, self.runs))
        self._prepare(runs, random)
        places = self.sampler.start(len(runs), random)
        try:
            for step in range(self.limit + 1):
                if not len(runs) or self._abandoned.is_set():
                    return
                if step % 256 == 0:
                    progress.report(f"simulating: {first:,} of {self.runs:,} runs done, step {step:,}")
                runs, places = self._step(block, step, runs, places, random)
        except KeyboardInterrupt:
            self._abandoned.set()
            raise

    def _step(
        self, block: int, step: int, runs: np.ndarray, places: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Moves the runs that are going, and returns those that still are."""
        move = self.sampler.move(places, step, random)
        outcome = move.outcome
        if step == self.limit:  # no further decision is allowed, but a run that has come to an ending is not cut off
            ended = np.flatnonzero(outcome >= ENDED_HERE)
            runs, places, move = runs[ended], places[ended], Move(*(column[ended] for column in move))
            outcome = move.outcome
        elif step % HOPE_CHECKED_EVERY == 0 and (hopeless := self.sampler.hopeless(places)) is not None:
            outcome = np.where(hopeless & (outcome == GOES_ON), HOPELESS, outcome)
        if len(runs):
            self._earn(block, step, runs, move.amounts)
            for name, marked in self.marked.items():
                marked[_span(runs)] |= move.amounts[:, 1 + self.sampler.measures.index(name)] > 0
            if self.watch:
                self.watch(step, runs, places, move.amounts)
        if not outcome.any():
            return runs, move.keys
        over, going = np.flatnonzero(outcome), np.flatnonzero(outcome == GOES_ON)
        self.endings[runs[over]] = outcome[over]
        self.lengths[runs[over]] = step + (outcome[over] == STOPPED)
        return runs[going], move.keys.take(going, axis=0)

    def _prepare(self, runs: np.ndarray, random: np.random.Generator) -> None:
        """Called before a block of runs starts."""

    def _earn(self, block: int, step: int, runs: np.ndarray, amounts: np.ndarray) -> None:
        if weight := self.objective.discount**step:
            for channel, column in enumerate(amounts.T):
                self.totals[channel, _span(runs)] += weight * column
                self.largest[block, channel] = max(self.largest[block, channel], column.max(), -column.min())

    @property
    def missed(self) -> np.ndarray:
        """The runs that are over, and not at a goal."""
        return (self.endings != CUT_OFF) & (self.endings != GOAL_HERE)

    @property
    def cut_off(self) -> int:
        return int(np.count_nonzero(self.endings == CUT_OFF))

    def is_biased(self) -> bool:
        return self.cut_off > 0 and self.objective.discount**self.limit > NEGLIGIBLE_WEIGHT

    def estimates(self, confidence: float) -> list[Estimate]:
        discount, tails = self.objective.discount, np.zeros(len(self.totals))
        if self.cut_off and not self.is_biased():  # had the runs gone on at the greatest rate that was seen
            tails = np.nan_to_num(self.largest.max(axis=0)) * (discount**self.limit / (1 - discount))
        found = [mean_of(totals, confidence, tail) for totals, tail in zip(self.totals, tails.tolist(), strict=True)]
        if self.objective.criterion is Criterion.PROBABILITY:
            found[0] = share_of(int(np.count_nonzero(self.totals[0])), self.cut_off, self.runs, confidence)
        return found

    def chances(self, confidence: float) -> dict[str, Estimate]:
        """Of each `ever`. A run that was cut off before it held could still go either way."""
        is_open = self.endings == CUT_OFF
        return {
            name: share_of(int(marked.sum()), int((is_open & ~marked).sum()), self.runs, confidence)
            for name, marked in self.marked.items()
        }

    def notes(self, biased: bool) -> Iterator[str]:
        criterion = self.objective.criterion
        cut = f"{self.cut_off:,} of {self.runs:,} runs were cut off at {self.limit:,} step{'s' * (self.limit != 1)}"
        if biased and criterion is Criterion.PROBABILITY:
            yield f"{cut}. The mean counts them as misses, and the interval allows for either. Raise --steps."
        elif biased:
            yield f"{cut}, so the mean and its interval are of those steps only, and not of the value. Raise --steps."
        elif self.cut_off:
            yield f"{cut}, where the discount leaves a weight of {self.objective.discount**self.limit:.0e}."
        if criterion is Criterion.UNTIL and (missed := int(self.missed.sum())):
            yield f"{missed:,} of {self.runs:,} runs ended without reaching the goal, and that has an infinite cost."
        if criterion is not Criterion.PROBABILITY and self.runs > 1 and self.totals[0].min() == self.totals[0].max():
            yield "Every run had the same result. The interval cannot allow for events too rare to have happened."


class AverageReturns(Returns):
    """Each run's means over a window of its steps, which begins after a warm-up of a tenth to a fifth of them.

    Each run draws its own beginning, or else a periodic model would put the same error into all of them.
    """

    def __init__(self, sampler: Sampler, runs: int, seed: int, limit: int) -> None:
        super().__init__(sampler, runs, seed, limit)
        self.warm_up = limit // 10
        self.window = limit - 2 * self.warm_up
        self.begins = np.zeros(runs, np.int64)
        self.drift = np.zeros(runs)  # what the window's second half earns beyond its first

    def collect(self, threads: int) -> None:
        super().collect(threads)
        self.totals /= self.window
        over = self.endings != CUT_OFF  # such a run earns 0 per step for ever
        self.totals[over & np.isfinite(self.totals)] = 0.0
        self.drift[over] = 0.0

    def _prepare(self, runs: np.ndarray, random: np.random.Generator) -> None:
        self.begins[runs] = self.warm_up + random.integers(max(self.warm_up, 1), size=len(runs))

    def _earn(self, block: int, step: int, runs: np.ndarray, amounts: np.ndarray) -> None:
        span, half = _span(runs), self.window // 2
        position = step - self.begins[span]
        if not 2 * self.warm_up <= step < self.warm_up + self.window:
            inside = (position >= 0) & (position < self.window)
            amounts = np.where(inside[:, None] | np.isinf(amounts), amounts, 0.0)
        self.totals[:, span] += amounts.T
        is_early, is_late = position < half, position >= self.window - half
        self.drift[span] += amounts[:, 0] * np.subtract(is_late, is_early, dtype=float)

    def is_biased(self) -> bool:
        drift = mean_of(self.drift / self.window, DRIFT_CONFIDENCE)
        rounding = 1e-9 * float(np.abs(self.totals[0]).max())
        return drift.lower > rounding or drift.upper < -rounding

    def estimates(self, confidence: float) -> list[Estimate]:
        return [mean_of(totals, confidence) for totals in self.totals]

    def notes(self, biased: bool) -> Iterator[str]:
        if self.cut_off:
            yield (
                f"{self.cut_off:,} of {self.runs:,} runs were cut off at {self.limit:,} steps. Each is averaged over "
                f"{self.window:,} steps, after a warm-up of at least {self.warm_up:,}."
            )
        if biased:
            yield "The early and late steps differ, so the runs have not settled and the mean is off. Raise --steps."


class ClockedReturns(Returns):
    """Each run has a discount of its own, and ends when that leaves it a negligible weight."""

    def __init__(self, sampler: Sampler, runs: int, seed: int, limit: int) -> None:
        super().__init__(sampler, runs, seed, limit)
        self.weights = np.ones(runs)

    def _step(
        self, block: int, step: int, runs: np.ndarray, places: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        runs, places = super()._step(block, step, runs, places, random)
        if not (faded := self.weights[runs] < NEGLIGIBLE_WEIGHT).any():
            return runs, places
        self.endings[runs[faded]], self.lengths[runs[faded]] = STOPPED, step + 1
        return runs[~faded], places[~faded]

    def _earn(self, block: int, step: int, runs: np.ndarray, amounts: np.ndarray) -> None:
        span = _span(runs)
        self.totals[:, span] += self.weights[span] * amounts.T[:WAIT]
        self.weights[span] *= amounts[:, KEPT]


class ClockedAverageReturns(AverageReturns):
    """What the window earns, over the time that it takes. A ratio is biased, and its halves tell by how much."""

    def __init__(self, sampler: Sampler, runs: int, seed: int, limit: int) -> None:
        super().__init__(sampler, runs, seed, limit)
        self.halves = np.zeros((2, len(self.totals) + 1, runs))  # the amounts, and then the time

    @np.errstate(all="ignore")
    def collect(self, threads: int) -> None:
        Returns.collect(self, threads)  # `totals` has only what is infinite, and the rates of an endless wait
        self.halves[:, 0] *= self.objective.sign
        early, late, whole = (sums[:-1] / sums[-1] for sums in (*self.halves, self.halves.sum(axis=0)))
        corrected, going = 2 * whole - (early + late) / 2, self.endings == CUT_OFF
        self.totals[:, going] += np.where(np.isfinite(corrected), corrected, whole)[:, going]
        self.drift = np.where(going, np.nan_to_num(late[0] - early[0]) * self.window / 2, 0.0)

    def _earn(self, block: int, step: int, runs: np.ndarray, amounts: np.ndarray) -> None:
        span, columns = _span(runs), amounts.T[:KEPT]
        if (lasting := np.isinf(columns)).any():
            self.totals[:, span] += np.where(lasting[:-1] | lasting[-1], columns[:-1], 0.0)
            columns = np.where(lasting, 0.0, columns)
        half = 2 * (step - self.begins[span]) // self.window
        for number, sums in enumerate(self.halves):
            if (inside := half == number).any():
                sums[:, span] += columns * inside


def returns_of(sampler: Sampler, runs: int, seed: int, limit: int) -> Returns:
    if sampler.objective.criterion is Criterion.AVERAGE:
        return (ClockedAverageReturns if sampler.draws_waits else AverageReturns)(sampler, runs, seed, limit)
    return (ClockedReturns if sampler.draws_waits else Returns)(sampler, runs, seed, limit)


def _span(runs: np.ndarray) -> np.ndarray | slice:
    """Ascending numbers as an index; a slice is quicker, where one will do."""
    return slice(runs[0], runs[-1] + 1) if runs[-1] - runs[0] == len(runs) - 1 else runs


def stream(seed: int, block: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(int(seed), spawn_key=(block,))))
