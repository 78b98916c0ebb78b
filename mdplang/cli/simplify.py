"""find a few readable rules that come close to the optimal policy"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, cast

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json, add_model, add_solver, count, model_from, solver_options
from mdplang.support.diagnostics import LimitError

if TYPE_CHECKING:
    from mdplang.api.simplifying import Simplified


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_json(parser)
    parser.add_argument("--leaves", type=count, metavar="N", help="the most rules (default 8, or 64 with --loss)")
    parser.add_argument("--loss", metavar="L", help="find the fewest rules that lose at most this: 1%% or 0.5")


def run(options: argparse.Namespace) -> Reply:
    limit = None
    try:
        found = model_from(options).simplify(options.leaves, loss=options.loss, **solver_options(options))
    except LimitError as error:
        if error.partial is None:
            raise
        found, limit = cast("Simplified", error.partial), error
    return Reply(lambda: str(found), found.to_dict, limit)
