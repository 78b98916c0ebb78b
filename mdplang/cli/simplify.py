"""find a few readable rules that come close to the optimal policy"""

from __future__ import annotations

import argparse

from mdplang.cli.console import Reply, so_far
from mdplang.cli.options import add_json, add_model, add_solver, count, model_from, solver_options


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_json(parser)
    parser.add_argument("--leaves", type=count, metavar="N", help="the most rules (default 8, or 64 with --loss)")
    parser.add_argument("--loss", metavar="L", help="find the fewest rules that lose at most this: 1%% or 0.5")


def run(options: argparse.Namespace) -> Reply:
    model = model_from(options)
    found, limit = so_far(lambda: model.simplify(options.leaves, loss=options.loss, **solver_options(options)))
    return Reply(lambda: str(found), found.to_dict, limit)
