"""For `solve`: a file of PRISM properties, or a property that is more than one objective. Neither has a policy."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from mdplang.cli.console import Reply, so_far
from mdplang.cli.options import solver_options
from mdplang.support.diagnostics import Error, LimitError, ModelError, UsageError

if TYPE_CHECKING:
    from mdplang.api.model import Model

NEED_A_POLICY = ("output", "q", "rows", "trace", "plot", "fix", "measures", "means", "seconds")


def add_properties(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="PROPERTIES", help="for a PRISM model: answer all in this file")


def take_file(options: argparse.Namespace) -> None:
    """The second argument stands for `--properties`."""
    if options.file is not None and options.properties is not None:
        raise UsageError("a file of properties is given twice", hint="keep one of them")
    options.properties = options.properties or options.file


def properties_reply(options: argparse.Namespace, model: Model) -> Reply | None:
    """None if the model has one objective."""
    if not (properties := model.properties):
        return None
    is_table = options.property is None and (options.file is not None or len(properties.listed) > 1)
    needing = [name for name in NEED_A_POLICY if getattr(options, name) not in (None, False, [])]
    needing += [name for name in ("means", "seconds") if getattr(options, name) == 0]  # `--rows 0` asks for no policy
    if not (is_table or properties.is_planned):
        return _value_alone(options, model) if properties.has_budget and not needing else None
    if needing:
        hint = "choose one plain property with --property; filter(print, ...) lists each state's value"
        raise UsageError(f"--{needing[0]} needs a policy, which these results do not have", hint=hint)
    if is_table:
        table = model.solve_properties(**solver_options(options))
        return Reply(lambda: str(table), table.to_dict, _summary([result.error for result in table]))
    result: Any = so_far(lambda: model.solve(**solver_options(options)))[0]
    return Reply(lambda: str(result), result.to_dict, result.error)


def _value_alone(options: argparse.Namespace, model: Model) -> Reply | None:
    from mdplang.api.properties import value_if_large
    from mdplang.solvers.result import Settings

    given = solver_options(options)
    max_states = given.pop("max_states", None)
    if (result := value_if_large(model, Settings(**given), max_states)) is None:
        return None
    note = "The policy needs a far larger model. `--rows N` or `--output FILE.csv` computes it."
    return Reply(lambda: f"{result}\n\n{note}", result.to_dict)


def _summary(outcomes: list[Error | None]) -> Error | None:
    """Every message, under one heading."""
    if not (errors := [error for error in outcomes if error]):
        return None
    kind = LimitError if all(isinstance(error, LimitError) for error in errors) else ModelError
    lines = [line for error in errors for line in str(error).split("\n")]
    return kind(f"no answer for {len(errors):,} of {len(outcomes):,} properties", notes=lines)
