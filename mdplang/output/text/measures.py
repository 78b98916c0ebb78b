"""A policy's measures, and the states where it spends its time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.measures import Measure
from mdplang.arrays import Criterion, Objective
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import bounded_data, plain
from mdplang.output.text.numbers import counted
from mdplang.output.text.solution import value_text
from mdplang.output.text.spelling import Spelling
from mdplang.solvers import Shares

SHARES_SHOWN = 10
SHARES_IN_DATA = 10_000
USELESS = 0.5  # shares whose errors may sum to this much are not given
NO_LONG_RUN = "The long-run shares are left out: they are not found where the discount differs from step to step."
NO_SHARES = "The long-run shares are left out: the chain mixes too slowly for them to be proven."


def measures_title(objective: Objective) -> str:
    if objective.criterion is Criterion.AVERAGE:
        return "Measures, as long-run averages" + f" {objective.pace}" * bool(objective.waits)
    return f"Measures, as expected {'discounted ' * objective.is_discounted}sums over the run"


def measures_blocks(
    answer: Answer, measures: Mapping[str, Measure], shares: Shares | None, rows: int | None = None
) -> list[Block]:
    blocks: list[Block] = []
    if measures:
        pairs = [(name, value_text(measure.answer)) for name, measure in measures.items()]
        blocks.append(Facts(pairs, measures_title(answer.compiled.objective)))
    if shares is not None:
        blocks.append(_shares_table(answer, shares, rows or SHARES_SHOWN) if shares.error < USELESS else NO_SHARES)
    return blocks


def measures_data(answer: Answer, measures: Mapping[str, Measure], shares: Shares | None) -> dict[str, Any]:
    listed = None
    if shares is not None and shares.error < USELESS:
        values = answer.compiled.states.values
        busiest = _most_visited(shares.values, SHARES_IN_DATA)
        listed = [{"state": values(state), "share": shares.values[state]} for state in busiest]
    return plain({"measures": by_name(measures), "shares": listed, "shares_error": shares.error if shares else None})


def by_name(measures: Mapping[str, Measure]) -> dict[str, Any]:
    return {name: bounded_data((each.value, each.lower, each.upper)) for name, each in measures.items()}


def _most_visited(shares: np.ndarray, count: int) -> list[int]:
    visited = np.flatnonzero(shares)
    return visited[np.argsort(-shares[visited].astype(np.float32), kind="stable")[:count]].tolist()


def _shares_table(answer: Answer, found: Shares, count: int) -> Table:
    shares, error = found
    states, start = _most_visited(shares, count), answer.compiled.start
    spelling, values = Spelling(answer.compiled), answer.compiled.states.values
    rows = [[spelling.state(values(state)), _percent(shares[state])] for state in states]
    if others := int(np.count_nonzero(shares)) - len(states):
        rows.append([counted(others, "other"), _percent(np.delete(shares, states).sum())])
    if (ended := 1 - shares.sum()) > 1e-9:
        rows.append(["the run has ended", _percent(ended)])
    note = f"Their errors sum to at most {110 * error:.2g}%."  # a tenth is added, so that rounding cannot lower it
    if start.probability is None and answer.start is None:
        note += " The starts are taken as equally likely."
    return Table(["state", "share"], rows, "Long-run share of time", note, "<")


def _percent(share: float) -> str:
    return f"{100 * share:.3f}%" if share >= 1e-5 else "< 0.001%"
