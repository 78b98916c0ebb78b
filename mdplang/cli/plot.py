"""`--plot` and the options that choose what a picture shows."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from mdplang.cli.assignments import assignments
from mdplang.cli.console import Reply
from mdplang.cli.options import check_destination, inputs_of
from mdplang.support import progress
from mdplang.support.diagnostics import Error, UsageError, printable

if TYPE_CHECKING:
    from mdplang.api.model import Model
    from mdplang.api.solution import Solution


def add_view(parser: argparse.ArgumentParser) -> Any:
    """Adds the options that `view_options` reads."""
    group = parser.add_argument_group("the picture")
    group.add_argument("--axes", default=(), metavar="X[,Y]", help="the variables across and up")
    group.add_argument(
        "--fix", action="append", default=[], metavar="STATE", help="show only the states with, say, level=3,time=0"
    )
    return group


def add_plot(parser: argparse.ArgumentParser) -> None:
    what = "draw the values and policy, or with --trace the convergence, to a .png, .svg or .pdf file"
    group = add_view(parser)
    group.add_argument("--curves", metavar="Y[=A,B]", help="a curve for each of a few values of Y, as in time=0,20")
    group.add_argument("--plot", metavar="FILE", help=what)


def view_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `Solution.plot` and `Model.report`."""
    return {"axes": options.axes, "fix": assignments(options.fix)}


def check_plot(options: argparse.Namespace, model: Model) -> None:
    """Refuses a picture that cannot be drawn, before the work of solving."""
    draws_values = options.plot is not None and not options.trace
    if options.fix and options.json and not draws_values:
        raise UsageError("--fix is for the text report or a picture", hint="leave out --json, or add --plot FILE")
    if (options.axes or options.curves) and not draws_values:
        hint = "with --trace, --plot draws the convergence" if options.plot else "add --plot FILE"
        raise UsageError("--axes and --curves are for a picture of the values", hint=hint)
    if options.plot is not None:
        from mdplang.output.pictures import check_picture

        check_destination(options.plot, inputs_of(options, model))
        check_picture(options.plot)
    if options.plot is not None or options.fix:
        from mdplang.api.view import check_view

        check_view(model, **view_options(options), curves=options.curves)


def with_plot(reply: Reply, options: argparse.Namespace, solution: Solution) -> Reply:
    """Draws `--plot`. If that fails, the answer is still given. Convergence is drawn even if the solver fell short."""
    if options.plot is None:
        return reply
    if solution.answer.result.shortfall and not options.trace and reply.error:
        reply.error.notes += (f"{options.plot} was not written",)
        return reply
    progress.report(f"drawing {options.plot}")
    try:
        if options.trace:
            solution.plot_convergence(options.plot)
        else:
            solution.plot(options.plot, **view_options(options), curves=options.curves)
    except Error as error:
        return reply._replace(error=reply.error or error)
    wrote = printable(f"Wrote {options.plot}.")
    return Reply(lambda: f"{reply.text()}\n\n{wrote}", lambda: reply.data() | {"plot": options.plot}, reply.error)
