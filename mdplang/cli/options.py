"""The options that commands share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mdplang.cli.assignments import assignments
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import UsageError

if TYPE_CHECKING:
    from mdplang.api.model import Model

WITH_HIDDEN_STATE = ("solve", "evaluate", "explain", "simulate", "check", "export")  # the commands that take it


def count(text: str) -> int:
    """A whole number, also as `1e6` or `1_000_000`."""
    if not float(text).is_integer():
        raise ValueError(text)
    return int(text) if text.isdigit() else int(float(text))


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_set(parser: Any) -> None:
    """To a parser, or to one of its groups."""
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="replace a parameter")


def add_model(parser: argparse.ArgumentParser) -> None:
    """For `model_from`, and the limits on exploring."""
    parser.add_argument("model", metavar="MODEL", help="a file, or a name from `mdplang problems`")
    group = parser.add_argument_group("the model")
    add_set(group)
    group.add_argument(
        "--format", metavar="NAME", help="read MODEL as mdp, prism, csv, npz or umb, whatever its suffix"
    )
    group.add_argument("--at", action="append", metavar="STATE", help="start here, as in x=1,ys=[0,2]")
    group.add_argument("--all-states", action="store_true", default=None, help="also those that are never reached")
    group.add_argument("--discount", type=float, metavar="G", help="replace the discount")
    group.add_argument("--horizon", type=count, metavar="N", help="replace the number of decisions")
    group.add_argument("--objective", metavar="TEXT", help='ask this question, as in "minimize cost until done"')
    group.add_argument("--columns", action="append", metavar="ROLE=HEADING", help="for a table with other headings")
    group.add_argument("--property", metavar="TEXT", help="for a PRISM model: a property, or its name in --properties")
    group.add_argument("--properties", metavar="FILE", help="for a PRISM model: a file of properties")
    group.add_argument("--max-states", type=count, metavar="N", help="give up beyond this many (default: by memory)")
    group.add_argument(
        "--engine",
        choices=["auto", "stored", "generated"],
        default="auto",
        help="store every choice, or generate code that stores only values (default: by the model's size)",
    )
    group.add_argument("--threads", type=count, metavar="N", help="how many to use (default: one for each core)")


def add_solver(parser: argparse.ArgumentParser) -> None:
    """For `solver_options`."""
    group = parser.add_argument_group("the solver")
    group.add_argument(
        "--method",
        default="auto",
        help="auto (default), value-iteration, gauss-seidel, policy-iteration or modified-policy-iteration",
    )
    accuracy = group.add_mutually_exclusive_group()
    accuracy.add_argument("--tolerance", type=float, default=1e-6, metavar="T", help="relative error (default 1e-6)")
    accuracy.add_argument("--epsilon", type=float, metavar="E", help="absolute error in every state, instead")
    group.add_argument("--max-iterations", type=count, metavar="N", help="give up after this many")


def add_seconds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, metavar="S", help="accept the best answer found in this time")


def model_from(options: argparse.Namespace) -> Model:
    """A command reads its model once, so it keeps no copy of the files."""
    from mdplang.api.model import Model
    from mdplang.pipeline.doubts import warn_of_text
    from mdplang.pipeline.origins import origin_of

    model = Model(replace(origin_of(options.model), files=None), overrides_from(options))
    if model.has_hidden_state and (command := options.command.__name__.rpartition(".")[2]) not in WITH_HIDDEN_STATE:
        raise UsageError(f"`{command}` does not work with hidden state")
    warn_of_text(model.program)
    return model


def overrides_from(options: argparse.Namespace) -> Overrides:
    from mdplang.pipeline import reading

    given = {name: getattr(options, name) for name in reading.OPTIONS}
    given["at"] = options.at and assignments(options.at)
    given["columns"] = options.columns and assignments(options.columns)
    return Overrides(assignments(options.set), **given)


def solver_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `Model.solve` and `Model.evaluate`."""
    names = ("method", "tolerance", "epsilon", "max_iterations", "max_states", "threads", "engine")
    return {name: getattr(options, name) for name in names}


def inputs_of(options: argparse.Namespace, model: Model) -> list[str | os.PathLike[str]]:
    """The files that a command may read: the model's, and a policy."""
    return [*model.inputs, options.policy] if "policy" in options else list(model.inputs)


def check_destination(path: str, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuses, before the work is done, a file that cannot or should not be written."""
    from mdplang.pipeline.reading import refuse_overwriting

    refuse_overwriting(path, inputs)
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise UsageError(f"cannot write {path}: there is no folder {folder}")
