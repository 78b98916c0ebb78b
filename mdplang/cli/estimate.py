"""find the parameters that best explain observed choices"""

from __future__ import annotations

import argparse

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json, add_model, model_from
from mdplang.support.diagnostics import UsageError


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_json(parser)
    parser.add_argument("--data", required=True, metavar="FILE", help="a table with the state variables and `action`")
    parser.add_argument("--over", required=True, metavar="NAMES", help="the parameters to estimate, as in a,b")


def run(options: argparse.Namespace) -> Reply:
    if options.engine == "generated":
        raise UsageError("`estimate` does not work with the generated engine", hint="leave out --engine")
    limits = {"max_states": options.max_states, "threads": options.threads}
    estimation = model_from(options).estimate(options.data, over=options.over, **limits)
    return Reply(estimation.__repr__, estimation.to_dict)
