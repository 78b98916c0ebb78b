"""run a policy by chance: once, step by step, or many times"""

from __future__ import annotations

import argparse
from typing import Any

from mdplang.cli.console import Reply
from mdplang.cli.options import (
    add_json,
    add_model,
    add_seconds,
    add_solver,
    check_destination,
    count,
    inputs_of,
    model_from,
    solver_options,
)
from mdplang.support.diagnostics import printable


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_seconds(parser)
    add_json(parser)
    parser.add_argument("--policy", help="as `evaluate` takes it (default: the optimal one)")
    parser.add_argument("--runs", type=count, default=1, metavar="N", help="how many (default: one, shown in full)")
    parser.add_argument("--seed", type=count, default=0, metavar="N", help="of the random numbers (default 0)")
    parser.add_argument("--steps", type=count, metavar="N", help="cut a run off after this many decisions")
    parser.add_argument("--confidence", type=float, default=0.95, metavar="C", help="of intervals (default 0.95)")
    parser.add_argument("-o", "--output", metavar="FILE", help="write each run's steps to .csv, .tsv or .json")


def run(options: argparse.Namespace) -> Reply:
    model = model_from(options)
    settings: dict[str, Any] = {"policy": options.policy, "seed": options.seed, "steps": options.steps}
    settings |= solver_options(options) | {"seconds": options.seconds}
    if options.output is not None:
        from mdplang.formats.sheets import check_suffix

        check_destination(options.output, filter(None, inputs_of(options, model)))
        check_suffix(options.output)
    elif options.runs == 1:
        once = model.run_once(**settings)
        return Reply(once.__repr__, once.to_dict)
    many = model.simulate(options.runs, confidence=options.confidence, **settings)
    if options.output is None:
        return Reply(many.__repr__, many.to_dict)
    many.save(options.output)
    return Reply(lambda: f"{many!r}\n\nWrote {printable(options.output)}.", many.to_dict)
