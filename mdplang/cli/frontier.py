"""trade the objective off against a track"""

from __future__ import annotations

import argparse
import os

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json, add_model, check_destination, count, model_from
from mdplang.support import progress
from mdplang.support.diagnostics import UsageError


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_json(parser)
    parser.add_argument("--against", required=True, metavar="TRACK", help="the track; less of it is better")
    parser.add_argument("--more", action="store_true", default=None, help="more of the track is better")
    parser.add_argument("--tolerance", type=float, default=1e-4, metavar="T", help="relative error (default 1e-4)")
    parser.add_argument("--rows", type=count, metavar="N", help="list N corners")
    parser.add_argument("--plot", metavar="FILE", help="draw the line to a .png, .svg or .pdf file")
    parser.add_argument("-o", "--output", metavar="FILE", help="write each corner's policy: a.csv gives a-0.csv, ...")


def run(options: argparse.Namespace) -> Reply:
    from mdplang.formats.solutions import check_suffix
    from mdplang.output.pictures import check_picture, require_matplotlib
    from mdplang.output.text.text import as_text

    if options.rows is not None and options.rows < 1:
        raise UsageError("--rows must be 1 or more")
    model, written = model_from(options), []
    for path, check in (options.plot, check_picture), (options.output, check_suffix):
        if path is not None:
            check_destination(path, model.inputs)
            check(path)
    if options.plot:
        require_matplotlib()
    names = ("more", "tolerance", "max_states", "threads", "engine")
    frontier = model.frontier(options.against, **{name: getattr(options, name) for name in names})
    if options.output:
        stem, suffix = os.path.splitext(options.output)
        for corner in range(len(frontier.corners)):
            progress.report(f"writing {(path := f'{stem}-{corner}{suffix}')}")
            frontier.solution(corner).save(path)
        written.append(f"Wrote {stem}-0{suffix} to {path}.")
    if options.plot:
        frontier.plot(options.plot)
        written.append(f"Wrote {options.plot}.")
    return Reply(lambda: as_text([*frontier.blocks(options.rows), *written]), frontier.to_dict)
