"""write a model in another tool's format"""

from __future__ import annotations

import argparse
from typing import Any

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json, add_model, check_destination, model_from
from mdplang.support.diagnostics import UsageError, printable


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_json(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="a .csv, .tsv, .npz, .umb, .pomdp or .dot file"
    )


def run(options: argparse.Namespace) -> Reply:
    from mdplang.formats.readback import readback
    from mdplang.output.text.data import model_data
    from mdplang.output.text.hidden import hidden_model_data

    if options.engine == "generated":
        raise UsageError("an export holds every choice, so it needs the stored engine", hint="leave out --engine")
    model = model_from(options)
    check_destination(options.output, model.inputs)
    model.export(options.output, max_states=options.max_states, threads=options.threads)
    compiled: Any = model.compile_hidden() if model.has_hidden_state else model.compile()
    data = (hidden_model_data if model.has_hidden_state else model_data)(compiled) | {"output": options.output}
    command, storm_property, notes = readback(compiled, options.output)
    data |= {"command": command, "storm_property": storm_property, "notes": [*data.get("notes", ()), *notes]}
    lines = [f"Wrote {data['states']:,} states to {options.output}."]
    if command:
        lines += ["Read it back with:", f"  {command}"]
    if storm_property:
        lines += ["In Storm, ask:", f"  {storm_property}"]
    return Reply(lambda: "\n".join(map(printable, [*lines, *data["notes"]])), lambda: data)
