"""explore and validate a model without solving it, and show its sizes"""

from __future__ import annotations

import argparse
from typing import Any

from mdplang.cli.console import Reply
from mdplang.cli.hidden import check_hidden
from mdplang.cli.options import add_json, add_model, model_from
from mdplang.support.diagnostics import Error, UsageError, printable


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_json(parser)
    parser.add_argument("--show", choices=["ir"], help="print the intermediate form instead of exploring")


def run(options: argparse.Namespace) -> Reply:
    try:
        return _checked(options)
    except Error as error:
        if not options.json:
            raise
        data = {"errors": [_error_data(each) for each in error.errors]}
        return Reply(str, lambda: data, error)


def _error_data(error: Error) -> dict[str, Any]:
    place: dict[str, Any] = dict.fromkeys(["file", "line", "column", "length"])
    if span := error.span:
        place = {"file": span.source.name, "line": span.line, "column": span.column, "length": span.end - span.start}
    return {"message": error.message, **place, "hint": error.hint, "notes": list(error.notes)}


def _checked(options: argparse.Namespace) -> Reply:
    from mdplang.output.text.data import sizes_data
    from mdplang.output.text.listings import sizes_blocks
    from mdplang.output.text.text import as_text

    model = model_from(options)
    if options.show:
        from mdplang.ir.printing import show_program

        if model.program is None:
            raise UsageError(f"{model.name} is not a program, so it has no intermediate form")
        text = "\n".join(map(printable, show_program(model.program).splitlines()))
        return Reply(lambda: text, lambda: {"ir": text})
    if model.has_hidden_state:
        return check_hidden(options, model)
    engine = "stored" if options.engine == "auto" else options.engine  # the sizes are those of the arrays
    compiled = model.compile(max_states=options.max_states, threads=options.threads, engine=engine)
    asked = not (model.program and model.program.unasked)
    return Reply(lambda: as_text(sizes_blocks(model.name, compiled, asked)), lambda: sizes_data(compiled))
