"""The few rules that a report shows for a policy that is too intricate to show whole."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.trees.search import QUICK, Search, suitable
from mdplang.output.text.blocks import Block
from mdplang.output.text.trees import outline_blocks
from mdplang.pipeline.base import BaseModel
from mdplang.support.diagnostics import Error

LEAVES = 8
SMALL = 100_000  # rows of a solution whose outline costs little, whatever the solve did
MANY_CHOICES = 16  # in a state; evaluating one policy is then a small share of a solve
LONGEST_HORIZON = 200
MOST_ITERATIONS = 1000


def outline(model: BaseModel, optimum: Answer) -> list[Block]:
    """Rules for a report, from one quick fit and one evaluation. Nothing, if they cannot be had cheaply."""
    with suppress(Error):
        program = suitable(model.program)
        if optimum.policy_name is None and not optimum.result.shortfall and _is_cheap(optimum):
            settings = replace(optimum.settings, method="auto", trace=False, max_iterations=MOST_ITERATIONS)
            search = Search(program, optimum, QUICK, settings)
            search.fit(LEAVES)
            if (rules := search.certified(LEAVES)) and math.isfinite(rules.loss[2]):
                return outline_blocks(rules, optimum)
    return []


def _is_cheap(optimum: Answer) -> bool:
    """Judged by counts and not by the clock, so that a report is the same each time."""
    if optimum.result.bias_is_costly or len(optimum.steps) > LONGEST_HORIZON:
        return False
    if optimum.row_count <= SMALL:
        return True
    compiled = optimum.compiled
    if compiled.objective.horizon is not None:
        return False
    return compiled.choice_counts(np.arange(0, optimum.row_count, optimum.row_count // 100)).mean() >= MANY_CHOICES
