"""list the problems that can be solved by name"""

from __future__ import annotations

import argparse

from mdplang.cli.console import Reply
from mdplang.cli.options import add_json


def arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(options: argparse.Namespace) -> Reply:
    from mdplang.output.text.data import plain
    from mdplang.output.text.listings import problems_blocks
    from mdplang.output.text.text import as_text
    from mdplang.pipeline.catalogue import all_problems

    problems = all_problems()
    return Reply(
        lambda: as_text(problems_blocks(problems)),
        lambda: plain({"problems": [problem._asdict() for problem in problems]}),
    )
