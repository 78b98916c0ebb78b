"""print a problem's source, to start your own model from"""

from __future__ import annotations

import argparse

from mdplang.cli.assignments import assignments
from mdplang.cli.console import Reply
from mdplang.cli.options import add_set, check_destination
from mdplang.support.diagnostics import printable


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a name from `mdplang problems`")
    add_set(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write it to this file instead")


def run(options: argparse.Namespace) -> Reply:
    from mdplang.pipeline.catalogue import source_of_problem
    from mdplang.support.files import replacing

    source = source_of_problem(options.name, assignments(options.set))
    if options.output is not None:
        check_destination(options.output, [])
        with replacing(options.output) as draft:
            draft.write_text(source, encoding="utf-8")
        return Reply(lambda: printable(f"Wrote {options.output}."))
    lines = source.rstrip().splitlines()
    return Reply(lambda: "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines))
