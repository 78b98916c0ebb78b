"""Draws the waits of a simulated step, for a program whose steps take time or whose discount varies.

The machine code runs the unreduced program, whose tracks say how long a step may last, and when its amounts are earned.
"""

from __future__ import annotations

import numpy as np

from mdplang.arrays import OWN_REWARD, Criterion
from mdplang.compiler.sampling import GOES_ON, STOPPED, Move
from mdplang.ir.program import Program
from mdplang.ir.waiting import AFTERWARDS, CLOCK_TRACKS, PER_TIME

WAIT, KEPT = -2, -1
"""The columns after a move's measures: how long it lasted, and the discount over that time."""


@np.errstate(all="ignore")
def waited(move: Move, tracks: list[str], program: Program, random: np.random.Generator) -> Move:
    """The move with each amount discounted to its beginning. Of an endless wait, an average gets the rates."""
    objective, count = program.objective, len(move.outcome)
    columns = dict(zip(tracks, move.amounts.T[1:], strict=True))

    def column(name: str) -> np.ndarray:
        return columns[name] if name in columns else np.zeros(count)

    races, rate, wait, discount = map(column, CLOCK_TRACKS)
    kept = discount if objective.discounting else np.ones(count)
    accrual = wait
    if objective.waits:
        interest = -np.log(kept)
        wait = np.where(races > 0, random.standard_exponential(count) / rate, wait)
        accrual = np.where(interest > 0, -np.expm1(-_times(interest, wait)) / interest, wait)
        kept = kept**wait

    def earned(name: str, early: np.ndarray, sign: float = 1.0) -> np.ndarray:
        accruing = sign * column(name + PER_TIME)
        total = early + _times(accruing, accrual) + _times(sign * column(name + AFTERWARDS), kept)
        return np.where(np.isinf(wait), accruing, total) if objective.criterion is Criterion.AVERAGE else total

    measures = {name: earned(name, column(name)) for name in program.tracks}
    reward = move.amounts[:, 0]
    if objective.track:
        reward = objective.sign * measures[objective.track]
    elif objective.criterion is not Criterion.PROBABILITY:
        reward = earned(OWN_REWARD, reward, objective.reward_sign)
    outcome = np.where((move.outcome == GOES_ON) & (kept == 0), np.uint8(STOPPED), move.outcome)
    return Move(move.keys, np.column_stack([reward, *measures.values(), wait, kept]), outcome)


def _times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where((a == 0) | (b == 0), 0.0, a * b)
