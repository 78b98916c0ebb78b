"""The few rules that a report shows for a policy that is too intricate to show whole."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.distributions import at_start
from mdplang.analysis.trees.search import QUICK, Search, suitable
from mdplang.output.text.blocks import Block
from mdplang.output.text.trees import outline_blocks
from mdplang.pipeline.base import BaseModel
from mdplang.solvers.budget import time_limit
from mdplang.support.diagnostics import Error

LEAVES = 8
SMALL = 100_000  # rows of a solution. Its outline never looks at the clock, and so is the same each time
LONGEST_HORIZON = 200
MOST_ITERATIONS = 1000
SHARE = 0.2  # of a large solve's time
SETUP, FOR_A_ROW = 0.5, 5e-7  # about the seconds that an outline takes, besides the solver's iterations
MOST_LOST = 0.25  # of a typical value. Rules that lose more are no picture of the policy


def outline(model: BaseModel, optimum: Answer, seconds: float) -> list[Block]:
    """Nothing, if good rules cannot be had cheaply. The solve took `seconds`."""
    is_small = optimum.row_count <= SMALL
    allowed = math.inf if is_small else SHARE * seconds
    if optimum.policy_name or optimum.result.shortfall or optimum.result.bias_is_costly:
        return []
    if len(optimum.steps) > (LONGEST_HORIZON if is_small else 1) or SETUP + FOR_A_ROW * optimum.row_count > allowed:
        return []
    settings = replace(optimum.settings, method="auto", trace=False, max_iterations=MOST_ITERATIONS)
    with suppress(Error), time_limit(allowed):
        search = Search(suitable(model.program), optimum, QUICK, settings)
        for _ in range(2):  # the first tree may have no action in a state that the sample lacked
            search.fit(LEAVES)
            if rules := search.certified(LEAVES):
                return outline_blocks(rules, optimum) if rules.loss[2] <= MOST_LOST * _typical_value(optimum) else []
    return []


def _typical_value(optimum: Answer) -> float:
    """The value at the start may be near 0 by chance, as a fair game's is."""
    sizes = np.abs(optimum.result.values[:SMALL])
    return max(abs(at_start(optimum)[0]), float(sizes[np.isfinite(sizes)].mean()))
