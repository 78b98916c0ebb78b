"""`--means`, which `solve` and `evaluate` share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from mdplang.cli.console import Reply
from mdplang.cli.options import count
from mdplang.support.diagnostics import Error

if TYPE_CHECKING:
    from mdplang.api.solution import Solution


def add_means(parser: argparse.ArgumentParser) -> None:
    text = "give each track's mean at each time up to this one, and in the long run"
    parser.add_argument("--means", type=count, metavar="TIME", help=text)


def with_means(reply: Reply, options: argparse.Namespace, solution: Solution) -> Reply:
    """What goes wrong with the means is reported after the rest."""
    if reply.error or options.means is None:
        return reply
    from mdplang.output.text.means import Means, means_blocks, means_data
    from mdplang.output.text.text import as_text

    compiled = solution.answer.compiled
    try:
        by_time = solution.means_by_time(options.means)
        means = Means(
            compiled.first_time, by_time, solution.long_run_means() if compiled.objective.horizon is None else None
        )
    except Error as error:
        return reply._replace(error=error)
    return Reply(lambda: f"{reply.text()}\n\n{as_text(means_blocks(means))}", lambda: reply.data() | means_data(means))
