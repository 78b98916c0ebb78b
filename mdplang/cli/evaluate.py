"""find the value of a given policy"""

from __future__ import annotations

import argparse
from functools import partial

from mdplang.cli import solve
from mdplang.cli.console import Reply
from mdplang.cli.hidden import solve_hidden
from mdplang.cli.options import model_from
from mdplang.cli.properties import take_file
from mdplang.support.diagnostics import LimitError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", required=True, help="a policy in the model, a file from --output, or `random`")
    parser.add_argument("--gap", action="store_true", help="also solve, and show what the policy loses, and where")
    solve.arguments(parser)


def run(options: argparse.Namespace) -> Reply:
    take_file(options)
    if options.mpi:
        solution, limit = solve.attempt_on_ranks(options, options.policy)
    else:
        model = model_from(options)
        if model.has_hidden_state:
            return solve_hidden(options, model, partial(model.evaluate, options.policy))
        solution, limit = solve.attempt(options, model, partial(model.evaluate, options.policy))
    try:
        gap = solution.gap() if options.gap and not limit else None
    except LimitError as short:
        gap, limit = None, LimitError(f"the optimum was not found: {short.message}", hint=short.hint)
    return solve.reply(options, solution, limit, gap)
