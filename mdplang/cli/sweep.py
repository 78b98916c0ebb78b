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
from mdplang.cli.vary import FORMS, interval, values_to_vary
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, UsageError, printable


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_solver(parser)
    add_json(parser)
    parser.add_argument("--vary", action="append", default=[], metavar="NAME=VALUES", help=f"may be repeated; {FORMS}")
    parser.add_argument("--points", metavar="FILE", help="a table with a row of parameters' values for each point")
    parser.add_argument("--breakpoints", metavar="NAME=LOW..HIGH", help="find the values at which the policy changes")
    parser.add_argument(
        "--policy",
        action="append",
        default=[],
        help="evaluate this policy, as `evaluate` takes it; repeat it to compare several, or one with `optimal`",
    )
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
    from mdplang.sweeps.points import columns_of_table

    overrides = overrides_from(options)
    given = [name for name, value in vars(overrides).items() if name != "parameters" and value is not None]
    fixed = [*overrides.parameters, *given]
    if options.breakpoints is not None:
        return _breakpoints(options, overrides, fixed)
    if not (options.vary or options.points or len(options.policy) > 1):
        raise UsageError("a sweep needs --vary, --points or --breakpoints", hint=f"for --vary, {FORMS}")
    if options.points is not None and options.plot is not None:
        raise UsageError("--plot does not work with --points", hint="write the rows with --output, and draw those")
    vary = values_to_vary(options.vary, fixed)
    points = None if options.points is None else columns_of_table(options.points)
    for name in set(fixed) & set(points or ()):
        raise UsageError(f"`{name}` is given twice", hint="it is a column of the points, so name it in no other option")
    for path in (options.output, options.plot):
        if path is not None:
            check_destination(path, filter(None, [options.model, options.points]))
    if options.plot is not None:
        check_picture(options.plot)
    settings = {name: getattr(options, name) for name in ("measures", "output", "workers", "scheduler")}
    policy = options.policy if len(options.policy) > 1 else next(iter(options.policy), None)
    settings |= {"points": points, "policy": policy}
    result = sweep(origin_of(options.model), overrides, vary, **settings, **solver_options(options))
    written = [] if options.output is None else [options.output]
    if options.plot is not None and len(result.failed) < len(result.points):
        result.plot(options.plot)
        written.append(options.plot)
    wrote = f"\n\nWrote {printable(' and '.join(written))}." if written else ""
    failed = f"{len(result.failed):,} of {len(result.points):,} points failed. The first:"
    error = ModelError(failed, notes=str(result.failed[0].error).splitlines()) if result.failed else None
    return Reply(lambda: f"{result}{wrote}", result.to_dict, error)


def _breakpoints(options: argparse.Namespace, overrides: Overrides, fixed: list[str]) -> Reply:
    from mdplang.pipeline.origins import origin_of
    from mdplang.sweeps.breakpoints import breakpoints

    for other in ("vary", "points", "policy", "measures", "output", "plot", "workers", "scheduler"):
        if getattr(options, other):
            raise UsageError(f"--{other} does not work with --breakpoints")
    name, ends = interval("--breakpoints", options.breakpoints, fixed)
    if ends is None:
        raise UsageError(f"--breakpoints needs a range for `{name}`", hint=f"write `--breakpoints {name}=0..1`")
    found = breakpoints(origin_of(options.model), overrides, name, *ends, **solver_options(options))
    return Reply(lambda: str(found), found.to_dict)
