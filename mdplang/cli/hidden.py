"""`solve` and `check`, for a model with hidden state."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from mdplang.cli.console import Reply
from mdplang.cli.options import solver_options
from mdplang.support.diagnostics import LimitError, UsageError

if TYPE_CHECKING:
    from mdplang.api.model import Model

REFUSED = ("output", "q", "rows", "measures", "means", "plot")


def solve_hidden(options: argparse.Namespace, model: Model) -> Reply:
    for name in REFUSED:
        if (given := getattr(options, name, None)) is not None and given is not False:
            raise UsageError(f"--{name.replace('_', '-')} does not work with hidden state")
    try:
        solution: Any = model.solve(**solver_options(options), trace=options.trace, seconds=options.seconds)
    except LimitError as limit:
        if (solution := limit.partial) is None:
            raise
        return Reply(solution.__repr__, solution.to_dict, limit)
    return Reply(solution.__repr__, solution.to_dict)


def check_hidden(options: argparse.Namespace, model: Model) -> Reply:
    from mdplang.output.text.blocks import Facts
    from mdplang.output.text.hidden import hidden_model_data, hidden_model_facts
    from mdplang.output.text.text import as_text

    hidden = model.compile_hidden(max_states=options.max_states, threads=options.threads)
    facts = [*hidden_model_facts(hidden), ("entries", f"{len(hidden.outcomes.target):,}")]
    blocks = [model.name, Facts(facts + [("note", note) for note in hidden.notes])]
    return Reply(lambda: as_text(blocks), lambda: hidden_model_data(hidden))
