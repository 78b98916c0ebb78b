"""`--measures`, which `solve` and `evaluate` share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from mdplang.cli.console import Reply
from mdplang.support.diagnostics import Error

if TYPE_CHECKING:
    from mdplang.api.solution import Solution

MOST_STATES_UNASKED = 100_000  # in a larger model the shares can cost more than the value


def add_measures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--measures",
        "--no-measures",
        action="store_true",
        default=None,
        help="also give each `track`, and the long-run share of time in each state (the default for `evaluate`)",
    )


def wants_measures(options: argparse.Namespace) -> bool:
    return "policy" in options if options.measures is None else options.measures


def with_measures(reply: Reply, options: argparse.Namespace, solution: Solution) -> Reply:
    """A measure that has no value is reported after the rest."""
    if reply.error or not wants_measures(options):
        return reply
    from mdplang.analysis.measures import shares_of
    from mdplang.output.text.measures import NO_LONG_RUN, measures_blocks, measures_data
    from mdplang.output.text.text import as_text

    try:
        measures = solution.measures()
    except Error as error:
        return reply._replace(error=error)
    answer, objective = solution.answer, solution.answer.compiled.objective
    wants_shares = options.measures or answer.compiled.node_count <= MOST_STATES_UNASKED

    def text() -> str:
        shares = shares_of(answer) if wants_shares and options.rows != 0 else None
        blocks = measures_blocks(answer, measures, shares, options.rows)
        if objective.discounting and objective.horizon is None and wants_shares and options.rows != 0:
            blocks.append(NO_LONG_RUN)
        if options.measures and not blocks and options.rows != 0:
            blocks = ["There is nothing to measure: the model has no `track`, and its runs have no long run."]
        return f"{reply.text()}\n\n{as_text(blocks)}".rstrip()

    def data() -> dict[str, Any]:
        return reply.data() | measures_data(answer, measures, shares_of(answer) if wants_shares else None)

    return Reply(text, data)
