"""run the language server, for an editor"""

from __future__ import annotations

import argparse
import sys
from typing import NoReturn

from mdplang.support.extras import import_extra


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="talk over standard input and output, as it always does")


def run(options: argparse.Namespace) -> NoReturn:
    import_extra("pygls", "lsp", "the language server")
    from mdplang.editors.server import server

    # `sys.stdout` leads to standard error here, so that a plugin's `print` cannot spoil a message.
    with open(1, "wb", closefd=False) as output:
        server.start_io(sys.stdin.buffer, output)
    raise SystemExit(0)  # there is no report to print
