"""solve a model for each combination of some parameters' values"""

from __future__ import annotations

import argparse

from mdplang.cli.console import Reply
from mdplang.cli.options import (
    add_json,
    add_model,
    add_solver,
    check_destination,
    count,
    overrides_from,
    solver_options,
)
from mdplang.cli.vary import FORMS, values_to_vary
from mdplang.support.diagnostics import ModelError, printable


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_json(parser)
    parser.add_argument(
        "--vary", action="append", required=True, metavar="NAME=VALUES", help=f"may be repeated; {FORMS}"
    )
    parser.add_argument("--policy", help="evaluate this policy, as `evaluate` takes it, instead of solving")
    parser.add_argument("--measures", action="store_true", help="add a column for each `track`")
    parser.add_argument("-o", "--output", metavar="FILE", help="a .csv, .tsv or .json file to save to and resume from")
    parser.add_argument("--plot", metavar="FILE", help="draw the sweep in a .png, .svg or .pdf file")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=count, metavar="N", help="local processes (default: as many as pay)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="work on the Dask cluster that has this scheduler")


def run(options: argparse.Namespace) -> Reply:
    from mdplang.output.pictures import check_picture
    from mdplang.pipeline.origins import origin_of
    from mdplang.sweeps.driver import sweep

    overrides = overrides_from(options)
    given = [name for name, value in vars(overrides).items() if name != "parameters" and value is not None]
    vary = values_to_vary(options.vary, fixed=[*overrides.parameters, *given])
    for path in (options.output, options.plot):
        if path is not None:
            check_destination(path, [options.model])
    if options.plot is not None:
        check_picture(options.plot)
    settings = {name: getattr(options, name) for name in ("policy", "measures", "output", "workers", "scheduler")}
    result = sweep(origin_of(options.model), overrides, vary, **settings, **solver_options(options))
    written = [] if options.output is None else [options.output]
    if options.plot is not None and len(result.failed) < len(result.points):
        result.plot(options.plot)
        written.append(options.plot)
    wrote = f"\n\nWrote {printable(' and '.join(written))}." if written else ""
    failed = f"{len(result.failed):,} of {len(result.points):,} points failed. The first:"
    error = ModelError(failed, notes=str(result.failed[0].error).splitlines()) if result.failed else None
    return Reply(lambda: f"{result}{wrote}", result.to_dict, error)
