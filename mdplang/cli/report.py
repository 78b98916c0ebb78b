"""write a web page with the model, its solution and pictures"""

from __future__ import annotations

import argparse

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json, add_model, add_solver, check_destination, model_from, solver_options
from mdplang.cli.plot import add_view, view_options
from mdplang.support.diagnostics import printable


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_view(parser)
    add_json(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the .html file to write")


def run(options: argparse.Namespace) -> Reply:
    model = model_from(options)
    check_destination(options.output, model.inputs)
    solution = model.report(options.output, **view_options(options), **solver_options(options))
    return Reply(lambda: printable(f"Wrote {options.output}."), lambda: solution.to_dict() | {"output": options.output})
