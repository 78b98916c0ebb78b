"""`solve`, `evaluate`, `explain` and `check`, for a model with hidden state."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mdplang.cli.console import Reply, so_far
from mdplang.cli.options import check_destination, solver_options
from mdplang.support.diagnostics import Error, UsageError, printable

if TYPE_CHECKING:
    from mdplang.api.model import Model

REFUSED = ("q", "rows", "measures", "means", "trace", "axes", "fix", "curves")


def solve_hidden(options: argparse.Namespace, model: Model, solve: Callable[..., Any]) -> Reply:
    """`solve` is the model's own, or its `evaluate` with a policy."""
    _check(options, model)
    solution, limit = so_far(lambda: solve(**solver_options(options), trace=options.trace, seconds=options.seconds))
    if limit:
        limit.notes += tuple(f"{path} was not written" for path in (options.output, options.plot) if path)
        return Reply(solution.__repr__, solution.to_dict, limit)
    lines, data, failure = [], {}, None
    try:
        if getattr(options, "gap", False):
            data = _gap(solution, model.solve(**solver_options(options), seconds=options.seconds))
            lines.append(_gap_text(data))
        for name, write in ("output", "save"), ("plot", "plot"):
            if path := getattr(options, name):
                getattr(solution, write)(path)
                lines.append(printable(f"Wrote {path}."))
                data[name] = path
    except Error as error:  # the answer is still given
        failure = error
    return Reply(lambda: "\n\n".join([repr(solution), *lines]), lambda: solution.to_dict() | data, failure)


def _check(options: argparse.Namespace, model: Model) -> None:
    """Refuses what cannot be done, before the work of solving."""
    for name in REFUSED:
        if (given := getattr(options, name, None)) or (given is not False and given == 0):
            raise UsageError(f"--{name} does not work with hidden state")
    for name in "output", "plot":
        if (path := getattr(options, name)) is not None:
            if "policy" in options:
                raise UsageError(f"with hidden state, --{name} is for `solve`")
            check_destination(path, model.inputs)
    if options.output is not None:
        from mdplang.formats.controllers import SUFFIXES
        from mdplang.formats.sheets import check_suffix

        check_suffix(options.output, SUFFIXES)
    if options.plot is not None:
        from mdplang.output.pictures import check_picture

        check_picture(options.plot)


def _gap(given: Any, best: Any) -> dict[str, Any]:
    from mdplang.output.text.data import bounded_data

    ends = best.lower - given.upper, best.upper - given.lower
    lower, upper = sorted(best.answer.model.objective.sign * end for end in ends)
    gap = (max(lower, 0.0) + upper) / 2, max(lower, 0.0), upper
    return {"optimum": bounded_data(best.answer.headline), "gap": bounded_data(gap)}


def _gap_text(data: dict[str, Any]) -> str:
    from mdplang.output.text.beliefs import interval

    optimum, gap = (interval(data[name]["lower"], data[name]["upper"]) for name in ("optimum", "gap"))
    return f"The optimum is {optimum}, so the policy loses {gap}."


def explain_hidden(options: argparse.Namespace, model: Model) -> Reply:
    from mdplang.api.hidden import explain
    from mdplang.output.text.text import as_text
    from mdplang.solvers.result import Settings

    if options.policy is not None:
        raise UsageError("`explain --policy` does not work with hidden state", hint="`simulate` shows it at work")
    settings = solver_options(options)
    hidden = model.compile_hidden(max_states=settings.pop("max_states"), threads=options.threads)
    explanation = explain(hidden, _belief(options.belief) or None, Settings(**settings), options.seconds)
    shown = {"actions": options.actions, "outcomes": options.outcomes}
    return Reply(lambda: as_text(explanation.blocks(**shown)), explanation.to_dict)


def _belief(texts: list[str]) -> dict[str, float]:
    from mdplang.support.tables.cells import number_in

    belief: dict[str, float] = {}
    for text in texts:
        state, _, written = map(str.strip, text.rpartition(":"))
        if not state or (chance := number_in(written)) is None:
            hint = "write STATE:CHANCE, as in `--belief tiger=left:0.85`, and repeat the option for each state"
            raise UsageError(f"`{text}` does not give a state a chance", hint=hint)
        if state in belief:
            raise UsageError("the belief names a state twice")
        belief[state] = chance
    return belief


def check_hidden(options: argparse.Namespace, model: Model) -> Reply:
    from mdplang.output.text.blocks import Block, Facts
    from mdplang.output.text.hidden import hidden_model_data, hidden_model_facts
    from mdplang.output.text.text import as_text

    hidden = model.compile_hidden(max_states=options.max_states, threads=options.threads)
    facts = [*hidden_model_facts(hidden), ("entries", f"{len(hidden.outcomes.target):,}")]
    blocks: list[Block] = [model.name, Facts(facts + [("note", note) for note in hidden.notes])]
    return Reply(lambda: as_text(blocks), lambda: hidden_model_data(hidden))
