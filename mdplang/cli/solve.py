"""find the optimal policy and its value"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, cast

from mdplang.cli.assignments import assignments
from mdplang.cli.console import Reply, so_far
from mdplang.cli.hidden import solve_hidden
from mdplang.cli.means import add_means, with_means
from mdplang.cli.measures import add_measures, wants_measures, with_measures
from mdplang.cli.mpi import add_mpi, note_of, require_alike, together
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
from mdplang.cli.plot import add_plot, check_plot, with_plot
from mdplang.cli.properties import add_properties, properties_reply, take_file
from mdplang.support import progress
from mdplang.support.diagnostics import Error, LimitError, UsageError

if TYPE_CHECKING:
    from mdplang.analysis.gaps import Gap
    from mdplang.api.model import Model
    from mdplang.api.solution import Solution


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_properties(parser)
    add_solver(parser)
    add_mpi(parser)
    add_json(parser)
    add_measures(parser)
    add_means(parser)
    add_plot(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write every state to .csv, .tsv, .json or .py")
    add_seconds(parser)
    parser.add_argument("--q", action="store_true", help="show each action's value, and mark ties")
    parser.add_argument("--rows", type=count, metavar="N", help="list the first N states")
    parser.add_argument("--trace", action="store_true", help="show each iteration's change and bound")


def run(options: argparse.Namespace) -> Reply:
    take_file(options)
    if options.mpi:
        return reply(options, *attempt_on_ranks(options))
    model = model_from(options)
    if model.has_hidden_state:
        return solve_hidden(options, model, model.solve)
    return properties_reply(options, model) or reply(options, *attempt(options, model, model.solve))


def attempt(
    options: argparse.Namespace, model: Model, solve: Callable[..., Solution]
) -> tuple[Solution, LimitError | None]:
    """Solves and writes `--output`; or gives the bounds so far, and what stopped the solver."""
    if options.rows is not None and options.rows < 0:
        raise UsageError("--rows cannot be negative")
    check_plot(options, model)
    if options.output is not None:
        from mdplang.formats.sheets import check_suffix
        from mdplang.formats.solutions import SUFFIXES

        check_destination(options.output, inputs_of(options, model))
        check_suffix(options.output, SUFFIXES)
    asked = {"trace": options.trace, "measures": wants_measures(options), "seconds": options.seconds}
    solution, limit = so_far(lambda: solve(**solver_options(options), **asked))
    if options.output and limit:
        limit.notes += (f"{options.output} was not written",)
    elif options.output:
        progress.report(f"writing {options.output}")
        solution.save(options.output)
    return solution, limit


def attempt_on_ranks(options: argparse.Namespace, policy: str | None = None) -> tuple[Solution, LimitError | None]:
    """`attempt`, under MPI. Only the first rank returns."""
    if options.seconds is not None:  # the ranks' clocks would stop them at different sweeps
        raise UsageError("--seconds does not work with --mpi", hint="use --max-iterations")
    with ExitStack() as stack:
        ranks = stack.enter_context(together(options))
        model = model_from(options)
        if model.has_hidden_state:
            raise UsageError("--mpi does not work with hidden state")
        require_alike(ranks, model)
        options.output = None if ranks.rank else options.output

        def solve(**settings: Any) -> Solution:
            with stack.pop_all():  # the ranks part before anything is written
                solution = model.solve(**settings) if policy is None else model.evaluate(policy, **settings)
            solution.answer.notes += (note_of(ranks),)
            return solution

        return attempt(options, model, solve)


def reply(options: argparse.Namespace, solution: Solution, limit: LimitError | None, gap: Gap | None = None) -> Reply:
    fix, failure = assignments(options.fix), cast("Error | None", limit)
    try:
        sliced = solution.blocks(q=options.q, rows=options.rows, fix=fix) if fix else None
    except UsageError as error:  # no such state is reached, which need not cost the answer
        sliced, failure = None, limit or error

    def text() -> str:
        from mdplang.output.text.gaps import gap_blocks
        from mdplang.output.text.text import as_text

        blocks = list(sliced or solution.blocks(q=options.q, rows=options.rows))
        blocks += gap_blocks(gap) if gap else []
        if options.output and not limit:
            blocks.append(f"Wrote {options.output}.")
        return as_text(blocks)

    def data() -> dict[str, Any]:
        from mdplang.output.text.data import gap_data, q_data

        return solution.to_dict() | (q_data(solution.answer) if options.q else {}) | (gap_data(gap) if gap else {})

    measured = with_measures(Reply(text, data, failure), options, solution)
    return with_plot(with_means(measured, options, solution), options, solution)
