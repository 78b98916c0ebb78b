"""find the best parameters of a policy, and what it still loses"""

from __future__ import annotations

import argparse

from mdplang.cli.assignments import split_at_commas
from mdplang.cli.console import Reply
from mdplang.cli.options import add_json, add_model, add_solver, count, overrides_from, solver_options
from mdplang.cli.vary import interval
from mdplang.support.diagnostics import UsageError


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_json(parser)
    parser.add_argument("--policy", required=True, help="the name of a `policy` line in the model")
    parser.add_argument(
        "--over", action="append", required=True, metavar="NAMES", help="the parameters, as s,S or as s=0..10,S=5..40"
    )
    parser.add_argument("--max-evaluations", type=count, default=1000, metavar="N", help="points to try (default 1000)")


def run(options: argparse.Namespace) -> Reply:
    from mdplang.api.model import Model
    from mdplang.pipeline.doubts import warn_of_text
    from mdplang.pipeline.origins import origin_of

    pairs = [interval("--over", item) for text in options.over for item in split_at_commas(text)]
    if len(over := dict(pairs)) < len(pairs):
        raise UsageError("--over names a parameter twice")
    model = Model(origin_of(options.model), overrides_from(options))
    warn_of_text(model.program)
    tuning = model.tune(options.policy, over, max_evaluations=options.max_evaluations, **solver_options(options))
    return Reply(lambda: str(tuning), tuning.to_dict)
